"""Faults turned into problems: choosing what to say, and working out a hint."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from .._base import wording
from .._base.display import is_named
from .._base.errors import ToolError
from .._base.limits import MAX_PROBLEMS, NUMBER_LIMIT, PROBLEM_LIMIT
from .._base.log import logger
from .._base.records import Coercion, Problem, Verdict
from .._base.spelling import suggestions
from .._base.values import ABSENT, CONTAINER_KINDS, KIND_ORDER, NUMBER_KINDS, is_whole_float, kind_of
from .._base.wording.warnings import refusal, swallowed_key
from .._rules.commas import as_one_number, split_commas
from .._rules.containers import decode_container, without_fence
from .._rules.leaks import swallowed_argument
from .._rules.literal import ReadError
from .._rules.scalars import DOTTED_THOUSANDS, is_null_word, is_overlong_number, is_placeholder, may_be_rounded
from .._schema.constraints import Constraint
from .._schema.nodes import Choice, Node
from .shapes.arguments import CallObject
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.run import Fault
from .shapes.single import Single

# Only this many problems get a hint that takes work to find. A message has room for far fewer.
WORKED_HINTS = 50


def word_faults(faults: Sequence[Fault], tool: str | None) -> list[Problem]:
    # The same field of many items fails in the same way, so what is said of its schema is worked out once.
    said: dict[tuple[object, ...], tuple[str, str]] = {}
    problems = []
    for index, fault in enumerate(islice(faults, MAX_PROBLEMS)):
        thorough = index < WORKED_HINTS
        if fault.code in ("missing", "unknown_key") and not isinstance(fault.detail, Choice):
            problems.append(key_problem(fault, thorough))
            continue
        name = fault.path[-1] if fault.path and is_named(fault.path[-1]) else None
        key = fault.shape, fault.code, id(fault.detail), name
        if key not in said:
            expected = _expected(fault)
            said[key] = expected, _schema_hint(fault, expected)
        problems.append(_value_problem(fault, *said[key], tool, thorough))
    if len(faults) > MAX_PROBLEMS:
        problems.insert(0, wording.too_large((), PROBLEM_LIMIT))
    return problems


def key_problem(fault: Fault, thorough: bool) -> Problem:
    shape, key = fault.shape, fault.path[-1]
    assert isinstance(shape, Object)
    if fault.code == "missing":
        expected = wording.describe_members(fault.detail) if fault.detail else shape.child(key).describe()
        for holder, text in islice(fault.value.items(), 200 if thorough else 0):
            if holder in shape.declared and isinstance(text, str) and swallowed_argument(text, key.__eq__):
                return swallowed_key(fault.path, expected, holder)
        strays = (each for each in islice(fault.value, 200 if thorough else 0) if not shape.knows(each))
        sent_as = suggestions(key, strays) if thorough and not shape.spec.place.secret else ()
        return wording.missing_key(fault.path, expected, sent_as, _outline(shape.child(key)) if thorough else None)
    if isinstance(fault.detail, Node) and not fault.detail.negated:
        names = shape.plan.child(shape, [fault.detail], "field")
        expected = wording.describe_key(shape.plan.shape(names.spec._replace(kinds=frozenset({"string"}))).describe())
        return Problem(
            fault.path, fault.code, expected, wording.describe_value(key, shape.spec.place.secret), wording.RENAME_HINT
        )
    if key == "" and isinstance(shape, CallObject) and shape.has_blank_key(fault.value):
        return wording.blank_key(fault.path)
    if thorough and (suspicion := shape.keys.suspicion(key, fault.value)):
        return refusal(fault.path, *suspicion, None)._replace(code="unknown_key")
    if shape.knows(key):
        return wording.conflicting_key(fault.path)
    declared = _allowed_keys(shape) if thorough else []
    children = {each: shape.child(each).sole_branch for each in declared}
    holders = [each for each, child in children.items() if isinstance(child, Object) and key in child.declared]
    if len(holders) == 1 and not shape.spec.place.secret and (outline := _outline(shape.child(holders[0]), key)):
        return wording.misplaced_key(fault.path, holders[0], outline)
    patterns = [
        pattern.source for node in shape.nodes for pattern, each in node.pattern_properties if each.kinds != frozenset()
    ]
    close = suggestions(key, declared) if thorough else ()
    return wording.unknown_key(fault.path, declared or list(shape.declared), close, patterns)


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


def _value_problem(fault: Fault, expected: str, schema_hint: str, tool: str | None, thorough: bool) -> Problem:
    path, code, shape, value = fault[:4]
    if fault.is_optional:
        return Problem(path, code, expected, "null", wording.null_hint("array" in shape.kinds))
    if code == "type" and isinstance(value, str) and thorough:
        if not NUMBER_KINDS.isdisjoint(shape.kinds) and is_overlong_number(value):
            return wording.too_large(path, NUMBER_LIMIT)
        if not CONTAINER_KINDS.isdisjoint(shape.kinds) and _lax_reading(fault, tool) is ABSENT:
            try:
                decode_container(without_fence(value) if shape.is_whole_reply else value)
            except ReadError as error:
                return wording.unreadable(path, expected, error.code, error.reason, error.position)
    is_hidden = shape.hides(value)
    hint = _worked_hint(fault, tool) if thorough and not is_hidden else None
    received = wording.describe_value(value, is_hidden)
    return Problem(path, code, expected, received, hint or schema_hint)


def _schema_hint(fault: Fault, expected: str) -> str:
    """What the schema wants, whatever was sent."""
    path, code, shape, _, detail, _ = fault
    if code == "missing" or isinstance(detail, Choice):
        return wording.send_hint(expected)
    branch = shape.sole_branch
    if code == "type" and branch and branch.members is None:
        if temporal := next((node.format for node in branch.surroundings if node.is_temporal), None):
            return wording.temporal_hint(path, temporal)
        if outline := _outline(branch):
            return wording.outline_hint(path, outline)
        if len(branch.kinds) == 1 and not detail:
            return wording.kind_hint(path, branch.kinds[0])
    return wording.change_hint(path, expected)


def _outline(shape: Shape, *also: Any) -> str | None:
    """The keys of the object, or array of objects, that a place takes, with those of `also`.

    Optional keys invite made-up values, so they are shown only where there are no others.
    """
    branch = shape.sole_branch
    inner = branch.item(0).sole_branch if isinstance(branch, Array) and len(branch.item_shapes) == 1 else branch
    if not isinstance(inner, Object):
        return None
    keys = [*dict.fromkeys([*inner.required, *also])] or _allowed_keys(inner)
    return wording.outline_object(keys, in_array=inner is not branch) if keys else None


def _allowed_keys(shape: Object) -> list[str]:
    return [key for key in shape.declared if not shape.child(key).is_forbidden]


def _worked_hint(fault: Fault, tool: str | None) -> str | None:
    _, code, shape, value, detail, _ = fault
    if code == "ambiguous":
        return wording.CHOOSING_HINT if isinstance(detail, str) else wording.readings_hint(detail)
    if (meant := _lax_reading(fault, tool)) is not ABSENT:
        return wording.resend_hint(fault.path, value, meant)
    if code == "type" and is_whole_float(value) and "integer" in shape.kinds:
        return wording.LOST_DIGITS_HINT
    if code == "type" and type(value) is int and "string" in shape.kinds and may_be_rounded(value):
        return wording.ROUNDED_HINT
    if isinstance(value, str) and "integer" in shape.kinds and DOTTED_THOUSANDS.fullmatch(value):
        return wording.readings_hint([int(value.replace(".000", "")), int(value.replace(".", ""))])
    if isinstance(value, str) and "array" in shape.kinds and (is_null_word(value) or is_placeholder(value)):
        return wording.NO_ITEMS_HINT
    if code == "type" and "array" in shape.kinds and isinstance(value, str) and "," in value and len(value) < 2000:
        return wording.readings_hint(_list_readings(shape, value))
    allowed = (each for branch in shape.branches for each in branch.members or ())
    members = detail if isinstance(detail, list) else list(allowed)
    return wording.member_hint(value, members) if members else None


def _lax_reading(fault: Fault, tool: str | None) -> Any:
    """What lax mode would have made of a value that strict mode refuses."""
    shape, value = fault.shape, fault.value
    if not shape.strict or (kind_of(value) in CONTAINER_KINDS and fault.code != "type"):
        return ABSENT
    meant = shape.lax_reading(value, fault.path, tool)
    return ABSENT if meant is value else meant


def _list_readings(shape: Shape, text: str) -> list[Any]:
    """Text with commas as one item and as several, typed as the items are where that works."""

    def typed(items: list[str]) -> Any:
        coerced = shape.lax_reading(items, ())
        return None if coerced is ABSENT else coerced

    pieces = [piece for piece in split_commas(text) if not is_null_word(piece)]
    return [typed([text]) or typed([as_one_number(text)]) or [text], typed(pieces) or pieces]


def unconverted(record: Coercion) -> Problem:
    """The problem of a value that a rule was not allowed to convert. It never offers the converted value."""
    received = wording.describe_value(record.original, record.secret)
    kind = kind_of(record.coerced)
    is_retyped = kind in KIND_ORDER and kind != kind_of(record.original)
    expected = wording.describe_kind(kind, {}) if is_retyped else wording.FITS_SCHEMA
    return Problem(record.path, "type", expected, received, wording.change_hint(record.path, expected))


def rule_failure(value: Any, fault: Fault) -> Verdict:
    """A refusal by a user's rule, in the words of its error if those are meant for the model and quote no secret."""
    error, secret = fault.detail, fault.shape.secret
    cause = None if secret else error
    if isinstance(error, ValueError | ToolError):
        reason = str(error)
    else:
        logger.error("A Rule raised %s, so the call is refused", type(error).__name__, exc_info=cause)
        reason = f"It caused a {type(error).__name__}"
    received = wording.describe_value(fault.value, secret)
    problem = wording.rejected(fault.path, received, wording.REJECTED_SECRET if secret else reason)
    return Verdict(value, (), [problem._replace(expected=fault.shape.describe())], cause=cause)
