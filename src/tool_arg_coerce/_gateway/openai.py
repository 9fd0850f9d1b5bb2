"""A reply of OpenAI's Chat Completions."""

import json
import re
from copy import deepcopy
from typing import Any

from httpx2 import ServerSentEvent as Event

from .._base.spans import Span, read_document, steps
from .._base.values import to_json
from .._providers.wire import Json, as_list, decoded, field, listed_calls, members, without
from .._text.parsing import Parser
from .judging import Call, Judgement
from .replies import NO_REASON, Reply, UpstreamError, cut_calls_out, reason_after, worse_reason

_DONE = "[DONE]"
_CALL_KEYS = ("tool_calls", "function_call", "invalid_tool_calls")
_SAID_ONCE = ("role", "id", "type", "format", "name", "channel")  # Other strings come in parts.
_WAY_TO_ARGUMENTS = ("choices", "message", "delta", "tool_calls", "function", "function_call")
_UNQUOTED_ARGUMENTS = re.compile(r'"arguments"\s*:\s*[^\s"n]')


class ChatCompletion(Reply):
    provider = "openai"
    path = "/chat/completions"

    def __init__(self, parser: Parser | None, is_live: bool) -> None:
        super().__init__(parser, is_live)
        self._choice: Json = {"message": {}}
        self._unsent: Json | None = None  # of a stream: the choice that the held events make up
        self._unsent_blocks: list[Any] = []  # Mistral's reasoning, which it sends beside the text
        self._calls: list[Json] = []
        self._as_judged: Json = {}  # the message, before it was mended
        self._is_usage_apart = False

    def read(self, text: str) -> None:
        self.data = self._decode(text)
        [self._choice] = self.data["choices"] or [{}]
        self._choice["message"] = self._choice.get("message") or {}  # Gemini has none if the reply was blocked.

    def feed(self, event: Event) -> list[Event]:
        if event.data.startswith(_DONE):
            self.has_ended = True
            return []
        chunk = self._decode(event.data)
        [choice] = chunk.get("choices") or [{}]
        if choice.get("index"):
            raise ValueError("a second choice")
        delta = choice.get("delta") or {}
        blocks = []
        if isinstance(delta.get("content"), list):
            blocks = [each for each in delta["content"] if "text" not in each]
            delta["content"] = "".join(each.get("text", "") for each in delta["content"])
        self.data.update((key, value) for key, value in chunk.items() if value or key not in self.data)
        self._is_usage_apart |= not choice and bool(chunk.get("usage"))
        if "message" in choice and listed_calls(choice["message"]):  # They are a copy at best, and are not checked.
            self.is_regular = False
        _add_choice(self._choice, choice)
        for part in as_list(delta.get("tool_calls")):
            self._add_call(part)
        if not (self.is_live and self.is_regular) or choice.get("finish_reason") or any(map(delta.get, _CALL_KEYS)):
            self._unsent = _add_choice(self._unsent or {"message": {}}, choice)
            self._unsent_blocks += blocks
            self._hold(event)
            # Beside a native call, no text is a call.
            return [self._chunk({"content": self._prose.release()})] if self._calls and self._prose.held else []
        if (text := delta.get("content")) and (shown := self._prose.feed(text)) != text:
            delta["content"] = _joined(blocks, shown)
            return [Event(event.event, to_json(chunk), event.id)]
        return [event]

    def _decode(self, text: str) -> Json:
        data: Json = json.loads(text)
        if data.get("error"):
            raise UpstreamError(to_json(without(data, "choices")))
        if _UNQUOTED_ARGUMENTS.search(text) and _quote_arguments(data, read_document(text)[1]):
            self.is_regular = False
        return data

    def _add_call(self, part: Json) -> None:
        """Some servers leave the index out, give every call the same one, or repeat the name with each part."""
        function, index = part.get("function") or {}, part.get("index")
        call = next((each for each in reversed(self._calls) if index in (None, each.get("index"))), None)
        if call is None or _starts_another(part, call):
            self.is_regular &= index == len(self._calls)
            self._calls.append(part)
            return
        name, earlier_name = function.get("name"), field(call.get("function"), "name")
        self.is_regular &= index == len(self._calls) - 1 and not (name or part.get("id"))
        _merge(call, part)
        if name and earlier_name and name != earlier_name:
            call["function"]["name"] = earlier_name + name

    def end(self) -> bool:
        has_reason = bool(self._choice.get("finish_reason"))
        self._choice["finish_reason"] = self._choice.get("finish_reason") or NO_REASON
        self._choice["message"].update({"tool_calls": self._calls} if self._calls else {}, role="assistant")
        self.data["choices"], self._unsent = [self._choice], self._unsent or {"message": {}}
        return has_reason

    def calls(self) -> list[Call]:
        """Those under another key than `tool_calls` have no name here, so that they never count as clean."""
        message, calls = self._choice["message"], []
        for entry in message.get("tool_calls") or ():
            holder = entry.get(entry.get("type"))
            calls.append(Call(entry.get("id"), field(holder, "name"), field(holder, "arguments")))
        return calls + [Call(None, "", None) for _ in listed_calls(without(message, "tool_calls"))]

    def rest_as_sent(self) -> list[Event]:
        text = [self._chunk({"content": self._prose.held})] if self._prose.held else []
        return [*text, *self._held, Event(data=_DONE)]

    def mend(self, judgement: Judgement) -> None:
        """From here on, the choice has only what the client has not been sent."""
        message = self._as_judged = self._choice["message"]
        entries = listed_calls(message) or [{}] * len(judgement.calls)
        if self._unsent is not None:
            content = _joined(self._unsent_blocks, (message.get("content") or "")[self._prose.length :])
            message = {**self._unsent["message"], **({"content": content} if content else {})}
            self._choice = {**self._unsent, "finish_reason": self._choice["finish_reason"]}
        message = self._choice["message"] = without(message, *_CALL_KEYS)
        if isinstance(message.get("content"), list):
            cut_calls_out(message["content"], "text", judgement)
        elif judgement.calls_length:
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
        for detail in as_list(later.get("reasoning_details")):  # Each is signed, and must not run into an earlier one.
            if isinstance(field(detail, "index"), int):
                detail["index"] += len(as_list(self._as_judged.get("reasoning_details")))
        self.add_text(later.get("content"))
        _merge(self._choice["message"], without(later, "role", "content"))
        self._choice.update(without(repair._choice, "message"))

    def add_text(self, text: Any) -> None:
        message = self._choice["message"]
        earlier = message.get("content") or ""
        if text and isinstance(text, str) and (earlier or self._prose.length):
            text = f"\n\n{text}"
        if text:
            message["content"] = _joined(earlier, text)

    def as_text(self) -> str:
        return to_json(self.data)

    def as_events(self) -> list[Event]:
        message = self._choice["message"]
        events = [self._chunk(without(message, "tool_calls"))]
        for index, call in enumerate(message.get("tool_calls", ())):
            events.append(self._chunk({"tool_calls": [{"index": index, **call}]}))
        last = {**self.data, "choices": [{"index": 0, **without(self._choice, "message"), "delta": {}}]}
        ending = [without(last, "usage"), {**last, "choices": []}] if self._is_usage_apart else [last]
        return [*events, *(Event(data=to_json(each)) for each in ending), Event(data=_DONE)]

    def _chunk(self, delta: Json) -> Event:
        """Objects beside the choices, such as the usage, are left for the last chunk."""
        head = {key: value for key, value in self.data.items() if isinstance(value, str | int)}
        return Event(data=to_json({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}))


def _quote_arguments(holder: Any, children: list[Span]) -> bool:
    """Some servers send an object. Its text takes its place, since decoding has lost digits and any repeated key."""
    has_any = False
    for step, child in dict(steps(children)).items():
        if step == "arguments" and not isinstance(holder[step], str | None):
            holder[step], has_any = child.raw, True
        elif isinstance(step, int) or step in _WAY_TO_ARGUMENTS:
            has_any |= _quote_arguments(holder[step], child.children())
    return has_any


def _starts_another(part: Json, call: Json) -> bool:
    """Whether a part with this call's index, or with none, is a new call. Gemini sends several whole, with no ids."""
    function, earlier = part.get("function"), call.get("function")
    if not (field(function, "name") and field(earlier, "name")):
        return False
    if call.get("id") and part.get("id") in (None, "", call["id"]):
        return False
    arguments, is_renamed = decoded(field(earlier, "arguments")), field(function, "name") != field(earlier, "name")
    if call.get("id"):
        return is_renamed or isinstance(arguments, dict)
    # Some streams send `{}` before the real arguments.
    return isinstance(arguments, dict) and (is_renamed or bool(arguments and field(function, "arguments")))


def _add_choice(choice: Json, part: Json) -> Json:
    """Add all but the calls."""
    for key, value in part.items():
        if key == "delta":
            _merge(choice["message"], without(value, "tool_calls"))
        elif key.endswith("finish_reason"):
            choice[key] = worse_reason(choice.get(key), value)
        elif key == "logprobs" or isinstance(value, list):
            _merge(choice, {key: value})
        elif key != "message" and (value not in (None, "") or key not in choice):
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
            for item in new:
                if old and _continues(item, old[-1]):
                    _merge(old[-1], item)
                else:
                    old.append(deepcopy(item))
        elif new is not None or key not in whole:
            whole[key] = deepcopy(new) if isinstance(new, dict | list) else new


def _continues(item: Any, last: Any) -> bool:
    """OpenRouter streams each of its `reasoning_details` in parts, under an index."""
    is_same = all(field(item, key) in (None, field(last, key)) for key in ("index", "type", "id"))
    return is_same and field(item, "index") is not None


def _joined(first: Any, second: Any) -> Any:
    """Two contents, each of which is text or a list of blocks."""
    if not first or (isinstance(first, str) and isinstance(second, str)):
        return first + second if first else second
    blocks = ([{"type": "text", "text": each}] if isinstance(each, str) else each for each in (first, second) if each)
    return [block for each in blocks for block in each]
