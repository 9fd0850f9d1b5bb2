"""Streaming recorded calls through the replayer, and printing what comes of them."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from ..._base.display import printable
from ..._base.limits import MAX_TEXT_LENGTH, TEXT_LIMIT
from ..._base.records import CallEvent
from ..._monitoring.fields import reasons_of
from ..._monitoring.log import coercion_entry, problem_entry
from ..._monitoring.tally import Tally
from .. import phrases
from ..console import CommandError, Console, Exit, plural
from ..records import NOT_UNICODE, Broken, RecordReader
from ..sources import UNDECODABLE, check_paths, read_text, source_name
from ..summary import MAX_FIELDS, MAX_TOOLS, Summary, summarize
from .calls import Unrecognized, calls_in
from .definitions import read_schemas
from .replay import Replayer, Verdict

_SHOWN_DETAILS = 20


def run(arguments: argparse.Namespace) -> int:
    check_paths([arguments.tools, *arguments.calls])
    console = Console()
    rules = dict.fromkeys(arguments.enable, True) | dict.fromkeys(arguments.disable, False)
    options = {"rules": rules, "extra": arguments.extra}
    replayer = Replayer(read_schemas(arguments.tools, console), arguments.strict, options)
    tally = Tally(MAX_TOOLS, MAX_FIELDS)
    without_calls = 0
    for path in arguments.calls:
        source = source_name(path)
        for line, record in (_whole_reply if arguments.text else RecordReader)(read_text(path, console)):
            try:
                verdicts = list(filter(None, map(replayer.replay, calls_in(record, replayer.schemas))))
            except Unrecognized as error:
                console.skip(source, line, str(error))
                continue
            without_calls += not verdicts
            for verdict in verdicts:
                event = CallEvent(verdict.tool, tuple(verdict.coercions), tuple(verdict.problems), {})
                tally.add(verdict.tool, 0, *reasons_of(event))
                if arguments.json and not arguments.quiet:
                    console.print(_as_json(verdict, source, line))
                elif verdict.outcome != "clean" and not arguments.quiet:
                    console.print(_as_text(verdict, f"{source}: " * (len(arguments.calls) > 1) + f"line {line}"))
    summary = {"skipped": console.skipped, "without_calls": without_calls, **summarize(tally)}
    if not summary["calls"]:
        raise CommandError(f"no tool call found in {plural(without_calls + console.skipped, 'record')}")
    console.print(json.dumps({"summary": summary}) if arguments.json else "\n".join(_summary_lines(summary)))
    return Exit.FOUND if summary["refused"] else Exit.OK


def _whole_reply(pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
    text = ""
    for piece in pieces:
        text += piece
        if len(text) > MAX_TEXT_LENGTH:
            yield 1, Broken(f"a reply may have {TEXT_LIMIT}")
            return
    yield 1, Broken(NOT_UNICODE) if UNDECODABLE in text else text.removeprefix("\ufeff")


def _as_json(verdict: Verdict, source: str, line: int) -> str:
    is_refused = bool(verdict.problems)
    result = {
        "file": source,
        "line": line,
        "id": verdict.id if isinstance(verdict.id, str | int) else None,
        "tool": verdict.tool,
        "outcome": verdict.outcome,
        "args": verdict.arguments,
        "coercions": [coercion_entry(each, values=True) for each in verdict.coercions],
        "problems": [problem_entry(each, values=True) for each in verdict.problems],
        "feedback": verdict.feedback() if is_refused else None,
    }
    return json.dumps(result)


def _as_text(verdict: Verdict, place: str) -> str:
    details = [verdict.parse_error] if verdict.parse_error else verdict.problems or verdict.coercions
    lines = [f"{place}: {phrases.tool_name(verdict.tool)} {verdict.outcome}"]
    lines += [f"  {each}" for each in details[:_SHOWN_DETAILS]]
    if len(details) > _SHOWN_DETAILS:
        lines.append(f"  and {len(details) - _SHOWN_DETAILS:,} more")
    return "\n".join(map(printable, lines)) + "\n"


def _summary_lines(summary: Summary) -> Iterator[str]:
    yield phrases.outcomes(summary)
    if summary["without_calls"]:
        yield f"{plural(summary['without_calls'], 'record')} without a call to check"
    if summary["skipped"]:
        yield f"{plural(summary['skipped'], 'line')} skipped"
    yield from phrases.tool_lines(summary)
    yield from phrases.section_lines("Descriptions to fix", phrases.advice(summary))
