"""Which probes a run takes, and in which order."""

from collections.abc import Sequence

from gpuvet.records.result import Cost
from gpuvet_canary.probes.spec import Need, Occasion, ProbeSpec, Target


def choose(
    probes: Sequence[ProbeSpec[Target]], met: Need, occasion: Occasion, template_tokens: int = 0
) -> list[ProbeSpec[Target]]:
    """`met` is what holds of the engine so far. `template_tokens` is what its chat template adds."""
    fitting = [
        probe
        for probe in probes
        if probe.needs in met
        and (probe.beside_users or not occasion.beside_users)
        and (occasion.only is None or not occasion.only.isdisjoint((probe.name, probe.title)))
    ]
    if occasion.budget:
        afforded = _afforded(fitting, occasion, occasion.budget, template_tokens)
        fitting = [probe for probe in fitting if probe in afforded]
    return sorted(fitting, key=lambda probe: probe.name not in occasion.first)


def _afforded(
    probes: Sequence[ProbeSpec[Target]], occasion: Occasion, budget: Cost, template_tokens: int
) -> list[ProbeSpec[Target]]:
    """Where none fits, the cheapest does, so that an engine with a long chat template is still asked."""

    def tokens_of(probe: ProbeSpec[Target]) -> int:
        return (probe.beside_users or probe.cost).prompt_tokens + template_tokens

    afforded, steps, tokens = [], budget.decode_steps, budget.prompt_tokens
    for probe in sorted(probes, key=lambda probe: occasion.last_run.get(probe.title, -1)):
        its_steps = (probe.beside_users or probe.cost).decode_steps
        if its_steps <= steps and tokens_of(probe) <= tokens:
            afforded.append(probe)
            steps, tokens = steps - its_steps, tokens - tokens_of(probe)
    return afforded or sorted(probes, key=tokens_of)[:1]
