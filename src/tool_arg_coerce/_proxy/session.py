"""One connection's traffic, line by line. It does no input or output of its own, and is not thread-safe."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from .._base.display import show
from .._tool.tool import Tool
from .catalog import Catalog
from .messages import Envelope, Line, Message, declares_tasks, id_key
from .policy import Policy


@dataclass(slots=True)
class _Call:
    message: Message
    name: str
    envelope: Envelope
    tool: Tool | str | None = None


class _Held(NamedTuple):
    line: Line
    calls: list[_Call]
    moment: int


class Session:
    """A call is held until its tool's schema is known, and later calls queue behind it. No other message waits.

    Each call of a batch is decided alone, and the refused ones are answered in an array of their own.
    """

    def __init__(
        self, policy: Policy, catalog: Catalog, to_server: Callable[[bytes], None], to_client: Callable[[bytes], None]
    ) -> None:
        self._policy, self._catalog = policy, catalog
        self._to_server, self._to_client = to_server, to_client
        self.held: deque[_Held] = deque()
        self.unanswered: set[Hashable] = set()
        self._initialize_id: Hashable = None
        self._runs_tasks = True  # Assumed until the server's answer to `initialize` says otherwise.

    def from_client(self, data: bytes) -> None:
        line = Line(data)
        calls = []
        for message in line.messages:
            if message.method == "tools/call":
                name = message.params.value("name")
                if isinstance(name, str):
                    calls.append(_Call(message, name, message.envelope()))
            elif message.method == "tools/list" and message.id is not None:
                self._catalog.watch(message)
            elif message.method == "initialize":
                self._initialize_id = message.id
            elif message.method == "notifications/cancelled":
                self._cancel(id_key(message.params.get("requestId")))
            # A subscription is answered only when it ends.
            if message.id is not None and message.method not in (None, "subscriptions/listen"):
                self.unanswered.add(message.id)
        if calls:
            self.held.append(_Held(line, calls, self._catalog.moment()))
        self._release()
        if not calls or self._policy.observe:
            self._to_server(data)

    def from_server(self, data: bytes) -> None:
        line = Line(data)
        for message in line.messages:
            if message.method == "notifications/tools/list_changed":
                self._catalog.forget()
            elif message.method is None:
                self.unanswered.discard(message.id)
                if message.id is not None and message.id == self._initialize_id:
                    self._initialize_id, self._runs_tasks = None, declares_tasks(message)
                if self._catalog.take(message):
                    message.outgoing = None
        self._to_client(line.forwarded())
        self._release()

    def tick(self) -> None:
        """To be called as time passes."""
        self._catalog.expire()
        self._release()

    def _cancel(self, request_id: Hashable) -> None:
        """Drop a held call that is cancelled. The cancellation would overtake it, and the server would then run it."""
        self.unanswered.discard(request_id)
        self._catalog.unwatch(request_id)
        if request_id is None or self._policy.observe:
            return
        for held in self.held:
            for message in held.line.messages:
                if message.id == request_id and message.method is not None:
                    message.outgoing = None
            held.calls[:] = [call for call in held.calls if call.message.outgoing is not None]

    def _release(self) -> None:
        while self.held:
            line, calls, moment = self.held[0]
            ready = []
            for call in calls:
                call.tool = call.tool or self._catalog.find(call.name, call.envelope, moment)
                if call.tool is None:
                    return
                ready.append((call, call.tool))
            self.held.popleft()
            refusals = [refusal for call, tool in ready if (refusal := self._check(call, tool))]
            if not self._policy.observe:
                self._to_server(line.forwarded())
            if refusals:
                self._to_client(line.answer(refusals))

    def _check(self, call: _Call, tool: Tool | str) -> str | None:
        """Decide what is forwarded of a call, and return the proxy's own answer if there is one."""
        message = call.message
        outgoing, feedback = self._policy.decide(message, call.name, tool)
        if self._policy.observe:
            return None
        if feedback is None:
            message.outgoing = outgoing or message.span
            return None
        message.outgoing = None
        if message.id is None:
            self._policy.warn(f"{show(call.name)} was refused, and the call has no id to answer")
            return None
        self.unanswered.discard(message.id)
        return message.refusal(feedback, self._runs_tasks)
