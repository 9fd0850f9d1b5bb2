"""Rewriting a tool's schema into one that a provider takes. It may come out looser; what is enforced never changes."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any

from .._base.errors import SchemaError
from .._base.values import KIND_ORDER, distinct_kinds
from .._schema.dialects import modernise, read_kinds
from .._schema.references import Located, References
from .wire import Json, as_list, members, without

_DEFINITIONS = ("$defs", "definitions", "defs")
_NAMED_SUBSCHEMAS = ("properties", "patternProperties", "dependentSchemas", *_DEFINITIONS)
_SUBSCHEMAS = (
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "additionalProperties"),
    *("unevaluatedProperties", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_IDENTIFIERS = ("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor")
_REJECTED_AT_ROOT = ("not", "enum", "const")
_MAX_INLINED = 50_000  # subschemas; a few references to references can stand for billions
_MAX_REFERENCE_DEPTH = 50


def rewritten(schema: Any, change: Callable[[Json], Json]) -> Any:
    """The schema with `change` applied to it, and then to each schema inside the result."""
    return _map_inside(change(schema), lambda inner: rewritten(inner, change)) if isinstance(schema, dict) else schema


def uncluttered(schema: Json) -> Json:
    """One schema object that pydantic wrote, without what is of no use to a model."""
    kept = {keyword: value for keyword, value in schema.items() if keyword != "title"}
    try:
        json.dumps(kept.get("default"), allow_nan=False)
    except ValueError:  # such as `limit: float = math.inf`
        del kept["default"]
    return kept


def standard(schema: Json) -> Json:
    """One schema object in standard keywords, if it is in a dialect that we read and providers do not."""
    keywords = modernise(schema, None)
    if "$ref" in keywords:
        keywords.pop("ref", None)
    if not all(name in KIND_ORDER for name in as_list(keywords.get("type"))):
        names = distinct_kinds(read_kinds(keywords.pop("type")) or ())
        if names:
            keywords = {"type": names[0] if len(names) == 1 else names, **keywords}
    if keywords.pop("nullable", False) is True:
        outer = [key for key in ("description", "default", *_DEFINITIONS) if key in keywords]
        return {"anyOf": [keywords, {"type": "null"}], **{key: keywords.pop(key) for key in outer}}
    return keywords


def with_items(schema: Json) -> Json:
    """One schema object, with the `items` that OpenAI and Gemini demand of every array, a tuple included."""
    items = schema.get("items")
    if "array" not in as_list(schema.get("type")) or isinstance(items, dict):
        return schema
    if isinstance(items, list):  # a tuple in the spelling of draft 7
        schema, items = {**without(schema, "additionalItems"), "prefixItems": items}, schema.get("additionalItems")
    prefix = schema.get("prefixItems", [])
    if items is False:
        schema = {**schema, "maxItems": min(len(prefix), schema.get("maxItems", len(prefix)))}
    is_described = isinstance(items, dict) or schema.get("maxItems", len(prefix) + 1) <= len(prefix)
    return {**schema, "items": any_of([*prefix, items or False]) if is_described else {}}


def with_python_patterns(schema: Json) -> Json:
    """One schema object, with the patterns that OpenAI rejects moved into its description."""
    if not is_python_pattern(str(schema.get("pattern", ""))):
        schema = noted(schema, ["pattern"])
    if not all(map(is_python_pattern, members(schema.get("patternProperties")))):
        # Left behind, the other two would apply to the keys that the patterns allowed.
        schema = noted(schema, ["patternProperties", "additionalProperties", "unevaluatedProperties"])
    return schema


@lru_cache(maxsize=512)
def is_python_pattern(pattern: str) -> bool:
    """OpenAI checks each pattern with Python's `re`, which lacks `\\p{L}` and `(?<name>...)`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as the one about `[[:alpha:]]`, which does compile
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def with_object_root(schema: Json) -> Json:
    """The schema with plain `properties` at its root, where providers reject references and combinations."""
    if schema.keys().isdisjoint((*_REFERENCES, "allOf", "anyOf", "oneOf", *_REJECTED_AT_ROOT)):
        return {**schema, "type": "object", "properties": schema.get("properties") or {}}
    whole = inlined(schema)
    return noted(as_one_object(whole, whole.get("$defs", {})), _REJECTED_AT_ROOT)


def inlined(schema: Json) -> Json:
    """The schema without `allOf`, and with each reference replaced by its target.

    A reference that leads back to itself cannot be. Those alone remain, each as `#/$defs/<name>`.
    """
    root = Located(schema, "")
    references = References(root)
    recursive: dict[str, tuple[str, Located]] = {}  # the name and the place of each such target, by its pointer
    budget = iter(range(_MAX_INLINED))

    def expand(place: Located, enclosing: tuple[str, ...]) -> Any:
        if not isinstance(place.schema, dict):
            return place.schema
        if next(budget, None) is None or len(enclosing) > _MAX_REFERENCE_DEPTH:
            raise SchemaError("its schema is too large once its references are written out")
        place = place.entered()
        keywords = modernise(place.schema, place.draft)
        own = without(keywords, *_REFERENCES, *_IDENTIFIERS, *_DEFINITIONS)
        own = _map_inside(own, lambda inner: expand(place.child(inner), enclosing))
        parts = own.pop("allOf", [])
        for reference in (keywords[key] for key in _REFERENCES if key in keywords):
            target = references.resolve(reference, place.base)
            if target.pointer in enclosing or target.pointer in recursive:
                name = re.sub(r"\W", "_", target.pointer.rpartition("/")[2]) or "Arguments"
                name += str(len(recursive)) * any(name == taken for taken, _ in recursive.values())
                parts.append({"$ref": "#/$defs/" + recursive.setdefault(target.pointer, (name, target))[0]})
            else:
                parts.append(expand(target, (*enclosing, target.pointer)))
        return reduce(merged, [*parts, own])

    whole = expand(root, ("",)) or {}
    definitions: Json = {}
    while pending := [each for each in recursive.values() if each[0] not in definitions]:
        definitions.update({name: expand(target, ()) for name, target in pending})
    return {**whole, "$defs": definitions} if definitions else whole


def _followed(schema: Any, definitions: Mapping[str, Any]) -> Any:
    """A part of an `inlined` schema, with its target in place of its reference."""
    while isinstance(schema, dict) and "$ref" in schema:
        schema = merged(definitions[schema["$ref"].rpartition("/")[2]], without(schema, "$ref"))
    return schema


def merged(first: Any, second: Any) -> Any:
    """One schema that accepts whatever both do. Where they differ in a keyword, it has the second's."""
    if isinstance(first, bool) or isinstance(second, bool):
        return first if second is True or first is False else second
    both = {**(without(first, "then", "else") if "if" in second else first), **second}
    both = without(both, "unevaluatedProperties", "unevaluatedItems")  # they depend on parts that are merged away
    if "required" in first and "required" in second:
        both["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    if "properties" in first and "properties" in second:
        earlier = first["properties"]
        both["properties"] = earlier | {
            key: merged(earlier.get(key, True), each) for key, each in second["properties"].items()
        }
    return both


def as_one_object(schema: Json, definitions: Mapping[str, Any]) -> Json:
    """A union of objects as one that has the keys of them all. Its description says which keys go together."""
    schema = _followed(schema, definitions)
    whole = {**without(schema, "anyOf", "oneOf", "discriminator"), "type": "object"}
    whole["properties"] = dict(schema.get("properties", {}))
    for union in (schema[keyword] for keyword in ("anyOf", "oneOf") if keyword in schema):
        allowed = [_followed({} if branch is True else branch, definitions) for branch in union if branch is not False]
        branches = [
            as_one_object(each, definitions) for each in allowed if "object" in as_list(each.get("type", "object"))
        ]
        if not branches:
            raise SchemaError("its schema accepts no object")
        for key in dict.fromkeys(key for branch in branches for key in branch["properties"]):
            variants = [branch["properties"][key] for branch in branches if key in branch["properties"]]
            if len(variants) == len(branches) or key not in whole["properties"]:
                whole["properties"][key] = merged(any_of(variants), whole["properties"].get(key, True))
        required = [branch.get("required", []) for branch in branches]
        if always := [key for key in required[0] if all(key in keys for keys in required)]:
            whole = merged(whole, {"required": always})
        if all(branch.get("additionalProperties") is False for branch in branches):
            whole["additionalProperties"] = False
        if len(forms := dict.fromkeys(map(_summary, branches))) > 1:
            whole = _described(whole, f"Send one of these forms: {'; '.join(forms)}.")
    return whole


def any_of(schemas: Iterable[Any]) -> Json:
    """The shortest schema that accepts what any of these does."""
    distinct = list(
        {json.dumps(each, sort_keys=True, default=str): each for each in schemas if each is not False}.values()
    )
    if not distinct or True in distinct or {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def noted(schema: Json, keywords: Iterable[str]) -> Json:
    """The schema with these keywords moved into its description, where a model can still read them."""
    moved = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
    return _described(without(schema, *moved), json.dumps(moved, ensure_ascii=False, default=str)) if moved else schema


def _described(schema: Json, note: str) -> Json:
    return {**schema, "description": f"{schema['description']}\n{note}" if schema.get("description") else note}


def _summary(branch: Json) -> str:
    """The keys of one form of an object, as in `{kind: "card", number, note?}`."""
    required, shown = branch.get("required", []), []
    for key, child in {**dict.fromkeys(required, True), **branch["properties"]}.items():
        tag = f": {json.dumps(child['const'], default=str)}" if isinstance(child, dict) and "const" in child else ""
        shown += [] if child is False else [f"{key}{'' if key in required else '?'}{tag}"]
    return "{" + ", ".join(shown) + "}"


def _map_inside(schema: Json, change: Callable[[Any], Any]) -> Json:
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _SUBSCHEMAS:
            changed[keyword] = [change(each) for each in value] if isinstance(value, list) else change(value)
        elif keyword in _NAMED_SUBSCHEMAS and isinstance(value, dict):
            changed[keyword] = {name: change(each) for name, each in value.items()}
    return changed
