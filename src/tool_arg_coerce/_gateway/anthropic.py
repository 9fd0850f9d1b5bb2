"""A reply of Anthropic's Messages. The `input` of a `tool_use` is kept as JSON text, so that no digit of it is lost."""

import json
from typing import Any

from httpx2 import ServerSentEvent as Event

from .._base.spans import read_document
from .._base.values import to_json
from .._providers.anthropic import split_at_fallback
from .._providers.wire import Json, decoded, without
from .._text.parsing import Parser
from .judging import Judgement
from .replies import NO_REASON, Prose, Reply, UpstreamError, cut_calls_out, reason_after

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
        self._started = 0  # how many blocks the client has the start of
        self._is_open = False  # whether it awaits the end of the last of them

    def read(self, text: str) -> None:
        self.whole = json.loads(text)
        if self.whole.get("type") == "error":
            raise UpstreamError(text)
        self._blocks = self.whole["content"]
        if any(map(_is_call, self._blocks)):
            content = [each for each in read_document(text)[1] if each.key == "content"][-1]
            for block, span in zip(self._blocks, content.children(), strict=True):
                if _is_call(block):
                    block.update((each.key, each.raw) for each in span.children() if each.key == "input")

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
            self.whole.update(without(_set_in(data["delta"]), "content"))
            self.whole["usage"] = {**(self.whole.get("usage") or {}), **_set_in(data.get("usage") or {})}
        elif self.is_live and kind != "message_stop":
            return [event]
        else:
            self._last_events.append(event)
        self.has_ended = kind == "message_stop"
        return self._hold(event)

    def _start(self, event: Event, data: Json) -> Event:
        """Calls from Anthropic's code execution come whole, in this first event."""
        if self.whole:
            raise ValueError("a second message")
        self.whole = data["message"]
        self._blocks = self.whole["content"] = self.whole.get("content") or []
        if not self._blocks:
            return event
        self.is_live = self.is_regular = False
        return _event({**data, "message": {**self.whole, "content": [], "stop_reason": None}})

    def _feed_block(self, event: Event, kind: str, data: Json) -> list[Event]:
        index, block = data["index"], self._add(kind, data)
        is_text = block["type"] == "text"
        if not (self.is_live and self.is_regular):
            return self._hold(event)
        events = [event]
        if kind == _START:
            if self._is_open or self._held or _is_call(block) or block.get("text"):
                return self._hold(event)
            self._prose = Prose(self._parser)
            if is_text:  # It waits for its first text, since it may prove to be nothing but calls.
                self._held.append(event)
                return []
        elif kind == _DELTA and is_text and (text := data["delta"].get("text")) is not None:
            if not (shown := self._prose.feed(text)):
                return []
            events = events if shown == text else _text_delta(index, shown)
        elif kind == _STOP and self._prose.holds_call():
            if not data.get("incomplete"):
                return self._hold(event)
            self._prose.release()  # and dropped, as its block is
        elif kind == _STOP:
            events = [*_text_delta(index, self._prose.release()), event]
        events, self._held = self._held + events, []
        self._started, self._is_open = len(self._blocks), kind != _STOP
        return events

    def _add(self, kind: str, data: Json) -> Json:
        """Add an event to its block, and return that."""
        index = data["index"]
        if kind == _START:
            if index != len(self._blocks):
                raise ValueError("a block out of order")
            self._blocks.append(data["content_block"])
        block = self._blocks[index]
        # Some clients overlook an input in the start, and some take every delta to be for the last block.
        self.is_regular &= index == len(self._blocks) - 1 and not (_is_call(block) and block.get("input"))
        delta = without(data.get("delta"), "type")
        if "partial_json" in delta:
            self._inputs[index] = self._inputs.get(index, "") + delta.pop("partial_json")
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta.pop("citation")]
        for key, part in delta.items():
            block[key] = (block.get(key) or "") + part if isinstance(part, str) and key != "signature" else part
        if data.get("incomplete"):  # The block is no part of the message, and the next one has its index.
            self.is_regular &= self.is_live
            self._inputs.pop(index, None)
            del self._blocks[index]
        return block

    def end(self) -> bool:
        for index, block in enumerate(self.whole["content"]):
            if _is_call(block):
                block["input"] = self._inputs.get(index) or to_json(block.get("input") or {})
            elif self._inputs.get(index):
                block["input"] = decoded(self._inputs[index])
        has_reason = bool(self.whole.get("stop_reason"))
        self.whole["stop_reason"] = self.whole.get("stop_reason") or NO_REASON
        return has_reason

    def count_calls(self) -> int:
        return sum(map(_is_call, self._blocks))

    def rest_as_sent(self) -> list[Event]:
        """Held text belongs to the open block, or else to the one whose start is the first held event."""
        text = _text_delta(self._started - self._is_open, self._prose.held)
        place = 0 if self._is_open else 1
        return [*self._held[:place], *text, *self._held[place:]]

    def mend(self, judgement: Judgement) -> None:
        declined, _ = split_at_fallback(self._blocks)
        calls, blocks = iter(judgement.calls), []
        if self._is_open:  # What the client lacks of that block stands first, even if that is nothing.
            blocks.append(
                {"type": "text", "text": self._blocks[self._started - 1].get("text", "")[self._prose.length :]}
            )
        for index, block in enumerate(self._blocks[self._started :], self._started):
            if not _is_call(block):
                blocks.append(block)
            elif index >= len(declined) and (call := next(calls, None)):
                blocks.append({**block, "id": call.id, "name": call.name, "input": call.arguments})
        cut_calls_out(blocks, "text", judgement)
        blocks += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in calls]
        self._blocks = [each for index, each in enumerate(blocks) if each.get("text") != "" or index < self._is_open]
        reason = self.whole.get("stop_reason")
        self.whole["stop_reason"] = reason_after(judgement, reason, "tool_use", "end_turn")
        if self.whole["stop_reason"] != reason:
            self.whole["stop_sequence"] = None

    def go_on_with(self, repair: Reply) -> None:
        """Its thinking is left out. The signature holds only after our feedback, which the client will not send."""
        assert isinstance(repair, Message)
        self._blocks += [each for each in repair._blocks if each["type"] not in ("thinking", "redacted_thinking")]
        self.whole.update(without(repair.whole, "id", "usage"))
        self._closing = repair._closing

    def add_text(self, text: str) -> None:
        self._blocks.append({"type": "text", "text": text})

    def as_text(self) -> str:
        blocks = (_with(each, "input", each["input"]) if _is_call(each) else to_json(each) for each in self._blocks)
        return _with(self.whole, "content", f"[{','.join(blocks)}]")

    def as_events(self) -> list[Event]:
        events = []
        for index, block in enumerate(self._blocks, self._started - self._is_open):
            streamed = {key: kind for key, kind in _STREAMED.get(block["type"], {}).items() if block.get(key)}
            start = {**block, **dict.fromkeys(streamed, "")}
            deltas = [_delta(index, type=kind, **{key: block[key]}) for key, kind in streamed.items()]
            if "input" in block:
                start["input"], text = {}, block["input"] if _is_call(block) else to_json(block["input"])
                deltas.append(_delta(index, type="input_json_delta", partial_json=text))
            if index >= self._started:
                events.append(_event({"type": _START, "index": index, "content_block": start}))
            events += [*deltas, _event({"type": _STOP, "index": index})]
        ending = {**self._closing["delta"], **{key: self.whole.get(key) for key in ("stop_reason", "stop_sequence")}}
        events.append(_event({**self._closing, "delta": ending, "usage": self.whole.get("usage") or {}}))
        return events + self._last_events


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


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
