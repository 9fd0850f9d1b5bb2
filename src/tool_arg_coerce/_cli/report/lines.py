"""Reading one line of the log, in every format version that has been released."""

from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from ..._base.display import shorten, show
from ..._monitoring.fields import Reasons, note
from ..._monitoring.log import FORMAT_VERSION

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
LAST_TIME = (datetime.max.replace(tzinfo=timezone.utc) - _EPOCH) // _MILLISECOND


class BadLine(Exception):
    """The message says why the line is skipped."""


class NewerLine(BadLine):
    pass


class LoggedCall(NamedTuple):
    tool: str | None
    time: int
    converted: Reasons
    refused: Reasons
    labels: dict[str, str]


def read_line(line: Any) -> LoggedCall:
    version = line.get("version") if type(line) is dict else None
    if version is None:
        raise BadLine('not a line of a call log: it has no "version" (recorded calls are for the check command)')
    if not isinstance(version, int | float) or version is True or not version >= 1:
        raise BadLine(f'"version" is {show(version, 20)}, and not a number from 1 up')
    if version > FORMAT_VERSION:
        raise NewerLine(f"log format {show(version)} is newer than this release reads ({FORMAT_VERSION})")
    tool, labels = line.get("tool"), line.get("labels") or {}
    if tool is not None and type(tool) is not str:
        raise BadLine('"tool" is not a string')
    if type(labels) is not dict:
        raise BadLine('"labels" is not an object')
    labels = {name: value if type(value) is str else show(value) for name, value in labels.items()}
    converted, refused = _reasons(line, "coercions", "rule"), _reasons(line, "problems", "code")
    return LoggedCall(tool, _read_time(line.get("time")), converted, refused, labels)


def write_time(time: float) -> str:
    return (_EPOCH + int(time) * _MILLISECOND).isoformat(timespec="seconds").replace("+00:00", "Z")


def _read_time(text: Any) -> int:
    try:
        time = (datetime.fromisoformat(text.replace("Z", "+00:00")) - _EPOCH) // _MILLISECOND
    except (AttributeError, TypeError, ValueError):
        time = -1
    if not 0 <= time <= LAST_TIME:
        raise BadLine('"time" is not a time with a zone, such as 2026-01-31T12:00:00.000Z')
    return time


def _reasons(line: dict[str, Any], part: str, why: str) -> Reasons:
    reasons: Reasons = {}
    entries = line.get(part)
    if type(entries) is not list:
        raise BadLine(f'"{part}" is not a list')
    for entry in entries:
        if type(entry) is not dict or type(entry.get("path")) is not list or type(entry.get(why)) is not str:
            raise BadLine(f'an entry of "{part}" lacks its "path" or "{why}"')
        note(reasons, entry["path"], shorten(entry[why], 40))
    return reasons
