"""What the probes have shown of a model."""

from gpuvet.base.schema import Model
from gpuvet_canary.judge.scores import Scores


class Learned(Model):
    """What probes have shown of the model. A guard keeps it from one check to the next."""

    writes_text: bool = True
    lacks_the_answer: bool = False
    """Whether it answered the built-in question wrongly, and that may be the model's doing."""
    is_terse: bool = False
    """Whether it answers that question in a few tokens, with no thought before them."""
    gives_scores: bool = False
    first_answers: dict[str, Scores] = {}  # noqa: RUF012 (pydantic copies it)
    """The scores of the first brief answer to each question."""
