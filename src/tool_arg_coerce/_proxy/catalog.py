"""The server's tools, as far as they are known and fresh, and the proxy's own requests for them."""

import itertools
import math
import os
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._base.display import show
from .._tool.names import ToolNames
from .._tool.tool import Tool
from .messages import Envelope, Message, list_request
from .policy import Policy

_NOT_LISTED = "the server does not list it"
_MAX_INTERRUPTIONS = 3
_MAX_MILLISECONDS_TO_LIVE = 24 * 3600 * 1000


class _Asked(NamedTuple):
    """The moment at which a list was asked for, and the client that it was asked for."""

    moment: int
    envelope: Envelope

    def serves(self, moment: int, envelope: Envelope) -> bool:
        """Whether the list was asked for after a call came, and so is fresh for that call even if `ttlMs` is 0."""
        return self.moment > moment and self.envelope == envelope


@dataclass(slots=True)
class _Entry:
    """A listed tool. At its first call, `tool` becomes the compiled tool, or the reason why there is none."""

    schema: Any
    annotations: Any
    asked: _Asked
    expires: float
    tool: Tool | str | None = None

    def is_fresh(self, moment: int, envelope: Envelope, now: float) -> bool:
        return self.asked.serves(moment, envelope) or (self.asked.envelope == envelope and now < self.expires)


@dataclass
class _Listing:
    """A listing of the proxy's own. `request_id` is that of the page that is awaited."""

    asked: _Asked
    deadline: float
    request_id: str = ""
    cursors: set[str] = field(default_factory=set)


class Catalog:
    """Learns the tools from the client's `tools/list` requests, and sends its own when a call needs a schema.

    An old schema could turn "007" into 7 for a tool that now takes text. So from MCP 2026-07-28, a list is used only
    within its `ttlMs`, and only for calls with the same version, client and capabilities in `_meta`.

    Calls and listings each draw a `moment`, a rising number that tells which of two came first.
    """

    def __init__(
        self,
        policy: Policy,
        send: Callable[[bytes], None],
        timeout: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.moment = itertools.count().__next__
        self._policy, self._send, self._timeout, self._clock = policy, send, timeout, clock
        self._entries: dict[str, _Entry] = {}
        self._ever_listed: set[str] = set()
        # Random, so that neither a client nor another proxy in the chain uses the same.
        self._id_prefix = f"tool-arg-coerce-{os.urandom(8).hex()}-"
        self._listing: _Listing | None = None
        # The client's unanswered `tools/list` requests by id, each with whether it asks for the first page.
        self._watched: dict[Hashable, tuple[_Asked, bool]] = {}
        # The proxy's last listing, with the reason to give for a tool that it did not bring.
        self._outcome: tuple[_Asked, str] | None = None
        self._interruptions = 0
        self._is_stalled = False

    def find(self, name: str, envelope: Envelope, moment: int) -> Tool | str | None:
        """For a call that came at `moment`: its tool, or why there is none, or None while that is being asked."""
        entry = self._entries.get(name)
        # A `--strict` name that nearly fits may be that of a tool which is new, or on another page. So ask first.
        if entry and entry.is_fresh(moment, envelope, self._clock()) and not self._policy.mistake_for(name):
            return self._compiled(name)
        if self._outcome and self._outcome[0].serves(moment, envelope):
            return (self._outcome[1] == _NOT_LISTED and self._meant_by(name)) or self._outcome[1]
        if self._listing is None:
            self._listing = _Listing(_Asked(self.moment(), envelope), self._clock() + self._timeout)
            self._request_page(self._listing, None)
        # Once a server has let a listing time out, calls do not wait for it until it answers one.
        return self._timeout_reason() if self._is_stalled else None

    def watch(self, request: Message) -> None:
        """Learn from the answer to a `tools/list` of the client's."""
        is_first = not isinstance(request.params.value("cursor"), str)
        self._watched[request.id] = _Asked(self.moment(), request.envelope()), is_first

    def unwatch(self, request_id: Hashable) -> None:
        self._watched.pop(request_id, None)

    def take(self, response: Message) -> bool:
        """Learn from any response. True if it is to a request of the proxy's, and so not for the client."""
        if response.id in self._watched:
            asked, is_first = self._watched.pop(response.id)
            if (page := _page_in(response)) is not None:
                self._learn(page, asked)
                if not isinstance(page.get("nextCursor"), str):
                    self._complete(asked if is_first else None)
            return False
        if not (isinstance(response.id, str) and response.id.startswith(self._id_prefix)):
            return False
        self._is_stalled = False
        if self._listing and self._listing.request_id == response.id:
            self._continue(self._listing, response)
        return True

    def forget(self) -> None:
        """The list has changed. Answers that are on their way may be from before that."""
        self._entries.clear()
        self._watched.clear()
        self._outcome = None
        if self._listing:
            self._interruptions += 1
            if self._interruptions >= _MAX_INTERRUPTIONS:
                self._end(self._listing, "the server's list of tools keeps changing")
            self._listing = None

    def expire(self) -> None:
        if self._listing and self._clock() >= self._listing.deadline:
            self._end(self._listing, self._timeout_reason())
            self._is_stalled = True

    def _compiled(self, name: str) -> Tool | str:
        entry = self._entries[name]
        entry.tool = entry.tool or self._policy.compile(name, entry.schema, entry.annotations)
        return entry.tool

    def _meant_by(self, written: str) -> Tool | None:
        """The tool of a mangled name. Only a whole and fresh list shows that no other tool fits."""
        name = None if written in self._ever_listed else ToolNames(self._entries, self._ever_listed).meant(written)
        if name is None or self._policy.is_strict(written) or self._policy.mistake_for(name):
            return None
        tool = self._compiled(name)
        return tool if isinstance(tool, Tool) and tool.infers_name else None

    def _request_page(self, listing: _Listing, cursor: str | None) -> None:
        listing.request_id = f"{self._id_prefix}{self.moment()}"
        self._send(list_request(listing.request_id, listing.asked.envelope, cursor))

    def _continue(self, listing: _Listing, response: Message) -> None:
        page = _page_in(response)
        if page is None:
            error = response.fields.value("error")
            answer = "an error" if isinstance(error, dict) else "no list"
            if isinstance(error, dict):  # Its text may be an exception's, and the reason below may reach the model.
                self._policy.warn(f"the server answered tools/list with the error {show(error.get('message'), 200)}")
            self._end(listing, f"the server answered tools/list with {answer}")
            return
        self._learn(page, listing.asked)
        cursor = page.get("nextCursor")
        if isinstance(cursor, str) and cursor not in listing.cursors:
            listing.cursors.add(cursor)
            self._request_page(listing, cursor)
        else:
            self._complete(listing.asked)
            self._end(listing, _NOT_LISTED)

    def _learn(self, page: dict[str, Any], asked: _Asked) -> None:
        self._is_stalled = False
        # From MCP 2026-07-28 on, only a client that subscribes is told of a change, so a list has to expire.
        expires = math.inf if asked.envelope is None else self._clock() + _seconds_to_live(page)
        for definition in page["tools"]:
            name = definition.get("name") if isinstance(definition, dict) else None
            if not isinstance(name, str):
                continue
            known = self._entries.get(name)
            entry = _Entry(definition.get("inputSchema"), definition.get("annotations"), asked, expires)
            if known and known.asked is asked and known.schema != entry.schema:
                entry.tool = "the server lists it twice, with different schemas"
            elif known and known.asked is asked and known.annotations != entry.annotations:
                entry.tool = "the server lists it twice, with different annotations"
            elif known and known.asked.moment >= asked.moment:
                continue
            self._entries[name] = entry
            self._ever_listed.add(name)
            self._policy.note_listed(name)

    def _complete(self, whole: _Asked | None) -> None:
        """A last page has come. `whole` is the listing if all its pages were seen: tools that it lacks are gone."""
        if whole:
            self._entries = {name: each for name, each in self._entries.items() if each.asked.moment >= whole.moment}
        self._policy.warn_of_unlisted(self._entries)

    def _end(self, listing: _Listing, reason: str) -> None:
        self._listing, self._outcome, self._interruptions = None, (listing.asked, reason), 0

    def _timeout_reason(self) -> str:
        return f"the server did not list its tools within {self._timeout:g} s"


def _page_in(response: Message) -> dict[str, Any] | None:
    result = response.fields.value("result")
    return result if isinstance(result, dict) and isinstance(result.get("tools"), list) else None


def _seconds_to_live(page: dict[str, Any]) -> float:
    milliseconds = page.get("ttlMs")
    if not isinstance(milliseconds, int | float) or not milliseconds > 0:
        return 0
    return min(milliseconds, _MAX_MILLISECONDS_TO_LIVE) / 1000
