"""Whether a framework's schema only repeats the one that a function's types give, in whatever dialect or layout."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._base.values import json_key
from .nodes import Node, properties_of, reachable

# A place is known by the nearest property's name. A full path would differ wherever a recursive `$ref` is written out.
Place = str | None


class _Summary(NamedTuple):
    demands: set[Hashable]
    kinds: dict[Place, set[str]]  # empty where any kind is taken


def repeats(shown: Node, own: Sequence[Node], names: Mapping[str, Collection[object]], ignores_keys: bool) -> bool:
    """Whether `shown` demands no more of each parameter than one of `own` does. `names` has the aliases of each.

    Null is not compared, since frameworks leave it out for an optional parameter. With `ignores_keys`, neither is
    which keys an object requires or forbids.
    """
    tops, own_tops = reachable([shown], Node.in_place), [reachable([each], Node.in_place) for each in own]
    own_demands = {each for node in own_tops[0] for each in _demands_of(node)}
    if any(node.choices or not own_demands.issuperset(_demands_of(node)) for node in tops):
        return False
    required, own_required = ({key for node in each for key in node.required} for each in (tops, own_tops[0]))
    for key, aliases in names.items():
        if key in required and own_required.isdisjoint(aliases) and not ignores_keys:
            return False
        summary = _summary(_children(tops, [key]), ignores_keys)
        if not any(_is_within(summary, _summary(_children(each, aliases), ignores_keys)) for each in own_tops):
            return False
    return True


def _children(nodes: Iterable[Node], keys: Collection[object]) -> list[Node]:
    return [child for key, child in properties_of(nodes) if key in keys]


def _is_within(one: _Summary, other: _Summary) -> bool:
    takes_as_much = (not kinds or set() < other.kinds[place] <= kinds for place, kinds in one.kinds.items())
    return one.demands <= other.demands and all(takes_as_much)


def _demands_of(node: Node) -> Iterator[Hashable]:
    """What one node asks of a value, apart from its kind and its keys."""
    for each in node.constraints:
        yield each.keyword, frozenset(map(json_key, each.bound)) if each.keyword == "enum" else each.bound
    nested = ("conditions", "negated", "contains", "property_names", "pattern_properties", "unevaluated_properties")
    yield from (keyword for keyword in nested if getattr(node, keyword))


def _summary(roots: Iterable[Node], ignores_keys: bool) -> _Summary:
    demands: set[Hashable] = set()
    kinds: dict[Place, set[str]] = defaultdict(set)
    pending: list[tuple[Place, Node]] = [(None, root) for root in roots]
    seen = set(pending)
    for place, node in pending:
        properties = node.properties or {}
        kinds[place] |= (node.kinds or set()) - {"null"}
        demands.update((place, each) for each in _demands_of(node))
        if not ignores_keys:
            demands.update((place, "required", key) for key in node.required)
            demands.update([(place, "closed", frozenset(properties))] if node.is_closed else ())
        unnamed = (each for each in node.within() if each not in properties.values())
        beside = [*node.in_place(), *filter(None, (node.negated, node.property_names)), *unnamed]
        for entry in (*properties.items(), *((place, each) for each in beside)):
            if entry not in seen:
                seen.add(entry)
                pending.append(entry)
    return _Summary(demands, kinds)
