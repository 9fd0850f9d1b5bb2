"""Calls as they are written, before any tool's types are applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._base.values import ABSENT
from .._rules.literal import ReadError


class Untyped(str):
    """Text whose syntax gives it no type: a tag's body or a bare word. `hint` is the value that it is said to spell."""

    hint: Any = ABSENT

    def hinting(self, value: Any) -> "Untyped":
        self.hint = value
        return self


class EmptyElement(Untyped):
    """Where containers are nested tags, an empty one is written like an empty string."""


class WrittenCall(NamedTuple):
    name: str
    arguments: dict[str, Any]
    position: int
    positional: Sequence[Any] = ()

    @property
    def sole_object(self) -> dict[str, Any] | None:
        """The dict of `f({...})`."""
        is_sole = len(self.positional) == 1 and not self.arguments and isinstance(self.positional[0], dict)
        return self.positional[0] if is_sole else None


class NotACall(ReadError):
    """Data, a signature or a definition. That is prose, unless a marker promised a call."""

    def __init__(self, reason: str, position: int) -> None:
        super().__init__("malformed", reason, position)


@dataclass(slots=True)
class Passage:
    """A stretch of a reply that is written as calls: whole ones, then perhaps a broken one."""

    formats: set[str] = field(default_factory=set)
    calls: list[WrittenCall] = field(default_factory=list)
    error: ReadError | None = None
    lead_in: str = ""  # the prose since the passage before
    is_marked: bool = False
    is_fenced: bool = False
    may_be_code: bool = False  # it has `f(...)` outside any list
