"""A reply of Anthropic's Messages. The `input` of a `tool_use` is kept as JSON text, so that nothing of it is lost."""

import json
from typing import Any

from httpx2 import ServerSentEvent as Event

from .._base.spans import read_document, steps
from .._base.values import to_json
from .._providers.anthropic import split_at_fallback
from .._providers.wire import Json, decoded, field, without
from .._text.parsing import Parser
from .judging import Call, Judgement
from .replies import NO_REASON, Prose, Reply, UpstreamError, cut_calls_out, reason_after, worse_reason

# For each type of block, the keys that clients take only from deltas, and the type of those.
_STREAMED = {"text": {"text": "text_delta"}, "thinking": {"thinking": "thinking_delta", "signature": "signature_delta"}}
_START, _DELTA, _STOP = "content_block_start", "content_block_delta", "content_block_stop"


class Message(Reply):
    provider = "anthropic"
    path = "/messages"
    error_event = "error"

    def __init__(self, parser: Parser | None, is_live: bool) -> None:
        super().__init__(parser, is_live)
        self._blocks: list[Json] = []
        self._inputs: dict[int, str] = {}  # by the index of the block
        self._closing: Json = {"type": "message_delta", "delta": {}}
        self._last_events: list[Event] = []  # those that are held, and are not about a block or the stop reason
        self._unstopped: set[int] = set()  # the blocks that the upstream has not ended
        self._started = 0  # how many blocks the client has the start of
        self._open: set[int] = set()  # those of them whose end it lacks
        self._prose_index = -1  # the block of `_prose`

    def read(self, text: str) -> None:
        self.data = json.loads(text)
        if self.data.get("type") == "error":
            raise UpstreamError(text)
        self._blocks = self.data["content"] or []
        _quote_inputs(self._blocks, text, "content")

    def feed(self, event: Event) -> list[Event]:
        data = json.loads(event.data)
        kind = data.get("type", event.event)
        if kind == "error":
            raise UpstreamError(event.data)
        if kind == "message_start":
            return [self._start(event, data)]
        if kind == "ping":
            return [event]
        if kind in (_START, _DELTA, _STOP):
            return self._feed_block(event, kind, data)
        if kind == "message_delta":
            self._closing = data
            reason = worse_reason(self.data.get("stop_reason"), data["delta"].get("stop_reason"))
            self.data.update(without(_set_in(data["delta"]), "content"), stop_reason=reason)
            self.data["usage"] = {**(self.data.get("usage") or {}), **_set_in(data.get("usage") or {})}
        elif self.is_live and kind != "message_stop":
            return [event]
        else:
            self._last_events.append(event)
        self.has_ended = kind == "message_stop"
        return self._hold(event)

    def _start(self, event: Event, data: Json) -> Event:
        """Calls from Anthropic's code execution come whole, in this first event."""
        if self.data:
            raise ValueError("a second message")
        self.data = data["message"]
        self._blocks = self.data["content"] = self.data.get("content") or []
        if not self._blocks:
            return event
        _quote_inputs(self._blocks, event.data, "message", "content")
        self.is_live = self.is_regular = False
        return _event({**data, "message": {**self.data, "content": [], "stop_reason": None}})

    def _feed_block(self, event: Event, kind: str, data: Json) -> list[Event]:
        """A block that the client has begun to get goes on even when others are held. llama.cpp ends all at the end."""
        if kind == _START and data["content_block"].get("input"):
            _quote_inputs([data["content_block"]], event.data, "content_block")
        index, block = data["index"], self._add(kind, data)
        if kind == _START:
            return self._start_block(event, index, block)
        if index >= self._started and not self.is_live:
            return self._hold(event)
        events, text = [event], field(data.get("delta"), "text")
        if index == self._prose_index and text is not None:
            if not (shown := self._prose.feed(text)):
                return []
            events = events if shown == text else _text_delta(index, shown)
        elif index == self._prose_index and kind == _STOP:
            if data.get("incomplete"):
                self._prose.release()  # The client discards this block, so its text is not needed.
            elif self._prose.holds_call():
                return self._hold(event)
            events = [*_text_delta(index, self._prose.release()), event]
        if index >= self._started:
            events, self._held, self._started = self._held + events, [], index + 1
        self._open = self._open - {index} if kind == _STOP else self._open | {index}
        self._started = min(self._started, len(self._blocks))
        return events

    def _start_block(self, event: Event, index: int, block: Json) -> list[Event]:
        if not self.is_live or self._held or block.get("text") or self._prose.holds_call():
            return self._hold(event)
        events = _text_delta(self._prose_index, self._prose.release())
        if _is_call(block):
            return events + self._hold(event)
        if block["type"] == "text":  # It waits for its first text, since it may prove to be nothing but calls.
            self._prose, self._prose_index, self._held = Prose(self._parser), index, [event]
            return events
        self._started, self._open = index + 1, self._open | {index}
        return [*events, event]

    def _add(self, kind: str, data: Json) -> Json:
        """Add an event to its block, and return that."""
        index = data["index"]
        if kind == _START:
            if index != len(self._blocks):
                raise ValueError("a block out of order")
            self._blocks.append(data["content_block"])
        block = self._blocks[index]
        if _is_call(block):
            # Clients overlook an input in the start, and a delta after the stop or for an earlier block.
            is_in_turn = index == len(self._blocks) - 1 and (kind == _START or index in self._unstopped)
            self.is_regular &= is_in_turn and not block.get("input")
        self._unstopped = self._unstopped - {index} if kind == _STOP else self._unstopped | {index}
        delta = without(data.get("delta"), "type")
        if "partial_json" in delta:
            self._inputs[index] = self._inputs.get(index, "") + delta.pop("partial_json")
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta.pop("citation")]
        for key, part in delta.items():
            block[key] = (block.get(key) or "") + part if isinstance(part, str) and key != "signature" else part
        if data.get("incomplete"):  # The block is no part of the message, and the next one has its index.
            if index != len(self._blocks) - 1:
                raise ValueError("an incomplete block before others")
            self.is_regular &= self.is_live
            self._inputs.pop(index, None)
            del self._blocks[index]
        return block

    def end(self) -> bool:
        for index, block in enumerate(self.data["content"]):
            if _is_call(block):
                self.is_regular &= index not in self._unstopped
                block["input"] = self._inputs.get(index) or block.get("input") or "{}"
            elif self._inputs.get(index):
                block["input"] = decoded(self._inputs[index])
        has_reason = bool(self.data.get("stop_reason"))
        self.data["stop_reason"] = self.data.get("stop_reason") or NO_REASON
        return has_reason

    def calls(self) -> list[Call]:
        return [
            Call(each.get("id"), each.get("name", ""), each.get("input")) for each in self._blocks if _is_call(each)
        ]

    def rest_as_sent(self) -> list[Event]:
        """Held text goes after the start of its block, which is the first held event unless it has been sent."""
        place = 0 if self._prose_index < self._started else 1
        return [*self._held[:place], *_text_delta(self._prose_index, self._prose.held), *self._held[place:]]

    def mend(self, judgement: Judgement) -> None:
        """From here on, `_blocks` has only those that the client has not begun to get."""
        declined, _ = split_at_fallback(self._blocks)
        calls, blocks = iter(judgement.calls), []
        for index, block in enumerate(self._blocks[self._started :], self._started):
            if not _is_call(block):
                blocks.append(block)
            elif index >= len(declined) and (call := next(calls, None)):
                blocks.append({**block, "id": call.id, "name": call.name, "input": call.arguments})
        held = {"text": self._prose.held if self._prose_index < self._started else ""}
        cut_calls_out([held, *blocks] if held["text"] else blocks, "text", judgement)
        self._prose.held = held["text"]
        blocks += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in calls]
        self._blocks = [each for each in blocks if each.get("text") != ""]
        reason = self.data.get("stop_reason")
        self.data["stop_reason"] = reason_after(judgement, reason, "tool_use", "end_turn")
        if self.data["stop_reason"] != reason:
            self.data["stop_sequence"] = None

    def go_on_with(self, repair: Reply) -> None:
        """Its thinking is left out. The signature holds only after our feedback, which the client will not send."""
        assert isinstance(repair, Message)
        self._blocks += [each for each in repair._blocks if each["type"] not in ("thinking", "redacted_thinking")]
        self.data.update(without(repair.data, "id", "usage"))
        self._closing = repair._closing

    def add_text(self, text: str) -> None:
        self._blocks.append({"type": "text", "text": text})

    def as_text(self) -> str:
        blocks = (_with(each, "input", each["input"]) if _is_call(each) else to_json(each) for each in self._blocks)
        return _with(self.data, "content", f"[{','.join(blocks)}]")

    def as_events(self) -> list[Event]:
        events = _text_delta(self._prose_index, self._prose.held)
        events += [_event({"type": _STOP, "index": index}) for index in sorted(self._open)]
        for index, block in enumerate(self._blocks, self._started):
            streamed = {key: kind for key, kind in _STREAMED.get(block["type"], {}).items() if block.get(key)}
            start = {**block, **dict.fromkeys(streamed, "")}
            deltas = [_delta(index, type=kind, **{key: block[key]}) for key, kind in streamed.items()]
            if "input" in block:
                start["input"], text = {}, block["input"] if _is_call(block) else to_json(block["input"])
                deltas.append(_delta(index, type="input_json_delta", partial_json=text))
            events.append(_event({"type": _START, "index": index, "content_block": start}))
            events += [*deltas, _event({"type": _STOP, "index": index})]
        ending = {**self._closing["delta"], **{key: self.data.get(key) for key in ("stop_reason", "stop_sequence")}}
        events.append(_event({**self._closing, "delta": ending, "usage": self.data.get("usage") or {}}))
        return events + self._last_events


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def _quote_inputs(blocks: list[Json], text: str, *keys: str) -> None:
    """Give each call the text of its input. The keys lead to the blocks, or to the one block, in `text`."""
    if not any(map(_is_call, blocks)):
        return
    children = read_document(text)[1]
    for key in keys:
        found = dict(steps(children))[key]
        children = found.children()
    for block, span in zip(blocks, children if found.opener == "[" else [found], strict=True):
        if _is_call(block):
            block.update((each.key, each.raw) for each in span.children() if each.key == "input")


def _set_in(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _with(holder: Json, key: str, text: str) -> str:
    """An object with other members too, as JSON, with this text for the value of one."""
    return f'{to_json(without(holder, key))[:-1]},"{key}":{text}}}'


def _event(data: Json) -> Event:
    return Event(data["type"], to_json(data))


def _delta(index: int, /, **delta: Any) -> Event:
    return _event({"type": _DELTA, "index": index, "delta": delta})


def _text_delta(index: int, text: str) -> list[Event]:
    return [_delta(index, type="text_delta", text=text)] if text else []
