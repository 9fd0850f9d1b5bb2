"""A tool that is about to run, and the hand-off that keeps its `@coerced` from checking a call again."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import is_
from typing import Any, NoReturn, TypeVar

from pydantic_core import to_jsonable_python

from .._base import wording
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.records import Verdict
from .._base.values import plain_copy
from .._options import check_options, merge_options, narrow_options, strictness
from .._python.annotations import parts
from .._python.callables import Marker, name_of, unwrap
from .._python.parameters import Positions, read_parameters
from .passes import Passes, Rekeyed
from .sources import Host, Sources
from .tool import NO_OPTIONS, Layer, Tool, shaping

Result = TypeVar("Result")


class RunnableTool(Tool):
    """A tool with a function, whose types, options and hooks hold beside the schema's.

    Without a `target`, the function's signature is the schema. `host` describes the framework that runs the function,
    if one does; the function may then be None, where the framework hides it. The options are layered as for any tool.
    """

    def __init__(
        self,
        target: Any,
        function: Callable[..., Any] | None,
        options: Layer = NO_OPTIONS,
        *,
        shared: Layer = NO_OPTIONS,
        name: str | None = None,
        host: Host | None = None,
    ) -> None:
        check_options(options)
        self.function, self.host, self.unwrapped = function, host, unwrap(function)
        own = self.unwrapped.options
        if host and host.drops_undeclared and not any("extra" in each for each in (shared, own, options)):
            target = {"additionalProperties": False, **target}  # A misspelt `dry_run` must not vanish.
        sources = self._sources = Sources(target, function, host)
        sources.check_names(options)
        inherited = narrow_options(shared, sources.has)
        if "defaults" in shared:  # To fill a parameter that the schema leaves out would be to refuse every call.
            inherited["defaults"] = narrow_options(shared, sources.schema.location.has)["defaults"]
        options = merge_options(merge_options(inherited, own), options)
        self._passes = Passes(sources, shaping(options))
        self._start(self._passes.shown, options, name or sources.schema.blueprint.name or name_of(function))
        if not host:
            sources.check_fit()

    def check(self, sent: Any, called: str | None = None) -> Verdict:
        return self._passes.check(sent, called or self._called)

    def build(self, verdict: Verdict) -> Any:
        if model := self._passes.constructs:
            # To build the fields and then call the class would run its validators twice.
            built = _Built(verdict.value)
            if not self._needs_context:
                built.instance = self._construct(model, verdict.value)
            return built
        arguments = self._passes.build(verdict, self._called)
        if not self._validates_again:
            return arguments
        built = _Built(arguments)
        built.unbuilt = self.unbuilt(verdict)
        return built

    def unbuilt(self, verdict: Verdict) -> dict[str, Any]:
        """The JSON of those arguments whose validators would run again if they were built a second time."""
        return {key: verdict.value[key] for key in self._validated if key in verdict.value}

    def call(self, built: dict[str, Any], context: Layer = NO_OPTIONS) -> Any:
        """Call the function with what `build` gave, and with the program's values for its hidden parameters."""
        assert self.function is not None
        if isinstance(built, _Built):
            if model := self._passes.constructs:
                return self._construct(model, {**built, **context}) if context else built.instance
            built = {**built, **plain_copy(built.unbuilt)}
        args, kwargs = self._positions.arrange({**built, **context}) if self._positions else ((), {**built, **context})
        return self.function(*args, **kwargs)

    def _construct(self, model: type, fields: Layer) -> Any:
        return Tool(model, purpose="value").build(Verdict({**fields, **self.unwrapped.bound}))

    @lazy
    def has_decorator_between(self) -> bool:
        """Whether a decorator stands above the function's `@coerced`, which may then miss the hand-off.

        It does if the decorator calls it in another thread, or with copies. It then builds whatever it gets.
        """
        return self.unwrapped.has_decorator_above_coerced

    @property
    def wrapper_builds(self) -> bool:
        """Whether the function's early checks are to hand on what its `@coerced` can build, as with no adapter."""
        return self.has_decorator_between and self.unwrapped.coerced[0].is_published

    @lazy
    def _needs_context(self) -> bool:
        """Whether a pydantic class has a required field that neither a model nor a `partial` fills."""
        assert self.function is not None
        return any(each.required and not self.declares(each.name) for each in read_parameters(self.function))

    @lazy
    def _validates_again(self) -> bool:
        return not self.host and self.unwrapped.has_validate_call and bool(self._validated)

    @lazy
    def _validated(self) -> list[str]:
        """The parameters with an `AfterValidator` or its like."""
        signature = self._sources.signature
        if not signature:
            return []
        # A model's own validators need no such care, since pydantic does not run them on an instance.
        parameters = read_parameters(signature.target)
        return [each.name for each in parameters if any(hasattr(part, "func") for part in parts(each.annotation))]

    @property
    def hidden(self) -> frozenset[str]:
        return self._sources.signature.blueprint.hidden if self._sources.signature else frozenset()

    @lazy
    def is_strict(self) -> bool:
        return bool(strictness(self.options)) or self._sources.has_strict_types()

    def function_schema(self) -> Any:
        """The JSON Schema of the function's signature, or None if that cannot be used."""
        return self._sources.signature and self._sources.signature.blueprint.schema()

    @lazy
    def _positions(self) -> Positions | None:
        return Positions(self.function) if self.function and self._sources.signature else None


class _Built(dict[str, Any]):
    """The arguments of a tool that runs pydantic's validators itself."""

    instance: Any  # of a pydantic class
    unbuilt: dict[str, Any]  # what a `@validate_call` gets in place of the built values


class Call:
    """One call on its way to a tool's function: its verdict, its one event, and the hand-off to `@coerced`.

    Pass a `verdict` if an earlier step has checked and reported the call, so that only the hand-off is left.
    """

    def __init__(self, tool: RunnableTool, sent: Any, verdict: Verdict | None = None) -> None:
        self.tool, self.sent = tool, sent
        self.verdict = tool.check(sent) if verdict is None else verdict
        self.is_reported = verdict is not None
        # Whether the function is handed real types. If not, its `@coerced` builds them, and may yet refuse.
        self.is_built = tool.host is None or (tool.host.builds and not tool.wrapper_builds)
        # What each `@coerced` of the tool received first. None outside the hand-off.
        self._claims: dict[Marker, list[Any]] | None = None

    @property
    def is_refused(self) -> bool:
        return bool(self.verdict.problems)

    @property
    def arguments(self) -> Any:
        """What to hand to a framework: JSON text if text was sent, and the very same object if nothing changed."""
        value = self.verdict.value
        if not self.verdict.raw_records and not isinstance(self.verdict, Rekeyed):
            return self.sent
        return json.dumps(value, default=to_jsonable_python) if isinstance(self.sent, str) else value

    def feedback(self) -> str:
        return wording.feedback(self.verdict.problems, self.tool.name)

    def report(self) -> None:
        if not self.is_reported:
            self.is_reported = True
            self.tool.report(self.verdict)

    def run(self, invoke: Callable[[Any], Result], refuse: Callable[[str], Result]) -> Result:
        """`invoke(arguments)` within the hand-off, or `refuse(feedback)`."""
        if not self.is_refused:
            with self.handing_off():
                result = invoke(self.arguments)
            if not self.is_refused:
                return result
        self.report()
        return refuse(self.feedback())

    async def arun(self, invoke: Callable[[Any], Awaitable[Result]], refuse: Callable[[str], Result]) -> Result:
        """`run` for an async `invoke`. `refuse` is not awaited."""
        if not self.is_refused:
            with self.handing_off():
                result = await invoke(self.arguments)
            if not self.is_refused:
                return result
        self.report()
        return refuse(self.feedback())

    @contextmanager
    def handing_off(self) -> Iterator[None]:
        """The function is called in this block. If its `@coerced` refuses the call, the block swallows the error,
        however the framework has wrapped it. So test `is_refused` afterwards.
        """
        self.report()
        self._claims = {}
        token = CURRENT_CALL.set(self)
        try:
            yield
        except Exception:
            if not self.is_refused:
                raise
        finally:
            CURRENT_CALL.reset(token)
            self._claims = None  # A task that the tool leaves running still sees this call as the current one.

    def awaits(self, marker: Marker) -> bool:
        """Whether this call is on its way to that `@coerced` function, and has not reached it yet."""
        return self._claims is not None and marker not in self._claims and marker in self.tool.unwrapped.markers

    def claim(self, marker: Marker, args: tuple[Any, ...], kwargs: Layer) -> bool:
        """Whether this call of a `@coerced` function is the one that has been checked.

        That is the first call to reach each `@coerced` on the tool's function, or a repeat with the very same objects,
        as a retrying decorator would make. Whatever else the tool calls is checked on its own arguments.
        """
        claims = self._claims
        if claims is None or marker not in self.tool.unwrapped.markers:
            return False
        received = [*args, *kwargs.keys(), *kwargs.values()]
        first = claims.setdefault(marker, received)
        return len(first) == len(received) and all(map(is_, first, received))

    def refuse(self, error: CoercionError) -> NoReturn:
        """For a `@coerced` function that has claimed the call, and cannot build its real types."""
        self.verdict = Verdict(self.verdict.value, self.verdict.raw_records, error.problems)
        raise error


CURRENT_CALL: ContextVar[Call | None] = ContextVar("tool_arg_coerce_call", default=None)
