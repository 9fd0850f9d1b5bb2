"""`Provider`, the base of every API's format, and `ToolCall`, which each reads its calls into."""

import re
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from .._base.records import Problem
from .._base.wording import dispatch as words
from .constrained import Grammar
from .results import Result
from .schemas import rewritten, with_items, with_object_root
from .wire import Json, blocks_of, field, is_items, is_message, listed_calls, members, without

# What a stop reason means. With `dropped_call` the provider could not read a call, and passed on none of it.
Ending = Literal["finished", "paused", "truncated", "blocked", "failed", "dropped_call", "pending", "unknown"]
StopReasons = Mapping[Ending, str]  # the reasons with each meaning, in lower case and between spaces

_REASONING = ("reasoning", "thinking", "redacted_thinking")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
_LIKE_ARGUMENTS = re.compile(r"(?:^|_|kw)(?:arg|param|input|payload|json)|[a-z](?:Arg|Param|Input|Json)")
# What providers and gateways put beside a call's name and arguments.
_CALL_METADATA = re.compile(
    r"name|id|type|index|status|call_id|caller|async_?|namespace|toolset_name|created_by|cache_control|toolUseId|_?meta"
    r"|jsonrpc|task|extra_content|provider_specific_fields|thought_?signature|will_?continue|input_?responses"
    r"|request_?state",
    re.IGNORECASE,
)


class ToolCall(NamedTuple):
    """One call, whatever shape it came in."""

    provider: str
    name: str  # empty if the provider sent none
    arguments: Any  # exactly as sent: a mapping, JSON text, None, or a mistake
    id: str | None = None
    problem: Problem | None = None  # why it may not run whatever its arguments say, as when it was broken off
    status: Any = None  # a stop reason of the call's own
    meant: tuple[str, ...] = ()  # if the name is in a namespace, the tools that may be meant, the likeliest first
    source: Any = None  # the block that it was read from


class Provider:
    """One API's format. The default methods follow OpenAI's Chat Completions, which most other APIs copy."""

    name: ClassVar[str]
    # A dict with none of these keys is not shown to `read_call`, or to `reasons_in`. That halves the time of reading.
    call_keys: ClassVar[frozenset[str]]
    reason_keys: ClassVar[frozenset[str]] = frozenset()
    tool_names: ClassVar[re.Pattern[str]] = re.compile(r"[A-Za-z0-9_-]{1,64}")
    stop_reasons: ClassVar[StopReasons] = {}
    keeps_nulls: ClassVar[bool] = False  # whether a reply has required fields that may be null
    grammar: ClassVar[Grammar | None] = None  # None if it has no constrained decoding

    def spell(self, tool_name: str) -> str:
        return tool_name if self.tool_names.fullmatch(tool_name) else portable_name(tool_name)

    def schema(self, schema: Json) -> Json:
        """A tool's schema as this provider takes it. Raises SchemaError if it has no such form."""
        taken: Json = rewritten(with_object_root(schema), with_items)
        return taken

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        """One tool's definition.

        `head` has the name, any description, and `strict` if it is constrained. `supplied` is the definition that the
        tool was added with. Its other keys are kept only for the provider whose shape it has, since others reject them.
        """
        outer = supplied if "function" in supplied else {}
        function = {**own_keys(outer.get("function")), **head, "parameters": schema}
        return {**outer, "type": "function", "function": function}

    def tools(self, definitions: list[Json]) -> list[Json]:
        """The definitions as a request lists them."""
        return definitions

    def read_call(self, item: Any) -> ToolCall | None:
        """The call, if the item is one in this provider's shape."""
        raise NotImplementedError

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        """The stop reasons in this provider's fields. `choice` is the response, or the part of it to look in."""
        return []

    def has_stop_reason(self, value: Any) -> bool:
        """Whether this is one of the provider's own reasons, to the letter."""
        return isinstance(value, str) and any(value in each.split() for each in self.stop_reasons.values())

    def result(self, call: ToolCall, result: Result) -> Json:
        raise NotImplementedError

    def result_messages(self, results: list[Json]) -> list[Json]:
        """The messages that answer all the calls of one turn."""
        return results

    def text_message(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}

    def entries(self, message: Any) -> list[Json] | None:
        """A reply's message, given as plain data, as entries of a transcript. None if it is not in this shape."""
        if not is_message(message) or "parts" in message:
            return None
        entry = {"role": "assistant", **without(message, "tool_calls", "function_call", "invalid_tool_calls")}
        if listed := listed_calls(message):
            entry["tool_calls"] = listed
        return [entry] if any(entry.get(key) for key in ("content", "tool_calls", "refusal", "audio")) else []

    def needs_id(self, block: Json, call: ToolCall) -> bool:
        """Whether a result refers to this call by an id, which must then be unique."""
        return True

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        """Make a call in a transcript valid to send again: give it the call's name and id, and these arguments.

        Servers read those calls again, and one that is broken would fail every later request.
        """

    def sendable(self, entries: list[Json]) -> list[Json]:
        """The entries of one reply, without what the provider sends and will not take back."""
        return entries

    def call_in(self, holder: Any, identifier: Any, entry: Any = None) -> ToolCall:
        """The call whose name and arguments are in `holder`, which may sit inside an `entry` of a list of calls."""
        name = field(holder, "name")
        name = name if isinstance(name, str) else ""
        for key in _ARGUMENT_KEYS:
            if (arguments := field(holder, key)) is not None and not _is_empty(arguments):
                return ToolCall(self.name, name, arguments, identifier, source=holder)
        # No arguments were found. If they are under an unexpected key, the tool must not run on its defaults.
        # If the call has none of the usual keys, any other key is suspect. If it has an empty one, only a key with a
        # name such as `params` is.
        empty = field(holder, *_ARGUMENT_KEYS)
        strays = [key for key in _other_keys(holder, None) if empty is None or _LIKE_ARGUMENTS.search(key)]
        strays += [key for key in _other_keys(entry, holder) if _LIKE_ARGUMENTS.search(key)]
        problem = words.misplaced_arguments(strays[0]) if strays else None
        return ToolCall(self.name, name, empty, identifier, problem, source=holder)


class BlockProvider(Provider):
    """A provider whose messages are lists of blocks, and which wants all the results of a turn in one message."""

    role: ClassVar[str] = "assistant"
    blocks_key: ClassVar[str] = "content"

    def result_messages(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", self.blocks_key: results}] if results else []

    def entries(self, message: Any) -> list[Json] | None:
        if is_message(message) and message.keys() & {"content", "parts"} <= {self.blocks_key}:
            message = message.get(self.blocks_key)
        elif not is_items(message):
            return None
        return [{"role": self.role, self.blocks_key: message}] if message else []

    def sendable(self, entries: list[Json]) -> list[Json]:
        kept = []
        for entry in entries:
            blocks = blocks_of(entry)
            if filled := self.sendable_blocks(blocks):
                kept.append(entry if filled == blocks else {**entry, self.blocks_key: filled})
        return kept

    def sendable_blocks(self, blocks: list[Any]) -> list[Any]:
        """Anthropic and Bedrock reject blank text, and a message that ends in reasoning.

        Blank text between two blocks of reasoning stays, since their signatures hold only while they are apart.
        """
        kept: list[Any] = []
        blanks: list[Any] = []  # since the last block that was kept
        for block in blocks:
            if _is_blank(block):
                blanks.append(block)
                continue
            if kept and _is_reasoning(kept[-1]) and _is_reasoning(block):
                kept += [{**members(blank), "text": field(blank, "text") or " "} for blank in blanks]  # "" is rejected
            kept.append(block)
            blanks = []
        return without_last_reasoning(kept)


def portable_name(name: str) -> str:
    """A spelling of a tool's name that every provider allows. Where letters are lost, a checksum keeps names apart."""
    spelled = re.sub(r"^(?![A-Za-z_])", "_", re.sub(r"[^A-Za-z0-9_-]", "_", name))
    if len(spelled) <= 64 and name.isascii():
        return spelled
    return f"{spelled[:55]}_{zlib.crc32(name.encode(errors='replace')):08x}"


def own_keys(supplied: Any) -> Json:
    """What a definition has beside its name, description and schema. An SDK writes a key that is unset as null."""
    kept = without(supplied, "name", "description", "parameters", "input_schema", "inputSchema")
    return {key: value for key, value in kept.items() if value is not None}


def without_last_reasoning(blocks: list[Any]) -> list[Any]:
    """Reasoning that nothing follows is left when a model runs out of tokens while it thinks."""
    kept = list(blocks)
    while kept and (_is_reasoning(kept[-1]) or _is_blank(kept[-1])):
        kept.pop()
    return kept


def _is_reasoning(block: Any) -> bool:
    return field(block, "type") in _REASONING or field(block, "reasoningContent") is not None


def _other_keys(holder: Any, known: Any) -> list[str]:
    filled = (str(key) for key, value in members(holder).items() if value is not known and not _is_empty(value))
    return [key for key in filled if not _CALL_METADATA.fullmatch(key)]


def _is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return "".join(value.split(maxsplit=2)) in ("", "{}", "[]", "null")
    return value is None or (isinstance(value, (dict, list, Mapping)) and not value)


def _is_blank(block: Any) -> bool:
    text = block if isinstance(block, str) else field(block, "text")
    return isinstance(text, str) and not text.strip()
