"""A reply of OpenAI's Chat Completions."""

import json
from copy import deepcopy
from typing import Any

from httpx2 import ServerSentEvent as Event

from .._base.values import to_json
from .._providers.wire import Json, as_list, field, listed_calls, members, without
from .._text.parsing import Parser
from .judging import Judgement
from .replies import NO_REASON, Reply, UpstreamError, cut_calls_out, reason_after

_DONE = "[DONE]"
_CALL_KEYS = ("tool_calls", "function_call", "invalid_tool_calls")
_SAID_ONCE = ("role", "id", "type", "format", "name")  # Other strings come in parts.


class ChatCompletion(Reply):
    provider = "openai"
    path = "/chat/completions"

    def __init__(self, parser: Parser | None, is_live: bool) -> None:
        super().__init__(parser, is_live)
        self._choice: Json = {"message": {}}
        self._unsent: Json | None = None  # of a stream: the choice that the held events make up
        self._calls: list[Json] = []
        self._is_usage_apart = False

    def read(self, text: str) -> None:
        self.whole = _without_error(text)
        [self._choice] = self.whole["choices"]
        self.is_regular &= _has_regular_calls(self._choice["message"])

    def feed(self, event: Event) -> list[Event]:
        if event.data.startswith(_DONE):
            self.has_ended = True
            return []
        chunk = _without_error(event.data)
        [choice] = chunk.get("choices") or [{}]
        if choice.get("index"):
            raise ValueError("a second choice")
        delta = choice.get("delta") or {}
        self.whole.update((key, value) for key, value in chunk.items() if value or key not in self.whole)
        self._is_usage_apart |= not choice and bool(chunk.get("usage"))
        _add_choice(self._choice, choice)
        for part in as_list(delta.get("tool_calls")):
            self._add_call(part)
        if not self.is_live or choice.get("finish_reason") or any(map(delta.get, _CALL_KEYS)):
            self._unsent = _add_choice(self._unsent or {"message": {}}, choice)
            self._hold(event)
            # Beside a native call, no text is a call.
            return [self._chunk({"content": self._prose.release()})] if self._calls and self._prose.held else []
        if isinstance(text := delta.get("content"), str) and (shown := self._prose.feed(text)) != text:
            delta["content"] = shown
            return [Event(event.event, to_json(chunk), event.id)]
        return [event]

    def _add_call(self, part: Json) -> None:
        """Some servers leave the index out, give every call the same one, or repeat the name with each part."""
        function, index = part.get("function") or {}, part.get("index")
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"], self.is_regular = to_json(function["arguments"]), False
        call = next((each for each in reversed(self._calls) if index in (None, each.get("index"))), None)
        name, earlier_name = function.get("name"), field(field(call, "function"), "name")
        if call is None or (name and earlier_name and part.get("id") not in (None, "", call.get("id"))):
            self.is_regular &= index == len(self._calls)
            self._calls.append(part)
            return
        self.is_regular &= index == len(self._calls) - 1 and not (name or part.get("id"))
        _merge(call, without(part, "id") if call.get("id") else part)
        if name and earlier_name and name != earlier_name:
            call["function"]["name"] = earlier_name + name

    def end(self) -> bool:
        has_reason = bool(self._choice.get("finish_reason"))
        self._choice["finish_reason"] = self._choice.get("finish_reason") or NO_REASON
        self._choice["message"].update({"tool_calls": self._calls} if self._calls else {}, role="assistant")
        self.whole["choices"], self._unsent = [self._choice], self._unsent or {"message": {}}
        self.is_regular &= _has_regular_calls(self._choice["message"])
        return has_reason

    def count_calls(self) -> int:
        return len(listed_calls(self._choice["message"]))

    def rest_as_sent(self) -> list[Event]:
        text = [self._chunk({"content": self._prose.held})] if self._prose.held else []
        return [*text, *self._held, Event(data=_DONE)]

    def mend(self, judgement: Judgement) -> None:
        message = self._choice["message"]
        entries = listed_calls(message) or [{}] * len(judgement.calls)
        if self._unsent is not None:
            text = (message.get("content") or "")[self._prose.length :]
            message = {**self._unsent["message"], **({"content": text} if text else {})}
            self._choice.update(logprobs=self._unsent.get("logprobs"))
        message = self._choice["message"] = without(message, *_CALL_KEYS)
        if isinstance(message.get("content"), list):
            cut_calls_out(message["content"], "text", judgement)
        elif judgement.cut:
            cut_calls_out([message], "content", judgement)
            message["content"] = message.get("content") or None
        for entry, call in zip(entries, judgement.calls, strict=False):
            mended = {**without(entry, "index"), "id": call.id}
            if call.arguments is not None:
                function = {**members(entry.get("function")), "name": call.name, "arguments": call.arguments}
                mended = {**without(mended, "custom"), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(mended)
        self._choice["finish_reason"] = reason_after(judgement, self._choice.get("finish_reason"), "tool_calls", "stop")

    def go_on_with(self, repair: Reply) -> None:
        assert isinstance(repair, ChatCompletion)
        later = repair._choice["message"]
        self.add_text(later.get("content"))
        _add_choice(self._choice, {**repair._choice, "delta": without(later, "role", "content")})
        self._choice["message"].update({key: later[key] for key in ("tool_calls",) if key in later})

    def add_text(self, text: Any) -> None:
        message = self._choice["message"]
        earlier = message.get("content") or ""
        if isinstance(earlier, list) or isinstance(text, list):
            message["content"] = _as_blocks(earlier) + _as_blocks(text)
        elif text:
            message["content"] = earlier + "\n\n" * bool(earlier or self._prose.length) + text

    def as_text(self) -> str:
        return to_json(self.whole)

    def as_events(self) -> list[Event]:
        message, usage = self._choice["message"], without(self.whole, *self.whole.keys() - {"usage"})
        events = [self._chunk(without(message, "tool_calls"), logprobs=self._choice.get("logprobs"))]
        for index, call in enumerate(message.get("tool_calls", ())):
            events.append(self._chunk({"tool_calls": [{"index": index, **call}]}))
        events.append(
            self._chunk({}, {} if self._is_usage_apart else usage, **without(self._choice, "message", "logprobs"))
        )
        if self._is_usage_apart:
            events.append(Event(data=to_json({**self.whole, "choices": []})))
        return [*events, Event(data=_DONE)]

    def _chunk(self, delta: Json, beside: Json | None = None, /, **fields: Any) -> Event:
        choice = {"index": 0, "finish_reason": None, **fields, "delta": delta}
        return Event(data=to_json({**without(self.whole, "usage"), "choices": [choice], **(beside or {})}))


def _without_error(text: str) -> Json:
    data: Json = json.loads(text)
    if data.get("error"):
        raise UpstreamError(to_json(without(data, "choices")))
    return data


def _has_regular_calls(message: Json) -> bool:
    """Whether each is a function's or a custom tool's, and none stands where it might have been overlooked."""
    calls = message.get("tool_calls") or []
    shapes = ((each.get("type"), each.keys() & {"function", "custom"}) for each in calls)
    return calls == listed_calls(message) and not message.get("function_call") and all({a} == b for a, b in shapes)


def _add_choice(choice: Json, part: Json) -> Json:
    """Calls are put together apart. A list in place of text is Mistral's reasoning, which only the client needs."""
    for key, value in part.items():
        if key == "delta" and value:
            skipped = ("tool_calls",) if isinstance(value.get("content"), str) else ("tool_calls", "content")
            _merge(choice["message"], without(value, *skipped))
        elif key == "logprobs":
            _merge(choice, {key: value})
        elif key not in ("delta", "message") and (value not in (None, "") or key not in choice):
            choice[key] = value
    return choice


def _merge(whole: Json, part: Json) -> None:
    for key, new in part.items():
        old = whole.get(key)
        if isinstance(old, str) and isinstance(new, str):
            whole[key] = (old or new) if key in _SAID_ONCE else old + new
        elif isinstance(old, dict) and isinstance(new, dict):
            _merge(old, new)
        elif isinstance(old, list) and isinstance(new, list):
            for item in new:  # OpenRouter streams the parts of its `reasoning_details` under an index.
                is_part = field(item, "index") is not None and old and _place(item) == _place(old[-1])
                _merge(old[-1], item) if is_part else old.append(deepcopy(item))
        elif new is not None or key not in whole:
            whole[key] = deepcopy(new)


def _place(item: Any) -> tuple[Any, Any]:
    return field(item, "index"), field(item, "type")


def _as_blocks(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []
