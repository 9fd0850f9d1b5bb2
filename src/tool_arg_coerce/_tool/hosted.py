"""A tool that a framework runs, and a call on its way through that framework."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from .._base.display import shorten
from .._base.errors import CoercionError, SchemaError
from .._base.log import logger
from .._base.records import Problem, Verdict
from .._base.wording import dispatch as words
from .._events import Reporter
from .._options import REPORTING_OPTIONS, hooks_of, merge_options, strict_names, strictness
from .._python.callables import Marker, unwrap
from .._python.parameters import Positions
from .runnable import CURRENT_CALL, Call, RunnableTool
from .sources import Host
from .tool import Layer

_MAX_VARIANTS = 8


class HostedTool(RunnableTool):
    """Made by `ToolSet.hosted`. `function` is None where the framework hides it.

    One tool whose schema cannot be used must not take the others down, so its calls go on as sent, and are left to
    its `@coerced`. But a strict one must not run unchecked, and raises SchemaError.

    While `mistake()` tells of a setting that nearly names this tool, every call is refused.
    """

    host: Host

    def __init__(self, schema: Any, function: Any, host: Host, *, name: str, options: Layer, shared: Layer) -> None:
        self.mistake: Callable[[], str | None] = lambda: None
        self._given: dict[str, Any] = {"schema": schema, "function": function, "host": host}
        self._given.update(name=name, options=options, shared=shared)
        self._variants: dict[object, HostedTool] = {}
        self.is_checked = True
        try:
            if not isinstance(schema, Mapping):
                raise SchemaError("the tool does not advertise one")
            super().__init__(schema, function, options, shared=shared, name=name, host=host)
        except SchemaError as error:
            merged = merge_options(merge_options(shared, unwrap(function).options), options)
            if strictness(merged):
                raise SchemaError(f"{shorten(name)} is strict, but its schema cannot be used: {error}") from error
            logger.warning("Calls to %s go on as sent, since its schema cannot be used: %s", shorten(name), error)
            reporting = {key: each for key, each in merged.items() if key in REPORTING_OPTIONS}
            super().__init__({}, function, reporting, name=name, host=Host(builds=host.builds))
            self.is_checked = False
            others = [hook for hook in self.reporter.hooks if hook not in hooks_of(self.unwrapped.options)]
            self.reporter = Reporter({**reporting, "on_call": others})

    def check(self, sent: Any, called: str | None = None) -> Verdict:
        if mistake := self.mistake():
            return Verdict(sent, problems=[words.misconfigured(mistake)])
        return super().check(sent, called) if self.is_checked else Verdict(sent)

    def report(self, verdict: Verdict) -> None:
        if verdict.problems and (mistake := self.mistake()):
            logger.error("%s does not run. %s", shorten(self._given["name"]), mistake)
        super().report(verdict)

    @property
    def exact(self) -> "HostedTool":
        """This tool made strict and without renames, for a call that an approval may already have seen."""
        strict = {"strict": True, "rules": {"rename": False}}
        return self._variant("exact", options=merge_options(self._given["options"], strict))

    def with_function(self, function: Any) -> "HostedTool":
        """With the types and options of a `@coerced` function that could not be looked up, but has now been called."""
        return self._variant(function, function=function, host=self.host._replace(types=(function,)))

    def with_inner(self, inner: "HostedTool") -> "HostedTool":
        """With the options of a second adapter, nearer to the function."""
        options = {key: each for key, each in inner.options.items() if key != "name"}
        if strictness(options) not in (True, frozenset()):  # The outer server may have renamed a strict parameter.
            options["strict"] = strict_names(options).union(key for key in self.parameters if not inner.declares(key))
        return self._variant(inner, shared=merge_options(self._given["shared"], options))

    def _variant(self, key: object, **changes: Any) -> "HostedTool":
        if len(self._variants) > _MAX_VARIANTS:
            self._variants.clear()
        if (variant := self._variants.get(key)) is None:
            variant = HostedTool(**self._given | changes)
            variant.mistake = self.mistake
        return self._variants.setdefault(key, variant)


class HostedCall(Call):
    """A call that may meet a second check on its way: another adapter, or a `@coerced` that was not known of.

    By then `"true"` has become `True`, and a strict check would find nothing to refuse. So when one turns up, the
    arguments are checked again as the model sent them, with its options too. The call's one event waits for that.

    `is_forwarded` says that another adapter is known to come between this one and the function. A `problem` refuses
    the call whatever its arguments, as when its reply was broken off.
    """

    tool: HostedTool

    def __init__(
        self,
        tool: HostedTool,
        sent: Any,
        verdict: Verdict | None = None,
        *,
        problem: Problem | None = None,
        is_forwarded: bool = False,
    ) -> None:
        super().__init__(tool, sent, Verdict(sent, problems=[problem]) if problem else verdict)
        self.is_reported = verdict is not None
        self._expects_check = verdict is None and (is_forwarded or tool.function is None)
        self._holds_report = False  # True while the event waits for that second check
        self._outer: HostedCall | None = None  # the same call, as the adapter further out has it
        outer = CURRENT_CALL.get()
        if verdict is None and isinstance(outer, HostedCall) and outer._continues_as(self):
            self._outer = outer
            outer._check_again(outer.tool.with_inner(tool), self.verdict)
            self.verdict.problems = outer.verdict.problems

    @contextmanager
    def handing_off(self) -> Iterator[None]:
        self._holds_report = self._expects_check
        try:
            with super().handing_off():
                yield
        finally:
            self._expects_check = self._holds_report = False
            self.report()

    def report(self) -> None:
        """Report once no more checks are expected. With two adapters, the inner call has the outer one report."""
        if self._holds_report:
            return
        if self._outer is None:
            super().report()
        else:
            self._outer._holds_report = False
            self._outer.report()

    def feedback(self) -> str:
        if any(problem.code == "unchecked" for problem in self.verdict.problems):  # No other arguments would help.
            return words.final_refusal(self.verdict.problems, self.tool.name or "the tool")
        return super().feedback()

    def hand_off_in_this_task(self) -> None:
        """For a framework that has no hook around a call, but runs it in a task that ends with it."""
        self._claims, self._expects_check = {}, False
        CURRENT_CALL.set(self)

    def build(self) -> Any:
        """The real types, for an adapter that builds them in the framework's place. They may yet refuse the call."""
        try:
            built = None if self.is_refused else self.tool.build(self.verdict)
        except CoercionError as error:
            self.verdict.problems = error.problems
            return None
        if built is None or not self.tool.has_decorator_between:
            return built
        # The function's `@coerced` may miss the hand-off, so give it what it can build, if there is such a thing.
        given = built | self.tool.unbuilt(self.verdict)
        self.is_built = not self.tool.builds_as(given, built)
        return self.tool.build(Verdict(self.verdict.value)) if self.is_built else given

    def awaits(self, marker: Marker) -> bool:
        return self.tool.is_checked and super().awaits(marker)

    def claim(self, marker: Marker, args: tuple[Any, ...], kwargs: Layer) -> bool:
        if not self.tool.is_checked:
            return False
        if self._expects_check and self.tool.function is None and self._is_passed_to(marker.wrapper, args, kwargs):
            self._check_again(self.tool.with_function(marker.wrapper))
        if self.is_refused and marker in self.tool.unwrapped.markers:
            self.refuse(CoercionError(self.verdict.problems, self.tool.name))
        return super().claim(marker, args, kwargs)

    def refuse(self, error: CoercionError) -> NoReturn:
        try:
            super().refuse(error)
        finally:
            if self._outer:
                self._outer.refuse(error)

    def _continues_as(self, inner: "HostedCall") -> bool:
        """Whether a call that a second adapter has received is this one, and not one that the tool is making."""
        if not self._expects_check:
            return False
        function = self.tool.function
        return bool(inner.sent == self.arguments if function is None else inner.tool.function == function)

    def _is_passed_to(self, function: Any, args: tuple[Any, ...], kwargs: Layer) -> bool:
        """A function is taken for the tool if it has all the tool's parameters and gets this call's values."""
        positions, handed = Positions(function), self.verdict.value
        received = {**dict(zip(positions.names, args, strict=False)), **kwargs}
        if not isinstance(handed, dict) or not received.keys() >= handed.keys():
            return False
        is_same = all(type(received[key]) is type(each) and received[key] == each for key, each in handed.items())
        has_parameters = {*positions.signature.parameters, *received}.issuperset(self.tool.parameters)
        return is_same and has_parameters and bool(self.tool.parameters or not received)

    def _check_again(self, tool: HostedTool, inner: Verdict | None = None) -> None:
        """`inner` is what a second adapter made of the arguments that this one handed on."""
        self._expects_check, self.tool = False, tool
        again, inner = tool.check(self.sent), inner or Verdict(None)
        records = [*again.raw_records, *(each for each in inner.raw_records if each not in again.raw_records)]
        self.verdict = Verdict(self.verdict.value, records, again.problems or inner.problems)
        if outer := self._outer:
            outer._check_again(outer.tool.with_inner(tool), self.verdict)
            self.verdict.problems = outer.verdict.problems
