"""A JSON Schema turned into nodes."""

from collections.abc import Callable
from typing import Any

from .._base.display import shorten, show
from .._base.errors import SchemaError
from .._base.lazy import lazy_pattern
from .._base.limits import DEPTH_LIMIT, MAX_DEPTH, TooDeep
from .._rules.formats import FORMATS
from .constraints import CONSTRAINT_KEYWORDS, read_constraint, read_count
from .dialects import modernise, read_kinds
from .nodes import Choice, Condition, Node, descendants, new_node, reachable
from .patterns import compile_pattern
from .references import RECURSIVE_ANCHOR, Located, References

# The dynamic anchors in force, outermost first: each name with the base URI of the resource that gives it.
Scope = tuple[tuple[str, str], ...]
# Adds to a node what only Python types can say.
Annotate = Callable[[Node, dict[str, Any]], None]

_BARE_KEYWORDS = frozenset({"type", "title", "description"})
_JSON_MEDIA_TYPE = lazy_pattern(r"(?i)(?:application|text)/(?:[\w.-]+\+)?json\s*(?:;|$)")
_SECRET_MARK = lazy_pattern("'writeOnly': True|'format': 'password'")
_SINGLE_SCHEMAS = {
    "additionalProperties": "additional",
    "unevaluatedProperties": "unevaluated_properties",
    "propertyNames": "property_names",
    "items": "items",
    "unevaluatedItems": "unevaluated_items",
    "contains": "contains",
    "not": "negated",
}


def build_tree(schema: Any, annotate: Annotate | None = None) -> Node:
    """Raises SchemaError, naming the place, for a schema that cannot be used."""
    return _Builder(Located(schema, "#"), annotate).build()


class _Builder:
    def __init__(self, root: Located, annotate: Annotate | None) -> None:
        self._root = root
        self._annotate = annotate
        self._references = References(root)
        self._nodes: dict[tuple[int, Scope], Node] = {}
        self._bare: dict[str, Node] = {}
        self._pointers: dict[Node, str] = {}
        # A work list, so that a long chain of references cannot exhaust the stack.
        self._pending: list[tuple[Node, Located, Scope]] = []

    def build(self) -> Node:
        root = self._node(self._root, ())
        while self._pending:
            self._fill(*self._pending.pop())
        self._refuse_cycles()
        _mark_secret_holders(root)
        return root

    def _node(self, place: Located, scope: Scope) -> Node:
        if isinstance(place.schema, bool):
            return Node() if place.schema else new_node(kinds=frozenset())
        if not isinstance(place.schema, dict):
            raise _error(place.pointer, f"a schema is an object or a boolean, not {show(place.schema)}")
        # Most properties have just a type. Those with the same one share a node, and so all that is compiled from it.
        is_bare = place.schema.keys() <= _BARE_KEYWORDS and isinstance(place.schema.get("type"), str)
        if is_bare and (node := self._bare.get(place.schema["type"])):
            return node
        place = place.entered()
        anchors = self._references.dynamic_anchors.get(place.base, ())
        scope += tuple((name, place.base) for name in anchors if name not in dict(scope))
        node = self._nodes.get((id(place.schema), scope))
        if node is None:
            node = self._nodes[id(place.schema), scope] = Node()
            self._pointers[node] = place.pointer
            self._pending.append((node, place, scope))
            if is_bare:
                self._bare[place.schema["type"]] = node
        else:
            node.shared = True
        return node

    def _fill(self, node: Node, place: Located, scope: Scope) -> None:
        keywords = modernise(place.schema, place.draft)
        if "default" in keywords:
            node.default = keywords["default"]
        if keywords.get("writeOnly") is True or keywords.get("format") == "password":
            node.secret = True
        # The schema of a string's content is not read, and may refer to any secret in the tool's schema.
        if "contentSchema" in keywords and _SECRET_MARK.search(repr(self._root.schema)):
            node.secret = True
        if str(keywords.get("format")) in FORMATS:
            node.format = keywords["format"]
        if keywords.get("nullable") is True:
            node.choices = (Choice([Node(), new_node(kinds=frozenset({"null"}))], exclusive=False),)
            node = node.choices[0].branches[0]
        for keyword in (each for each in keywords if not str(each).startswith("x-")):
            try:
                self._read_keyword(node, keyword, keywords, place, scope)
            except (ValueError, TooDeep) as error:
                raise _error(f"{place.pointer}/{keyword}", str(error) or f"must have {DEPTH_LIMIT}") from None
        if self._annotate:
            self._annotate(node, keywords)

    def _read_keyword(self, node: Node, keyword: str, keywords: dict[str, Any], place: Located, scope: Scope) -> None:
        def child(schema: Any, *steps: object) -> Node:
            return self._node(place.child(schema, keyword, *steps), scope)

        def children() -> list[Node]:
            return [child(each, index) for index, each in enumerate(_typed(value, list))]

        def sibling(name: str) -> Node | None:
            return self._node(place.child(keywords[name], name), scope) if name in keywords else None

        value = keywords[keyword]
        if keyword == "type":
            if (kinds := read_kinds(value)) is not None:
                node.kinds = kinds
        elif keyword in CONSTRAINT_KEYWORDS:
            if constraint := read_constraint(keyword, value):
                node.constraints += (constraint,)
        elif keyword in _SINGLE_SCHEMAS:
            setattr(node, _SINGLE_SCHEMAS[keyword], child(value))
        elif keyword == "properties":
            node.properties = {_typed(key, str): child(each, key) for key, each in _typed(value, dict).items()}
        elif keyword == "patternProperties":
            pairs = _typed(value, dict).items()
            node.pattern_properties = tuple((compile_pattern(_typed(key, str)), child(s, key)) for key, s in pairs)
        elif keyword == "contentMediaType":
            if "contentEncoding" not in keywords and _JSON_MEDIA_TYPE.match(str(value)):
                node.holds_json = True
        elif keyword == "required":
            node.required = _names(value)
        elif keyword == "prefixItems":
            node.prefix_items = tuple(children())
        elif keyword in ("minContains", "maxContains"):
            least, most = node.contains_range
            node.contains_range = (read_count(value), most) if keyword == "minContains" else (least, read_count(value))
        elif keyword == "allOf":
            node.all_of += tuple(children())
        elif keyword in ("anyOf", "oneOf"):
            node.choices += (Choice(children(), exclusive=keyword == "oneOf"),)
        elif keyword == "if":
            node.conditions += (Condition(child(value), sibling("then"), sibling("else")),)
        elif keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for key, each in _typed(value, dict).items():
                then = new_node(required=_names(each)) if isinstance(each, list) else child(each, key)
                node.conditions += (Condition(new_node(kinds=frozenset({"object"}), required=(key,)), then, None),)
        elif keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
            target = self._node(self._resolve(keyword, _typed(value, str), place, scope), scope)
            target.shared = True
            node.all_of += (target,)

    def _resolve(self, keyword: str, reference: str, place: Located, scope: Scope) -> Located:
        target = self._references.resolve(reference, place.base)
        if keyword != "$ref":
            name = RECURSIVE_ANCHOR if keyword == "$recursiveRef" else reference.partition("#")[2]
            anchors = self._references.dynamic_anchors
            own = anchors.get(target.entered().base, {}).get(name)
            if own is not None and own.schema is target.schema and name in dict(scope):
                return anchors[dict(scope)[name]][name]
        return target

    def _refuse_cycles(self) -> None:
        """References may recurse into a value's contents, but not round and round the value itself."""
        heights: dict[Node, int] = {}

        def height(node: Node, trail: list[Node], pointer: str) -> int:
            pointer = self._pointers.get(node, pointer)
            if node in trail:
                raise _error(pointer, "its references form a cycle that never reaches a value")
            if node not in heights and len(trail) <= MAX_DEPTH:
                others = [*node.in_place(), *filter(None, [node.negated])]
                heights[node] = max([height(other, [*trail, node], pointer) + 1 for other in others], default=0)
            if heights.get(node, MAX_DEPTH + 1) > MAX_DEPTH:
                raise _error(pointer, f"references and combinations must have {DEPTH_LIMIT}")
            return heights[node]

        for node in self._pointers:
            height(node, [], "#")


def _mark_secret_holders(root: Node) -> None:
    parents: dict[Node, list[Node]] = {}
    nodes = descendants(root)
    for node in nodes:
        for child in (*node.in_place(), *node.within()):
            parents.setdefault(child, []).append(node)
    for node in reachable([node for node in nodes if node.secret], lambda node: parents.get(node, ())):
        node.holds_secret = True


def _typed(value: Any, expected: Any) -> Any:
    if not isinstance(value, expected):
        wanted = {dict: "an object", list: "an array", str: "a string"}[expected]
        raise ValueError(f"expected {wanted}, got {show(value)}")
    return value


def _names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_typed(name, str) for name in _typed(value, list)))


def _error(pointer: str, reason: str) -> SchemaError:
    return SchemaError(f"Invalid schema at {shorten(pointer, 300)}: {shorten(reason, 400)}")
