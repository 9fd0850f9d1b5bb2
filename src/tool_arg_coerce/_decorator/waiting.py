"""Records of conversions that were made while a framework validated, until the wrapper reports the call.

No context variable reaches the function in every framework, so the wrapper finds them by the values that it gets.
No argument ever comes from here. If records are lost, or go to another call with the same values, only a count is off.
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._base.limits import MAX_DEPTH
from .._base.records import RawCoercion
from .._python.states import state_of

# A parameter's name, and a hash of its value or None if it was not sent.
Mark = tuple[str, int | None]
# The name for any of `*args` and `**kwargs`.
ANY_NAME = "*"

# The records of a call that never runs are dropped once between one and two times this many bytes have followed them.
_MAX_BYTES = 4_000_000
_BYTES_PER_ENTRY = 1000


def mark_of(name: str, value: Any) -> Mark:
    return name, hash(state_of(value))


@dataclass(eq=False, slots=True)
class _Entry:
    marks: Sequence[Mark]
    records: Sequence[RawCoercion]


class WaitingRecords:
    """Changed only by single operations on a dict or a list, so that threads need no lock."""

    def __init__(self) -> None:
        self._newer: dict[Mark, list[_Entry]] = {}
        self._older: dict[Mark, list[_Entry]] = {}
        self._bytes = 0
        self.is_used = False

    def has(self, mark: Mark) -> bool:
        return bool(self._newer.get(mark) or self._older.get(mark))

    def add(self, marks: Sequence[Mark], records: Sequence[RawCoercion]) -> None:
        """Keep the records for a call that has all these marks."""
        size = _BYTES_PER_ENTRY + _size_of(list(records))
        self._bytes += size
        self.is_used = True
        if self._bytes > _MAX_BYTES:
            self._older, self._newer, self._bytes = self._newer, {}, size
        self._newer.setdefault(marks[0], []).append(_Entry(marks, records))

    def take(self, marks: Sequence[Mark]) -> list[RawCoercion]:
        present = set(marks)
        return [record for mark in marks for record in self._take_newest(mark, present)]

    def _take_newest(self, mark: Mark, present: set[Mark]) -> Iterable[RawCoercion]:
        """The newest, since an older entry may be left from a call that never ran."""
        for entries in (self._newer.get(mark, []), self._older.get(mark, [])):
            for entry in entries[::-1]:
                if present.issuperset(entry.marks):
                    with suppress(ValueError):  # Another thread has taken it.
                        entries.remove(entry)
                        return entry.records
        return ()


def _size_of(value: Any, depth: int = 0) -> int:
    if depth > MAX_DEPTH or not isinstance(value, list | tuple | dict):
        return sys.getsizeof(value)
    items = value.items() if isinstance(value, dict) else value
    return sys.getsizeof(value) + sum(_size_of(item, depth + 1) for item in items)
