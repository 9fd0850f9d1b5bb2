"""Making shapes from nodes, each once and only when it is needed."""

from collections.abc import Iterable

from ..._base.errors import SchemaError
from ..._base.values import EXACT_FLOAT_LIMIT, KIND_ORDER, NUMBER_KINDS, kind_of
from ..._rules.table import RULES, Rule
from ..._tree.blueprint import Blueprint, Purpose
from ..._tree.nodes import Choice, Node, conjuncts, descendants, properties_of, reachable
from ..options import Settings, unknown_name
from .arguments import Arguments
from .arrays import Array
from .base import Place, Shape, Spec
from .deferring import Conditional, Untyped
from .objects import Object
from .single import Single
from .unions import Union

# Several unions over one value multiply. Past this many combinations the rest are checked, but not converted for.
MAX_COMBINATIONS = 256
_MAX_SHAPES = 20_000
_SOURCE_KINDS = (*KIND_ORDER, "opaque", "nonfinite")

RulesByKind = dict[str, tuple[Rule, ...]]


class Plan:
    """One target under one set of options."""

    def __init__(self, blueprint: Blueprint, settings: Settings, purpose: Purpose) -> None:
        self.blueprint = blueprint
        self.settings = settings
        self.purpose = purpose
        self._shapes: dict[Spec, Shape] = {}
        self._rules: dict[tuple[str, frozenset[str]], RulesByKind] = {}
        self.fills_real_defaults = blueprint.defaults is not None and settings.defaults is None
        self.may_waive = not settings.validate or blueprint.build is not None
        self.secret_names = _secret_names(blueprint.root)
        aliases = blueprint.aliases.values()
        self.strict_names = settings.strict_names.union(
            *(k for k in aliases if not settings.strict_names.isdisjoint(k))
        )
        self.strict_names = self.strict_names.union(*(blueprint.aliases.get(name, ()) for name in self.strict_names))

        is_value = purpose == "value"
        start = Spec((), Place("value" if is_value else "arguments", settings.strict))
        self.root = self.shape(
            self.narrowed(start if is_value else start._replace(kinds=frozenset({"object"})), [blueprint.root])
        )
        if not is_value and not self.root.fits("object"):
            raise SchemaError("The schema of a tool's arguments must allow an object; use coerce_value for one value")
        for name in settings.strict_names:
            if not self.has_parameter(name):
                raise ValueError(unknown_name("strict parameter", name, self.declared_keys()))

    def has_parameter(self, name: str) -> bool:
        """By a key that may be sent, or by its name in Python where it has an alias."""
        return self.root.knows(name) or name in self.blueprint.aliases

    def declared_keys(self) -> list[str]:
        """The root's properties, in order, and those of every branch and consequence. A key may be there twice."""
        return [key for key, _ in properties_of(self.root.surroundings)]

    def child(
        self, parent: Shape, nodes: Iterable[Node], position: str, *, strict: bool = False, secret: bool = False
    ) -> Shape:
        outer = parent.spec.place
        place = Place(position, strict or outer.strict, secret or outer.secret, outer.validated)
        return self.shape(self.narrowed(Spec((), place), nodes))

    def narrowed(self, spec: Spec, nodes: Iterable[Node]) -> Spec:
        """The spec with more nodes to satisfy. They come first, being the likeliest to reject a value."""
        added = tuple(node for node in conjuncts(nodes) if not node.is_alias and node not in spec.nodes)
        place, kinds = spec.place, spec.kinds
        for node in added:
            kinds = _narrow_kinds(kinds, node)
            if node.strict or node.secret or node.has_validator:
                flags = place.strict or node.strict, place.secret or node.secret, place.validated or node.has_validator
                place = Place(place.position, *flags)
        return Spec(added + spec.nodes, place, kinds, spec.chosen, spec.set_aside)

    def shape(self, spec: Spec) -> Shape:
        shape = self._shapes.get(spec)
        if shape is None:
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            shape = self._shapes.setdefault(spec, self._make(spec))
        return shape

    def branches_of(self, shape: Shape) -> list[Shape]:
        return shape.branches if isinstance(shape, Union) else [shape]

    def rules_for(self, kind: str, barred: frozenset[str]) -> RulesByKind:
        """The rules that produce a kind, by the kind that they start from."""
        if (kind, barred) not in self._rules:
            enabled = self.settings.rules - barred
            rules = [rule for rule in RULES.values() if rule.name in enabled and kind in rule.targets.split()]
            self._rules[kind, barred] = {
                source: tuple(rule for rule in rules if source in rule.sources.split()) for source in _SOURCE_KINDS
            }
        return self._rules[kind, barred]

    def strict_rules_for(self, kind: str) -> RulesByKind:
        return self.rules_for(kind, self.settings.rules - {"whole_float"})

    def _make(self, spec: Spec) -> Shape:
        specs = [part for each in self._resolve_choices(spec) for part in _split_by_kind(each)]
        if not specs:
            return Shape(self, spec._replace(kinds=frozenset()))
        if specs != [spec]:
            return Union(self, spec, [self.shape(each) for each in dict.fromkeys(specs)])
        conditions = [each for node in spec.nodes for each in node.conditions if each not in spec.set_aside]
        if conditions:
            return Conditional(self, spec, conditions)
        if spec.kinds is None:
            return Untyped(self, spec)
        if "object" in spec.kinds:
            return (Arguments if spec.place.position == "arguments" else Object)(self, spec)
        return (Array if "array" in spec.kinds else Single)(self, spec)

    def _resolve_choices(self, spec: Spec) -> list[Spec]:
        """One spec for each way of picking branches, nested unions flattened."""
        specs = []
        pending = [(spec, 1)]
        while pending:
            current, combinations = pending.pop()
            choices = [each for node in current.nodes for each in node.choices if _is_open(each, current)]
            if not choices or current.kinds == frozenset():
                specs.append(current)
                continue
            choice = choices[0]
            if len(choices) > 1 or len(specs) > 10 * MAX_COMBINATIONS:
                combinations *= max(len(choice.branches), len(specs))
            if _converts_nothing(choice) or (combinations > MAX_COMBINATIONS and current.chosen):
                pending.append((current._replace(set_aside=current.set_aside | {choice}), combinations))
                continue
            current = current._replace(chosen=current.chosen | {choice})
            pending += [(self.narrowed(current, [branch]), combinations) for branch in reversed(choice.branches)]
        return specs


def _is_open(choice: Choice, spec: Spec) -> bool:
    return choice not in spec.chosen and choice not in spec.set_aside


def _converts_nothing(choice: Choice) -> bool:
    """Whether its branches only ask for keys to be present."""
    return bool(choice.branches) and all(vars(branch).keys() == {"required"} for branch in choice.branches)


def _split_by_kind(spec: Spec) -> list[Spec]:
    if spec.kinds is None:
        return [spec]
    groups = [
        spec.kinds & NUMBER_KINDS if kind in NUMBER_KINDS else frozenset({kind})
        for kind in KIND_ORDER
        if kind in spec.kinds
    ]
    return [spec._replace(kinds=group) for group in dict.fromkeys(groups)]


def _narrow_kinds(kinds: frozenset[str] | None, node: Node) -> frozenset[str] | None:
    if node.kinds is not None:
        kinds = node.kinds if kinds is None else kinds & node.kinds
    for constraint in node.constraints:
        if constraint.keyword == "enum":
            implied = set(map(kind_of, constraint.bound))
            # Where only integers are listed, 1.0 becomes 1, unless a type says that floats are welcome.
            has_huge = any(type(each) is int and abs(each) >= EXACT_FLOAT_LIMIT for each in constraint.bound)
            if "number" in implied or has_huge or ("integer" in implied and "number" in (kinds or ())):
                implied |= NUMBER_KINDS
            kinds = frozenset(implied) if kinds is None else kinds & implied
    return kinds


def _secret_names(root: Node) -> frozenset[str]:
    """Keys that are secret anywhere are treated so everywhere, since the wrong branch may be the one reported."""
    if not root.holds_secret:
        return frozenset()
    fields = properties_of(descendants(root))
    return frozenset(key for key, child in fields if any(each.secret for each in reachable([child], Node.in_place)))
