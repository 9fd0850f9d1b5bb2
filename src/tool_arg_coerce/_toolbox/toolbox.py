"""`Toolbox` itself."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast, overload

from typing_extensions import Unpack

from .._base.display import show
from .._compiled.events import Reporter
from .._compiled.options import Options, check_options, merge_options
from .._decorator.coerced import DECLARED_ATTRIBUTE
from .._text import STRICT_ATTRIBUTE
from .dispatch import Dispatch
from .functions import discard
from .loop import Loop
from .outcomes import Outcome, RunResult
from .providers import check_provider, portable_name, write_definition, write_tools
from .tool import Tool
from .wire import Provider, read_call

Function = TypeVar("Function", bound=Callable[..., Any])
# Typed loosely, so that the lists may go straight to any SDK, each of which has its own types for them.
Model = Callable[[list[Any], list[Any]], Any]


class Toolbox:
    """Declares tools to a model, checks its calls, runs them and words the replies.

    The options are the defaults of every tool. A tool's own win, except that nothing loosens `strict`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        if "name" in options:
            raise TypeError("The option name belongs to one tool; pass it to add or tool")
        self._options = options
        self._reporter = Reporter(options)
        self._tools: dict[str, Tool] = {}  # by declared name, and by the spelling that every provider allows

    @overload
    def tool(
        self,
        function: Function,
        /,
        *,
        schema: Any = None,
        description: str | None = None,
        repairable: bool = True,
        **options: Unpack[Options],
    ) -> Function: ...
    @overload
    def tool(
        self, *, schema: Any = None, description: str | None = None, repairable: bool = True, **options: Unpack[Options]
    ) -> Callable[[Function], Function]: ...
    def tool(self, function: Any = None, /, **keywords: Any) -> Any:  # type: ignore[misc]
        """`add` as a decorator, bare or with options. The function itself comes back, unchanged."""

        def declare(function: Function) -> Function:
            tool = self._add(function, **keywords)
            if inspect.isfunction(function):
                if tool.strict:
                    earlier = {"strict": getattr(function, STRICT_ATTRIBUTE, False)}
                    setattr(function, STRICT_ATTRIBUTE, merge_options(earlier, {"strict": tool.strict})["strict"])
                redeclare = functools.partial(self._take_options, function, keywords)
                setattr(function, DECLARED_ATTRIBUTE, (*getattr(function, DECLARED_ATTRIBUTE, ()), redeclare))
            return function

        return declare if function is None else declare(function)

    def add(
        self,
        function: Callable[..., Any],
        /,
        *,
        schema: Any = None,
        description: str | None = None,
        repairable: bool = True,
        **options: Unpack[Options],
    ) -> None:
        """Declare a tool, under the function's name unless `name` is given.

        `schema` is advertised and enforced in place of the signature's, and `description` replaces the docstring. With
        `repairable=False`, a refused call ends a run. Raises `SchemaError` for a tool that no call could reach.
        """
        self._add(function, schema=schema, description=description, repairable=repairable, **options)

    def _add(
        self, function: Any, /, schema: Any = None, description: Any = None, repairable: Any = True, **options: Any
    ) -> Tool:
        if not callable(function):
            raise TypeError(f"A tool is a function, and its options go by keyword; got {show(function)}")
        if not isinstance(description, str | None) or not isinstance(repairable, bool):
            raise TypeError("description takes a string, and repairable a boolean")
        check_options(options)
        tool = Tool(function, self._options, cast(Options, options), schema, description, repairable)
        names = dict.fromkeys((tool.name, portable_name(tool.name)), tool)
        for name in names:
            if other := self._tools.get(name):
                clash = "" if other.name == tool.name else f", and some providers would see both as {show(name)}"
                raise ValueError(f"Cannot add {show(tool.name)}: the toolbox has {show(other.name)}{clash}")
        self._tools.update(names)
        return tool

    def definitions(self, provider: Provider) -> list[Any]:
        """What to send to a provider as its `tools`, as a fresh copy."""
        check_provider(provider)
        tools = dict.fromkeys(self._tools.values())
        written = [
            write_definition(provider, each.name, each.description, copy.deepcopy(each.schema)) for each in tools
        ]
        return write_tools(provider, written)

    def dispatch(self, call: Any, *, provider: Provider | None = None) -> Outcome:
        """Check one call and run its tool. No mistake of the model's, and no `Exception` of the tool's, is raised.

        The reply has the shape of the call's provider, or of `provider` if that is given.
        """
        return self._check(call, provider).run()

    async def adispatch(self, call: Any, *, provider: Provider | None = None) -> Outcome:
        """As `dispatch`. An async tool is awaited, and any other runs in a thread."""
        return await self._check(call, provider).arun()

    def run(
        self,
        model: Model,
        messages: str | Iterable[Any],
        *,
        provider: Provider,
        max_repair_attempts: int = 2,
        max_turns: int = 10,
    ) -> RunResult:
        """Call `model(messages, tools)` and dispatch its calls, until it answers or `RunResult.stop` says otherwise.

        `model` returns the provider's response or assistant message, or text. What it raises is not caught.
        """
        loop = Loop(self._tools, self._reporter, messages, provider, max_repair_attempts, max_turns)
        while loop.result is None:
            reply = model(list(loop.messages), self.definitions(provider))
            if inspect.isawaitable(reply):
                discard(reply)
                raise TypeError("The model is async; use arun")
            calls = loop.read(reply)
            loop.record(calls, [loop.dispatch(call) for call in calls])
        return loop.result

    async def arun(
        self,
        model: Model,
        messages: str | Iterable[Any],
        *,
        provider: Provider,
        max_repair_attempts: int = 2,
        max_turns: int = 10,
    ) -> RunResult:
        """As `run`, for a model that may be async. The async tools of one turn run at the same time."""
        loop = Loop(self._tools, self._reporter, messages, provider, max_repair_attempts, max_turns)
        while loop.result is None:
            reply = model(list(loop.messages), self.definitions(provider))
            calls = loop.read(await reply if inspect.isawaitable(reply) else reply)
            loop.record(calls, await loop.adispatch(calls))
        return loop.result

    def __repr__(self) -> str:
        return f"<Toolbox of {show([each.name for each in dict.fromkeys(self._tools.values())], 200)}>"

    def _take_options(self, function: Callable[..., Any], keywords: dict[str, Any], options: Options) -> None:
        """Declare a tool again, in its place, with the options of a `@coerced` that is written above `@box.tool`."""
        other = Toolbox(**self._options)
        other.add(function, **merge_options({key: each for key, each in options.items() if key != "name"}, keywords))
        self._tools.update(other._tools)

    def _check(self, call: Any, provider: Provider | None) -> Dispatch:
        found = read_call(call)
        if found is None:
            raise TypeError(
                f"dispatch takes one tool call, as a provider or parse_tool_call gives it, not {show(call)}"
            )
        if provider is not None:
            check_provider(provider)
            found = found._replace(provider=provider)
        return Dispatch(found, self._tools, self._reporter)
