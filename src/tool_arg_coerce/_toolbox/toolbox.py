"""`Toolbox` itself."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from typing_extensions import Unpack

from .._base.display import show
from .._base.errors import SchemaError
from .._calls.check import CheckedCall
from .._options import Options, strictness, unknown_name
from .._providers import portable_name
from .._providers.constrained import Constrained
from .._providers.registry import ProviderName, provider_named
from .._providers.replies import read_call
from .._python.callables import mark_declared
from .declared import Declaration, Declarations, discard
from .dispatch import Dispatch
from .outcomes import Outcome, RunResult, Turn
from .turns import Approver, Conversation, Responder

Function = TypeVar("Function", bound=Callable[..., Any])
# Typed loosely, so that the lists may go straight to any SDK, each of which has its own types for them.
Model = Callable[[list[Any], list[Any]], Any]
Context = Mapping[str, Any]


class Toolbox:
    """Declares tools to a model, checks its calls, runs them and words the replies.

    Declare tools with `tool` or `add`. Then `run` does a conversation, `respond` one turn, and `dispatch` one call.

    Args:
        **options: The `Options` of every tool, such as `strict`, `fields` and `on_call`. The options of a `@coerced`
            function override these, and those given to `add` override both. But hooks, labels and rules add up, and
            nothing loosens `strict`.

    A parameter that `strict`, `fields`, `defaults` or `rename` names is looked for in every tool. If none has it, a
    call to a tool with a similar parameter raises ValueError, before any tool of the turn runs. A name that is like no
    parameter gets one warning in the log, since its tool may be added later.

    Raises:
        TypeError, ValueError: An option is unknown, or cannot take its value.

    >>> box = Toolbox()
    >>> @box.tool
    ... def multiply(a: int, b: int) -> int:
    ...     return a * b
    >>> box.dispatch({"name": "multiply", "args": {"a": "6", "b": 7}}).message
    {'role': 'tool', 'name': 'multiply', 'content': '42'}
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._tools = Declarations(options)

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
        """`add` as a decorator, with the same keywords and errors. It returns the function itself, unchanged.

        Put other decorators below it, or the toolbox bypasses them. With `@coerced` below it, a call is still checked
        and counted once. Above it, `@coerced` with options raises TypeError, since the toolbox would not see them.

        A decorator between this one and `@coerced` sees each argument as it was before its validators. What it changes
        or adds is checked as in a direct call. If that converts a value, the hooks get a second event.
        """

        def declare(function: Function) -> Function:
            self._add(Declaration(function, self._tools.options, **keywords), is_decorated=True)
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
        """Declare a tool: a function, a bound method, a `partial`, a callable object or a class, sync or async.

        If a provider forbids the tool's name, it is shown another spelling, such as `files_read` for `files.read`.
        Either spelling finds the tool.

        With `schema`, the schema converts a call, and the annotations check the result and convert nothing:

        - If the schema takes an integer or a string and the type is `int`, then "5" is refused.
        - A null that the schema takes, and the annotation does not, means "not given".
        - A strict type anywhere in a parameter makes that whole parameter strict.
        - Of a field's several aliases, only those in the schema are taken. `**kwargs` gets all that the schema allows.
        - These raise SchemaError: a before, wrap or plain validator; a model with its own `__init__`; any validator, if
          the schema is a model that has some too; options in `Coerce(...)`; a type that no value of the schema fits;
          and a path in `fields` that the schema lacks.

        Args:
            function: The tool. Its name, docstring and signature are used unless the other arguments replace them. A
                Google, NumPy or Sphinx docstring also describes the parameters, unless a `Field` does.
            schema: A JSON Schema, a provider's definition, a flat map or a model. It is advertised in place of the
                signature, and a call must pass both.
            description: What the model is told, in place of the docstring.
            repairable: With False, a refusal tells the model not to try again, and ends a run.
            **options: `name`, `strict`, `fields` and the other `Options`, on top of the toolbox's.

        Raises:
            SchemaError: No call could reach the function, or a type or the schema cannot be used. Or the function is
                under `@validate_call`, which would run its validators a second time.
            TypeError: `function` is not callable, or a keyword is unknown or of the wrong type.
            ValueError: The name is taken, or an option names a parameter that the tool lacks.
        """
        self._add(Declaration(function, self._tools.options, schema, description, repairable, **options))

    def remove(self, name: str) -> None:
        """Take out the tool with this name. A call to it is then refused. Raises KeyError if there is none."""
        found = self._tools.name_for(name)
        if found is None:
            raise KeyError(unknown_name("tool", name, self._tools.names))
        self._tools.remove(found)

    def definitions(self, provider: ProviderName, *, constrained: bool = False) -> list[Any]:
        """What to send to a provider as its `tools`, as a fresh copy.

        A schema is rewritten where the provider would reject it. Calls are still checked against all of the original.

        - Every array gets `items`. Except for MCP, a union or a reference at the root becomes one object.
        - Dialects such as `"type": "dict"` or `nullable` become standard JSON Schema, unless there is a `$schema`.
        - For OpenAI, a pattern that Python's `re` cannot compile moves into the description.
        - For Anthropic, a parameter's name must match `[a-zA-Z0-9_.-]{1,64}`. Claude on Bedrock demands that too, but
          it is not checked there.
        - For Ollama, references are written out, and the keywords that its client drops are repeated in the
          description. For a recursive schema pass "openai", whose shapes Ollama's client also takes.
        - A definition that you supplied keeps keys such as `strict` and `cache_control`, for its own provider.

        Args:
            provider: "openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama", "mcp" or "text".
            constrained: Write the form that OpenAI, Anthropic and Bedrock call strict, in which the provider holds the
                model to the schema. Keywords that this form lacks move into descriptions. From then on, that provider's
                null for an optional key is read as "not given".

        Raises:
            SchemaError: A tool's schema has no form that the provider takes. The message names the tool.
            ValueError: The provider is unknown, or has no constrained form.
        """
        api, written = provider_named(provider), []
        if constrained and api.grammar is None:
            raise ValueError(f"constrained=True is for OpenAI, Anthropic and Bedrock, and not for {api.name}")
        forms: dict[Declaration, Constrained] = {}
        for tool in self._tools.declarations():
            try:
                if constrained and api.grammar:
                    forms[tool] = tool.constrained.get(api.name) or Constrained(tool.shown, api.grammar)
                written.append(tool.definition(api, forms.get(tool)))
            except SchemaError as error:
                kind = "constrained definition" if constrained else "definition"
                raise SchemaError(f"The tool {show(tool.name)} can have no {kind} for {api.name}: {error}") from None
        for tool, form in forms.items():  # only once every tool has a definition, since otherwise none is sent
            tool.constrained[api.name] = form
        return api.tools(written)

    def check(self, call: Any, *, provider: ProviderName | None = None) -> CheckedCall:
        """Check one call and tell the hooks, without running it. Pass the result to `dispatch` to run it.

        It is not checked or counted again there. To change an argument, dispatch a new call.

        Args:
            call: One tool call in any provider's shape, as a dict or an SDK's object.
            provider: Whose shape the reply will have, if not that of the call.

        Raises:
            TypeError: `call` is no call. A call that is refused raises nothing; see `CheckedCall.refused`.
            ValueError: The provider is unknown.

        >>> box = Toolbox()
        >>> @box.tool
        ... def refund(order: int):
        ...     return f"refunded {order}"
        >>> checked = box.check({"name": "refund", "args": {"order": "7"}})
        >>> checked.tool, checked.args, checked.refused
        ('refund', {'order': 7}, False)
        >>> box.dispatch(checked).value
        'refunded 7'
        """
        return CheckedCall(self._dispatch_of(call, provider).fork())

    def dispatch(self, call: Any, *, provider: ProviderName | None = None, context: Context | None = None) -> Outcome:
        """Check one call and run its tool. The model's mistakes and the tool's exceptions are returned, not raised.

        One call does not show that its reply was cut off. If you have the whole response, use `respond`.

            provider          The call                                  `Outcome.message`
            openai, ollama    an entry of `tool_calls`                  a `tool` message
            openai-responses  a `function_call` item                    a `function_call_output` item
            anthropic         a `tool_use` block                        a `tool_result` block
            gemini            a part or a `FunctionCall`                a `functionResponse` part
            bedrock           a `toolUse` block                         a `toolResult` block
            mcp               a `tools/call` request, or its `params`   the call's result
            text              `{"name": ..., "args": ...}`              a `tool` message with a `name`

        The toolbox does not check the values in `context`, log them, or show them to the model or the approver.

        - A parameter that a `partial` has bound is filled by neither the model nor the context.
        - The same holds for a `SkipJsonSchema` field inside an argument.
        - A `@coerced` function does check the value of a parameter that only your `schema` leaves out.
        - A tool that is a pydantic class validates its context. If it needs any, its validators run only when the tool
          does, and what they raise is the tool's error and no refusal.

        Args:
            call: One tool call in any provider's shape, as a dict or an SDK's object; or what `check` returned.
            provider: Whose shape the reply has, if not that of the call.
            context: Values, by name, for the parameters that a model cannot send.

        Raises:
            TypeError: `call` is no call; or the context lacks a value that the tool needs, or has one that the model
                chooses, even under an alias.
            ValueError: The provider is unknown, or `call` was checked for a tool that this toolbox does not have.
        """
        context = _checked_context(context)
        return self._dispatch_of(call, provider).run(context)

    async def adispatch(
        self, call: Any, *, provider: ProviderName | None = None, context: Context | None = None
    ) -> Outcome:
        """`dispatch`, with its arguments and errors. An async tool is awaited, and any other runs in a thread."""
        context = _checked_context(context)
        return await self._dispatch_of(call, provider).arun(context)

    def respond(
        self, response: Any, *, provider: ProviderName, approve: Approver | None = None, context: Context | None = None
    ) -> Turn:
        """Do one turn of your own loop: check the calls of a reply, run them, and write the messages to append.

        Nothing is remembered between turns. A call that comes again is treated as new, even if it was denied.

        A reply that ends in a call, at one of your stop strings, may have been cut there, so its calls are refused.
        That does not hold for a string that ends a whole call or turn, such as `</tool_call>`, or for a token's id. Nor
        does it for a call that is written as text, so ReAct may stop at "Observation:".

        The calls before Anthropic's last `fallback` block get no result. They are left out of `Turn.messages`, and so
        is the thinking of the model that declined. Its text stays, and is part of the answer.

        Args:
            response: The provider's whole response. An assistant message or text will do, but has no stop reason, and
                so a call that was cut off may run.
            provider: Whose shapes the response and the messages have. Any that `definitions` takes, except "mcp".
            approve: Is given the `CheckedCall` of each call that would run, and may be async. Only True runs the call.
                Anything else denies it, and a string goes to the model as the reason. What it raises is not caught,
                and no call of the reply has then run.
            context: Values, by name, for the parameters that a model cannot send.

        Raises:
            TypeError: `response` is no response, or the context does not fit a called tool, as in `dispatch`.
            ValueError: The provider is unknown, or a call is in another provider's shape.
            RuntimeError: `approve` is async and an event loop is running. Use `arespond` there.

        >>> box = Toolbox()
        >>> box.add(lambda path: "deleted", name="delete")
        >>> use = {"type": "tool_use", "id": "t1", "name": "delete", "input": {"path": "/data"}}
        >>> response = {"role": "assistant", "content": [use], "stop_reason": "tool_use"}
        >>> turn = box.respond(response, provider="anthropic", approve=lambda call: call.args["path"] != "/data")
        >>> turn.outcomes[0].denied, [message["role"] for message in turn.messages]
        (True, ['assistant', 'user'])
        """
        return Responder(self._tools, provider, approve, _checked_context(context)).respond(response)

    async def arespond(
        self, response: Any, *, provider: ProviderName, approve: Approver | None = None, context: Context | None = None
    ) -> Turn:
        """`respond`, with its arguments and errors. Async tools overlap, and the others run in a thread, one by one."""
        return await Responder(self._tools, provider, approve, _checked_context(context)).arespond(response)

    def run(
        self,
        model: Model,
        messages: str | Iterable[Any],
        *,
        provider: ProviderName,
        approve: Approver | None = None,
        context: Context | None = None,
        constrained: bool = False,
        max_repair_attempts: int = 2,
        max_turns: int = 10,
    ) -> RunResult:
        """Call the model and `respond` to it, until it answers or `RunResult.stop` says otherwise.

        If the model's next try repeats calls that ran beside a refused or denied one, it gets their earlier results.
        Two calls are the same if they have the same tool, and the same JSON after coercion. Anthropic's `pause_turn`
        and `compaction` are resumed.

        Args:
            model: Is called as `model(messages, tools)`, and returns what `respond` takes.
            messages: The conversation so far, which is not changed, or the user's text.
            provider: As for `respond`.
            approve: As for `respond`. If a denied call comes again, the run ends without asking about it.
            context: As for `respond`.
            constrained: As for `definitions`.
            max_repair_attempts: How many turns in a row the model gets to correct a refused call. Denials and a
                tool's exceptions do not count.
            max_turns: How many times the model may be called.

        Raises:
            TypeError: `model` is async, and needs `arun`.
            ValueError: A limit is no whole number, or is too small.
            Exception: Whatever `model`, `respond` or `definitions` raises. Its `toolbox_messages` attribute then has
                the conversation up to the last whole turn, ready to be passed as `messages` again.

        >>> box = Toolbox()
        >>> @box.tool
        ... def multiply(a: int, b: int) -> int:
        ...     return a * b
        >>> replies = iter(['multiply(a="six", b=7)', "multiply(a=6, b=7)", "It is 42."])
        >>> run = box.run(lambda messages, tools: next(replies), "What is 6 times 7?", provider="text")
        >>> run.answer, [outcome.ok for outcome in run.outcomes]
        ('It is 42.', [False, True])
        """
        responder = Responder(self._tools, provider, approve, _checked_context(context))
        run = Conversation(responder.provider, messages, max_repair_attempts, max_turns)
        with run:
            while run.result is None:
                response = model(list(run.messages), self.definitions(provider, constrained=constrained))
                if inspect.isawaitable(response):
                    discard(response)
                    raise TypeError("The model is async; use arun")
                run.record(responder.respond(response, len(run.messages)))
        return run.result

    async def arun(
        self,
        model: Model,
        messages: str | Iterable[Any],
        *,
        provider: ProviderName,
        approve: Approver | None = None,
        context: Context | None = None,
        constrained: bool = False,
        max_repair_attempts: int = 2,
        max_turns: int = 10,
    ) -> RunResult:
        """`run`, with its arguments and errors. `model` may be async, and the tools run as in `arespond`."""
        responder = Responder(self._tools, provider, approve, _checked_context(context))
        run = Conversation(responder.provider, messages, max_repair_attempts, max_turns)
        with run:
            while run.result is None:
                response = model(list(run.messages), self.definitions(provider, constrained=constrained))
                response = await response if inspect.isawaitable(response) else response
                run.record(await responder.arespond(response, len(run.messages)))
        return run.result

    def __repr__(self) -> str:
        return f"<Toolbox of {show(self._tools.names, 200)}>"

    def _add(self, tool: Declaration, is_decorated: bool = False) -> None:
        spelling = portable_name(tool.name)
        if other := self._tools.declaration(tool.name) or self._tools.declaration(spelling):
            clash = "" if other.name == tool.name else f", and some providers would see both as {show(spelling)}"
            raise ValueError(f"Cannot add {show(tool.name)}: the toolbox has {show(other.name)}{clash}")
        self._tools.declare(tool)
        mark_declared(tool.function, strictness(tool.tool.options), is_decorated)

    def _dispatch_of(self, call: Any, provider: ProviderName | None) -> Dispatch:
        """The call, checked now unless it has been already."""
        shape = None if provider is None else provider_named(provider).name
        if isinstance(call, CheckedCall):
            if not isinstance(call._check, Dispatch) or not call._check.has_tool_in(self._tools):
                raise ValueError(f"The call was checked for a tool {show(call.tool)} that this toolbox does not have")
            dispatch = call._check.fork()
            dispatch.call = dispatch.call._replace(provider=shape or dispatch.call.provider)
        elif found := read_call(call):
            dispatch = Dispatch(found._replace(provider=shape) if shape else found, self._tools)
            dispatch.check()
        else:
            raise TypeError(f"Expected one tool call, as a provider or parse_tool_call gives it, not {show(call)}")
        return dispatch


def _checked_context(context: Context | None) -> Context:
    if context is not None and not isinstance(context, Mapping):  # Its values may be secret, and are not shown.
        raise TypeError(f"context takes a mapping of parameters' names to values, not {type(context).__name__}")
    return {} if context is None else context
