"""Whether one schema demands more than another, whatever dialect or layout each was written in."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from .._base.values import json_key
from .nodes import Node

# A place is known by the nearest property's name. A full path would differ wherever a recursive `$ref` is written out.
Place = str | None


def demands_more(one: Iterable[Node], other: Iterable[Node], ignores_keys: bool = False) -> bool:
    """Whether `one` has a limit that `other` lacks, or takes fewer kinds of value somewhere.

    Null is not compared, since frameworks leave it out of the schema of an optional parameter. With `ignores_keys`,
    neither is which keys an object requires or forbids.
    """
    (demands, kinds), (known, known_kinds) = _summary(one, ignores_keys), _summary(other, ignores_keys)
    is_narrower = any(own and not own >= (known_kinds[place] or {"anything"}) for place, own in kinds.items())
    return is_narrower or not demands <= known


def demands_of(node: Node, ignores_keys: bool) -> Iterator[Hashable]:
    """What one node asks of a value, apart from its kind."""
    for each in node.constraints:
        yield each.keyword, frozenset(map(json_key, each.bound)) if each.keyword == "enum" else each.bound
    nested = ("conditions", "negated", "contains", "property_names", "pattern_properties", "unevaluated_properties")
    yield from (keyword for keyword in nested if getattr(node, keyword))
    if not ignores_keys:
        yield from (("required", key) for key in node.required)


def _summary(roots: Iterable[Node], ignores_keys: bool) -> tuple[set[Hashable], dict[Place, set[str]]]:
    demands: set[Hashable] = set()
    kinds: dict[Place, set[str]] = defaultdict(set)
    pending: list[tuple[Place, Node]] = [(None, root) for root in roots]
    seen = set(pending)
    for place, node in pending:
        kinds[place] |= (node.kinds or set()) - {"null"}
        demands.update((place, each) for each in demands_of(node, ignores_keys))
        properties = node.properties or {}
        if node.is_closed and not ignores_keys:
            demands.add((place, "closed", frozenset(properties)))
        unnamed = (each for each in node.within() if each not in properties.values())
        beside = [*node.in_place(), *filter(None, (node.negated, node.property_names)), *unnamed]
        for entry in (*properties.items(), *((place, each) for each in beside)):
            if entry not in seen:
                seen.add(entry)
                pending.append(entry)
    return demands, kinds
