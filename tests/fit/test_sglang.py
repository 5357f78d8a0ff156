import pytest

from gpuvet.engines.flags import Flags, flag_name
from gpuvet.fitting.blockers import parallelism_is_known
from gpuvet.objects.preset import PresetSpec
from tests.fit.configs import llama, quantized
from tests.fit.judging import judged, sized


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("--tp", "--tp-size"),
        ("--tensor-parallel-size=2", "--tp-size"),
        ("--tensor-parallel", "--tp-size"),
        ("--dp", "--dp-size"),
        ("--mem-frac", "--mem-fraction-static"),
        ("--context-len", "--context-length"),
        ("--model", "--model-path"),
        ("--offload-group", "--offload-group-size"),
        ("--quantization-param-path", "--quantization-param-path"),
        ("--enable-dp-lm-head", "--enable-dp-lm-head"),
        ("--d", "--d"),
    ],
)
def test_abbreviation_is_read_as_the_flag_it_starts(written, meant):
    assert flag_name(written, "sglang") == meant


@pytest.mark.parametrize(
    ("args", "gpus", "head_split", "ranks"),
    [
        ("--tp 4 --tp-size 2", 2, 2, 1),
        ("--tp 2 --pp-size 2", 4, 2, 1),
        ("--tp 2 --dp 4", 8, 2, 4),
        ("--tp 8 --dp 4 --enable-dp-attention", 8, 2, 4),
        ("--tp 8 --attn-dp-size 4", 8, 2, 4),
        ("--tp 8 --attn-dp-size 4 --enable-dp-attention", 8, 2, 4),
        ("--tp 8 --attn-dp-size 2 --attn-cp-size 2", 8, 2, 2),
        ("--tp 8 --ep 8", 8, 8, 1),
        ("--tp 16 --nnodes 2", 8, 16, 1),
    ],
)
def test_parallelism(args, gpus, head_split, ranks):
    split = Flags(args.split(), "sglang").facts.parallelism
    assert (split.gpus, split.tensor, split.ranks, split.flaw) == (gpus, head_split, ranks, None)


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("--tp 4 --dp 8 --enable-dp-attention", "among 8 attention groups"),
        ("--tp 8 --nnodes 3", "8 GPUs among --nnodes=3"),
        ("--tp 2 --dp 2 --nnodes 2", "only for data-parallel attention"),
        ("--tp 6 --dp 2 --enable-dp-attention", "--tp-size=6 for its 32 attention heads"),
    ],
)
def test_sizes_that_do_not_divide_are_rejected(args, says):
    [rejection] = judged(llama(), args, engine="sglang", gpus=8).rejections
    assert says in rejection


@pytest.mark.parametrize(("engine", "tensor"), [("sglang", "--tp"), ("vllm", "-tp")])
def test_node_count_in_a_variable_is_not_taken_for_one_node(engine, tensor):
    args = f"{tensor} 16 --nnodes $(LWS_GROUP_SIZE)"
    fit = judged(llama(), args, gib=1000, engine=engine, gpus=8)
    assert (fit.fits, fit.blockers) == (True, ())
    assert judged(llama(), args, gib=1400, engine=engine, gpus=8).cause == "Memory"
    assert not parallelism_is_known(PresetSpec(model="m", engine=engine, args=args.split()))


@pytest.mark.parametrize(
    ("args", "gib"),
    [
        ("--tp 2 --dp 2", 30),
        ("--tp 2 --dp 2 --enable-dp-attention", 15),
        ("--tp 2 --cpu-offload-gb 4", 7),
        ("--quant fp8", 7.5),
        ("--quantization unquant", 15),
    ],
)
def test_weights_follow_the_flags(args, gib):
    assert sized(llama(num_local_experts=8), args, engine="sglang").weights_gib == gib


def test_full_context_need_not_fit():
    assert judged(llama(), pool="g6.xlarge", engine="sglang").fits
    assert not judged(llama(), pool="g6.xlarge").fits


def test_ways_out_are_its_own_flags():
    reason = judged(llama(), "--mem-frac 0.6", pool="g6.12xlarge", engine="sglang").reason
    assert "--mem-fraction-static=0.6 allows 13.4 GiB" in reason
    assert "or --mem-fraction-static=0.9, or `gpus: 2` with --tp-size=2," in reason


def test_limits_of_vllm_are_not_held_against_it():
    assert judged(quantized(quant_method="bitsandbytes"), engine="sglang").warnings == ()


def test_it_has_no_automatic_context():
    [warning] = judged(llama(), "--context-length auto", engine="sglang").warnings
    assert warning.startswith("--context-length=auto is not known")
