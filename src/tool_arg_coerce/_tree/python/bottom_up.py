"""Building the models of a deep value from the inside out.

Pydantic tries every branch of an untagged union at every level, which takes exponential time. The tree already knows
which branch fits, and an instance that is handed to pydantic is not looked into again.
"""

from collections.abc import Callable, Mapping
from typing import Any

from ..._base.display import Path
from ..nodes import Node
from ..verdicts import Scan, accepts

# By `Node.class_id`.
Constructors = Mapping[int, Callable[[Any, Path], Any]]


def with_instances(value: Any, nodes: list[Node], constructors: Constructors, scan: Scan, path: Path = ()) -> Any:
    if type(value) not in (dict, list) or not nodes:
        return value
    applied = list(nodes)
    for node in applied:
        applied += node.all_of
        for choice in node.choices:
            applied += [branch for branch in choice.branches if accepts(branch, value, scan)][:1]
    if type(value) is list:
        items = []
        for index, item in enumerate(value):
            below = [each for node in applied if (each := node.for_index(index))]
            items.append(with_instances(item, below, constructors, scan, (*path, index)))
        return items
    entries = {}
    for key, item in value.items():
        below = [each for node in applied for each in node.for_key(key)]
        entries[key] = with_instances(item, below, constructors, scan, (*path, key))
    construct = next((constructors[node.class_id] for node in applied if node.class_id in constructors), None)
    return construct(entries, path) if construct else entries
