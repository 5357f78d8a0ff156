"""What the layers examine, and what the earlier ones have learned for the later."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from gpuvet.engines.flags import Flags
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.openai.client import Client, Prompt, Scores, Unsupported
from gpuvet_canary.judge.far_text import Recall
from gpuvet_canary.judge.fixed_text import (
    CHAT_REQUEST,
    FIXED_TEXT,
    FLUENT_NATS,
    LOGITS,
    NEAR_RANDOM_NATS,
    are_logits,
    nats,
    why_unscorable,
)
from gpuvet_canary.judge.readings import CUTS, shortened
from gpuvet_canary.judge.reference import Reference
from gpuvet_canary.judge.tolerances import Tolerances


@dataclass
class Subject:
    client: Client
    spec: PresetSpec
    flags: Flags
    reference: Reference | None
    tolerances: Callable[[], Tolerances]
    """Called late, since the checkpoint may still be being read."""
    knows_the_answer: bool = False
    """Whether this checkpoint has been seen to answer the built-in question."""
    lacks_the_answer: bool = field(default=False, init=False)
    """Whether it answered wrongly, and that may be the model's doing."""
    recall: Callable[[], Sequence[Recall]] = field(default=tuple, init=False)
    """Measures how it copies across the long prompt, for a new reference."""
    writes_text: bool = field(default=True, init=False)
    scores: Scores | None = field(default=None, init=False)
    """The latest of the fixed text."""
    varies_its_words: bool = field(default=False, init=False)
    """Whether a short decode was seen to be more than one token over and over."""
    _in_chat: Scores | None = field(default=None, init=False)
    _readings: dict[bool, list[tuple[float, ...]]] = field(default_factory=dict, init=False)
    _unscorable: str | None = field(default=None, init=False)

    @cached_property
    def fixed_tokens(self) -> tuple[int, ...]:
        return self.client.tokenize(FIXED_TEXT)

    def fixed_text(self, *, again: bool = False) -> Scores:
        """The scores of the fixed text. Raises Unsupported, with the reason, where there are none."""
        if reason := self._unscorable or why_unscorable(self.flags):
            raise Unsupported(reason)
        if self.scores is None or again:
            try:
                scores = self.client.score(self.fixed_tokens or FIXED_TEXT)
                if are_logits(scores.logprobs):
                    raise Unsupported(LOGITS.detail)
            except Unsupported as error:
                self._unscorable = str(error)
                raise
            self.scores, self._in_chat = scores, None
        return self.scores

    def reading(self, *, in_chat: bool, again: bool = False) -> Scores:
        """The scores of the fixed text, bare or as a reply. Either way they name the bare text's tokens."""
        bare = self.fixed_text(again=again)
        if in_chat and self._in_chat is None:
            self._in_chat = Scores(bare.tokens, self._as_reply(0))
        return self._in_chat if in_chat and self._in_chat else bare

    def readings(self, *, again: bool = False, in_chat: bool = False) -> list[tuple[float, ...]]:
        """The scores of the fixed text with each cut. There are none where the server does not tokenize."""
        self.fixed_text()
        if self.fixed_tokens and (again or in_chat not in self._readings):
            bare = (self.client.score(tokens).logprobs for tokens in shortened(self.fixed_tokens))
            self._readings[in_chat] = list(map(self._as_reply, CUTS) if in_chat else bare)
        return self._readings.get(in_chat, [])

    def forbid_scoring(self, reason: str) -> None:
        self._unscorable = reason

    def can_score(self) -> bool:
        try:
            self.fixed_text()
        except Unsupported:
            return False
        return True

    def best_reading(self) -> Scores:
        """The scores of the fixed text: bare or, where that suits the model better, as a reply in a chat."""
        if nats(self.fixed_text().logprobs) > FLUENT_NATS:
            with suppress(Unsupported):
                self.reading(in_chat=True)
        return self.best_so_far or self.fixed_text()

    @property
    def best_so_far(self) -> Scores | None:
        """Like `best_reading`, and asks nothing."""
        bare, reply = self.scores, self._in_chat
        return (
            reply if bare and reply and nats(bare.logprobs) > max(FLUENT_NATS, nats(reply.logprobs)) else bare
        )

    @property
    def reads_best_in_chat(self) -> bool:
        return self.best_reading() is not self.scores

    def frame(self) -> tuple[int, ...]:
        """What must precede a text for the model to continue it. With no scores, a chat is safer."""
        return () if self.can_score() and self.best_reading() is self.scores else self._chat_opening

    def framed(self, text: str) -> Prompt:
        frame = self.frame()
        return frame + self.client.tokenize(text, opens=False) if frame else text

    def is_lost_in_plain_text(self) -> bool:
        """Only a reference lets such a model get this far, and it may continue a text with anything."""
        return self.can_score() and nats(self.best_reading().logprobs) > NEAR_RANDOM_NATS

    def _as_reply(self, cut: int) -> tuple[float, ...]:
        if not self._chat_opening:
            raise Unsupported("the server does not apply a chat template to a text that it scores")
        count = len(self.fixed_text().logprobs) - cut
        return self.client.score(self._chat_opening + self._reply_tokens[cut:]).logprobs[-count:]

    @cached_property
    def _reply_tokens(self) -> tuple[int, ...]:
        return self.client.tokenize(FIXED_TEXT, opens=False)

    @cached_property
    def _chat_opening(self) -> tuple[int, ...]:
        return self.client.chat_opening(CHAT_REQUEST)
