"""The `report` command: rates, drift and advice from logs of every format that has been released."""

import argparse
import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from .._base.display import MapKey, shorten, show
from .._base.spelling import without_arguments
from .._monitoring.drift import find_drift
from .._monitoring.log import FORMAT_VERSION
from .._monitoring.private import make_private
from .._monitoring.tally import Kind
from . import phrases
from .causes import Told
from .console import CommandError, Console, Exit, plural
from .labels import LabelCounts
from .page import render_page
from .records import Broken, RecordReader
from .sources import GZIP_MAGIC, check_paths, read_text, source_name
from .summary import Counts, Summary, count_call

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
    findings: list[Told]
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
    findings = [*_findings(line, "problems", "refused"), *_findings(line, "coercions", "converted")]
    if line.get("warnings") is not None:
        findings += _findings(line, "warnings", "warned")
    if tool and findings and findings[0].reason == "unknown_tool":
        tool = without_arguments(tool)  # Earlier releases logged the name with any arguments that were left in it.
    return LoggedCall(tool, _read_time(line.get("time")), findings, labels)


def _read_time(text: Any) -> int:
    try:
        time = (datetime.fromisoformat(text.replace("Z", "+00:00")) - _EPOCH) // _MILLISECOND
    except (AttributeError, TypeError, ValueError):
        time = -1
    if not 0 <= time <= _LAST_TIME:
        raise BadLine('"time" is not a time with a zone, such as 2026-01-31T12:00:00.000Z')
    return time


def _findings(line: dict[str, Any], part: str, kind: Kind) -> Iterator[Told]:
    entries, why = line.get(part), "rule" if kind == "converted" else "code"
    if type(entries) is not list:
        raise BadLine(f'"{part}" is not a list')
    for entry in entries:
        if type(entry) is not dict or type(entry.get("path")) is not list or type(entry.get(why)) is not str:
            raise BadLine(f'an entry of "{part}" lacks its "path" or "{why}"')
        path: Any = entry["path"]
        if type(map_keys := entry.get("map_keys")) is list:
            marked = {at for at in map_keys if type(at) is int}
            path = [MapKey(step) if type(step) is str and at in marked else step for at, step in enumerate(path)]
        received, hint = entry.get("received") or "", entry.get("hint") or entry.get("message") or ""
        yield Told(kind, tuple(path), shorten(entry[why]), str(received), str(hint))


class _Logs:
    def __init__(self, wanted: list[tuple[str, str]]) -> None:
        self.console = Console()
        self.counts = Counts(keeps_periods=True)
        self.readable = self.newer = 0
        self.has_values = False
        self._wanted = wanted
        self.first, self.last = _LAST_TIME, 0
        self._by_label = LabelCounts()

    def count(self, path: str) -> None:
        # Files may cover the same hours or come in any order; merging puts their calls in order of time.
        counts = Counts(keeps_periods=True)
        for tool, time, findings, labels in self._calls(path):
            if self._wanted and any(labels.get(name) != value for name, value in self._wanted):
                continue
            count_call(tool, time, findings, [counts, *self._by_label.of(labels)], shows_values=True)
            self.first, self.last = min(self.first, time), max(self.last, time)
            for each in findings:
                self.has_values |= bool(each.received) or MapKey in map(type, each.path)
        self.counts.merge(counts)

    def summary(self) -> Summary:
        tally = self.counts.tally
        found = [each for name, tool in tally.busiest_first() for each in find_drift(name, tool)]
        found.sort(key=lambda each: (each[0].p_value, each[0].key))
        by_label = self._by_label.summaries()
        labels: dict[str, dict[str, int]] = {}
        for group in by_label:
            labels.setdefault(group["label"], {})[group["value"]] = group["calls"]
        return {
            "first": phrases.write_time(self.first) if tally.tools else None,
            "last": phrases.write_time(self.last) if tally.tools else None,
            "skipped": self.console.skipped,
            "newer": self.newer,
            "labels": labels,
            **self.counts.summary(),
            "by_label": by_label,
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
    if logs.readable and not logs.counts.tally.tools:
        logs.console.warn(f"none of the {plural(logs.readable, 'call')} has the given labels")
    summary = logs.summary()
    if flags.html:
        with open(flags.html, "w", encoding="utf-8") as page:
            if logs.has_values:
                make_private(page.fileno(), flags.html)
            page.write(render_page(summary, logs.counts.tally, (logs.first, logs.last)))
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
    yield from phrases.section_lines(phrases.ADVICE_TITLE, list(phrases.advice(summary)))
