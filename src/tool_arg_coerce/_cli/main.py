"""The entry point of `tool-arg-coerce`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .console import CommandError, Exit, warn
from .flags import coercion_options, parse_flags


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Like any argparse program, exits itself on a wrong option."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may have letters that the terminal lacks.
    try:
        code = _run(parse_flags(sys.argv[1:] if argv is None else argv))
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


def _run(flags: argparse.Namespace) -> int:
    """Imports only the command that is asked for, so that each starts quickly."""
    if flags.command == "check":
        from . import check

        return check.run(flags, coercion_options(flags))
    if flags.command == "report":
        from . import report

        return report.run(flags)
    from .._proxy.stdio import serve

    options = coercion_options(flags)
    return serve(flags.server, flags.strict, options, flags.log, flags.observe, flags.list_timeout)


def _describe(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
