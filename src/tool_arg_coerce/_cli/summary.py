"""A tally summed up as plain data. It is the `--json` output, and what the text and the page are made from."""

from collections import Counter
from typing import Any

from .._monitoring.tally import FieldTally, Tally, ToolTally

Summary = dict[str, Any]

MAX_TOOLS = 1000
MAX_FIELDS = 200
# A field that is wrong in this share of calls, and in this many, gets advice on its description.
_BLAMED_SHARE = 0.3
_BLAMED_CALLS = 10
_REMEDIES = {
    reason: remedy
    for reasons, remedy in {
        "missing": "Say in its description that it is required and where its value comes from, or give it a default.",
        "unknown_key extra": "The tool does not declare it: declare it, or describe what to send instead.",
        "rename near_key": "Give it the name that the model sends, or spell the name out in the description.",
        "omit_null": "Say in its description that it is left out when unused, or allow null.",
        "omit_blank": "Say in its description that it is left out when unused.",
        "escape": "Say in its description that each backslash is doubled, with an example.",
        "envelope echoed_schema flattened_key": "Show a whole example of the arguments in the tool's description.",
    }.items()
    for reason in reasons.split()
}
_REMEDY = "State its type and allowed values in its description, with an example."


def summarize(tally: Tally) -> Summary:
    tools = [_tool(name, tool) for name, tool in tally.busiest_first()]
    totals = {key: sum(tool[key] for tool in tools) for key in ("calls", "clean", "converted", "refused")}
    return {**totals, "tools": tools}


def _tool(name: str | None, tool: ToolTally) -> Summary:
    fields = sorted(tool.fields.items(), key=lambda item: (-item[1].wrong, item[0]))
    return {
        "tool": name,
        "calls": tool.calls,
        "clean": tool.calls - tool.converted - tool.refused,
        "converted": tool.converted,
        "refused": tool.refused,
        "rules": commonest_first(tool.rules),
        "codes": commonest_first(tool.codes),
        "fields": [_field(key, field, tool.calls) for key, field in fields],
    }


def _field(key: str, field: FieldTally, calls: int) -> Summary:
    return {
        "key": key,
        "converted": field.converted.hits,
        "refused": field.refused.hits,
        "rate": field.converted.hits / calls,
        "refusal_rate": field.refused.hits / calls,
        "rules": commonest_first(field.converted.reasons),
        "codes": commonest_first(field.refused.reasons),
        "advice": _advice(key, field, calls),
    }


def _advice(key: str, field: FieldTally, calls: int) -> str | None:
    reasons = Counter(field.converted.reasons) + Counter(field.refused.reasons)
    # No description helps against a filled default, markup that a parser leaked, or a fault of the call as a whole.
    wrong = field.wrong - reasons.pop("defaults", 0) - reasons.pop("markup", 0)
    if not key or wrong < max(_BLAMED_CALLS, _BLAMED_SHARE * calls):
        return None
    remedy = _REMEDIES.get(next(iter(commonest_first(reasons))), _REMEDY)
    return f"is wrong in {wrong / calls:.0%} of calls. At that rate the real fault is the tool's description. {remedy}"


def commonest_first(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
