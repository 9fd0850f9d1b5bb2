"""The schema that a model is shown: standard JSON Schema, with descriptions and without clutter."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from .._base.values import KIND_ORDER
from .._tree.blueprint import Blueprint
from .._tree.dialects import modernise, read_kinds
from .providers import Json

_NAMED_SUBSCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "defs")
_SUBSCHEMAS = (
    *("items", "prefixItems", "contains", "unevaluatedItems", "additionalProperties", "unevaluatedProperties"),
    *("propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)


def generated_schema(blueprint: Blueprint, descriptions: Mapping[str, str]) -> Json:
    """The schema of a signature or a class. A `Field`'s description wins over the docstring's."""
    schema: Json = _rewrite(blueprint.schema(), _uncluttered)
    for name, keys in blueprint.aliases.items():
        if name in descriptions and keys and keys[0] in schema.get("properties", ()):
            schema["properties"][keys[0]].setdefault("description", descriptions[name])
    return schema


def given_schema(blueprint: Blueprint) -> Json:
    """A user's schema. It changes only where it is in a dialect that the core reads and providers do not."""
    schema = blueprint.schema()
    schema = schema if isinstance(schema, dict) else {}
    return {**(schema if "$schema" in schema else _rewrite(schema, _standard)), "type": "object"}


def _rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    if isinstance(schema, list):
        return [_rewrite(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    changed = change(schema)
    for keyword, value in changed.items():
        if keyword in _SUBSCHEMAS:
            changed[keyword] = _rewrite(value, change)
        elif keyword in _NAMED_SUBSCHEMAS and isinstance(value, dict):
            changed[keyword] = {name: _rewrite(each, change) for name, each in value.items()}
    return changed


def _uncluttered(schema: Json) -> Json:
    kept = {keyword: value for keyword, value in schema.items() if keyword != "title"}
    try:
        json.dumps(kept.get("default"), allow_nan=False)
    except ValueError:  # such as `limit: float = math.inf`
        del kept["default"]
    return kept


def _standard(schema: Json) -> Json:
    keywords = modernise(schema, None)
    if "$ref" in keywords:
        keywords.pop("ref", None)
    declared = keywords.get("type", [])
    if not all(name in KIND_ORDER for name in (declared if isinstance(declared, list) else [declared])):
        kinds = read_kinds(keywords.pop("type")) or frozenset()
        names = [kind for kind in KIND_ORDER if kind in kinds and not (kind == "integer" and "number" in kinds)]
        if names:
            keywords = {"type": names[0] if len(names) == 1 else names, **keywords}
    if keywords.pop("nullable", False) is True:
        outer = {
            key: keywords.pop(key) for key in ("description", "default", *_NAMED_SUBSCHEMAS[3:]) if key in keywords
        }
        return {"anyOf": [keywords, {"type": "null"}], **outer}
    return keywords
