"""Enforcing the limits and secrets of a schema that a pydantic hook advertises for a Python type.

The hooks are `WithJsonSchema`, `json_schema_extra`, `json_schema_input_type` and `__get_pydantic_json_schema__`.
Naming other types changes nothing: a `timedelta` that is advertised as a number still takes only text, unless a
before-validator reads the number. A value that an advertised limit applies to must also have one of the advertised
types, except that `T | None` always takes null.
"""

import json
from contextlib import suppress
from typing import Any

from .._base.values import NUMBER_KINDS, kind_of
from .._schema.constraints import read_constraint
from .._schema.nodes import Choice, Condition, Node, new_node, reachable


def keep_limits(node: Node) -> None:
    """Replace each advertised schema of a value by the limits that it sets on the value's own type."""
    advertised = [each for each in node.all_of if each.is_advertised]
    node.all_of = tuple(each for each in node.all_of if not each.is_advertised)
    for each in advertised:
        each.is_advertised = False
        if limits := _Limits().of(each, [node]):
            node.all_of += (limits,)
    if not node.all_of:
        del node.all_of  # `vars(node)` has only the keywords that were given.


class _Limits:
    """Copies the limits out of an advertised schema. `own` is always the type's own schemas for the same value."""

    def __init__(self) -> None:
        self._made: dict[tuple[Node, ...], Node | None] = {}

    def of(self, advertised: Node | None, own: list[Node]) -> Node | None:
        """What the advertised schema adds to the type's own, or None if it only names other kinds."""
        if advertised is None or advertised in reachable(own, Node.in_place):
            return None
        kinds = _kinds_of_any(own)
        if kinds is None:  # The type takes any value, so this is the only description.
            return advertised
        key = (advertised, *own)
        if key not in self._made:
            # Either schema may be recursive, so the node is filed before it is filled.
            node = self._made[key] = new_node(holds_secret=advertised.holds_secret, shared=advertised.shared)
            limits = self._restated(advertised, own, kinds)
            if limits.secret:
                node.secret = True
            if not _has_limits(limits):
                self._made[key] = None
            elif "null" in kinds:  # An advertised schema often leaves out the null of `T | None`.
                node.choices = (Choice([limits, new_node(kinds=frozenset({"null"}))], exclusive=False),)
            else:
                node.all_of = (limits,)
        return self._made[key]

    def _restated(self, advertised: Node, own: list[Node], kinds: frozenset[str]) -> Node:
        """The advertised schema, without its demands for kinds that the type does not have."""
        if _is_for_other_kinds(advertised, kinds):
            return _limits_in_text(advertised, kinds)
        constraints = [each for each in advertised.constraints if each.keyword != "form"]
        if "number" in kinds and "integer" in (advertised.kinds or ()) and "number" not in (advertised.kinds or ()):
            constraints += filter(None, [read_constraint("multipleOf", 1)])

        def in_place(node: Node | None) -> Any:
            if node is None or node in reachable(own, Node.in_place):
                return node
            return self._restated(node, own, kinds)

        def choice_of(choice: Choice) -> Choice:
            branches = [each for each in choice.branches if not _is_for_other_kinds(each, kinds)]
            return Choice(list(map(in_place, branches)), choice.exclusive)

        own_nodes = reachable(own, Node.in_place)
        keywords = {
            "kinds": advertised.kinds and advertised.kinds | (NUMBER_KINDS if "integer" in advertised.kinds else set()),
            "constraints": tuple(constraints),
            "all_of": tuple(in_place(each) for each in advertised.all_of if each not in own_nodes),
            "choices": tuple(map(choice_of, advertised.choices)),
            "conditions": tuple(Condition(test, *map(in_place, rest)) for test, *rest in advertised.conditions),
            "negated": advertised.negated,
            "holds_json": advertised.holds_json,
            **(self._of_object(advertised, own_nodes) if "object" in kinds else {}),
            **(self._of_array(advertised, own_nodes) if "array" in kinds else {}),
        }
        node = new_node(**{name: each for name, each in keywords.items() if each})
        if advertised.kinds == frozenset():
            node.kinds = advertised.kinds
        return _with_secrets(node, advertised)

    def _of_object(self, advertised: Node, own: list[Node]) -> dict[str, Any]:
        records = [node for node in own if node.field_keys is not None]
        aliases = {key: keys for node in records for keys in (node.field_keys or {}).values() for key in keys}
        has_only_fields = bool(records) and all(node.additional is None or node.is_closed for node in records)

        def is_taken(key: str) -> bool:
            """Ignore an advertised key that the class lacks. Its value would be lost, or would fill a hidden field."""
            return not has_only_fields or any(key in (node.properties or ()) for node in own)

        properties: dict[str, Node] = {}
        for key, child in (advertised.properties or {}).items():
            for alias in filter(is_taken, aliases.get(key, (key,))):  # An alias must not be a way round a limit.
                limits = self._of_part(child, [each for node in own for each in node.for_key(alias)])
                properties[alias] = limits or properties.get(alias) or Node()
        # An optional field that a whole object's schema leaves out is the program's, unless a validator may fill it.
        if advertised.kinds and advertised.properties and not any(node.validators for node in own):
            taken = {*properties, *(key for node in own for key in node.required)}
            properties |= {key: new_node(kinds=frozenset()) for key, keys in aliases.items() if taken.isdisjoint(keys)}
        rest = [node.additional for node in own if node.additional]
        keeps_keys = advertised.additional or any(map(vars, properties.values()))
        return {
            "properties": properties if keeps_keys else None,
            "required": tuple(filter(is_taken, advertised.required)),
            "additional": advertised.additional if advertised.is_closed else self._of_part(advertised.additional, rest),
            "pattern_properties": tuple(
                (pattern, self.of(child, rest) or Node()) for pattern, child in advertised.pattern_properties
            ),
            "property_names": advertised.property_names,
        }

    def _of_part(self, advertised: Node | None, own: list[Node]) -> Node | None:
        return self.of(advertised, own) if advertised and vars(advertised) else None

    def _of_array(self, advertised: Node, own: list[Node]) -> dict[str, Any]:
        items = [each for node in own for each in (*node.prefix_items, node.items) if each]
        first = [
            self.of(child, [each for node in own if (each := node.for_index(index))])
            for index, child in enumerate(advertised.prefix_items)
        ]
        rest = self._of_part(advertised.items, items)
        return {
            "prefix_items": tuple(each or Node() for each in first) if rest or any(first) else (),
            "items": rest,
            "contains": advertised.contains,
            "contains_range": advertised.contains and advertised.contains_range,
        }


def _is_for_other_kinds(advertised: Node, kinds: frozenset[str]) -> bool:
    """Whether a schema takes none of the type's kinds. Null does not count, since no limit applies to it."""
    wanted = _kinds_of(advertised)
    if wanted and "number" in wanted:  # An enum may write an integer as 1.0.
        wanted |= NUMBER_KINDS
    return bool(wanted and wanted.isdisjoint(kinds - {"null"}))


def _limits_in_text(advertised: Node, kinds: frozenset[str]) -> Node:
    """A schema for other kinds limits the value only by its enum: `["1", "2"]` limits an integer to 1 and 2."""
    enums = (each for node in reachable([advertised], Node.in_place) for each in node.constraints)
    members = []
    for text in (text for each in enums if each.keyword == "enum" for text in each.bound):
        with suppress(ValueError, TypeError):  # A word such as "all" is not a value of the type.
            members += [member for member in [json.loads(text)] if kind_of(member) in kinds]
    return _with_secrets(new_node(constraints=(read_constraint("enum", members),)) if members else Node(), advertised)


def _with_secrets(node: Node, advertised: Node) -> Node:
    """The copy is secret as a whole if the part of the advertised schema that held the secret was left out."""
    if advertised.holds_secret:
        node.holds_secret = True
        if advertised.secret or not any(each.holds_secret for each in (*node.in_place(), *node.within())):
            node.secret = True
    return node


def _has_limits(node: Node) -> bool:
    """Whether a schema says more than which kinds it takes."""
    keywords = {name for each in reachable([node], Node.in_place) for name in vars(each)}
    return node.kinds == frozenset() or not keywords <= {"kinds", "all_of", "choices", "shared"}


def _kinds_of(node: Node) -> frozenset[str] | None:
    """The kinds that a schema allows, by its types, enums and unions. None stands for every kind."""
    enums = (frozenset(map(kind_of, each.bound)) for each in node.constraints if each.keyword == "enum")
    parts = [node.kinds, *enums, *map(_kinds_of, node.all_of), *(_kinds_of_any(each.branches) for each in node.choices)]
    known = [each for each in parts if each is not None]
    return frozenset.intersection(*known) if known else None


def _kinds_of_any(nodes: list[Node]) -> frozenset[str] | None:
    """The kinds that any of the schemas allows."""
    kinds = list(map(_kinds_of, nodes))
    return None if not kinds or None in kinds else frozenset().union(*filter(None, kinds))
