"""A session between two pairs of pipes, with a thread for each direction."""

import threading
from collections.abc import Callable

from .catalog import Catalog
from .checker import Checker
from .pipes import Inlet, Outlet
from .session import Session


class Relay:
    def __init__(self, checker: Checker, list_timeout: float, server_input: int, server_output: int) -> None:
        self.from_server = Inlet(server_output)
        self._to_server, self._to_client = Outlet(server_input), Outlet(1)
        catalog = Catalog(checker, self._to_server.put, list_timeout)
        self._session = Session(checker, catalog, self._to_server.put, self._to_client.put)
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
            self._pass_on_the_end()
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
            self._pass_on_the_end()
        back.flush_soon()
        onward.flush()

    def _pass_on_the_end(self) -> None:
        if self._client_has_finished and not self._session.held and not self._server_input_has_ended:
            self._server_input_has_ended = True
            self._to_server.end()
