"""Types made of JSON's own, for which the tree's verdict is enough and pydantic need not run."""

from collections.abc import Callable, Mapping
from typing import Any

from .core import Core, fields_of

Convert = Callable[[Any], Any]

# The keys of a core schema that the tree enforces too, or that do not affect a value.
_HARMLESS_KEYS = frozenset(
    {"type", "ref", "metadata", "serialization", "strict", "cls", "cls_name", "config", "computed_fields"}
    | {"ge", "gt", "le", "lt", "multiple_of", "allow_inf_nan", "min_length", "max_length", "pattern", "expected"}
    | {"schema", "items_schema", "keys_schema", "values_schema", "choices", "fields", "required", "total"}
    | {"extra_behavior", "schema_ref"}
)
_HARMLESS_CONFIG = frozenset({"title", "strict", "extra_fields_behavior"})
JSON_SCALARS = (str, int, float, bool, type(None))


class NeedsPydantic(Exception):
    """The type is more than JSON's own."""


def to_float(value: Any) -> Any:
    return float(value) if type(value) is int else value


def plain_converter(core: Core, definitions: Mapping[str, Core]) -> Convert | None:
    """What a type made of JSON's own needs: nothing, or its integers made floats. Else raises NeedsPydantic."""
    kind = core["type"]
    if not (core.keys() <= _HARMLESS_KEYS and core.get("config", {}).keys() <= _HARMLESS_CONFIG):
        raise NeedsPydantic
    if kind in ("any", "none", "bool", "int") or (kind == "str" and isinstance(core.get("pattern", ""), str)):
        return None
    if kind == "literal" and all(type(each) in JSON_SCALARS for each in core["expected"]):
        return None
    if kind == "definition-ref":
        # A reference may be recursive, so it counts only if nothing behind it needs converting.
        name = core["schema_ref"]
        if name not in definitions or not plain_converter(definitions[name], _without(definitions, name)):
            return None
    if kind == "float":
        return to_float
    if kind in ("nullable", "typed-dict-field"):
        return plain_converter(core["schema"], definitions)
    if kind == "list":
        item = plain_converter(core.get("items_schema", {"type": "any"}), definitions)
        return item and (lambda value: list(map(item, value)) if isinstance(value, list) else value)
    if kind == "dict" and core.get("keys_schema") in (None, {"type": "str"}, {"type": "any"}):
        entry = plain_converter(core.get("values_schema", {"type": "any"}), definitions)
        return entry and (lambda value: _convert_entries(value, lambda key: entry))
    if kind == "typed-dict":
        fields = {name: plain_converter(field, definitions) for name, field in fields_of(core).items()}
        return (lambda value: _convert_entries(value, fields.get)) if any(fields.values()) else None
    if kind == "union" and all(isinstance(choice, dict) for choice in core["choices"]):
        converters = {plain_converter(choice, definitions) for choice in core["choices"]} - {None}
        if converters <= {to_float}:
            takes_integers = any(choice["type"] in ("int", "literal", "any") for choice in core["choices"])
            return to_float if converters and not takes_integers else None
    raise NeedsPydantic


def _without(definitions: Mapping[str, Core], name: str) -> dict[str, Core]:
    return {key: each for key, each in definitions.items() if key != name}


def _convert_entries(value: Any, converter_for: Callable[[str], Convert | None]) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: convert(item) if (convert := converter_for(key)) else item for key, item in value.items()}
