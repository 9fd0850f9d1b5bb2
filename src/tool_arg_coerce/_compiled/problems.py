"""Faults turned into problems: choosing what to say, and working out a hint."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from .._base import wording
from .._base.display import nearest
from .._base.limits import MAX_PROBLEMS, NUMBER_LIMIT, PROBLEM_LIMIT
from .._base.records import Problem
from .._base.values import ABSENT, CONTAINER_KINDS, NUMBER_KINDS, is_whole_float, kind_of
from .._rules.containers import decode_container, split_commas
from .._rules.literal import ReadError
from .._rules.scalars import is_null_word, is_overlong_number
from .._tree.constraints import Constraint
from .._tree.nodes import Choice, Node
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.run import Fault, Run
from .shapes.single import Single

# A message has room for far fewer, so the rest get the hints that cost nothing.
_WORKED_HINTS = 50


def word_faults(faults: Sequence[Fault], tool: str | None) -> list[Problem]:
    descriptions: dict[tuple[Shape, int], str] = {}
    problems = []
    for index, fault in enumerate(islice(faults, MAX_PROBLEMS)):
        thorough = index < _WORKED_HINTS
        if fault.code in ("missing", "unknown_key") and not isinstance(fault.detail, Choice):
            problems.append(_key_problem(fault, thorough))
            continue
        key = fault.shape, id(fault.detail)
        if key not in descriptions:
            descriptions[key] = _expected(fault)
        problems.append(_value_problem(fault, descriptions[key], tool, thorough))
    if len(faults) > MAX_PROBLEMS:
        problems.insert(0, wording.too_large((), PROBLEM_LIMIT))
    return problems


def _key_problem(fault: Fault, thorough: bool) -> Problem:
    shape, key = fault.shape, fault.path[-1]
    assert isinstance(shape, Object)
    if fault.code == "missing":
        expected = wording.describe_members(fault.detail) if fault.detail else shape.child(key).describe()
        strays = (each for each in islice(fault.value, 200 if thorough else 0) if not shape.knows(each))
        return wording.missing_key(
            fault.path, expected, nearest(key, strays) if thorough and not shape.spec.place.secret else ()
        )
    if isinstance(fault.detail, Node) and not fault.detail.negated:
        names = shape.plan.child(shape, [fault.detail], "field")
        expected = wording.describe_key(shape.plan.shape(names.spec._replace(kinds=frozenset({"string"}))).describe())
        return Problem(
            fault.path, fault.code, expected, wording.describe_value(key, shape.spec.place.secret), wording.ALLOWED_HINT
        )
    if shape.knows(key):
        return wording.conflicting_key(fault.path)
    declared = [each for each in shape.declared if shape.child(each).spec.kinds != frozenset()] if thorough else []
    return wording.unknown_key(fault.path, declared or list(shape.declared), nearest(key, declared) if thorough else ())


def _expected(fault: Fault) -> str:
    shape, detail = fault.shape, fault.detail
    if isinstance(detail, str):
        return detail
    if isinstance(detail, list) and fault.code != "ambiguous":
        return wording.describe_members(detail)
    if isinstance(detail, Choice):
        if all(branch.required for branch in detail.branches):
            return wording.describe_key_groups([branch.required for branch in detail.branches], detail.exclusive)
        return wording.ONE_ALTERNATIVE if detail.exclusive else wording.SOME_ALTERNATIVE
    if isinstance(detail, Constraint) and isinstance(shape, Single):
        return shape.describe(detail)
    return shape.describe()


def _value_problem(fault: Fault, expected: str, tool: str | None, thorough: bool) -> Problem:
    path, code, shape, value, _ = fault
    if code == "type" and isinstance(value, str) and thorough:
        if not NUMBER_KINDS.isdisjoint(shape.kinds) and is_overlong_number(value):
            return wording.too_large(path, NUMBER_LIMIT)
        if not CONTAINER_KINDS.isdisjoint(shape.kinds):
            try:
                decode_container(value)
            except ReadError as error:
                return wording.unreadable(path, expected, error.code, error.reason, error.position)
    hint = _worked_hint(fault, tool) if thorough and not shape.secret else None
    if hint is None:
        hint = wording.kind_hint(shape.kinds) if code == "type" and not fault.detail else wording.ALLOWED_HINT
        if code == "type" and any(node.is_temporal for node in shape.surroundings):
            hint = wording.TEMPORAL_HINT
    return Problem(path, code, expected, wording.describe_value(value, shape.secret), hint)


def _worked_hint(fault: Fault, tool: str | None) -> str | None:
    _, code, shape, value, detail = fault
    if code == "ambiguous":
        return wording.readings_hint(detail)
    if (meant := _lax_reading(fault, tool)) is not ABSENT:
        return wording.resend_hint(value, meant)
    if code == "type" and is_whole_float(value) and "integer" in shape.kinds:
        return wording.LOST_DIGITS_HINT
    if code == "type" and "array" in shape.kinds and isinstance(value, str) and "," in value and len(value) < 2000:
        return wording.readings_hint(_list_readings(shape, value))
    branches = shape.plan.branches_of(shape)
    members = detail if isinstance(detail, list) else [each for branch in branches for each in branch.members or ()]
    return wording.member_hint(value, members) if members else None


def _lax_reading(fault: Fault, tool: str | None) -> Any:
    """What lax mode would have made of a value that strict mode refuses."""
    shape, value = fault.shape, fault.value
    if not shape.strict or (kind_of(value) in CONTAINER_KINDS and fault.code != "type"):
        return ABSENT
    trial = Run(tool=tool)
    trial.advising = True
    meant = shape.mend(value, fault.path, trial)
    return meant if trial.records and shape.accepts(meant, trial, len(fault.path)) else ABSENT


def _list_readings(shape: Shape, text: str) -> list[Any]:
    """Text with commas as one item and as several, typed as the items are where that works."""

    def typed(items: list[str]) -> Any:
        trial = Run()
        trial.advising = True
        mended = shape.mend(items, (), trial)
        return mended if shape.accepts(mended, trial, 0) else None

    pieces = [piece for piece in split_commas(text) if not is_null_word(piece)]
    return [typed([text]) or typed([text.replace(",", "")]) or [text], typed(pieces) or pieces]
