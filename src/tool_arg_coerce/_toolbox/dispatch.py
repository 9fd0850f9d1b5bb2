"""One call on its way from the model to a tool and back."""

from collections.abc import Mapping
from typing import Any

from .._base import wording
from .._base.display import shorten
from .._base.errors import CoercionError
from .._base.log import logger
from .._base.wording import dispatch as words
from .._compiled.events import Reporter
from .outcomes import Outcome
from .providers import name_for, write_result
from .results import render
from .tool import Arguments, Tool
from .wire import ToolCall


class Dispatch:
    """Checks the call and tells the hooks, once, when it is made. `run` or `arun` then gives its outcome."""

    def __init__(self, call: ToolCall, tools: Mapping[str, Tool], reporter: Reporter) -> None:
        self.call = call
        self.tool = tool = tools.get(call.name)
        self.arguments = Arguments(call.arguments)
        self._name = tool.name if tool else shorten(call.name) or None
        self._refusal: CoercionError | None = None
        self._failure: Exception | None = None
        try:
            if call.is_cut:
                raise CoercionError([words.cut_call()])
            if tool is None:
                known = dict.fromkeys(name_for(call.provider, each.name) for each in list(tools.values()))
                raise CoercionError([words.unknown_tool(call.name, list(known))])
            tool.check(self.arguments, call.name)
        except CoercionError as error:
            self._refusal = CoercionError(error.problems, self._name)
            self._refusal.__cause__ = error.__cause__
        except Exception as error:  # from the tool's own code, such as a default's factory
            self._failure = error
        problems = self._refusal.problems if self._refusal else ()
        (tool.reporter if tool else reporter).report(self._name, self.arguments.records, problems)

    @property
    def may_run(self) -> bool:
        return self._refusal is None and self._failure is None

    def run(self) -> Outcome:
        if self.tool is None or not self.may_run:
            return self._not_run()
        try:
            value = self.tool.function.call(self.arguments.value)
        except Exception as error:
            return self._failed(error)
        return self._returned(value)

    async def arun(self) -> Outcome:
        if self.tool is None or not self.may_run:
            return self._not_run()
        try:
            value = await self.tool.function.acall(self.arguments.value)
        except Exception as error:
            return self._failed(error)
        return self._returned(value)

    def replay(self, earlier: Outcome) -> Outcome:
        """The result of the same call in an earlier turn, for a tool that must not run twice."""
        text = words.already_ran(render(earlier.value, self.call.name)[0])
        return self._outcome(write_result(self.call, text), value=earlier.value)

    def _returned(self, value: Any) -> Outcome:
        text, is_json = render(value, self.call.name)
        return self._outcome(write_result(self.call, text, is_json=is_json), value=value)

    def _not_run(self) -> Outcome:
        if self._refusal is None:
            assert self._failure is not None
            return self._failed(self._failure)
        word = wording.feedback if self.tool is None or self.tool.repairable else words.final_refusal
        text = word(self._refusal.problems, self.call.name)
        return self._outcome(write_result(self.call, text, is_error=True), error=self._refusal, refused=True)

    def _failed(self, error: Exception) -> Outcome:
        logger.error("The tool %s raised", shorten(self.call.name), exc_info=error)
        text = words.tool_failed(self.call.name, error)
        return self._outcome(write_result(self.call, text, is_error=True), error=error)

    def _outcome(self, message: dict[str, Any], **fields: Any) -> Outcome:
        return Outcome(tool=self._name, coercions=self.arguments.records, message=message, **fields)
