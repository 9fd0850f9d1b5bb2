"""The `check` command: recorded calls replayed against tool definitions."""

import argparse
import gc
import json
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import printable, show
from .._base.errors import SchemaError
from .._base.limits import MAX_TEXT_LENGTH, TEXT_LIMIT
from .._base.records import CallEvent
from .._calls.check import Check
from .._monitoring.log import coercion_entry, problem_entry, warning_entry
from .._options import Options
from .._providers import ToolCall
from .._text.errors import ParseError
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from . import phrases
from .causes import Told
from .console import CommandError, Console, Exit, plural
from .records import NOT_UNICODE, Broken, RecordReader
from .secrets import without_secrets
from .sources import UNDECODABLE, check_paths, read_text, source_name
from .summary import Counts, Summary, count_call
from .traffic import Unrecognized, calls_in, read_tools

_SHOWN_DETAILS = 20
_encode = json.JSONEncoder(check_circular=False).encode
_NO_LABELS: Mapping[str, str] = MappingProxyType({})


class Replayed(NamedTuple):
    """What would have become of one recorded call."""

    event: CallEvent  # It has no secrets.
    id: Any
    arguments: Any  # None if refused, or if they are not to be printed
    parse_error: ParseError | None = None

    @property
    def outcome(self) -> str:
        event = self.event
        return (
            "refused" if event.problems else "converted" if event.coercions else "warned" if event.warnings else "clean"
        )

    def feedback(self) -> str:
        event = self.event
        return self.parse_error.feedback() if self.parse_error else wording.feedback(event.problems, event.tool)


def _compile(targets: Mapping[str, Any], strict: Collection[str], options: Mapping[str, Any]) -> ToolSet:
    tools: ToolSet = ToolSet(options, {name: {"strict": True} for name in strict})
    try:
        tools.require_names(targets)
    except ValueError as error:
        raise CommandError(f"--strict: {error}") from None
    for name, target in targets.items():
        try:
            tools.add(name, Tool(target, **tools.layers_for(name)))
        except SchemaError as error:
            raise CommandError(f"the tool {show(name)} cannot be used: {error}") from None
    return tools


def _replay(call: ToolCall, tools: ToolSet, keeps_arguments: bool) -> Replayed:
    check = Check(call, tools)
    check.check()
    tool, verdict = check.tool, check.verdict
    warnings = tool.remaining_warnings(verdict) if tool else ()
    event = CallEvent(check.name, tuple(verdict.records), tuple(verdict.problems), _NO_LABELS, tuple(warnings))
    if tool is None or verdict.problems:
        parse_error = call.source if isinstance(call.source, ParseError) and not call.name else None
        return Replayed(event, call.id, None, parse_error)
    return Replayed(event, call.id, without_secrets(verdict.value, tool) if keeps_arguments else None)


def _findings(event: CallEvent) -> list[Told]:
    findings = [Told("converted", each.path, each.rule) for each in event.coercions]
    for problem in event.problems:
        findings.append(Told("refused", problem.path, problem.code, problem.received, problem.hint))
    for warning in event.warnings:
        findings.append(Told("warned", warning.path, warning.code, hint=warning.message))
    return findings


def run(flags: argparse.Namespace, options: Options) -> int:
    check_paths([flags.tools, *flags.calls])
    console = Console()
    targets, built_in = read_tools(flags.tools, console)
    tools = _compile(targets, flags.strict, options)
    prints_json = flags.json and not flags.quiet
    gc.freeze()  # or the collector would go over the compiled tools again and again
    counts = Counts()
    without_calls = 0
    for path in flags.calls:
        source = source_name(path)
        for line, record in (_whole_reply if flags.text else RecordReader)(read_text(path, console)):
            try:
                calls = calls_in(record, tools)
            except Unrecognized as error:
                console.skip(source, line, str(error))
                continue
            if built_in:
                calls = [call for call in calls if call.name not in built_in]
            without_calls += not calls
            for recorded in calls:
                call = _replay(recorded, tools, prints_json)
                count_call(call.event.tool, 0, _findings(call.event), [counts], shows_values=False)
                if prints_json:
                    console.print(_as_json(call, source, line))
                elif not flags.quiet and call.outcome != "clean":
                    console.print(_as_text(call, f"{source}: " * (len(flags.calls) > 1) + f"line {line}"))
    gc.unfreeze()
    summary = {"skipped": console.skipped, "without_calls": without_calls, **counts.summary()}
    if not summary["calls"]:
        raise CommandError(f"no tool call found in {plural(without_calls + console.skipped, 'record')}")
    console.print(json.dumps({"summary": summary}) if flags.json else "\n".join(_summary_lines(summary)))
    return Exit.FOUND if summary["refused"] else Exit.OK


def _whole_reply(pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
    text = ""
    for piece in pieces:
        text += piece
        if len(text) > MAX_TEXT_LENGTH:
            yield 1, Broken(f"a reply may have {TEXT_LIMIT}")
            return
    yield 1, Broken(NOT_UNICODE) if UNDECODABLE in text else text


def _as_json(call: Replayed, source: str, line: int) -> str:
    event = call.event
    result = {
        "file": source,
        "line": line,
        "id": call.id if isinstance(call.id, str | int) else None,
        "tool": event.tool,
        "outcome": call.outcome,
        "args": call.arguments,
        "coercions": [coercion_entry(each, values=True) for each in event.coercions],
        "problems": [problem_entry(each, values=True) for each in event.problems],
        "warnings": [warning_entry(each, values=True) for each in event.warnings],
        "feedback": call.feedback() if event.problems else None,
    }
    # JSON has no NaN or infinity, so those in a record are printed as text.
    text = _encode(result)
    return json.dumps(json.loads(text, parse_constant=str)) if "NaN" in text or "Infinity" in text else text


def _as_text(call: Replayed, place: str) -> str:
    event = call.event
    details = [call.parse_error] if call.parse_error else event.problems or event.coercions
    warnings = [f"warning: {warning} ({warning.code})" for warning in event.warnings]
    lines = [f"{place}: {phrases.tool_name(event.tool)} {call.outcome}"]
    for listed in (details, warnings):
        lines += [f"  {each}" for each in listed[:_SHOWN_DETAILS]]
        if len(listed) > _SHOWN_DETAILS:
            lines.append(f"  and {len(listed) - _SHOWN_DETAILS:,} more")
    return "\n".join(map(printable, lines)) + "\n"


def _summary_lines(summary: Summary) -> Iterator[str]:
    yield phrases.outcomes(summary)
    if summary["without_calls"]:
        yield f"{plural(summary['without_calls'], 'record')} without a call to check"
    if summary["skipped"]:
        yield f"{plural(summary['skipped'], 'line')} skipped"
    yield from phrases.tool_lines(summary)
    yield from phrases.section_lines(phrases.ADVICE_TITLE, list(phrases.advice(summary)))
