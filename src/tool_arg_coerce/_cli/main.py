"""The entry point of `tool-arg-coerce`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .. import __version__
from .check import command as check
from .console import CommandError, Exit, warn
from .proxy import command as proxy
from .report import command as report

_EPILOG = """\
examples:
  tool-arg-coerce check --tools tools.json calls.jsonl
  tool-arg-coerce report log.jsonl --html report.html
  tool-arg-coerce proxy --log log.jsonl -- python server.py

Each command has its own --help."""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tool-arg-coerce",
        description="Mend, check and count the arguments that language models send to tools.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (check, report, proxy):
        command.add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Like any argparse program, exits itself on a wrong option."""
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may have letters that the terminal lacks.
    try:
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain when it flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except (CommandError, OSError) as error:
        warn(f"error: {_describe(error)}")
        return Exit.UNUSABLE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    return code


def _describe(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
