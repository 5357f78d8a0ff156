"""CUDA compute capability. It is ordered as numbers are: as text, 10.0 would sort below 8.9."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True, order=True)
class Capability:
    major: int
    minor: int

    @classmethod
    def parse(cls, value: object) -> "Capability":
        """Read `8.9`, whether YAML made it a string or a number. Raises ValueError."""
        if isinstance(value, Capability):
            return value
        match = re.fullmatch(r"([1-9]|[12][0-9])(?:\.([0-9]))?", str(value).strip())
        if not match:
            raise ValueError(f"{str(value)[:20]!r} is not a compute capability; write one such as 8.9")
        return cls(int(match[1]), int(match[2] or 0))

    @property
    def sm(self) -> int:
        return self.major * 10 + self.minor

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse, serialization=core_schema.to_string_ser_schema()
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: Any, _handler: Any) -> dict[str, Any]:
        return {"type": ["string", "number"]}


OLDEST = Capability(7, 5)
"""The oldest that current vLLM wheels are built for."""
BF16 = Capability(8, 0)
FP8 = Capability(8, 9)
FP4 = Capability(10, 0)
HOPPER = Capability(9, 0)

NATIVE_FROM = {"bf16": BF16, "fp8": FP8, "fp4": FP4}
"""No NVML call reports these formats, so they follow from the capability."""
