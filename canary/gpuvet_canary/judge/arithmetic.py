"""Judging matrix products whose exact results are known."""

import re
from collections.abc import Iterable, Sequence

from gpuvet.base.schema import Model
from gpuvet.records.causes import Cause
from gpuvet_canary.judge.verdict import Finding

_NOT_OFFERED = re.compile(
    r"not[ _](?:supported|implemented)|only support|unsupported|no kernel image"
    r"|cannot be imported|sees no GPU",
    re.IGNORECASE,
)
_CAUSES = {
    "uncorrectable": Cause.GPU_FAULT,
    "out of memory": Cause.GPU_BUSY,
    "busy or unavailable": Cause.GPU_BUSY,
    "driver on your system is too old": Cause.DRIVER_TOO_OLD,
    "did not finish": Cause.TIMEOUT,
}


class MatrixProduct(Model):
    device: str
    format: str
    wrong: int | None = None
    """Elements that differ from the exact result. None where torch raised an error instead."""
    unavailable: str = ""


def judge_products(products: Sequence[MatrixProduct], trouble: str = "") -> Finding:
    """`trouble` says why the list may be incomplete."""
    if bad := [product for product in products if product.wrong]:
        wrong = sum(product.wrong or 0 for product in bad)
        detail = f"got {wrong:,} elements of exact matrix products wrong, in {_where(bad)}"
        return Finding("fail", detail, Cause.ARITHMETIC, figure=wrong, limit=0)
    done = [product for product in products if product.wrong is not None]
    missing = [product for product in products if product.wrong is None]
    problems = [f"{product.unavailable}, in {_where([product])}" for product in missing]
    if problem := next((p for p in (*problems, trouble) if p and not _NOT_OFFERED.search(p)), None):
        cause = next((cause for sign, cause in _CAUSES.items() if sign in problem), Cause.INCONCLUSIVE)
        return Finding("error", f"the GPU could not multiply: {problem}", cause)
    if trouble or not done:
        return Finding("skipped", trouble or (missing[0].unavailable if missing else "torch gave no product"))
    rest = f"; skipped {_where(missing)}: {missing[0].unavailable}" if missing else ""
    return Finding("pass", f"multiplied exactly in {_where(done)}{rest}", figure=0, limit=0)


def _where(products: Sequence[MatrixProduct]) -> str:
    return f"{_listed(p.format for p in products)} on {_listed(p.device for p in products)}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
