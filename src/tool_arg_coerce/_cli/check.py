"""The `check` command: recorded calls replayed against tool definitions."""

import argparse
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import printable, show
from .._base.errors import SchemaError
from .._base.limits import MAX_TEXT_LENGTH, TEXT_LIMIT
from .._base.records import CallEvent, Coercion, CoercionWarning, Problem
from .._calls.check import Check
from .._monitoring.log import coercion_entry, path_entry, problem_entry
from .._monitoring.tally import Tally, reasons_of
from .._options import Options
from .._providers import ToolCall
from .._text.errors import ParseError
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from . import phrases
from .console import CommandError, Console, Exit, plural
from .records import NOT_UNICODE, Broken, RecordReader
from .secrets import without_secrets
from .sources import UNDECODABLE, check_paths, read_text, source_name
from .summary import MAX_FIELDS, MAX_TOOLS, Summary, commonest_first, summarize
from .traffic import Unrecognized, calls_in, read_tools

_SHOWN_DETAILS = 20


class Replayed(NamedTuple):
    """What would have become of one recorded call."""

    tool: str | None
    id: Any
    arguments: Any  # None if refused, or if they are not to be printed
    coercions: Sequence[Coercion] = ()
    problems: Sequence[Problem] = ()
    warnings: Sequence[CoercionWarning] = ()
    parse_error: ParseError | None = None

    @property
    def outcome(self) -> str:
        return "refused" if self.problems else "converted" if self.coercions else "clean"

    def feedback(self) -> str:
        return self.parse_error.feedback() if self.parse_error else wording.feedback(self.problems, self.tool)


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
    if tool is None or call.problem:
        parse_error = call.source if isinstance(call.source, ParseError) and not call.name else None
        return Replayed(check.name, call.id, None, verdict.records, verdict.problems, (), parse_error)
    refused = {(problem.path, problem.code) for problem in verdict.problems}
    warnings = [each for each in tool.warnings(verdict.value) if (each.path, each.code) not in refused]
    arguments = without_secrets(verdict.value, tool) if keeps_arguments and not refused else None
    return Replayed(tool.name, call.id, arguments, verdict.records, verdict.problems, warnings)


def run(flags: argparse.Namespace, options: Options) -> int:
    check_paths([flags.tools, *flags.calls])
    console = Console()
    targets, built_in = read_tools(flags.tools, console)
    tools = _compile(targets, flags.strict, options)
    prints_json = flags.json and not flags.quiet
    tally = Tally(MAX_TOOLS, MAX_FIELDS)
    without_calls = warned = 0
    warnings: Counter[str] = Counter()
    for path in flags.calls:
        source = source_name(path)
        for line, record in (_whole_reply if flags.text else RecordReader)(read_text(path, console)):
            try:
                calls = calls_in(record, tools)
            except Unrecognized as error:
                console.skip(source, line, str(error))
                continue
            replayed = [_replay(call, tools, prints_json) for call in calls if call.name not in built_in]
            without_calls += not replayed
            for call in replayed:
                event = CallEvent(call.tool, tuple(call.coercions), tuple(call.problems), {})
                call = call._replace(coercions=event.coercions, problems=event.problems)  # An event has no secrets.
                tally.add(call.tool, 0, *reasons_of(event))
                warned += bool(call.warnings)
                warnings.update({warning.code for warning in call.warnings})
                if prints_json:
                    console.print(_as_json(call, source, line))
                elif (call.outcome != "clean" or call.warnings) and not flags.quiet:
                    console.print(_as_text(call, f"{source}: " * (len(flags.calls) > 1) + f"line {line}"))
    summary = {"skipped": console.skipped, "without_calls": without_calls, **summarize(tally)}
    summary.update(warned=warned, warnings=commonest_first(warnings))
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
    is_refused = bool(call.problems)
    result = {
        "file": source,
        "line": line,
        "id": call.id if isinstance(call.id, str | int) else None,
        "tool": call.tool,
        "outcome": call.outcome,
        "args": call.arguments,
        "coercions": [coercion_entry(each, values=True) for each in call.coercions],
        "problems": [problem_entry(each, values=True) for each in call.problems],
        "warnings": [
            {**path_entry(path, values=True), "code": code, "message": text} for path, code, text in call.warnings
        ],
        "feedback": call.feedback() if is_refused else None,
    }
    # JSON has no NaN or infinity, so those in a record are printed as text.
    text = json.dumps(result)
    return json.dumps(json.loads(text, parse_constant=str)) if "NaN" in text or "Infinity" in text else text


def _as_text(call: Replayed, place: str) -> str:
    details = [call.parse_error] if call.parse_error else call.problems or call.coercions
    warnings = [f"warning: {warning} ({warning.code})" for warning in call.warnings]
    lines = [f"{place}: {phrases.tool_name(call.tool)} {call.outcome}"]
    for listed in (details, warnings):
        lines += [f"  {each}" for each in listed[:_SHOWN_DETAILS]]
        if len(listed) > _SHOWN_DETAILS:
            lines.append(f"  and {len(listed) - _SHOWN_DETAILS:,} more")
    return "\n".join(map(printable, lines)) + "\n"


def _summary_lines(summary: Summary) -> Iterator[str]:
    yield phrases.outcomes(summary)
    if summary["warned"]:
        yield f"{plural(summary['warned'], 'call')} with warnings: {phrases.counted(summary['warnings'], 20)}"
    if summary["without_calls"]:
        yield f"{plural(summary['without_calls'], 'record')} without a call to check"
    if summary["skipped"]:
        yield f"{plural(summary['skipped'], 'line')} skipped"
    yield from phrases.tool_lines(summary)
    yield from phrases.section_lines("Descriptions to fix", phrases.advice(summary))
