"""Adding whole lines to a file that other threads and processes write too."""

import os
import sys
import time
from contextlib import suppress

_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)

if sys.platform == "win32":  # pragma: no cover
    import msvcrt

    def _set_lock(file: int, held: bool) -> None:
        # A locked byte cannot be read, so lock one that no log reaches. The blocking mode polls only once a second.
        os.lseek(file, 2**40, os.SEEK_SET)
        for _ in range(5000 if held else 1):
            with suppress(PermissionError):
                return msvcrt.locking(file, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
            time.sleep(0.001)

else:
    import fcntl

    def _set_lock(file: int, held: bool) -> None:
        fcntl.flock(file, fcntl.LOCK_EX if held else fcntl.LOCK_UN)


def append(path: str, line: bytes, permissions: int) -> None:
    """The file is opened afresh each time, so that it can be rotated or deleted, and a fork shares nothing."""
    file = os.open(path, _FLAGS, permissions)
    try:
        with suppress(OSError):  # Some file systems have no locks; a single appending write is the next best thing.
            _set_lock(file, True)
        if line and _ends_mid_line(file):
            line = b"\n" + line
        while line:
            line = line[os.write(file, line) :]
    finally:
        with suppress(OSError):  # Closing would not unlock while a child forked meanwhile has the descriptor.
            _set_lock(file, False)
        os.close(file)


def _ends_mid_line(file: int) -> bool:
    """A crash or a full disk may have cut the last line, which must not take the next one with it."""
    try:
        os.lseek(file, -1, os.SEEK_END)
    except OSError:  # empty, or a pipe
        return False
    return os.fstat(file).st_size > 0 and os.read(file, 1) != b"\n"
