import pytest

from gpuvet.records.causes import Cause
from gpuvet_canary.engines.vllm.log import EngineLog

ERROR = "\x1b[0;36m(EngineCore_DP0 pid=7)\x1b[0;0m ERROR 05-01 10:00:00 [core.py:708] "
WRAPPER = "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above."


def read(*lines):
    log = EngineLog()
    for line in lines:
        log.read(line)
    return log


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ValueError: Free memory on startup is less than desired GPU memory utilization", "GpuBusy"),
        ("ValueError: No available memory for the cache blocks.", "OutOfMemory"),
        ("ValueError: 9 GiB is needed, which is larger than the available KV cache memory", "OutOfMemory"),
        ("torch.OutOfMemoryError: CUDA out of memory.", "OutOfMemory"),
        ("Value error, The quantization method fp8 is not supported for the current GPU.", "UnsupportedGpu"),
        ("ValueError: Bfloat16 is only supported on GPUs with compute capability 8.0", "UnsupportedGpu"),
        ("RuntimeError: CUDA error: no kernel image is available for execution", "UnsupportedGpu"),
        ("RuntimeError: The NVIDIA driver on your system is too old", "DriverTooOld"),
        ("RuntimeError: Failed to infer device type", "NoGpu"),
        ("huggingface_hub.errors.GatedRepoError: 401 Client Error.", "AccessDenied"),
        ("Value error, Invalid repository ID or local directory specified: 'a/b'.", "ModelNotFound"),
        ("RuntimeError: Insufficient space in /dev/shm for the ring buffer", "SharedMemoryTooSmall"),
        ("OSError: [Errno 28] No space left on device", "DiskFull"),
        ("vllm: error: unrecognized arguments: --nope", "BadFlags"),
        ("KeyError: 'layers.0.weight_scale'", "EngineDied"),
    ],
)
def test_a_failed_start_is_explained_by_its_root_cause(line, cause):
    error = read(ERROR + line, WRAPPER).explain("vLLM exited", Cause.ENGINE_DIED)
    assert error.cause == cause
    assert line in str(error)
    assert "initialization failed" not in str(error)


def test_what_the_engine_survived_explains_nothing():
    log = read("WARNING 05-01 10:00:00 [a.py:1] CUDA out of memory while tuning; going on")
    assert log.explain("vLLM exited", Cause.ENGINE_DIED).cause == "EngineDied"
    log = read(ERROR + "CUDA out of memory")
    log.forget_trouble()
    assert log.explain("vLLM exited", Cause.ENGINE_DIED).cause == "EngineDied"


def test_evidence_is_read_from_an_old_log():
    engine = read(
        "INFO 02-01 10:00:00 api_server.py:712] vLLM API server version 0.7.3",
        "INFO 02-01 10:00:00 cuda.py:230] Using Flash Attention backend.",
        "INFO 02-01 10:00:00 w8a8.py:52] Using CutlassScaledMMLinearKernel for CompressedTensorsW8A8Int8",
        "WARNING 02-01 10:00:00 fp8.py:54] Your GPU does not have native support for FP8 computation",
    ).evidence()
    assert engine.version == "0.7.3"
    assert engine.kernels == ("Flash Attention", "CutlassScaledMMLinearKernel")
    assert engine.fallbacks == ("Your GPU does not have native support for FP8 computation",)


def test_evidence_is_read_from_a_new_log_once_for_all_workers():
    messages = [
        "Initializing a V1 LLM engine (v0.35.0) with config: model='a/b'",
        "Backends selected for LlamaForCausalLM (a/b):",
        "  layer     | count | backend                 | modules",
        "  linear    |   120 | HummingKernel [act=bf16] | model.layers.*.mlp",
        "  attention |    30 | FLASH_ATTN              | model.layers.*.attn",
        "Humming runs fp8 activations as bf16. Set VLLM_STRICT_QUANT_SCHEME=1 to forbid this fallback.",
    ]
    lines = [
        f"(Worker_TP{n} pid=9{n}) INFO 05-01 10:00:00 [utils.py:4] {m}" for n in (0, 1) for m in messages
    ]
    engine = read(*lines).evidence()
    assert engine.version == "0.35.0"
    assert engine.kernels == ("linear: HummingKernel [act=bf16]", "attention: FLASH_ATTN")
    assert engine.fallbacks == (messages[-1],)
