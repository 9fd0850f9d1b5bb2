"""The `tools` argument of the text parser and of `coerce_calls`, as a `ToolSet`."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .._api import Coercer
from .._base.display import EACH, Path, show
from .._base.errors import SchemaError
from .._base.records import Coercion, Problem
from .._base.spelling import has_at_most_a_typo
from .._events import Reporter
from .._options import check_names, hooks_of, merge_options, option_names, strict_names
from .._python.callables import name_of, unwrap
from .._schema.dialects import is_type_name
from .._schema.targets import Purpose, read_definition, without_sdk_class
from .._tool.tool import Tool
from .._tool.toolset import ToolSet

GivenTools = Mapping[str, Any] | Iterable[Any] | None

# A provider's built-in tool has a name and no schema. What its calls hold is the provider's affair.
_ANY_OBJECT = {"type": "object"}
# Stands for a custom tool of OpenAI's, whose input is text and no arguments.
_FREE_TEXT = {"type": "object"}


class GivenToolSet(ToolSet):
    """A tool is compiled only once a reply names it.

    `is_last_check` says that the arguments go straight to a tool, and not through a toolbox or a `Coercer` first.
    """

    def __init__(self, tools: GivenTools, options: Mapping[str, Any], is_last_check: bool = False) -> None:
        super().__init__({**options, "name": None} if "name" in options else options)
        self._is_last_check = is_last_check
        self._targets: dict[str, Any] = {}
        self._own_hooks: dict[str, Sequence[Any]] = {}
        if tools is None:
            return
        compilers = {}
        for name, target in _named(tools):
            if name in self._targets:
                raise ValueError(f"Two tools are named {show(name)}")
            own: Mapping[str, Any] = {}
            if isinstance(target, Coercer):
                target, own = target._target, target._options
            self._targets[name] = target
            compilers[name] = partial(self._compile, name, target, own)
        self.add_later(compilers)
        self._require_strict_names()

    def takes_free_text(self, name: str) -> bool:
        return self._targets.get(name) is _FREE_TEXT

    def builds_itself(self, name: str) -> bool:
        """Whether the tool is a function that validates what it is given, and so must be given plain JSON."""
        unwrapped = unwrap(self._targets[name])
        return bool(unwrapped.coerced) or unwrapped.has_validate_call

    def tell_own_hooks(self, name: str, tool: Tool, records: Sequence[Coercion], problems: Sequence[Problem]) -> None:
        """A tool's own hooks hear of its calls when it runs, and by then nothing is left to convert or refuse."""
        unaware = [hook for hook in self._own_hooks.get(name, ()) if hook not in tool.reporter.hooks]
        if unaware and (records or problems):
            Reporter({"on_call": unaware, "labels": tool.reporter.labels}).report(name, records, problems)

    def _compile(self, name: str, target: Any, own: Mapping[str, Any]) -> Tool:
        """`own` has the options of the `Coercer` that the tool was given as, if any."""
        hooks = own.get("on_call") if self._is_last_check else None
        purpose: Purpose = "arguments"
        if callable(target):
            unwrapped = unwrap(target)
            own = merge_options(unwrapped.options, own)
            # What `@box.tool` declared strict must not be converted here, before the toolbox can refuse it.
            for marker in unwrapped.markers:
                if marker.declared_strict:
                    own = merge_options(own, {"strict": marker.declared_strict})
            if self._is_last_check and not isinstance(target, type):
                purpose = "call"
        self._own_hooks[name] = hooks_of(own)
        tool = Tool(target, {**own, "name": name, "on_call": hooks}, shared=self.options, purpose=purpose)
        for each in option_names(self.options):
            if each.option in ("rename", "defaults") and not any(map(tool.top.has, each.paths)):
                close = next((path for path in tool.top.paths() if has_at_most_a_typo(each.text, path)), None)
                if close and not any(self._any_has(path, but=name) for path in each.paths):
                    raise ValueError(f"{each.unknown}; did you mean {show(close)}?")
        return tool

    def _require_strict_names(self) -> None:
        """A parameter or a field that `strict` or `fields` names must be in one of the tools."""
        for name in strict_names(self.options) & self._targets.keys():
            if not self._any_has((name,)):
                raise ValueError(
                    f"The option strict names parameters. For the tool {show(name)}, list Coercer(tool, strict=True)"
                )
        check_names(self.options, self._any_has, (path for tool in self for path in tool.top.paths()))

    def _any_has(self, path: Path, but: str | None = None) -> bool:
        """Compiles tools only if none has the field in plain sight, as when it is behind a `$ref`."""
        targets = [target for name, target in self._targets.items() if name != but]
        return any(_plainly_has(each, path) for each in targets) or any(Tool(each).top.has(path) for each in targets)


def _plainly_has(target: Any, path: Path) -> bool:
    if callable(target):
        with suppress(TypeError, ValueError):  # A built-in function has no signature.
            return len(path) == 1 and path[0] in inspect.signature(target).parameters
        return False
    data = without_sdk_class(target)
    schema = definition.schema if (definition := read_definition(data)) else data
    for step in path:
        holder = schema if step == EACH or not isinstance(schema, Mapping) else schema.get("properties", schema)
        schema = holder.get("items" if step == EACH else step) if isinstance(holder, Mapping) else None
    return schema is not None


def _named(tools: Mapping[str, Any] | Iterable[Any]) -> Iterator[tuple[str, Any]]:
    is_mapping = isinstance(tools, Mapping)
    if isinstance(tools, Mapping) and all(
        isinstance(k, str) and not isinstance(v, str | list) for k, v in tools.items()
    ):
        yield from tools.items()
        return
    if is_mapping or isinstance(tools, str | bytes) or not isinstance(tools, Iterable):
        raise TypeError("tools must map names to targets, or be a list of functions or tool definitions")
    for tool in map(without_sdk_class, tools):
        keys = {key: each for key, each in tool.items() if each is not None} if isinstance(tool, Mapping) else {}
        if group := keys.get("functionDeclarations", keys.get("function_declarations")):
            yield from _named(group)
        elif keys.get("type") == "namespace":
            yield from ((f"{keys['name']}.{name}", each) for name, each in _named(keys["tools"]))
        elif name := _name_of(tool):
            yield name, tool
        elif not _is_built_in(keys):
            raise SchemaError(
                f"A listed tool must have a name and be a definition or a function, unlike {show(tool)}; "
                "map names to schemas instead"
            )
        elif isinstance(name := keys.get("custom", keys).get("name"), str):
            yield name, _FREE_TEXT if keys.get("type") == "custom" else _ANY_OBJECT


def _name_of(tool: Any) -> str | None:
    if isinstance(tool, Coercer):
        return tool._tool.name
    if callable(tool):
        return unwrap(tool).options.get("name") or name_of(tool)
    definition = read_definition(dict(tool) if isinstance(tool, Mapping) else tool)
    return definition.name if definition else None


def _is_built_in(entry: Mapping[str, Any]) -> bool:
    """Such as `{"type": "web_search"}`, Gemini's `{"google_search": {}}`, or a cache point among Bedrock's tools."""
    if isinstance(kind := entry.get("type"), str):
        return kind != "function" and not is_type_name(kind)
    settings = (each for key, each in entry.items() if key != "properties" and isinstance(each, Mapping))
    return sum("properties" not in each and not is_type_name(each.get("type")) for each in settings) == len(entry) > 0
