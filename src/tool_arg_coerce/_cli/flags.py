"""The commands' flags and help, and the coercion options that they stand for."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from .. import __version__
from .._base.wording.warnings import WARNING_CODES
from .._options import Options, check_options
from .console import CommandError

_ALL_WARNINGS = "all"
_NO_WARNINGS = "none"

_EXAMPLES = """\
examples:
  tool-arg-coerce check --tools tools.json calls.jsonl
  tool-arg-coerce report log.jsonl --html report.html
  tool-arg-coerce proxy --log log.jsonl -- python server.py
  tool-arg-coerce gateway --upstream http://localhost:8000

Each command has its own --help."""

_CHECK = """\
Replay recorded calls against tool definitions, and show what would be converted,
refused or warned of. No tool is run. A record is a call, a message, a response or
a whole conversation in any provider's shape, or a model's reply as text."""

_CHECK_EXAMPLES = """\
examples:
  tool-arg-coerce check --tools tools.json calls.jsonl
  tool-arg-coerce check --tools tools.json --strict delete_order --quiet calls.jsonl
  tool-arg-coerce check --tools tools.json --disable inferred --refuse all calls.jsonl
  tool-arg-coerce check --tools tools.json --json calls.jsonl > checked.jsonl
  echo "search(limit='5')" | tool-arg-coerce check --tools tools.json -

A broken line is skipped and named on standard error.

exit codes:
  0  no call was refused
  1  a call was refused
  2  a wrong option, tools or a file that cannot be read, or no call was found"""

_REPORT = """\
Print rates, drift and what to fix for each tool, field and label, from what JsonlLog,
the proxy or the gateway wrote."""

_REPORT_EXAMPLES = """\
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

_PROXY = """\
Run an MCP server over stdio, and coerce the arguments of its tool calls.
Put this in the client's configuration in place of the server's own command."""

_PROXY_EXAMPLES = """\
examples:
  tool-arg-coerce proxy -- npx -y @modelcontextprotocol/server-memory
  tool-arg-coerce proxy --strict git_reset --strict git_commit -- uvx mcp-server-git
  tool-arg-coerce proxy --disable inferred --refuse format,null_word -- python server.py
  tool-arg-coerce proxy --observe --log calls.jsonl -- python server.py

A call to a strict tool is also refused when it cannot be checked.

The exit code is the server's; 2 for a wrong option, 126 if the command cannot be
run, and 127 if it is not found."""

_GATEWAY = """\
Stand between a client and a model's server, and mend or refuse the tool calls in its
replies. It reads OpenAI's Chat Completions and Anthropic's Messages, and relays the rest."""

_GATEWAY_EXAMPLES = """\
examples:
  tool-arg-coerce gateway --upstream http://localhost:8000 --strict delete_file
  tool-arg-coerce gateway --upstream https://api.anthropic.com --observe --log calls.jsonl

A request's path is appended to the upstream's URL, so leave /v1 out there. The client's
base URL becomes http://localhost:8787/v1, or http://localhost:8787 for Anthropic's SDKs."""


def parse_flags(argv: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    flags = parser.parse_args(argv)
    if flags.command == "proxy":
        if flags.server[:1] == ["--"]:
            del flags.server[0]
        if not flags.server:
            parser.error("give the server's command after --")
    return flags


def coercion_options(flags: argparse.Namespace) -> Options:
    """The options for every tool. Raises CommandError for an unknown rule, or for flags that conflict."""
    codes = set[str]().union(*flags.refuse)
    options: Options = {"rules": dict.fromkeys(flags.enable, True) | dict.fromkeys(flags.disable, False)}
    if _NO_WARNINGS in codes and len(codes) > 1:
        raise CommandError(f"--refuse {_NO_WARNINGS} cannot be given with another --refuse")
    if _NO_WARNINGS in codes:
        options["refuse"] = False
    elif codes:
        options["refuse"] = (codes - {_ALL_WARNINGS}) | WARNING_CODES if _ALL_WARNINGS in codes else codes
    if flags.extra:
        options["extra"] = flags.extra
    try:
        check_options(options)
    except ValueError as error:
        raise CommandError(str(error)) from None
    return options


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tool-arg-coerce",
        description="Coerce, check and count the arguments that language models send to tools.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)

    def command(name: str, summary: str, description: str, examples: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=description, epilog=examples, formatter_class=parser.formatter_class
        )

    _add_check_flags(command("check", "replay recorded calls against tool definitions", _CHECK, _CHECK_EXAMPLES))
    _add_report_flags(command("report", "print rates, drift and what to fix, from logs", _REPORT, _REPORT_EXAMPLES))
    _add_proxy_flags(command("proxy", "coerce tool calls on their way to an MCP server", _PROXY, _PROXY_EXAMPLES))
    _add_gateway_flags(command("gateway", "coerce tool calls on their way from a model", _GATEWAY, _GATEWAY_EXAMPLES))
    return parser


def _add_check_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("calls", nargs="+", metavar="CALLS", help="JSON lines or a JSON array, or - for standard input")
    add("--tools", required=True, metavar="TOOLS", help="a JSON file of tool definitions, in any provider's shape")
    add("--text", action="store_true", help="read each file as one reply of a model, not as records")
    add("--json", action="store_true", help="print a line of JSON for each call, and one for the summary")
    add("--quiet", action="store_true", help="print only the summary")
    _add_coercion_flags(parser)


def _add_report_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", metavar="LOG", help="a log, plain or gzipped, or - for standard input")
    add("--html", metavar="FILE", help="also write a page with each field's rate over time")
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--label", **_repeatable("NAME=VALUE", "count only calls with this label"), type=_label)
    add("--fail-on-drift", action="store_true", help="exit with 1 if there is drift")


def _add_proxy_flags(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... -- COMMAND..."
    add = parser.add_argument
    _add_relay_flags(parser)
    add("--list-timeout", type=_seconds, default=10, metavar="SECONDS", help="for the server's tool list (default: 10)")
    add("server", nargs=argparse.REMAINDER, metavar="COMMAND", help="the server and its arguments")
    _add_coercion_flags(parser)


def _add_gateway_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--upstream", required=True, type=_upstream, metavar="URL", help="the model's server")
    add("--host", default="127.0.0.1", type=_host, metavar="ADDRESS", help="to listen on (default: %(default)s)")
    add("--port", type=_up_to(65535), default=8787, help="to listen on, or 0 for any (default: %(default)s)")
    add(
        "--repairs", type=_up_to(10), default=2, metavar="N", help="how often to ask again after a refusal (default: 2)"
    )
    add("--timeout", type=_seconds, default=600, metavar="SECONDS", help="for a silent upstream (default: 600)")
    _add_relay_flags(parser)
    _add_coercion_flags(parser)


def _add_relay_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--log", metavar="FILE", help="append a line per call, without values, for the report command")
    add("--log-values", action="store_true", help="also log the values that go wrong, and make the log private")
    add("--label", **_repeatable("NAME=VALUE", "give each line of the log this label"), type=_label)
    add("--observe", action="store_true", help="forward every call as sent, and only record")


def _add_coercion_flags(parser: argparse.ArgumentParser) -> None:
    """`check` has these too, so that the proxy's or the gateway's options can be tried on recorded calls first."""
    add = parser.add_argument_group("coercion options").add_argument
    add("--strict", **_repeatable("TOOL", "convert nothing for this tool"), type=_tool_name)
    add(
        "--enable", **_repeatable("RULE", "switch a rule on, such as omit_blank, or inferred for destructive tools too")
    )
    add("--disable", **_repeatable("RULE", "switch a rule off, such as comma_list, or inferred for all that infer"))
    extra = "what to do with undeclared keys (default: refuse those that would be lost)"
    add("--extra", choices=("allow", "drop", "forbid"), help=extra)
    codes = ", ".join(sorted(WARNING_CODES))
    refuse = f"also refuse a call that gets a warning: all, or some of {codes}. With none, refuse no valid call"
    add("--refuse", **_repeatable("CODE,...", refuse), nargs="?", const=_ALL_WARNINGS, type=_codes)


def _repeatable(metavar: str, summary: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": f"{summary}; may be repeated"}


def _codes(text: str) -> set[str]:
    """The value of `--refuse`. argparse takes any next word for it, so the error covers a file or a command too."""
    codes = {code.strip() for code in text.split(",")}
    try:
        check_options({"refuse": codes - {_ALL_WARNINGS, _NO_WARNINGS}})
    except ValueError as error:
        advice = f"If {text!r} is a file or a command, write --refuse {_ALL_WARNINGS} before it"
        raise argparse.ArgumentTypeError(f"{error}\n{advice}") from None
    return codes


def _tool_name(text: str) -> str:
    """A list would name no tool, and so leave them all lax."""
    if "," in text or not text.strip():
        raise argparse.ArgumentTypeError(f"expected one tool's name, got {text!r}; give --strict once for each tool")
    return text


def _label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, value


def _upstream(text: str) -> str:
    """The error does not quote the URL, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = url.port != 0 and "@" not in url.netloc and not re.search(r"[?#\s\x00-\x1f\x7f]", text)
        if url.scheme in ("http", "https") and url.hostname and is_plain:
            return text
    raise argparse.ArgumentTypeError("expected a URL such as http://localhost:8000, with no credentials and no query")


def _host(text: str) -> str:
    if not text:  # as from an unset variable. It would mean every interface.
        raise argparse.ArgumentTypeError("expected an address, such as 127.0.0.1 or 0.0.0.0")
    return text


def _up_to(most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {most}, got {text!r}")
        return int(text)

    return whole_number


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise argparse.ArgumentTypeError(f"expected a number of seconds above 0 and up to 3600, got {text!r}")
    return seconds
