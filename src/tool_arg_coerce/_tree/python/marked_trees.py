"""The tree of a Python type: its marked schema as nodes, with the branches of unions kept apart."""

from collections.abc import Hashable
from typing import Any

from ..._base.values import json_key
from ..builder import build_tree
from ..nodes import Choice, Condition, Node, conjuncts, descendants, new_node, properties_of
from .guards import GUARDS
from .json_schemas import MARK


def build_marked_tree(schema: dict[str, Any]) -> Node:
    root = build_tree(schema, _move_marks)
    for node in descendants(root):
        for choice in node.choices:
            _keep_branches_apart(choice)
    return root


def _move_marks(node: Node, keywords: dict[str, Any]) -> None:
    for mark in ("strict", "real", "has_validator", "class_id"):
        if MARK + mark in keywords:
            setattr(node, mark, keywords[MARK + mark])
    if guard := keywords.get(MARK + "guard"):
        node.constraints += (GUARDS[guard],)


def _keep_branches_apart(choice: Choice) -> None:
    """A model ignores unknown keys, so it must not claim a value with a sibling's keys unless its own tag was sent."""
    parts = [conjuncts([branch]) for branch in choice.branches]
    constants = [{key: _constant(child) for key, child in properties_of(each)} for each in parts]
    every_key = {key for own in constants for key in own}
    for index, own in enumerate(constants):
        is_model = any(node.class_id for node in parts[index]) and not any(node.additional for node in parts[index])
        foreign = sorted(every_key - own.keys())
        rivals = [other for other in constants if other and other is not own]
        tags = [key for key, tag in own.items() if tag and all(other.get(key) not in (tag, None) for other in rivals)]
        if not is_model or not foreign or any(tag in node.required for tag in tags for node in parts[index]):
            continue
        fence = new_node(properties={key: new_node(kinds=frozenset()) for key in foreign})
        if tags:
            fence = new_node(conditions=(Condition(new_node(required=(tags[0],)), None, fence),))
        choice.branches[index] = new_node(all_of=(choice.branches[index], fence))


def _constant(field: Node) -> Hashable:
    enums = (each.bound for node in conjuncts([field]) for each in node.constraints if each.keyword == "enum")
    return next((json_key(members[0]) for members in enums if len(members) == 1), None)
