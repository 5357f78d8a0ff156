"""Adding up a stream of server-sent events to the reply that it stands for."""

import re

from gpuvet.base.schema import Json
from gpuvet_canary.engines.burst import Release
from gpuvet_canary.engines.errors import Unsupported
from gpuvet_canary.engines.openai import wire
from gpuvet_canary.engines.transport import Transport, error_in, parse_json

# Not `splitlines`, which also splits at characters that a JSON string may hold.
_DATA = re.compile(r"^data: ?(.*?)\r?$", re.MULTILINE)


def call(transport: Transport, path: str, body: Json, release: Release | None = None) -> wire.Completion:
    if not (events := _DATA.findall(transport.text(path, body, release))):
        raise Unsupported("it answers a request for a stream with no events")
    chunks = []
    for event in events:
        if event.strip() in ("", "[DONE]"):
            continue
        document = parse_json(path, event)
        if error := error_in(path, document):
            raise error
        chunks.append(wire.validated(wire.Chunk, path, document))
    return _added_up(chunks)


def _added_up(chunks: list[wire.Chunk]) -> wire.Completion:
    parts = [part for chunk in chunks for part in chunk.choices[:1]]
    deltas = [part.delta for part in parts if part.delta]
    scores = [part.logprobs for part in parts if part.logprobs]
    prompts = [chunk.prompt_token_ids for chunk in chunks] + [part.prompt_token_ids for part in parts]
    choice = wire.Choice(
        text="".join(part.text or "" for part in parts),
        message=wire.Message(
            content="".join(delta.content or "" for delta in deltas),
            reasoning="".join(delta.reasoning or delta.reasoning_content or "" for delta in deltas),
        ),
        finish_reason=next((part.finish_reason for part in parts if part.finish_reason), None),
        token_ids=[token for part in parts for token in part.token_ids or ()],
        prompt_token_ids=next(filter(None, prompts), None),
        logprobs=wire.Logprobs(token_logprobs=[v for each in scores for v in each.token_logprobs or ()]),
    )
    return wire.Completion(choices=[choice], usage=next((c.usage for c in reversed(chunks) if c.usage), None))
