"""What comes out is what went in, but for the guard."""

import contextlib
import copy
import difflib
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gpuvet.base.errors import BadInput
from gpuvet_cli.protecting.container import Options
from gpuvet_cli.protecting.documents import split
from gpuvet_cli.protecting.edits import protect_all
from tests.protect.workloads import EXAMPLE, deployment, guards, pod, script, the_guard
from tests.stacks.samples import config_map, example, llm, predictor
from tests.stacks.test_files_as_saved import ODD, places

DOUBTFUL = "[on, 'on', y, 0755, 089, 0o7, 0X1F, 1_0, 1e3, 1.10, 1:30, 2024-01-01, ~, !!str 5, !!binary aGk=]"
SETTINGS = (
    f"# Mine.\napiVersion: example.com/v1\nkind: Settings\nmetadata: {{name: s}}\nvalues:   {DOUBTFUL}\n"
)
COMMENTED = """\
# The chat model.
apiVersion: v1
kind: Pod
metadata:
  name: chat
  labels: {app: chat}  # The Service selects this.

spec:
  containers:
  # The engine.
  - name: vllm
    command: [sh, -c]
    args:
    - |
      vllm serve org/model
      # No more flags.

  # Leave this on.
  enableServiceLinks: on
  volumes:
    - name: v
      secret: {secretName: s, defaultMode: 0440}
# The end.
"""
ALIASED = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  template:
    metadata:
      labels: &labels
        app: chat
    spec:
      enableServiceLinks: on
      containers:
        - {name: vllm, image: vllm/vllm-openai}
  selector:
    matchLabels: *labels
"""


def lost_lines(before, after):
    return [line[2:] for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] == "-"]


def test_an_object_with_no_change_keeps_its_text(protect):
    assert protect(f"{SETTINGS}---\n{COMMENTED}---\n{SETTINGS}").out.split("---\n")[::2] == [SETTINGS] * 2


def test_a_changed_object_keeps_its_comments_and_spelling(protect):
    done = protect(COMMENTED)
    assert the_guard(done)
    assert lost_lines(COMMENTED, done.out) == ["  labels: {app: chat}  # The Service selects this."]
    assert "  labels:  # The Service selects this.\n" in done.out
    assert "  # Leave this on.\n  enableServiceLinks" in done.out
    assert done.objects[0]["spec"]["containers"][0] == yaml.safe_load(COMMENTED)["spec"]["containers"][0]


def test_replacing_a_guard_keeps_the_comments(protect):
    assert protect(protect(COMMENTED, options=["--audit"]).out).out == protect(COMMENTED).out
    audited = protect(protect(COMMENTED).out, options=["--audit"])
    assert audited.out == protect(COMMENTED, options=["--audit"]).out


def test_the_example_only_gains_lines(protect):
    done = protect(EXAMPLE.read_text())
    assert (done.err, lost_lines(EXAMPLE.read_text(), done.out)) == ("", [])
    assert "lisbon" in str(the_guard(done))


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\x85"])
def test_any_line_end_gives_the_same_objects(protect, line_end):
    text = EXAMPLE.read_text()
    assert protect(text.replace("\n", line_end)).objects == protect(text).objects


def test_a_selector_that_shares_the_labels_does_not_change(protect):
    done = protect(ALIASED)
    assert the_guard(done)
    assert done.objects[0]["spec"]["selector"] == {"matchLabels": {"app": "chat"}}
    assert "enableServiceLinks: on\n" in done.out


@pytest.mark.parametrize(
    "write", [json.dumps, yaml.safe_dump, lambda v: yaml.dump(v, default_flow_style=True)]
)
def test_a_list_stays_a_list(protect, write):
    other = config_map("c", {"a": "1e3", "b": "y", "c": "0X1F", "d": "😀"})
    done = protect(write({"apiVersion": "v1", "kind": "List", "items": [other, pod(), deployment()]}))
    (result,) = done.objects
    assert result["items"][0] == other
    assert list(guards(result)) == ["items.1.spec", "items.2.spec.template.spec"]


def test_files_and_standard_input_are_read_together(run_gpuvet, tmp_path):
    preset, workload = EXAMPLE.read_text().split("---\n")
    (tmp_path / "preset.yaml").write_text(preset, encoding="utf-16", newline="\r\n")
    done = run_gpuvet("protect", "--image=mine", "preset.yaml", "-", stdin=workload.rstrip())
    assert (done.returncode, done.stdout) == (0, run_gpuvet("protect", "--image=mine", EXAMPLE).stdout)


def test_json_has_the_values_that_kubectl_would_read(gpuvet, tmp_path):
    (tmp_path / "f").write_text(f"{SETTINGS}---\n# Nothing.\n---\n{COMMENTED}")
    settings, guarded = json.loads(gpuvet("protect", "--image=mine", tmp_path / "f", "-o", "json").out)[
        "items"
    ]
    assert settings["values"] == [
        True,
        "on",
        True,
        493,
        89,
        7,
        31,
        10,
        1000,
        1.1,
        "1:30",
        "2024-01-01",
        None,
        "5",
        "hi",
    ]
    assert list(guards(guarded)) == ["spec"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("# Nothing.\n", "no object"),
        (SETTINGS + "---\nkey: [hush\n", "line 8"),
        ("name: chat\n", "no kind"),
        (COMMENTED.replace("containers:", "continers:"), "did you mean containers"),
    ],
)
def test_bad_input_is_named_and_nothing_is_printed(protect, text, says):
    done = protect(text)
    assert (done.code, done.out) == (2, "")
    assert says in done.err
    assert "hush" not in done.err


@given(
    st.sampled_from(
        [
            *([one] for one in (pod(script("vllm serve m --api-key $K")), llm(), predictor())),
            list(yaml.safe_load_all(EXAMPLE.read_text())),
            example("ome"),
        ]
    ),
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD)), max_size=3),
    st.sampled_from([None, False, True]),
)
def test_a_mutated_manifest_is_protected_once_or_is_bad_input(objects, mutations, flow):
    def protected(text):
        documents = split(text, "test")
        results = protect_all(documents, Options("gpuvet"))
        edits = [[result.edits for result in own] for own in results]
        for document, own in zip(documents, edits, strict=True):
            json.dumps(document.edited_objects(own), allow_nan=False)
        return "---\n".join(document.edited(own) for document, own in zip(documents, edits, strict=True))

    objects = copy.deepcopy(objects)
    for where, value in mutations:
        spots = [spot for item in objects for spot in places(item)]
        holder, key = spots[where % len(spots)]
        holder[key] = copy.deepcopy(value)
    once = None
    with contextlib.suppress(BadInput):
        once = protected(yaml.safe_dump_all(objects, default_flow_style=flow, sort_keys=False))
    assert once is None or protected(once) == once
