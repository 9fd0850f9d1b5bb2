"""Whether a framework's schema only repeats the one that a function's types give, in whatever dialect or layout."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from itertools import product

from .._base.values import json_key
from .constraints import Constraint
from .nodes import Node, conjuncts, properties_of

# Schemas that all apply to one value.
Conjunction = tuple[Node, ...]

# These are not compared. A schema that has one is taken to demand more.
_INTRICATE = ("conditions", "negated", "contains", "unevaluated_properties", "unevaluated_items")


class Comparison:
    """With `ignores_keys` it does not compare which keys an object requires or forbids."""

    def __init__(self, ignores_keys: bool, ignores_null: bool) -> None:
        self._ignores_keys, self._ignored_kinds = ignores_keys, {"null"} if ignores_null else set()
        # A pair counts as true while it is being compared, so that recursive schemas come to an end.
        self._true: dict[tuple[Node, Conjunction], None] = {}
        self._false: set[tuple[Node, Conjunction]] = set()

    def repeats(self, shown: Node, own: Node, names: Mapping[str, Collection[object]]) -> bool:
        """Whether `shown` takes all that `own` takes, for each of these parameters. It may wrongly say no.

        `names` has each parameter's aliases.
        """
        tops, own_tops = conjuncts([shown]), conjuncts([own])
        for node in tops:
            if (
                node.choices
                or node.constraints
                or node.property_names
                or node.pattern_properties
                or _is_intricate(node)
            ):
                return False
        own_rest = [node.additional for node in own_tops if node.additional and not node.is_closed]
        if own_rest and not all(node.is_closed or self._takes(node.additional, own_rest) for node in tops):
            return False
        required, own_required = ({key for node in each for key in node.required} for each in (tops, own_tops))
        for key, aliases in names.items():
            if key in required and own_required.isdisjoint(aliases) and not self._ignores_keys:
                return False
            if not all(self._takes(child, _children(own_tops, aliases)) for child in _children(tops, [key])):
                return False
        return True

    def _takes(self, shown: Node | None, own: Iterable[Node]) -> bool:
        """Whether `shown` takes every value that all of `own` take."""
        if shown is None:
            return True
        pair = shown, tuple(own)
        if pair in self._true or pair in self._false:
            return pair in self._true
        assumed = len(self._true)
        self._true[pair] = None
        alternatives = _alternatives(pair[1], frozenset())
        if all(kind in self._ignored_kinds or self._takes_kind(shown, nodes, kind) for nodes, kind in alternatives):
            return True
        while len(self._true) > assumed:  # What was found since may have relied on this pair.
            self._true.popitem()
        self._false.add(pair)
        return False

    def _takes_kind(self, shown: Node, own: Conjunction, kind: str | None) -> bool:
        """The same, for an `own` that has no open union, and for its values of one kind. None stands for any."""
        limits = {_limit(each) for node in own for each in node.constraints}
        for node in conjuncts([shown]):
            if _is_intricate(node) or (node.kinds is not None and kind not in node.kinds):
                return False
            if not limits.issuperset(_limit(each) for each in node.constraints if kind is None or kind in each.kinds):
                return False
            if not all(any(self._takes_kind(each, own, kind) for each in choice.branches) for choice in node.choices):
                return False
            if kind in (None, "object") and not self._takes_keys(node, own):
                return False
            if kind in (None, "array") and not self._takes_items(node, own):
                return False
        return True

    def _takes_keys(self, shown: Node, own: Conjunction) -> bool:
        declared = {key for key, _ in properties_of([shown, *own])}
        required = {key for node in own for key in node.required}
        if not (self._ignores_keys or required.issuperset(shown.required)):
            return False
        for key in [*declared, None]:
            children = [] if self._ignores_keys and shown.is_closed and key is None else shown.for_key(key)
            if not all(self._takes(child, (each for node in own for each in node.for_key(key))) for child in children):
                return False
        own_patterns = [(pattern.rust, child) for node in own for pattern, child in node.pattern_properties]
        for pattern, child in shown.pattern_properties:
            if not self._takes(child, (each for rust, each in own_patterns if rust and rust == pattern.rust)):
                return False
        return self._takes(shown.property_names, (node.property_names for node in own if node.property_names))

    def _takes_items(self, shown: Node, own: Conjunction) -> bool:
        count = max(len(node.prefix_items) for node in (shown, *own))
        items = ((shown.for_index(index), [node.for_index(index) for node in own]) for index in range(count + 1))
        return all(self._takes(item, filter(None, others)) for item, others in items)


def _alternatives(nodes: Conjunction, decided: frozenset[object]) -> Iterator[tuple[Conjunction, str | None]]:
    """The nodes with one branch of each of their unions, in every way, once for each kind that they take."""
    nodes = tuple(conjuncts(nodes))
    # A union that only says which alias is required is left open, since many of those would multiply.
    choices = [each for node in nodes for each in node.choices if each not in decided and not each.only_requires_keys]
    if choices:
        for branches in product(*(each.branches for each in choices)):
            yield from _alternatives((*nodes, *branches), decided.union(choices))
        return
    given = [node.kinds for node in nodes if node.kinds is not None]
    yield from ((nodes, kind) for kind in (frozenset.intersection(*given) if given else [None]))


def _children(nodes: Iterable[Node], keys: Collection[object]) -> list[Node]:
    return [child for key, child in properties_of(nodes) if key in keys]


def _limit(constraint: Constraint) -> Hashable:
    is_enum = constraint.keyword == "enum"
    return constraint.keyword, frozenset(map(json_key, constraint.bound)) if is_enum else constraint.bound


def _is_intricate(node: Node) -> bool:
    return any(getattr(node, keyword) for keyword in _INTRICATE)
