"""The log of calls. Its format is a promise: docs/monitoring.md says what may change."""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from itertools import count
from typing import Any, TypeVar

from .._base.display import MapKey, MapNumber, Path, is_field, is_named, show
from .._base.log import logger
from .._base.records import CallEvent, Coercion, CoercionWarning, Problem
from .._base.values import ABSENT, utf8_json
from .private import make_private
from .tally import MAX_NAME_LENGTH, field_key

FORMAT_VERSION = 1
MAX_ENTRIES = 200
MAX_VALUE_LENGTH = 1000

_Entry = TypeVar("_Entry", Coercion, Problem, CoercionWarning)
_encode = json.JSONEncoder(separators=(",", ":")).encode
# For each log that cannot be written, a counter of its lost lines. It is kept by path, since hooks may be short-lived.
_outages: dict[str, Iterator[int]] = {}


class JsonlLog:
    """An `on_call` hook that appends one line of JSON per call, for `tool-arg-coerce report` to read.

    Threads and processes may share the file, and it may be rotated at any time. There is nothing to close. If
    the disk fills up, calls go on, and the logger `tool_arg_coerce` hears of it once.

    Args:
        path: The file, which is made if it does not exist. `~` is expanded.
        values: Also write argument values and the keys of maps, but no secret. The file is then made private.

    With `values`, the file is made private before each line: by its mode, or on Windows by its access list. A link is
    followed, and a pipe or a device is left as it is. If that fails later on, the line is not written.

    Raises:
        OSError: The file cannot be written, or with `values` cannot be made private to this user.

    >>> import json, pathlib, tempfile
    >>> from tool_arg_coerce import JsonlLog, coerce_args
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "calls.jsonl")
    ...     _ = coerce_args({"limit": "5"}, {"limit": int}, name="search", on_call=JsonlLog(path))
    ...     json.loads(path.read_text())["coercions"]
    [{'path': ['limit'], 'rule': 'text_to_integer', 'from_type': 'str', 'to_type': 'int'}]
    """

    __slots__ = ("_path", "_values")

    def __init__(self, path: str | os.PathLike[str], *, values: bool = False) -> None:
        self._path = os.path.abspath(os.path.expanduser(path))
        self._values = values
        _append_line(self._path, b"", values)

    def __call__(self, event: CallEvent) -> None:
        line = format_line(event, datetime.now(timezone.utc), self._values)
        try:
            _append_line(self._path, line.encode(), self._values)
        except OSError as error:
            if next(_outages.setdefault(self._path, count())) == 0:
                logger.error("The log %s cannot be written, so calls go on unlogged: %s", self._path, error.strerror)
        else:
            if lost := _outages.pop(self._path, None):
                logger.warning("The log %s is written again. Calls that it lacks: %d", self._path, next(lost))

    def __repr__(self) -> str:
        return f"JsonlLog({self._path!r}, values={self._values})"


def format_line(event: CallEvent, time: datetime, values: bool) -> str:
    coercions, problems, warnings = _select(event.coercions), _select(event.problems), _select(event.warnings)
    line: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "time": time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "tool": None if event.tool is None else _name(event.tool),
        "labels": {_name(key): _name(value) for key, value in event.labels.items()},
        "coercions": [coercion_entry(each, values) for each in coercions],
        "problems": [problem_entry(each, values) for each in problems],
    }
    if warnings:
        line["warnings"] = [warning_entry(each, values) for each in warnings]
    entries = len(event.coercions) + len(event.problems) + len(event.warnings)
    if omitted := entries - len(coercions) - len(problems) - len(warnings):
        line["omitted"] = omitted
    return _encode(line) + "\n"


def coercion_entry(coercion: Coercion, values: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {
        **path_entry(coercion.path, values),
        "rule": coercion.rule,
        "from_type": coercion.from_type,
        "to_type": coercion.to_type,
    }
    if coercion.secret:
        entry["secret"] = True
    elif values:
        for side, value in (("original", coercion.original), ("coerced", coercion.coerced)):
            if value is not ABSENT:
                is_whole = _is_small_json(value)
                entry[side if is_whole else f"{side}_preview"] = value if is_whole else show(value, 200)
    return entry


def problem_entry(problem: Problem, values: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {**path_entry(problem.path, values), "code": problem.code}
    if values:  # All three can quote a value, `expected` through the message of a user's validator.
        entry.update(
            {part: _name(getattr(problem, part), MAX_VALUE_LENGTH) for part in ("expected", "received", "hint")}
        )
    return entry


def warning_entry(warning: CoercionWarning, values: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {**path_entry(warning.path, values), "code": warning.code}
    if values:  # It can quote a piece of the value.
        entry["message"] = _name(warning.message, MAX_VALUE_LENGTH)
    return entry


def _select(entries: Sequence[_Entry]) -> Sequence[_Entry]:
    """At most `MAX_ENTRIES`. Of too many, one is kept for each field and reason, which is all that rates count."""
    if len(entries) <= MAX_ENTRIES:
        return entries
    distinct: dict[object, _Entry] = {}
    for entry in entries:
        distinct.setdefault((field_key(entry.path), entry.rule if isinstance(entry, Coercion) else entry.code), entry)
        if len(distinct) == MAX_ENTRIES:
            break
    return list(distinct.values())


def path_entry(path: Path, values: bool) -> dict[str, Any]:
    """None stands for a key that is not shown. A map's key is a value, and `map_keys` lets a report fold it."""
    if len(path) == 1 and type(path[0]) is str:  # most paths
        return {"path": [_name(path[0])]}
    is_shown = is_named if values else is_field
    steps = [_name(step) if is_shown(step) else step if _is_number(step, values) else None for step in path]
    map_keys = [index for index, step in enumerate(path) if isinstance(step, MapKey)] if values else None
    return {"path": steps, "map_keys": map_keys} if map_keys else {"path": steps}


def _is_number(step: Any, values: bool) -> bool:
    return (type(step) is int or (values and type(step) is MapNumber)) and abs(step) < 2**53


def _name(name: object, limit: int = MAX_NAME_LENGTH) -> str:
    """Short text with no lone surrogate, for which many JSON readers would refuse the whole line."""
    if type(name) is str and name.isascii() and len(name) <= limit:
        return name
    text = str(name)[: limit + 1].encode(errors="backslashreplace").decode()
    return text if len(text) <= limit else text[: limit - 3] + "..."


def _is_small_json(value: Any) -> bool:
    is_short_text = type(value) is str and len(value) <= 200 and value.isprintable()
    if is_short_text or (type(value) is int and abs(value) < 2**64):
        return True  # the usual cases, which need no encoding
    encoded = utf8_json(value)
    return encoded is not None and len(encoded) <= MAX_VALUE_LENGTH


_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)

if sys.platform == "win32":  # pragma: no cover
    import msvcrt

    def _set_lock(file: int, held: bool) -> None:
        # Windows lets nobody read a locked byte, so lock one far past the end of any log.
        os.lseek(file, 2**40, os.SEEK_SET)
        for _ in range(5000 if held else 1):  # The blocking mode would try only once a second.
            with suppress(PermissionError):
                return msvcrt.locking(file, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
            time.sleep(0.001)

else:
    import fcntl

    def _set_lock(file: int, held: bool) -> None:
        fcntl.flock(file, fcntl.LOCK_EX if held else fcntl.LOCK_UN)


def _append_line(path: str, line: bytes, is_private: bool) -> None:
    """The file is opened afresh each time, so that it can be rotated or deleted, and a fork shares nothing."""
    file = os.open(path, _FLAGS, 0o600 if is_private else 0o666)
    try:
        if is_private:  # For each line, since a rotation or another hook may have made the file anew.
            make_private(file, path)
        with suppress(OSError):  # Some file systems have no locks; a single appending write is the next best thing.
            _set_lock(file, True)
        if line and _ends_mid_line(file):
            line = b"\n" + line
        while line:
            line = line[os.write(file, line) :]
    finally:
        with suppress(OSError):  # Closing would not unlock while a child forked meanwhile has the descriptor.
            _set_lock(file, False)
        os.close(file)


def _ends_mid_line(file: int) -> bool:
    """A crash or a full disk may have cut the last line, which must not take the next one with it."""
    try:
        os.lseek(file, -1, os.SEEK_END)
    except OSError:  # empty, or a pipe
        return False
    return os.fstat(file).st_size > 0 and os.read(file, 1) != b"\n"
