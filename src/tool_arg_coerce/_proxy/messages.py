"""JSON-RPC lines, read no further than the proxy needs, and the few messages that it writes itself."""

import json
from collections.abc import Hashable
from typing import Any

from .._base.spans import Span, read_document, rewrite
from .._base.values import ABSENT
from .._providers.mcp_calls import is_retry

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
# What our own `tools/list` copies from a call's `_meta`. With a progress token or a log level too, the server would
# notify the client of our request.
_ENVELOPE_KEYS = (_VERSION_KEY, "io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities")
_INVALID_PARAMS = -32602
_READ_METHODS = ("tools/call", "tools/list", "notifications/cancelled")

Envelope = dict[str, Any] | None
"""The protocol version and client that each request names in `_meta`, from MCP 2026-07-28 on.

It is None under earlier versions, where the client names them once, in `initialize`.
"""


class Fields:
    """An object's members. Of a repeated key the last one counts, as it does in most servers."""

    __slots__ = ("get", "has_repeats", "members")

    def __init__(self, members: list[Span]) -> None:
        self.members = members
        by_key = {member.key: member for member in members}
        self.get = by_key.get
        self.has_repeats = len(by_key) < len(members)

    def value(self, key: str) -> Any:
        member = self.get(key)
        return ABSENT if member is None else member.value()


class Message:
    """A request, a notification or a response. `outgoing` is what to forward in its place, or None for nothing."""

    __slots__ = ("fields", "id", "method", "outgoing", "params", "span")

    def __init__(self, span: Span, members: list[Span]) -> None:
        self.span = span
        self.fields = fields = Fields(members)
        self.id = id_key(fields.get("id"))
        methods = [member.value() for member in members if member.key == "method"]
        # With a repeated key, a server may take either method, so one "tools/call" among them makes it a call.
        self.method = "tools/call" if "tools/call" in methods else methods[-1] if methods else None
        params = fields.get("params") if self.method in _READ_METHODS else None
        self.params = Fields(params.children() if params else [])
        self.outgoing: str | Span | None = span

    def envelope(self) -> Envelope:
        meta = self.params.value("_meta")
        if not isinstance(meta, dict) or _VERSION_KEY not in meta:
            return None
        return {key: meta[key] for key in _ENVELOPE_KEYS if key in meta}

    def renamed(self, name: str) -> "Message":
        """This call, to the tool of another name."""
        written = self.params.get("name")
        assert written is not None
        return Line(_encode(written.within(self.span, json.dumps(name)))).messages[0]

    def with_arguments(self, sent: Any, coerced: Any) -> str:
        """The text of this call with the `coerced` arguments in place of those that were `sent`."""
        if arguments := self.params.get("arguments"):
            return arguments.within(self.span, rewrite(arguments, sent, coerced))
        last = self.params.members[-1]  # The call had no arguments, and defaults were filled in.
        return last.within(self.span, f'{last.raw},"arguments":{json.dumps(coerced)}')

    def is_retry(self) -> bool:
        return is_retry({member.key: member for member in self.params.members if member.opener != "n"})

    def refusal(self, feedback: str, runs_tasks: bool) -> str:
        """The answer to this call, with its id as the client wrote it. `task` counts only if the server runs tasks."""
        body: dict[str, Any] = {"content": [{"type": "text", "text": feedback}], "isError": True}
        field = "result"
        if self.envelope() is not None:
            body["resultType"] = "complete"
        elif runs_tasks and isinstance(self.params.value("task"), dict):
            # This client awaits a task's handle, and would lose the feedback with a result that it cannot read.
            field, body = "error", {"code": _INVALID_PARAMS, "message": feedback}
        request_id = self.fields.get("id")
        return f'{{"jsonrpc":"2.0","id":{request_id.raw if request_id else "null"},"{field}":{json.dumps(body)}}}'


class Line:
    """One line from either side: a message, a batch of them, or anything else, which has no `messages`."""

    __slots__ = ("_root", "data", "is_batch", "messages")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._root, children = read_document(data.decode("utf-8", "surrogateescape"))
        self.is_batch = self._root is not None and self._root.opener == "["
        if self.is_batch:
            self.messages = [Message(child, child.children()) for child in children]
        else:
            self.messages = [Message(self._root, children)] if self._root else []

    def forwarded(self) -> bytes:
        """What is left to send on: the very same bytes, unless a message was changed or taken out."""
        root, messages = self._root, self.messages
        if root is None or all(each.outgoing is each.span for each in messages):
            return self.data
        texts = [each.outgoing.raw if isinstance(each.outgoing, Span) else each.outgoing for each in messages]
        kept = [each for each in texts if each is not None]
        if not kept:
            return b""
        body = root.rebuilt([each.span for each in messages], texts) if self.is_batch else kept[0]
        return _encode(root.text[: root.start] + body + root.text[root.end :])

    def answer(self, responses: list[str]) -> bytes:
        return _encode(f"[{','.join(responses)}]\n" if self.is_batch else f"{responses[0]}\n")


def id_key(span: Span | None) -> Hashable:
    """A key that is equal for a request's id and for its echo. None where there is no id."""
    if span is None:
        return None
    value = span.value()
    return value if type(value) in (str, int, float) else (span.raw,)


def declares_tasks(response: Message) -> bool:
    """Whether a server's answer to `initialize` says that it can run a tool call as a task."""
    found = response.fields.value("result")
    for key in ("capabilities", "tasks", "requests", "tools", "call"):
        found = found.get(key) if isinstance(found, dict) else None
    return found is not None


def list_request(request_id: str, envelope: Envelope, cursor: str | None) -> bytes:
    params = {key: value for key, value in (("_meta", envelope), ("cursor", cursor)) if value is not None}
    return _encode(json.dumps({"jsonrpc": "2.0", "id": request_id, "method": "tools/list", "params": params}) + "\n")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
