"""The parts of a summary in words, for the terminal and the page alike."""

import textwrap
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import islice

from .._base.display import shorten
from .._monitoring.tally import VERBS
from .console import plural
from .labels import hits_of, parts_of, standing_out
from .summary import Summary

ADVICE_TITLE = "What to fix"
COLUMNS = ("converted", "refused", "warned")
_SHOWN_FIELDS = 20
_SHOWN_LABELS = 6


def tool_name(name: str | None) -> str:
    return "(unnamed)" if name is None else shorten(name) or '""'


def field_name(key: str) -> str:
    return shorten(key, 60) or "(top level)"


def percent(share: float) -> str:
    """A share that is only near 0 or 1 is never shown as 0.0% or 100.0%."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def write_time(milliseconds: float) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, timezone.utc).isoformat().replace("+00:00", "Z")


def outcomes(counts: Summary) -> str:
    calls = counts["calls"]
    if not calls:
        return "No calls"
    parts = [f"{counts[key]:,} {key} ({percent(counts[key] / calls)})" for key in ("clean", "converted", "refused")]
    warned = f"; {counts['warned']:,} with warnings ({percent(counts['warned'] / calls)})" if counts["warned"] else ""
    return f"{plural(calls, 'call')}: {', '.join(parts)}{warned}"


def counted(counts: dict[str, int], limit: int = 4) -> str:
    parts = [f"{name} {count:,}" for name, count in counts.items()]
    return ", ".join(parts[:limit]) + (f" and {len(parts) - limit:,} more" if len(parts) > limit else "")


def cells(field: Summary) -> list[str]:
    """One for each of `COLUMNS`, and then the calls by rule or code."""
    rates = [percent(field[key]) if field[key] else "-" for key in ("rate", "refusal_rate", "warning_rate")]
    return [*rates, "; ".join(counted(field[why]) for why in ("rules", "codes", "warnings") if field[why])]


def label_cells(field: Summary, parts: dict[str, Summary]) -> dict[str, list[str]]:
    return {label: cells(own) for label, own in islice(standing_out(field, parts).items(), _SHOWN_LABELS)}


def refused_values(field: Summary) -> str:
    return f"refused values: {_listed(field['values'])}" if field["values"] else ""


def tool_notes(tool: Summary, parts: dict[str, Summary]) -> list[str]:
    notes = [f"with {label}, {outcomes(part)}" for label, part in islice(parts.items(), _SHOWN_LABELS)]
    if len(parts) > _SHOWN_LABELS:
        notes.append(f"and {plural(len(parts) - _SHOWN_LABELS, 'more label')} (see --json)")
    return notes + ([f"unknown keys: {_listed(tool['unknown_keys'])}"] if tool["unknown_keys"] else [])


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{sent} ({count:,})" for sent, count in islice(counts.items(), 5))


def shown_fields(tool: Summary) -> tuple[list[Summary], str]:
    """The commonest fields, and a note of how many more there are."""
    hidden = len(tool["fields"]) - _SHOWN_FIELDS
    return tool["fields"][:_SHOWN_FIELDS], f"and {plural(hidden, 'rarer field')} (see --json)" if hidden > 0 else ""


def overview(summary: Summary) -> list[str]:
    lines = [outcomes(summary)]
    if summary["calls"]:
        lines.append(f"From {summary['first']} to {summary['last']}")
    lines += [f"Label {name}: {counted(values)}" for name, values in list(summary["labels"].items())[:8]]
    if summary["skipped"]:
        newer = f", {summary['newer']:,} of them in a newer log format" if summary["newer"] else ""
        lines.append(f"{plural(summary['skipped'], 'line')} skipped{newer}")
    return lines


def drift_sentences(summary: Summary) -> list[str]:
    return [
        f"{tool_name(drift['tool'])}: {field_name(drift['key'])} {VERBS[drift['kind']]} in"
        f" {percent(drift['recent_rate'])} of the {drift['recent_calls']:,} calls since {drift['since']},"
        f" {'up' if drift['recent_rate'] > drift['earlier_rate'] else 'down'} from"
        f" {percent(drift['earlier_rate'])} of the {drift['earlier_calls']:,} before."
        for drift in summary["drift"]
    ] or ["None found."]


def advice(summary: Summary) -> Iterator[str]:
    """Where one label has nearly all of a field's faults, the advice is for that label alone."""
    for tool in summary["tools"]:
        parts = parts_of(tool, summary)
        for field in tool["fields"]:
            apart = {label: own for label, own in standing_out(field, parts).items() if own["advice"]}
            subject = field_name(field["key"]) if field["key"] else "the call as a whole"
            if field["advice"] and all(hits_of(own) < 0.9 * hits_of(field) for own in apart.values()):
                yield f"{tool_name(tool['tool'])}: {subject} {field['advice']}"
            for label, own in islice(apart.items(), _SHOWN_LABELS):
                yield f"{tool_name(tool['tool'])}, with {label}: {subject} {own['advice']}"


def known_tools(summary: Summary) -> tuple[list[Summary], str]:
    """The tools that exist, and the names that a model made up, with their calls."""
    known: list[Summary] = []
    unknown = {}
    for tool in summary["tools"]:
        if tool["codes"].get("unknown_tool") == tool["calls"]:
            unknown[tool_name(tool["tool"])] = tool["calls"]
        else:
            known.append(tool)
    return known, counted(unknown, _SHOWN_FIELDS)


def tool_lines(summary: Summary) -> Iterator[str]:
    tools, unknown = known_tools(summary)
    for tool in tools:
        parts = parts_of(tool, summary)
        yield ""
        yield f"{tool_name(tool['tool'])}  {outcomes(tool)}"
        yield from (f"  {note}" for note in tool_notes(tool, parts))
        fields, rest = shown_fields(tool)
        rows = [["field", *COLUMNS, "calls by rule or code"]]
        for field in fields:
            rows.append([field_name(field["key"]), *cells(field)])
            rows += [[f"  {label}", *own] for label, own in label_cells(field, parts).items()]
            rows += [["", "", "", "", refused_values(field)]] if field["values"] else []
        width = max(_width(row[0]) for row in rows)
        for key, converted, refused, warned, reasons in rows if fields else ():
            yield f"  {key}{' ' * (width - _width(key))}  {converted:>9}  {refused:>7}  {warned:>6}  {reasons}"
        if rest:
            yield f"  {rest}"
    yield from section_lines("Calls to unknown tools", [unknown] if unknown else [])


def section_lines(title: str, sentences: list[str]) -> Iterator[str]:
    if sentences:
        yield from ("", title)
    for sentence in sentences:
        yield from textwrap.wrap(sentence, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)


def _width(text: str) -> int:
    """The columns that the text takes in a terminal."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
