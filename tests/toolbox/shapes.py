"""Calls and assistant messages as each provider writes them, and a model that follows a script."""

import copy
import json

from tool_arg_coerce._calls.reply import ModelReply
from tool_arg_coerce._tool.toolset import ToolSet

CHAT_PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama", "text"]
PROVIDERS = [*CHAT_PROVIDERS, "mcp"]


def call(provider, name, args, id="c1"):
    text = args if isinstance(args, str) else json.dumps(args)
    return {
        "openai": {"id": id, "type": "function", "function": {"name": name, "arguments": text}},
        "openai-responses": {"type": "function_call", "call_id": id, "name": name, "arguments": text},
        "anthropic": {"type": "tool_use", "id": id, "name": name, "input": args},
        "gemini": {"functionCall": {"id": id, "name": name, "args": args}},
        "bedrock": {"toolUse": {"toolUseId": id, "name": name, "input": args}},
        "ollama": {"function": {"name": name, "arguments": args}},
        "mcp": {"name": name, "arguments": args},
        "text": {"name": name, "args": args},
    }[provider]


def turn(provider, *calls):
    """An assistant message with these (name, arguments) pairs."""
    if provider == "text":
        return "\n".join(f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in calls)
    blocks = [call(provider, name, args, f"c{index}") for index, (name, args) in enumerate(calls)]
    if provider == "openai-responses":
        return blocks
    if provider == "gemini":
        return {"role": "model", "parts": blocks}
    return {"role": "assistant", "tool_calls" if provider in ("openai", "ollama") else "content": blocks}


def response(provider, message, reason):
    """A whole response around what `turn` gives, with this stop reason."""
    if provider == "anthropic":
        return {**message, "stop_reason": reason}
    return {
        "openai": {"choices": [{"message": message, "finish_reason": reason}]},
        "openai-responses": {"output": message, "status": reason},
        "gemini": {"candidates": [{"content": message, "finishReason": reason}]},
        "bedrock": {"output": {"message": message}, "stopReason": reason},
        "ollama": {"message": message, "done_reason": reason},
        "text": {"choices": [{"message": {"role": "assistant", "content": message}, "finish_reason": reason}]},
    }[provider]


def read_calls(reply):
    """The calls in the provider's own fields, each with its problem if it may not run."""
    return ModelReply(reply, ToolSet(), "none").calls


def results(provider, messages):
    """The tool results in a transcript."""
    if provider in ("anthropic", "bedrock", "gemini"):
        blocks = [b for m in messages[1:] if m["role"] == "user" for b in m.get("content") or m["parts"]]
        return [each for each in blocks if "text" not in each]
    return [m for m in messages if m.get("role") == "tool" or m.get("type") == "function_call_output"]


class Script:
    def __init__(self, *replies):
        self.replies = list(replies)
        self.seen = []

    def __call__(self, messages, tools):
        self.seen.append((copy.deepcopy(messages), tools))
        return self.replies.pop(0)


def send(box, name, args):
    return box.dispatch(call("text", name, args))


def faults(outcome):
    assert outcome.refused
    assert not outcome.ok
    return [(problem.key, problem.code) for problem in outcome.error.problems]
