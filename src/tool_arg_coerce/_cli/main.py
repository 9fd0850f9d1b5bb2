"""The entry point of `tool-arg-coerce`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .._base.display import show
from .._base.records import Hook
from .._options import Options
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
    options: Options = {**coercion_options(flags), "labels": dict(flags.label), "on_call": _open_log(flags)}
    if flags.command == "gateway":
        return _run_gateway(flags, options)
    from .._proxy.stdio import serve

    return serve(flags.server, flags.strict, options, flags.observe, flags.list_timeout)


def _open_log(flags: argparse.Namespace) -> Hook | None:
    from .._monitoring.log import JsonlLog

    if flags.log is None and flags.log_values:
        raise CommandError("--log-values needs --log FILE")
    try:
        return None if flags.log is None else JsonlLog(flags.log, values=flags.log_values)
    except OSError as error:
        raise CommandError(f"cannot write the log {show(flags.log, 300)}: {error.strerror}") from None


def _run_gateway(flags: argparse.Namespace, options: Options) -> int:
    try:
        from .._gateway.server import serve
    except ImportError as error:
        advice = 'install this package with its extra "gateway"; in a clone, run pip install ".[gateway]"'
        raise CommandError(f"the gateway needs a current release of {error.name}: {advice}") from None
    from .._gateway.settings import Settings

    settings = Settings(flags.upstream, tuple(flags.strict), options, flags.observe, flags.repairs, flags.timeout)
    serve(settings, flags.host, flags.port)
    return Exit.OK


def _describe(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
