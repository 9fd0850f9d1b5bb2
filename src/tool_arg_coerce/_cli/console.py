"""What the commands say on standard error, and their exit codes."""

import sys
import time

from .._base.display import printable, shorten

_NAMED_SKIPS = 100
_PATIENCE = 0.5
_UPDATE_INTERVAL = 0.1


class Exit:
    OK = 0
    FOUND = 1  # a refusal in `check`, or drift if `report` was asked to fail on it
    UNUSABLE = 2
    NEWER_LOG = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class CommandError(Exception):
    """The command cannot go on. The message is for the user."""


def warn(message: str) -> None:
    print(f"tool-arg-coerce: {printable(message)}", file=sys.stderr)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Console:
    """Names skipped lines, and shows progress on a terminal once the work has lasted a moment."""

    def __init__(self) -> None:
        self.skipped = 0
        self._is_terminal = sys.stderr.isatty()
        self._next_update = time.monotonic() + _PATIENCE
        self._width = 0

    def skip(self, source: str, line: int, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= _NAMED_SKIPS:
            self.warn(f"{source}: line {line} skipped: {reason}")
        elif self.skipped == _NAMED_SKIPS + 1:
            self.warn(f"more than {_NAMED_SKIPS} lines skipped; the rest are counted, but not named")

    def warn(self, message: str) -> None:
        self.clear()
        warn(message)

    def print(self, text: str) -> None:
        if self._width and sys.stdout.isatty():
            self.clear()
        sys.stdout.write(f"{text}\n")

    def is_progress_due(self) -> bool:
        return self._is_terminal and time.monotonic() >= self._next_update

    def progress(self, source: str, lines: int, share: float | None) -> None:
        self._next_update = time.monotonic() + _UPDATE_INTERVAL
        text = f"{shorten(source, 40)}: {plural(lines, 'line')}" + ("" if share is None else f" ({share:.0%})")
        self._width = max(self._width, len(text))
        print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
