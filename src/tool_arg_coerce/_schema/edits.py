"""Edited copies of an object's schema, used to make a tool's schema and its Python types agree on the keys."""

from collections.abc import Collection

from .builder import build_tree
from .nodes import Node, new_node


def with_keys_hidden(root: Node, hidden: Collection[str], closes: bool) -> Node:
    """A copy of an object's schema that refuses these keys. With `closes` it refuses all undeclared ones."""
    copy = new_node(**vars(root))
    copy.all_of = tuple(with_keys_hidden(each, hidden, closes) for each in root.all_of)
    if root.properties is not None:
        copy.properties = {key: each for key, each in root.properties.items() if key not in hidden}
        copy.required = tuple(key for key in root.required if key not in hidden)
        if closes:
            copy.additional = build_tree(False)
        elif hidden:
            copy.all_of += (build_tree({"propertyNames": {"not": {"enum": sorted(hidden)}}}),)
    return copy


def with_any_key(root: Node, keys: Collection[str]) -> Node:
    """A copy that declares these keys, and lets every other key through too."""
    any_value = new_node(all_of=(Node(),))
    declaring = new_node(properties=dict.fromkeys(keys, any_value), additional=any_value)
    return new_node(all_of=(root, declaring), holds_secret=root.holds_secret)


def with_secrets(root: Node, keys: Collection[str], is_all_secret: bool) -> Node:
    named = {key: new_node(secret=True, holds_secret=True) for key in keys}
    marks = new_node(holds_secret=True, secret=is_all_secret, properties=named or None)
    return new_node(all_of=(root, marks), holds_secret=True)
