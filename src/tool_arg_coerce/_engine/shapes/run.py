"""The state of one call that was not clean."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..._base.display import Path
from ..._base.limits import MAX_PROBLEMS
from ..._base.records import Coercion, Problem
from ..._schema.validity import Scan

if TYPE_CHECKING:
    from .base import Shape


class Run(Scan):
    """Carries a value into the pipeline, and the coerced value, the records and the problems out."""

    problems: "list[Problem] | tuple[()]" = ()
    # This run only works out what lax mode would do, as for the hint of a strict refusal.
    ignores_strictness = False
    # A fault went unreported, as under `validate=False`, so the value may pass although its schema rejects it.
    waived = False
    # Says whether a fault at or below a user's before-validator is left for that validator to judge.
    excuses: "Callable[[Fault], bool]" = staticmethod(lambda fault: True)
    excused = False  # one was
    # False for what a user's validator has handed on, which may hold text and hidden fields of its own making.
    is_as_sent = True

    def __init__(self, value: Any = None, tool: str | None = None) -> None:
        self.value = value
        self.tool = tool
        self.records: list[Coercion] = []
        self.memo = {}
        # The keys that were dropped only to find out whether a before-validator reads them, and are refused if not.
        self.unread_keys: dict[Path, Fault] = {}


class Fault(NamedTuple):
    """A reason to refuse, not yet worded, since most are found in branches that are then set aside."""

    path: Path
    code: str
    shape: "Shape"
    value: Any
    detail: Any = None
    is_optional: bool = False  # of a null: its key may be left out of the call


class RuleFailed(Exception):
    """A user's rule raised the `detail` of this fault. Not a ValueError, which pydantic would swallow."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Faults(list[Fault]):
    @property
    def is_full(self) -> bool:
        return len(self) > MAX_PROBLEMS


Located = TypeVar("Located", Coercion, Fault)


def moved(found: list[Located], old: Path, new: Path) -> list[Located]:
    """Records or faults that were remembered for a value at one path, rewritten for the same value at another."""
    return found if old == new else [each._replace(path=new + each.path[len(old) :]) for each in found]
