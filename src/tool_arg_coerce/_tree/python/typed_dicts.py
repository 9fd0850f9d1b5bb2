"""Reading TypedDicts, and remaking those from `typing`, which pydantic refuses before Python 3.12."""

import sys
import typing
from types import UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin

from typing_extensions import NotRequired, Required, TypedDict, get_type_hints


def typed_dict_fields(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Each field's annotation, and whether it is required. `__required_keys__` misses postponed markers."""
    fields = {}
    for name, hint in get_type_hints(cls, include_extras=True).items():
        origin: Any = get_origin(hint)
        is_marked = origin is Required or origin is NotRequired
        fields[name] = (get_args(hint)[0], origin is Required) if is_marked else (hint, name in cls.__required_keys__)
    return fields


def with_modern_typed_dicts(annotation: Any, remade: dict[Any, Any] | None = None) -> Any:
    if sys.version_info >= (3, 12):
        return annotation
    remade = {} if remade is None else remade
    if typing.is_typeddict(annotation):
        return remade.get(annotation) or _remake(annotation, remade)
    origin, arguments = get_origin(annotation), get_args(annotation)
    replaced = tuple(with_modern_typed_dicts(argument, remade) for argument in arguments)
    if all(new is old for new, old in zip(replaced, arguments, strict=True)):
        return annotation
    generic: Any = Union if origin is UnionType else origin
    return generic[replaced if len(replaced) > 1 or origin is Annotated else replaced[0]]


def _remake(original: Any, remade: dict[Any, Any]) -> Any:
    hints = typed_dict_fields(original)
    modern = remade[original] = cast(Any, TypedDict)(original.__name__, dict.fromkeys(hints, Any))
    for name, (hint, required) in hints.items():
        marker: Any = Required if required else NotRequired
        modern.__annotations__[name] = marker[with_modern_typed_dicts(hint, remade)]
    for attribute in ("__module__", "__doc__", "__pydantic_config__"):
        if hasattr(original, attribute):
            setattr(modern, attribute, getattr(original, attribute))
    return modern
