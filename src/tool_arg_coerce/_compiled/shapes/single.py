"""A place that wants one kind of value."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.records import Coercion
from ..._base.values import ABSENT, EXACT_FLOAT_LIMIT, KIND_OF_TYPE, is_whole_float, kind_of
from ..._rules.table import Rule
from ..._tree.constraints import Constraint
from ..._tree.patterns import compile_pattern
from .base import Gate, Shape, Spec
from .run import Fault, Faults, Run

if TYPE_CHECKING:
    from .plan import Plan

_SETTLED: dict[str, set[type]] = {
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
}
_CORE_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    **dict.fromkeys(("minLength", "minItems"), "min_length"),
    **dict.fromkeys(("maxLength", "maxItems"), "max_length"),
}


class Single(Shape):
    """Converts by the rule table. Scalars are this class; arrays and objects extend it."""

    def __init__(self, plan: "Plan", spec: Spec) -> None:
        super().__init__(plan, spec)
        self.kind = self.kinds[0]
        self.constraints = [each for node in self.nodes for each in node.constraints if self.kind in each.kinds]
        if self.kind == "number":
            self.constraints += [each for node in self.nodes for each in node.constraints if each.kinds == {"integer"}]
        self._lax_rules = plan.rules_for(self.kind, self.barred_rules())
        self.rules = plan.strict_rules_for(self.kind) if self.strict else self._lax_rules
        # A string that its constraints reject may still be a quoted or misspelt form of one that they accept.
        may_reject_text = self.kind == "string" and (self.constraints or self.has_whole_value_keywords)
        self.settled = frozenset(() if may_reject_text else _SETTLED.get(self.kind, ()))

    def barred_rules(self) -> frozenset[str]:
        # Digits are no date, and whatever parses the text next would take them for a timestamp.
        return frozenset({"integer_to_text", "stringify"} if any(node.is_temporal for node in self.nodes) else ())

    def mend(self, value: Any, path: Path, run: Run, used: tuple[Rule, ...] = ()) -> Any:
        kind = KIND_OF_TYPE.get(type(value)) or kind_of(value)
        if kind == self.kind and (kind != "string" or self.settled or self.accepts(value, run, len(path))):
            return self.mend_contents(value, path, run)
        for rule in (self._lax_rules if run.advising else self.rules)[kind]:
            if used and (rule in used or (rule.name == "wrap_in_list" and used[-1].name == "object_to_list")):
                continue
            converted = self._decode_once(rule, value, run) if rule.onward else rule.convert(value, self)  # type: ignore[misc,arg-type]
            if converted is ABSENT:
                continue
            records = run.records
            records.append(Coercion(path, rule.name, value, converted, self.secret))
            if not rule.onward:
                return converted
            count = len(records) - 1
            converted = self.mend(converted, path, run, (*used, rule))
            if not rule.tentative or self._is_improvement(converted, kind, path, run):
                return converted
            del records[count:]
        return value

    def mend_contents(self, value: Any, path: Path, run: Run) -> Any:
        return value

    def _decode_once(self, rule: Rule, value: Any, run: Run) -> Any:
        """The branches of a union share what they decode, so that what is remembered of its contents is found."""
        assert rule.convert is not None
        if rule.name != "text_to_container":
            return rule.convert(value, self)  # type: ignore[arg-type]
        key = (self.kind, id(value))
        if key not in run.memo:
            run.memo[key] = value, rule.convert(value, self)  # type: ignore[arg-type]
        return run.memo[key][1]

    def _is_improvement(self, converted: Any, sent_kind: str, path: Path, run: Run) -> bool:
        if sent_kind == self.kind:
            return self.accepts(converted, run, len(path))
        return self.fits(kind_of(converted)) and self.tolerates(converted, path, run)

    def check(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        kind = kind_of(value)
        lacks_digits = kind == "number" and not (is_whole_float(value) and abs(value) < EXACT_FLOAT_LIMIT)
        if not self.fits(kind) or (self.kind == "integer" and lacks_digits):
            self.refuse(faults, run, Fault(path, "type", self, value))
            return
        self.check_keywords(value, kind, path, run, faults)
        self.check_contents(value, path, run, faults)

    def check_contents(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        pass

    def describe(self, failed: Constraint | None = None) -> str:
        if self.members is not None:
            return wording.describe_members(self.members)
        shown = [each for each in self.constraints if each[:2] != ("guard", "float")]
        bounds = {each.keyword: each.bound for each in (*shown, *filter(None, [failed]))}
        return wording.describe_kind(self.kind, bounds, self.item_kinds())

    def item_kinds(self) -> list[str]:
        return []

    def core_schema(self, gate: Gate) -> CoreSchema | None:
        if self.members is not None:
            return self._enum_schema()
        bounds = core_bounds(self.constraints)
        if bounds is None or self.has_whole_value_keywords:
            return None
        if self.kind == "number":
            return core_schema.float_schema(strict=True, allow_inf_nan=False, **bounds)
        if self.kind == "integer":
            are_whole = all(isinstance(bound, int) for bound in bounds.values())
            return core_schema.int_schema(strict=True, **bounds) if are_whole else None
        if self.kind == "string":
            return core_schema.str_schema(strict=True, **bounds)
        return core_schema.bool_schema(strict=True) if self.kind == "boolean" else core_schema.none_schema()

    def _enum_schema(self) -> CoreSchema | None:
        members = [each for each in self.members or () if self.accepts(each, Run(), 0)]
        if not members:
            return None
        # On its own a literal takes True for 1, and fails on a lone surrogate or a huge integer.
        if self.kind == "string" and all(each.isprintable() for each in members):
            first: CoreSchema = core_schema.str_schema(strict=True, max_length=max(map(len, members)))
        elif self.kind == "integer" and all(type(each) is int and abs(each) < EXACT_FLOAT_LIMIT for each in members):
            first = core_schema.int_schema(strict=True, ge=min(members), le=max(members))
        else:
            return None
        return core_schema.chain_schema([first, core_schema.literal_schema(members)])


def core_bounds(constraints: Iterable[Constraint]) -> dict[str, Any] | None:
    """Constraints as arguments of a core schema, or None if Rust would not apply one exactly."""
    bounds: dict[str, Any] = {}
    for keyword, bound, *_ in constraints:
        added: dict[str, Any]
        if keyword == "pattern" and (pattern := compile_pattern(bound).rust) is not None:
            added = {"pattern": pattern}
        elif keyword in _CORE_BOUNDS and type(bound) in (int, float) and abs(bound) < EXACT_FLOAT_LIMIT:
            added = {_CORE_BOUNDS[keyword]: int(bound) if bound == int(bound) else bound}
        elif (keyword, bound) == ("guard", "float"):
            continue
        else:
            return None
        if bounds.keys() & added.keys():
            return None
        bounds.update(added)
    if any(each[:2] == ("guard", "float") for each in constraints):
        bounds = {"gt": -EXACT_FLOAT_LIMIT, "lt": EXACT_FLOAT_LIMIT, **bounds}
    return bounds
