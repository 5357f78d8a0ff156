"""Runs under the Python that has torch: builds tiny random checkpoints, and prints how they were read."""

import json
import sys
import traceback
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import torch
import transformers
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization import dequantize, preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from gpuvet_canary.programs import cpu_reference

passes, on_disk, files, unpacking, networks = map(
    cpu_reference._layerwise, ("passes", "on_disk", "files", "unpacking", "network")
)
# So that a tiny model needs several of each too.
on_disk.PIECE, passes._LOGITS = 3000, 4000
passes.CHUNK_TOKENS = passes._EAGER_CHUNK_TOKENS = networks.CHUNK_TOKENS = 24
SMALL = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.1,
    "pad_token_id": 0,
}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LINEAR = {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "linear_num_key_heads": 2}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
ARCHITECTURES = {
    "llama": SMALL,
    "gpt2": {"vocab_size": 200, "n_embd": 64, "n_layer": 2, "n_head": 4, "initializer_range": 0.1},
    "gemma2": SMALL | {"sliding_window": 16, "final_logit_softcapping": 2.0},
    "mixtral": SMALL | EXPERTS,
    "granitemoe": SMALL | EXPERTS | {"logits_scaling": 3.0},
    "gpt_oss": SMALL | EXPERTS | {"sliding_window": 16},
    "qwen3_5_text": SMALL | LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
    "jamba": SMALL | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2},
    "idefics3": {"text_config": SMALL | {"model_type": "llama"}, "vision_config": VISION, "pad_token_id": 0},
}
COMPRESSED = {
    "FP8": "float-quantized",
    "FP8_DYNAMIC": "float-quantized",
    "FP8_BLOCK": "float-quantized",
    "W8A8": "int-quantized",
    "W8A16": "pack-quantized",
    "W4A16": "pack-quantized",
    "W4A16_ASYM": "pack-quantized",
    "NVFP4": "nvfp4-pack-quantized",
    "MXFP4": "mxfp4-pack-quantized",
}
ROOT = Path(sys.argv[1])


def saved(kind, name):
    torch.manual_seed(0)
    loader = (
        transformers.AutoModelForImageTextToText if kind == "idefics3" else transformers.AutoModelForCausalLM
    )
    loader.from_config(transformers.AutoConfig.for_model(kind, **ARCHITECTURES[kind])).save_pretrained(
        ROOT / name, max_shard_size="100KB" if name == "llama" else "1GB"
    )
    return ROOT / name, loader


def opened(folder, context=None):
    source = {"pretrained_model_name_or_path": str(folder), "revision": "main", "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(folder)
    cpu_reference._fix_long_rope(config.get_text_config(), context)
    return cpu_reference._open(source, config, torch.float32)


def against_whole(folder, whole, context=None):
    network = opened(folder, context)
    torch.manual_seed(1)
    readings = [
        passes.ScoredText(torch.randint(1, 200, (n,)).tolist(), k) for n, k in ((20, 19), (11, 4), (60, 30))
    ]
    passes.read_together(network, readings[:2])
    passes.read_long(network, readings[2])
    differences, same_choices = [], []
    for one in readings:
        with torch.no_grad():
            scores = whole(input_ids=torch.tensor([one.tokens])).logits[0, :-1].log_softmax(-1)
        due = scores[range(len(scores)), one.tokens[1:]][-one.scored :]
        differences.append(float((due - torch.tensor(one.logprobs)).abs().max()))
        same_choices.append(scores.argmax(-1)[-one.scored :].tolist() == one.likeliest)
    on_files = isinstance(network.get_output_embeddings().weight, on_disk.OnDisk)
    return {"difference": max(differences), "sameChoices": all(same_choices), "onDisk": on_files}


def architecture(kind):
    folder, loader = saved(kind, kind)
    return against_whole(folder, loader.from_pretrained(folder))


def compress(weight, preset):
    """The library's own tensors for `weight`, what it makes of them again, and its settings."""
    scheme = preset_name_to_scheme(preset, ["Linear"]).model_copy(deep=True)
    args, (rows, columns) = scheme.weights, weight.shape
    if args.block_structure:
        args.block_structure = [32, 16]
    elif args.group_size == 128:
        args.group_size = 32
    tiles = {"tensor": (rows, columns), "channel": (1, columns), "block": args.block_structure}
    height, width = tiles.get(args.strategy, (1, args.group_size))
    grid = weight.reshape(rows // height, height, columns // width, width)
    state = {"weight": weight}
    if preset == "NVFP4":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    ranges = grid.amin((1, 3)), grid.amax((1, 3))
    scale, zero = calculate_qparams(*ranges, args, global_scale=state.get("weight_global_scale"))
    state["weight_scale"] = scale.flatten() if args.strategy == "tensor" else scale
    state["weight_zero_point"] = zero.reshape(state["weight_scale"].shape)
    compressor = BaseCompressor.get_value_from_registry(COMPRESSED[preset])
    packed = compressor.compress(state, scheme)
    settings = {
        "quant_method": "compressed-tensors",
        "format": COMPRESSED[preset],
        "config_groups": {"group_0": scheme.model_dump(mode="json")},
    }
    if preset == "NVFP4":
        # Its compressor would round the result to bfloat16.
        values = unpack_fp4_from_uint8(packed["weight_packed"], rows, columns, torch.float32)
        scales = {"scale": packed["weight_scale"].float(), "global_scale": packed["weight_global_scale"]}
        return packed, dequantize(values, **scales, dtype=torch.float32), settings
    return packed, compressor.decompress(packed, scheme)["weight"].float(), settings


def as_fp8(packed, settings):
    block = settings["config_groups"]["group_0"]["weights"]["block_structure"]
    scale = {"weight_scale_inv" if block else "weight_scale": packed["weight_scale"]}
    return {"weight": packed["weight"], **scale}, {"quant_method": "fp8", "weight_block_size": block}


def as_modelopt(packed, settings):
    if "weight_packed" not in packed:
        scales = {"weight_scale": packed["weight_scale"][0], "input_scale": torch.tensor(1.0)}
        return {"weight": packed["weight"], **scales}, {"quant_method": "modelopt", "quant_algo": "FP8"}
    scales = {"weight_scale": packed["weight_scale"], "weight_scale_2": 1 / packed["weight_global_scale"][0]}
    return {"weight": packed["weight_packed"], **scales}, {"quantization": {"quant_algo": "NVFP4"}}


def rewrite(folder, tensors, settings):
    save_file({name: one.contiguous().clone() for name, one in tensors.items()}, folder / "model.safetensors")
    if "quantization" in settings:
        (folder / "hf_quant_config.json").write_text(json.dumps(settings))
    elif settings:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))


def quantized(preset, spell, name, spoil=None):
    """A mixture of experts in that format, against transformers on the weights that the library unpacks."""
    folder, loader = saved("mixtral", name)
    plain, stored, settings = load_file(folder / "model.safetensors"), {}, {}
    for key, weight in plain.items():
        if "_proj" in key or ".experts." in key:
            packed, plain[key], settings = compress(weight, preset)
            packed, settings = spell(packed, settings) if spell else (packed, settings)
            stored |= {key.removesuffix("weight") + part: tensor for part, tensor in packed.items()}
        else:
            stored[key] = weight
    rewrite(folder, plain, {})
    whole = loader.from_pretrained(folder)
    for parameter in whole.parameters():
        parameter.data = parameter.data.clone()
    if spoil:
        spoil(stored, settings)
    rewrite(folder, stored, settings)
    result = against_whole(folder, whole)
    tensors = files.stored_tensors({"pretrained_model_name_or_path": str(folder), "revision": "main"})
    scheme = unpacking.scheme_of({"quant_method": "modelopt"} | settings)
    pairs = [(one.whole(), plain[one.name]) for one in unpacking.weights_of(tensors, scheme) if one.scale]
    return result | {"weights": max(float((own - due).abs().max() / due.abs().max()) for own, due in pairs)}


def gpt_oss_mxfp4():
    folder, loader = saved("gpt_oss", "mxfp4")
    whole, tensors = loader.from_pretrained(folder), load_file(folder / "model.safetensors")
    for name, parameter in whole.named_parameters():
        parameter.data = parameter.data.clone()
        if name.endswith("_proj"):
            experts, inputs, outputs = tensors.pop(name).shape
            blocks = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
            scales = torch.randint(120, 124, blocks.shape[:-1], dtype=torch.uint8)
            tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
            parameter.data = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    rewrite(folder, tensors, {"quant_method": "mxfp4"})
    return against_whole(folder, whole)


def pickled():
    folder, loader = saved("llama", "pickled")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return against_whole(folder, loader.from_pretrained(folder))


def cut_short():
    folder, _ = saved("llama", "short")
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-10])
    opened(folder)


def misshapen():
    folder, _ = saved("llama", "misshapen")
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes().replace(b'"F32"', b'"F16"', 1))
    opened(folder)


def long_rope(context, factor):
    """Against a model that has that one factor at every length, which is how vLLM serves it."""
    name, rope = f"phi3-{context}", {"rope_type": "longrope", "rope_theta": 1e4}
    lengths = {"original_max_position_embeddings": 32, "max_position_embeddings": 128}

    def config(short, long):
        factors = {"short_factor": [short] * 8, "long_factor": [long] * 8}
        return transformers.AutoConfig.for_model("phi3", **SMALL, **lengths, rope_parameters=rope | factors)

    transformers.AutoModelForCausalLM.from_config(config(1.0, 4.0)).save_pretrained(ROOT / name)
    whole = transformers.AutoModelForCausalLM.from_pretrained(ROOT / name, config=config(factor, factor))
    return against_whole(ROOT / name, whole, context)


Q = "model.layers.1.self_attn.q_proj."
SPOILED = {
    "no scale": lambda tensors, _: tensors.pop(f"{Q}weight_scale_inv"),
    "no tensor": lambda tensors, _: tensors.pop("model.norm.weight"),
    "no expert": lambda tensors, _: [tensors.pop(key) for key in list(tensors) if ".experts.3." in key],
    "another block": lambda _, settings: settings.update(weight_block_size=[128, 128]),
    "a smoothing scale": lambda tensors, _: tensors.update({f"{Q}pre_quant_scale": torch.ones(64)}),
    "another method": lambda _, settings: settings.update(quant_method="made-up"),
}
CASES = {
    **{kind: partial(architecture, kind) for kind in ARCHITECTURES},
    **{preset: partial(quantized, preset, None, preset) for preset in COMPRESSED},
    **{f"fp8 {one}": partial(quantized, one, as_fp8, f"fp8-{one}") for one in ("FP8", "FP8_BLOCK")},
    **{
        f"modelopt {one}": partial(quantized, one, as_modelopt, f"modelopt-{one}") for one in ("FP8", "NVFP4")
    },
    **{name: partial(quantized, "FP8_BLOCK", as_fp8, name, spoil) for name, spoil in SPOILED.items()},
    "gpt_oss MXFP4": gpt_oss_mxfp4,
    "pickled": pickled,
    "cut short": cut_short,
    "misshapen": misshapen,
    **{f"LongRoPE {n}": partial(long_rope, n, factor) for n, factor in ((None, 1.0), (32, 1.0), (33, 4.0))},
}


def outcome(case):
    try:
        return case()
    except files.UnreadableError as error:
        return {"refused": str(error)}
    except Exception:
        return {"crashed": traceback.format_exc(-4)}


torch.set_num_threads(1)
with redirect_stdout(sys.stderr):
    outcomes = {name: outcome(case) for name, case in CASES.items() if name in (sys.argv[2:] or CASES)}
print(json.dumps(outcomes))
