"""One call on its way from the model to a tool and back."""

import copy
import dataclasses
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from pydantic import BaseModel

from .._base import wording
from .._base.display import shorten
from .._base.errors import CoercionError, ToolError
from .._base.log import logger
from .._base.records import Verdict
from .._base.wording import dispatch as words
from .._calls.check import Check
from .._providers.registry import PROVIDERS
from .._providers.results import Result, result_of
from .._python.states import copy_built
from .._tool.hand_off import HandOff
from .._tool.tool import Tool
from .declared import Declaration, Declarations
from .outcomes import Outcome


class _Answer(NamedTuple):
    """An outcome before it is written in a provider's shape."""

    result: Result
    value: Any = None
    error: Exception | None = None
    refused: bool = False
    denied: bool = False


class Dispatch(Check):
    """First `check`, then `run` or `arun`. A call that is refused or denied has its `answer` without running."""

    tools: Declarations
    declared: Declaration | None
    answer: _Answer | None = None

    def find_tool(self) -> None:
        super().find_tool()
        self.declared = self.tools.declaration(self.name) if self.tool and self.name else None
        if self.declared:
            self.tools.require_no_mistake_for(self.declared.name)

    def check(self) -> None:
        try:
            super().check()
        except Exception as error:  # from the tool's own code, such as a default's factory
            self.answer, self.failure = self._failed(error), error
        if self.verdict.problems:
            word = wording.feedback if self.declared is None or self.declared.repairable else words.final_refusal
            feedback = Result(word(self.verdict.problems, self.called), is_error=True)
            self.answer = _Answer(feedback, error=self.refusal, refused=True)

    def _check_arguments(self, tool: Tool) -> Verdict:
        assert self.declared
        return self.declared.check(self.call, self.called)

    def _build(self, verdict: Verdict) -> Any:
        assert self.declared
        return self.declared.build(verdict)

    def fork(self) -> "Dispatch":
        """A copy with arguments of its own, since a tool may change them and a checked call may be run twice."""
        self.built = copy_built(self.built)  # this makes its iterators ones that can be copied
        forked = copy.copy(self)
        forked.built = copy_built(self.built)
        return forked

    def built_key(self) -> Hashable:
        """A key that two calls share only if the tool would get equal values. Take it before the tool changes them."""
        try:
            return self.declared, _frozen(getattr(self.built, "instance", self.built))
        except (TypeError, RecursionError):
            return object()

    def deny(self, reason: str) -> None:
        self.answer = _Answer(Result(words.denied(self.called, reason), is_error=True), denied=True)

    def has_tool_in(self, tools: Declarations) -> bool:
        """False if the call was checked for a tool that has since been removed, or that is in another toolbox."""
        return self.declared is None or tools.declaration(self.declared.name) is self.declared

    def replay(self, earlier: Outcome, context: Mapping[str, Any]) -> None:
        """Answer with the result of the same call in an earlier turn, since the tool must not run twice."""
        result = self._result_of(earlier.value, context)
        self.answer = _Answer(Result(words.already_ran(result.text)), value=earlier.value)

    def run(self, context: Mapping[str, Any]) -> Outcome:
        if self.declared and not self.answer:
            filled = self.declared.taken_from(context)
            try:
                with self._arguments(self.declared, filled) as arguments:
                    self.answer = self._returned(self.declared.run(arguments, filled), context)
            except Exception as error:
                self.answer = self._failed(error)
        return self._outcome()

    async def arun(self, context: Mapping[str, Any]) -> Outcome:
        if self.declared and not self.answer:
            filled = self.declared.taken_from(context)
            try:
                with self._arguments(self.declared, filled) as arguments:
                    self.answer = self._returned(await self.declared.arun(arguments, filled), context)
            except Exception as error:
                self.answer = self._failed(error)
        return self._outcome()

    def _arguments(self, declared: Declaration, context: Mapping[str, Any]) -> AbstractContextManager[Any]:
        return self._handing_off(declared, bool(context)) if declared.is_coerced else nullcontext(self.built)

    @contextmanager
    def _handing_off(self, declared: Declaration, has_context: bool) -> Iterator[Any]:
        """Keeps a `@coerced` tool from checking the call again, and gives the arguments to call it with."""
        hand_off = HandOff(declared.tool, self.verdict)
        may_change = has_context or hand_off.unwrapped.alters_calls_to_coerced
        arguments = hand_off.arguments_for(self.built) if may_change else self.built
        with hand_off.open():
            yield arguments
        if hand_off.is_refused:  # as when a value of the context fails a validator
            raise CoercionError(hand_off.verdict.problems, declared.name)

    def _returned(self, value: Any, context: Mapping[str, Any]) -> _Answer:
        result = self._result_of(value, context)
        if self.declared and self.declared.output_schema is not None and (result.is_json or isinstance(value, str)):
            result = result.as_structured(self.declared.output_schema)
        error = RuntimeError(shorten(result.text, 500)) if result.is_error else None
        return _Answer(result, value, error)

    def _result_of(self, value: Any, context: Mapping[str, Any]) -> Result:
        """Never raises: a model that is told that the tool failed would run it again."""
        try:
            return result_of(value, self.declared.fields_from(context) if context and self.declared else None)
        except Exception:
            logger.warning("The result of %s cannot be written as JSON", shorten(self.called), exc_info=True)
            return Result(words.UNSHOWABLE_RESULT)

    def _failed(self, error: Exception) -> _Answer:
        told = words.tool_failed(self.called, error)
        if isinstance(error, ToolError):
            logger.info("The tool %s reported a failure", shorten(self.called), exc_info=error)
            with suppress(Exception):  # from a subclass's `__str__`
                if reason := str(error).strip():
                    told = words.tool_failed_because(self.called, reason)
        else:
            logger.error("The tool %s raised", shorten(self.called), exc_info=error)
        return _Answer(Result(told, is_error=True), error=error)

    def _outcome(self) -> Outcome:
        assert self.answer is not None
        result, value, error, refused, denied = self.answer
        return Outcome(
            tool=self.name,
            value=value,
            error=error,
            refused=refused,
            denied=denied,
            coercions=self.verdict.records,
            message=PROVIDERS[self.call.provider].result(self.call._replace(name=self.called), result.encodable()),
        )


def _frozen(value: Any) -> Hashable:
    """Raises TypeError for an object whose contents are unknown, and that cannot be hashed."""
    if isinstance(value, BaseModel):
        return type(value), _frozen(value.__getstate__())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value), _frozen([getattr(value, each.name, None) for each in dataclasses.fields(value)])
    if isinstance(value, dict | set):
        return type(value), frozenset(map(_frozen, value.items() if isinstance(value, dict) else value))
    if isinstance(value, list | tuple):
        return type(value), tuple(map(_frozen, value))
    return id(type(value)), hash(value), value
