"""Making shapes from nodes, each once and only when it is needed."""

from collections.abc import Collection, Iterable
from functools import reduce
from typing import Any

from ..._base.display import EACH, Path
from ..._base.errors import SchemaError
from ..._base.records import RawCoercion
from ..._base.values import EXACT_FLOAT_LIMIT, KIND_ORDER, NUMBER_KINDS, kind_of
from ..._rules.scalars import asks_for_default, names_a_write
from ..._rules.table import Rule
from ..._schema.nodes import Choice, Node, conjuncts, descendants, properties_of, reachable
from ..._schema.targets import Blueprint, Purpose
from ..paths import default_maker, location_of
from ..settings import Settings, touches_valid_input
from .arguments import CallObject
from .arrays import Array
from .base import Place, Shape, Spec
from .deferring import Anything, Conditional
from .objects import Object
from .single import Single
from .unions import Union

# Several unions over one value multiply. Past this many combinations the rest are checked, but not converted for.
MAX_COMBINATIONS = 256
_MAX_SHAPES = 20_000


class Plan:
    """One target under one set of options. `is_hosted` says that a framework or a user's model builds the values."""

    def __init__(self, blueprint: Blueprint, settings: Settings, purpose: Purpose, is_hosted: bool) -> None:
        self.blueprint = blueprint
        self.purpose = purpose
        self.is_hosted = is_hosted
        self._shapes: dict[Spec, Shape] = {}
        self.infers_name = "tool_name" in settings.rules
        self.top = location_of([blueprint.root], blueprint.aliases)
        self.has_checked_names = False  # every name in the options is known to be the target's
        self.secret_names = _secret_names(blueprint.root)
        self.fills_real_defaults = blueprint.defaults is not None and settings.defaults is None

        # An option on any one field can rule out a short cut for the whole call, so all of them are gathered here.
        overrides = list(settings.own)
        for node in descendants(blueprint.root):
            for options in node.options:
                overrides.append(settings.override_for(options))
                location_of([node]).check(options)
        anywhere = [options for override in overrides for options in override.options_within()]
        self.may_waive = blueprint.build is not None or not all(each.get("validate", True) for each in anywhere)
        self.touches_valid_input = any(map(touches_valid_input, anywhere))
        self.refuses = any(each.get("refuse") for each in anywhere)
        self.has_custom_rules = any(isinstance(rule, Rule) for each in anywhere for rule in each["rules"])

        is_value = purpose == "value"
        start = Spec((), Place("value" if is_value else "arguments", settings, loses_keys=is_hosted))
        self.root = self.shape(
            self.narrowed(start if is_value else start._replace(kinds=frozenset({"object"})), [blueprint.root])
        )
        if not is_value and not self.root.fits("object"):
            raise SchemaError("The schema of a tool's arguments must allow an object; use coerce_value for one value")

    def filled_keys(self, records: Iterable[RawCoercion]) -> list[Any]:
        """The keys that hold a Python target's own defaults, which are real values already."""
        filled = (path for path, rule, *_ in records if rule == "defaults") if self.fills_real_defaults else ()
        return [path[0] for path in filled if len(path) == 1]

    def writes(self, called: str | None) -> bool:
        """Whether the tool changes or removes something, by its annotations or else by one of its names."""
        hints = self.blueprint.hints
        if hints.is_destructive or hints.is_read_only is not None:
            return hints.is_destructive or not hints.is_read_only
        return any(names_a_write(name) for name in (called, self.blueprint.name) if name)

    def declared_keys(self) -> list[str]:
        """The root's properties, in order, and those of every branch and consequence."""
        return list(dict.fromkeys(key for key, _ in properties_of(self.root.surroundings)))

    def would_omit(self, path: Path, word: str | None) -> bool:
        """Whether the default at this path lets `omit_null` drop null, or a word such as "none"."""
        location = self.top.at(tuple(EACH if isinstance(step, int) else step for step in path))
        nodes = location.nodes if location else []
        in_signature = (self.blueprint.defaults or {}).get(str(path[0])) if len(path) == 1 else None
        make_default = in_signature or default_maker(nodes)
        is_array = any("array" in (node.kinds or ()) for node in nodes)
        return make_default is None or asks_for_default(word, make_default, is_array)

    def kinds_of(self, key: str) -> frozenset[str]:
        """The kinds of value, null apart, that a top-level key takes."""
        objects = (each for each in self.root.branches if isinstance(each, Object))
        shapes = [branch for each in objects for branch in each.child(key).branches]
        return frozenset(kind for kind in KIND_ORDER if kind != "null" and any(each.fits(kind) for each in shapes))

    def child(
        self,
        parent: Shape,
        nodes: Iterable[Node],
        position: str,
        *,
        steps: Collection[object] = (),
        secret: bool = False,
    ) -> Shape:
        """The shape of an item, or of a key. `steps` are the ways in which the path of a field may spell the key."""
        outer = parent.spec.place
        settings = outer.settings.within([EACH] if position == "item" else steps)
        if parent.secret and (position == "item" or EACH in steps):  # What one branch keeps secret, all must.
            rest = (node.items if position == "item" else node.additional for node in parent.surroundings)
            secret = secret or any(node.secret for node in reachable(filter(None, rest), Node.in_place))
        place = outer._replace(position=position, settings=settings, secret=secret or outer.secret)
        return self.shape(self.narrowed(Spec((), place), nodes))

    def narrowed(self, spec: Spec, nodes: Iterable[Node]) -> Spec:
        """The spec with more nodes to satisfy. The new ones are put first, as the likeliest to reject a value."""
        added = tuple(node for node in conjuncts(nodes) if not node.only_refers and node not in spec.nodes)
        place, kinds = spec.place, spec.kinds
        for node in added:
            kinds = _narrow_kinds(kinds, node)
            if node.options or node.strict or node.secret or node.validators or node.class_id or node.loses_keys:
                place = place._replace(
                    settings=reduce(Settings.annotated, node.options, place.settings),
                    strict=place.strict or node.strict,
                    secret=place.secret or node.secret,
                    validated=place.validated or bool(node.validators),
                    loses_keys=place.loses_keys or node.loses_keys or bool(node.class_id),
                )
        return Spec(added + spec.nodes, place, kinds, spec.chosen, spec.set_aside)

    def shape(self, spec: Spec) -> Shape:
        shape = self._shapes.get(spec)
        if shape is None:
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            shape = self._shapes.setdefault(spec, self._make(spec))
        return shape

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
            return Anything(self, spec)
        if "object" in spec.kinds:
            return (CallObject if spec.place.position == "arguments" else Object)(self, spec)
        return (Array if "array" in spec.kinds else Single)(self, spec)

    def _resolve_choices(self, spec: Spec) -> list[Spec]:
        """One spec for each way of picking a branch of every union over this value.

        Each step takes a spec's first open union, and replaces the spec by one for each branch. A branch may bring
        unions of its own, so those specs go back on the stack. A union is set aside, to be checked but not converted
        for, if its branches only require keys, or if the combinations have grown too many.
        """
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
            if choice.only_requires_keys or (combinations > MAX_COMBINATIONS and current.chosen):
                pending.append((current._replace(set_aside=current.set_aside | {choice}), combinations))
                continue
            current = current._replace(chosen=current.chosen | {choice})
            pending += [(self.narrowed(current, [branch]), combinations) for branch in reversed(choice.branches)]
        return specs


def _is_open(choice: Choice, spec: Spec) -> bool:
    return choice not in spec.chosen and choice not in spec.set_aside


def _split_by_kind(spec: Spec) -> list[Spec]:
    """One spec for each kind of a `type` such as `["string", "null"]`. Integers and numbers stay together."""
    if spec.kinds is None:
        return [spec]
    groups = [
        spec.kinds & NUMBER_KINDS if kind in NUMBER_KINDS else frozenset({kind})
        for kind in KIND_ORDER
        if kind in spec.kinds
    ]
    return [spec._replace(kinds=group) for group in dict.fromkeys(groups)]


def _narrow_kinds(kinds: frozenset[str] | None, node: Node) -> frozenset[str] | None:
    """Those of the kinds that the node's `type` and `enum` allow. None stands for every kind."""
    if node.kinds is not None:
        kinds = node.kinds if kinds is None else kinds & node.kinds
    for constraint in node.constraints:
        if constraint.keyword == "enum":
            implied = set(map(kind_of, constraint.bound))
            # An enum of integers wants an integer, so 1.0 becomes 1; but not if its `type` is number, or if a member
            # is too large for a float to be converted exactly.
            has_huge = any(type(each) is int and abs(each) >= EXACT_FLOAT_LIMIT for each in constraint.bound)
            if "number" in implied or has_huge or ("integer" in implied and "number" in (kinds or ())):
                implied |= NUMBER_KINDS
            kinds = frozenset(implied) if kinds is None else kinds & implied
    return kinds


def _secret_names(root: Node) -> frozenset[str]:
    """A key that is secret anywhere is so everywhere: a problem may come from a branch that does not mark it."""
    if not root.holds_secret:
        return frozenset()
    fields = properties_of(descendants(root))
    return frozenset(key for key, child in fields if any(each.secret for each in reachable([child], Node.in_place)))
