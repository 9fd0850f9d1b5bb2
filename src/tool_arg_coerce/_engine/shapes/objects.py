"""A place that wants an object."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema, core_schema

from ..._base.display import EACH, Path, as_data
from ..._base.lazy import lazy
from ..._base.limits import MAX_DEPTH, TooDeep
from ..._base.records import Coercion
from ..._base.values import ABSENT, are_same, plain_copy
from ..._rules import envelopes
from ..._rules.scalars import asks_for_default, is_null_word
from ..._schema.nodes import Node, conjuncts, reachable
from ..._schema.validity import accepts, rejected_leftovers
from ..damage import Neighbours
from ..paths import Location, default_maker
from .base import Assembler, Shape, Spec
from .keys import Keys
from .run import Fault, Faults, Run
from .single import Single

if TYPE_CHECKING:
    from .plan import Plan


class Object(Single):
    def __init__(self, plan: "Plan", spec: Spec) -> None:
        super().__init__(plan, spec)
        self.required = dict.fromkeys(key for node in self.nodes for key in node.required)
        self.declared = dict.fromkeys(key for node in self.nodes for key in node.properties or ())
        self.is_top = spec.place.position in ("arguments", "value")
        self.keys = Keys(self)
        self._children: dict[str, Shape] = {}  # filled as declared keys are met

    def child(self, key: Any) -> Shape:
        shape = self._children.get(key)
        if shape is not None:
            return shape
        if key not in self.declared and self._rest is not None:
            return self._rest
        shape = self._shape_for(key)
        if key in self.declared:
            self._children[key] = shape
        return shape

    def path_to(self, key: Any, path: Path) -> Path:
        """The path with the key added, marked if it is data: inside a secret, or in a map."""
        if key not in self.declared and ((is_secret := self.keys.is_secret(key)) or self.keys.is_data(key)):
            key = as_data(key, is_secret)
        return (*path, key)

    def _shape_for(self, key: object) -> Shape:
        nodes = [each for node in self.nodes for each in node.for_key(key) or _leftover_schema(node, key)]
        steps = self.location.names_of(key) if self.settings.named_keys else set()
        if key not in self.declared:
            steps.add(EACH)
        return self.plan.child(self, nodes, "field", steps=steps, secret=key in self.plan.secret_names)

    @lazy
    def location(self) -> Location:
        return Location(self.surroundings, self.plan.blueprint.aliases if self.is_top else {})

    @lazy
    def _rest(self) -> Shape | None:
        """The shape of every undeclared key, unless that depends on the key."""
        varies = any(node.pattern_properties or node.unevaluated_properties for node in self.nodes)
        return None if varies or self.plan.secret_names or self.settings.named_keys else self._shape_for(None)

    def coerce_contents(self, value: Any, path: Path, run: Run) -> Any:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        coerce_fields = self._coerce_values
        if self.settings.touches_valid_input or not value.keys() <= self.declared.keys():
            value, coerce_fields = self._restructure(value, path, run), self._coerce_keys_and_values
        count = len(run.records)
        coerced = coerce_fields(value, path, run, may_omit=True)
        if len(coerced) < len(value) and not self.is_top and self._is_emptied(coerced):
            # A filter with nothing left in it matches everything, so its blanks are kept, and its nulls refused.
            del run.records[count:]
            coerced = coerce_fields(value, path, run, may_omit=False)
        return self._with_defaults(coerced, path, run) if self._defaults else coerced

    def _restructure(self, value: Any, path: Path, run: Run) -> Any:
        """Take off a layer that was put around the fields, or put back those that were flattened into keys."""
        inner = ABSENT
        if self.declared and self.allows("unwrap_envelope", run):
            if self.spec.place.position == "item":
                inner = envelopes.unwrap_item_fields(value, self.knows)
            elif len(path) == 1 and self.plan.purpose != "value":
                inner = envelopes.unwrap_repeated(str(path[0]), value, self.knows)
            if envelopes.is_echo(value, self.knows):
                inner = envelopes.unwrap_echo(value, self.knows)
        if inner is not ABSENT and self.rejects_envelope(value, run):
            self.record(run, path, "unwrap_envelope", value, inner)
            value = inner
        if self.declared and (nested := self.keys.nested(value, run)) is not ABSENT:
            self.record(run, path, "nest_keys", value, nested)
            value = nested
        return value

    def rejects_envelope(self, value: Any, run: Run) -> bool:
        """Whether an envelope may be taken off. One that is valid and would reach the tool is only warned of."""
        code = "echoed_schema" if envelopes.is_echo(value, self.knows) else "envelope"
        return self.keys.would_lose(code) or not self.accepts(value, run, 0)

    def _is_emptied(self, coerced: Any) -> bool:
        return not any(map(self.knows, coerced)) if self.keys.are_fixed else not coerced

    def _coerce_values(self, value: Any, path: Path, run: Run, may_omit: bool) -> Any:
        """The usual case, in which every key is declared and no option changes keys. Copies only on a change."""
        coerced = value if isinstance(value, dict) else dict(value)
        children = self._children
        for key, item in value.items():
            shape = children.get(key) or self.child(key)
            if type(item) in shape.kept_types:
                continue
            converted = self._coerce_field(key, shape, item, path + (key,), run, may_omit)
            if converted is item:
                continue
            if coerced is value:
                coerced = dict(value)
            if converted is ABSENT:
                del coerced[key]
            else:
                coerced[key] = converted
        return coerced

    def _coerce_keys_and_values(self, value: Any, path: Path, run: Run, may_omit: bool) -> Any:
        count = len(run.records)
        renames = self.keys.renames(value, run)
        renamed = {renames.get(sent, sent): item for sent, item in value.items()} if renames else value
        coerced = {}
        for sent, item in value.items():
            key = renames.get(sent, sent)
            place = self.path_to(key, path)
            if sent in renames:
                run.records.append(Coercion(place, "rename", sent, key, self.spec.place.secret))
            shape = self.child(key)
            if self.keys.is_dropped(key, renamed, run):
                run.records.append(Coercion(place, "extra", item, ABSENT, self.secret or shape.secret))
                if self.keys.is_refused_if_unread(key, renamed):
                    run.unread_keys[place] = Fault(place, "unknown_key", self, renamed)
            elif (converted := self._coerce_field(key, shape, item, place, run, may_omit)) is not ABSENT:
                coerced[key] = converted
        is_same = len(run.records) == count and all(map(operator.is_, coerced.values(), value.values()))
        return value if is_same and isinstance(value, dict) else coerced

    def _coerce_field(self, key: str, shape: Shape, value: Any, path: Path, run: Run, may_omit: bool) -> Any:
        """The value as its shape coerces it, or ABSENT if the rule `omit_blank` or `omit_null` drops it."""
        if type(value) is str and not value and may_omit and self._omits_blank(key, shape):
            shape.record(run, path, "omit_blank", value, ABSENT)
            return ABSENT
        coerced = shape.coerce(value, path, run)
        if coerced is not value or not may_omit:
            return coerced
        if value is not None and not (isinstance(value, str) and is_null_word(value) and not shape.has_word(value)):
            return value
        if key in self.required or key not in self.declared or not shape.allows("omit_null", run):
            return value
        if shape.accepts(value, run, len(path)) or shape.accepts(None, run, len(path)):
            return value
        default, is_doubted = self._default_of(key), not shape.is_asked_for("omit_null")
        if (value is not None or is_doubted) and not asks_for_default(value, default, _is_collection(shape)):
            return value
        if default is None and is_doubted and self.plan.writes(run.tool):
            return value  # It may clear a field, and without it a filter would match more.
        shape.record(run, path, "omit_null", value, ABSENT)
        return ABSENT

    def _omits_blank(self, key: str, shape: Shape) -> bool:
        """Whether `""` for this key means that it was not given."""
        if "omit_blank" not in shape.settings.rules or shape.strict or key not in self.declared:
            return False
        if "string" not in shape.kinds or shape.has_word("") or self._is_required(key):
            return False
        if key in self._defaults and are_same(self._defaults[key](), ""):  # It would be filled in again.
            return False
        return asks_for_default("", self._default_of(key), _is_collection(shape))

    def _is_required(self, key: str) -> bool:
        """A required field with aliases is not in `required`, since any one of its keys will do."""
        choices = (each for node in self.nodes for each in node.choices if each.only_requires_keys)
        groups = ({name for branch in each.branches for name in branch.required} for each in choices)
        return key in self.required or any(group <= self.location.names_of(key) for group in groups)

    def _default_of(self, key: str) -> Callable[[], Any] | None:
        """What makes the value that the tool gets if the key is left out, if that is known."""
        in_signature = self.plan.blueprint.defaults if self.is_top else None
        return self._defaults.get(key) or (in_signature or {}).get(key) or self._default_in_schema(key)

    def _default_in_schema(self, key: str) -> Callable[[], Any] | None:
        return default_maker(conjuncts(each for node in self.nodes if (each := (node.properties or {}).get(key))))

    def _with_defaults(self, value: Any, path: Path, run: Run) -> Any:
        filled = {}
        for key, make_default in self._defaults.items():
            if not value.keys().isdisjoint(self._names_of_defaults[key]):
                continue
            shape, default, place = self.child(key), make_default(), (*path, key)
            if shape.tolerates(default, place, run) and not self.keys.is_extra(key, "drop"):
                shape.record(run, place, "defaults", ABSENT, default)
                is_real = self.plan.blueprint.defaults is not None and self.settings.defaults is None
                filled[key] = default if is_real else shape.coerce(default, place, run)
        return {**value, **filled} if filled else value

    @lazy
    def _names_of_defaults(self) -> dict[str, set[object]]:
        return {key: self.location.names_of(key) for key in self._defaults}

    @lazy
    def _defaults(self) -> Mapping[str, Callable[[], Any]]:
        settings, own = self.settings, self.plan.blueprint.defaults
        if "defaults" not in settings.rules:
            return {}
        if settings.defaults is not None:
            return {key: partial(plain_copy, each) for key, each in settings.defaults.items()}
        if own is not None:  # A nested model fills in its own defaults, and so can tell which fields were sent.
            return own if self.is_top else {}
        return {key: make_default for key in self.declared if (make_default := self._default_in_schema(key))}

    def find_content_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        before = len(faults)
        judges_names = any(node.property_names for node in self.nodes)
        for key, item in value.items():
            shape = self.child(key)
            if type(item) in shape.faultless_types and key in self.declared and not judges_names:
                continue
            if faults.is_full:
                return
            place = self.path_to(key, path)
            if self.keys.is_extra(key, "forbid"):
                faults.append(Fault(place, "unknown_key", self, value))
            elif shape.is_forbidden or self.keys.is_misnamed(key, value):
                self.refuse(faults, run, Fault(place, "unknown_key", self, value))
            else:
                self._find_name_fault(key, place, value, run, faults)
                count = len(faults)
                shape.find_faults(item, place, run, faults)
                if item is None and len(faults) > count and self.is_top and key not in self.required:
                    faults[-1] = faults[-1]._replace(is_optional=True)
        for key in self.required:
            if key not in value:
                self.refuse(faults, run, Fault((*path, key), "missing", self, value))
        for node in self.nodes if len(faults) == before else ():
            for key in rejected_leftovers(node, value, run, len(path)):
                self.refuse(faults, run, Fault(self.path_to(key, path), "unknown_key", self, value))

    def _find_name_fault(self, key: object, place: Path, value: Any, run: Run, faults: Faults) -> None:
        for node in self.nodes:
            if node.property_names and isinstance(key, str) and not accepts(node.property_names, key, run, len(place)):
                self.refuse(faults, run, Fault(place, "unknown_key", self, value, node.property_names))
                return

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
        settings = self.settings
        judges_keys = any(n.pattern_properties or n.property_names or n.unevaluated_properties for n in self.nodes)
        keys = [*{**self.declared, **self.required, **self._defaults}]
        if judges_keys or self.constraints or self.has_whole_value_keywords or not all(map(str.isprintable, keys)):
            return None
        if not {**(settings.renames or {}), **settings.own_renames}.keys().isdisjoint(keys):
            return None
        if settings.named_keys and not self.keys.are_fixed and self.plan.touches_valid_input:
            return None  # One entry of a map may have options of its own.
        optional = frozenset(self.declared.keys() - self.required.keys())
        fields = {
            key: core_schema.typed_dict_field(
                assembler.schema_among(Neighbours(key, optional), self.child(key)),
                required=key in self.required or key in self._defaults,
            )
            for key in keys
        }
        for key in optional if self.plan.touches_valid_input else ():
            if "omit_blank" in self.child(key).settings.rules and self.child(key).fits("string"):
                fields[key]["schema"] = core_schema.no_info_before_validator_function(_not_blank, fields[key]["schema"])
        rest = self._shape_for(None)
        # An undeclared key makes a call unclean if an option acts on it, or a validator may move it into a field.
        watches_keys = settings.extra != "allow" or "rename" in settings.rules or self.spec.place.validated
        watches_keys = watches_keys and bool(keys or self.is_top or settings.own_renames)
        if rest.is_forbidden or watches_keys or self.keys.are_ignored or self.keys.are_guarded or self.keys.hidden:
            return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="forbid")
        extras = assembler.schema_among(Neighbours(), rest)
        return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="allow", extras_schema=extras)


def _not_blank(value: Any) -> Any:
    if type(value) is str and not value:
        raise ValueError
    return value


def _is_collection(shape: Shape) -> bool:
    return shape.fits("array") or (shape.fits("object") and not any(node.properties for node in shape.surroundings))


def _leftover_schema(node: Node, key: object) -> list[Node]:
    """The node's `unevaluatedProperties`, if it is sure to apply because no other schema can speak of the key."""
    if node.unevaluated_properties is None:
        return []
    others = reachable([node], Node.in_place)[1:]
    is_covered = any(each.for_key(key) or each.unevaluated_properties for each in others)
    return [] if is_covered else [node.unevaluated_properties]
