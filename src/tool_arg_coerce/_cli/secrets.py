"""A call's arguments with their secrets replaced, for printing."""

from collections.abc import Mapping
from typing import Any

from .._base.display import SECRET, is_like_a_name
from .._base.values import kind_of
from .._schema.nodes import Node, nodes_below, reachable
from .._tool.tool import Tool

_TELLING_NOTHING = ("null", "boolean", "nonfinite")


def without_secrets(arguments: Any, tool: Tool) -> Any:
    """What is secret in any schema that may describe it is replaced."""
    return _replaced(arguments, tool.top.nodes, tool.secret_names) if _hold_secret(tool.top.nodes) else arguments


def _replaced(value: Any, nodes: list[Node], secret_names: frozenset[str]) -> Any:
    if value is None:
        return None
    is_holder = _hold_secret(nodes)
    # Text in place of an object may spell that object, secret and all.
    if any(node.secret for node in nodes) or (is_holder and isinstance(value, str)):
        return SECRET
    if isinstance(value, list):
        places = (_below(nodes, index) for index in range(len(value)))
        return [
            SECRET if is_holder and not below else _replaced(item, below, secret_names)
            for item, below in zip(value, places, strict=True)
        ]
    if not isinstance(value, Mapping):
        return value
    shown = {}
    for key, item in value.items():
        below = _below(nodes, key)
        is_stray = not (_hold_secret(below) or any(node.names_key(key) for node in nodes))
        # A stray key may be a secret's name misspelt or misplaced, an envelope around it, or a path into it.
        if is_stray and (is_holder or key in secret_names) and kind_of(item) not in _TELLING_NOTHING:
            shown[key if is_like_a_name(key) or key in secret_names else SECRET] = SECRET
        else:
            shown[key] = _replaced(item, below, secret_names)
    return shown


def _below(nodes: list[Node], step: str | int) -> list[Node]:
    """`nodes_below`, with the schemas that apply only to some items, or to the keys that no other schema takes."""
    if isinstance(step, int):
        others = [node.unevaluated_items for node in nodes if not node.for_index(step)]
        others += [node.contains for node in nodes]
    else:
        others = [node.unevaluated_properties for node in nodes if not node.for_key(step)]
    return reachable([*nodes_below(nodes, step), *filter(None, others)], Node.in_place)


def _hold_secret(nodes: list[Node]) -> bool:
    return any(node.holds_secret for node in nodes)
