"""Building the real types of named fields, without pydantic where a type is made of JSON's own."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base.display import as_data
from .._base.errors import CoercionError
from .._base.values import ABSENT
from .core import JSON_SCALARS, Core, annotated_options, fields_of
from .real_types import RealType
from .trials import HOST_INFO, TRIAL

Convert = Callable[[Any], Any]

# The keys of a core schema that the tree enforces too, or that do not affect a value.
_HARMLESS_KEYS = frozenset(
    {"type", "ref", "metadata", "serialization", "strict", "cls", "cls_name", "config", "computed_fields"}
    | {"ge", "gt", "le", "lt", "multiple_of", "allow_inf_nan", "min_length", "max_length", "pattern", "expected"}
    | {"schema", "items_schema", "keys_schema", "values_schema", "choices", "fields", "required", "total"}
    | {"extra_behavior", "schema_ref"}
)
_HARMLESS_CONFIG = frozenset({"title", "strict", "extra_fields_behavior"})


class Field(NamedTuple):
    name: str
    keys: tuple[str, ...]  # every key that it may be sent as
    convert: Convert | None = None
    make_default: Callable[[], Any] | None = None
    reads_info: bool = False  # one of its validators may read the earlier arguments


class SignatureDefault(NamedTuple):
    """A parameter's default. A `default_factory` may ask for the arguments before it, so `make` is given those."""

    name: str
    make: Callable[[dict[str, Any]], Any] | None
    is_passed: bool  # Python does not know it, and would hand the function the `Field(...)` itself, or nothing


@dataclass
class _Earlier:
    """Stands in for a `ValidationInfo`. Defaults are made only if a validator asks for the data."""

    fields: list[Field]
    built: dict[str, Any]
    field_name: str | None = None

    @property
    def data(self) -> dict[str, Any]:
        sent = {each.name: self.built[key] for each in self.fields for key in each.keys if key in self.built}
        return {each.name: each.make_default() for each in self.fields if each.make_default} | sent


class EachField:
    """Builds arguments one by one: those of a function, or of a class when its constraints are to be skipped."""

    def __init__(
        self,
        fields: Collection[Field],
        *,
        rest: Convert | None = None,
        to_names: bool = False,
        signature_defaults: Collection[SignatureDefault] = (),
    ) -> None:
        self._converters = {key: field.convert for field in fields for key in field.keys}
        self._fields, self._rest = fields, rest
        self._names = {key: field.name for field in fields for key in field.keys if to_names and key != field.name}
        self._signature_defaults = signature_defaults
        owners = (getattr(convert, "__self__", None) for convert in (*self._converters.values(), rest))
        self.has_validators = any(isinstance(each, RealType) and each.has_validators for each in owners)
        self.reads_info = any(field.reads_info for field in fields)
        does_more = rest or self._names or signature_defaults
        # The keys to make floats of, if there is nothing else to do.
        converters = {key: convert for key, convert in self._converters.items() if convert}
        self.float_keys = () if does_more or {*converters.values()} != {to_float} else tuple(converters)

    def __bool__(self) -> bool:
        return bool(any(self._converters.values()) or self._rest or self._names or self._signature_defaults)

    def can_do_without(self, names: Collection[str]) -> bool:
        """Whether these parameters need nothing built, and the others come out the same with or without them."""
        converts = any(self._converters.get(name, self._rest) for name in names)
        return not names or not (converts or self._names or self._signature_defaults or self.reads_info)

    def __call__(self, args: dict[str, Any], filled: Collection[str]) -> dict[str, Any]:
        if self.float_keys:
            for key in self.float_keys:
                if type(args.get(key)) is int:
                    args = {**args, key: float(args[key])}
            return args
        built = {**args}
        problems = []
        cause = None
        for key, value in self._with_earlier_shown(args, built) if self.reads_info or TRIAL.get() else args.items():
            convert = self._converters.get(key, self._rest)
            if convert is not None and key not in filled:
                try:
                    built[key] = convert(value)
                except CoercionError as error:
                    step = key if key in self._converters else as_data(key)
                    problems += [each._replace(path=(step, *each.path)) for each in error.problems]
                    cause = cause or error.__cause__
        if problems:
            raise CoercionError(problems) from cause
        if self._names:
            built = {self._names.get(key, key): value for key, value in built.items()}
        return self.with_defaults(built) if self._signature_defaults else built

    def _with_earlier_shown(self, args: dict[str, Any], built: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The arguments in their declared order, so that the validators of each find the earlier ones in `info.data`.

        A framework that makes a model of the parameters shows them so. A validator that failed for lack of them would
        seem unable to take its value, which would then be converted.
        """
        earlier = _Earlier([], built)
        token = HOST_INFO.set(HOST_INFO.get() or earlier)
        try:
            for field in self._fields:
                earlier.field_name = field.name
                yield from ((key, args[key]) for key in field.keys if key in args)
                earlier.fields.append(field)
            yield from (entry for entry in args.items() if entry[0] not in self._converters)
        finally:
            HOST_INFO.reset(token)

    def with_defaults(self, built: dict[str, Any]) -> dict[str, Any]:
        earlier: dict[str, Any] = {}
        for name, make_default, is_passed in self._signature_defaults:
            if name in built:
                earlier[name] = built[name]
            elif make_default:
                try:
                    earlier[name] = make_default(earlier)
                except CoercionError as error:  # It quotes the program's values, and must not pass for a refusal.
                    raise RuntimeError(f"The default of {name} could not be made") from error
                if is_passed:
                    built[name] = earlier[name]
        return built


class WholeClass:
    """Builds an instance, so that its own validators run, and takes the fields that were sent from it."""

    def __init__(self, real_type: RealType, fields: Collection[Field]) -> None:
        self._real_type, self.has_validators = real_type, real_type.has_validators
        self._names = {key: field.name for field in fields for key in field.keys if field.convert is None}
        # An instance does not keep its `InitVar`s.
        self._unkept = EachField([field for field in fields if field.convert])

    def __call__(self, args: dict[str, Any], filled: Collection[str]) -> dict[str, Any]:
        instance = self._real_type.build({key: value for key, value in args.items() if key not in filled})
        if not (self._names or self._unkept):  # a root model
            content = getattr(instance, "root", instance)
            return dict(content) if isinstance(content, Mapping) else args
        built = self._unkept(args, filled)
        for key in args.keys() & self._names.keys() - set(filled):
            name = self._names[key]
            value = instance.get(name, ABSENT) if isinstance(instance, dict) else getattr(instance, name, ABSENT)
            if value is not ABSENT:
                built[key] = value
        return built


class NeedsPydantic(Exception):
    """The type is more than JSON's own."""


def to_float(value: Any) -> Any:
    return float(value) if type(value) is int else value


def plain_converter(core: Core, definitions: Mapping[str, Core]) -> Convert | None:
    """What a type made of JSON's own needs: nothing, or its integers made floats. Else raises NeedsPydantic."""
    kind = core["type"]
    if annotated_options(core) is not None:  # The check has already applied them.
        return plain_converter(core["schema"], definitions)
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
