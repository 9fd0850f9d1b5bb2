"""A schema in one dialect, with its references resolved."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from .._base.values import ABSENT
from .constraints import Constraint
from .patterns import Pattern


class Choice:
    """`anyOf`, or `oneOf` if exclusive."""

    def __init__(self, branches: list["Node"], exclusive: bool) -> None:
        self.branches = branches
        self.exclusive = exclusive
        self.has_rival_objects = False  # of Python types: if one refuses an object, pydantic may build another of it
        # For each pair of Python classes that one value may fit equally: the keys of which any one decides.
        self.deciding_keys: tuple[frozenset[str], ...] = ()

    def may_tie(self, value: Any) -> bool:
        """A quick test, which may wrongly say yes."""
        if isinstance(value, dict):
            return any(keys.isdisjoint(value) for keys in self.deciding_keys)
        return isinstance(value, list) and not all(self.deciding_keys)

    @property
    def only_requires_keys(self) -> bool:
        """Whether the branches say nothing but which keys must be present."""
        return bool(self.branches) and all(vars(branch).keys() == {"required"} for branch in self.branches)


class Condition(NamedTuple):
    """`if`, `then` and `else`. The dependent keywords are conditions on a key being present."""

    test: "Node"
    then: "Node | None"
    otherwise: "Node | None"


class Node:
    """One schema object. A keyword that it lacks keeps the class's default, so `vars(node)` has just those given."""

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
    format: str | None = None  # only those that `_rules.formats` can test
    holds_json: bool = False  # a string whose `contentMediaType` is JSON
    secret: bool = False
    holds_secret: bool = False
    shared: bool = False  # reached by a reference, so perhaps many times for one value

    # Known only from Python types.
    strict: bool = False
    real: bool = False  # built into a Python object, and so may already be one
    class_id: int = 0  # of the model or dataclass that it becomes
    # The ids of a user's before, wrap and plain validators, outermost first. They may take more than the schema shows.
    validators: tuple[int, ...] = ()
    # Of a union's branch: the id of the `choices` of each core schema that it is a member of, and its position there.
    member_of: tuple[tuple[int, int], ...] = ()
    is_fence: bool = False  # it only forbids the keys of a model's rivals, and so declares none
    is_ordered: bool = False  # of a union's branch: the user has asked for the first that fits
    is_advertised: bool = False  # a hook such as `WithJsonSchema` wrote it, and only its limits are to be kept
    field_keys: dict[str, tuple[str, ...]] | None = None  # of a class: each field's name, and the keys it is read from
    hidden_keys: tuple[
        str, ...
    ] = ()  # the keys of fields that the schema does not show, which only the program may fill
    has_own_init: bool = False  # the class's `__init__` runs its validators, so a trial cannot watch them
    ignores_keys: bool = False  # the class ignores all other keys
    loses_keys: bool = False  # the tool gets pydantic's output for this value, so even a TypedDict in it ignores keys
    options: tuple[Mapping[str, Any], ...] = ()  # of its `Coerce` annotations, the outermost first
    shows_all_keys: bool = False  # a user's discriminator function sees the object, and may read any key
    make_default: Callable[[], Any] | None = None  # for a default that the schema cannot show, such as a factory's

    @property
    def is_temporal(self) -> bool:
        return self.format in ("date", "date-time", "time", "duration")

    @property
    def is_closed(self) -> bool:
        """Whether undeclared keys are forbidden."""
        return self.additional is not None and self.additional.kinds == frozenset()

    @property
    def invites_keys(self) -> bool:
        """Whether the schema says outright that it takes undeclared keys."""
        return any(each and each.kinds != frozenset() for each in (self.additional, self.unevaluated_properties))

    @property
    def map_values(self) -> "Node | None":
        """The schema of the values, if this is a map such as `dict[str, int]`."""
        return self.additional if self.additional and vars(self.additional) and not self.is_closed else None

    @property
    def has_second_alias(self) -> bool:
        """Whether one of a class's fields may be sent under several keys."""
        return any(len(keys) > 1 for keys in (self.field_keys or {}).values())

    @property
    def has_lax_options(self) -> bool:
        """Whether a `Coerce` gives it any option but `strict=True`."""
        return any(each != {"strict": True} for each in self.options)

    @property
    def only_refers(self) -> bool:
        """Whether the node only points to the schemas in `all_of`, as a bare `$ref` does."""
        return vars(self).keys() <= {"all_of", "default", "make_default", "shared", "holds_secret", "member_of"}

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


def nodes_below(nodes: Iterable[Node], step: object) -> list[Node]:
    """Every schema that may describe the item at a key or an index."""
    found = ([node.for_index(step)] if isinstance(step, int) else node.for_key(step) for node in nodes)
    return reachable((node for each in found for node in each if node), Node.in_place)


def nodes_at(root: Node, path: Iterable[object]) -> Iterator[list[Node]]:
    """Every schema that may describe the whole value, and then those for each step of a path into it."""
    return accumulate(path, nodes_below, initial=reachable([root], Node.in_place))


def properties_of(nodes: Iterable[Node]) -> list[tuple[str, Node]]:
    return [entry for node in nodes for entry in (node.properties or {}).items()]


def new_node(**keywords: Any) -> Node:
    node = Node()
    vars(node).update(keywords)
    return node
