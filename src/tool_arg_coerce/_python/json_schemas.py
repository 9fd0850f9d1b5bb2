"""The JSON Schema of a Python type: as a model is shown it, and as the type itself would have it.

Hooks such as `WithJsonSchema` and `json_schema_extra` may advertise anything. The first schema shows what they say,
and the second keeps that apart.
"""

from collections.abc import Callable
from functools import partial
from types import MappingProxyType
from typing import Any

from pydantic import BaseModel, PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, core_schema

from .core import (
    Core,
    definitions_of,
    validator_id,
)

Schema = dict[str, Any]

MARK = "x-tool-arg-coerce-"
CLASSES = ("model", "dataclass", "typed-dict")
# A key of ours in a core schema. Its value is a function that writes the JSON Schema, in place of pydantic's method.
WRITER = MARK + "writer"
_NO_HOOK = vars(BaseModel)["__get_pydantic_json_schema__"].__func__  # what a model inherits, which changes nothing
_PROSE = frozenset({"title", "description", "examples", "deprecated"})
# Each applies to what its companions do not cover, so it cannot be copied without them.
_COMPANIONS = {"additionalProperties": ("properties", "patternProperties"), "items": ("prefixItems",)}


class ShownSchema(GenerateJsonSchema):
    """Writes the schema that a model is shown: without titles, or optional fields that no JSON can fill."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def date_schema(self, schema: Any) -> Schema:
        # Pydantic 2.8 writes a date's bounds under keywords that take only numbers. The built date is checked anyway.
        return super().date_schema(core_schema.date_schema())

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
        return self._field_schema(super().model_field_schema, schema)

    def dataclass_field_schema(self, schema: Any) -> Schema:
        if schema.get("init") is False:  # The class sets it itself, and would discard what was sent.
            raise PydanticOmit
        return self._field_schema(super().dataclass_field_schema, schema)

    def typed_dict_field_schema(self, schema: Any) -> Schema:
        return self._field_schema(super().typed_dict_field_schema, schema)

    def _field_schema(self, generate: Callable[[Any], Schema], field: Core) -> Schema:
        try:
            return generate(field)
        except PydanticInvalidForJsonSchema:
            if field["schema"]["type"] == "default" or field.get("required") is False:
                raise PydanticOmit from None
            raise


class TypeSchema(ShownSchema):
    """Writes the schema of the type itself. What a hook says differently is added to `allOf`, marked as advertised.

    Pydantic runs a step's hooks around the method that writes its schema. So the method's result is kept here, and the
    hooks are run on a copy.
    """

    # While hooks run: each definition that they have looked up, as it was lent to them and as it is now.
    _lent: dict[Any, tuple[Schema, Schema]] | None = None
    _is_replaced = False  # a hook has replaced the schema that is being written, so its parts need have no JSON form
    _cores: Core = MappingProxyType({})  # the core schemas that references name

    def build_schema_type_to_method(self) -> Any:
        self._methods: dict[Any, Any] = super().build_schema_type_to_method()
        self._open: set[str] = set()  # the references whose definitions are being written
        return dict.fromkeys(self._methods, self._write)

    def _write(self, step: Core) -> Schema:
        written: Schema = step[WRITER]() if WRITER in step else self._methods[step["type"]](step)
        return written

    def definitions_schema(self, schema: Any) -> Schema:
        self._cores = {**self._cores, **definitions_of(schema)}
        return super().definitions_schema(schema)

    def generate_inner(self, schema: Any) -> Schema:
        if self._is_replaced:
            schema = self._apart(schema)
        if WRITER in schema or not _may_have_hooks(schema):
            return super().generate_inner(schema)
        # Pydantic files the result under the step's reference, and does not ask for it twice.
        stub: Any = {"type": "any", WRITER: partial(self._own_and_advertised, schema)}
        return super().generate_inner({**stub, "ref": schema["ref"]} if "ref" in schema else stub)

    def _apart(self, step: Any) -> Any:
        """Give the step a separate reference. Here a hook replaces its schema; elsewhere its class may have none."""
        if "ref" in step:
            return {**step, "ref": step["ref"] + "r"}
        if step["type"] != "definition-ref" or WRITER in step:
            return step
        reference = step["schema_ref"]
        if reference not in self._open:
            self._open.add(reference)
            try:
                self.generate_inner(self._cores[reference])
            finally:
                self._open.remove(reference)
        return {**step, "schema_ref": reference + "r"}

    def _own_and_advertised(self, step: Core) -> Schema:
        """Run the step's hooks, and compare what they return with what they were given."""
        own: Schema | None = None
        lent: dict[Any, tuple[Schema, Schema]] = {}
        lent_before = self._lent

        def for_hooks() -> Schema:
            nonlocal own
            self._lent = None
            try:
                own = self._own_schema(step)
                # Hooks would take a bare reference for the step's own definition, and edit that of another class.
                own = {"allOf": [own]} if "ref" in step and "$ref" in own else own
                return _as_advertised(own if _shows_its_type(step) else self._write(step))
            finally:
                self._lent = lent

        self._lent = lent
        try:
            hooked: Any = {key: each for key, each in step.items() if key != "ref"} | {WRITER: for_hooks}
            advertised = super().generate_inner(hooked)
            self._lent = None
            for reference, (before, after) in lent.items():  # An edit to a definition is advertised for all its uses.
                definition: Any = self.get_schema_from_definitions(reference)
                definition.update(_with_advertised(definition, after, before))
            own = self._replaced_schema(step) if own is None else own
        finally:
            self._lent = lent_before
        # A hook that returns the definition behind the reference has said nothing more than its edits.
        if "$ref" in own and any(advertised is after for _, after in lent.values()):
            return own
        return _with_advertised(own, advertised, _as_advertised(own))

    def get_schema_from_definitions(self, json_ref: Any) -> Schema | None:
        """A hook may edit a definition that it looks up, so it is lent a copy."""
        found = super().get_schema_from_definitions(json_ref)
        if found is None or self._lent is None:
            return found
        return self._lent.setdefault(json_ref, (_as_advertised(found), _as_advertised(found)))[1]

    def _own_schema(self, step: Core) -> Schema:
        if step["type"] in CLASSES and _config_of(step).get("json_schema_extra"):
            return self._class_schema(step)
        if _shows_its_type(step):
            return self._write(step)
        return self._write({key: each for key, each in step.items() if key != "json_schema_input_schema"})

    def _replaced_schema(self, step: Core) -> Schema:
        """The type's own schema where a hook has not asked for it. Empty if the hook's is the only description."""
        # What one of pydantic's own before-validators takes, such as the text of an `ImportString`, only its hook says.
        if step["type"] == "function-before" and not validator_id(step):
            return {}
        was_replaced, self._is_replaced = self._is_replaced, True
        try:
            bare = {key: each for key, each in step.items() if key != "ref"}
            return self._own_schema(bare if was_replaced else self._apart(bare))
        except PydanticInvalidForJsonSchema:
            return {}
        finally:
            self._is_replaced = was_replaced

    def _class_schema(self, step: Core) -> Schema:
        """Pydantic's method applies a class's `json_schema_extra` itself, so the fields are kept before it does."""
        own: Schema = {}

        def fields() -> Schema:
            own.update(self.generate_inner(step["schema"]))
            return _as_advertised(own)

        if step["type"] == "typed-dict":
            own = self._write({**step, "cls": None, "metadata": {}})
            advertised = _as_advertised(self._write(step))
        else:
            advertised = self._write({**step, "schema": {"type": "any", WRITER: fields}})
        if (extra := _config_of(step).get("extra")) in ("allow", "forbid"):
            own.setdefault("additionalProperties", extra == "allow")
        marks = {key: each for key, each in advertised.items() if key.startswith(MARK)}
        return _with_advertised(own | marks, advertised, _as_advertised(own | marks))

    def _field_schema(self, generate: Callable[[Any], Schema], field: Core) -> Schema:
        if not self._is_replaced:
            return super()._field_schema(generate, field)
        try:
            return generate(field)
        except PydanticInvalidForJsonSchema:
            return {}


def _may_have_hooks(step: Core) -> bool:
    """False only where nothing can advertise another schema. Most steps are so, and are then quicker to write."""
    if "json_schema_input_schema" in step or (step["type"] in CLASSES and _config_of(step).get("json_schema_extra")):
        return True
    entries = (step.get("metadata") or {}).values()
    hooks = (hook for each in entries for hook in (each if type(each) is list else [each]))
    return any(getattr(hook, "__func__", None) is not _NO_HOOK for hook in hooks)


def _config_of(step: Core) -> Core:
    # Pydantic 2.8 keeps a TypedDict's class among the metadata.
    cls = step.get("cls") or next((each for each in step.get("metadata", {}).values() if isinstance(each, type)), None)
    return getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", None) or {}


def _shows_its_type(step: Core) -> bool:
    """False if `json_schema_input_type` stands in for the type. A plain validator has no other description."""
    return step["type"] == "function-plain" or "json_schema_input_schema" not in step


def _as_advertised(schema: Schema) -> Schema:
    """A copy for a hook to edit. What earlier hooks advertised is put back where they wrote it, as the hook expects."""
    copy = {key: _copied_part(each) for key, each in schema.items()}
    if type(copy.get("allOf")) is list:
        for part in copy.pop("allOf"):
            if type(part) is dict and part.pop(MARK + "is_advertised", False):
                copy.update(part)
            else:
                copy.setdefault("allOf", []).append(part)
    return copy


def _copied_part(part: Any) -> Any:
    if type(part) is list:
        return list(map(_copied_part, part))
    return _as_advertised(part) if type(part) is dict else part


def _with_advertised(own: Schema, advertised: Schema, before: Schema) -> Schema:
    """The type's own schema, and in its `allOf` the keywords that hooks have changed since `before`."""
    changed = {key: each for key, each in advertised.items() if key not in _PROSE and before.get(key, ...) != each}
    result = dict(own)
    if "default" in changed:
        result.setdefault("default", changed.pop("default"))
    if changed.get("writeOnly") is True:
        result["writeOnly"] = changed.pop("writeOnly")
    if "format" in changed and "format" not in own and own.get("type", "string") == "string":
        result["format"] = changed.pop("format")
    for key in changed.keys() & _COMPANIONS.keys():
        changed |= {each: advertised[each] for each in _COMPANIONS[key] if each in advertised}
    if type(properties := changed.get("properties")) is dict:
        known = before.get("properties", {})
        if removed := known.keys() - properties.keys():
            result = _with_fields_hidden(result, removed)
        changed["properties"] = {key: {} if known.get(key) == each else each for key, each in properties.items()}
    if changed:
        # Pydantic 2.8 loses a reference that stands beside `allOf`.
        reference = [{"$ref": result.pop("$ref")}] if "$ref" in result else []
        result["allOf"] = [*reference, *own.get("allOf", ()), {**changed, MARK + "is_advertised": True}]
    return result


def _with_fields_hidden(own: Schema, removed: set[str]) -> Schema:
    """A field that a hook takes out of the schema is the program's, as a `SkipJsonSchema` one is."""
    aliases = (keys for _, keys in own.get(MARK + "field_keys", ()) if not removed.isdisjoint(keys))
    hidden = removed.union(*aliases)
    return {
        **own,
        "properties": {key: each for key, each in own.get("properties", {}).items() if key not in hidden},
        "required": [key for key in own.get("required", ()) if key not in hidden],
        MARK + "hidden_keys": (*own.get(MARK + "hidden_keys", ()), *hidden),
    }
