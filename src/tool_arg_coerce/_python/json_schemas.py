"""The two JSON Schemas of a Python type: the one that a model is shown, and the one that calls are checked by.

Hooks such as `WithJsonSchema` and `json_schema_extra` may advertise anything, and the first schema shows what they say.
The second describes the type itself, with marks for what JSON Schema cannot say. Of what is advertised it keeps only
the limits and the secrets, unless the type has no description of its own.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from types import MappingProxyType
from typing import Any

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, core_schema

from .._base.errors import SchemaError
from .._base.values import NUMBER_KINDS, json_key, kind_of
from .._schema.builder import build_tree
from .._schema.constraints import read_constraint
from .._schema.nodes import Choice, Condition, Node, conjuncts, descendants, new_node, properties_of, reachable
from .annotations import field_annotations, mentions_secret
from .core import (
    AliasPath,
    Core,
    alias_keys,
    alias_paths,
    annotated_options,
    definitions_of,
    fields_of,
    validator_id,
    walk,
)
from .forms import FORMS

Schema = dict[str, Any]

MARK = "x-tool-arg-coerce-"
# The class that stands for a function's parameters.
PARAMETERS_TITLE = "ToolArgCoerceParameters"

_JSON_TYPES = frozenset(
    {"any", "none", "bool", "int", "float", "str", "list", "dict", "union", "nullable", "default", "definitions"}
    | {"typed-dict", "typed-dict-field", "model-field", "model-fields", "dataclass-field", "dataclass-args"}
)
_WRAPPING_VALIDATORS = ("function-before", "function-after", "function-wrap")
_FORM_OF_FORMAT = {
    **dict.fromkeys(("path", "file-path", "directory-path"), "path"),
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "duration": "timedelta",
}
# Each of these marks is copied to the node's attribute of the same name.
_PLAIN_MARKS = (
    *("strict", "real", "validators", "is_stripped", "class_id", "make_default"),
    *("shows_all_keys", "ignores_keys", "loses_keys", "hidden_keys", "has_own_init", "is_advertised"),
)
_KEY_FORMS = {"int": "integer_key", "float": "number_key", "decimal": "number_key", "bool": "boolean_key"}
_CLASSES = ("model", "dataclass", "typed-dict")
# A key of ours in a core schema. Its value is a function that writes the JSON Schema, in place of pydantic's method.
_WRITER = MARK + "writer"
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


class _TypeSchema(ShownSchema):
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
        written: Schema = step[_WRITER]() if _WRITER in step else self._methods[step["type"]](step)
        return written

    def definitions_schema(self, schema: Any) -> Schema:
        self._cores = {**self._cores, **definitions_of(schema)}
        return super().definitions_schema(schema)

    def generate_inner(self, schema: Any) -> Schema:
        if self._is_replaced:
            schema = self._apart(schema)
        if _WRITER in schema or not (schema.get("metadata") or "json_schema_input_schema" in schema or "cls" in schema):
            return super().generate_inner(schema)
        # Pydantic files the result under the step's reference, and does not ask for it twice.
        stub: Any = {"type": "any", _WRITER: partial(self._own_and_advertised, schema)}
        return super().generate_inner({**stub, "ref": schema["ref"]} if "ref" in schema else stub)

    def _apart(self, step: Any) -> Any:
        """The step under a reference of its own, since the same class may have no schema where nothing replaces it."""
        if "ref" in step:
            return {**step, "ref": step["ref"] + "r"}
        if step["type"] != "definition-ref" or _WRITER in step:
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
            hooked: Any = {key: each for key, each in step.items() if key != "ref"} | {_WRITER: for_hooks}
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
        if step["type"] in _CLASSES and _config_of(step).get("json_schema_extra"):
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
            advertised = self._write({**step, "schema": {"type": "any", _WRITER: fields}})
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
        changed["properties"] = {key: {} if known.get(key) == each else each for key, each in properties.items()}
    if changed:
        # Pydantic 2.8 loses a reference that stands beside `allOf`.
        reference = [{"$ref": result.pop("$ref")}] if "$ref" in result else []
        result["allOf"] = [*reference, *own.get("allOf", ()), {**changed, MARK + "is_advertised": True}]
    return result


class MarkedSchema(_TypeSchema):
    """Writes the schema that calls are checked by: with every alias, and marks that become attributes of the nodes."""

    _class: Core = MappingProxyType({})  # the core schema of the class whose fields are being written

    def generate_inner(self, schema: Any) -> Schema:
        result = dict(super().generate_inner(schema))
        if _WRITER in schema:
            return result
        branches = [each for each in result.get("anyOf", ()) if each.get("type") != "null"]
        if schema.get("strict") or (branches and all(MARK + "strict" in each for each in branches)):
            result[MARK + "strict"] = True
        inner = schema
        while inner["type"] in _WRAPPING_VALIDATORS:
            inner = inner["schema"]
        form = inner["type"]
        if _is_real(schema):
            result[MARK + "real"] = True
            form = _FORM_OF_FORMAT.get(result.get("format", ""), form)
        if form in FORMS:
            result[MARK + "form"] = form
        return _mark_validator(result, schema)

    def default_schema(self, schema: Any) -> Schema:
        result = super().default_schema(schema)
        if "default" in result:
            return result
        # Pydantic deep-copies schemas, and a lambda keeps it from copying the user's objects.
        return {**result, MARK + "make_default": lambda: schema.get("default_factory", lambda: schema["default"])()}

    def str_schema(self, schema: Any) -> Schema:
        """Constraints on stripped text, and patterns with flags, are left to pydantic: JSON Schema has neither."""
        result = super().str_schema(schema)
        if schema.get("strip_whitespace") or self._class.get("config", {}).get("str_strip_whitespace"):
            return {"type": "string", MARK + "is_stripped": True}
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
        return {"anyOf": branches, **({MARK + "shows_all_keys": True} if callable(tag) else {})}

    def function_before_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_wrap_schema(schema), schema)

    def function_plain_schema(self, schema: Any) -> Schema:
        return _mark_validator(super().function_plain_schema(schema), schema)

    def lax_or_strict_schema(self, schema: Any) -> Schema:
        # Pydantic builds lax types such as `Path` from strict parts, which do not make the value strict.
        result = {key: each for key, each in super().lax_or_strict_schema(schema).items() if key != MARK + "strict"}
        # A path's format comes from a hook, which `WithJsonSchema` would replace.
        classes = [step["cls"] for step in walk(schema["strict_schema"], {}) if step["type"] == "is-instance"]
        is_path = bool(classes) and all(hasattr(each, "__fspath__") for each in classes)
        return {**result, MARK + "form": "path"} if is_path else result

    def json_schema(self, schema: Any) -> Schema:
        within = walk(schema.get("schema") or {}, self._cores)
        has_fields = any(step["type"] in _CLASSES for step in within)
        return {**super().json_schema(schema), **({MARK + "hides_fields": True} if has_fields else {})}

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
        form = _KEY_FORMS.get(keys["type"], keys["type"])
        result["propertyNames"] = {"type": "string", **({MARK + "form": form} if form in FORMS else {})}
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
        field_keys, hidden_keys = [], []
        for name, field in fields_of(schema).items():
            paths = alias_paths(name, field, config)
            field_keys.append((name, tuple(path[0] for path in paths)))
            shown = next((key for key in (*alias_keys(paths), name) if key in properties), None)
            if shown is None:
                hidden_keys += [path[0] for path in paths]
            else:
                properties[shown] = with_secret_marked(properties[shown], annotations.get(name))
                if paths != [(shown,)]:
                    _add_aliases(result, shown, paths)
        extra = schema.get("extra_behavior") or config.get("extra_fields_behavior", "ignore")
        # A class's own `__init__` may read any key.
        result[MARK + "ignores_keys"] = extra == "ignore" and not self._class.get("custom_init")
        if self._class.get("custom_init"):
            result[MARK + "has_own_init"] = True
        result[MARK + "field_keys"] = tuple(field_keys)
        result[MARK + "hidden_keys"] = tuple(key for key in hidden_keys if key not in properties)
        return result


def with_secret_marked(schema: Schema, annotation: Any) -> Schema:
    """`Secret[T]` shows the schema of T, and a plain validator hides that of `SecretStr`."""
    is_unmarked = mentions_secret(annotation) and ("writeOnly" not in repr(schema) or "contentSchema" in repr(schema))
    return {**schema, "writeOnly": True} if is_unmarked else schema


def _is_real(core: Core) -> bool:
    if annotated_options(core) is not None:
        return _is_real(core["schema"])
    if core["type"] == "literal":
        return any(type(each) not in (str, int, bool) for each in core["expected"])
    if core["type"] == "union":  # A member with no JSON form is left out of the schema, but may be passed.
        return any(step["type"] in ("is-instance", "callable") for step in walk(core, {}))
    return core["type"] not in _JSON_TYPES


def _add_aliases(result: Schema, shown: str, paths: list[AliasPath]) -> None:
    """Let an object's schema take the field that it shows as `shown` at any one of these paths."""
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
    """Adds the validators and the `Coerce` annotations that stand directly around a type."""
    steps = [core]
    while steps[-1]["type"] in _WRAPPING_VALIDATORS:
        steps.append(steps[-1]["schema"])
    validators = tuple(dict.fromkeys(filter(None, (*map(validator_id, steps), *result.get(MARK + "validators", ())))))
    # Pydantic hashes and deep-copies schemas, so the options travel inside a function.
    options = {id(each): (lambda kept=each: kept) for each in map(annotated_options, steps) if each}
    options.update(result.get(MARK + "options", ()))
    marks = {MARK + "validators": validators, MARK + "options": tuple(options.items())}
    return result | {mark: each for mark, each in marks.items() if each}


def _nest(path: AliasPath, schema: Schema) -> Schema:
    for step in reversed(path):
        if isinstance(step, str):
            schema = {"properties": {step: schema}}
        else:
            schema = {"prefixItems": [*[{}] * step, schema]} if step >= 0 else {}
    return schema


def build_marked_tree(schema: dict[str, Any]) -> Node:
    root = build_tree(schema, _move_marks)
    for node in reversed(descendants(root)):
        if any(each.is_advertised for each in node.all_of):
            _keep_limits(node)
    for node in descendants(root):
        for choice in node.choices:
            _keep_branches_apart(choice)
            _put_models_before_maps(choice)
    return root


def _move_marks(node: Node, keywords: dict[str, Any]) -> None:
    if MARK + "hides_fields" in keywords:
        raise SchemaError(
            "Cannot check the fields of a class behind Json[...]. Annotate the class itself: JSON text is converted"
        )
    for mark in _PLAIN_MARKS:
        if MARK + mark in keywords:
            setattr(node, mark, keywords[MARK + mark])
    if MARK + "field_keys" in keywords:
        node.field_keys = dict(keywords[MARK + "field_keys"])
    if MARK + "options" in keywords:
        node.options = tuple(get() for _, get in keywords[MARK + "options"])
        if any(each.get("strict") is True for each in node.options):
            node.strict = True
    if form := keywords.get(MARK + "form"):
        node.constraints += (FORMS[form],)


def _keep_limits(node: Node) -> None:
    """Replace each advertised schema of a value by the limits that it sets on the value's own type."""
    advertised = [each for each in node.all_of if each.is_advertised]
    node.all_of = tuple(each for each in node.all_of if not each.is_advertised)
    for each in advertised:
        each.is_advertised = False
        if limits := _Limits().of(each, [node]):
            node.all_of += (limits,)
    if not node.all_of:
        del node.all_of  # `vars(node)` has only the keywords that were given.


class _Limits:
    """Copies the limits out of an advertised schema. `own` is always the type's own schemas for the same value."""

    def __init__(self) -> None:
        self._made: dict[tuple[Node, ...], Node | None] = {}

    def of(self, advertised: Node | None, own: list[Node]) -> Node | None:
        """What the advertised schema adds to the type's own, or None if it only names other kinds."""
        if advertised is None or advertised in reachable(own, Node.in_place):
            return None
        kinds = _kinds_of_any(own)
        if kinds is None:  # The type takes any value, so this is the only description.
            return advertised
        key = (advertised, *own)
        if key not in self._made:
            # Either schema may be recursive, so the node is filed before it is filled.
            node = self._made[key] = new_node(holds_secret=advertised.holds_secret, shared=advertised.shared)
            limits = self._restated(advertised, own, kinds)
            if limits.secret:
                node.secret = True
            if not _has_limits(limits):
                self._made[key] = None
            elif "null" in kinds:  # An advertised schema often leaves out the null of `T | None`.
                node.choices = (Choice([limits, new_node(kinds=frozenset({"null"}))], exclusive=False),)
            else:
                node.all_of = (limits,)
        return self._made[key]

    def _restated(self, advertised: Node, own: list[Node], kinds: frozenset[str]) -> Node:
        """The advertised schema, without its demands for kinds that the type does not have."""
        if _is_for_other_kinds(advertised, kinds):
            return _limits_in_text(advertised, kinds)
        constraints = [each for each in advertised.constraints if each.keyword != "form"]
        if "number" in kinds and "integer" in (advertised.kinds or ()) and "number" not in (advertised.kinds or ()):
            constraints += filter(None, [read_constraint("multipleOf", 1)])

        def in_place(node: Node | None) -> Any:
            if node is None or node in reachable(own, Node.in_place):
                return node
            return self._restated(node, own, kinds)

        def choice_of(choice: Choice) -> Choice:
            branches = [each for each in choice.branches if not _is_for_other_kinds(each, kinds)]
            return Choice(list(map(in_place, branches)), choice.exclusive)

        own_nodes = reachable(own, Node.in_place)
        keywords = {
            "kinds": advertised.kinds and advertised.kinds | (NUMBER_KINDS if "integer" in advertised.kinds else set()),
            "constraints": tuple(constraints),
            "all_of": tuple(in_place(each) for each in advertised.all_of if each not in own_nodes),
            "choices": tuple(map(choice_of, advertised.choices)),
            "conditions": tuple(Condition(test, *map(in_place, rest)) for test, *rest in advertised.conditions),
            "negated": advertised.negated,
            **(self._of_object(advertised, own_nodes) if "object" in kinds else {}),
            **(self._of_array(advertised, own_nodes) if "array" in kinds else {}),
        }
        node = new_node(**{name: each for name, each in keywords.items() if each})
        if advertised.kinds == frozenset():
            node.kinds = advertised.kinds
        return _with_secrets(node, advertised)

    def _of_object(self, advertised: Node, own: list[Node]) -> dict[str, Any]:
        records = [node for node in own if node.field_keys is not None]
        aliases = {key: keys for node in records for keys in (node.field_keys or {}).values() for key in keys}
        has_only_fields = bool(records) and all(node.additional is None or node.is_closed for node in records)

        def is_taken(key: str) -> bool:
            """To declare a key that the class does not would let it through, to be lost or to fill a hidden field."""
            return not has_only_fields or any(key in (node.properties or ()) for node in own)

        properties: dict[str, Node] = {}
        for key, child in (advertised.properties or {}).items():
            for alias in filter(is_taken, aliases.get(key, (key,))):  # An alias must not be a way round a limit.
                limits = self._of_part(child, [each for node in own for each in node.for_key(alias)])
                properties[alias] = limits or properties.get(alias) or Node()
        rest = [node.additional for node in own if node.additional]
        keeps_keys = advertised.additional or any(map(vars, properties.values()))
        return {
            "properties": properties if keeps_keys else None,
            "required": tuple(filter(is_taken, advertised.required)),
            "additional": advertised.additional if advertised.is_closed else self._of_part(advertised.additional, rest),
            "pattern_properties": tuple(
                (pattern, self.of(child, rest) or Node()) for pattern, child in advertised.pattern_properties
            ),
            "property_names": advertised.property_names,
        }

    def _of_part(self, advertised: Node | None, own: list[Node]) -> Node | None:
        return self.of(advertised, own) if advertised and vars(advertised) else None

    def _of_array(self, advertised: Node, own: list[Node]) -> dict[str, Any]:
        items = [each for node in own for each in (*node.prefix_items, node.items) if each]
        first = [
            self.of(child, [each for node in own if (each := node.for_index(index))])
            for index, child in enumerate(advertised.prefix_items)
        ]
        rest = self._of_part(advertised.items, items)
        return {
            "prefix_items": tuple(each or Node() for each in first) if rest or any(first) else (),
            "items": rest,
            "contains": advertised.contains,
            "contains_range": advertised.contains and advertised.contains_range,
        }


def _is_for_other_kinds(advertised: Node, kinds: frozenset[str]) -> bool:
    """Whether a schema takes none of the type's kinds. Null does not count, since no limit applies to it."""
    wanted = _kinds_of(advertised)
    return bool(wanted and wanted.isdisjoint(kinds - {"null"}))


def _limits_in_text(advertised: Node, kinds: frozenset[str]) -> Node:
    """Of a schema for other kinds, only an enum still says something: `["1", "2"]` limits an integer to 1 and 2."""
    enums = (each for node in reachable([advertised], Node.in_place) for each in node.constraints)
    try:
        members = [json.loads(text) for each in enums if each.keyword == "enum" for text in each.bound if text]
    except (ValueError, TypeError):
        members = []
    is_limit = members and kinds.issuperset(map(kind_of, members))
    return _with_secrets(new_node(constraints=(read_constraint("enum", members),)) if is_limit else Node(), advertised)


def _with_secrets(node: Node, advertised: Node) -> Node:
    """The copy is secret as a whole if the part of the advertised schema that held the secret was left out."""
    if advertised.holds_secret:
        node.holds_secret = True
        if advertised.secret or not any(each.holds_secret for each in (*node.in_place(), *node.within())):
            node.secret = True
    return node


def _has_limits(node: Node) -> bool:
    """Whether a schema says more than which kinds it takes."""
    keywords = {name for each in reachable([node], Node.in_place) for name in vars(each)}
    return node.kinds == frozenset() or not keywords <= {"kinds", "all_of", "choices", "shared"}


def _kinds_of(node: Node) -> frozenset[str] | None:
    """The kinds that a schema allows, by its types, enums and unions. None stands for every kind."""
    enums = (frozenset(map(kind_of, each.bound)) for each in node.constraints if each.keyword == "enum")
    parts = [node.kinds, *enums, *map(_kinds_of, node.all_of), *(_kinds_of_any(each.branches) for each in node.choices)]
    known = [each for each in parts if each is not None]
    return frozenset.intersection(*known) if known else None


def _kinds_of_any(nodes: list[Node]) -> frozenset[str] | None:
    """The kinds that any of the schemas allows."""
    kinds = list(map(_kinds_of, nodes))
    return None if not kinds or None in kinds else frozenset().union(*filter(None, kinds))


def _keep_branches_apart(choice: Choice) -> None:
    """A model would silently drop the keys of another model in its union. So forbid them, unless its tag was sent."""
    parts = [conjuncts([branch]) for branch in choice.branches]
    constants = [{key: _constant(child) for key, child in properties_of(each)} for each in parts]
    every_key = {key for own in constants for key in own}
    for index, own in enumerate(constants):
        is_model = any(node.class_id for node in parts[index]) and not any(node.additional for node in parts[index])
        foreign = sorted(every_key - own.keys())
        rivals = [other for other in constants if other and other is not own]
        tags = [key for key, tag in own.items() if tag and all(other.get(key) not in (tag, None) for other in rivals)]
        if not is_model or not foreign or any(tag in node.required for tag in tags for node in parts[index]):
            continue
        fence = new_node(properties={key: new_node(kinds=frozenset()) for key in foreign})
        if tags:
            fence = new_node(conditions=(Condition(new_node(required=(tags[0],)), None, fence),))
        choice.branches[index] = new_node(all_of=(choice.branches[index], fence))


def _put_models_before_maps(choice: Choice) -> None:
    """In `Model | dict` pydantic builds the model wherever it can. So the map takes only what no model does."""
    models = [each for each in choice.branches if any(node.class_id for node in conjuncts([each]))]
    for index, branch in enumerate(choice.branches if models else ()):
        nodes = conjuncts([branch])
        if any("object" in (node.kinds or ()) for node in nodes) and not properties_of(nodes) and branch not in models:
            choice.branches[index] = new_node(all_of=(branch, *(new_node(negated=each) for each in models)))


def _constant(field: Node) -> Hashable:
    enums = (each.bound for node in conjuncts([field]) for each in node.constraints if each.keyword == "enum")
    return next((json_key(members[0]) for members in enums if len(members) == 1), None)
