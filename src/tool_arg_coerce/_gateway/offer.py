"""The tools that a request offers the model, and the terms on which they may be called."""

from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from typing import Any

from .._base.display import fold_name, shorten, show
from .._base.errors import SchemaError
from .._base.spelling import nearly_names_tool
from .._providers.wire import Json, as_list, blocks_of, field, members
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from .settings import Settings

_MAX_NAME = 256
_MAX_OUTLINED = 200
_nearly_names = lru_cache(maxsize=4096)(nearly_names_tool)


class Offer:
    """Plain data, so that a worker can be sent it.

    Attributes:
        schemas: By the tool's name. None if it has none, as with a provider's own tool, or has two.
        free_text: The names of OpenAI's custom tools, whose input is no arguments.
        chosen: The tools that `tool_choice` allows.
        reads_text: Whether text may hold calls. It is the answer if calls are ruled out, or JSON was asked for.
    """

    def __init__(self, request: Json) -> None:
        self.model = request.get("model")
        self.schemas: dict[str, Any] = {}
        self.free_text: set[str] = set()
        definitions = [each for each in _definitions(request) if isinstance(each, dict)]
        self.is_empty = not definitions
        for entry in definitions:
            holder = entry.get("function") or entry.get("custom") or entry
            if isinstance(holder, dict) and isinstance(name := holder.get("name"), str):
                schema = holder.get("parameters") or holder.get("input_schema")
                schema = schema or ({} if entry.get("type") == "function" else None)
                self.schemas[name] = schema if self.schemas.get(name, schema) == schema else None
                if holder is entry.get("custom"):
                    self.free_text.add(name)
        choice = request.get("tool_choice")
        self.chosen = set(_strings_under(choice, ("name",))) or set(self.schemas)
        self.is_single = request.get("parallel_tool_calls") is False or field(choice, "disable_parallel_tool_use")
        form = field(request, "response_format", "output_format") or field(request.get("output_config"), "format")
        self.reads_text = "none" not in (choice, field(choice, "type")) and field(form, "type") in (None, "text")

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
        options, schema = {**self.options, "strict": written is not None}, self._offer.schemas.get(name)
        self.unchecked[name] = "the request does not give it one schema"
        if schema is not None:
            try:
                tool = Tool({"type": "function", "function": {"name": name, "parameters": schema}}, options)
                del self.unchecked[name]
                return tool
            except SchemaError as error:
                self.unchecked[name] = f"its schema cannot be used ({shorten(str(error), 300)})"
        return Tool({"type": "object"}, options, name=name)


def strict_name_for(name: str, strict: Collection[str], offered: Collection[str]) -> str | None:
    """The `--strict` name that holds for a tool. One that no tool has holds for any that it nearly names.

    Clients prefix their tools' names, and a slip must not leave a tool lax.
    """
    exact = next((each for each in strict if fold_name(each) == fold_name(name)), None)
    near = (each for each in strict if each not in offered and _nearly_names(each, name[:_MAX_NAME]))
    return exact or next(near, None)


def tool_names_in(body: Any) -> set[str]:
    """The names in a request of any protocol that may be those of tools. A built-in tool's type is its name."""
    lists = (members(each).get(key) for each in _containers(body) for key in ("tools", "functions"))
    return {name for each in lists if isinstance(each, list) for name in _strings_under(each, ("name", "type"))}


def first_strict(names: Collection[str], strict: Collection[str]) -> str | None:
    return next((name for name in names if strict_name_for(name, strict, names)), None)


def _definitions(request: Json) -> Iterator[Any]:
    """Moonshot lets a message add tools, and Anthropic a block, which a summary of the conversation then carries."""
    yield from as_list(request.get("tools"))
    for message in as_list(request.get("messages")):
        if field(message, "role") not in ("user", "tool"):
            yield from as_list(field(message, "tools"))
            changes = (each for block in blocks_of(message) for each in as_list(field(block, "tool_changes") or block))
            yield from filter(None, (field(field(each, "tool"), "definition") for each in changes))


def _outlined(schema: Any) -> Tool:
    keys = list(members(field(schema, "properties")))[:_MAX_OUTLINED]
    return Tool({"type": "object", "properties": {key: {} for key in keys}})


def _strings_under(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    found = (members(each).get(key) for each in _containers(value) for key in keys)
    return (each for each in found if isinstance(each, str))


def _containers(value: Any) -> list[Any]:
    found = [value]
    for each in found:
        items = each.values() if isinstance(each, dict) else as_list(each) if isinstance(each, list) else ()
        found += [item for item in items if isinstance(item, dict | list)]
    return found
