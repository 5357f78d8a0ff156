"""Earlier releases, taken from git's history and run in the lab.

After a release, add its commit to RELEASES, and record what it stores:
`.venv/bin/python -m tests.compatibility.releases COMMIT`.
"""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pydantic

from lab.cluster import Cluster
from lab.images import Image
from lab.install import install_chart
from lab.nvml import A10G
from lab.tools import ROOT
from tests.cluster.scene import QUICK, Scene, push_scripted_image
from tests.fit.hub_stand_in import Repository, serve_hub

RELEASES = ["c78cab3", "ac9fe37"]
KINDS = ("presets", "gpuinventories", "canaryreports")

_FP8_MODEL = "example/chat-fp8"
_FP8_CONFIG = {
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "quantization_config": {"quant_method": "fp8"},
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}


class NotInHistory(Exception):
    pass


def stored_file(release):
    return Path(__file__).with_name(f"stored-{release}.json")


def unpack(release, folder, repository=ROOT):
    archive = subprocess.run(["git", "-C", repository, "archive", release], capture_output=True, check=False)
    if archive.returncode:
        raise NotInHistory(
            f"The release {release} is not in this checkout's history ({archive.stderr.decode().strip()}). "
            "In a shallow clone, run `git fetch --unshallow`."
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def build_image(source):
    """A Python that has today's libraries and the release's code, and cannot import the working tree."""
    root = source / ".venv"
    venv.create(root, symlinks=True)
    # A folder that a .pth file names has its own .pth files ignored, and one of them is the working tree's.
    paths = [source / part for part in ("core", "agent", "canary", "controller", "cli")]
    paths.append(Path(pydantic.__file__).parents[1])
    (packages,) = root.glob("lib/*/site-packages")
    (packages / "release.pth").write_text("\n".join(map(str, paths)))
    program = root / "bin" / "gpuvet"
    program.write_text(f"#!{root}/bin/python\nfrom gpuvet_cli.main import main\nraise SystemExit(main())\n")
    program.chmod(0o755)
    return Image([program.parent], ["gpuvet"])


def values_for(hub):
    return QUICK | {"controller": QUICK["controller"] | {"env": [{"name": "HF_ENDPOINT", "value": hub.url}]}}


def install(cluster, hub, release, source):
    """Both images have the release's own tag, so that an upgrade replaces both."""
    engine = {"repository": "scripted-vllm", "tag": release}
    cluster.images[f"gpuvet:{release}"] = build_image(source)
    push_scripted_image(cluster, f"scripted-vllm:{release}")
    cluster.images.move_tag(f"scripted-vllm:{release}")
    cluster.add_node("system")
    values = values_for(hub) | {"image": {"tag": release}, "canary": {"image": engine}}
    install_chart(cluster, values, source / "manifests" / "chart")


def earn_verdicts(scene, hub):
    """Return a node, and its Preset for each of three states."""
    hub.repositories[_FP8_MODEL] = Repository({"config.json": _FP8_CONFIG})
    node = scene.node([A10G], {"node.kubernetes.io/instance-type": "g5.xlarge", "pool": "old"})
    only_here = scene.selector | {"pool": "old"}
    presets = {
        "eligible": scene.preset("sound", args=["--max-model-len=4096"]),
        "failed": scene.preset("garbled", engine={"SCRIPTED_VLLM": "gibberish"}, nodeSelector=only_here),
        "refused": scene.preset("fp8", model=_FP8_MODEL, nodeSelector=only_here),
    }
    for state, preset in presets.items():
        scene.expect(node, preset, state)
        scene.wait(f"{preset} to count the node", lambda p=preset, s=state: counted(scene, p, s) == 1)
    return node, presets


def counted(scene, preset, state):
    return scene.cluster.get("presets", preset).get("status", {}).get("nodes", {}).get(state)


def stored(cluster):
    return {
        kind: {
            item["metadata"]["name"]: {part: item[part] for part in ("spec", "status") if part in item}
            for item in cluster.list(kind)
        }
        for kind in KINDS
    }


def lost(old, new, path=""):
    """The places where `new` no longer says what `old` said. It may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in lost(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [place for at, item in enumerate(old) for place in lost(item, new[at], f"{path}[{at}]")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def record(release):
    with serve_hub() as hub, Cluster() as cluster:
        source = cluster.folder / "release"
        source.mkdir()
        install(cluster, hub, release, unpack(release, source))
        earn_verdicts(Scene(cluster), hub)
        stored_file(release).write_text(json.dumps(stored(cluster), indent=1) + "\n")


if __name__ == "__main__":
    record(sys.argv[1])
