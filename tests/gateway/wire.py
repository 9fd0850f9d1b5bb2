"""What a scripted model says, and how each protocol sends that, whole or as a stream."""

import json
from typing import NamedTuple

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
SCHEMAS = {
    "tail": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "lines": {"type": "integer"}, "scale": {"type": "number"}},
        "required": ["path"],
    },
    "delete_file": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "force": {"type": "boolean"}},
        "required": ["path"],
    },
}
# By Anthropic's word for it.
OPENAI_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


def in_threes(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


class Said(NamedTuple):
    """`calls` has pairs of a name and JSON text. `split` cuts a text into the parts of a stream."""

    text: str = ""
    calls: tuple = ()
    reasoning: str = ""
    reason: str | None = None
    split: object = in_threes

    @property
    def stop_reason(self):
        return self.reason or ("tool_use" if self.calls else "end_turn")


def call(name, arguments, text="", **more):
    return Said(text, ((name, arguments if isinstance(arguments, str) else json.dumps(arguments)),), **more)


def request(path, schemas=SCHEMAS, **more):
    if path == CHAT:
        tools = [{"type": "function", "function": {"name": name, "parameters": each}} for name, each in schemas.items()]
    else:
        tools = [{"name": name, "input_schema": each} for name, each in schemas.items()]
    messages = [{"role": "user", "content": "Show the log."}]
    return {"model": "small", "max_tokens": 100, "messages": messages, "tools": tools, **more}


def whole(path, said):
    return json.dumps(_completion(said)) if path == CHAT else _message(said)


def events(path, said):
    return list(map(event, _chunks(said) if path == CHAT else _message_events(said)))


def event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n".encode()
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "small-0", "vendor": {"region": "north"}}
_USAGE = {
    "prompt_tokens": 10,
    "completion_tokens": 5,
    "total_tokens": 15,
    "prompt_tokens_details": {"cached_tokens": 2},
}


def chunk(delta, finish_reason=None, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, **more}
    return {**_HEAD, "object": "chat.completion.chunk", "choices": [choice]}


def _entry(index, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{index}", "type": "function", "function": function, "extra_content": {"signature": "s"}}


def _completion(said):
    message = {"role": "assistant", "content": said.text or None}
    message |= {"reasoning_content": said.reasoning} if said.reasoning else {}
    message |= {"tool_calls": [_entry(index, *each) for index, each in enumerate(said.calls)]} if said.calls else {}
    choice = {"index": 0, "message": message, "finish_reason": OPENAI_REASONS.get(said.stop_reason, said.stop_reason)}
    return {**_HEAD, "object": "chat.completion", "choices": [choice], "usage": _USAGE}


def _chunks(said):
    yield chunk({"role": "assistant"})
    yield from (chunk({"reasoning_content": part}) for part in said.split(said.reasoning))
    yield from (chunk({"content": part}) for part in said.split(said.text))
    for index, (name, arguments) in enumerate(said.calls):
        yield chunk({"tool_calls": [{"index": index, **_entry(index, name, "")}]})
        for part in said.split(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
    yield chunk({}, OPENAI_REASONS.get(said.stop_reason, said.stop_reason))
    yield {**chunk({}), "choices": [], "usage": _USAGE}
    yield "[DONE]"


_MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "small-0", "vendor": {"region": "north"}}


def _blocks(said):
    blocks = [{"type": "thinking", "thinking": said.reasoning, "signature": "sig"}] if said.reasoning else []
    blocks += [{"type": "text", "text": said.text}] if said.text else []
    for index, (name, arguments) in enumerate(said.calls):
        blocks.append({"type": "tool_use", "id": f"call_{index}", "name": name, "input": arguments, "vendor": "kept"})
    return blocks


def _message(said):
    """Arguments are written to the letter if they are JSON, and otherwise as a string, as some servers do."""
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {**_MESSAGE, "content": _blocks(said), "stop_reason": said.stop_reason, "stop_sequence": None}
    text = json.dumps({**message, "usage": usage})
    for _, arguments in said.calls:
        try:
            json.loads(arguments)
        except ValueError:
            continue
        text = text.replace(f'"input": {json.dumps(arguments)}', f'"input": {arguments}')
    return text


def message_start(content=(), **more):
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {**_MESSAGE, "content": list(content), "stop_reason": None, "stop_sequence": None, "usage": usage, **more}
    return {"type": "message_start", "message": message}


def block_events(index, block, split=lambda text: [text], **stop):
    streamed = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}
    start = {**block, **{key: "" for key in streamed if key in block}, **({"input": {}} if "input" in block else {})}
    yield {"type": "content_block_start", "index": index, "content_block": start}
    for key, kind in {**streamed, "input": "input_json_delta"}.items():
        for part in () if key not in block else [block[key]] if key == "signature" else split(block[key]):
            delta = {"type": kind, "partial_json" if key == "input" else key: part}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index, **stop}


def message_end(reason):
    delta = {"stop_reason": reason, "stop_sequence": None}
    return [{"type": "message_delta", "delta": delta, "usage": {"output_tokens": 5}}, {"type": "message_stop"}]


def _message_events(said):
    yield message_start()
    for index, block in enumerate(_blocks(said)):
        yield from block_events(index, block, said.split)
    yield from message_end(said.stop_reason)
