# Cloud instance types, grouped by GPU. `types` maps each name to its number of GPUs.
# memoryMiB is per GPU, from the cloud's catalog; without it, any size of the product will do.
# A `fractional` type has one slice of a GPU, of that size.
instanceTypes:
  - cloud: aws
    gpu: T4
    memoryMiB: 16384
    types:
      g4dn.xlarge: 1
      g4dn.2xlarge: 1
      g4dn.4xlarge: 1
      g4dn.8xlarge: 1
      g4dn.12xlarge: 4
      g4dn.16xlarge: 1
      g4dn.metal: 8
  - cloud: aws
    gpu: A10G
    memoryMiB: 22888
    types:
      g5.xlarge: 1
      g5.2xlarge: 1
      g5.4xlarge: 1
      g5.8xlarge: 1
      g5.12xlarge: 4
      g5.16xlarge: 1
      g5.24xlarge: 4
      g5.48xlarge: 8
  - cloud: aws
    gpu: T4G
    memoryMiB: 16384
    types:
      g5g.xlarge: 1
      g5g.2xlarge: 1
      g5g.4xlarge: 1
      g5g.8xlarge: 1
      g5g.16xlarge: 2
      g5g.metal: 2
  - cloud: aws
    gpu: L4
    memoryMiB: 22888
    types:
      g6.xlarge: 1
      g6.2xlarge: 1
      g6.4xlarge: 1
      g6.8xlarge: 1
      g6.12xlarge: 4
      g6.16xlarge: 1
      g6.24xlarge: 4
      g6.48xlarge: 8
      gr6.4xlarge: 1
      gr6.8xlarge: 1
  - cloud: aws
    gpu: L40S
    memoryMiB: 45776
    types:
      g6e.xlarge: 1
      g6e.2xlarge: 1
      g6e.4xlarge: 1
      g6e.8xlarge: 1
      g6e.12xlarge: 4
      g6e.16xlarge: 1
      g6e.24xlarge: 4
      g6e.48xlarge: 8
  - cloud: aws
    gpu: L4
    memoryMiB: 2861
    fractional: true
    types:
      g6f.large: 1
      g6f.xlarge: 1
  - cloud: aws
    gpu: L4
    memoryMiB: 5722
    fractional: true
    types:
      g6f.2xlarge: 1
  - cloud: aws
    gpu: L4
    memoryMiB: 11444
    fractional: true
    types:
      g6f.4xlarge: 1
      gr6f.4xlarge: 1
  - cloud: aws
    gpu: RTX PRO 4500
    memoryMiB: 32768
    types:
      g7.2xlarge: 1
      g7.4xlarge: 1
      g7.8xlarge: 1
      g7.12xlarge: 2
      g7.24xlarge: 4
      g7.48xlarge: 8
  - cloud: aws
    gpu: RTX PRO 6000
    memoryMiB: 98304
    types:
      g7e.2xlarge: 1
      g7e.4xlarge: 1
      g7e.8xlarge: 1
      g7e.12xlarge: 2
      g7e.24xlarge: 4
      g7e.48xlarge: 8
  - cloud: aws
    gpu: V100
    memoryMiB: 32768
    types:
      p3dn.24xlarge: 8
  - cloud: aws
    gpu: A100
    memoryMiB: 40960
    types:
      p4d.24xlarge: 8
  - cloud: aws
    gpu: A100
    memoryMiB: 81920
    types:
      p4de.24xlarge: 8
  - cloud: aws
    gpu: H100
    memoryMiB: 81920
    types:
      p5.4xlarge: 1
      p5.48xlarge: 8
  - cloud: aws
    gpu: H200
    memoryMiB: 144384
    types:
      p5e.48xlarge: 8
      p5en.48xlarge: 8
  - cloud: aws
    gpu: B200
    memoryMiB: 183359
    types:
      p6-b200.48xlarge: 8
  - cloud: aws
    gpu: B300
    memoryMiB: 275040
    types:
      p6-b300.48xlarge: 8
  - cloud: aws
    gpu: GB200
    types:
      p6e-gb200.36xlarge: 4
  - cloud: gcp
    gpu: L4
    types:
      g2-standard-4: 1
      g2-standard-8: 1
      g2-standard-12: 1
      g2-standard-16: 1
      g2-standard-24: 2
      g2-standard-32: 1
      g2-standard-48: 4
      g2-standard-96: 8
  - cloud: gcp
    gpu: RTX PRO 6000
    memoryMiB: 12288
    fractional: true
    types:
      g4-standard-6: 1
  - cloud: gcp
    gpu: RTX PRO 6000
    memoryMiB: 24576
    fractional: true
    types:
      g4-standard-12: 1
  - cloud: gcp
    gpu: RTX PRO 6000
    memoryMiB: 49152
    fractional: true
    types:
      g4-standard-24: 1
  - cloud: gcp
    gpu: RTX PRO 6000
    types:
      g4-standard-48: 1
      g4-standard-96: 2
      g4-standard-192: 4
      g4-standard-384: 8
  - cloud: gcp
    gpu: A100
    memoryMiB: 40960
    types:
      a2-highgpu-1g: 1
      a2-highgpu-2g: 2
      a2-highgpu-4g: 4
      a2-highgpu-8g: 8
      a2-megagpu-16g: 16
  - cloud: gcp
    gpu: A100
    memoryMiB: 81920
    types:
      a2-ultragpu-1g: 1
      a2-ultragpu-2g: 2
      a2-ultragpu-4g: 4
      a2-ultragpu-8g: 8
  - cloud: gcp
    gpu: H100
    memoryMiB: 81920
    types:
      a3-highgpu-1g: 1
      a3-highgpu-2g: 2
      a3-highgpu-4g: 4
      a3-highgpu-8g: 8
      a3-megagpu-8g: 8
  - cloud: gcp
    gpu: H200
    types:
      a3-ultragpu-8g: 8
  - cloud: gcp
    gpu: B200
    types:
      a4-highgpu-8g: 8
  - cloud: gcp
    gpu: GB200
    types:
      a4x-highgpu-4g: 4
  - cloud: azure
    gpu: V100
    memoryMiB: 16384
    types:
      Standard_NC6s_v3: 1
      Standard_NC12s_v3: 2
      Standard_NC24s_v3: 4
      Standard_NC24rs_v3: 4
  - cloud: azure
    gpu: V100
    memoryMiB: 32768
    types:
      Standard_ND40rs_v2: 8
  - cloud: azure
    gpu: T4
    memoryMiB: 16384
    types:
      Standard_NC4as_T4_v3: 1
      Standard_NC8as_T4_v3: 1
      Standard_NC16as_T4_v3: 1
      Standard_NC64as_T4_v3: 4
  - cloud: azure
    gpu: A10
    memoryMiB: 4096
    fractional: true
    types:
      Standard_NV6ads_A10_v5: 1
  - cloud: azure
    gpu: A10
    memoryMiB: 8192
    fractional: true
    types:
      Standard_NV12ads_A10_v5: 1
  - cloud: azure
    gpu: A10
    memoryMiB: 12288
    fractional: true
    types:
      Standard_NV18ads_A10_v5: 1
  - cloud: azure
    gpu: A10
    memoryMiB: 24576
    types:
      Standard_NV36ads_A10_v5: 1
      Standard_NV36adms_A10_v5: 1
      Standard_NV72ads_A10_v5: 2
  - cloud: azure
    gpu: A100
    memoryMiB: 81920
    types:
      Standard_NC24ads_A100_v4: 1
      Standard_NC48ads_A100_v4: 2
      Standard_NC96ads_A100_v4: 4
      Standard_ND96amsr_A100_v4: 8
      Standard_ND96amsrf_A100_v4: 8
      Standard_ND96ams_A100_v4: 8
      Standard_ND96amsf_A100_v4: 8
      Standard_ND96ams_A100_flex_v4: 8
      Standard_ND96ams_v4: 8
      Standard_ND112amsr_A100_v4: 8
      Standard_ND120amsr_A100_v4: 8
  - cloud: azure
    gpu: A100
    memoryMiB: 40960
    types:
      Standard_ND96asr_v4: 8
      Standard_ND96asr_A100_v4: 8
      Standard_ND112asr_A100_v4: 8
      Standard_ND120asr_A100_v4: 8
  - cloud: azure
    gpu: H100 NVL
    memoryMiB: 96256
    types:
      Standard_NC40ads_H100_v5: 1
      Standard_NC80adis_H100_v5: 2
      Standard_NCC40ads_H100_v5: 1
  - cloud: azure
    gpu: H100
    memoryMiB: 81920
    types:
      Standard_ND96isr_H100_v5: 8
      Standard_ND96isrf_H100_v5: 8
      Standard_ND96is_H100_v5: 8
      Standard_ND96isf_H100_v5: 8
      Standard_ND96is_flex_H100_v5: 8
      Standard_ND96is_noIB_H100_v5: 8
  - cloud: azure
    gpu: H200
    memoryMiB: 144384
    types:
      Standard_ND96isr_H200_v5: 8
      Standard_ND96isrf_H200_v5: 8
      Standard_ND96is_H200_v5: 8
      Standard_ND96isf_H200_v5: 8
  - cloud: azure
    gpu: GB200
    types:
      Standard_ND128isr_NDR_GB200_v6: 4
  - cloud: azure
    gpu: GB300
    types:
      Standard_ND128isr_GB300_v6: 4
  - cloud: azure
    gpu: RTX PRO 6000
    memoryMiB: 24576
    fractional: true
    types:
      Standard_NC24lds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC36ds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC36lds_xl_RTXPRO6000BSE_v6: 1
  - cloud: azure
    gpu: RTX PRO 6000
    memoryMiB: 49152
    fractional: true
    types:
      Standard_NC72ds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC72lds_xl_RTXPRO6000BSE_v6: 1
  - cloud: azure
    gpu: RTX PRO 6000
    memoryMiB: 98304
    types:
      Standard_NC144ds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC144lds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC288ds_xl_RTXPRO6000BSE_v6: 2
      Standard_NC288lds_xl_RTXPRO6000BSE_v6: 2
      Standard_NC128ds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC128lds_xl_RTXPRO6000BSE_v6: 1
      Standard_NC256ds_xl_RTXPRO6000BSE_v6: 2
      Standard_NC256lds_xl_RTXPRO6000BSE_v6: 2
      Standard_NC320ds_xl_RTXPRO6000BSE_v6: 2
      Standard_NC320lds_xl_RTXPRO6000BSE_v6: 2
  # These run a vGPU driver, and their share of the card is left open.
  - cloud: azure
    gpu: A10
    fractional: true
    types:
      Standard_NC8ads_A10_v4: 1
      Standard_NC16ads_A10_v4: 1
      Standard_NC32ads_A10_v4: 1
  - cloud: azure
    gpu: V100
    types:
      Standard_ND40s_v3: 8
  - cloud: azure
    gpu: P100
    memoryMiB: 16384
    types:
      Standard_NC6s_v2: 1
      Standard_NC12s_v2: 2
      Standard_NC24s_v2: 4
      Standard_NC24rs_v2: 4
  - cloud: azure
    gpu: P40
    memoryMiB: 24576
    types:
      Standard_ND6s: 1
      Standard_ND12s: 2
      Standard_ND24s: 4
      Standard_ND24rs: 4
  - cloud: azure
    gpu: M60
    memoryMiB: 8192
    types:
      Standard_NV6: 1
      Standard_NV12: 2
      Standard_NV24: 4
      Standard_NV24r: 4
      Standard_NV6_Promo: 1
      Standard_NV12_Promo: 2
      Standard_NV24_Promo: 4
      Standard_NV12s_v3: 1
      Standard_NV24s_v3: 2
      Standard_NV48s_v3: 4
  - cloud: azure
    gpu: K80
    memoryMiB: 12288
    types:
      Standard_NC6: 1
      Standard_NC12: 2
      Standard_NC24: 4
      Standard_NC24r: 4
      Standard_NC6_Promo: 1
      Standard_NC12_Promo: 2
      Standard_NC24_Promo: 4
      Standard_NC24r_Promo: 4
