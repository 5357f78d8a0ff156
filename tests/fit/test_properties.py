"""Whatever a config, a flag or a model's name holds, the outcome is a result or a message."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from gpuvet.base.errors import BadInput
from gpuvet.fitting.fit import judge_fit
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_gpu
from gpuvet.models import gguf
from gpuvet.models.checkpoint import Checkpoint, summarise
from gpuvet.models.files import Files
from gpuvet.models.sources import HubSource, parse_source, split_gguf
from gpuvet.objects.preset import PresetSpec
from tests.fit.configs import llama


def words(text):
    return st.sampled_from(text.split())


def joined(text):
    return st.lists(words(text) | st.text(max_size=1), max_size=7).map("".join)


KEYS = words(
    "model_type text_config num_hidden_layers num_attention_heads num_key_value_heads hidden_size head_dim "
    "layer_types sliding_window kv_lora_rank num_kv_shared_layers hybrid_override_pattern rope_scaling type "
    "linear_attn_config attn_layer_period max_position_embeddings quantization_config format "
    "metadata total_size"
)
SCALARS = st.sampled_from(
    [None, True, 0, -1, 1, 8, 2**30, 10**400, 0.5, float("nan"), "8", "full_attention", "gemma3"]
)
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(KEYS, SCALARS | st.just([]), max_size=3)
FLAGS = st.tuples(
    words("--max-model-len -tp -dp --cpu-offload-gb --gpu-memory-utilization --kv-cache-dtype --dtype -q"),
    words(f"0 1 3 -1 .5 0.000 nan inf 1e9 ² 9999999999G auto fp8 {'9' * 5000}"),
).map("=".join)


@given(st.dictionaries(KEYS, VALUES, max_size=4), st.lists(FLAGS, max_size=3))
def test_any_config_with_any_flags_is_judged(changes, args):
    files = Files(
        "m", dict.fromkeys(("config.json", "model.safetensors.index.json")), lambda _: llama() | changes
    )
    try:
        checkpoint, catalog = summarise(files), load_catalog()
    except BadInput:
        return
    assert Checkpoint.model_validate(checkpoint.to_json()) == checkpoint
    fit = judge_fit("m", checkpoint, PresetSpec(model="m", args=args), target_of_gpu("l4", catalog), catalog)
    assert fit.reason.startswith("m fits l4: " if fit.fits else "m does not fit l4: ")


@given(joined("Acme/ tiny / : Q4_K_M .gguf .. ./ hf:// pvc:// oci:// -"))
def test_any_name_is_a_source_or_bad_input_and_a_hub_id_keeps_its_spelling(model):
    with suppress(BadInput):
        source = parse_source(model)
        split_gguf(source)
        assert not isinstance(source, HubSource) or "://" in model or str(source) == model


@given(st.lists(joined("m -Q8_0 -F16 mmproj / -00001-of-00002 -00002-of-00002 -0-of-0"), max_size=5))
def test_resolution_never_gives_a_projector_or_a_part(stems):
    with suppress(BadInput):
        model = gguf.resolve("m", [f"{stem}.gguf" for stem in stems], "Q8_0")
        assert not any(map(gguf.is_projector, model.files))
        assert len(model.files) >= (model.total or 1)
