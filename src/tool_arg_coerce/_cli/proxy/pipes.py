"""Lines in and out of file descriptors, with threads, since that works on every platform."""

import os
import select
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress


class Inlet:
    """Unbuffered, because a daemon thread that waits in a buffered file aborts the interpreter at exit."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = _blocking(descriptor)
        self.is_waiting = False

    def __iter__(self) -> Iterator[bytes]:
        """Each line with its ending. The last may have none."""
        pieces: list[bytes] = []
        while chunk := self._read():
            start = 0
            while end := chunk.find(b"\n", start) + 1:
                line = b"".join([*pieces, chunk[start:end]])
                pieces, start = [], end
                yield line
            if start < len(chunk):
                pieces.append(chunk[start:])
        if pieces:
            yield b"".join(pieces)

    def _read(self) -> bytes:
        self.is_waiting = True
        try:
            return os.read(self._descriptor, 1 << 16)
        except OSError:
            return b""
        finally:
            self.is_waiting = False


class Outlet:
    """Lines are `put` in order without waiting, and written later.

    The thread that relays in this direction calls `flush`, so a slow reader holds the sender back as it would without
    a proxy. Any other calls `flush_soon`: if the two directions could wait for each other, full pipes would deadlock.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = _blocking(descriptor)
        self._lines: deque[bytes | None] = deque()
        self._writing = threading.Lock()
        self._wanted = threading.Event()
        self._is_mid_line = False
        self.is_closed = False
        threading.Thread(target=self._flush_when_wanted, daemon=True).start()

    def put(self, line: bytes) -> None:
        if line:
            if self._is_mid_line:  # The sender's last line had no ending, and is not the last after all.
                self._lines.append(b"\n")
            self._is_mid_line = not line.endswith(b"\n")
            self._lines.append(line)

    def end(self) -> None:
        """Close, once what was put has been written."""
        self._lines.append(None)

    def flush(self) -> None:
        if not self._lines:
            return
        with self._writing:
            while self._lines:
                if not self.is_closed:
                    self._write(self._lines[0])
                self._lines.popleft()

    def flush_soon(self) -> None:
        if self._lines:
            self._wanted.set()

    def has_reader(self) -> bool:
        if self.is_closed or not hasattr(select, "poll"):
            return not self.is_closed
        poll = select.poll()
        poll.register(self._descriptor, select.POLLOUT)
        return not any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))

    def _write(self, line: bytes | None) -> None:
        if line is not None:
            with suppress(OSError):
                rest = memoryview(line)
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
                return
        self.is_closed = True
        # The reader sees the end, and the number stays taken for whoever owns it.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._descriptor)

    def _flush_when_wanted(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            self.flush()


def _blocking(descriptor: int) -> int:
    with suppress(AttributeError, OSError):  # Windows has this only for pipes, and from Python 3.12.
        os.set_blocking(descriptor, True)
    return descriptor
