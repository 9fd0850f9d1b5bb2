"""OpenAI's Chat Completions, and the many servers and gateways that copy it."""

import json
from typing import Any, ClassVar

from .base import Provider, StopReasons, ToolCall
from .constrained import Grammar
from .results import Result
from .schemas import rewritten, with_python_patterns
from .wire import Json, decoded, field, rewrite, wrapped_function


class OpenAI(Provider):
    name = "openai"
    call_keys = frozenset({"function", "custom", "type"})
    reason_keys = frozenset({"finish_reason", "native_finish_reason", "provider_specific_fields", "error"})
    grammar = Grammar(
        keywords=(
            "pattern",
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "multipleOf",
            "minItems",
            "maxItems",
        ),
        formats=("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"),
        has_optional_keys=False,
        has_recursion=True,
    )
    # Beside OpenAI's own are those of compatible servers, of the providers behind gateways, and of frameworks.
    stop_reasons: ClassVar[StopReasons] = {
        "finished": "stop tool_calls function_call tool_call complete end eos eos_token eos_found stop_string_found "
        "reason_stop reason_tool_calls",
        "truncated": "length model_length token_limit error_limit max_predicted_tokens_reached context_length_reached "
        "reason_max_len reason_max_context",
        "blocked": "content_filter sensitive error_toxic",
        "failed": "error abort timeout network_error insufficient_system_resource interrupted server_interrupted "
        "repetition time_limit reason_time_limit user_cancel user_stopped model_unloaded stop_sequence_in_call",
        "pending": "not_finished",
    }

    def schema(self, schema: Json) -> Json:
        taken: Json = rewritten(super().schema(schema), with_python_patterns)
        return taken

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        return super().definition(with_supplied_strict(head, supplied), schema, supplied)

    def read_call(self, item: Any) -> ToolCall | None:
        if (function := wrapped_function(item)) is not None:
            return self.call_in(function, field(item, "id"), item)
        is_langchains = field(item, "type") in ("tool_call", "invalid_tool_call") and isinstance(
            field(item, "name"), str
        )
        return self.call_in(item, field(item, "id")) if is_langchains else None

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        # A stream without a reason may have been cut. That counts as unknown: its text is an answer, and no call runs.
        is_streamed = type(response).__name__.startswith(("ParsedChatCompletion", "ChatCompletionSnapshot"))
        is_choice = field(choice, "message") is not None
        return [
            field(choice, "finish_reason") or ("no reason" if is_streamed and is_choice else None),
            # OpenRouter says "tool_calls" whenever there is a call, and LiteLLM says "stop" for an error.
            field(choice, "native_finish_reason"),
            field(field(choice, "provider_specific_fields"), "native_finish_reason"),
            "error" if field(choice, "error") or field(response, "error") else None,
        ]

    def result(self, call: ToolCall, result: Result) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": result.error_note + result.text}

    def needs_id(self, block: Json, call: ToolCall) -> bool:
        # Ollama's client may be used with OpenAI's definitions, and its calls have neither an id nor a type.
        return call.provider != "ollama" or "type" in block or isinstance(call.arguments, str)

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        block.pop("index", None)  # left by the SDK's stream helper
        if call.id:
            block["id"] = call.id
        if block.get("function") is None:  # a custom tool, whose input is free text
            rewrite(block, "custom", name=call.name)
        else:
            is_ollamas = call.provider == "ollama" and not isinstance(call.arguments, str)
            rewrite(block, "function", name=call.name, arguments=arguments if is_ollamas else as_text(call, arguments))


def with_supplied_strict(head: Json, supplied: Json) -> Json:
    """`strict` means the same in all of OpenAI's shapes of a definition, and so carries over between them."""
    function = supplied.get("function", supplied)
    is_strict = field(function, "parameters") is not None and field(function, "strict") is True
    return {**head, "strict": True} if is_strict else head


def as_text(call: ToolCall, arguments: Any) -> str:
    """The arguments as JSON text. Text that needed no repair is kept to the letter, so that a prompt cache holds."""
    is_unchanged = isinstance(call.arguments, str) and decoded(call.arguments) == arguments
    return call.arguments if is_unchanged else json.dumps(arguments, default=str)
