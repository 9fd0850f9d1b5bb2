"""The sentences that only a report has."""

from .. import phrases
from ..console import plural
from ..summary import Summary


def overview(summary: Summary) -> list[str]:
    lines = [phrases.outcomes(summary)]
    if summary["calls"]:
        lines.append(f"From {summary['first']} to {summary['last']}")
    lines += [f"Label {name}: {phrases.counted(values)}" for name, values in list(summary["labels"].items())[:8]]
    if summary["skipped"]:
        newer = f", {summary['newer']:,} of them in a newer log format" if summary["newer"] else ""
        lines.append(f"{plural(summary['skipped'], 'line')} skipped{newer}")
    return lines


def drift_sentences(summary: Summary) -> list[str]:
    return [
        f"{phrases.tool_name(drift['tool'])}: {phrases.field_name(drift['key'])} was {drift['kind']} in"
        f" {phrases.percent(drift['recent_rate'])} of the {drift['recent_calls']:,} calls since {drift['since']},"
        f" {'up' if drift['recent_rate'] > drift['earlier_rate'] else 'down'} from"
        f" {phrases.percent(drift['earlier_rate'])} of the {drift['earlier_calls']:,} before."
        for drift in summary["drift"]
    ] or ["None found."]
