"""Looking inside annotations."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from typing_extensions import get_type_hints, is_typeddict


def parts(annotation: Any) -> Iterator[Any]:
    """The annotation and all that is written in it, metadata included."""
    yield annotation
    if (origin := get_origin(annotation)) is not None:
        yield origin
    for argument in get_args(annotation):
        yield from parts(argument)


def field_annotations(cls: Any) -> dict[str, Any]:
    if isinstance(cls, type) and issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    try:
        return get_type_hints(cls)
    except (NameError, TypeError):
        return {}


def mentions_secret(annotation: Any, depth: int = 3) -> bool:
    """Also behind an alias or in a TypedDict, whose class older pydantic does not keep."""
    for part in parts(annotation):
        if isinstance(part, type) and get_origin(part) is None and issubclass(part, Secret | SecretStr | SecretBytes):
            return True
        inner = field_annotations(part).values() if is_typeddict(part) else [getattr(part, "__value__", None)]
        if depth and any(each is not None and mentions_secret(each, depth - 1) for each in inner):
            return True
    return False
