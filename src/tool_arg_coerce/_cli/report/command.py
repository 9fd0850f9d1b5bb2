"""The options of `report`."""

import argparse
from typing import Any

_EPILOG = """\
examples:
  tool-arg-coerce report log.jsonl
  tool-arg-coerce report logs/*.jsonl* --html report.html
  tool-arg-coerce report log.jsonl --label model=small --json
  tail -n 5000 log.jsonl | tool-arg-coerce report - --fail-on-drift

A broken line is skipped and named on standard error.

exit codes:
  0  reported
  1  drift was found, with --fail-on-drift
  2  a wrong option, a file that cannot be read, or no line that is a call
  3  lines in a newer log format were left out: upgrade to read them"""


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="print rates, refusals and drift from logs",
        description="Print rates, refusals and drift for each tool and field, from what JsonlLog or the proxy wrote.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("logs", nargs="+", metavar="LOG", help="a log, plain or gzipped, or - for standard input")
    parser.add_argument("--html", metavar="FILE", help="also write a page with each field's rate over time")
    parser.add_argument("--json", action="store_true", help="print the report as one JSON object")
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        type=_label,
        metavar="NAME=VALUE",
        help="count only calls with this label; may be repeated",
    )
    parser.add_argument("--fail-on-drift", action="store_true", help="exit with 1 if there is drift")
    parser.set_defaults(run=_run)


def _label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, value


def _run(arguments: argparse.Namespace) -> int:
    from .run import run

    return run(arguments)
