"""Finding the input that is valid, but plainly not what the model meant: to warn of it, or to refuse it."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import MapKey, Path, fold_name, printable, show
from .._base.lazy import lazy
from .._base.limits import MAX_DEPTH, MAX_PROBLEMS, TooDeep
from .._base.records import Coercion, CoercionWarning, Problem
from .._base.spelling import has_at_most_a_typo
from .._base.values import ABSENT, kind_of
from .._base.wording import warnings as warning_wording
from .._rules.envelopes import ENVELOPE_KEYS
from .._rules.formats import FORMATS
from .._rules.leaks import any_backspace, markup_in_text
from .damage import NEVER_TEXT, Neighbours, find_damage, is_plain
from .problems import WORKED_HINTS, key_problem
from .shapes.arguments import CallObject
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.run import Fault, Run
from .shapes.unions import Union

# Most text: short, with no quote, tag, bracket or control character, and so with no sign of damage.
_UNREMARKABLE = re.compile(r"""[^"'<\[\x00-\x1f]{0,300}""")
_QUICK_DEPTH = 3
# The work of a search is counted in values. An undeclared key counts as several, and so does long text.
_WORK_PER_KEY = 10
_CHARACTERS_PER_WORK = 20


class Suspicion(NamedTuple):
    """A warning or a refusal that is not yet worded."""

    path: Path
    code: str  # a warning's, or "unknown_key", which is only ever refused
    shape: Shape
    detail: Any = ""  # for "unknown_key", the object that has the key
    text: str | None = None  # the value, unless the key is what looks wrong
    is_certain: bool = False  # it is refused with no option

    def as_problem(self, index: int) -> Problem:
        """`index` is its place among a call's refusals. Only the first ones get a hint that takes work."""
        if self.code == "unknown_key":
            return key_problem(Fault(self.path, self.code, self.shape, self.detail), index < WORKED_HINTS)
        received = None if self.text is None else wording.describe_value(self.text, self.shape.hides(self.text))
        return warning_wording.refusal(self.path, self.code, self.detail, received)


class _Holder:
    """The nearest object around a value, with the entries that the model sent in it."""

    def __init__(self, shape: Object, sent: Any) -> None:
        self.shape, self.sent = shape, sent

    @lazy
    def unsent(self) -> frozenset[str] | None:
        """None in a call to a tool that declares no keys, where any may be unsent."""
        if isinstance(self.shape, CallObject) and not self.shape.declared:
            return None
        return frozenset(key for key in self.shape.declared if key not in self.sent)


def find_warnings(root: Shape, value: Any, work: float = math.inf) -> list[CoercionWarning]:
    """In document order, as far as that takes no more than this much work. The value need not be valid."""
    if _is_unremarkable(root, value, 0):
        return []
    found = _Search(wants_all=True, work=work).everywhere(root, value)
    return [warning_wording.warning(each.path, each.code, each.detail) for each in found if each.code != "unknown_key"]


def _is_unremarkable(shape: Shape, value: Any, depth: int) -> bool:
    """A quick test that spares most calls the search. It may say no to a value that has no warning."""
    if type(value) is str:
        if shape.has_format or not _UNREMARKABLE.fullmatch(value):
            return False
        return not isinstance(shape, Union) or shape.spelled_by(value) is ABSENT
    entries: Iterable[tuple[Any, Any]]
    child: Callable[[Any], Shape]
    if type(value) is dict and isinstance(shape, Object) and value.keys() <= shape.declared.keys():
        entries, child = value.items(), shape.child
    elif type(value) is list and isinstance(shape, Array):
        entries, child = enumerate(value), shape.item
    else:
        return not isinstance(value, str | dict | list | tuple)
    for step, item in entries:
        if type(item) in NEVER_TEXT:
            continue
        if depth > _QUICK_DEPTH or not _is_unremarkable(child(step), item, depth + 1):
            return False
    return True


def find_refusals(root: Shape, value: Any, records: Iterable[Coercion] = ()) -> list[Suspicion]:
    """What is refused by default or by the option `refuse`. `records` are the conversions that led to the value."""
    if _is_unremarkable(root, value, 0):
        return []
    filled = {each.path for each in records if each.rule == "defaults"}
    found = _Search(wants_all=False, filled=filled).everywhere(root, value)
    refused = (each for each in found if each.is_certain or each.code in each.shape.settings.refuse)
    return list(islice(refused, MAX_PROBLEMS))


class _OutOfWork(Exception):
    pass


class _Search:
    """Without `wants_all` it skips the tests whose findings would not be refused. `filled` are the defaults' paths."""

    def __init__(self, wants_all: bool, filled: set[Path] | None = None, work: float = math.inf) -> None:
        self._wants_all, self._filled, self._work = wants_all, filled, work
        self._run = Run()
        self._lost_keys = 0
        # A Python value may contain itself. Each is held here, so that its id is not reused.
        self._seen: dict[tuple[Shape, int], Any] = {}

    def everywhere(self, root: Shape, value: Any) -> Iterator[Suspicion]:
        with suppress(TooDeep, RecursionError, _OutOfWork):
            yield from self._within(root, value, (), None)

    def _within(self, shape: Shape, value: Any, path: Path, holder: _Holder | None) -> Iterator[Suspicion]:
        if self._filled and path in self._filled:
            return
        self._work -= 1
        if self._work < 0:
            raise _OutOfWork
        if isinstance(value, str):
            work = len(value) // _CHARACTERS_PER_WORK
            if work <= self._work and (self._wants_all or shape.plan.refuses or not is_plain(value)):
                self._work -= work
                yield from self._in_text(shape, value, path, holder)
        elif isinstance(value, dict | list | tuple) and len(path) < MAX_DEPTH and (shape, id(value)) not in self._seen:
            self._seen[shape, id(value)] = value
            shapes = shape.shapes_of(value, path, self._run)
            if isinstance(value, dict):
                objects = [each for each in shapes if isinstance(each, Object)]
                yield from self._in_object(objects, value, path, holder) if objects else ()
            elif shapes and isinstance(shapes[0], Array):
                for index, item in enumerate(value):
                    yield from self._within(shapes[0].item(index), item, (*path, index), holder)

    def _in_object(self, shapes: list[Object], entries: Any, path: Path, outer: _Holder | None) -> Iterator[Suspicion]:
        """`shapes` are the branches of a union that take the object.

        One that has a use for every key is preferred. Failing that, the one with most keys, which a stray may be for.
        """
        useful = (each for each in shapes if not each.keys.are_guarded or entries.keys() <= each.declared.keys())
        shape = next(useful, None) or max(shapes, key=lambda each: len(each.declared))
        if isinstance(shape, CallObject) and shape.has_blank_key(entries):
            yield Suspicion(shape.path_to("", path), "unknown_key", shape, entries, is_certain=True)
            entries = {key: item for key, item in entries.items() if key != ""}
        if isinstance(shape, CallObject) and shape.inside_envelope(entries, self._run) is not ABSENT:
            key = next(key for key in entries if key in ENVELOPE_KEYS)
            code = "echoed_schema" if "type" in entries or "required" in entries else "envelope"
            yield Suspicion((key,), code, shape, is_certain=shape.keys.are_guarded)
            if self._wants_all or shape.keys.are_guarded or code in shape.settings.refuse:
                return
        holder = _Holder(shape, self._as_sent(entries, path))
        is_lost = self._lost_key_test(holder, path, outer) if shape.keys.are_guarded else lambda key: False
        hidden = {key for each in shapes for key in each.keys.hidden} - shape.declared.keys()
        for key, item in entries.items():
            place = shape.path_to(key, path)
            if key in hidden and key in holder.sent:
                yield Suspicion(place, "unknown_key", shape, entries, is_certain=True)
            elif key not in shape.declared and key in holder.sent:
                yield from self._of_key(key, place, holder, is_lost(key) and not shape.keys.is_expected(key))
            yield from self._within(shape.child(key), item, place, holder)

    def _of_key(self, key: object, path: Path, holder: _Holder, is_lost: bool) -> Iterator[Suspicion]:
        shape, is_guarded = holder.shape, holder.shape.keys.are_guarded
        self._lost_keys += is_lost
        self._work -= _WORK_PER_KEY
        # It takes work to find what a key was meant for, and a message has room for only a few.
        wants_code = self._lost_keys <= WORKED_HINTS if is_lost else is_guarded or shape.settings.refuse
        if (self._wants_all or wants_code) and (suspicion := shape.keys.suspicion(key, holder.sent)):
            if suspicion[0] == "near_key" and type(path[-1]) is MapKey and has_at_most_a_typo(str(key), suspicion[1]):
                path = (*path[:-1], str(key))  # One letter has no room for data, so reports may name the key.
            yield Suspicion(path, suspicion[0], shape, suspicion[1], is_certain=is_guarded)
        elif is_lost:
            yield Suspicion(path, "unknown_key", shape, holder.sent, is_certain=True)

    def _lost_key_test(self, holder: _Holder, path: Path, outer: _Holder | None) -> Callable[[object], bool]:
        """Whether an undeclared key may have been meant for an unsent one: beside it, or by its name a level away."""
        shape, sent = holder.shape, holder.sent
        if sent.keys() <= shape.declared.keys():
            return lambda key: False
        if next(shape.keys.unsent(sent), None) is not None:
            return lambda key: True
        around = [outer] if outer else []
        for key in shape.declared.keys() & sent.keys():
            around += self._objects(shape.child(key), sent[key], (*path, key))
        unsent = {name for each in around for name in each.shape.keys.unsent(each.sent)}
        return lambda key: isinstance(key, str) and fold_name(key) in unsent

    def _objects(self, shape: Shape, value: Any, path: Path) -> Iterator[_Holder]:
        """The value if it is an object, or else the objects among its items."""
        for each in shape.shapes_of(value, path, self._run)[:1] if isinstance(value, dict | list) else ():
            if isinstance(each, Object) and isinstance(value, dict):
                yield _Holder(each, self._as_sent(value, path))
            elif isinstance(each, Array) and isinstance(value, list):
                for index, item in enumerate(value):
                    yield from self._objects(each.item(index), item, (*path, index)) if isinstance(item, dict) else ()

    def _as_sent(self, entries: Any, path: Path) -> Any:
        filled = self._filled
        return {key: item for key, item in entries.items() if (*path, key) not in filled} if filled else entries

    def _in_text(self, shape: Shape, text: str, path: Path, holder: _Holder | None) -> Iterator[Suspicion]:
        if shape.has_word(text):
            return
        # The branch of a union that holds the text may have options of its own.
        branches = shape.shapes_of(text, path, self._run)
        own = branches[0] if branches else shape
        own_key = next((step for step in reversed(path) if isinstance(step, str)), None)
        neighbours = Neighbours(own_key, holder.unsent if holder else frozenset())
        markup, escape = certain = find_damage(text, neighbours)
        wants_all = self._wants_all or own.settings.refuse
        if wants_all:
            markup = markup or markup_in_text(text, own_key, (neighbours.unsent or ()).__contains__)
            escape = escape or any_backspace(text)
        signs = {"markup": markup and show(markup), "escape": escape and printable(escape)}
        for (code, sign), is_certain in zip(signs.items(), map(bool, certain), strict=True):
            if sign:
                # A stray key beside a secret may be that secret's name, misspelt.
                is_stray = bool(holder and holder.shape.secret and own_key not in holder.shape.declared)
                shown = "(not shown)" if shape.secret or is_stray else sign
                is_refused = is_certain and own.settings.guards_text
                yield Suspicion(path, code, own, shown, None if is_stray else text, is_refused)
        if not wants_all:
            return
        if isinstance(shape, Union) and (spelled := shape.spelled_by(text)) is not ABSENT:
            yield Suspicion(path, "null_word" if spelled is None else "container_text", own, kind_of(spelled), text)
        if shape.has_format:
            broken = [_broken_format(each, text) for each in branches]
            if broken and all(broken):
                yield Suspicion(path, "format", own, warning_wording.describe_formats(filter(None, broken)), text)


def _broken_format(shape: Shape, text: str) -> str | None:
    if shape.spec.place.validated or any(node.real for node in shape.nodes):  # the type or the validator judges it
        return None
    return next((node.format for node in shape.nodes if node.format and not FORMATS[node.format](text)), None)
