"""A call reduced to what is counted: which fields were converted or refused, and why."""

from functools import lru_cache
from typing import Literal

from .._base.display import Path, is_named, path_key, shorten
from .._base.records import CallEvent

MAX_NAME_LENGTH = 200
# Stands for whatever came past a limit.
OTHER = "(other)"

Kind = Literal["converted", "refused"]
# Each field, with its distinct rules or problem codes.
Reasons = dict[str, list[str]]


def reasons_of(event: CallEvent) -> tuple[Reasons, Reasons]:
    """The converted fields and the refused ones."""
    converted: Reasons = {}
    refused: Reasons = {}
    for coercion in event.coercions:
        note(converted, coercion.path, coercion.rule)
    for problem in event.problems:
        note(refused, problem.path, problem.code)
    return converted, refused


def note(reasons: Reasons, path: Path, reason: str) -> None:
    known = reasons.setdefault(field_key(path), [])
    if reason not in known:
        known.append(reason)


def field_key(path: Path) -> str:
    """A path as short printable text, with list positions folded."""
    return _folded_key(tuple([step[: MAX_NAME_LENGTH + 1] if is_named(step) else 0 for step in path]))


@lru_cache(maxsize=512)
def _folded_key(path: Path) -> str:
    return shorten(path_key(path, fold=True), MAX_NAME_LENGTH)


def tool_key(tool: str | None) -> str | None:
    return None if tool is None else shorten(tool, MAX_NAME_LENGTH)
