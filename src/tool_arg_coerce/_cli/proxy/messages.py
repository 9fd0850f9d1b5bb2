"""JSON-RPC lines, read no further than the proxy needs, and the few messages that it writes itself."""

import json
from collections.abc import Hashable
from typing import Any

from ..._base.values import ABSENT
from .spans import Span, read_document

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
# Not the rest of `_meta`: a progress token or a log level would have the server notify the client of our request.
_ENVELOPE_KEYS = (_VERSION_KEY, "io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities")
_INVALID_PARAMS = -32602
_READ_METHODS = ("tools/call", "tools/list", "notifications/cancelled")

Envelope = dict[str, Any] | None
"""What a request of the stateless era says of its client. None in the era of `initialize`."""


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
    """A request, a notification or a response. `spelling` is what to forward in its place, or None for nothing."""

    __slots__ = ("fields", "id", "method", "params", "span", "spelling")

    def __init__(self, span: Span, members: list[Span]) -> None:
        self.span = span
        self.fields = fields = Fields(members)
        self.id = id_key(fields.get("id"))
        methods = [member.value() for member in members if member.key == "method"]
        self.method = "tools/call" if "tools/call" in methods else methods[-1] if methods else None
        params = fields.get("params") if self.method in _READ_METHODS else None
        self.params = Fields(params.children() if params else [])
        self.spelling: str | Span | None = span

    def envelope(self) -> Envelope:
        meta = self.params.value("_meta")
        if not isinstance(meta, dict) or _VERSION_KEY not in meta:
            return None
        return {key: meta[key] for key in _ENVELOPE_KEYS if key in meta}

    def refusal(self, feedback: str) -> str:
        """The answer to this call, with its id as the client spelled it."""
        body: dict[str, Any] = {"content": [{"type": "text", "text": feedback}], "isError": True}
        field = "result"
        if self.envelope() is not None:
            body["resultType"] = "complete"
        elif isinstance(self.params.value("task"), dict):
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
        if root is None or all(each.spelling is each.span for each in messages):
            return self.data
        spellings = [each.spelling.raw if isinstance(each.spelling, Span) else each.spelling for each in messages]
        kept = [each for each in spellings if each is not None]
        if not kept:
            return b""
        body = root.rebuilt([each.span for each in messages], spellings) if self.is_batch else kept[0]
        return _encode(root.text[: root.start] + body + root.text[root.end :])

    def answer(self, responses: list[str]) -> bytes:
        return _encode(f"[{','.join(responses)}]\n" if self.is_batch else f"{responses[0]}\n")


def id_key(span: Span | None) -> Hashable:
    """A key that is equal for a request's id and for its echo. None where there is no id."""
    if span is None:
        return None
    value = span.value()
    return value if type(value) in (str, int, float) else (span.raw,)


def list_request(request_id: str, envelope: Envelope, cursor: str | None) -> bytes:
    params = {key: value for key, value in (("_meta", envelope), ("cursor", cursor)) if value is not None}
    return _encode(json.dumps({"jsonrpc": "2.0", "id": request_id, "method": "tools/list", "params": params}) + "\n")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
