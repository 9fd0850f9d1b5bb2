"""JSON Schema's own verdict on a value, for the subtrees that pydantic-core cannot judge exactly."""

from collections.abc import Callable
from typing import Any

from .._base.limits import MAX_DEPTH, TooDeep
from .._base.values import KIND_OF_TYPE, is_whole_float, kind_of
from .nodes import Choice, Node


class Scan:
    """What is remembered while one call is checked."""

    # Set on meeting a valid value that coercion may still touch: 4.0 for an integer, a tuple for an array, a key that
    # a model would ignore, or an object that may fit two models equally.
    untidy = False
    # Set on meeting a valid key that may yet be refused, as one that would be lost or that a model must not send.
    met_undeclared_key = False
    # Gives a verdict in place of the schema's, or None to leave it to the schema.
    overrule: Callable[[Node, Any], bool | None] | None = None

    def __init__(self) -> None:
        # Keyed by id(), so each entry also keeps its value alive.
        self.memo: dict[tuple[object, int], tuple[Any, Any]] = {}


def accepts(node: Node, value: Any, scan: Scan, depth: int = 0) -> bool:
    if scan.overrule and (verdict := scan.overrule(node, value)) is not None:
        return verdict
    kind = KIND_OF_TYPE.get(type(value))
    if kind is None:
        kind = kind_of(value)
        if kind != "number" or (is_whole_float(value) and (node.constraints or "number" not in (node.kinds or ()))):
            scan.untidy = True
    kinds = node.kinds
    if kinds is not None and kind not in kinds and not ("integer" in kinds and is_whole_float(value)):
        return False
    for constraint in node.constraints:
        if kind in constraint.kinds and not constraint.holds(value):
            return False
    if node.shared and (known := scan.memo.get((node, id(value)))):
        return bool(known[1])
    if kind == "object":
        verdict = _accepts_object(node, value, scan, depth + 1)
    else:
        verdict = kind != "array" or _accepts_array(node, value, scan, depth + 1)
    if verdict and (node.all_of or node.choices or node.conditions or node.negated):
        verdict = _accepts_in_place(node, value, scan, depth)
    if verdict and (node.unevaluated_properties or node.unevaluated_items):
        verdict = not rejected_leftovers(node, value, scan, depth)
    if node.shared:
        scan.memo[node, id(value)] = value, verdict
    return verdict


def count_branches(choice: Choice, value: Any, scan: Scan, depth: int = 0) -> int:
    """How many branches accept the value, counted only as far as the verdict needs."""
    count = 0
    for branch in choice.branches:
        count += accepts(branch, value, scan, depth)
        if count > choice.exclusive:
            break
    return count


def contains_enough(node: Node, items: Any, scan: Scan, depth: int = 0) -> bool:
    least, most = node.contains_range
    count = len(_contained(node, items, scan, depth))
    return least <= count and (most is None or count <= most)


def rejected_leftovers(node: Node, value: Any, scan: Scan, depth: int = 0) -> list[Any]:
    """The keys or positions that nothing else evaluates, and that `unevaluated*` rejects."""
    kind = kind_of(value)
    leftover = node.unevaluated_properties if kind == "object" else node.unevaluated_items if kind == "array" else None
    if leftover is None:
        return []
    steps = list(value if kind == "object" else range(len(value)))
    evaluated: set[Any] = set()
    applied = [node]
    for current in applied:
        if current is not node and (current.unevaluated_properties if kind == "object" else current.unevaluated_items):
            return []
        evaluated.update(filter(current.for_key if kind == "object" else current.for_index, steps))
        if kind == "array":
            evaluated.update(_contained(current, value, scan, depth + 1))
        applied += [other for other in _applied_in_place(current, value, scan, depth) if other not in applied]
    return [step for step in steps if step not in evaluated and not accepts(leftover, value[step], scan, depth + 1)]


def _accepts_object(node: Node, entries: Any, scan: Scan, depth: int) -> bool:
    if depth > MAX_DEPTH:
        raise TooDeep
    for key in node.required:
        if key not in entries:
            return False
    if node.pattern_properties:
        for key, value in entries.items():
            for child in node.for_key(key):
                if not accepts(child, value, scan, depth):
                    return False
    elif node.properties or node.additional:
        properties = node.properties or {}
        for key, value in entries.items():
            only = properties.get(key, node.additional)
            if only is not None and not accepts(only, value, scan, depth):
                return False
    if node.properties is not None and not entries.keys() <= node.properties.keys() and not node.is_fence:
        scan.untidy |= node.ignores_keys
        # Even where such keys are invited, another branch of a union may declare one.
        scan.met_undeclared_key |= node.additional is None or bool(node.hidden_keys or node.properties)
    names = node.property_names
    return names is None or all(accepts(names, key, scan, depth) for key in entries if isinstance(key, str))


def _accepts_array(node: Node, items: Any, scan: Scan, depth: int) -> bool:
    if depth > MAX_DEPTH:
        raise TooDeep
    if node.items or node.prefix_items:
        for index, item in enumerate(items):
            child = node.for_index(index)
            if child is not None and not accepts(child, item, scan, depth):
                return False
    return node.contains is None or contains_enough(node, items, scan, depth)


def _accepts_in_place(node: Node, value: Any, scan: Scan, depth: int) -> bool:
    for other in node.all_of:
        if not accepts(other, value, scan, depth):
            return False
    for choice in node.choices:
        if count_branches(choice, value, scan, depth) != 1:
            return False
        if choice.deciding_keys and choice.may_tie(value):
            scan.untidy = True
    for condition in node.conditions:
        consequence = condition.then if accepts(condition.test, value, scan, depth) else condition.otherwise
        if consequence is not None and not accepts(consequence, value, scan, depth):
            return False
    return node.negated is None or not accepts(node.negated, value, scan, depth)


def _contained(node: Node, items: Any, scan: Scan, depth: int) -> list[int]:
    wanted = node.contains
    return [] if wanted is None else [index for index, item in enumerate(items) if accepts(wanted, item, scan, depth)]


def _applied_in_place(node: Node, value: Any, scan: Scan, depth: int) -> list[Node]:
    applied = list(node.all_of)
    for choice in node.choices:
        applied += [branch for branch in choice.branches if accepts(branch, value, scan, depth)]
    for condition in node.conditions:
        holds = accepts(condition.test, value, scan, depth)
        applied += filter(None, (condition.test, condition.then) if holds else (condition.otherwise,))
    return applied
