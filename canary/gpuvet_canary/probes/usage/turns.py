"""Whether the earlier turns of a chat are in the prompt that the model gets. Recalling them takes skill."""

import re
from dataclasses import replace

from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.errors import Busy, Unsupported
from gpuvet_canary.engines.openai.client import Generation
from gpuvet_canary.engines.openai.request import NO_THINKING, Chat, Request
from gpuvet_canary.judge.delivery import miss
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.usage.asking import answers

_CHAT = Chat(("walnut", "lantern", "pebble", "saddle", "thimble"), system="meadow")
"""One word to a turn, which no template holds."""
_LONGER = " and then some more words" * 3

_ARRIVED = Finding("pass", "gave the model every turn of a chat")


def look(session: Session, _attempt: int) -> Finding:
    chat, generation = _asked(session)
    if (seen := session.client.detokenize(generation.prompt)) is None:
        return _count(session, chat, generation.cost.prompt_tokens)
    if not re.search(".*".join(chat.turns), seen, re.DOTALL):
        return miss("lost or reordered the turns of a chat before the model saw them", seen)
    if chat.system and chat.system not in seen and chat.system in _rendered(session, chat):
        return miss("lost the system prompt before the model saw it", seen)
    return _ARRIVED


def _asked(session: Session) -> tuple[Chat, Generation]:
    try:
        return _CHAT, session.client.ask_together([Request(_CHAT, 1, with_ids=True)])[0].result()
    except Undecided as error:
        # Some templates raise on a system prompt.
        if error.cause != Cause.SERVER_ERROR or isinstance(error, Busy):
            raise
    chat = replace(_CHAT, system=None)
    return chat, answers(session, [Request(chat, 1, with_ids=True)])[0]


def _rendered(session: Session, chat: Chat) -> str:
    """What the template makes of the chat. Some healthy ones leave a system prompt out."""
    client = session.client
    tokens = client.server.tokenize({"model": client.model, "messages": chat.messages(), **NO_THINKING})
    return client.detokenize(tokens) or ""


def _count(session: Session, chat: Chat, before: int) -> Finding:
    """Where the prompt cannot be read back, a longer first turn must add to it as a longer last one does."""
    first, *middle, last = chat.turns
    longer = (first + _LONGER, *middle, last), (first, *middle, last + _LONGER)
    generations = answers(session, [Request(replace(chat, turns=turns), 1) for turns in longer])
    early, late = (generation.cost.prompt_tokens - before for generation in generations)
    if not before or late <= 0:
        raise Unsupported("the server neither shows a prompt nor counts its tokens")
    return _ARRIVED if early > 0 else miss("lost the first turn of a chat before the model saw it", "")
