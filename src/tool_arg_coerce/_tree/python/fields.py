"""Building the real types of a set of named fields."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from ..._base.errors import CoercionError
from .plain_types import Convert, to_float
from .real_types import RealType

_MISSING = object()


class Field(NamedTuple):
    name: str
    keys: tuple[str, ...]  # every key that it may be sent as
    convert: Convert | None = None
    make_default: Callable[[], Any] | None = None


class EachField:
    """Builds arguments one by one: those of a function, or of a class when its constraints are to be skipped."""

    def __init__(
        self,
        fields: Collection[Field],
        *,
        rest: Convert | None = None,
        to_names: bool = False,
        always_filled: Collection[Field] = (),
    ) -> None:
        self._converters = {key: field.convert for field in fields for key in field.keys if field.convert}
        self._declared = {key for field in fields for key in field.keys}
        self._rest = rest
        self._names = {key: field.name for field in fields for key in field.keys if to_names and key != field.name}
        self._always_filled = always_filled
        does_more = rest or self._names or always_filled
        # The keys to make floats of, if there is nothing else to do.
        self.float_keys = () if does_more or {*self._converters.values()} != {to_float} else tuple(self._converters)

    def __bool__(self) -> bool:
        return bool(self._converters or self._rest or self._names or self._always_filled)

    def __call__(self, args: dict[str, Any], filled: Collection[str]) -> dict[str, Any]:
        if self.float_keys:
            for key in self.float_keys:
                if type(args.get(key)) is int:
                    args = {**args, key: float(args[key])}
            return args
        built = {}
        problems = []
        cause = None
        for key, value in args.items():
            convert = self._converters.get(key) if key in self._declared else self._rest
            try:
                built[self._names.get(key, key)] = value if convert is None or key in filled else convert(value)
            except CoercionError as error:
                problems += [each._replace(path=(key, *each.path)) for each in error.problems]
                cause = cause or error.__cause__
        if problems:
            raise CoercionError(problems) from cause
        for field in self._always_filled:
            if field.name not in built and field.make_default:
                built[field.name] = field.make_default()
        return built


class WholeClass:
    """Builds an instance, so that its own validators run, and takes the fields that were sent from it."""

    def __init__(self, real_type: RealType, fields: Collection[Field]) -> None:
        self._real_type = real_type
        self._names = {key: field.name for field in fields for key in field.keys if field.convert is None}
        # An instance does not keep its `InitVar`s.
        self._unkept = EachField([field for field in fields if field.convert])

    def __call__(self, args: dict[str, Any], filled: Collection[str]) -> dict[str, Any]:
        instance = self._real_type({key: value for key, value in args.items() if key not in filled})
        if not (self._names or self._unkept):  # a root model
            content = getattr(instance, "root", instance)
            return dict(content) if isinstance(content, Mapping) else args
        built = self._unkept(args, filled)
        for key in args.keys() & self._names.keys() - set(filled):
            name = self._names[key]
            value = instance.get(name, _MISSING) if isinstance(instance, dict) else getattr(instance, name, _MISSING)
            if value is not _MISSING:
                built[key] = value
        return built
