"""The state of one run. It never calls the model, so `run` and `arun` share all of it."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from .._base.display import show
from .._base.errors import CoercionError
from .._base.limits import TooDeep
from .._base.records import Problem
from .._base.values import json_key
from .._base.wording import dispatch as words
from .._compiled.events import Reporter
from .dispatch import Dispatch
from .outcomes import Outcome, RunResult, Stop
from .providers import Json, check_provider, name_for, write_result, write_results, write_text
from .tool import Tool
from .transcript import decoded, entries_of, make_sendable, text_of, with_distinct_ids, without_blank_text
from .wire import Provider, ToolCall, open_response, read_calls, stop_reason

_DROPPED_CALL = ("MALFORMED_FUNCTION_CALL", "malformed_tool_use")
_ALIKE = {"openai", "ollama"}  # gateways mix the two shapes


class Loop:
    """Each turn is `read`, then `dispatch` or `adispatch` for each call, then `record`."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        reporter: Reporter,
        messages: str | Iterable[Any],
        provider: Provider,
        max_repair_attempts: int,
        max_turns: int,
    ) -> None:
        check_provider(provider)
        if provider == "mcp":
            raise ValueError("MCP has no conversation to run; use dispatch")
        for name, count, least in (("max_repair_attempts", max_repair_attempts, 0), ("max_turns", max_turns, 1)):
            if type(count) is not int or count < least:
                raise ValueError(f"{name} takes a whole number of at least {least}, not {show(count)}")
        if isinstance(messages, Mapping):
            raise TypeError("messages takes a list of messages, or the user's text")
        self.messages = [write_text(provider, "user", messages)] if isinstance(messages, str) else list(messages)
        self.result: RunResult | None = None
        self._tools, self._reporter, self._provider = tools, reporter, provider
        self._max_repairs, self._turns_left = max_repair_attempts, max_turns
        self._outcomes: list[Outcome] = []
        self._refused_turns = 0  # in a row
        self._refused: set[Hashable] = set()
        # The calls that succeeded beside a refused one. A model often sends them again with its repair.
        self._done: list[tuple[Hashable, Outcome]] = []
        self._turn = _Turn([])

    def read(self, reply: Any) -> list[ToolCall]:
        """Take in the model's reply, and return the calls to dispatch."""
        if reply is None:
            raise TypeError("The model returned None; it must return a response, an assistant message or text")
        message, is_cut = open_response(reply)
        calls = read_calls(reply)
        for call in calls:
            if call.provider != self._provider and not {call.provider, self._provider} <= _ALIKE:
                raise ValueError(
                    f"The model sent a call in the shape of {call.provider}, but provider is {self._provider}"
                )
        self._turn = turn = _Turn(entries_of(self._provider, message))
        turn.is_paused = stop_reason(reply) == "pause_turn"
        if self._provider == "text":
            return [call._replace(is_cut=is_cut) for call in self._read_text(text_of(turn.entries))]
        if not calls and stop_reason(reply) in _DROPPED_CALL:
            error = CoercionError([words.dropped_call()])
            self._refuse_reply(error, error.problems, write_text(self._provider, "user", error.feedback()))
        calls = with_distinct_ids(self._provider, turn.entries, calls, len(self.messages))
        return [call._replace(provider=self._provider) if call.id else call for call in calls]

    def dispatch(self, call: ToolCall) -> Outcome:
        dispatch, key = self._check(call)
        return self._note(key, self._replay(dispatch, key) or dispatch.run())

    async def adispatch(self, calls: list[ToolCall]) -> list[Outcome]:
        """Async tools overlap. The others were not written for that, and take turns in the order of the calls."""
        import asyncio

        turns = asyncio.Lock()

        async def one(call: ToolCall) -> Outcome:
            tool = self._tools.get(call.name)
            async with asyncio.Lock() if tool and tool.function.is_async else turns:
                dispatch, key = self._check(call)
                return self._note(key, self._replay(dispatch, key) or await dispatch.arun())

        return await asyncio.gather(*map(one, calls))

    def record(self, calls: list[ToolCall], outcomes: list[Outcome]) -> None:
        """Answer every call, and set `result` if the run is over."""
        turn = self._turn
        make_sendable(self._provider, turn.entries, outcomes)
        self.messages += without_blank_text(self._provider, turn.entries)
        self.messages += write_results(self._provider, [each.message for each in outcomes])
        self._outcomes += outcomes
        refused = [call for call, outcome in zip(calls, outcomes, strict=True) if outcome.refused]
        keys = {_key(call.name, decoded(call.arguments)) for call in refused}
        if turn.unreadable:
            self.messages.append(turn.unreadable.message)
            self._outcomes.append(turn.unreadable)
            keys.add(text_of(turn.entries) or object())
        self._turns_left -= 1
        self._refused_turns = self._refused_turns + 1 if keys else 0
        self._done = self._done + turn.done if keys else []

        if not keys and not calls and not turn.is_paused:
            self._stop("answered", text_of(turn.entries))
        elif any(not self._tools[call.name].repairable for call in refused if call.name in self._tools):
            self._stop("not_repairable")
        elif keys & self._refused:
            self._stop("repeated")
        elif self._refused_turns > self._max_repairs:
            self._stop("repairs_exhausted")
        elif not self._turns_left:
            self._stop("max_turns")
        self._refused |= keys

    def _check(self, call: ToolCall) -> tuple[Dispatch, Hashable]:
        dispatch = Dispatch(call, self._tools, self._reporter)
        if dispatch.tool is None or not dispatch.may_run:
            return dispatch, None
        # Taken now, before the tool can change its arguments. Spelling out a default does not make another call.
        return dispatch, _key(dispatch.tool, {**dispatch.tool.defaults, **dispatch.arguments.plain})

    def _replay(self, dispatch: Dispatch, key: Hashable) -> Outcome | None:
        index = next((at for at, (done, _) in enumerate(self._done) if done == key), None)
        return None if index is None else dispatch.replay(self._done.pop(index)[1])

    def _note(self, key: Hashable, outcome: Outcome) -> Outcome:
        if outcome.ok:
            self._turn.done.append((key, outcome))
        return outcome

    def _read_text(self, text: str) -> list[ToolCall]:
        from .._text.errors import ParseError
        from .._text.parsing import parse_tool_calls

        schemas = {name: tool.schema for name, tool in self._tools.items() if name == name_for("text", tool.name)}
        try:
            return [
                ToolCall("text", each["name"], each["args"]) for each in parse_tool_calls(text, schemas, coerce=False)
            ]
        except ParseError as error:
            message = write_result(ToolCall("text", "", text), words.nothing_ran(error.feedback()), is_error=True)
            self._refuse_reply(error, [words.unreadable_reply(error.code)], message)
            return []

    def _refuse_reply(self, error: Exception, problems: list[Problem], message: Json) -> None:
        self._reporter.report(None, (), problems)
        self._turn.unreadable = Outcome(tool=None, error=error, refused=True, message=message)

    def _stop(self, stop: Stop, answer: str | None = None) -> None:
        self.result = RunResult(answer=answer, stop=stop, outcomes=self._outcomes, messages=self.messages)


class _Turn:
    def __init__(self, entries: list[Json]) -> None:
        self.entries = entries
        self.is_paused = False  # the provider wants the turn sent back as it is, to go on with its own tools
        self.unreadable: Outcome | None = None
        self.done: list[tuple[Hashable, Outcome]] = []


def _key(tool: Hashable, arguments: Any) -> Hashable:
    try:
        return tool, json_key(arguments)
    except TooDeep:
        return object()
