"""Finding the target of a reference within one document. Nothing is ever fetched."""

from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from .._base.display import show
from .dialects import Draft, declared_draft, ignores_ref_siblings

_DATA_KEYWORDS = frozenset({"const", "enum", "default", "examples", "example"})
_NAME_MAPS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions", "defs"}
)
# `$recursiveAnchor` is a dynamic anchor without a name.
RECURSIVE_ANCHOR = ""


class Located(NamedTuple):
    """A subschema, with the base URI and the draft in force around it."""

    schema: Any
    pointer: str
    base: str = ""
    draft: Draft = None

    def entered(self) -> "Located":
        """The same, with its own `$schema` and `$id` applied."""
        if not isinstance(self.schema, dict):
            return self
        draft = declared_draft(self.schema, self.draft)
        identifier = _identifier(self.schema, draft).partition("#")[0]
        return Located(self.schema, self.pointer, _join(self.base, identifier), draft)

    def child(self, schema: Any, *steps: object) -> "Located":
        return Located(schema, "/".join([self.pointer, *map(str, steps)]), self.base, self.draft)


class References:
    """The resources and anchors of a document."""

    def __init__(self, root: Located) -> None:
        self._root = root
        self._resources = {root.entered().base: root}
        self._anchors: dict[tuple[str, str], Located] = {}
        self.dynamic_anchors: dict[str, dict[str, Located]] = {}
        pending = [root]
        while pending:
            pending += self._index(pending.pop())

    def resolve(self, reference: str, base: str) -> Located:
        """Raises ValueError if the document has no such place."""
        address, _, fragment = reference.partition("#")
        found = self._resources.get(_join(base, address))
        if found is None:
            raise ValueError(f"{show(reference, 200)} is in another document, and references are never fetched")
        fragment = unquote(fragment)
        if fragment.startswith("/"):
            # An `$id` moves the base of the pointers inside it, which authors seldom intend, so the root is tried too.
            found = _follow_pointer(found, fragment) or (None if address else _follow_pointer(self._root, fragment))
        elif fragment:
            found = self._anchors.get((_join(base, address), fragment))
        if found is None:
            raise ValueError(f"{show(reference, 200)} points to nothing")
        return found

    def _index(self, place: Located) -> list[Located]:
        schema = place.schema
        if isinstance(schema, list):
            return [place.child(each, index) for index, each in enumerate(schema) if isinstance(each, dict | list)]
        if not isinstance(schema, dict):
            return []
        inner = place.entered()
        self._resources.setdefault(inner.base, place)
        dynamic = RECURSIVE_ANCHOR if schema.get("$recursiveAnchor") is True else schema.get("$dynamicAnchor")
        if isinstance(dynamic, str):
            self.dynamic_anchors.setdefault(inner.base, {})[dynamic] = place
        for name in (schema.get("$anchor"), dynamic, _identifier(schema, inner.draft).partition("#")[2]):
            if name and isinstance(name, str):
                self._anchors.setdefault((inner.base, name), place)
        children = []
        for keyword, value in schema.items():
            if keyword in _NAME_MAPS and isinstance(value, dict):
                children += [inner.child(each, keyword, name) for name, each in value.items()]
            elif keyword not in _DATA_KEYWORDS and isinstance(value, dict | list):
                children.append(inner.child(value, keyword))
        return children


def _identifier(schema: dict[str, Any], draft: Draft) -> str:
    if ignores_ref_siblings(schema, draft):
        return ""
    identifier = schema.get("$id", schema.get("id") if draft is None or draft <= 4 else None)
    return identifier if isinstance(identifier, str) else ""


def _join(base: str, address: str) -> str:
    try:
        return urljoin(base, address) if address else base
    except ValueError:
        return address


def _follow_pointer(place: Located, pointer: str) -> Located | None:
    for step in pointer.split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        parent = place.schema
        if isinstance(parent, list) and step.isdecimal() and int(step) < len(parent):
            place = place.child(parent[int(step)], step)
            continue
        if isinstance(parent, dict) and step not in parent:  # Gemini's SDKs rename `$defs` but not its references
            step = {"$defs": "defs", "defs": "$defs"}.get(step, step)
        if not isinstance(parent, dict) or step not in parent:
            return None
        place = place.entered().child(parent[step], step)
    return place
