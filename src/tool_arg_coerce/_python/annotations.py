"""Looking inside annotations."""

import sys
import typing
from collections.abc import Iterator
from dataclasses import is_dataclass
from types import UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from typing_extensions import NotRequired, Required, TypedDict, get_type_hints, is_typeddict


def parts(annotation: Any) -> Iterator[Any]:
    """The annotation and all that is written in it, metadata included."""
    yield annotation
    if (origin := get_origin(annotation)) is not None:
        yield origin
    for argument in get_args(annotation):
        yield from parts(argument)


def metadata_of(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()


def qualified(annotation: Any, *metadata: Any, is_required: bool) -> Any:
    """The annotation as a field of a TypedDict.

    `typing` caches by equality, so `Required[A | B]` may return an earlier `Required[B | A]`. A new object among the
    metadata keeps it from doing so.
    """
    marker: Any = Required if is_required else NotRequired
    return marker[Annotated[(annotation, *metadata, object())]]


def has_fields(annotation: Any) -> bool:
    """Whether it is a model, a dataclass or a TypedDict."""
    is_class = isinstance(annotation, type) and get_origin(annotation) is None
    return is_class and (issubclass(annotation, BaseModel) or is_dataclass(annotation) or is_typeddict(annotation))


def field_annotations(cls: Any) -> dict[str, Any]:
    if isinstance(cls, type) and issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    try:
        return get_type_hints(cls)
    except (NameError, TypeError):
        return {}


def mentions_secret(annotation: Any, depth: int = 3) -> bool:
    """Whether a secret type is written in the annotation, or in a type alias or TypedDict that it names."""
    for part in parts(annotation):
        if isinstance(part, type) and get_origin(part) is None and issubclass(part, Secret | SecretStr | SecretBytes):
            return True
        inner = field_annotations(part).values() if is_typeddict(part) else [getattr(part, "__value__", None)]
        if depth and any(each is not None and mentions_secret(each, depth - 1) for each in inner):
            return True
    return False


def typed_dict_fields(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Each field's annotation, and whether it is required. `__required_keys__` misses postponed markers."""
    fields = {}
    for name, hint in get_type_hints(cls, include_extras=True).items():
        origin: Any = get_origin(hint)
        is_marked = origin is Required or origin is NotRequired
        fields[name] = (get_args(hint)[0], origin is Required) if is_marked else (hint, name in cls.__required_keys__)
    return fields


def with_modern_typed_dicts(annotation: Any, remade: dict[Any, Any] | None = None) -> Any:
    """The annotation with each `typing.TypedDict` in it remade, since pydantic refuses those before Python 3.12."""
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
        modern.__annotations__[name] = qualified(with_modern_typed_dicts(hint, remade), is_required=required)
    for attribute in ("__module__", "__doc__", "__pydantic_config__"):
        if hasattr(original, attribute):
            setattr(modern, attribute, getattr(original, attribute))
    return modern
