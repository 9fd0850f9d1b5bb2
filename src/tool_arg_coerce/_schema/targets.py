"""Telling apart the things that a user may hand over as a target, and the blueprint that each is read into."""

from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from .._base.display import shorten, show
from .._base.errors import SchemaError
from .._base.limits import DEPTH_LIMIT, MAX_DEPTH, MAX_SCHEMA_DEPTH, TooDeep
from .._base.values import kind_of, plain_copy
from .._rules.literal import ReadError, read_json
from .dialects import is_type_name
from .nodes import Node

_SCHEMA_KEYS = ("parameters_json_schema", "parametersJsonSchema", "input_schema", "inputSchema", "parameters")
_DEFINITION_KEYS = frozenset(
    {"name", "description", "title", "type", "strict", "annotations", "behavior", "response", *_SCHEMA_KEYS}
)
# A dict is a schema, and no flat map, if it has one of these keys with a value of this type.
_TELLING_KEYWORDS: dict[str, type | tuple[type, ...]] = {
    "type": list,
    **dict.fromkeys(("$schema", "$ref", "$id", "$dynamicRef", "ref"), str),
    **dict.fromkeys(("required", "allOf", "anyOf", "any_of", "oneOf", "enum"), list),
    **dict.fromkeys(("properties", "patternProperties", "propertyNames", "if", "not", "const", "$defs"), dict),
    **dict.fromkeys(("definitions", "dependencies", "dependentRequired", "dependentSchemas"), dict),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties"), (dict, bool)),
    **dict.fromkeys(("minProperties", "maxProperties"), int),
}
_NAME_MAPS = frozenset({"properties", "definitions", "dependencies"})
_ANNOTATIONS = frozenset({"title", "description", "$comment"})


# What is being coerced: one value; a tool's arguments; those of a function that is about to be called, where
# undeclared keys have nowhere to go; or the same with the surplus positional arguments under the name of `*args`.
Purpose = Literal["value", "arguments", "call", "variadic call"]

# Builds real types from valid JSON, given the top-level keys that the target's own defaults filled.
Build = Callable[[Any, Collection[str]], Any]


class Hints(NamedTuple):
    """What a tool's MCP annotations say of its effects. One that is left out says nothing, whatever its default."""

    is_destructive: bool = False
    is_read_only: bool | None = None

    @staticmethod
    def of(annotations: Any) -> "Hints":
        if not isinstance(annotations, Mapping):
            return Hints()
        destructive = annotations.get("destructiveHint", annotations.get("destructive_hint"))
        read_only = annotations.get("readOnlyHint", annotations.get("read_only_hint"))
        return Hints(destructive is True, read_only if isinstance(read_only, bool) else None)


class Blueprint(NamedTuple):
    """What is known of a target once it has been read. It does not keep a function alive, so it may be cached."""

    root: Node
    schema: Callable[[], Any]  # a fresh copy of the JSON Schema that a model is shown
    name: str | None = None
    build: Build | None = None
    defaults: Mapping[str, Callable[[], Any]] | None = None  # a Python target's own; None to use the schema's
    aliases: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # every key that a field may be sent as
    hidden: frozenset[str] = frozenset()  # parameters that a model cannot send
    validated: frozenset[str] = frozenset()  # parameters with a validator or a decoder in `Annotated`
    hints: Hints = Hints()
    passes_keys_on: bool = False  # undeclared keys at the top are returned to the caller, and not refused


class Definition(NamedTuple):
    name: str
    schema: Any
    hints: Hints = Hints()


def without_sdk_class(value: Any) -> Any:
    """An SDK's model as the dict that it stands for; anything else as it is."""
    if hasattr(type(value), "model_dump") and not callable(value):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return value


def as_data(target: Any) -> Any:
    """A private copy of a target that is data, an SDK's object included. None for a function or a type."""
    target = without_sdk_class(target)
    if target is None or (isinstance(target, list | tuple | int | float) and not isinstance(target, bool)):
        raise SchemaError(f"A target is a schema, a tool definition, a function or a class, not {show(target)}")
    return copy_schema(target) if isinstance(target, Mapping | bool | str) else None


def read_definition(data: Any) -> Definition | None:
    """The name and schema in any provider's tool definition, or None if this is not one."""
    if not isinstance(data, dict) or "properties" in data or "$schema" in data:
        return None
    declarations = data.get("functionDeclarations", data.get("function_declarations"))
    if isinstance(declarations, list):
        if len(declarations) != 1:
            raise SchemaError(f"A target is one tool, but this declares {len(declarations)}; pass one of them")
        data = declarations[0] if isinstance(declarations[0], dict) else {}
    for wrapper in ("function", "toolSpec"):
        if isinstance(data.get(wrapper), dict) and isinstance(data[wrapper].get("name"), str):
            return Definition(data[wrapper]["name"], _schema_in(data[wrapper]))
    if not isinstance(data.get("name"), str):
        return None
    has_schema = any(isinstance(data.get(key), dict) for key in _SCHEMA_KEYS)
    takes_nothing = data.get("type") == "function" or (
        data.keys() <= _DEFINITION_KEYS and "type" not in data and not all(map(_names_a_type, data.values()))
    )
    if not has_schema and not takes_nothing:
        return None
    return Definition(data["name"], _schema_in(data), Hints.of(data.get("annotations")))


def _schema_in(definition: dict[str, Any]) -> Any:
    schema: Any = next((definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None), {})
    if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock
        schema = schema["json"]
    if isinstance(schema, str):
        try:
            schema = read_json(schema)
        except ReadError as error:
            raise SchemaError(f"The schema of {shorten(definition['name'])} must have {error.reason}") from None
    if not isinstance(schema, dict):
        raise SchemaError(f"The schema of {shorten(definition['name'])} is not a JSON object")
    return schema or {"type": "object", "properties": {}}


def _names_a_type(entry: Any) -> bool:
    return is_type_name(entry) or kind_of(entry) == "opaque"


def is_flat_map(data: dict[str, Any]) -> bool:
    """Whether a dict maps names to types, and so is no JSON Schema.

    A doubtful one counts as a flat map: a bad entry is then an error, where a schema would ignore it in silence.
    """
    rest = {key: value for key, value in data.items() if not _is_annotation(key, value)}
    if data.get("type") in ("object", "OBJECT", "dict"):
        return not data.keys() <= {"type", *_ANNOTATIONS} and all(map(_names_a_type, data.values()))
    if not rest:
        return bool(data) and all(map(_names_a_type, data.values()))
    return not any(_is_keyword(key, value, data) for key, value in rest.items())


def _is_annotation(key: object, value: Any) -> bool:
    return (key in _ANNOTATIONS and isinstance(value, str)) or (str(key).startswith("x-") and not _names_a_type(value))


def _is_keyword(key: str, value: Any, data: dict[str, Any]) -> bool:
    """Whether an entry could only be a schema's, and not a parameter that happens to have a keyword's name."""
    if key == "items":
        return data.get("type") == "array" and isinstance(value, dict)
    is_one_schema = key in _NAME_MAPS and isinstance(value, dict) and is_type_name(value.get("type"))
    return isinstance(value, _TELLING_KEYWORDS.get(key, ())) and not _names_a_type(value) and not is_one_schema


def flat_entry(key: object, entry: Any) -> dict[str, Any] | None:
    """The schema of one entry of a flat map, or None for a Python type."""
    if isinstance(key, str):
        if isinstance(entry, dict):
            return entry
        if is_type_name(entry):
            return {"type": entry}
        if kind_of(entry) == "opaque":
            return None
    raise SchemaError(f"Invalid flat map at {show(key)}: expected a type name or a Python type, got {show(entry)}")


def copy_schema(schema: Any) -> Any:
    try:
        return plain_copy(schema, MAX_DEPTH - MAX_SCHEMA_DEPTH)
    except TooDeep:
        raise SchemaError(f"A schema must have {DEPTH_LIMIT}, and must not contain itself") from None
