"""Giving a declared type to text from a format that has no types, such as XML. It is not recorded as a conversion."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from .._base.display import Path
from .._base.limits import TooDeep
from .._base.values import ABSENT, NUMBER_KINDS, EmptyElement, UntypedText, kind_of
from .._rules.literal import ReadError, read_json
from .._rules.table import EXPLICIT, RULES
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.run import Run

# `quoted_value` is left out. Quotes say that a value is text, so reading it otherwise must be recorded as a conversion.
_EXPLICIT_RULES = [
    rule for rule in RULES.values() if rule.rank == EXPLICIT and rule.sources == "string" and not rule.tentative
]
_KIND_OF_OPENING = {"[": "array", "{": "object", "n": "null"}


class TextReader:
    """What the text parser needs to know of one tool's parameters."""

    def __init__(self, root: Shape) -> None:
        self._root = root

    def read_untyped(self, arguments: Any) -> Any:
        """The arguments with every `UntypedText` in them read as its declared type. All else is as it was sent."""
        return _read_untyped(arguments, [self._root])

    def takes_object(self, key: str) -> bool:
        shapes = shapes_within([self._root], key)
        return not shapes or any(shape.fits("object") for shape in shapes)

    def is_enum_word(self, word: str, path: Path) -> bool:
        """Whether an enum decides on this word: it lists the word, or will refuse it. No validator is run."""
        shapes, is_only_route = [self._root], True
        for step in path:
            # Past a union or a condition, another branch may take any value at this path.
            is_only_route &= all(isinstance(shape.sole_branch, Object | Array) for shape in shapes)
            shapes = shapes_within(shapes, step)
        texts = [branch for shape in shapes for branch in shape.branches if branch.fits("string")]
        if not texts or any(branch.members is None for branch in texts):
            return False
        return any(branch.has_word(word) for branch in texts) or (
            is_only_route and all(map(_takes_only_members, shapes))
        )


def _read_untyped(value: Any, shapes: Sequence[Shape]) -> Any:
    if isinstance(value, UntypedText):
        return _read_text(value, shapes)
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, UntypedText) or _holds_untyped(item):
                value[step] = _read_untyped(item, shapes_within(shapes, step))
    return value


def _holds_untyped(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_untyped, value.values() if isinstance(value, dict) else value))
    return isinstance(value, UntypedText)


def shapes_within(shapes: Sequence[Shape], step: str | int) -> list[Shape]:
    """The shapes that may apply at a key or an index."""
    found = []
    for branch in (each for shape in shapes for each in shape.branches):
        if isinstance(branch, Object) and isinstance(step, str):
            found.append(branch.child(step))
        elif isinstance(branch, Array) and isinstance(step, int):
            found.append(branch.item(step))
        elif branch.fits("object" if isinstance(step, str) else "array"):
            for node in branch.surroundings:
                inner = node.for_key(step) if isinstance(step, str) else filter(None, [node.for_index(step)])
                found += [branch.plan.child(branch, [each], "field") for each in inner]
    return [shape for shape in dict.fromkeys(found) if shape.kinds]


def _takes_only_members(shape: Shape) -> bool:
    """False if another branch, `validate=False`, a user's `Rule` or a before-validator may let another word pass."""
    branch = shape.sole_branch
    if branch is None or _has_validator(shape):
        return False
    return branch.settings.validate and not branch.settings.custom_rules


def _read_text(untyped: UntypedText, shapes: Sequence[Shape]) -> Any:
    text, hint = str(untyped), untyped.hint
    if hint is None and not any(shape.has_word(text) for shape in shapes):
        return None
    if hint is ABSENT:
        if (parsed := _as_json(text, shapes)) is not ABSENT:
            return parsed
    elif hint != text and (not shapes or any(shape.fits(kind_of(hint)) for shape in shapes)):
        return hint
    if not shapes or _is_valid(text, shapes):
        return text
    readings = [each for shape in shapes for each in _readings(untyped, shape) if each is not ABSENT]
    # A reading that is of the right type but invalid is still taken, so that it is refused for its real fault.
    reading = next((each for each in readings if _is_valid(each, shapes)), readings[0] if readings else text)
    # A user's before-validator may care how a number is written: "12.00" as dollars is not 12, nor is "02134" 2134.
    is_respelled = kind_of(reading) in NUMBER_KINDS and str(reading) != text.strip()
    return text if is_respelled and any(map(_has_validator, shapes)) else reading


def _as_json(text: str, shapes: Sequence[Shape]) -> Any:
    """The text as a valid list, object or null, or ABSENT. Inside a tag, these can only be written as JSON text."""
    kind = _KIND_OF_OPENING.get(text.lstrip()[:1])
    if kind and any(shape.fits(kind) for shape in shapes) and not any(shape.has_word(text) for shape in shapes):
        with suppress(ReadError):
            value = read_json(text)
            if value is not ABSENT and _is_valid(value, shapes):
                return value
    return ABSENT


def _has_validator(shape: Shape) -> bool:
    return any(each.meets_validator for each in (shape, *shape.branches))


def _readings(untyped: UntypedText, shape: Shape) -> Iterator[Any]:
    text = str(untyped)
    if text.lstrip().startswith(('"', "'")):
        return
    for branch in shape.branches:
        for kind in branch.kinds:
            if isinstance(untyped, EmptyElement) and kind in ("array", "object"):
                yield [] if kind == "array" else {}
            for rule in _EXPLICIT_RULES:
                if kind in rule.targets.split():
                    yield rule.convert(text, _Wanted(branch, kind))  # type: ignore[misc,arg-type]


class _Wanted:
    """The `Target` for an explicit rule. A shape cannot always serve as one, since it may allow several kinds."""

    def __init__(self, shape: Shape, kind: str) -> None:
        self.kind, self.is_whole_reply = kind, False
        self.has_word = shape.has_word


def _is_valid(value: Any, shapes: Sequence[Shape]) -> bool:
    try:
        return any(shape.accepts(value, Run(), 0) for shape in shapes)
    except (TooDeep, RecursionError):
        return False
