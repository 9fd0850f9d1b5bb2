"""The JSON Schema of a Python type: as a model is shown it, and marked with what JSON Schema cannot say."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit

from .annotations import field_annotations, mentions_secret
from .core import AliasPath, Core, alias_keys, alias_paths, fields_of, is_users_validator, walk
from .guards import GUARDS

Schema = dict[str, Any]

MARK = "x-tool-arg-coerce-"
# The class that stands for a function's parameters.
PARAMETERS_TITLE = "ToolArgCoerceParameters"

_JSON_TYPES = frozenset(
    {"any", "none", "bool", "int", "float", "str", "list", "dict", "union", "nullable", "default", "definitions"}
    | {"typed-dict", "typed-dict-field", "model-field", "model-fields", "dataclass-field", "dataclass-args"}
)
_FORMAT_GUARDS = {
    **dict.fromkeys(("path", "file-path", "directory-path"), "path"),
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "duration": "timedelta",
}
_KEY_GUARDS = {"int": "integer_key", "float": "number_key", "decimal": "number_key", "bool": "boolean_key"}


class ShownSchema(GenerateJsonSchema):
    """Without titles, and without the optional fields that no JSON can fill."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_plain_schema(self, schema: Any) -> Schema:
        try:
            return super().function_plain_schema(schema)
        except PydanticInvalidForJsonSchema:
            return {}

    def union_schema(self, schema: Any) -> Schema:
        result = super().union_schema(schema)
        if result.get("anyOf") == []:
            raise PydanticInvalidForJsonSchema("no member of the union has a JSON form")
        return result

    def model_field_schema(self, schema: Any) -> Schema:
        return _unless_unsendable(super().model_field_schema, schema)

    def dataclass_field_schema(self, schema: Any) -> Schema:
        return _unless_unsendable(super().dataclass_field_schema, schema)

    def typed_dict_field_schema(self, schema: Any) -> Schema:
        return _unless_unsendable(super().typed_dict_field_schema, schema)


def _unless_unsendable(generate: Callable[[Any], Schema], field: Core) -> Schema:
    try:
        return generate(field)
    except PydanticInvalidForJsonSchema:
        if field["schema"]["type"] == "default" or field.get("required") is False:
            raise PydanticOmit from None
        raise


class MarkedSchema(ShownSchema):
    """With every alias, and with marks that `marked_trees` moves onto the nodes."""

    _class: Core = MappingProxyType({})  # the core schema of the class whose fields are being written

    def generate_inner(self, schema: Any) -> Schema:
        result = dict(super().generate_inner(schema))
        branches = [each for each in result.get("anyOf", ()) if each.get("type") != "null"]
        if schema.get("strict") or (branches and all(MARK + "strict" in each for each in branches)):
            result[MARK + "strict"] = True
        inner = schema
        while inner["type"] in ("function-before", "function-after", "function-wrap"):
            inner = inner["schema"]
        guard = inner["type"]
        if _is_real(schema):
            result[MARK + "real"] = True
            guard = _FORMAT_GUARDS.get(result.get("format", ""), guard)
        if guard in GUARDS:
            result[MARK + "guard"] = guard
        return result

    def str_schema(self, schema: Any) -> Schema:
        """What JSON Schema would judge otherwise is left to pydantic."""
        result = super().str_schema(schema)
        if schema.get("strip_whitespace") or self._class.get("config", {}).get("str_strip_whitespace"):
            return {"type": "string"}
        if getattr(schema.get("pattern"), "flags", 0) & ~re.UNICODE:
            result.pop("pattern", None)
        return result

    def union_schema(self, schema: Any) -> Schema:
        result = super().union_schema(schema)
        # `int | SkipJsonSchema[None]` hides null from the model, but takes it.
        if any(isinstance(choice, dict) and choice["type"] == "none" for choice in schema["choices"]):
            return {"anyOf": [result, {"type": "null"}]}
        return result

    def tagged_union_schema(self, schema: Any) -> Schema:
        result = super().tagged_union_schema(schema)
        tag = schema["discriminator"]
        branches = [{"allOf": [each], "required": [tag]} if isinstance(tag, str) else each for each in result["oneOf"]]
        return {"anyOf": branches}

    def function_before_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_wrap_schema(schema), schema)

    def function_plain_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_plain_schema(schema), schema)

    def dict_schema(self, schema: Any) -> Schema:
        result = super().dict_schema(schema)
        keys = schema.get("keys_schema", {"type": "any"})
        while keys["type"] in ("nullable", "function-after"):
            keys = keys["schema"]
        if keys["type"] in ("str", "any"):
            return result
        # A key is always text in JSON, whatever schema its type has as a value.
        members = [getattr(each, "value", each) for each in keys.get("members", keys.get("expected", ()))]
        if members:
            result["propertyNames"] = {"enum": [str(member) for member in members]}
            return result
        guard = _KEY_GUARDS.get(keys["type"], keys["type"])
        result["propertyNames"] = {"type": "string", **({MARK + "guard": guard} if guard in GUARDS else {})}
        return result

    def model_schema(self, schema: Any) -> Schema:
        with self._within(schema):
            return {**super().model_schema(schema), MARK + "class_id": id(schema["cls"])}

    def dataclass_schema(self, schema: Any) -> Schema:
        with self._within(schema):
            return {**super().dataclass_schema(schema), MARK + "class_id": id(schema["cls"])}

    def typed_dict_schema(self, schema: Any) -> Schema:
        is_parameters = schema.get("config", {}).get("title") == PARAMETERS_TITLE
        with self._within({"config": {"populate_by_name": True}} if is_parameters else schema):
            return self._with_fields_marked(super().typed_dict_schema(schema), schema)

    def model_fields_schema(self, schema: Any) -> Schema:
        return self._with_fields_marked(super().model_fields_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return self._with_fields_marked(super().dataclass_args_schema(schema), schema)

    @contextmanager
    def _within(self, schema: Core) -> Iterator[None]:
        outer, self._class = self._class, schema
        try:
            yield
        finally:
            self._class = outer

    def _with_fields_marked(self, result: Schema, schema: Core) -> Schema:
        config, annotations = self._class.get("config", {}), field_annotations(self._class.get("cls"))
        if config.get("strict"):
            result[MARK + "strict"] = True
        properties = result["properties"]
        for name, field in fields_of(schema).items():
            paths = alias_paths(name, field, config)
            shown = next((key for key in (*alias_keys(paths), name) if key in properties), None)
            if shown is not None:
                properties[shown] = with_secret_marked(properties[shown], annotations.get(name))
                if paths != [(shown,)]:
                    _add_aliases(result, shown, paths)
        return result


def with_secret_marked(schema: Schema, annotation: Any) -> Schema:
    """`Secret[T]` shows the schema of T, and a validator or `WithJsonSchema` can hide that of `SecretStr`."""
    is_unmarked = mentions_secret(annotation) and ("writeOnly" not in repr(schema) or "contentSchema" in repr(schema))
    return {**schema, "writeOnly": True} if is_unmarked else schema


def _is_real(core: Core) -> bool:
    if core["type"] == "literal":
        return any(type(each) not in (str, int, bool) for each in core["expected"])
    if core["type"] == "union":  # A member with no JSON form leaves no other trace.
        return any(step["type"] in ("is-instance", "callable") for step in walk(core, {}))
    return core["type"] not in _JSON_TYPES


def _add_aliases(result: Schema, shown: str, paths: list[AliasPath]) -> None:
    keys, properties = alias_keys(paths), result["properties"]
    value = properties[shown] if shown in keys else properties.pop(shown)
    properties.update(dict.fromkeys(keys, value))
    extra = [_nest(path, value) for path in paths if len(path) > 1]
    # Pydantic would take the first of two spellings and ignore the other.
    for index, key in enumerate(keys[:-1]):
        extra.append({"dependentSchemas": {key: {"properties": dict.fromkeys(keys[index + 1 :], False)}}})
    if shown in result.get("required", ()):
        result["required"].remove(shown)
        extra.append({"anyOf": [{"required": [path[0]]} for path in paths]})
    result.setdefault("allOf", []).extend(extra)


def _mark_validator(result: Schema, core: Core) -> Schema:
    return {**result, MARK + "has_validator": True} if is_users_validator(core) else result


def _nest(path: AliasPath, schema: Schema) -> Schema:
    for step in reversed(path):
        if isinstance(step, str):
            schema = {"properties": {step: schema}}
        else:
            schema = {"prefixItems": [*[{}] * step, schema]} if step >= 0 else {}
    return schema
