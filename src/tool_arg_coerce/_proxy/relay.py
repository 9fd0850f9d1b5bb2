"""A session between two pairs of pipes, with a thread for each direction, since threads work on every platform."""

import os
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from .catalog import Catalog
from .policy import Policy
from .session import Session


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
            if self._is_mid_line:  # The previous line had no newline, and must not run into this one.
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
        # Unlike closing, this ends the pipe without freeing the descriptor's number for some other file.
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


class Relay:
    def __init__(self, policy: Policy, list_timeout: float, server_input: int, server_output: int) -> None:
        self.from_server = Inlet(server_output)
        self._to_server, self._to_client = Outlet(server_input), Outlet(1)
        catalog = Catalog(policy, self._to_server.put, list_timeout)
        self._session = Session(policy, catalog, self._to_server.put, self._to_client.put)
        self._lock = threading.Lock()  # never held while reading or writing a pipe
        self._client_has_finished = False
        self._server_input_has_ended = False
        self._server_has_finished = False

    def relay_client(self) -> None:
        for line in Inlet(0):
            self._step(self._session.from_client, line, self._to_client, self._to_server)
        self._client_has_finished = True
        self.tick()

    def relay_server(self) -> None:
        for line in self.from_server:
            self._step(self._session.from_server, line, self._to_server, self._to_client)
        with self._lock:
            self._server_has_finished = True
            self._to_client.end()
        self._to_client.flush()

    def tick(self) -> None:
        with self._lock:
            self._session.tick()
            self._end_server_input()
        self._to_server.flush_soon()
        self._to_client.flush_soon()

    def is_over(self) -> bool:
        """Whether the server has nothing more to do for the client, and should be leaving."""
        if not self._server_has_finished and not self._to_client.has_reader():
            self._client_has_finished = True
            return True
        return self._server_input_has_ended and (self._server_has_finished or not self._session.unanswered)

    def halt(self) -> None:
        """Keep the threads out of the session, and so out of the log, while the interpreter exits."""
        self._lock.acquire(timeout=1)

    def _step(self, handle: Callable[[bytes], None], line: bytes, back: Outlet, onward: Outlet) -> None:
        with self._lock:
            handle(line)
            self._end_server_input()
        back.flush_soon()
        onward.flush()

    def _end_server_input(self) -> None:
        """Close the server's input once the client has closed ours and no call is held."""
        if self._client_has_finished and not self._session.held and not self._server_input_has_ended:
            self._server_input_has_ended = True
            self._to_server.end()
