"""The shipped sample, and logs made to order."""

import json
from datetime import datetime, timedelta, timezone

from tests.support import ROOT
from tool_arg_coerce._monitoring.log import format_line

SAMPLE = ROOT / "examples" / "monitoring"
TOOLS, CALLS, LOG = (SAMPLE / name for name in ("tools.json", "calls.jsonl", "log.jsonl"))
START = datetime(2026, 3, 2, tzinfo=timezone.utc)


def log_lines(events, step=timedelta(minutes=1)):
    return [format_line(each, START + index * step, False) for index, each in enumerate(events)]


def log_of(events, **options):
    return "".join(log_lines(events, **options))


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
