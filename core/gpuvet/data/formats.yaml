# The weight formats that gpuvet knows. `models/formats.py` says what each field means.
fp8:
  title: FP8 weights
  bits: 8
  native: fp8
  methods: [fp8, fbgemm_fp8, deepseek_v4_fp8, fp8_per_tensor, fp8_per_channel, w8a8_fp8, modelopt_fp8]
  packings: [float_quantized]
fp8-block:
  title: FP8 weights
  bits: 8
  native: fp8
  methods: [fp8_per_block]
  caveat:
    text: vLLM may run block FP8 through its Marlin fallback on 8.9
    engine: vllm
    since: "8.9"
    below: "9.0"
mxfp8:
  title: MXFP8 weights and activations
  bits: 8
  native: fp4
  methods: [mxfp8, modelopt_mxfp8]
  packings: [mxfp8_quantized]
nvfp4:
  title: NVFP4 weights and activations
  bits: 4
  native: fp4
  methods: [nvfp4, modelopt_fp4, nvfp4_per_token, nvfp4_online]
  packings: [nvfp4_pack_quantized]
  caveat:
    text: "below 10.0 NVFP4 may run through a Marlin fallback; `fallback: test` lets the canary try"
    since: "7.5"
    below: "10.0"
nvfp4-weight-only:
  title: NVFP4 weights
  bits: 4
  methods: [nvfp4_weight_only]
mxfp4:
  title: MXFP4 weights and quantized activations
  bits: 4
  native: fp4
  methods: [mxfp4_hadamard32]
mxfp4-weight-only:
  title: MXFP4 weights
  bits: 4
  native: bf16
  methods: [mxfp4, gpt_oss_mxfp4]
  packings: [mxfp4_pack_quantized]
fp4-experts:
  title: FP4 experts
  bits: 4
  caveat:
    text: its FP4 experts are known to be served only from 9.0
    below: "9.0"
int-weight-only:
  title: integer weights
  bits: 2
  methods:
    [awq, auto_awq, awq_marlin, moe_wna16, experts_int8, gptq, auto_gptq, gptq_marlin, int8_per_channel_weight_only]
  packings: [pack_quantized, marlin_24]
int8-w8a8:
  title: int8 weights and activations
  bits: 8
  methods: [w8a8_int8]
  packings: [int_quantized]
  caveat:
    text: the engine may have no W8A8 int8 kernel from 10.0
    since: "10.0"
int4-fp8:
  title: int4 weights with FP8 activations
  bits: 4
  methods: [w4afp8]
  caveat:
    text: W4A8-FP8 may run only on exactly 9.0
    unless: "9.0"
gptq-act-order:
  title: GPTQ weights
  bits: 2
  caveat:
    text: recent vLLM rejects GPTQ with grouped desc_act
    engine: vllm
bitsandbytes:
  title: bitsandbytes weights
  bits: 4
  caveat:
    text: recent vLLM needs a plugin for bitsandbytes
    engine: vllm
gguf:
  title: GGUF weights
  bits: 1
  caveat:
    text: GGUF needs vllm-gguf-plugin in the image
    engine: vllm
