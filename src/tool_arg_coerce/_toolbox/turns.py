"""Answering a model's replies, one turn at a time. Nothing here calls the model, so sync and async runs share it."""

import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from .._base.display import show
from .._base.errors import CoercionError
from .._base.limits import TooDeep
from .._base.values import json_key
from .._base.wording import dispatch as words
from .._calls.check import Check, CheckedCall
from .._calls.reply import ModelReply
from .._providers.base import Provider, ToolCall
from .._providers.registry import provider_named
from .._providers.replies import announces_calls
from .._providers.results import Result
from .._providers.transcript import Transcribed
from .._providers.wire import decoded
from .declared import Declarations, finish, wait_for
from .dispatch import Dispatch
from .outcomes import Outcome, RunResult, Stop, Turn

Approver = Callable[[CheckedCall], Any]


class Responder:
    """Answers the replies of one conversation, and remembers which calls were refused, denied or done."""

    def __init__(
        self, tools: Declarations, provider: str, approve: Approver | None, context: Mapping[str, Any]
    ) -> None:
        self.provider = provider_named(provider)
        if provider == "mcp":
            raise ValueError("MCP has no conversation to run; use dispatch")
        if approve is not None and not callable(approve):
            raise TypeError(f"approve takes a function of a checked call, not {show(approve)}")
        self._tools, self._approve, self._context = tools, approve, context
        # A call is remembered by its tool and its coerced arguments, so that "5" and 5 make the same key.
        self._keys: dict[Dispatch, Hashable] = {}
        self._denials: dict[Hashable, str] = {}
        self._turned_down: set[Hashable] = set()  # refused or denied in an earlier turn
        # The calls that succeeded beside one that was turned down. A model often sends them again with its next try.
        # Such a call has a second key, of its real values, since 5.5 and "5.50" are one Decimal.
        self._built_keys: dict[Dispatch, Hashable] = {}
        self._done: list[tuple[set[Hashable], Outcome]] = []

    def respond(self, response: Any, place: int | None = None) -> Turn:
        """Answer one reply. Missing ids are made from `place`, the number of earlier messages, or else at random."""
        reply = self._read(response, place)
        for dispatch, answer in self._ask_about(reply.dispatches):
            self._decide(dispatch, wait_for(answer, "the approver is async", "arespond or arun"))
        return self._close(reply, [self._checked(dispatch).run(self._context) for dispatch in reply.dispatches])

    async def arespond(self, response: Any, place: int | None = None) -> Turn:
        """Async tools overlap. Sync ones may not be thread-safe, and so run one by one, in the order of the calls."""
        import asyncio

        reply = self._read(response, place)
        for dispatch, answer in self._ask_about(reply.dispatches):
            self._decide(dispatch, await finish(answer))
        one_at_a_time = asyncio.Lock()

        async def run(dispatch: Dispatch) -> Outcome:
            async with asyncio.Lock() if dispatch.declared and dispatch.declared.is_async else one_at_a_time:
                return await self._checked(dispatch).arun(self._context)

        return self._close(reply, await asyncio.gather(*map(run, reply.dispatches)))

    def _read(self, response: Any, place: int | None) -> "_Reply":
        """Find the reply's calls. The program's own mistakes are raised here, before any tool has run."""
        if response is None:
            raise TypeError("The model returned None; it must return a response, an assistant message or text")
        # For calls without an id. Two digits follow, since Mistral demands exactly nine letters and digits.
        id_prefix = f"c{secrets.token_hex(3)}" if place is None else f"call{place:03}"
        reply = _Reply(self.provider, response, self._tools, id_prefix)
        if reply.unread:
            reply.unreadable = self._refuse(Check(reply.unread, self._tools))
        else:
            reply.dispatches = [Dispatch(call, self._tools) for call in reply.calls]
        for dispatch in reply.dispatches:
            if dispatch.declared and not dispatch.call.problem:
                dispatch.declared.taken_from(self._context)  # raises if the context does not fit
        self._keys.clear()
        self._built_keys.clear()
        return reply

    def _refuse(self, unread: Check) -> Outcome:
        """Refuse a reply whose calls could not be read. They have no ids, so the feedback is a plain message."""
        unread.check()
        error = unread.refusal
        if isinstance(error, CoercionError):
            message = self.provider.text_message("user", error.feedback())
        else:
            feedback = Result(words.nothing_ran(error.feedback()), is_error=True).encodable()
            message = self.provider.result(ToolCall("text", "", None), feedback)
        return Outcome(tool=unread.name, error=error, refused=True, message=message)

    def _checked(self, dispatch: Dispatch) -> Dispatch:
        """Check a call once, and as late as possible: its validators may need what an earlier call of the turn did."""
        if dispatch not in self._keys:
            dispatch.find_tool()  # an earlier call may also have added or removed the tool
            dispatch.check()
            if dispatch.declared is None or dispatch.answer:
                key = _key(dispatch.called, decoded(dispatch.call.arguments))
            else:  # Fill in the defaults: a call that sends a default is the same as one that omits it.
                key = _key(dispatch.declared, {**dispatch.declared.defaults, **dispatch.verdict.value})
            self._keys[dispatch] = key
            self._built_keys[dispatch] = key if dispatch.answer else dispatch.built_key()
            keys = self._both_keys(dispatch)
            index = next((index for index, (done, _) in enumerate(self._done) if done & keys), None)
            if index is not None:
                dispatch.replay(self._done.pop(index)[1], self._context)
        elif dispatch.answer is None and not dispatch.has_tool_in(self._tools):
            dispatch.deny(words.TOOL_REMOVED)  # since the call was approved
        return dispatch

    def _both_keys(self, dispatch: Dispatch) -> set[Hashable]:
        return {self._keys[dispatch], self._built_keys[dispatch]}

    def _ask_about(self, dispatches: list[Dispatch]) -> Iterator[tuple[Dispatch, Any]]:
        """Each call that would run, with the approver's answer. All are decided before the first one runs."""
        if self._approve is not None:
            for dispatch in map(self._checked, dispatches):
                if self._keys[dispatch] in self._denials:
                    dispatch.deny(self._denials[self._keys[dispatch]])
                elif dispatch.answer is None:
                    yield dispatch, self._approve(CheckedCall(dispatch.fork()))

    def _decide(self, dispatch: Dispatch, answer: Any) -> None:
        if answer is not True:  # a reason is truthy too
            reason = self._denials[self._keys[dispatch]] = answer if isinstance(answer, str) else ""
            dispatch.deny(reason)

    def _close(self, reply: "_Reply", outcomes: list[Outcome]) -> Turn:
        """Write the turn's messages, remember its calls, and say whether the conversation ends with it."""
        names = [dispatch.called for dispatch in reply.dispatches]
        messages = reply.transcribed.entries(names, [dispatch.verdict for dispatch in reply.dispatches])
        messages += self.provider.result_messages([outcome.message for outcome in outcomes])
        pairs = list(zip(reply.dispatches, outcomes, strict=True))
        turned_down = {self._keys[dispatch] for dispatch, outcome in pairs if outcome.refused or outcome.denied}
        if reply.unreadable:
            messages.append(reply.unreadable.message)
            outcomes = [*outcomes, reply.unreadable]
            turned_down.add(reply.transcribed.text or object())

        stop: Stop | None = None
        if reply.ending in ("blocked", "failed", "pending"):
            stop = "unfinished"
        elif not outcomes and reply.ending != "paused":
            may_be_empty = reply.ending == "finished" and not announces_calls(reply.reason)
            stop = "answered" if reply.text.strip() or may_be_empty else "unfinished"
        elif any(
            outcome.refused and dispatch.declared and not dispatch.declared.repairable for dispatch, outcome in pairs
        ):
            stop = "not_repairable"
        elif turned_down & self._turned_down:
            stop = "repeated"

        self._turned_down |= turned_down
        done = [(self._both_keys(dispatch), outcome) for dispatch, outcome in pairs if outcome.ok]
        self._done = self._done + done if turned_down else []
        answer = reply.transcribed.text if stop == "answered" else None
        reason = None if reply.reason is None else str(getattr(reply.reason, "name", reply.reason))
        return Turn(outcomes=outcomes, messages=messages, answer=answer, stop=stop, text=reply.text, stop_reason=reason)


class _Reply(ModelReply):
    """One reply, with its entries of the transcript and what has become of its calls so far."""

    def __init__(self, provider: Provider, response: Any, tools: Declarations, id_prefix: str) -> None:
        super().__init__(response, tools, "all" if provider.name == "text" else "none")
        self.transcribed = Transcribed(provider, response, [] if self.has_calls_in_text else self.calls, id_prefix)
        self.calls = self.transcribed.calls or self.calls  # with the ids that were made up
        self.dispatches: list[Dispatch] = []
        self.unreadable: Outcome | None = None  # the refusal of a reply whose calls could not be read


class Conversation:
    """The transcript and the limits of one run. As a context manager, it attaches the transcript to exceptions."""

    def __init__(
        self, provider: Provider, messages: str | Iterable[Any], max_repair_attempts: int, max_turns: int
    ) -> None:
        for name, count, least in (("max_repair_attempts", max_repair_attempts, 0), ("max_turns", max_turns, 1)):
            if type(count) is not int or count < least:
                raise ValueError(f"{name} takes a whole number of at least {least}, not {show(count)}")
        if isinstance(messages, Mapping):
            raise TypeError("messages takes a list of messages, or the user's text")
        is_text = isinstance(messages, str)
        self.messages = [provider.text_message("user", str(messages))] if is_text else list(messages)
        self.result: RunResult | None = None
        self._max_repairs, self._turns_left = max_repair_attempts, max_turns
        self._outcomes: list[Outcome] = []
        self._refused_turns = 0  # in a row

    def __enter__(self) -> "Conversation":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            vars(error)["toolbox_messages"] = self.messages  # `setattr` would fail on a frozen exception

    def record(self, turn: Turn) -> None:
        """Take in a turn, and set `result` if the run is over."""
        self.messages += turn.messages
        self._outcomes += turn.outcomes
        self._turns_left -= 1
        self._refused_turns = self._refused_turns + 1 if any(outcome.refused for outcome in turn.outcomes) else 0
        stop = turn.stop
        if stop is None and self._refused_turns > self._max_repairs:
            stop = "repairs_exhausted"
        if stop or not self._turns_left:
            self.result = RunResult(
                answer=turn.answer,
                stop=stop or "max_turns",
                outcomes=self._outcomes,
                messages=self.messages,
                text=turn.text,
                stop_reason=turn.stop_reason,
            )


def _key(tool: Hashable, arguments: Any) -> Hashable:
    try:
        return tool, json_key(arguments)
    except TooDeep:
        return object()
