"""The options of `check`."""

import argparse
from typing import Any

_DESCRIPTION = """\
Replay recorded calls against tool definitions, and show what would be mended or
refused. No tool is run. A record is a call, a message, a response or a whole
conversation in any provider's shape, or a model's reply as text."""

_EPILOG = """\
examples:
  tool-arg-coerce check --tools tools.json calls.jsonl
  tool-arg-coerce check --tools tools.json --strict delete_order --quiet calls.jsonl
  tool-arg-coerce check --tools tools.json --json calls.jsonl > checked.jsonl
  echo "search(limit='5')" | tool-arg-coerce check --tools tools.json -

A broken line is skipped and named on standard error.

exit codes:
  0  no call was refused
  1  a call was refused
  2  a wrong option, tools or a file that cannot be read, or no call was found"""


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "check",
        help="replay recorded calls against tool definitions",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("calls", nargs="+", metavar="CALLS", help="JSON lines or a JSON array, or - for standard input")
    add("--tools", required=True, metavar="TOOLS", help="a JSON file of tool definitions, in any provider's shape")
    add("--text", action="store_true", help="read each file as one reply of a model, not as records")
    add("--json", action="store_true", help="print a line of JSON for each call, and one for the summary")
    add("--quiet", action="store_true", help="print only the summary")
    add = parser.add_argument_group("coercion options").add_argument
    add("--strict", action="append", default=[], metavar="TOOL", help="convert nothing for this tool; may be repeated")
    add("--enable", action="append", default=[], metavar="RULE", help="switch a rule on, such as rename or fuzzy_enums")
    add("--disable", action="append", default=[], metavar="RULE", help="switch a rule off, such as comma_list")
    add("--extra", choices=("allow", "drop", "forbid"), default="allow", help="what to do with undeclared keys")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from .run import run

    return run(arguments)
