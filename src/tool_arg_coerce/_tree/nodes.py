"""A schema with its dialect and references settled."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .._base.values import ABSENT
from .constraints import Constraint
from .patterns import Pattern


class Choice:
    """`anyOf`, or `oneOf` if exclusive."""

    def __init__(self, branches: list["Node"], exclusive: bool) -> None:
        self.branches = branches
        self.exclusive = exclusive


class Condition(NamedTuple):
    """`if`, `then` and `else`. The dependent keywords are conditions on a key being present."""

    test: "Node"
    then: "Node | None"
    otherwise: "Node | None"


class Node:
    """One schema object. A keyword that it lacks keeps the class's default, so `vars(node)` is what it says."""

    kinds: frozenset[str] | None = None  # "number" comes with "integer"; empty for the schema `false`
    constraints: tuple[Constraint, ...] = ()

    properties: dict[str, "Node"] | None = None
    pattern_properties: tuple[tuple[Pattern, "Node"], ...] = ()
    additional: "Node | None" = None
    unevaluated_properties: "Node | None" = None
    property_names: "Node | None" = None
    required: tuple[str, ...] = ()

    prefix_items: tuple["Node", ...] = ()
    items: "Node | None" = None
    unevaluated_items: "Node | None" = None
    contains: "Node | None" = None
    contains_range: tuple[int, int | None] = (1, None)

    all_of: tuple["Node", ...] = ()  # a reference is one of these
    choices: tuple[Choice, ...] = ()
    conditions: tuple[Condition, ...] = ()
    negated: "Node | None" = None

    default: Any = ABSENT
    is_temporal: bool = False  # its format is a date, a time or a duration
    secret: bool = False
    holds_secret: bool = False
    shared: bool = False  # reached by a reference, so perhaps many times for one value

    # Known only from Python types.
    strict: bool = False
    real: bool = False  # built into a Python object, and so may already be one
    class_id: int = 0  # of the model or dataclass that it becomes
    has_validator: bool = False  # a user's before-validator sees the value, and may take more than the schema shows

    @property
    def is_alias(self) -> bool:
        """Whether it adds nothing to the schemas in `all_of`."""
        return vars(self).keys() <= {"all_of", "default", "shared", "holds_secret"}

    def in_place(self) -> Iterator["Node"]:
        """The schemas that may describe the same value."""
        yield from self.all_of
        for choice in self.choices:
            yield from choice.branches
        for condition in self.conditions:
            yield from filter(None, (condition.test, condition.then, condition.otherwise))

    def within(self) -> Iterator["Node"]:
        """The schemas that describe the value's contents."""
        yield from (self.properties or {}).values()
        yield from (node for _, node in self.pattern_properties)
        yield from self.prefix_items
        yield from filter(
            None, (self.additional, self.unevaluated_properties, self.items, self.unevaluated_items, self.contains)
        )

    def for_key(self, key: object) -> list["Node"]:
        """The schemas that this one gives the value of a key."""
        found = [self.properties[key]] if self.properties and isinstance(key, str) and key in self.properties else []
        if self.pattern_properties and isinstance(key, str):
            found += [node for pattern, node in self.pattern_properties if pattern.search(key)]
        return [self.additional] if not found and self.additional else found

    def names_key(self, key: object) -> bool:
        """Whether this schema speaks of the key in particular, by name or by pattern."""
        if not isinstance(key, str):
            return False
        patterns = (pattern for pattern, _ in self.pattern_properties)
        return key in (self.properties or ()) or key in self.required or any(each.search(key) for each in patterns)

    def for_index(self, index: int) -> "Node | None":
        return self.prefix_items[index] if index < len(self.prefix_items) else self.items


def reachable(roots: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all that `step` leads to from them, each once, nearest first."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for other in step(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def conjuncts(roots: Iterable[Node]) -> list[Node]:
    """The schemas that all apply when the roots do."""
    return reachable(roots, lambda node: node.all_of)


def descendants(*roots: Node) -> list[Node]:
    """Every schema that may describe the value or anything in it."""
    return reachable(roots, lambda node: [*node.in_place(), *node.within()])


def properties_of(nodes: Iterable[Node]) -> list[tuple[str, Node]]:
    return [entry for node in nodes for entry in (node.properties or {}).items()]


def new_node(**keywords: Any) -> Node:
    node = Node()
    vars(node).update(keywords)
    return node
