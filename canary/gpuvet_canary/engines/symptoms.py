"""What CUDA, torch, the Hub and the system say when they stop an engine, whichever engine that is."""

from dataclasses import dataclass

from gpuvet.records.causes import Cause


@dataclass(frozen=True)
class Symptom:
    pattern: str
    cause: Cause
    meaning: str
    leads_to: str = ""
    """A vaguer exception that this explains, even where it was only a warning, and long before."""
    is_often_survived: bool = False
    """Libraries complain of it and go on, so a complaint never outranks an exception."""


# The first that was seen wins, so a root comes before what it leads to.
SYMPTOMS = (
    Symptom(
        r"uncorrectable (?:ECC|NVLink) error|ECC_UNCORRECTABLE|cudaErrorECCUncorrectable"
        r"|GPU is lost|GpuIsLost|fallen off the bus|GPU requires reset",
        Cause.GPU_FAULT,
        "the GPU reports a hardware fault; drain the node, and reset or replace that GPU",
        leads_to=r"CUDA|NCCL",
    ),
    Symptom(
        r"Error 802|system not yet initialized",
        Cause.NO_GPU,
        "the GPUs' fabric is not ready; check that NVIDIA's Fabric Manager runs on the node",
        leads_to=r"CUDA|device type",
    ),
    Symptom(
        r"CUDA-capable device\(s\) is/are busy|CUDA-capable devices are busy",
        Cause.GPU_BUSY,
        "another process holds the GPU; find it with nvidia-smi on the node",
    ),
    Symptom(
        r"CUDA out of memory|(?i:CUDA) (?:error:|failure(?: \d+)?) '?out of memory|OutOfMemoryError"
        r"|CUBLAS_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY",
        Cause.OUT_OF_MEMORY,
        "memory ran out; use more or larger GPUs, or a smaller checkpoint",
        leads_to=r"NCCL error",
    ),
    Symptom(
        r"unsupported display driver / cuda driver combination",
        Cause.DRIVER_TOO_OLD,
        "the image's CUDA driver library does not match the node's driver; turn CUDA compatibility mode "
        "off, or put the node's libraries first in LD_LIBRARY_PATH",
        leads_to=r"CUDA|device type",
    ),
    Symptom(
        r"The NVIDIA driver on your system is too old|CUDA driver version is insufficient"
        r"|PTX was compiled with an unsupported toolchain|UnsupportedPtxVersion|UNSUPPORTED_PTX_VERSION"
        r"|forward compatibility was attempted on non supported HW|requires a newer CUDA driver"
        r"|API call is not supported in the installed CUDA driver",
        Cause.DRIVER_TOO_OLD,
        "the driver is too old for this image; upgrade it, or use an image built for an older CUDA",
        leads_to=r"CUDA|device type",
    ),
    Symptom(
        r"is not supported for the current GPU|Bfloat16 is only supported on GPUs"
        r"|no kernel image is available|not supported in this architecture"
        r"|fp8e4nv data type is not supported|requires \.target sm_\d+|only supports Ampere GPUs or newer"
        r"|requires (?:GPUs with )?sm\d+ or higher|out of resource: shared memory"
        r"|Unsupported gpu architecture|is not defined for option 'gpu-name'",
        Cause.UNSUPPORTED_GPU,
        "this build of the engine cannot run the checkpoint on this GPU; use a newer GPU or another format",
    ),
    Symptom(
        r"Failed to infer device type|No CUDA GPUs are available|Found no NVIDIA driver"
        r"|no CUDA-capable device is detected|libcuda\.so(?:\.1)?: cannot open shared object",
        Cause.NO_GPU,
        "the engine sees no GPU; check the driver and the container's runtime class",
    ),
    Symptom(
        r"Insufficient space in /dev/shm|insufficient shared memory|failed to extend /dev/shm"
        r"|(?:/dev/shm|</torch_).{0,200}No space left on device|No space left on device.{0,20}/dev/shm"
        r"|Error while creating shared memory segment \S+ \(size \d+\)$",
        Cause.SHARED_MEMORY,
        "/dev/shm is too small; mount a larger memory-backed volume there",
        leads_to=r"NCCL error",
    ),
    Symptom(
        r"No space left on device|Disk quota exceeded",
        Cause.DISK_FULL,
        "the disk is full; give the model cache more room",
    ),
    Symptom(
        r"Read-only file system",
        Cause.FILE_ACCESS,
        "the engine wrote to a read-only file system; mount a volume there, or point that cache at /tmp",
        is_often_survived=True,
    ),
    Symptom(
        r"Permission denied|PermissionError",
        Cause.FILE_ACCESS,
        "the engine's user may not open a file; open it to group 0, or point that cache at /tmp",
        is_often_survived=True,
    ),
    Symptom(
        r"Cannot allocate memory|can't allocate memory|std::bad_alloc|^MemoryError",
        Cause.OUT_OF_MEMORY,
        "the host's memory ran out; raise the pod's memory, or use a larger node",
        is_often_survived=True,
    ),
    Symptom(
        r"GatedRepoError|trying to access a gated repo",
        Cause.ACCESS_DENIED,
        "the repository is gated; accept its terms and set HF_TOKEN",
    ),
    Symptom(
        r"Invalid repository ID or local directory|RepositoryNotFoundError|RevisionNotFoundError"
        r"|is not a local folder and is not a valid model identifier|Cannot find any model weights",
        Cause.MODEL_NOT_FOUND,
        "the model was not found; check its name and revision, and HF_TOKEN if it is private",
    ),
    Symptom(
        r"HfHubHTTPError: .{0,60}\b40[13]\b",
        Cause.ACCESS_DENIED,
        "the Hub refused the request; check HF_TOKEN and its permissions",
    ),
    Symptom(
        r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to 'http|HfHubHTTPError"
        r"|CAS service error|CAS Client Error|while downloading using `hf_transfer`|Consistency check failed"
        r"|^(?:requests\.exceptions|urllib3\.exceptions|httpx|httpcore)\.\w+",
        Cause.DOWNLOAD_FAILED,
        "the model could not be downloaded; check the way to the Hub",
    ),
    Symptom(
        r"error: (?:unrecognized arguments|argument |ambiguous option)",
        Cause.BAD_FLAGS,
        "the engine rejected its flags; correct the preset's args",
    ),
    # This matches a traceback's frame, since the exception alone may not say where it arose.
    Symptom(
        r'^File ".*/huggingface_hub/(?:file_download|_snapshot_download)\.py"',
        Cause.DOWNLOAD_FAILED,
        "the model could not be downloaded; check the way to the Hub",
    ),
)
