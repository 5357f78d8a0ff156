"""The entry of a canary Job: the transcript goes to the pod log, the result to the termination message."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import parse
from gpuvet.base.text import printable
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.cpu_reference import FLAG
from gpuvet.records.order import Order
from gpuvet.records.result import CanaryResult
from gpuvet_canary import reference_job
from gpuvet_canary.run import EXIT_CODES, run_canary
from gpuvet_canary.signals import interruptible


def main(argv: Sequence[str] | None = None) -> int:
    own, vllm_args = _split(list(sys.argv[1:] if argv is None else argv))
    parser = argparse.ArgumentParser(
        prog="python3 -m gpuvet_canary",
        usage="%(prog)s --order JSON [--termination-log PATH] [-- VLLM_ARGS]",
        description=__doc__,
    )
    parser.add_argument("--order", default="", metavar="JSON", help="what to test")
    parser.add_argument("--termination-log", type=Path, default=Path("/dev/termination-log"), metavar="PATH")
    parser.add_argument(FLAG, action="store_true", help="compute a reference on the CPU instead")
    # A newer controller may pass options that this copy does not know, and must still get a result.
    options, _ = parser.parse_known_args(own)

    try:
        with interruptible():
            order = _read_order(options.order, vllm_args)
            if options.make_reference:
                _report(options.termination_log, reference_job.compute(order, _log))
                return EXIT_CODES["pass"]
            result = run_canary(order, _log, transcript=_log)
    except Undecided as error:
        result = CanaryResult(verdict="error", reason=str(error), cause=error.cause)
    except BadInput as error:
        result = CanaryResult(verdict="error", reason=printable(str(error)), cause=Cause.BAD_INPUT)
    except KeyboardInterrupt:
        result = CanaryResult(verdict="error", reason="the canary was interrupted", cause=Cause.INTERRUPTED)

    _report(options.termination_log, result.termination_message())
    _log(f"{result.verdict}: {result.reason}")
    _log(json.dumps(result.to_json()))
    return EXIT_CODES[result.verdict]


def _report(path: Path, message: str) -> None:
    try:
        path.write_text(message, encoding="utf-8")
    except OSError as error:
        _log(f"could not write the result: {error}")


def _split(argv: list[str]) -> tuple[list[str], list[str]]:
    at = argv.index("--") if "--" in argv else len(argv)
    return argv[:at], argv[at + 1 :]


def _read_order(text: str, vllm_args: Sequence[str]) -> Order:
    try:
        order = parse(Order, json.loads(text), "--order")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"--order is not JSON: {error}") from None
    spec = order.spec.model_copy(update={"args": (*order.spec.args, *vllm_args)})
    return order.model_copy(update={"spec": spec})


def _log(line: str) -> None:
    # A pod log is UTF-8 whatever the image's locale says.
    sys.stdout.buffer.write(f"{line}\n".encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()
