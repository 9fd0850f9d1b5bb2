"""What all shapes share."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.limits import TooDeep
from ..._base.records import Coercion
from ..._base.values import ABSENT, KIND_ORDER, distinct_kinds, is_whole_float, json_key, kind_of
from ..._schema.nodes import Choice, Condition, Node, conjuncts, properties_of, reachable
from ..._schema.validity import Scan, accepts, count_branches
from ..damage import Neighbours, may_be_damaged
from ..settings import Settings
from .run import Fault, Faults, Run

if TYPE_CHECKING:
    from .plan import Plan

# What `validate=False` does not report.
_CONSTRAINT_CODES = frozenset({"enum", "range", "length", "pattern", "constraint"})


class Place(NamedTuple):
    """What a shape inherits from the value that contains it."""

    position: str  # "arguments" or "value" at the top, "field" or "item" below it
    settings: Settings
    strict: bool = False  # by its type, or by that of a value around it
    secret: bool = False
    validated: bool = False  # at or below a user's before-validator
    loses_keys: bool = False  # pydantic builds this, in a class or for a framework, and we cannot put keys back


class Spec(NamedTuple):
    """What a shape is made from: the nodes that all apply, and which of their unions and conditions are decided."""

    nodes: tuple[Node, ...]
    place: Place
    kinds: frozenset[str] | None = None
    chosen: frozenset[Choice] = frozenset()
    set_aside: frozenset[Choice | Condition] = frozenset()  # checked, but nothing is converted for them


class Shape:
    """The base of all shapes. On its own it is the shape of a place that allows no value, as the schema `false` is."""

    # Values of these exact types are never changed here, so a parent need not call `coerce`.
    kept_types: frozenset[type] = frozenset()
    # Values of these are never refused either, so it need not call `find_faults`.
    faultless_types: frozenset[type] = frozenset()

    def __init__(self, plan: "Plan", spec: Spec) -> None:
        self.plan = plan
        self.spec = spec
        self.nodes = spec.nodes
        self.settings = spec.place.settings
        self.is_whole_reply = spec.place.position == "value"
        self.strict = spec.place.strict or self.settings.strict
        self.secret = spec.place.secret or any(node.holds_secret for node in spec.nodes)
        self.is_forbidden = spec.kinds == frozenset()
        self.branches: list[Shape] = [self]  # only a union has several
        self.kinds = distinct_kinds(spec.kinds or ())

    def coerce(self, value: Any, path: Path, run: Run) -> Any:
        """The value as the rules convert it, each change recorded. What cannot be converted is left as it is."""
        return value

    def find_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        """Add every reason to refuse the value."""
        self.refuse(faults, run, Fault(path, "type", self, value))

    def core_schema(self, assembler: "Assembler") -> CoreSchema | None:
        """A strict schema that passes only what needs no coercing and no refusal, or None if Rust cannot say."""
        return None

    def shapes_of(self, value: Any, path: Path, run: Run) -> list["Shape"]:
        """The shapes that describe this value once unions and conditions are decided, the likeliest first."""
        return [self]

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
        self.find_faults(value, path, run, faults)
        return not faults

    def lax_reading(self, value: Any, path: Path, tool: str | None = None) -> Any:
        """The valid value that lax mode would make of this one, even in a strict place, or else ABSENT."""
        trial = Run(tool=tool)
        trial.ignores_strictness = True
        coerced = self.coerce(value, path, trial)
        return coerced if self.accepts(coerced, trial, len(path)) else ABSENT

    def allows(self, rule: str, run: Run) -> bool:
        return rule in self.settings.rules and (not self.strict or run.ignores_strictness)

    def hides(self, value: Any) -> bool:
        """Whether a value must not be shown: it is secret, or is text that may have swallowed a secret argument."""
        names = self.plan.secret_names
        return self.secret or (bool(names) and isinstance(value, str) and any(name in value for name in names))

    def is_asked_for(self, rule: str) -> bool:
        return rule in self.settings.asked_rules

    def record(self, run: Run, path: Path, rule: str, original: Any, coerced: Any) -> None:
        run.records.append(Coercion(path, rule, original, coerced, self.secret))

    def refuse(self, faults: Faults, run: Run, fault: Fault) -> None:
        if self.plan.may_waive and self._waives(fault, run):
            run.waived = True
        else:
            faults.append(fault)

    def find_keyword_faults(self, value: Any, kind: str, path: Path, run: Run, faults: Faults) -> None:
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
    def has_format(self) -> bool:
        return any(node.format for node in self.surroundings)

    @lazy
    def surroundings(self) -> list[Node]:
        """These nodes, and every branch and consequence that may describe the same value."""
        return reachable(self.nodes, Node.in_place)

    @lazy
    def meets_validator(self) -> bool:
        """Whether a user's before-validator may see a value here, in any branch or as part of a larger value."""
        return self.spec.place.validated or any(node.validators for node in self.surroundings)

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

    @property
    def holds_json(self) -> bool:
        """Whether this is a string of JSON. Beside a branch for objects, a faulty object would get in as text."""
        is_marked = any(node.holds_json for node in self.nodes)
        return is_marked and all({"string", "null"}.issuperset(node.kinds or ()) for node in self.surroundings)

    @property
    def sole_branch(self) -> "Shape | None":
        """The only branch other than null, as `int` is in `int | None`. None if there are several."""
        branches = [branch for branch in self.branches if branch.kinds != ["null"]]
        return branches[0] if len(branches) == 1 else None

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
                lacks_keys = count == 0 and choice.only_requires_keys
                yield Fault(path, "missing" if lacks_keys else "constraint", self, value, choice)
        if node.negated and accepts(node.negated, value, run, len(path)):
            yield Fault(path, "constraint", self, value, wording.NOT_EXCLUDED)

    def _waives(self, fault: Fault, run: Run) -> bool:
        """Whether a fault goes unreported: by `validate=False`, or because pydantic or a validator will judge it."""
        if fault.code in _CONSTRAINT_CODES and not self.settings.validate:
            return True
        is_object = kind_of(fault.value) == "opaque" or isinstance(fault.value, Enum)
        if is_object and any(node.real for node in self.surroundings):
            return True
        if self.meets_validator and run.excuses(fault):
            run.excused = True
            return True
        return False


def _may_overlap(choice: Choice) -> bool:
    """Whether two branches could accept one value, judging by their types and by the tags of objects."""
    kinds: list[str] = []
    objects = []
    for branch in choice.branches:
        nodes = conjuncts([branch])
        declared = next((node.kinds for node in nodes if node.kinds is not None), KIND_ORDER)
        kinds += {kind.replace("integer", "number") for kind in declared} - {"object"}
        objects += [nodes] if "object" in declared else []
    return len(set(kinds)) < len(kinds) or (len(objects) > 1 and find_tag(objects) is None)


def find_tag(branches: Sequence[Sequence[Node]]) -> tuple[str, list[Sequence[str]]] | None:
    """A key that tells objects apart, with the words that it may hold in each. Each branch is the nodes that apply."""

    def words(nodes: Sequence[Node], key: str) -> Sequence[str]:
        fields = conjuncts(child for name, child in properties_of(nodes) if name == key)
        members = next((each.bound for node in fields for each in node.constraints if each.keyword == "enum"), ())
        is_required = any(key in node.required for node in nodes)
        return members if is_required and all(type(each) is str and each.isprintable() for each in members) else ()

    for key in (key for node in branches[0] for key in node.required if key.isprintable()):
        found = [words(nodes, key) for nodes in branches]
        if all(found) and len({word for each in found for word in each}) == sum(map(len, found)):
            return key, found
    return None


class Assembler:
    """Assembles the strict core schema of a shape, handing to Python the subtrees that Rust cannot judge.

    Those are recursion, `oneOf`, `not`, `if`, `multipleOf` and mixed enums. The schema may say no to a valid value,
    but never yes to one that needs work.
    """

    # References can unfold into a schema of any size.
    _MAX_SHAPES = 5000
    _MAX_NESTING = 40

    def __init__(self) -> None:
        self._open: list[Shape] = []
        self._count = 0
        self.handed_to_python = 0
        self.neighbours = Neighbours()  # of the shape that is being assembled

    def schema_among(self, neighbours: Neighbours, shape: Shape) -> CoreSchema:
        outer, self.neighbours = self.neighbours, neighbours
        schema = self.schema_for(shape)
        self.neighbours = outer
        return schema

    def schema_for(self, shape: Shape) -> CoreSchema:
        self._count += 1
        schema = None
        if shape not in self._open and len(self._open) < self._MAX_NESTING and self._count < self._MAX_SHAPES:
            self._open.append(shape)
            schema = shape.core_schema(self)
            self._open.pop()
        return schema or self._python_schema(shape)

    def _python_schema(self, shape: Shape) -> CoreSchema:
        self.handed_to_python += 1
        depth = sum(len(each.kinds) == 1 and each.kinds[0] in ("array", "object") for each in self._open)
        may_pass, neighbours = not shape.plan.touches_valid_input, self.neighbours
        is_call = shape.spec.place.position == "arguments"

        def is_clean(value: Any) -> Any:
            scan = Scan()
            try:
                is_valid = may_pass and shape.accepts(value, scan, depth) and not (is_call and "" in value)
                if is_valid and not (scan.untidy or scan.met_undeclared_key or may_be_damaged(value, neighbours)):
                    return value
            except (TooDeep, RecursionError):
                pass
            raise ValueError

        return core_schema.no_info_plain_validator_function(is_clean)
