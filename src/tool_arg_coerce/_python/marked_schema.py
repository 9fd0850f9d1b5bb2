"""The schema that a Python type's calls are checked by, with marks for what JSON Schema cannot say.

The marks are for aliases, strictness and validators. Rewriting a model's core schema instead would have no effect from
pydantic 2.11, which reuses prebuilt validators.
"""

import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from types import MappingProxyType
from typing import Any

from pydantic import PydanticInvalidForJsonSchema

from .._base.errors import SchemaError
from .._base.values import json_key
from .._schema.branches import is_class, own_keys
from .._schema.builder import build_tree
from .._schema.nodes import Choice, Condition, Node, conjuncts, descendants, new_node, properties_of
from .advertised_limits import keep_limits
from .annotations import field_annotations, mentions_secret
from .core import (
    AliasPath,
    Core,
    alias_keys,
    alias_paths,
    annotated_options,
    fields_of,
    validator_id,
    walk,
)
from .forms import FORMS
from .json_schemas import CLASSES, MARK, WRITER, Schema, TypeSchema
from .members import holds_fields, may_confuse

# The class that stands for a function's parameters.
PARAMETERS_TITLE = "ToolArgCoerceParameters"

_PLAIN_TYPES = frozenset({"any", "none", "bool", "int", "float", "str", "list", "dict", "union", "nullable"})
_JSON_TYPES = frozenset(
    {*_PLAIN_TYPES, "default", "definitions"}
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
    *("strict", "real", "validators", "class_id", "make_default", "member_of", "is_ordered"),
    *("shows_all_keys", "ignores_keys", "loses_keys", "hidden_keys", "has_own_init", "is_advertised"),
)
_KEY_FORMS = {"int": "integer_key", "float": "number_key", "decimal": "number_key", "bool": "boolean_key"}


class MarkedSchema(TypeSchema):
    """Writes the schema that calls are checked by: with every alias, and marks that become attributes of the nodes."""

    _class: Core = MappingProxyType({})  # the core schema of the class whose fields are being written

    def generate(self, schema: Any, mode: Any = "validation") -> Schema:
        """Pydantic's method also shortens the definitions' names and sorts all keys, which nobody would see."""
        result = self.generate_inner(schema)
        uses = self.get_json_ref_counts(result)  # Raises if a definition that is used has no JSON form.
        if result.keys() == {"$ref"} and uses[result["$ref"]] == 1:
            result = self.get_schema_from_definitions(result["$ref"]) or result
        used = {name: each for name, each in self.definitions.items() if each is not result}
        return {**result, "$defs": used} if used else result

    def get_defs_ref(self, core_mode_ref: Any) -> Any:
        """Nobody sees a definition's name, so a number will do."""
        return str(len(self.core_to_defs_refs))

    def encode_default(self, dft: Any) -> Any:
        """Pydantic would compile a `TypeAdapter` for each."""
        return dft if type(dft) in (str, int, bool, type(None)) else super().encode_default(dft)

    def generate_inner(self, schema: Any) -> Schema:
        result = dict(super().generate_inner(schema))
        if WRITER in schema:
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
            return {"type": "string"}
        if getattr(schema.get("pattern"), "flags", 0) & ~re.UNICODE:
            result.pop("pattern", None)
        return result

    def union_schema(self, schema: Any) -> Schema:
        is_plain = all(step["type"] in _PLAIN_TYPES for step in walk(schema, {}))
        result = super().union_schema(schema) if is_plain else self._marked_union(schema)
        # `int | SkipJsonSchema[None]` hides null from the model, but takes it.
        if any(isinstance(choice, dict) and choice["type"] == "none" for choice in schema["choices"]):
            return {"anyOf": [result, {"type": "null"}]}
        return result

    def _marked_union(self, schema: Any) -> Schema:
        """Each branch says which member it stands for, since members may be left out or be unions themselves."""
        branches = []
        for position, choice in enumerate(schema["choices"]):
            with suppress(PydanticInvalidForJsonSchema):
                member = super().union_schema({**schema, "choices": [choice]})
                for branch in member["anyOf"] if member.keys() == {"anyOf"} else [member]:
                    unions = (*branch.get(MARK + "member_of", ()), (id(schema["choices"]), position))
                    order = {MARK + "is_ordered": True} if schema.get("mode") == "left_to_right" else {}
                    branches.append({**branch, MARK + "member_of": unions, **order})
        if not branches:
            raise PydanticInvalidForJsonSchema("no member of the union has a JSON form")
        return {"anyOf": branches} if len(branches) > 1 else branches[0]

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
        has_fields = any(step["type"] in CLASSES for step in within)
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
            # It sees each value before its type does, as a before-validator would.
            result |= {MARK + "has_own_init": True, MARK + "validators": (id(self._class["cls"]),)}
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
    if not core["type"].startswith("function-"):
        return result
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
            keep_limits(node)
    for node in descendants(root):
        for choice in node.choices:
            if not node.shows_all_keys:
                _note_rivals(choice)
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
        fence = new_node(properties={key: new_node(kinds=frozenset()) for key in foreign}, is_fence=True)
        if tags:
            fence = new_node(conditions=(Condition(new_node(required=(tags[0],)), None, fence),))
        branch = choice.branches[index]
        choice.branches[index] = new_node(all_of=(branch, fence), member_of=vars(branch).pop("member_of", ()))


def _put_models_before_maps(choice: Choice) -> None:
    """In `Model | dict` pydantic builds the model wherever it can. So the map takes only what no model does."""
    models = [each for each in choice.branches if any(node.class_id for node in conjuncts([each]))]
    for index, branch in enumerate(choice.branches if models else ()):
        nodes = conjuncts([branch])
        if any("object" in (node.kinds or ()) for node in nodes) and not properties_of(nodes) and branch not in models:
            choice.branches[index] = new_node(all_of=(branch, *(new_node(negated=each) for each in models)))


def _note_rivals(choice: Choice) -> None:
    if sum(not each.kinds or not each.kinds.isdisjoint(("array", "object")) for each in choice.branches) < 2:
        return
    records = filter(holds_fields, choice.branches)
    choice.has_rival_objects = any(may_confuse(*pair, from_json=True) for pair in combinations(records, 2))
    branches = [conjuncts([each]) for each in choice.branches if not each.is_ordered]
    found = (_deciding_keys(*pair) for pair in combinations(branches, 2))
    choice.deciding_keys = tuple({each for each in found if each is not None})


def _deciding_keys(one: list[Node], other: list[Node], depth: int = 3) -> frozenset[str] | None:
    """The keys that tell two classes apart, if each has some and none is required. Empty for lists or maps of such."""
    if is_class(one) and is_class(other):
        ours, theirs = own_keys(one, other), own_keys(other, one)
        keys = frozenset(ours + theirs)
        return keys if ours and theirs and all(keys.isdisjoint(node.required) for node in one + other) else None
    items = [conjuncts(filter(None, (node.items or node.map_values for node in each))) for each in (one, other)]
    return frozenset() if depth and all(items) and _deciding_keys(items[0], items[1], depth - 1) is not None else None


def _constant(field: Node) -> Hashable:
    enums = (each.bound for node in conjuncts([field]) for each in node.constraints if each.keyword == "enum")
    return next((json_key(members[0]) for members in enums if len(members) == 1), None)
