"""One case, put to the baseline and to the canary."""

import random

from bench.detection.asking import says_paris
from bench.detection.bank import Case, Group
from bench.detection.stage import Stage
from gpuvet.base.schema import Model
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause
from gpuvet.records.request import Order
from gpuvet.records.result import CanaryResult, Verdict
from gpuvet_canary.run import run_canary


class Trial(Model):
    case: str
    group: Group
    one_prompt: Verdict
    result: CanaryResult

    @property
    def with_reference(self) -> Verdict:
        return self.result.verdict

    @property
    def no_reference(self) -> Verdict:
        """The fingerprints are the last probes, and the only ones that these references bear on."""
        return "pass" if self.result.cause == Cause.FINGERPRINT else self.result.verdict


def run_trial(case: Case, stage: Stage) -> Trial:
    model = case.recipe.model
    spec = PresetSpec.model_validate({"model": model, "reference": stage.reference(case).to_json()})
    # The canary draws its prompts afresh for each run.
    random.seed(f"{case.recipe.seed} {case.name}")
    with stage.serving(case) as url:
        one_prompt: Verdict = "pass" if says_paris(url, model) else "fail"
        result = run_canary(Order(name=model, spec=spec, checkpoint=case.checkpoint, url=url), lambda _: None)
    return Trial(case=case.name, group=case.group, one_prompt=one_prompt, result=result)
