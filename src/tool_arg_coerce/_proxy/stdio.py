"""The life of the proxy: start the server, relay, hand on signals, and leave nothing behind."""

import math
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from .._base.display import printable, show
from .._options import Options
from .policy import Policy
from .relay import Relay
from .server import Server

GRACE = 3.0
"""Seconds for the server to leave after its input has ended, and again after it was asked to by a signal."""

_TICK = 0.1
_DRAIN_TICKS = 10
_STOPPING = ("SIGTERM", "SIGINT", "SIGQUIT", "SIGBREAK")
_NOTIFYING = ("SIGHUP", "SIGUSR1", "SIGUSR2")


def serve(command: list[str], strict: list[str], options: Options, observe: bool, list_timeout: float) -> int:
    # The handlers are set before the server starts, so that no signal can end the proxy and miss the server.
    # Not a queue: a handler must take no lock, and on Python 3.10 SimpleQueue can sleep through its timeout.
    signals: deque[signal.Signals] = deque()
    for name in (*_STOPPING, *_NOTIFYING):
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) is not signal.SIG_IGN:
            signal.signal(signal.Signals[name], lambda number, _: signals.append(signal.Signals(number)))
    try:
        server = Server(command)
    except OSError as error:
        advice = "; give the command and each argument separately" if " " in command[0] else ""
        warn(f"cannot start {show(command[0], 300)}: {error.strerror}{advice}")
        return 127 if isinstance(error, FileNotFoundError) else 126
    relay = Relay(Policy(strict, options, observe, warn), list_timeout, server.input, server.output)
    return _Supervisor(server, relay, signals).run()


def warn(text: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write(f"tool-arg-coerce proxy: {printable(text)}\n")


class _Supervisor:
    """The main thread. It never waits on a pipe, so it can always act on a signal."""

    def __init__(self, server: Server, relay: Relay, signals: deque[signal.Signals]) -> None:
        self._server, self._relay, self._signals = server, relay, signals
        self._has_failed = False
        self._stop_at = self._kill_at = math.inf

    def run(self) -> int:
        self._start(self._relay.relay_client)
        self._start(self._keep_time)
        waiter = self._start(self._server.wait)
        output = self._start(self._relay.relay_server)
        try:
            while waiter.is_alive():
                self._hand_on_signals()
                self._escalate()
                waiter.join(_TICK)
        finally:
            self._server.clean_up()
        self._drain(output)
        self._relay.halt()
        return 1 if self._has_failed else self._server.wait()

    def _hand_on_signals(self) -> None:
        while self._signals:
            number = self._signals.popleft()
            (self._stop if number.name in _STOPPING else self._server.notify)(number)

    def _escalate(self) -> None:
        """Give a server whose work is over `GRACE` to leave, then send SIGTERM, and after another `GRACE` kill it."""
        now = time.monotonic()
        if now >= self._kill_at:
            self._server.kill()
        elif self._kill_at == math.inf and (now >= self._stop_at or self._has_failed):
            self._stop(signal.SIGTERM)
        elif self._stop_at == math.inf and self._relay.is_over():
            self._stop_at = now + GRACE

    def _stop(self, number: int) -> None:
        self._server.stop(number)
        self._kill_at = min(self._kill_at, time.monotonic() + GRACE)

    def _drain(self, output: threading.Thread) -> None:
        """Pass on the last output of a server that has exited.

        A slow client may take its time. The wait is limited only if the proxy was told to stop, or if no output
        comes, as when a daemon that the server started keeps the pipe open.
        """
        ticks = 0
        while output.is_alive() and ticks < _DRAIN_TICKS:
            output.join(_TICK)
            is_stopping = self._kill_at < math.inf or any(each.name in _STOPPING for each in tuple(self._signals))
            ticks += is_stopping or self._relay.from_server.is_waiting

    def _keep_time(self) -> None:
        while True:
            time.sleep(_TICK)
            self._relay.tick()

    def _start(self, job: Callable[[], object]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except BaseException:  # Without this thread the client would wait for ever, so end it all.
                with suppress(OSError):
                    traceback.print_exc()  # first, since the process may exit as soon as it has failed
                self._has_failed = True

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread
