"""The layers of a model that writes no text: known neighbours, and a batch against single requests."""

from collections.abc import Iterator
from functools import partial

from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.openai.client import Client
from gpuvet_canary.engines.transport import Rejected
from gpuvet_canary.judge.embeddings import SENTENCES, judge_batched_vectors, judge_paraphrases
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes import fingerprint
from gpuvet_canary.probes.runner import Check, confirmed
from gpuvet_canary.probes.subject import Subject


def checks(subject: Subject) -> Iterator[Check]:
    yield Check("embedding", partial(confirmed, partial(rank, subject.client)), essential=True)
    yield Check("embedding-batch", partial(confirmed, partial(_batch, subject.client)))
    if subject.reference:
        yield Check("fingerprint", partial(fingerprint.uncompared, "an embedding model has no fingerprint"))


def rank(client: Client, _attempt: int = 0) -> Finding:
    try:
        return judge_paraphrases(_one_by_one(client))
    except Rejected as error:
        if not error.is_not_offered:
            raise
        problem = "it serves neither text nor embeddings, and rerankers and speech models are not supported"
        raise Undecided(
            Cause.UNSUPPORTED_MODEL, problem, fix=f"if it is neither, check its address: {error}"
        ) from None


def _batch(client: Client, _attempt: int) -> Finding:
    return judge_batched_vectors(_one_by_one(client), client.embed(SENTENCES))


def _one_by_one(client: Client) -> list[list[float]]:
    return [client.embed([sentence])[0] for sentence in SENTENCES]
