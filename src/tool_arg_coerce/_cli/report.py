"""The `report` command: rates, refusals and drift from logs of every format that has been released."""

import argparse
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from .._base.display import shorten, show
from .._monitoring.drift import find_drift
from .._monitoring.log import FORMAT_VERSION
from .._monitoring.tally import OTHER, Reasons, Tally, note
from . import phrases
from .console import CommandError, Console, Exit, plural
from .page import render_page
from .records import Broken, RecordReader
from .sources import GZIP_MAGIC, check_paths, read_text, source_name
from .summary import MAX_FIELDS, MAX_TOOLS, Summary, summarize

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_TIME = (datetime.max.replace(tzinfo=timezone.utc) - _EPOCH) // _MILLISECOND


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


def _read_time(text: Any) -> int:
    try:
        time = (datetime.fromisoformat(text.replace("Z", "+00:00")) - _EPOCH) // _MILLISECOND
    except (AttributeError, TypeError, ValueError):
        time = -1
    if not 0 <= time <= _LAST_TIME:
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
        path: Any = entry["path"]
        if type(map_keys := entry.get("map_keys")) is list:
            folded = {index for index in map_keys if type(index) is int}
            path = [None if index in folded else step for index, step in enumerate(path)]
        note(reasons, path, shorten(entry[why]))
    return reasons


_MAX_LABELS = 200


class _Logs:
    def __init__(self, wanted: list[tuple[str, str]]) -> None:
        self.console = Console()
        self.tally = Tally(MAX_TOOLS, MAX_FIELDS, keeps_periods=True)
        self.readable = self.newer = 0
        self._wanted = wanted
        self.first, self.last = _LAST_TIME, 0
        self._labels: Counter[tuple[str, str]] = Counter()

    def count(self, path: str) -> None:
        # Files may cover the same hours or come in any order; merging puts their calls in order of time.
        tally = Tally(MAX_TOOLS, MAX_FIELDS, keeps_periods=True)
        for tool, time, converted, refused, labels in self._calls(path):
            if self._wanted and any(labels.get(name) != value for name, value in self._wanted):
                continue
            tally.add(tool, time, converted, refused)
            self.first, self.last = min(self.first, time), max(self.last, time)
            for label in labels.items():
                self._count_label(label)
        self.tally.merge(tally)

    def summary(self) -> Summary:
        found = [each for name, tool in self.tally.busiest_first() for each in find_drift(name, tool)]
        found.sort(key=lambda each: (each[0].p_value, each[0].key))
        labels: dict[str, dict[str, int]] = {}
        for (name, value), calls in sorted(self._labels.items(), key=lambda item: (-item[1], item[0])):
            labels.setdefault(name, {})[value] = calls
        return {
            "first": phrases.write_time(self.first) if self.tally.tools else None,
            "last": phrases.write_time(self.last) if self.tally.tools else None,
            "skipped": self.console.skipped,
            "newer": self.newer,
            "labels": labels,
            **summarize(self.tally),
            "drift": [{**asdict(drift), "since": phrases.write_time(since)} for drift, since in found],
        }

    def _calls(self, path: str) -> Iterator[LoggedCall]:
        for line, record in RecordReader(read_text(path, self.console)):
            try:
                if type(record) is Broken:
                    raise BadLine(record.reason)
                call = read_line(record)
            except BadLine as error:
                self.newer += isinstance(error, NewerLine)
                self.console.skip(source_name(path), line, str(error))
            else:
                self.readable += 1
                yield call

    def _count_label(self, label: tuple[str, str]) -> None:
        labels = self._labels
        if label not in labels:
            label = shorten(label[0]), shorten(label[1])
            if label not in labels and len(labels) >= _MAX_LABELS:
                label = label[0] if len(labels) < 2 * _MAX_LABELS or (label[0], OTHER) in labels else OTHER, OTHER
        labels[label] += 1


def run(flags: argparse.Namespace) -> int:
    check_paths(flags.logs)
    if flags.html:
        _check_page_path(flags.html, flags.logs)
    logs = _Logs(flags.label)
    for path in flags.logs:
        logs.count(path)
    if logs.newer:
        logs.console.warn(f"{plural(logs.newer, 'line')} in a newer log format left out; upgrade to read them")
    elif logs.console.skipped and not logs.readable:
        raise CommandError("no line is a logged call")
    if logs.readable and not logs.tally.tools:
        logs.console.warn(f"none of the {plural(logs.readable, 'call')} has the given labels")
    summary = logs.summary()
    if flags.html:
        with open(flags.html, "w", encoding="utf-8") as page:
            page.write(render_page(summary, logs.tally, (logs.first, logs.last)))
    print(json.dumps(summary, indent=2) if flags.json else "\n".join(_text(summary)))
    return Exit.NEWER_LOG if logs.newer else Exit.FOUND if flags.fail_on_drift and summary["drift"] else Exit.OK


def _check_page_path(path: str, logs: list[str]) -> None:
    """`report --html *.jsonl` would otherwise put the page in place of the first log."""
    if path == "-":
        raise CommandError("--html takes the name of a file")
    os.stat(os.path.dirname(path) or ".")
    if os.path.isfile(path):
        with open(path, "rb") as existing:
            start = existing.read(200).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
        if start.startswith((b"{", b"[", GZIP_MAGIC)) or any(
            log != "-" and os.path.samefile(log, path) for log in logs
        ):
            raise CommandError(f"{path} looks like a log, and --html would overwrite it")


def _text(summary: Summary) -> Iterator[str]:
    yield from phrases.overview(summary)
    yield from phrases.tool_lines(summary)
    if summary["calls"]:
        yield from phrases.section_lines("Drift", phrases.drift_sentences(summary))
    yield from phrases.section_lines("Descriptions to fix", phrases.advice(summary))
