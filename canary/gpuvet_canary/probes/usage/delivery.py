"""Streams, stop strings, schemas and text outside ASCII. One burst serves them, to save decode steps."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from gpuvet.records.causes import Undecided
from gpuvet_canary.engines.errors import Unsupported
from gpuvet_canary.engines.openai.client import Generation
from gpuvet_canary.engines.openai.request import Chat, Request
from gpuvet_canary.judge.answers import is_thinking, judge_flaws
from gpuvet_canary.judge.delivery import (
    BEYOND_ASCII,
    PARTED,
    Delivered,
    Fields,
    judge_arrival,
    judge_forced,
    judge_schema,
    judge_stop,
    judge_stream,
    schema_of,
    stop_string_in,
)
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.consistency import by_prefill, compare
from gpuvet_canary.probes.prompts import OPENINGS
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.usage.asking import gravest

REPLY_TOKENS = 26
"""What the JSON may need. The streams are in the same burst, so as many cost them no further step."""

_TOPICS = ("rain", "bread", "a ferry", "a garden", "a library", "a bicycle", "snow")
_TIDE: Fields = {"tide": ("ebb", "flood"), "calm": (True, False)}
"""No prompt hints at it, so only the engine can bring it about."""
_WORD: Fields = {"w": (BEYOND_ASCII,)}
_LETTERS = "éüи的"
_FORCED_TOKENS = 3


class _Exchange:
    """The requests of one attempt. Each is sent twice, plain and streamed."""

    def __init__(self, session: Session, attempt: int) -> None:
        self.session = session
        topic = _TOPICS[attempt % len(_TOPICS)]
        self._question = f"Write about {topic}."
        opening = session.framed(OPENINGS[(attempt + 1) % len(OPENINGS)])
        self.completion = Request(opening, REPLY_TOKENS, scored=session.can_score(), with_ids=True)

    @cached_property
    def _arrival(self) -> tuple[bool, Future[Generation]]:
        """Whether the model can chat, and its reply to text outside ASCII."""
        text = f"Say {BEYOND_ASCII} twice."
        if self.session.learned.takes_chats:
            (outcome,) = self.session.client.ask_together([Request(Chat((text,)), 1, with_ids=True)])
            if not isinstance(outcome.exception(), Unsupported):
                return True, outcome
        return False, self.session.client.ask_together([Request(text, 1, with_ids=True)])[0]

    @cached_property
    def seen(self) -> str | None:
        """The prompt with text outside ASCII, as the model got it."""
        with suppress(Unsupported, Undecided):
            return self.session.client.detokenize(self._arrival[1].result().prompt)
        return None

    @cached_property
    def letter(self) -> tuple[str, int] | None:
        """One that is a token of its own, and not the one token that stands for all unknown letters."""
        spelled = {letter: self.session.client.tokenize(letter, opens=False) for letter in _LETTERS}
        tokens = list(spelled.values())
        return next(((c, ids[0]) for c, ids in spelled.items() if len(ids) == tokens.count(ids) == 1), None)

    def pair(self, name: str) -> Iterator[Callable[[], Generation]]:
        """The plain reply and the streamed one. Each raises where it was not given."""
        return (partial(self._reply, name, stream) for stream in (False, True))

    def _reply(self, name: str, stream: bool) -> Generation:
        if (name, stream) not in self._outcomes:
            raise Unsupported("the model or its tokenizer does not allow for it")
        return self._outcomes[name, stream].result()

    @cached_property
    def _outcomes(self) -> dict[tuple[str, bool], Future[Generation]]:
        chats = self._arrival[0]
        # Where a model can chat, a reasoning parser may keep a schema off a completion for good.
        asked = Request(Chat((self._question,)) if chats else self._question, REPLY_TOKENS, with_ids=True)
        plain = {"completion": self.completion, "schema": replace(asked, schema=schema_of(_TIDE))}
        if chats:
            plain["chat"] = asked
        if self.seen is None or judge_arrival(self.seen).outcome != "skipped":
            plain["word"] = replace(asked, schema=schema_of(_WORD))
        if self.letter:
            plain["letter"] = Request("The", _FORCED_TOKENS, with_ids=True, only_token=self.letter[1])
        requests = {(name, s): replace(r, stream=s) for name, r in plain.items() for s in (False, True)}
        return dict(zip(requests, self.session.client.ask_together(list(requests.values())), strict=True))

    def thinks(self) -> bool:
        """A parser may file a thought that is cut off as content, and only its stream as reasoning."""
        replies = [o.result().reply for o in self._outcomes.values() if not o.exception()]
        return any(reply.reasoning for reply in replies)


def stream(session: Session, attempt: int) -> Finding:
    exchange = session.shared(_Exchange, attempt)
    return gravest(session, (partial(part, exchange) for part in (_streamed_completion, _streamed_chat)))


def _streamed_completion(exchange: _Exchange) -> Finding:
    plain, streamed = (reply() for reply in exchange.pair("completion"))
    finding = judge_stream(_delivered(plain), _delivered(streamed), "completion")
    if finding is not PARTED:
        return finding
    session = exchange.session
    return session.judge(compare(session, "in a stream", [streamed], partial(by_prefill, session)))


def _streamed_chat(exchange: _Exchange) -> Finding:
    plain, streamed = (reply() for reply in exchange.pair("chat"))
    # Parsers trim a plain reply, and part a thought from its answer differently in a stream.
    whole, added = (
        replace(_delivered(g), text=(g.reply.reasoning + g.reply.content).strip()) for g in (plain, streamed)
    )
    finding = judge_stream(whole, added, "chat")
    if finding.outcome == "fail" and (exchange.thinks() or is_thinking(plain.reply)):
        finding = PARTED
    return (judge_flaws(streamed.reply, "in a stream") or finding) if finding is PARTED else finding


def stop_string(session: Session, attempt: int) -> Finding:
    exchange = session.shared(_Exchange, attempt)
    plain = _delivered(next(exchange.pair("completion"))())
    if (stop := stop_string_in(plain.text)) is None:
        raise Unsupported("the model wrote too little to be stopped in")
    request = replace(exchange.completion, stop=stop, scored=False)
    outcomes = exchange.session.client.ask_together([request, replace(request, stream=True)])

    def judge(outcome: Future[Generation]) -> Finding:
        stopped = outcome.result()
        finding = judge_stop(plain, _delivered(stopped), stop)
        return _unless_garbage(session, finding, stopped, "before a stop string")

    return gravest(session, (partial(judge, outcome) for outcome in outcomes))


def json_schema(session: Session, attempt: int) -> Finding:
    return _held_to(session.shared(_Exchange, attempt), "schema", _TIDE)


def _held_to(exchange: _Exchange, name: str, fields: Fields) -> Finding:
    def judge(reply: Callable[[], Generation]) -> Finding:
        finding = judge_schema(reply().reply, fields, thinks=exchange.thinks())
        # A schema forces text too, and lets it be padded with any amount of white space.
        if reply().reply.content.lstrip()[:1] in ("{", ""):
            return finding
        return _unless_garbage(exchange.session, finding, reply(), "when it was given a schema")

    return gravest(exchange.session, (partial(judge, reply) for reply in exchange.pair(name)))


def non_ascii(session: Session, attempt: int) -> Finding:
    """Copying takes skill, so the text is forced: by a schema, and by allowing one token only."""
    exchange = session.shared(_Exchange, attempt)
    letters = (partial(_letter, exchange, reply) for reply in exchange.pair("letter"))
    return gravest(session, (partial(_read, exchange), *letters, partial(_word, exchange)))


def _read(exchange: _Exchange) -> Finding:
    if exchange.seen is None:
        raise Unsupported("the server does not show a prompt as the model got it")
    return judge_arrival(exchange.seen)


def _letter(exchange: _Exchange, reply: Callable[[], Generation]) -> Finding:
    generation = reply()
    assert exchange.letter
    letter, token = exchange.letter
    if set(generation.tokens) != {token}:
        raise Unsupported("the server does not keep to an allowed token")
    return judge_forced(generation.reply.content, letter * len(generation.tokens))


def _word(exchange: _Exchange) -> Finding:
    finding = _held_to(exchange, "word", _WORD)
    if finding.outcome == "fail" and not exchange.session.is_held_to("json-schema"):
        raise Unsupported("the server is not known to obey a schema")
    details = {
        "pass": "wrote characters that span tokens",
        "fail": "garbled text outside ASCII that a schema dictated",
    }
    return replace(finding, detail=details.get(finding.outcome, finding.detail))


def _unless_garbage(session: Session, finding: Finding, generation: Generation, situation: str) -> Finding:
    """A reply that is not the one that was due may be wrong text, which no server is excused."""
    if finding.outcome == "pass" or session.is_lost_in_plain_text():
        return finding
    return judge_flaws(generation.reply, situation, may_loop=True) or finding


def _delivered(generation: Generation) -> Delivered:
    return Delivered(generation.reply.content, generation.ending, generation.tokens)
