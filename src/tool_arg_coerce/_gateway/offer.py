"""The tools that a request offers the model, and the terms on which they may be called."""

import json
import marshal
import re
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

from .._base.display import fold_name, shorten, show
from .._base.errors import SchemaError
from .._base.spelling import ends_in, nearly_names_tool
from .._providers.wire import Json, as_list, blocks_of, field, members, without
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from .settings import Settings

_MAX_NAME = 256
_MAX_OUTLINED = 200
# The fields with which vLLM, SGLang and llama.cpp are asked for an answer in a fixed form.
_FORM_KEYS = ("structured_outputs", "guided_json", "guided_grammar", "guided_regex", "json_schema", "grammar", "regex")
_WHAT_IS_READ = "only the `tools` of OpenAI's Chat Completions and of Anthropic's Messages are read"
_TOOL_KEY = re.compile(r"tools|functions|allowed_tools", re.IGNORECASE)
_nearly_names = lru_cache(maxsize=4096)(nearly_names_tool)


class Unread(NamedTuple):
    """A request whose calls cannot be checked."""

    reason: str
    is_refused: bool


class Offer:
    """Plain data, so that a worker can be sent it.

    Attributes:
        schemas: By the tool's name, and marshalled, since pickle fails on a deep one. None if the tool has no schema,
            as with a provider's own tool, or has two.
        free_text: The names of OpenAI's custom tools, whose input is no arguments.
        chosen: The tools that `tool_choice` allows.
        reads_text: Whether text may hold calls. It is the answer if calls are ruled out, or JSON was asked for.
    """

    def __init__(self, request: Json) -> None:
        self.model = model if isinstance(model := request.get("model"), str) else None
        self.has_one_choice = request.get("n") in (None, 1)
        self.free_text: set[str] = set()
        self.has_toolset = False
        schemas: Json = {}
        for entry in (each for each in _definitions(request) if isinstance(each, dict)):
            holder = entry if "name" in entry else entry.get("function") or entry.get("custom")
            if not (isinstance(holder, dict) and isinstance(name := holder.get("name"), str)):
                self.has_toolset |= "toolset" in str(entry.get("type"))
                continue
            schema = holder.get("parameters") or holder.get("input_schema")
            schema = schema or ({} if entry.get("type") == "function" else None)
            schemas[name] = schema if schemas.get(name, schema) == schema else None
            if holder is entry.get("custom"):
                self.free_text.add(name)
        self.schemas = {name: None if each is None else marshal.dumps(each) for name, each in schemas.items()}
        choice = request.get("tool_choice")
        self.chosen = set() if "none" in (choice, field(choice, "type")) else _names_in(choice, "name") or set(schemas)
        self.is_single = request.get("parallel_tool_calls") is False or bool(field(choice, "disable_parallel_tool_use"))
        form = field(request, "response_format", "output_format") or field(request.get("output_config"), "format")
        is_formed = field(form, "type") not in (None, "text") or any(map(request.get, _FORM_KEYS))
        self.reads_text = bool(self.chosen) and not is_formed

    def outline(self) -> ToolSet:
        """The tools with only the names of their parameters. That shows where a call begins, and is never slow."""
        tools = ToolSet()
        tools.add_later({name: partial(_outlined, schema) for name, schema in self.schemas.items()})
        return tools


class OfferedTools(ToolSet):
    """A tool is compiled once a reply names it. One that cannot be takes any object, and is noted in `unchecked`."""

    def __init__(self, offer: Offer, settings: Settings, model: Any) -> None:
        labels = {"model": model} if isinstance(model, str) else {}
        super().__init__({**settings.options, "labels": {**labels, **(settings.options.get("labels") or {})}})
        self._offer, self._strict = offer, settings.strict
        self.unchecked: dict[str, str] = {}  # the reason, by the tool's name
        self.warnings: list[str] = []
        self.admit(offer.schemas)

    def admit(self, names: Collection[str]) -> None:
        self.add_later({name: partial(self._compile, name) for name in names})

    def is_strict(self, name: str) -> bool:
        return strict_name_for(name, self._strict, self._offer.schemas) is not None

    def _compile(self, name: str) -> Tool:
        written = strict_name_for(name, self._strict, self._offer.schemas)
        if written and fold_name(written) != fold_name(name):
            self.warnings.append(f"{show(name)} is strict, since --strict {show(written)} nearly names it")
        marshalled = self._offer.schemas.get(name)
        schema = None if marshalled is None else marshal.loads(marshalled)
        options = {**self.options, "strict": written is not None or self._has_strict_parameter(name, schema)}
        self.unchecked[name] = "the request does not give it one schema"
        if schema is not None:
            try:
                tool = Tool({"type": "function", "function": {"name": name, "parameters": schema}}, options)
                del self.unchecked[name]
                return tool
            except SchemaError as error:
                self.unchecked[name] = f"its schema cannot be used ({shorten(str(error), 300)})"
        return Tool({"type": "object"}, options, name=name)

    def _has_strict_parameter(self, name: str, schema: Any) -> bool:
        """Whether a `--strict` name that fits no tool is one of this tool's parameters, as it would be in Python."""
        offered, is_meant = self._offer.schemas, False
        for written in self._strict:
            if written in offered or any(strict_name_for(each, [written], offered) for each in offered):
                continue
            if written.rpartition(".")[2] in members(field(schema, "properties")):
                self.warnings.append(f"{show(name)} is strict, since --strict {show(written)} names its parameter")
                is_meant = True
            else:
                self.warnings.append(f"--strict {show(written)} names no tool of a request")
        return is_meant


def strict_name_for(name: str, strict: Collection[str], offered: Collection[str]) -> str | None:
    """The `--strict` name that makes a tool strict.

    The tool may have a server's name before its own, since clients add one. A similar name counts too, so that a slip
    cannot leave a tool lax. It does not count if another tool has the very name.
    """
    name = name[-_MAX_NAME:]
    exact = (each for each in strict if fold_name(each) == fold_name(name))
    near = (each for each in strict if ends_in(name, each) or (each not in offered and _nearly_names(each, name)))
    return next(exact, None) or next(near, None)


def read_request(body: bytes, is_read: bool, strict: Collection[str]) -> Offer | Unread | None:
    """`is_read` says whether its path is of a protocol that we read. None if it has no tools."""
    try:
        request = json.loads(body)
        if is_read and isinstance(request, dict):
            if (offer := Offer(request)).schemas or offer.has_toolset:
                return offer
            request = without(request, "messages")
    except (ValueError, RecursionError):
        return Unread("the request may have tools, and is compressed or is not JSON", is_refused=bool(strict))
    holders = (each for each in _containers(request) if isinstance(each, dict))
    lists = [tools for each in holders for key, tools in each.items() if _TOOL_KEY.fullmatch(key)]
    names = _names_in(lists, "name", "type")  # A built-in tool's type is its name.
    names.update(each for tools in lists if isinstance(tools, list) for each in tools if isinstance(each, str))
    if name := next((each for each in names if strict_name_for(each, strict, names)), None):
        return Unread(f"{show(name)} is strict, and {_WHAT_IS_READ}", is_refused=True)
    return Unread(_WHAT_IS_READ, is_refused=False) if names else None


def _definitions(request: Json) -> Iterator[Any]:
    """Moonshot lets a message add tools, and Anthropic a block, which a summary of the conversation then carries."""
    yield from as_list(request.get("tools"))
    for message in as_list(request.get("messages")):
        if field(message, "role") in ("system", "developer", "assistant"):
            yield from as_list(field(message, "tools"))
            changes = (each for block in blocks_of(message) for each in as_list(field(block, "tool_changes") or block))
            yield from filter(None, (field(field(each, "tool"), "definition") for each in changes))


def _outlined(schema: bytes | None) -> Tool:
    keys = list(members(field(schema and marshal.loads(schema), "properties")))[:_MAX_OUTLINED]
    return Tool({"type": "object", "properties": {key: {} for key in keys}})


def _names_in(value: Any, *keys: str) -> set[str]:
    found = (each.get(key) for each in _containers(value) if isinstance(each, dict) for key in keys)
    return {each for each in found if isinstance(each, str)}


def _containers(value: Any) -> list[Any]:
    found = [value]
    for each in found:
        items = each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
        found += [item for item in items if isinstance(item, dict | list)]
    return found
