"""What the controller cannot read or write, as its Lease tells users."""

from collections.abc import Collection, Sequence
from typing import Self

from pydantic import ValidationError

from gpuvet.base.schema import Model
from gpuvet.base.text import shorten

LONGEST = 500
"""Of the annotation, which is written again with every renewal."""
_SHORTEST_MESSAGE = 80


class ControllerTrouble(Model):
    """It holds up everything, unless `namespaces` and `nodes` say what alone it does."""

    message: str
    namespaces: tuple[str, ...] | None = None
    """No canary can be followed in these."""
    nodes: tuple[str, ...] | None = None
    """Their reports cannot be written."""

    @property
    def is_total(self) -> bool:
        return self.namespaces is None and self.nodes is None

    def holds_up(self, namespaces: Collection[str], nodes: Collection[str]) -> bool:
        return (
            self.is_total
            or any(name in namespaces for name in self.namespaces or ())
            or any(name in nodes for name in self.nodes or ())
        )

    @classmethod
    def of_all(cls, troubles: Sequence[Self]) -> Self | None:
        """The gravest gives the message."""
        if total := next((one for one in troubles if one.is_total), None):
            return total
        if not troubles:
            return None
        return cls(
            message=max(troubles, key=lambda one: (bool(one.nodes), bool(one.namespaces))).message,
            namespaces=tuple(sorted({name for one in troubles for name in one.namespaces or ()})),
            nodes=tuple(sorted({name for one in troubles for name in one.nodes or ()})),
        )

    def annotation(self) -> str:
        """Where there are too many names to list, it is taken to hold up everything."""
        for width in range(LONGEST, _SHORTEST_MESSAGE - 1, -20):
            brief = self.model_copy(update={"message": shorten(self.message, width)})
            if len(text := brief.model_dump_json(exclude_none=True)) <= LONGEST:
                return text
        return shorten(self.message, LONGEST)

    @classmethod
    def read(cls, annotation: str) -> Self:
        try:
            return cls.model_validate_json(annotation)
        except ValidationError:
            return cls(message=annotation)
