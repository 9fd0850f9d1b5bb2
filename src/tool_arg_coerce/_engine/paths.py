"""Following the path of a field, such as `rows[].amount`, through a schema."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from .._base.display import EACH, Path, path_key, read_field_path, show
from .._base.values import ABSENT, plain_copy
from .._options import check_names, field_options, readings_of_rename, unknown_name
from .._schema.nodes import Node, descendants, properties_of, reachable

Aliases = Mapping[str, tuple[str, ...]]

_MAX_SUGGESTIONS = 500


class Location(NamedTuple):
    """Every schema that may describe one place in a value. At the top, `aliases` are those of the parameters."""

    nodes: list[Node]
    aliases: Aliases

    def alias_groups(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each field's name in Python, and the keys that it may be sent as."""
        return [*self.aliases.items(), *(each for node in self.nodes for each in (node.field_keys or {}).items())]

    def names_of(self, key: object) -> set[object]:
        """The key with its aliases, and with its name in Python."""
        return {key}.union(*({name, *keys} for name, keys in self.alias_groups() if key == name or key in keys))

    def declares(self, key: object) -> bool:
        return any(node.names_key(name) for name in self.names_of(key) for node in self.nodes)

    def has(self, path: Path) -> bool:
        return self.at(path) is not None

    def at(self, path: Path) -> "Location | None":
        if not path:
            return self
        step, nodes = path[0], self.nodes
        inner = [node.map_values for node in nodes if node.map_values]
        if step == EACH:
            inner += [each for node in nodes for each in (node.items, *node.prefix_items) if each]
            inner += [each for node in nodes for _, each in node.pattern_properties]
            exists = bool(inner) or any("array" in (node.kinds or ()) for node in nodes)
        elif exists := self.declares(step) or step in self.aliases:
            inner = [each for name in self.names_of(step) for node in nodes for each in node.for_key(name)]
        else:  # Any key may be in a map, but beside declared keys an unknown one is likelier to be a slip.
            exists = bool(inner) and not self._keys()
        return location_of(inner).at(path[1:]) if exists else None

    def paths(self) -> Iterator[str]:
        """The paths of the fields inside, nearest first, to suggest in place of a wrong one."""
        found: list[tuple[Path, Location]] = [((), self)]
        for path, location in islice(found, _MAX_SUGGESTIONS):
            steps: Path = (*location._keys(), EACH)
            for step in steps:
                if inner := location.at((step,)):
                    found.append(((*path, step), inner))
                    yield path_key((*path, step), fold=True)

    def check(self, options: Mapping[str, Any]) -> None:
        """Raises ValueError if the options name a field that is not here, or rename a key to no avail."""
        check_names(options, self.has, self.paths())
        self.check_renames(options)

    def check_renames(self, options: Mapping[str, Any], extra: str = "allow") -> None:
        extra, renames = options.get("extra", extra), options.get("rename")
        for sent, name in renames.items() if isinstance(renames, Mapping) else ():
            self._check_rename(sent, name, extra)
        for path, each in field_options(options):
            if location := self.at(path):
                location.check_renames(each, extra)

    def _check_rename(self, sent: str, name: str, extra: str) -> None:
        readings = readings_of_rename(sent, name)
        if EACH in (holder := readings[-1][0]) and not self.has(holder):  # No key is spelt with `[]` in it.
            raise ValueError(
                f"In the option rename: {unknown_name('field', path_key(holder, fold=True), self.paths())}"
            )
        # "where.q" is a path if there is an object `where`, and otherwise one key with a dot in it.
        location, new = [(each, new) for path, _, new in readings if (each := self.at(path))][-1]
        if location.declares(new) or any(key == name for key, _ in properties_of(descendants(*self.nodes))):
            return
        if len(path := read_field_path(new) or ()) > 1 and self.has(path):
            raise ValueError(f"The option rename cannot move {show(sent)} into another object, as {show(name)}")
        is_closed = any(node.is_closed for node in location.nodes)
        # A nested model would ignore the new key, unless a validator reads it.
        is_ignored = location is not self and any(node.class_id and node.ignores_keys for node in location.nodes)
        is_ignored = is_ignored and not any(node.validators for node in descendants(*self.nodes))
        if is_closed or is_ignored or (extra != "allow" and location._keys() and not location.has((EACH,))):
            raise ValueError(f"In the option rename: {unknown_name('key', new, location._keys())}")

    def _keys(self) -> list[str]:
        return list(dict.fromkeys(key for key, _ in properties_of(self.nodes)))


def location_of(nodes: Iterable[Node], aliases: Aliases | None = None) -> Location:
    return Location(reachable(nodes, Node.in_place), aliases or {})


def default_maker(nodes: Iterable[Node]) -> Callable[[], Any] | None:
    """What makes the first default that the nodes have, afresh each time."""
    node = next((node for node in nodes if node.default is not ABSENT or node.make_default), None)
    return None if node is None else node.make_default or partial(plain_copy, node.default)
