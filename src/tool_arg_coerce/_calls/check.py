"""Checking one call: `Check` does it, and `CheckedCall` is what users see of it."""

from typing import TYPE_CHECKING, Any, cast

from .._base.display import shorten
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.records import Coercion, Verdict
from .._base.spelling import without_arguments
from .._base.wording import dispatch as words
from .._events import Reporter
from .._providers.base import ToolCall
from .._providers.registry import PROVIDERS
from .._python.states import copy_built
from .._tool.tool import Tool
from .._tool.toolset import ToolSet

if TYPE_CHECKING:
    from .._text.errors import ParseError


class Check:
    """One call and the tool that it is for. Raises SchemaError or ValueError if that tool is not fit to be called."""

    def __init__(self, call: ToolCall, tools: ToolSet) -> None:
        self.call, self.tools = call, tools
        self.verdict = Verdict(None)
        self.built: Any = None  # the arguments with their real types
        self.failure: Exception | None = None  # what the tool's own validator or default raised
        self.find_tool()

    def find_tool(self) -> None:
        call, tools = self.call, self.tools
        # Outside its namespace, a name must be exact.
        exact = next(filter(None, map(tools.name_for, call.meant)), None)
        name, self._name_records = (exact, []) if exact else tools.resolve((*call.meant, call.name)[0])
        self.tool = tools.find(name) if name else None
        self.name = name or shorten(without_arguments(call.name)) or None
        # What the model is told that it called: the name that it was shown, and not one that it mangled.
        self.called = (
            PROVIDERS[call.provider].spell(name) if name and self._name_records and not call.meant else call.name
        )

    def check(self) -> None:
        """Coerce the arguments, build their real types and tell the hooks."""
        call, tool = self.call, self.tool
        if tool is None:
            known = [PROVIDERS[call.provider].spell(name) for name in self.tools.names]
            problems = [call.problem or words.unknown_tool((*call.meant, call.name)[0], known)]
            self.verdict = Verdict(None, problems=problems)
            Reporter(self.tools.options).report(self.name, (), problems)
            return
        self.verdict = Verdict(None, problems=[call.problem]) if call.problem else self._check_arguments(tool)
        if self._name_records:
            self.verdict.raw_records = [*self._name_records, *self.verdict.raw_records]
        built = tool.conclude(self.verdict, self._build)
        self.built = None if self.verdict.problems else built

    @lazy
    def refusal(self) -> "CoercionError | ParseError":
        """For a call that has problems."""
        if isinstance(self.call.source, Exception):
            return cast("ParseError", self.call.source)
        refusal = CoercionError(self.verdict.problems, self.name)
        refusal.__cause__ = self.verdict.cause
        return refusal

    def _check_arguments(self, tool: Tool) -> Verdict:
        return tool.check(self.call.arguments, self.called)

    def _build(self, verdict: Verdict) -> Any:
        assert self.tool
        return self.tool.build(verdict)


class CheckedCall:
    """A call that has been checked and has not run, from `coerce_calls` or `Toolbox.check`, or as an approver gets it.

    Whatever is done to `args` or `coercions`, the tool gets the values that were checked. The exception is an object
    that a validator of yours returns, such as a row: unless it is a container, model or dataclass, it is not copied.
    """

    __slots__ = ("_check",)

    def __init__(self, check: Check) -> None:
        self._check = check

    @property
    def id(self) -> str | None:
        """The id that the call's result must bear. None if it has none, as when it was written as text."""
        return self._check.call.id

    @property
    def tool(self) -> str | None:
        """The tool's declared name, or the name that the model made up. None if no name could be read."""
        return self._check.name

    @property
    def args(self) -> dict[str, Any]:
        """A copy of the arguments as the tool will get them. Empty if the tool will not run.

        It has neither the context nor the defaults that Python fills in.
        """
        return dict(copy_built(self._check.built) or {})

    @property
    def coercions(self) -> list[Coercion]:
        """Every change that was made to the name and the arguments."""
        return [copy_built(record) for record in self._check.verdict.records]

    @property
    def refused(self) -> bool:
        """Whether the model made a mistake, so that the tool must not run. `error.feedback()` tells the model of it."""
        return bool(self._check.verdict.problems)

    @property
    def error(self) -> Any:
        """The `CoercionError` or `ParseError` of a refusal, and otherwise None.

        In a toolbox it may also be what the tool's own validator or default raised.
        """
        return self._check.refusal if self.refused else self._check.failure

    def __repr__(self) -> str:
        return f"<CheckedCall to {self.tool}{', refused' * self.refused}>"
