"""The `proxy` subcommand."""

import argparse
import math
from typing import Any

_DESCRIPTION = """\
Run an MCP server over stdio, and mend the arguments of its tool calls.
Put this in the client's configuration in place of the server's own command."""

_EPILOG = """\
examples:
  tool-arg-coerce proxy -- npx -y @modelcontextprotocol/server-memory
  tool-arg-coerce proxy --strict git_reset --strict git_commit -- uvx mcp-server-git
  tool-arg-coerce proxy --observe --log calls.jsonl -- python server.py

The exit code is the server's; 2 for a wrong option, 126 if the command cannot be
run, and 127 if it is not found."""


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "proxy",
        help="mend tool calls on their way to an MCP server",
        usage="%(prog)s [--strict TOOL]... [--log FILE] [--observe] [--list-timeout SECONDS] -- COMMAND...",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--strict",
        action="append",
        default=[],
        metavar="TOOL",
        help="convert nothing for this tool, and refuse its calls when they cannot be checked; may be repeated",
    )
    parser.add_argument("--log", metavar="FILE", help="append a line per call, without values, for the report command")
    parser.add_argument("--observe", action="store_true", help="forward every call as sent, and only record")
    parser.add_argument(
        "--list-timeout",
        type=_seconds,
        default=10.0,
        metavar="SECONDS",
        help="how long the server may take to list its tools (default: 10)",
    )
    parser.add_argument("server", nargs=argparse.REMAINDER, metavar="COMMAND", help="the server and its arguments")

    def run(arguments: argparse.Namespace) -> int:
        command = arguments.server[1:] if arguments.server[:1] == ["--"] else arguments.server
        if not command:
            parser.error("give the server's command after --")
        from .stdio import serve

        return serve(command, arguments.strict, arguments.log, arguments.observe, arguments.list_timeout)

    parser.set_defaults(run=run)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise argparse.ArgumentTypeError(f"expected a number of seconds above 0 and up to 3600, got {text!r}")
    return seconds
