"""A command line as argparse reads it: `=` or a space, `_` or `-`, and the last of a flag wins."""

import json
import re
from collections.abc import Callable, Container, Iterator, Sequence

_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 2**10, "M": 2**20, "G": 2**30}


class Words:
    def __init__(self, args: Sequence[str], long_name: Callable[[str], str]) -> None:
        """`long_name` gives the one name of a flag that has several."""
        self._values: dict[str, list[str]] = {}
        values: list[str] = []
        for arg in args:
            if name := dashed_name(arg):
                values = self._values[long_name(name)] = arg.split("=", 1)[1:]
            else:
                values.append(arg)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def only(self, names: Container[str]) -> "Words":
        """These flags, with the keys of those that are given key by key."""
        kept = Words((), str)
        kept._values = {name: one for name, one in self._values.items() if name.partition(".")[0] in names}
        return kept

    def as_dict(self) -> dict[str, list[str]]:
        return dict(self._values)

    def values(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    def number(self, name: str) -> float | None:
        """None where it is absent, negative or malformed."""
        value = self.value(name) or ""
        return float(value) if re.fullmatch(r"[0-9]{1,9}\.?[0-9]*|\.[0-9]+", value) else None

    def size(self, name: str) -> int:
        """1 where it is absent or malformed."""
        value = self.value(name) or ""
        return int(value) if re.fullmatch(r"[1-9][0-9]{0,5}", value) else 1

    def has_variable(self, *names: str) -> bool:
        """Whether any of these is left to a variable, such as `$(LWS_GROUP_SIZE)`."""
        return any("$" in (self.value(name) or "") for name in names)

    def key(self, name: str, key: str) -> str | None:
        """One plain value of a JSON flag, in lower case, whether it is given whole or key by key."""
        found = re.findall(rf"\b{key}\W+(\w+)", self.mentioning(name))
        return found[-1].lower() if found else None

    def mentioning(self, name: str) -> str:
        """All that is said of a JSON flag, which may also be given key by key, as `--name.key=value`."""
        given = (flag for flag in self._values if flag.partition(".")[0] == name)
        return " ".join(word for flag in given for word in (flag.replace("-", "_"), *self._values[flag]))

    def setting(self, name: str) -> str:
        """A JSON flag spelt in one way, so that spaces and the order of keys make no difference."""
        said = self.mentioning(name).removeprefix(f"{name.replace('-', '_')} ")
        try:
            return json.dumps(json.loads(said), sort_keys=True)
        except (ValueError, RecursionError):
            return said.replace(name.replace("-", "_"), "")


def dashed_name(arg: str) -> str | None:
    """The flag that `arg` opens; None for a value, such as `-1`."""
    name = arg.split("=", 1)[0]
    return name.replace("_", "-") if name.startswith("-") and name.lstrip("-")[:1].isalpha() else None


def token_count(text: str) -> int | None:
    """`32k` is 32,000 and `32K` is 32,768. None for `auto`, `-1` and whatever an engine would reject."""
    match = re.fullmatch(r"([0-9]{1,10})([KMG]?)|([0-9]{1,10}(?:\.[0-9]+)?)([kmg])", text.strip())
    return int(float(match[1] or match[3]) * _MULTIPLIERS[match[2] or match[4] or ""]) if match else None
