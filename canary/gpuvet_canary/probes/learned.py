"""What the probes have shown of a model."""

from gpuvet.base.schema import Model
from gpuvet_canary.judge.scores import Scores


class Learned(Model):
    """What probes have shown of the model. A guard keeps it from one check to the next."""

    model: str | None = None
    """The served name that was tested."""
    writes_text: bool = True
    takes_chats: bool = True
    """Not where they kept ending in errors, while completions were answered."""
    lacks_the_answer: bool = False
    """Whether it answered the built-in question wrongly, and that may be the model's doing."""
    is_terse: bool = False
    """Whether it answers that question in a few tokens, with no thought before them."""
    gives_scores: bool = False
    scores_by_steps: bool = False
    """Whether the scores of a prompt have proved unusable, so that only those of generated tokens count."""
    passed: frozenset[str] = frozenset()
    """The titles of the probes that it has passed."""
    turned_down: frozenset[str] = frozenset()
    """The titles of those that were skipped, since they kept meeting errors."""
    adapters: tuple[str, ...] | None = None
    """Those that it had when it was first tested."""
    first_answers: dict[str, Scores] = {}  # noqa: RUF012 (pydantic copies it)
    """The scores of the first brief answer to each question."""
