"""The state of one call that was not clean."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..._base.display import Path
from ..._base.limits import MAX_PROBLEMS
from ..._base.records import Coercion, Problem
from ..._tree.verdicts import Scan

if TYPE_CHECKING:
    from .base import Shape


class Run(Scan):
    """Carries a value into the pipeline, and the mended value, the records and the problems out."""

    problems: "list[Problem] | tuple[()]" = ()
    # Works out what lax mode would do, for the hint of a strict refusal.
    advising = False
    # A fault went unreported, so the tree's own verdict no longer applies.
    waived = False

    def __init__(self, value: Any = None, tool: str | None = None) -> None:
        self.value = value
        self.tool = tool
        self.records: list[Coercion] = []
        self.memo = {}


class Fault(NamedTuple):
    """A reason to refuse, not yet worded, since most are found in branches that are then set aside."""

    path: Path
    code: str
    shape: "Shape"
    value: Any
    detail: Any = None


class Faults(list[Fault]):
    @property
    def is_full(self) -> bool:
        return len(self) > MAX_PROBLEMS


Located = TypeVar("Located", Coercion, Fault)


def moved(found: list[Located], old: Path, new: Path) -> list[Located]:
    """What was found for a value at one path, for the same value at another."""
    return found if old == new else [each._replace(path=new + each.path[len(old) :]) for each in found]
