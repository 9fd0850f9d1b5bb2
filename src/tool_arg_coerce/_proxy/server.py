"""The server's process, and all that it starts."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from . import watchdog

IS_WINDOWS = sys.platform == "win32"
_WINDOWS_PROGRAMS = (".com", ".exe", ".bat", ".cmd")


class Server:
    """On POSIX it leads a process group, so that a launcher such as `npx` is ended with what it launched."""

    def __init__(self, command: list[str]) -> None:
        """Raises OSError if the command cannot be started."""
        if IS_WINDOWS:
            command = [find_windows_program(command[0]), *command[1:]]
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
        """Signal the server alone: a signal that asks it to reload, such as SIGHUP, would kill its children."""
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


def find_windows_program(name: str) -> str:
    """The file that a shell would run for `name`, such as `npx.cmd` for `npx`. Windows itself adds only `.exe`.

    `shutil.which` is not enough. Before Python 3.12 it adds no extension to a full path, and it may find the `npx`
    without an extension that Node installs beside `npx.cmd`, which is a script for Unix shells.
    """
    found = shutil.which(name) or name
    if found.lower().endswith(_WINDOWS_PROGRAMS):
        return found
    candidates = (shutil.which(stem + extension) for stem in (found, name) for extension in _WINDOWS_PROGRAMS)
    return next(filter(None, candidates), name)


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
