"""The parts of a summary in words, for the terminal and the page alike."""

import textwrap
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timezone

from .._base.display import shorten
from .console import plural
from .summary import Summary

_SHOWN_FIELDS = 20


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
    return f"{plural(calls, 'call')}: {', '.join(parts)}"


def counted(counts: dict[str, int], limit: int = 4) -> str:
    parts = [f"{name} {count:,}" for name, count in counts.items()]
    return ", ".join(parts[:limit]) + (f" and {len(parts) - limit:,} more" if len(parts) > limit else "")


def field_cells(field: Summary) -> list[str]:
    rates = [percent(field[key]) if field[key] else "-" for key in ("rate", "refusal_rate")]
    reasons = "; ".join(filter(None, (counted(field["rules"]), counted(field["codes"]))))
    return [field_name(field["key"]), *rates, reasons]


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
        f"{tool_name(drift['tool'])}: {field_name(drift['key'])} was {drift['kind']} in"
        f" {percent(drift['recent_rate'])} of the {drift['recent_calls']:,} calls since {drift['since']},"
        f" {'up' if drift['recent_rate'] > drift['earlier_rate'] else 'down'} from"
        f" {percent(drift['earlier_rate'])} of the {drift['earlier_calls']:,} before."
        for drift in summary["drift"]
    ] or ["None found."]


def advice(summary: Summary) -> list[str]:
    return [
        f"{tool_name(tool['tool'])}: {field_name(field['key'])} {field['advice']}"
        for tool in summary["tools"]
        for field in tool["fields"]
        if field["advice"]
    ]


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
        yield ""
        yield f"{tool_name(tool['tool'])}  {outcomes(tool)}"
        fields, rest = shown_fields(tool)
        rows = [["field", "converted", "refused", "calls by rule or problem"], *map(field_cells, fields)]
        width = max(_width(row[0]) for row in rows)
        for key, converted, refused, reasons in rows if fields else ():
            yield f"  {key}{' ' * (width - _width(key))}  {converted:>9}  {refused:>7}  {reasons}"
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
