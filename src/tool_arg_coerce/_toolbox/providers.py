"""Writing names, definitions and results in each provider's shape."""

import json
import re
import zlib
from typing import Any, get_args

from .._compiled.options import unknown_name
from .wire import Provider, ToolCall

Json = dict[str, Any]

_COMMON_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ALLOWED_NAMES = {
    "gemini": re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"),
    "mcp": re.compile(r"[A-Za-z0-9_.-]{1,128}"),
    "text": re.compile(r"[\w.-]+"),
}


def check_provider(provider: Provider) -> None:
    if provider not in get_args(Provider):
        raise ValueError(unknown_name("provider", provider, get_args(Provider)))


def portable_name(name: str) -> str:
    """A spelling that every provider allows. Where letters are lost, a checksum keeps names apart."""
    spelled = re.sub(r"^(?![A-Za-z_])", "_", re.sub(r"[^A-Za-z0-9_-]", "_", name))
    if len(spelled) <= 64 and name.isascii():
        return spelled
    return f"{spelled[:55]}_{zlib.crc32(name.encode(errors='replace')):08x}"


def name_for(provider: Provider, name: str) -> str:
    return name if _ALLOWED_NAMES.get(provider, _COMMON_NAME).fullmatch(name) else portable_name(name)


def write_definition(provider: Provider, name: str, description: str, schema: Json) -> Json:
    head = {"name": name_for(provider, name), **({"description": description} if description else {})}
    match provider:
        case "openai-responses":
            # Left unsaid, this API turns its own strict mode on, which makes every parameter required.
            return {"type": "function", **head, "parameters": schema, "strict": False}
        case "anthropic":
            return {**head, "input_schema": schema}
        case "gemini":
            return {**head, "parameters_json_schema": schema}
        case "bedrock":
            return {"toolSpec": {**head, "inputSchema": {"json": schema}}}
        case "mcp":
            return {**head, "inputSchema": schema}
    return {"type": "function", "function": {**head, "parameters": schema}}


def write_tools(provider: Provider, definitions: list[Json]) -> list[Json]:
    return [{"function_declarations": definitions}] if provider == "gemini" and definitions else definitions


def write_result(call: ToolCall, text: str, *, is_error: bool = False, is_json: bool = False) -> Json:
    # No SDK can encode a lone surrogate, such as one from a file's name.
    sendable = text.encode(errors="backslashreplace").decode()
    is_json, text = is_json and sendable == text, sendable
    match call.provider:
        case "openai":
            return {"role": "tool", "tool_call_id": call.id, "content": text}
        case "openai-responses":
            return {"type": "function_call_output", "call_id": call.id, "output": text}
        case "anthropic":
            return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": is_error}
        case "gemini":
            response = {"error" if is_error else "output": json.loads(text) if is_json else text}
            return {
                "functionResponse": {**({"id": call.id} if call.id else {}), "name": call.name, "response": response}
            }
        case "bedrock":
            # It rejects blank text, and only some of its models take a status.
            content = [{"text": text if text.strip() else json.dumps(text)}]
            return {
                "toolResult": {"toolUseId": call.id, "content": content, **({"status": "error"} if is_error else {})}
            }
        case "ollama":
            return {"role": "tool", "tool_name": call.name, "content": text}
        case "mcp":
            return {"content": [{"type": "text", "text": text}], "isError": is_error, "resultType": "complete"}
    return {"role": "tool", **({"name": call.name} if call.name else {}), "content": text}


def write_results(provider: Provider, results: list[Json]) -> list[Json]:
    """The messages that answer one turn. Some providers want all of its results in one."""
    if provider in ("anthropic", "bedrock", "gemini") and results:
        return [{"role": "user", "parts" if provider == "gemini" else "content": results}]
    return results


def write_text(provider: Provider, role: str, text: str) -> Json:
    if provider == "gemini":
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    return {"role": role, "content": [{"text": text}] if provider == "bedrock" else text}
