"""Giving untyped text its declared type. This is no conversion: the text had no other type to begin with."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._base.limits import TooDeep
from .._base.values import ABSENT, kind_of
from .._compiled.shapes.base import Shape
from .._compiled.shapes.objects import Object
from .._compiled.shapes.run import Run
from .._rules.table import RULES, SPELLED
from .calls import EmptyElement, Untyped

# Only the outermost layer is read. Quotes are the model's own claim that a value is text, and so are left to the rules.
_SPELLED_RULES = [
    rule for rule in RULES.values() if rule.rank == SPELLED and rule.sources == "string" and not rule.tentative
]


def read_untyped(value: Any, shapes: Sequence[Shape]) -> Any:
    """The value with every `Untyped` in it read as one of the shapes. All else is as it was sent."""
    if isinstance(value, Untyped):
        return _read_text(value, shapes)
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if _holds_untyped(item):
                value[step] = read_untyped(item, shapes_within(shapes, step))
    return value


def _holds_untyped(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_untyped, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Untyped)


def shapes_within(shapes: Sequence[Shape], step: str | int) -> list[Shape]:
    """The shapes that may apply at a key or an index."""
    found = []
    for branch in (each for shape in shapes for each in shape.plan.branches_of(shape)):
        if isinstance(branch, Object) and isinstance(step, str):
            found.append(branch.child(step))
        else:
            for node in branch.surroundings:
                inner = node.for_key(step) if isinstance(step, str) else filter(None, [node.for_index(step)])
                found += [branch.plan.child(branch, [each], "field") for each in inner]
    return [shape for shape in dict.fromkeys(found) if shape.kinds]


def _read_text(untyped: Untyped, shapes: Sequence[Shape]) -> Any:
    text, hint = str(untyped), untyped.hint
    if hint is None and not any(shape.has_word(text) for shape in shapes):
        return None
    if hint is not ABSENT and (not shapes or any(shape.fits(kind_of(hint)) for shape in shapes)):
        return hint
    if not shapes or _is_valid(text, shapes):
        return text
    readings = [each for shape in shapes for each in _readings(untyped, shape) if each is not ABSENT]
    # What is typed rightly but is invalid is refused for its real fault, and not for being text.
    return next((each for each in readings if _is_valid(each, shapes)), readings[0] if readings else text)


def _readings(untyped: Untyped, shape: Shape) -> Iterator[Any]:
    text = str(untyped)
    if text.lstrip().startswith(('"', "'")):
        return
    for branch in shape.plan.branches_of(shape):
        for kind in branch.kinds:
            if isinstance(untyped, EmptyElement) and kind in ("array", "object"):
                yield [] if kind == "array" else {}
            for rule in _SPELLED_RULES:
                if kind in rule.targets.split():
                    yield rule.convert(text, _Wanted(branch, kind))  # type: ignore[misc,arg-type]


class _Wanted:
    """The part of the rules' `Target` that the spelled ones ask for, which not every shape has."""

    def __init__(self, shape: Shape, kind: str) -> None:
        self.kind = kind
        self.has_word = shape.has_word


def _is_valid(value: Any, shapes: Sequence[Shape]) -> bool:
    try:
        return any(shape.accepts(value, Run(), 0) for shape in shapes)
    except (TooDeep, RecursionError):
        return False
