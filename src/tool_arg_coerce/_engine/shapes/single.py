"""A place that wants one kind of value."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.limits import TooDeep
from ..._base.records import Coercion
from ..._base.values import ABSENT, EXACT_FLOAT_LIMIT, KIND_OF_TYPE, NUMBER_KINDS, is_whole_float, kind_of
from ..._rules.scalars import index_by_spelling
from ..._rules.table import CUSTOM, Row
from ..._schema.constraints import Constraint
from ..damage import undamaged
from .base import Assembler, Shape, Spec
from .run import Fault, Faults, RuleFailed, Run

if TYPE_CHECKING:
    from .plan import Plan

_KEPT_TYPES: dict[str, set[type]] = {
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
        self._choose_rules()
        if not any(node.constraints or node.choices or node.conditions or node.negated for node in self.nodes):
            self.faultless_types = self.kept_types - {float}  # A float may be NaN.

    def _choose_rules(self) -> None:
        settings, barred = self.settings, self.barred_rules()
        # In `Row | list[Row]`, wrapping a row would dodge an option for `row.amount`, and unwrapping one would dodge
        # an option for `row[].amount`. So the rule is off where such an option is set.
        if self.kind == "array" and settings.named_keys:
            barred |= {"wrap_in_list"}
        elif self.kind != "array" and settings.names_items:
            barred |= {"only_item"}
        if self.strict:  # Lax rules then only work out a refusal's hint, for which no user's `Rule` is run.
            self._lax_rules = settings.rules_for(self.kind, barred.union(rule.name for rule in settings.custom_rules))
            self.rules = settings.rules_for(self.kind, settings.rules - {"whole_float"})
        else:
            self.rules = self._lax_rules = settings.rules_for(self.kind, barred)
        # A value of the right kind may still need converting: an enum's member in quotes or in another case, or
        # anything that a user's `Rule` reads. Its type is then left out of `kept_types`.
        own_kinds = NUMBER_KINDS if self.kind == "number" else [self.kind]
        self._has_users_rule = any(rule.rank == CUSTOM for kind in own_kinds for rule in self.rules[kind])
        self._converts_own_kind = self._has_users_rule or (
            self.kind == "string" and bool(self.constraints or self.has_whole_value_keywords)
        )
        may_change = self._converts_own_kind or (self.kind == "string" and "omit_blank" in settings.rules)
        self.kept_types = frozenset(() if may_change else _KEPT_TYPES.get(self.kind, ()))

    @lazy
    def members_by_spelling(self) -> dict[str, str]:
        return index_by_spelling(self.members or ())

    def barred_rules(self) -> frozenset[str]:
        barred = set()
        stringifies = self.holds_json or self.settings.stringifies_any
        if not stringifies:
            barred.add("stringify")
        # Where any JSON may be meant as text, a layer around a value is a part of it.
        if stringifies or self.spec.place.position != "item":
            barred.add("unwrap_envelope")
        if self.holds_json:
            barred.add("only_item")
        # Digits are no date, and whatever parses the text next would take them for a timestamp.
        if any(node.is_temporal for node in self.nodes):
            barred |= {"integer_to_text", "stringify"}
        return frozenset(barred)

    def coerce(self, value: Any, path: Path, run: Run, used: tuple[Row, ...] = ()) -> Any:
        """`used` are the rules that have led to this value. None is applied twice, so that the chain ends."""
        kind = KIND_OF_TYPE.get(type(value)) or kind_of(value)
        if kind == self.kind and (not self._converts_own_kind or self.accepts(value, run, len(path))):
            return self.coerce_contents(value, path, run)
        for rule in (self._lax_rules if run.ignores_strictness else self.rules)[kind]:
            if used and (rule in used or (rule.name == "wrap_in_list" and used[-1].name == "object_to_list")):
                continue
            converted = self._apply(rule, value, path, run)
            if converted is ABSENT:
                continue
            records = run.records
            records.append(Coercion(path, rule.name, value, converted, self.hides(value)))
            if not (rule.onward or self._has_users_rule):
                return converted
            count = len(records) - 1
            converted = self.coerce(converted, path, run, (*used, rule))
            if not rule.tentative or self._is_improvement(converted, kind, path, run):
                return converted
            del records[count:]
        return self.coerce_contents(value, path, run) if kind == self.kind else value

    def coerce_contents(self, value: Any, path: Path, run: Run) -> Any:
        return value

    def _apply(self, rule: Row, value: Any, path: Path, run: Run) -> Any:
        """What one rule makes of the value, or ABSENT."""
        convert: Any = rule.convert
        if rule.rank == CUSTOM:
            if self.accepts(value, run, len(path)):
                return ABSENT
            try:
                converted = convert(value, self)
            except (TooDeep, RecursionError):
                raise
            except Exception as error:
                raise RuleFailed(Fault(path, "invalid", self, value, error)) from None
            return ABSENT if type(converted) is type(value) and converted == value else converted
        if rule.name != "text_to_container":
            return convert(value, self)
        # Unions remember their work by a value's id, so every branch must get the same decoded object.
        key = (self.kind, id(value))
        if key not in run.memo:
            run.memo[key] = value, convert(value, self)
        return run.memo[key][1]

    def _is_improvement(self, converted: Any, sent_kind: str, path: Path, run: Run) -> bool:
        if sent_kind == self.kind:
            return self.accepts(converted, run, len(path))
        return self.fits(kind_of(converted)) and self.tolerates(converted, path, run)

    def find_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        kind = kind_of(value)
        lacks_digits = kind == "number" and not (is_whole_float(value) and abs(value) < EXACT_FLOAT_LIMIT)
        if not self.fits(kind) or (self.kind == "integer" and lacks_digits):
            self.refuse(faults, run, Fault(path, "type", self, value))
            return
        self.find_keyword_faults(value, kind, path, run, faults)
        self.find_content_faults(value, path, run, faults)

    def find_content_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        pass

    def describe(self, failed: Constraint | None = None) -> str:
        return self._description if failed is None else self._describe(failed)

    @lazy
    def _description(self) -> str:
        return self._describe(None)

    def _describe(self, failed: Constraint | None) -> str:
        if self.members is not None:
            return wording.describe_members(self.members)
        shown = [each for each in self.constraints if not _is_float_form(each)]
        bounds = {each.keyword: each.bound for each in (*shown, *filter(None, [failed]))}
        return wording.describe_kind(self.kind, bounds, self.item_kinds())

    def item_kinds(self) -> list[str]:
        return []

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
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
            text = core_schema.str_schema(strict=True, **bounds)
            return undamaged(assembler.neighbours, text) if self.settings.guards_text else text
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
    exact_range: dict[str, Any] = {}
    for constraint in constraints:
        keyword, bound = constraint.keyword, constraint.bound
        added: dict[str, Any] = {}
        if constraint.pattern is not None:
            added = {"pattern": constraint.pattern}
        elif keyword in _CORE_BOUNDS and type(bound) in (int, float) and abs(bound) < EXACT_FLOAT_LIMIT:
            added = {_CORE_BOUNDS[keyword]: int(bound) if bound == int(bound) else bound}
        elif _is_float_form(constraint):
            exact_range = {"gt": -EXACT_FLOAT_LIMIT, "lt": EXACT_FLOAT_LIMIT}
        else:
            return None
        if bounds.keys() & added.keys():
            return None
        bounds.update(added)
    return exact_range | bounds


def _is_float_form(constraint: Constraint) -> bool:
    """Whether this is the constraint of a Python `float`, which refuses an integer that it would round."""
    return (constraint.keyword, constraint.bound) == ("form", "float")
