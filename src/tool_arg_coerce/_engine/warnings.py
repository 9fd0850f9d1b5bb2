"""Finding the input that is valid, but plainly not what the model meant."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import Path, printable, show
from .._base.limits import MAX_DEPTH, TooDeep
from .._base.records import CoercionWarning, Problem
from .._base.values import ABSENT, CONTAINER_KINDS, kind_of
from .._base.wording import warnings as warning_wording
from .._rules.envelopes import ENVELOPE_KEYS
from .._rules.formats import FORMATS
from .._rules.leaks import accidental_escape, markup_in_text
from .shapes.arguments import Arguments
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.run import Run
from .shapes.unions import Union

# Whether a key is declared, but absent, in the object around a value.
IsUnsent = Callable[[str], bool]


class Suspicion(NamedTuple):
    """A warning that is not yet worded."""

    path: Path
    code: str
    shape: Shape
    detail: str = ""
    text: str | None = None  # the value, unless the key is what looks wrong

    @property
    def is_refused(self) -> bool:
        return self.code in self.shape.settings.refuse

    def as_warning(self) -> CoercionWarning:
        return warning_wording.warning(self.path, self.code, self.detail)

    def as_problem(self) -> Problem:
        received = None if self.text is None else wording.describe_value(self.text, self.shape.secret)
        return warning_wording.refusal(self.path, self.code, self.detail, received)


def find_suspicions(root: Shape, value: Any) -> Iterator[Suspicion]:
    """In document order. The value need not be valid."""
    with suppress(TooDeep, RecursionError):
        yield from _Search().within(root, value, (), lambda key: False)


class _Search:
    def __init__(self) -> None:
        self._run = Run()
        # A Python value may contain itself. Each is held here, so that its id is not reused.
        self._seen: dict[tuple[Shape, int], Any] = {}

    def within(self, shape: Shape, value: Any, path: Path, is_unsent: IsUnsent) -> Iterator[Suspicion]:
        kind = kind_of(value)
        if kind == "string":
            for suspicion in self._in_text(shape, value, path, is_unsent):
                # The branch of a union that holds the text may have options of its own.
                yield suspicion._replace(shape=next(iter(shape.shapes_of(value, path, self._run)), shape))
        elif kind in CONTAINER_KINDS and len(path) < MAX_DEPTH and (shape, id(value)) not in self._seen:
            self._seen[shape, id(value)] = value
            holder = next(iter(shape.shapes_of(value, path, self._run)), None)
            if kind == "object" and isinstance(holder, Object):
                yield from self._in_object(holder, value, path)
            elif kind == "array" and isinstance(holder, Array):
                for index, item in enumerate(value):
                    yield from self.within(holder.item(index), item, (*path, index), is_unsent)

    def _in_object(self, shape: Object, entries: Any, path: Path) -> Iterator[Suspicion]:
        if isinstance(shape, Arguments) and shape.inside_envelope(entries, self._run) is not ABSENT:
            key = next(key for key in entries if key in ENVELOPE_KEYS)
            is_echo = "type" in entries or "required" in entries
            yield Suspicion((key,), "echoed_schema" if is_echo else "envelope", shape)
            return

        def is_unsent(key: str) -> bool:
            return key in shape.declared and key not in entries

        for key, item in entries.items():
            place = shape.path_to(key, path)
            if suspicion := shape.keys.suspicion(key, entries):
                yield Suspicion(place, suspicion[0], shape, suspicion[1])
            yield from self.within(shape.child(key), item, place, is_unsent)

    def _in_text(self, shape: Shape, text: str, path: Path, is_unsent: IsUnsent) -> Iterator[Suspicion]:
        if shape.has_word(text):
            return
        own_key = next((step for step in reversed(path) if isinstance(step, str)), None)
        if markup := markup_in_text(text, own_key, is_unsent):
            yield Suspicion(path, "markup", shape, "(not shown)" if shape.secret else show(markup), text)
        if control := accidental_escape(text):
            yield Suspicion(path, "escape", shape, "(not shown)" if shape.secret else printable(control), text)
        if isinstance(shape, Union) and (spelled := shape.spelled_by(text)) is not ABSENT:
            yield Suspicion(path, "null_word" if spelled is None else "container_text", shape, kind_of(spelled), text)
        if any(node.format for node in shape.surroundings):
            broken = [_broken_format(each, text) for each in shape.shapes_of(text, path, self._run)]
            if broken and all(broken):
                yield Suspicion(path, "format", shape, warning_wording.describe_formats(filter(None, broken)), text)


def _broken_format(shape: Shape, text: str) -> str | None:
    if shape.spec.place.validated or any(node.real for node in shape.nodes):  # the type or the validator judges it
        return None
    return next((node.format for node in shape.nodes if node.format and not FORMATS[node.format](text)), None)
