"""A place that wants an object."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path, SecretKey, fold_name, nearest
from ..._base.limits import MAX_DEPTH, TooDeep
from ..._base.records import Coercion, CoercionWarning
from ..._base.values import ABSENT, kind_of, plain_copy
from ..._rules.envelopes import unwrap_repeated
from ..._rules.scalars import is_null_word
from ..._tree.nodes import Node, conjuncts, reachable
from ..._tree.verdicts import accepts, rejected_leftovers
from .base import Gate, Shape, Spec, lazy
from .run import Fault, Faults, Run
from .single import Single

if TYPE_CHECKING:
    from .plan import Plan


class Object(Single):
    def __init__(self, plan: "Plan", spec: Spec) -> None:
        super().__init__(plan, spec)
        self.required = dict.fromkeys(key for node in self.nodes for key in node.required)
        self.declared = dict.fromkeys(key for node in self.nodes for key in node.properties or ())
        self._is_top = spec.place.position in ("arguments", "value")
        self._reshapes = plan.settings.touches_valid_input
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

    def _path_to(self, key: Any, path: Path) -> Path:
        is_secret = self.spec.place.secret and isinstance(key, str) and key not in self.declared
        return path + (SecretKey(key) if is_secret else key,)

    def _shape_for(self, key: object) -> Shape:
        nodes = [each for node in self.nodes for each in node.for_key(key) or _leftover_schema(node, key)]
        strict = self._is_top and key in self.plan.strict_names
        return self.plan.child(self, nodes, "field", strict=strict, secret=key in self.plan.secret_names)

    @lazy
    def _rest(self) -> Shape | None:
        """The shape of every undeclared key, unless that depends on the key."""
        varies = any(node.pattern_properties or node.unevaluated_properties for node in self.nodes)
        return None if varies or self.plan.secret_names or self.plan.strict_names else self._shape_for(None)

    @lazy
    def _has_fixed_keys(self) -> bool:
        """Whether `extra` applies: this is a record of fields, not a map whose keys are data."""
        additional = [node.additional for node in self.surroundings if node.additional]
        if any(each.kinds != frozenset() and vars(each) for each in additional):
            return False
        is_closed = any(each.kinds == frozenset() for each in additional)
        return is_closed or any(n.properties or (self._is_top and n.properties is not None) for n in self.surroundings)

    def _is_extra(self, key: object, policy: str) -> bool:
        return self.plan.settings.extra == policy and self._has_fixed_keys and not self.knows(key)

    def mend_contents(self, value: Any, path: Path, run: Run) -> Any:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        if len(value) == 1 and len(path) == 1 and path[0] in value:
            value = self._unwrap_repeated(value, path, run)
        if self._reshapes:
            return self._reshape(value, path, run)
        mended = value if isinstance(value, dict) else dict(value)
        children = self._children
        for key, item in value.items():
            shape = children.get(key) or self.child(key)
            if type(item) in shape.settled:
                continue
            converted = self._mend_field(key, shape, item, self._path_to(key, path), run)
            if converted is item:
                continue
            if mended is value:
                mended = dict(value)
            if converted is ABSENT:
                del mended[key]
            else:
                mended[key] = converted
        return mended

    def _unwrap_repeated(self, value: Any, path: Path, run: Run) -> Any:
        inner = unwrap_repeated(str(path[0]), value, self.knows)
        is_parameter = self.plan.purpose != "value" and self.declared and self.allows("unwrap_envelope", run)
        if inner is ABSENT or not is_parameter or not self.rejects_envelope(value, run):
            return value
        self.record(run, path, "unwrap_envelope", value, inner)
        return inner

    def rejects_envelope(self, value: Any, run: Run) -> bool:
        # `extra` would drop or refuse an envelope that the schema lets through.
        return self.plan.settings.extra != "allow" or not self.accepts(value, run, 0)

    def _mend_field(self, key: str, shape: Shape, value: Any, path: Path, run: Run) -> Any:
        """The value as its shape mends it, or ABSENT if it stands for no value at all."""
        mended = shape.mend(value, path, run)
        if mended is not value:
            return mended
        if value is not None and not (isinstance(value, str) and is_null_word(value) and not shape.has_word(value)):
            return value
        if key in self.required or key not in self.declared or not shape.allows("omit_null", run):
            return value
        if shape.accepts(value, run, len(path)) or shape.accepts(None, run, len(path)):
            return value
        if any(node.has_validator for node in shape.surroundings):
            return value
        shape.record(run, path, "omit_null", value, ABSENT)
        return ABSENT

    def _reshape(self, value: Any, path: Path, run: Run) -> Any:
        """The same with the options that change keys: rename, drop and fill."""
        count = len(run.records)
        renames = self.renames(value, run)
        mended = {}
        for sent, item in value.items():
            key = renames.get(sent, sent)
            place = self._path_to(key, path)
            if sent in renames:
                run.records.append(Coercion(place, "rename", sent, key))
            shape = self.child(key)
            if self._is_extra(key, "drop"):
                run.records.append(Coercion(place, "extra", item, ABSENT, self.secret or shape.secret))
                continue
            converted = self._mend_field(key, shape, item, place, run)
            if converted is not ABSENT:
                mended[key] = converted
        for key, make_default in self._defaults.items():
            if key not in mended and mended.keys().isdisjoint(self._aliases.get(key, ())):
                self._fill(mended, key, make_default(), (*path, key), run)
        is_same = len(run.records) == count and all(map(operator.is_, mended.values(), value.values()))
        return value if is_same and isinstance(value, dict) else mended

    def _fill(self, mended: dict[str, Any], key: str, default: Any, path: Path, run: Run) -> None:
        shape = self.child(key)
        if shape.tolerates(default, path, run) and not self._is_extra(key, "drop"):
            shape.record(run, path, "defaults", ABSENT, default)
            mended[key] = default if self.plan.fills_real_defaults else shape.mend(default, path, run)

    @lazy
    def _aliases(self) -> dict[str, tuple[str, ...]]:
        return {key: keys for keys in self.plan.blueprint.aliases.values() for key in keys} if self._is_top else {}

    @lazy
    def _defaults(self) -> Mapping[str, Callable[[], Any]]:
        settings, own = self.plan.settings, self.plan.blueprint.defaults
        if "defaults" not in settings.rules:
            return {}
        if settings.defaults is not None:
            return {key: partial(plain_copy, each) for key, each in settings.defaults.items()} if self._is_top else {}
        if own is not None:  # Below the top, a real type fills its own, and can then tell that they were not sent.
            return own if self._is_top else {}
        found = {}
        for key in self.declared:
            nodes = conjuncts(node.properties[key] for node in self.nodes if key in (node.properties or ()))  # type: ignore[index]
            default = next((node.default for node in nodes if node.default is not ABSENT), ABSENT)
            if default is not ABSENT:
                found[key] = partial(plain_copy, default)
        return found

    def renames(self, value: Mapping[str, Any], run: Run) -> dict[str, str]:
        """The declared name for each key that is to be renamed."""
        settings = self.plan.settings
        if "rename" not in settings.rules:
            return {}
        if settings.renames is None:
            undeclared = (key for key in value if isinstance(key, str) and not self.knows(key))
            found = {key: self._by_spelling.get(fold_name(key)) for key in undeclared}
            names = {key: name for key, name in found.items() if name and self.child(name).allows("rename", run)}
        else:
            names = {
                key: name
                for key, name in settings.renames.items()
                if key in value and (self._is_top or (name in self.declared and not self.knows(key)))
            }
        claims = Counter(names.values())
        return {key: name for key, name in names.items() if claims[name] == 1 and name not in value}

    @lazy
    def _by_spelling(self) -> dict[str, str]:
        counts = Counter(map(fold_name, self.declared))
        return {fold_name(key): key for key in self.declared if counts[fold_name(key)] == 1}

    def check_contents(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        before = len(faults)
        for key, item in value.items():
            if faults.is_full:
                return
            place, shape = self._path_to(key, path), self.child(key)
            if self._is_extra(key, "forbid"):
                faults.append(Fault(place, "unknown_key", self, value))
            elif shape.spec.kinds == frozenset():
                self.refuse(faults, run, Fault(place, "unknown_key", self, value))
            else:
                self._check_name(key, place, value, run, faults)
                shape.check(item, place, run, faults)
        for key in self.required:
            if key not in value:
                self.refuse(faults, run, Fault((*path, key), "missing", self, value))
        for node in self.nodes if len(faults) == before else ():
            for key in rejected_leftovers(node, value, run, len(path)):
                self.refuse(faults, run, Fault(self._path_to(key, path), "unknown_key", self, value))

    def _check_name(self, key: object, place: Path, value: Any, run: Run, faults: Faults) -> None:
        for node in self.nodes:
            if node.property_names and isinstance(key, str) and not accepts(node.property_names, key, run, len(place)):
                self.refuse(faults, run, Fault(place, "unknown_key", self, value, node.property_names))
                return

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        if kind_of(value) != "object":
            return
        unsent = [key for key in self.declared if key not in value]
        for key, item in value.items():
            if unsent and not self.knows(key) and (close := nearest(key, unsent)):
                yield CoercionWarning(self._path_to(key, path), "near_key", wording.near_key_warning(close[0]))
            yield from self.child(key).warnings(item, self._path_to(key, path), run)

    def core_schema(self, gate: Gate) -> CoreSchema | None:
        settings = self.plan.settings
        judges_keys = any(n.pattern_properties or n.property_names or n.unevaluated_properties for n in self.nodes)
        keys = [*{**self.declared, **self.required, **self._defaults}]
        if judges_keys or self.constraints or self.has_whole_value_keywords or not all(map(str.isprintable, keys)):
            return None
        if settings.renames and not settings.renames.keys().isdisjoint(keys):
            return None
        fields = {
            key: core_schema.typed_dict_field(
                gate.schema_for(self.child(key)), required=key in self.required or key in self._defaults
            )
            for key in keys
        }
        rest = self._shape_for(None)
        watches_keys = settings.extra != "allow" or "rename" in settings.rules
        if rest.spec.kinds == frozenset() or (watches_keys and (keys or self._is_top)):
            return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="forbid")
        if not rest.nodes:
            return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="ignore")
        extras = gate.schema_for(rest)
        return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="allow", extras_schema=extras)


def _leftover_schema(node: Node, key: object) -> list[Node]:
    """`unevaluatedProperties`, where nothing else could evaluate the key."""
    if node.unevaluated_properties is None:
        return []
    others = reachable([node], Node.in_place)[1:]
    is_covered = any(each.for_key(key) or each.unevaluated_properties for each in others)
    return [] if is_covered else [node.unevaluated_properties]
