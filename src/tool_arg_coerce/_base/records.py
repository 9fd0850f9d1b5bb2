"""The immutable records of what happened to a call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from .display import Path, path_key, shorten, show
from .values import ABSENT


class Coercion(NamedTuple):
    """One change to the input.

    A filled key has `ABSENT` as its `original`, and a dropped key as its `coerced`. For a rename these are the two
    names, and `path` ends in the declared one. `secret` says that the values must not be shown.
    """

    path: Path
    rule: str
    original: Any
    coerced: Any
    secret: bool = False

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    @property
    def from_type(self) -> str:
        return _type_name(self.original)

    @property
    def to_type(self) -> str:
        return _type_name(self.coerced)

    def __str__(self) -> str:
        return f"{_place(self.path)}: {self._shown(self.original)} -> {self._shown(self.coerced)} ({self.rule})"

    def __repr__(self) -> str:
        return f"<Coercion {self}>"

    def _shown(self, value: object) -> str:
        return "(absent)" if value is ABSENT else "(secret)" if self.secret else show(value)


# The same fields as a plain tuple, which is much cheaper to make.
RawCoercion = tuple[Path, str, Any, Any, bool]


class Problem(NamedTuple):
    """One reason for a refusal. `expected`, `received` and `hint` are short text, and never hold a secret."""

    path: Path
    code: str
    expected: str
    received: str
    hint: str

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    def __str__(self) -> str:
        return f"{_place(self.path)}: expected {self.expected}, got {self.received}. {self.hint}".rstrip()


class CoercionWarning(NamedTuple):
    """Valid input that was kept, but may not be what the model meant."""

    path: Path
    code: str
    message: str

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    def __str__(self) -> str:
        return f"{_place(self.path)}: {self.message}"


@dataclass(frozen=True, slots=True)
class CallEvent:
    """What an `on_call` hook receives. The call was refused if it has `problems`."""

    tool: str | None
    coercions: tuple[Coercion, ...]
    problems: tuple[Problem, ...]
    labels: Mapping[str, str]

    def __post_init__(self) -> None:
        if type(self.labels) is not MappingProxyType:
            object.__setattr__(self, "labels", MappingProxyType(dict(self.labels)))

    def __reduce__(self) -> tuple[Any, ...]:
        return CallEvent, (self.tool, self.coercions, self.problems, dict(self.labels))


Hook = Callable[[CallEvent], object]


def _type_name(value: object) -> str:
    return "absent" if value is ABSENT else type(value).__name__


def _place(path: Path) -> str:
    return shorten(path_key(path), 160) or "(top level)"
