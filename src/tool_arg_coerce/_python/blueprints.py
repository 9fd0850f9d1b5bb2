"""Functions, classes, types and flat maps of types, read into blueprints."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Annotated, Any, cast, get_origin

import pydantic_core
from pydantic import BaseModel, ConfigDict, PydanticInvalidForJsonSchema, TypeAdapter
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict, is_protocol

from .._base.display import shorten
from .._base.errors import SchemaError
from .._schema.nodes import Node, conjuncts
from .._schema.targets import Blueprint, Build, Purpose
from .annotations import has_fields, metadata_of, parts, qualified, with_modern_typed_dicts
from .callables import name_of, unwrap
from .core import Core, alias_keys, alias_paths, definitions_of, own_fields, reads_info
from .fields import Convert, EachField, Field, NeedsPydantic, SignatureDefault, WholeClass, plain_converter, to_float
from .json_schemas import MARK, Schema, ShownSchema
from .marked_schema import PARAMETERS_TITLE, MarkedSchema, build_marked_tree, with_secret_marked
from .parameters import VARIADIC, Declared, read_parameters
from .real_types import RealType, loses_keys, validator_for

# These need no `TypeAdapter`, which keeps the usual signature quick to compile.
_BARE_TYPES: dict[Any, Schema] = {
    Any: {},
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
}


def read_python_target(target: Any, purpose: Purpose, validate: bool) -> Blueprint:
    is_type = isinstance(target, type) or get_origin(target) is not None or not callable(target)
    is_type = is_type or type(target).__module__ in ("typing", "typing_extensions")
    if is_type and purpose == "value":
        return _read_value_type(target)
    if is_type and purpose == "arguments" and has_fields(get_origin(target) or target):
        return _read_class(target, validate)
    if not callable(target) or (is_type and (get_origin(target) or not inspect.isclass(target))):
        raise SchemaError(
            f"A target is a schema, a tool definition, a function or a class, not {shorten(repr(target))}"
        )
    # A `@coerced` function fills its own defaults when it is called.
    fills_defaults = purpose != "arguments" or not unwrap(target).coerced
    return _Parameters(read_parameters(target), name_of(target)).blueprint(purpose, fills_defaults)


def read_flat_map(entries: Mapping[str, Any], schemas: Mapping[str, Schema | None]) -> Blueprint:
    declared = [Declared(key, entry if schemas[key] is None else Any) for key, entry in entries.items()]
    given = {key: schema for key, schema in schemas.items() if schema is not None}
    return _Parameters(declared, None, given).blueprint("arguments")


def _read_value_type(annotation: Any) -> Blueprint:
    parameters = _Parameters([Declared("value", annotation, required=True)], None)
    whole = parameters.blueprint("arguments")
    if whole.hidden:
        raise SchemaError(f"{shorten(repr(annotation), 200)} has no JSON Schema")
    root = _property(whole.root, "value")
    convert = parameters.field("value", root).convert

    def schema() -> Schema:
        shown = whole.schema()
        return {**shown["properties"]["value"], **({"$defs": shown["$defs"]} if "$defs" in shown else {})}

    return Blueprint(root, schema, build=convert and (lambda value, filled: convert(value)), defaults={})


def _read_class(cls: Any, validate: bool) -> Blueprint:
    name = name_of(cls)
    try:
        adapter = TypeAdapter(with_modern_typed_dicts(cls))
        marked = adapter.json_schema(schema_generator=MarkedSchema)
    except Exception as error:
        raise SchemaError(f"Cannot use {name}: {_first_line(error)}") from error
    root = build_marked_tree(marked)
    core, definitions = adapter.core_schema, definitions_of(adapter.core_schema)
    cores, config = own_fields(core, definitions)
    whole = RealType(core, definitions, root)
    one_by_one = not validate and not whole.has_validators and bool(cores)
    fields = []
    for key, field in cores.items():
        keys = alias_keys(alias_paths(key, field, config))
        convert = None
        if one_by_one or field.get("init_only"):
            convert = _converter(field["schema"], definitions, _property(root, keys[0]) if keys else root)
        fields.append(Field(key, keys, convert, _default_maker(field["schema"], definitions)))
    build: Build = EachField(fields) if one_by_one else WholeClass(whole, fields)
    return Blueprint(
        root,
        lambda: _with_root_inline(adapter.json_schema(schema_generator=ShownSchema)),
        name,
        build,
        {field.keys[0]: field.make_default for field in fields if field.keys and field.make_default},
        {field.name: field.keys for field in fields},
    )


class _Parameters:
    """Named parameters, held as the fields of one made-up TypedDict."""

    def __init__(self, declared: list[Declared], name: str | None, given: Mapping[str, Schema] | None = None) -> None:
        self._name = name
        declared = list(map(_with_validated_default, declared))
        self._declared = {each.name: each for each in declared}
        self._given = given or {}
        typed = [each for each in declared if not each.hidden and _bare_schema(each) is None]
        try:
            self._adapter, self._marked = _compile(typed)
        except Exception:
            typed = [each for each in typed if self._is_sendable(each)]
            self._adapter, self._marked = _compile(typed)
        core = self._adapter.core_schema if self._adapter else {"type": "any"}
        self._definitions = definitions_of(core)
        self._cores = own_fields(core, self._definitions)[0]
        self._keys: dict[str, tuple[str, ...]] = {
            each.name: (each.name,) for each in declared if not each.hidden and _bare_schema(each) is not None
        }
        for key, field in self._cores.items():
            keys = alias_keys(alias_paths(key, field, {"populate_by_name": True}))
            if keys[0] in self._marked["properties"]:
                self._keys[key] = keys

    def blueprint(self, purpose: Purpose, fills_defaults: bool = False) -> Blueprint:
        calling = purpose in ("call", "variadic call")
        bound = {each.name for each in self._declared.values() if each.bound}
        hidden = frozenset(self._declared.keys() - self._keys.keys() - bound)
        marked = self._assemble(self._marked, purpose, marked=True)
        barred = bound | hidden if calling else bound
        if barred and marked.get("additionalProperties") is not False:
            marked["propertyNames"] = {"not": {"enum": sorted(barred)}}
        root = build_marked_tree(marked)
        named = self._named(purpose)
        fields = [self.field(each.name, _property(root, self._keys[each.name][0])) for each in named]
        rest = self._rest()
        build = EachField(
            fields,
            rest=self.field(rest.name, root.additional or root).convert if rest and rest.name in self._keys else None,
            to_names=self._name is not None,
            signature_defaults=self._signature_defaults(fields) if fills_defaults else (),
        )
        return Blueprint(
            root,
            lambda: self._assemble(self._shown(), purpose, marked=False),
            self._name,
            build or None,
            {field.keys[0]: field.make_default for field in fields if field.make_default},
            {field.name: field.keys for field in fields},
            hidden,
            frozenset(name for name, each in self._declared.items() if _has_validator(each)),
            passes_keys_on=purpose == "arguments",
        )

    def field(self, name: str, node: Node) -> Field:
        declared = self._declared[name]
        make_default = None
        convert: Convert | None = to_float if declared.annotation is float else None
        if name in self._cores:
            core = self._cores[name]["schema"]
            make_default = _default_maker(core, self._definitions)
            convert = _converter(core, self._definitions, node)
        if _has_plain_default(declared):
            make_default = lambda: _fresh(declared.default)  # noqa: E731
        reads = name in self._cores and reads_info(self._cores[name]["schema"])
        return Field(name, self._keys[name], convert, make_default, reads)

    def _signature_defaults(self, fields: list[Field]) -> list[SignatureDefault]:
        """The defaults of all parameters, in order. Empty if none is a `Field(...)`, so that Python can fill them."""
        by_name = {field.name: field for field in fields}
        found = []
        for name, declared in self._declared.items():
            make = _signature_default(declared, by_name.get(name, Field(name, ())))
            found.append(SignatureDefault(name, make, make is not None and not _has_plain_default(declared)))
        return found if any(each.is_passed for each in found) else []

    def _named(self, purpose: Purpose) -> list[Declared]:
        skipped = (Parameter.VAR_KEYWORD,) if purpose == "variadic call" else VARIADIC
        return [each for each in self._declared.values() if each.name in self._keys and each.kind not in skipped]

    def _rest(self) -> Declared | None:
        return next((each for each in self._declared.values() if each.kind is Parameter.VAR_KEYWORD), None)

    def _shown(self) -> Schema:
        return self._adapter.json_schema(schema_generator=ShownSchema) if self._adapter else {"properties": {}}

    def _assemble(self, generated: Schema, purpose: Purpose, *, marked: bool) -> Schema:
        """The schema of all parameters, in their order, from pydantic's schema of the typed ones."""

        def schema_of(declared: Declared, key: str) -> Schema:
            bare = self._given.get(key, _bare_schema(declared))
            schema = dict(generated["properties"][key] if bare is None else copy.deepcopy(bare))
            if marked and bare is not None and declared.annotation is float:
                schema[MARK + "form"] = "float"
            if marked and declared.name in self._cores and loses_keys(self._cores[declared.name], self._definitions):
                schema[MARK + "loses_keys"] = True
            if marked:
                schema = with_secret_marked(schema, declared.annotation)
            if not marked and _has_plain_default(declared):
                with suppress(ValueError):
                    schema["default"] = pydantic_core.to_jsonable_python(declared.default)
            return schema

        properties, required = {}, []
        for declared in self._named(purpose):
            keys = self._keys[declared.name]
            properties.update({key: schema_of(declared, key) for key in (keys if marked else keys[:1])})
            if keys[0] in generated.get("required", ()) or (declared.required and declared.name not in self._cores):
                required.append(keys[0])
        schema: Schema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        rest = self._rest()
        if rest is None and purpose in ("call", "variadic call"):
            schema["additionalProperties"] = False
        elif rest is not None and rest.name in self._keys:
            schema["additionalProperties"] = schema_of(rest, rest.name) or True
        return schema | {key: generated[key] for key in ("allOf", "$defs") if generated.get(key)}

    def _is_sendable(self, declared: Declared) -> bool:
        try:
            _compile([declared])
        except PydanticInvalidForJsonSchema:
            return False
        except Exception as error:
            if any(isinstance(part, type) and is_protocol(part) for part in parts(declared.annotation)):
                return False
            place = f"parameter {declared.name!r} of {self._name}" if self._name else repr(declared.name)
            raise SchemaError(f"Cannot use the type of {place}: {_first_line(error)}") from error
        return True


def _compile(parameters: list[Declared]) -> tuple[TypeAdapter[Any] | None, Schema]:
    if not parameters:
        return None, {"properties": {}}
    annotations = {}
    for each in parameters:
        annotation = with_modern_typed_dicts(each.annotation)
        if each.kind is Parameter.VAR_POSITIONAL:
            annotation = list[annotation]  # type: ignore[valid-type]
        written = _with_field(annotation, each.default) if isinstance(each.default, FieldInfo) else (annotation,)
        required = each.required or isinstance(each.default, FieldInfo)
        annotations[each.name] = qualified(*written, is_required=required)
    holder = cast(Any, TypedDict)(PARAMETERS_TITLE, annotations)
    holder.__pydantic_config__ = ConfigDict(arbitrary_types_allowed=True)
    adapter = TypeAdapter[Any](holder)
    return adapter, adapter.json_schema(schema_generator=MarkedSchema)


def _with_validated_default(declared: Declared) -> Declared:
    """Python would fill a plain default as it stands, although a `Field` in the annotation asks to validate it."""
    fields = (each for each in metadata_of(declared.annotation) if isinstance(each, FieldInfo))
    if _has_plain_default(declared) and any(each.validate_default for each in fields):
        return declared._replace(default=FieldInfo(default=declared.default, validate_default=True))
    return declared


def _with_field(annotation: Any, field: FieldInfo) -> tuple[Any, ...]:
    """A type and its metadata. As in a model, a default `Field`'s constraints come before the validators."""
    if get_origin(annotation) is not Annotated or not field.metadata:
        return annotation, field
    rest = copy.copy(field)
    rest.metadata = []
    return annotation.__origin__, *field.metadata, *annotation.__metadata__, rest


def _bare_schema(declared: Declared) -> Schema | None:
    if isinstance(declared.default, FieldInfo) or declared.kind is Parameter.VAR_POSITIONAL:
        return None
    return next((schema for bare, schema in _BARE_TYPES.items() if declared.annotation is bare), None)


def _has_validator(declared: Declared) -> bool:
    """A model's own validators do not count, since pydantic does not run them on an instance."""
    return any(hasattr(part, "func") or hasattr(part, "encoder") for part in parts(declared.annotation))


def _has_plain_default(declared: Declared) -> bool:
    return declared.default is not Parameter.empty and not isinstance(declared.default, FieldInfo)


def _fresh(default: Any) -> Any:
    """A copy of a default that can be changed; a sentinel stays itself."""
    mutable = isinstance(default, list | dict | set | BaseModel) or dataclasses.is_dataclass(default)
    return copy.deepcopy(default) if mutable else default


def _signature_default(declared: Declared, field: Field) -> Callable[[dict[str, Any]], Any] | None:
    """Makes a parameter's default from the arguments before it."""
    if _has_plain_default(declared):
        return lambda earlier: declared.default
    if make_default := field.make_default:
        return lambda earlier: make_default()
    # What is left is the `Field(...)` of a hidden parameter, or one whose factory takes the earlier arguments.
    metadata = metadata_of(declared.annotation)
    infos = [each for each in (declared.default, *reversed(metadata)) if isinstance(each, FieldInfo)]
    info = next((each for each in infos if not each.is_required()), None)
    if info is None or declared.kind in VARIADIC:
        return None
    takes_data = getattr(info, "default_factory_takes_validated_data", None)  # from pydantic 2.10
    is_validated = any(each.validate_default for each in infos)

    def make(earlier: dict[str, Any]) -> Any:
        factory: Any = info.default_factory
        default = _fresh(info.default) if factory is None else factory(dict(earlier)) if takes_data else factory()
        return field.convert(default) if field.convert and is_validated else default

    return make


def _default_maker(core: Core, definitions: Mapping[str, Core]) -> Callable[[], Any] | None:
    if core["type"] != "default" or core.get("default_factory_takes_data"):
        return None
    if "default" in core and not core.get("validate_default"):
        return lambda: _fresh(core["default"])
    validator = validator_for(core, definitions)
    return lambda: cast(Any, validator.get_default_value()).value


def _converter(core: Core, definitions: Mapping[str, Core], node: Node) -> Convert | None:
    if core["type"] == "default" and "on_error" not in core:
        core = core["schema"]
    with suppress(NeedsPydantic):
        return plain_converter(core, definitions)
    return RealType(core, definitions, node).build


def _property(root: Node, key: str) -> Node:
    return next((each for node in conjuncts([root]) for each in node.for_key(key)), root)


def _with_root_inline(schema: Schema) -> Schema:
    """Providers want `type: object` at the top, where a recursive class has only a reference."""
    reference = schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref")
    if reference is None or "type" in schema:
        return schema
    return {**copy.deepcopy(schema["$defs"][reference.rpartition("/")[2]]), "$defs": schema["$defs"]}


def _first_line(error: Exception) -> str:
    if getattr(error, "code", None) == "class-not-fully-defined":
        return "one of its classes has an annotation that names something undefined"
    return shorten(str(error).partition("\n")[0], 300)
