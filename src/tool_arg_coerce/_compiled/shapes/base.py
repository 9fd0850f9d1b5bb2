"""What all shapes share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.limits import TooDeep
from ..._base.records import Coercion, CoercionWarning
from ..._base.values import KIND_ORDER, is_whole_float, json_key, kind_of
from ..._tree.nodes import Choice, Condition, Node, conjuncts, reachable
from ..._tree.verdicts import Scan, accepts, count_branches
from .run import Fault, Faults, Run

if TYPE_CHECKING:
    from .plan import Plan

T = TypeVar("T")

# What `validate=False` does not report.
_CONSTRAINT_CODES = frozenset({"enum", "range", "length", "pattern", "constraint"})


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which before Python 3.12 is shared by all instances."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value = self._compute(instance)
        setattr(instance, self._compute.__name__, value)
        return value


class Place(NamedTuple):
    """What a shape takes from its surroundings."""

    position: str  # "arguments" or "value" at the top, "field" or "item" below it
    strict: bool = False
    secret: bool = False
    validated: bool = False  # at or below a user's before-validator


class Spec(NamedTuple):
    """The nodes that all apply, and which of their choices and conditions have been settled."""

    nodes: tuple[Node, ...]
    place: Place
    kinds: frozenset[str] | None = None
    chosen: frozenset[Choice] = frozenset()
    set_aside: frozenset[Choice | Condition] = frozenset()  # checked, but nothing is converted for them


class Shape:
    """A place that declares no type is this class's subclass `Untyped`; one that allows nothing is this class."""

    # Values of these exact types are never changed here, so a parent need not call `mend`.
    settled: frozenset[type] = frozenset()

    def __init__(self, plan: "Plan", spec: Spec) -> None:
        self.plan = plan
        self.spec = spec
        self.nodes = spec.nodes
        self.strict = spec.place.strict
        self.secret = spec.place.secret or any(node.holds_secret for node in spec.nodes)
        # "number" stands for "integer" too.
        kinds = spec.kinds or frozenset()
        self.kinds = [kind for kind in KIND_ORDER if kind in kinds and (kind != "integer" or "number" not in kinds)]

    def mend(self, value: Any, path: Path, run: Run) -> Any:
        """The value as the rules convert it, each change recorded. What cannot be converted is left as it is."""
        return value

    def check(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        """Add every reason to refuse the value."""
        self.refuse(faults, run, Fault(path, "type", self, value))

    def core_schema(self, gate: "Gate") -> CoreSchema | None:
        """A strict schema that passes only what needs no mending and no refusal, or None if Rust cannot say."""
        return None

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        return iter(())

    def describe(self) -> str:
        return wording.NO_VALUE

    def fits(self, kind: str) -> bool:
        """Whether a value of this kind needs no conversion here."""
        allowed = self.spec.kinds
        return allowed is None or kind in allowed or (kind == "number" and "integer" in allowed)

    def accepts(self, value: Any, scan: Scan, depth: int) -> bool:
        for node in self.nodes:
            if not accepts(node, value, scan, depth):
                return False
        return self.fits(kind := kind_of(value)) and (kind != "number" or self._takes_float(value))

    def tolerates(self, value: Any, path: Path, run: Run) -> bool:
        """Whether the value is valid, or has only faults that go unreported."""
        if self.accepts(value, run, len(path)):
            return True
        if not self.plan.may_waive:
            return False
        faults = Faults()
        self.check(value, path, run, faults)
        return not faults

    def allows(self, rule: str, run: Run) -> bool:
        return rule in self.plan.settings.rules and (not self.strict or run.advising)

    def record(self, run: Run, path: Path, rule: str, original: Any, coerced: Any) -> None:
        run.records.append(Coercion(path, rule, original, coerced, self.secret))

    def refuse(self, faults: Faults, run: Run, fault: Fault) -> None:
        if self.plan.may_waive and self._waives(fault):
            run.waived = True
        else:
            faults.append(fault)

    def check_keywords(self, value: Any, kind: str, path: Path, run: Run, faults: Faults) -> None:
        """The keywords that judge the value as a whole. Only the first that fails is reported."""
        before = len(faults)
        for node in self.nodes:
            for fault in self._failed_keywords(node, value, kind, path, run):
                self.refuse(faults, run, fault)
                if len(faults) > before:
                    return

    @lazy
    def has_whole_value_keywords(self) -> bool:
        """Whether the verdict depends on more than this shape's own constraints and children."""
        choices = [choice for node in self.nodes for choice in node.choices]
        if any(each not in self.spec.chosen or (each.exclusive and _may_overlap(each)) for each in choices):
            return True
        return any(node.negated or node.conditions for node in self.nodes)

    @lazy
    def surroundings(self) -> list[Node]:
        """These nodes, and every branch and consequence that may describe the same value."""
        return reachable(self.nodes, Node.in_place)

    @lazy
    def members(self) -> Sequence[Any] | None:
        """The values that every enum here allows, or None if there is no enum."""
        enums = [each for node in self.nodes for each in node.constraints if each.keyword == "enum"]
        if not enums:
            return None
        allowed = (each for each in enums[0].bound if self.fits(kind_of(each)) and all(e.holds(each) for e in enums))
        return list({json_key(each): each for each in allowed}.values())

    @lazy
    def words(self) -> frozenset[str]:
        """The text members of any enum here, in another branch or among the items, in lower case."""
        items = [each for node in self.surroundings for each in (node.items, *node.prefix_items) if each]
        enums = (each for node in reachable([*self.surroundings, *items], Node.in_place) for each in node.constraints)
        members = (member for each in enums if each.keyword == "enum" for member in each.bound)
        return frozenset(member.strip().lower() for member in members if isinstance(member, str))

    def knows(self, key: object) -> bool:
        """Whether the key is declared here, or in any branch or consequence."""
        return any(node.names_key(key) for node in self.surroundings)

    def has_word(self, text: str) -> bool:
        return text.strip().lower() in self.words

    def _takes_float(self, value: Any) -> bool:
        return self.spec.kinds is None or "number" in self.spec.kinds or is_whole_float(value)

    def _failed_keywords(self, node: Node, value: Any, kind: str, path: Path, run: Run) -> Iterable[Fault]:
        for constraint in node.constraints:
            if kind in constraint.kinds and not constraint.holds(value):
                yield Fault(path, constraint.code, self, value, constraint)
        for choice in node.choices:
            is_chosen = choice in self.spec.chosen
            if is_chosen and not choice.exclusive:
                continue
            count = count_branches(choice, value, run, len(path))
            if count > 1 or (count == 0 and not is_chosen):
                lacks_keys = count == 0 and all(vars(branch).keys() == {"required"} for branch in choice.branches)
                yield Fault(path, "missing" if lacks_keys else "constraint", self, value, choice)
        if node.negated and accepts(node.negated, value, run, len(path)):
            yield Fault(path, "constraint", self, value, wording.NOT_EXCLUDED)

    def _waives(self, fault: Fault) -> bool:
        if fault.code in _CONSTRAINT_CODES and not self.plan.settings.validate:
            return True
        is_object = kind_of(fault.value) == "opaque" or isinstance(fault.value, Enum)
        if is_object and any(node.real for node in self.surroundings):
            return True
        is_validated = self.spec.place.validated or any(node.has_validator for node in self.surroundings)
        return is_validated and not self.strict and not self._pydantic_would_misread(fault)

    def _pydantic_would_misread(self, fault: Fault) -> bool:
        """Whether a value that is left to a user's validator could come through it and be converted silently."""
        from ..._tree.python.guards import pydantic_would_convert

        if isinstance(fault.detail, Node):  # the names of a map's keys
            return pydantic_would_convert(fault.path[-1], (), [fault.detail])
        if fault.code == "type":
            return pydantic_would_convert(fault.value, self.kinds, self.surroundings)
        loses_a_key = fault.code == "unknown_key" and self.knows(fault.path[-1])
        return loses_a_key or fault.code == "ambiguous" or getattr(fault.detail, "keyword", None) == "uniqueItems"


def _may_overlap(choice: Choice) -> bool:
    """Whether two branches could accept one value, judging by their types alone."""
    kinds: list[str] = []
    for branch in choice.branches:
        declared = next((node.kinds for node in conjuncts([branch]) if node.kinds is not None), KIND_ORDER)
        kinds += {kind.replace("integer", "number") for kind in declared}
    return len(set(kinds)) < len(kinds)


class Gate:
    """Assembles the strict core schema of a shape, handing to Python the subtrees that Rust cannot judge."""

    # References can unfold into a schema of any size.
    _MAX_SHAPES = 5000
    _MAX_NESTING = 40

    def __init__(self) -> None:
        self._open: list[Shape] = []
        self._count = 0

    def schema_for(self, shape: Shape) -> CoreSchema:
        self._count += 1
        schema = None
        if shape not in self._open and len(self._open) < self._MAX_NESTING and self._count < self._MAX_SHAPES:
            self._open.append(shape)
            schema = shape.core_schema(self)
            self._open.pop()
        return schema or self.python_schema(shape)

    def python_schema(self, shape: Shape) -> CoreSchema:
        depth = sum(len(each.kinds) == 1 and each.kinds[0] in ("array", "object") for each in self._open)
        may_pass = not shape.plan.settings.touches_valid_input

        def is_clean(value: Any) -> Any:
            scan = Scan()
            try:
                if may_pass and shape.accepts(value, scan, depth) and not scan.untidy:
                    return value
            except (TooDeep, RecursionError):
                pass
            raise ValueError

        return core_schema.no_info_plain_validator_function(is_clean)
