"""One call on its way through a framework: its verdict, its one event, and the hand-off to `@coerced`."""

import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from .._base.errors import CoercionError
from .._base.records import Hook
from .._compiled.events import Reporter
from .._compiled.options import hooks_of
from .._decorator.guard import Guard
from .._decorator.handoff import HANDOFF
from ._arguments import ready_in_place
from ._callers import is_called_as_tool, is_called_by_tool
from ._checker import Checker, Verdict


def report(checker: Checker, verdict: Verdict, told: list[Hook] | None = None) -> None:
    """One event for each hook, be it the adapter's, the function's or both, that is not among those already `told`."""
    told = [] if told is None else told
    hooks = [hook for hook in hooks_of(checker.options) if hook not in told]
    told += hooks
    Reporter({**checker.options, "on_call": hooks}).report(verdict.tool, verdict.records, verdict.problems)


class Call:
    """Dispatch within `handing_off()`, unless it is refused, and afterwards ask again whether it is refused.

    A function that the framework hides shows itself only when it runs. If it is `@coerced`, it then judges the
    arguments as they were sent, and may refuse by raising `error`. Whatever the framework makes of that exception,
    the block swallows it.
    """

    def __init__(
        self,
        checker: Checker,
        sent: Any,
        error: Callable[[str], Exception] | None = None,
        *,
        is_settled: bool = False,
    ) -> None:
        """With `is_settled`, an earlier hook has judged and reported the call, and only the hand-off is left."""
        self._checker, self._sent, self._error = checker, sent, error
        self._reporting = checker  # with the function's hooks too, once that is known
        self.verdict = Verdict(checker.name, sent, sent) if is_settled else checker.judge(sent)
        self._is_reported = is_settled
        self._told: list[Hook] = []
        self._is_open = True
        self._lock = threading.Lock()
        self._claimed: tuple[Guard, list[Any]] | None = None
        self._outer: Call | None = None
        if not is_settled and isinstance(outer := HANDOFF.get(), Call) and outer._leads_to(self):
            self._continue(outer)

    @property
    def is_refused(self) -> bool:
        return bool(self.verdict.problems)

    def refusal(self) -> str:
        """The feedback for the model."""
        self.report()
        return self.verdict.feedback()

    def judge_instead(self, checker: Checker, sent: Any) -> None:
        self._checker = self._reporting = checker
        self._sent, self.verdict = sent, checker.judge(sent)

    @contextmanager
    def handing_off(self) -> Iterator[None]:
        if self._checker.view.function is not None:
            self.report()
        token = HANDOFF.set(self)
        try:
            yield
        except Exception:
            if not self.is_refused:
                raise
        finally:
            HANDOFF.reset(token)
            self._is_open, self._claimed = False, None  # A task that the tool leaves running still sees this.
            self.report()

    def claim(self, guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        received = [*args, *kwargs.keys(), *kwargs.values()]
        with self._lock:
            earlier = self._claimed
            is_due = self._is_open or (earlier is not None and self._was_resolver(earlier[0], guard))
            if is_claimed := is_due and self._is_the_tool(guard, args, kwargs):
                self._is_open, self._claimed = False, (guard, received)
        if is_claimed:
            return self._hand_over(guard, args, kwargs)
        if earlier is None:
            return False
        # A decorator that retries must meet the same answer again. Any other call is one that the tool makes.
        if guard is earlier[0] and self.is_refused:
            self._refuse()
        is_repeat = len(received) == len(earlier[1]) and all(map(operator.is_, received, earlier[1]))
        return guard is earlier[0] and is_repeat and self._checker.view.is_built

    def _was_resolver(self, first: Guard, guard: Guard) -> bool:
        """The MCP SDK may call a function with all of a tool's arguments, to fill one more, before the tool itself."""
        view = self._checker.view
        if view.function is not None or view.is_mounted or not view.is_built or self.is_refused:
            return False
        return bool(guard.boundary().pipeline.blueprint.hidden - first.boundary().pipeline.blueprint.hidden)

    def _is_the_tool(self, guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if self._checker.view.function is not None:
            return guard is self._checker.guard
        return is_called_as_tool(self._checker, self.verdict.value, guard, args, kwargs)

    def _hand_over(self, guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        view = self._checker.view
        filled = self._reconsider(self._checker.with_function(guard)) if view.function is None else {}
        is_ready = True
        if not self.is_refused:
            try:
                is_ready = ready_in_place(guard, args, kwargs, filled, view.is_built)
            except CoercionError as error:
                self._settle(self.verdict._replace(problems=error.problems))
        if not is_ready:
            self._told += hooks_of(guard.options)  # The wrapper tells them.
        self.report()
        if self.is_refused:
            self._refuse()
        return is_ready

    def _reconsider(self, checker: Checker) -> dict[str, Any]:
        """Judge what was sent with the function's options too. Returns the defaults that those add."""
        self._reporting, self._is_reported = checker, False
        handed, verdict = self.verdict.value, checker.judge(self._sent)
        if not verdict.problems and isinstance(handed, dict):
            filled = {str(each.path[0]) for each in verdict.records if each.rule == "defaults" and len(each.path) == 1}
            # An approval may have seen what was handed on, so no other reading of the model's values can replace it.
            if any(verdict.value.get(key) != handed.get(key) for key in checker.keys - filled):
                verdict = checker.exact().judge(self._sent)
            if not verdict.problems:
                self._settle(verdict)
                # The signature's own defaults are the framework's to fill.
                added = filled - handed.keys() if isinstance(checker.options.get("defaults"), Mapping) else ()
                return {key: verdict.value[key] for key in added}
        self._settle(verdict)
        return {}

    def _settle(self, verdict: Verdict) -> None:
        self.verdict = self.verdict._replace(tool=verdict.tool, records=verdict.records, problems=verdict.problems)
        if self._outer and verdict.problems and not self._outer.is_refused:
            self._outer._settle(verdict)

    def _leads_to(self, inner: "Call") -> bool:
        """Whether this is the same call, which is now passing a second adapter, such as a mounted server's."""
        view = self._checker.view
        if not self._is_open or view.function is not None or self.is_refused:
            return False
        if view.is_mounted:
            return not self._checker.stands_where(inner._checker) and not is_called_by_tool()
        return inner._checker.keys == self._checker.keys and inner._sent is self.verdict.arguments

    def _continue(self, outer: "Call") -> None:
        self._told, self._outer, self._error = outer._told, outer, self._error or outer._error
        outer._is_open = False
        filled = outer._reconsider(outer._checker.with_inner(self._checker))
        if filled and isinstance(self._sent, dict):  # On the way here the schema's defaults may have been put in.
            self.judge_instead(
                self._checker, self._sent | {key: filled[key] for key in filled.keys() & self._checker.keys}
            )
        if outer.is_refused or not self.is_refused:
            records = [*outer.verdict.records]
            records += [each for each in self.verdict.records if each not in records]
            self._settle(outer.verdict._replace(records=records))
        else:
            self._settle(self.verdict)

    def _refuse(self) -> NoReturn:
        refusal = CoercionError(self.verdict.problems, self.verdict.tool)
        raise self._error(refusal.feedback()) if self._error else refusal

    def report(self) -> None:
        if not self._is_reported:
            self._is_reported = True
            report(self._reporting, self.verdict, self._told)
