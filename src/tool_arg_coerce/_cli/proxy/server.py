"""The server's process, and all that it starts."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from . import watchdog

IS_WINDOWS = sys.platform == "win32"


class Server:
    """On POSIX it leads a process group, so that a launcher such as `npx` is ended with what it launched."""

    def __init__(self, command: list[str]) -> None:
        """Raises OSError if the command cannot be started."""
        if IS_WINDOWS:  # There `npx` is `npx.cmd`, which only a search finds.
            command = [shutil.which(command[0]) or command[0], *command[1:]]
        self._watchdog = None if IS_WINDOWS else _start_watchdog()
        server_input, self.input = os.pipe()
        self.output, server_output = os.pipe()
        try:
            self._process = subprocess.Popen(
                command, stdin=server_input, stdout=server_output, start_new_session=not IS_WINDOWS
            )
        except OSError:
            self._dismiss_watchdog()
            raise
        finally:
            os.close(server_input)
            os.close(server_output)
        if self._watchdog and self._watchdog.stdin:
            with suppress(OSError):
                self._watchdog.stdin.write(b"%d" % self._process.pid)

    def wait(self) -> int:
        """The exit code, which after a signal is 128 plus its number, as in a shell."""
        code = self._process.wait()
        return 128 - code if code < 0 else code

    def notify(self, number: int) -> None:
        """Signal the server alone: what it takes as a request to reload would kill its helpers."""
        self._process.send_signal(number)

    def stop(self, number: int) -> None:
        # Windows has no gentle way to ask, but a console sends Ctrl+C to the server as well as to us.
        if not IS_WINDOWS:
            with suppress(OSError):
                os.killpg(self._process.pid, number)

    def kill(self) -> None:
        if IS_WINDOWS:
            with suppress(OSError):
                subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
        else:
            self.stop(signal.SIGKILL)
        self._process.kill()

    def clean_up(self) -> None:
        """End what the server left running."""
        if not IS_WINDOWS:
            watchdog.end_group(self._process.pid)
        self._dismiss_watchdog()

    def _dismiss_watchdog(self) -> None:
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()


def _start_watchdog() -> "subprocess.Popen[bytes]":
    # In a session of its own, since a client kills the proxy's whole group.
    return subprocess.Popen(
        [sys.executable, "-I", "-S", watchdog.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
