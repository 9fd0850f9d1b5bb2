"""Which branch of a union a value was meant for, where validity alone does not say.

An object is valid for a branch that ignores some of its keys. So `{"path": "a", "force": "false"}` is a valid
`Plain(path)`, although it was meant for `Forced(path, force)`.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import permutations
from typing import Any

from .._base.display import Path
from .._base.limits import MAX_DEPTH, TooDeep
from .._base.values import KIND_ORDER, NUMBER_KINDS, json_key, kind_of
from .._rules.formats import FORMATS
from .nodes import Choice, Node, conjuncts, nodes_below, properties_of, reachable
from .validity import Scan, accepts

# The path of a key that was not sent, and the values that it may have, if an enum lists them.
TellingKey = tuple[Path, Sequence[Any]]


class Contrast:
    """How a rival branch fits a value, compared with another branch. The unions in `decided` are not looked into."""

    is_worse = False  # somewhere it ignores a key that the other declares, or rejects what the other takes
    reads_more = False  # it declares a key that the other ignores
    rejects_more = False  # and it rejects that key's value, which is not null
    lacks_keys = False  # it requires a key that was not sent

    def __init__(
        self, rival: Iterable[Node], other: Iterable[Node], value: Any, scan: Scan, decided: Collection[Choice] = ()
    ) -> None:
        self.telling: list[TellingKey] = []  # each would show that the rival's class is meant
        self._scan, self._decided = scan, decided
        self._compare(rival, other, value, (), False)

    def _compare(self, rival: Iterable[Node], other: Iterable[Node], value: Any, path: Path, is_trusted: bool) -> None:
        if len(path) > MAX_DEPTH:
            raise TooDeep
        kind, decided = kind_of(value), () if path else self._decided
        ours, theirs = self._applied(rival, value, decided), self._applied(other, value, decided)
        # Only a before-validator knows what it takes.
        is_trusted = is_trusted or any(node.validators for node in ours)
        if kind not in ("object", "array"):
            self.is_worse |= not is_trusted and not self._take(ours, value) and self._take(theirs, value)
        elif kind not in kinds_of(ours):
            self.is_worse |= not is_trusted and kind in kinds_of(theirs)
        elif kind == "array":
            for index, item in enumerate(value):
                if not self.is_worse:
                    self._compare(_for_index(ours, index), _for_index(theirs, index), item, (*path, index), is_trusted)
        elif not _records(ours) or _records(ours) != _records(theirs):
            self._compare_objects(ours, theirs, value, path, is_trusted)

    def _compare_objects(self, ours: list[Node], theirs: list[Node], value: Any, path: Path, is_trusted: bool) -> None:
        for key, item in value.items():
            if _declares(ours, key) and _ignores(theirs, key):
                self.reads_more = True
                is_taken = item is None or all(accepts(each, item, self._scan) for each in _for_key(ours, key))
                self.rejects_more |= not is_taken
            elif _ignores(ours, key):
                self.is_worse |= _declares(theirs, key)
            else:
                self._compare(_for_key(ours, key), _for_key(theirs, key), item, (*path, key), is_trusted)
            if self.is_worse:
                return
        self.lacks_keys |= any(key not in value for node in ours for key in node.required)
        if not self.telling and is_class(ours) and is_class(theirs):
            fields = (keys for node in ours for keys in (node.field_keys or {}).values())
            sent = {*value}.union(*(keys for keys in fields if not value.keys().isdisjoint(keys)))  # with their aliases
            self.telling = [((*path, key), _members(ours, key)) for key in own_keys(ours, theirs) if key not in sent]

    def _applied(self, nodes: Iterable[Node], value: Any, decided: Collection[Choice]) -> list[Node]:
        """The nodes, with the branch of each of their unions that is for this value, if only one can be."""

        def step(node: Node) -> list[Node]:
            found = list(node.all_of)
            for choice in (each for each in node.choices if each not in decided):
                branches = [each for each in choice.branches if kind_of(value) in kinds_of(conjuncts([each]))]
                if len(branches) > 1:
                    branches = [each for each in branches if accepts(each, value, self._scan)] or branches
                found += branches if len(branches) == 1 else ()
            return found

        return reachable(nodes, step)

    def _take(self, nodes: list[Node], scalar: Any) -> bool:
        if kind_of(scalar) == "opaque":
            return True
        formats = (FORMATS[node.format] for node in nodes if node.format and isinstance(scalar, str))
        return all(accepts(node, scalar, self._scan) for node in nodes) and all(test(scalar) for test in formats)


def keys_to_choose_by(choice: Choice, value: Any, scan: Scan) -> list[TellingKey]:
    """If the value fits several classes equally, a key for each that would choose it.

    Empty if one of them has no such key, since that class could then never be sent.
    """
    fitting = [each for each in choice.branches if accepts(each, value, scan)]
    contrasts = {(one, other): Contrast([one], [other], value, scan) for one, other in permutations(fitting, 2)}
    worse = {one for (one, _), each in contrasts.items() if each.is_worse}
    tied = [each for pair, each in contrasts.items() if worse.isdisjoint(pair)]
    return [each.telling[0] for each in tied] if all(each.telling for each in tied) else []


def may_fall_back(value: Any, nodes: Iterable[Node], depth: int = 0) -> bool:
    """Whether some object in the value has the required keys of two members of a union, so that either may be built."""
    if not isinstance(value, dict | list) or depth > MAX_DEPTH:
        return False
    nodes = reachable(nodes, Node.in_place)
    for choice in (each for node in nodes for each in node.choices if each.has_rival_objects):
        members = (each for branch in choice.branches if "object" in kinds_of(each := conjuncts([branch])))
        if isinstance(value, list) or sum(_has_required_keys(value, each) for each in members) > 1:
            return True
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return any(may_fall_back(item, nodes_below(nodes, step), depth + 1) for step, item in entries)


def _has_required_keys(entries: dict[str, Any], nodes: list[Node]) -> bool:
    """A before-validator may supply any key."""
    return any(node.validators for node in nodes) or all(key in entries for node in nodes for key in node.required)


def own_keys(nodes: Sequence[Node], others: Sequence[Node]) -> list[str]:
    """The keys that tell one object from another: its tags, and then those that the other does not declare."""
    keys = [key for key in dict(properties_of(nodes)) if _declares(nodes, key)]
    return [key for key in keys if _is_tag(nodes, others, key)] + [key for key in keys if not _declares(others, key)]


def have_required_tag(nodes: Sequence[Node], others: Sequence[Node]) -> bool:
    """Whether no object can be meant for both."""
    return any(_is_tag(nodes, others, key) for node in (*nodes, *others) for key in node.required)


def kinds_of(nodes: Iterable[Node]) -> frozenset[str]:
    """The kinds that the nodes' types allow, with integers and numbers taken for one another."""
    declared = (node.kinds for node in nodes if node.kinds is not None)
    return frozenset(KIND_ORDER).intersection(
        *(each | NUMBER_KINDS if "integer" in each else each for each in declared)
    )


def is_class(nodes: Iterable[Node]) -> bool:
    return any(node.class_id for node in nodes)


def _is_tag(nodes: Sequence[Node], others: Sequence[Node], key: str) -> bool:
    ours, theirs = _members(nodes, key), _members(others, key)
    return bool(ours and theirs) and set(map(json_key, ours)).isdisjoint(map(json_key, theirs))


def _members(nodes: Sequence[Node], key: str) -> Sequence[Any]:
    fields = conjuncts(_for_key(nodes, key))
    enums = (each.bound for node in fields for each in node.constraints if each.keyword == "enum")
    return min(enums, key=len, default=())


def _records(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if node.properties or node.field_keys is not None]


def _for_key(nodes: Sequence[Node], key: object) -> list[Node]:
    return [each for node in nodes for each in node.for_key(key)]


def _for_index(nodes: Sequence[Node], index: int) -> list[Node]:
    return [each for node in nodes if (each := node.for_index(index))]


def _declares(nodes: Sequence[Node], key: object) -> bool:
    is_named = any(node.names_key(key) for node in nodes)
    return is_named and all(each.kinds != frozenset() for each in _for_key(nodes, key))


def _ignores(nodes: Sequence[Node], key: object) -> bool:
    """Whether these describe a record without this key, and not a map whose keys are data."""
    return bool(_records(nodes)) and not _declares(nodes, key) and not any(node.map_values for node in nodes)
