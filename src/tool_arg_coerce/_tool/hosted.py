"""A framework's tool, and a call on its way through that framework."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from .._base import wording
from .._base.display import shorten
from .._base.errors import CoercionError, SchemaError
from .._base.log import logger
from .._base.records import Problem, Verdict
from .._base.wording import dispatch as words
from .._events import Reporter
from .._options import REPORTING_OPTIONS, hooks_of, merge_options, strict_names, strictness
from .._python.callables import Marker, unwrap
from .._python.parameters import Positions
from .descriptions import Descriptions, Host, Rekeyed
from .hand_off import CURRENT_CALL, HandOff
from .names import name_record
from .tool import Layer, Tool

Returned = TypeVar("Returned")

_MAX_VARIANTS = 8


class Hosting:
    """How a framework has declared a tool, and the `tool` that this comes to. `function` is None if it is hidden.

    One unusable schema must not take the other tools down. So its calls go on as sent, and are left to its `@coerced`.
    But a strict tool must not run unchecked, and raises SchemaError.
    """

    def __init__(self, schema: Any, function: Any, host: Host, *, name: str, options: Layer, shared: Layer) -> None:
        self._given: dict[str, Any] = {"schema": schema, "function": function, "host": host}
        self._given.update(name=name, options=options, shared=shared)
        self.name, self.function, self.host, self.is_checked = name, function, host, True
        # Tells of an option that nearly names this tool. While it does, every call is refused.
        self.mistake: Callable[[], str | None] = lambda: None
        self._variants: dict[object, Hosting] = {}
        own = unwrap(function).options
        merged = merge_options(merge_options(shared, own), options)
        try:
            if not isinstance(schema, Mapping):
                raise SchemaError("the tool does not advertise one")
            if host.drops_undeclared and "extra" not in merged:
                schema = {"additionalProperties": False, **schema}  # A misspelt `dry_run` must not vanish.
            self.descriptions = Descriptions(schema, function, host)
            self.tool = Tool(options=options, descriptions=self.descriptions, shared=shared, name=name)
        except SchemaError as error:
            if strictness(merged):
                raise SchemaError(f"{shorten(name)} is strict, but its schema cannot be used: {error}") from error
            logger.warning("Calls to %s go on as sent, since its schema cannot be used: %s", shorten(name), error)
            reporting = {key: each for key, each in merged.items() if key in REPORTING_OPTIONS}
            self.descriptions, self.is_checked = Descriptions({}, function, Host(builds=host.builds)), False
            self.tool = Tool(options=reporting, descriptions=self.descriptions, name=name)
            others = [hook for hook in self.tool.reporter.hooks if hook not in hooks_of(own)]
            self.tool.reporter = Reporter({**reporting, "on_call": others})

    def check(self, sent: Any) -> Verdict:
        if mistake := self.mistake():
            return Verdict(sent, problems=[words.misconfigured(mistake)])
        if not self.is_checked:
            return Verdict(sent)
        verdict = self.tool.check(sent)
        return self.tool.foresee(verdict) if self.host.builds else verdict

    @property
    def infers_name(self) -> bool:
        return self.is_checked and self.tool.infers_name and not self.mistake()

    @property
    def exact(self) -> "Hosting":
        """Strict and without renames, for a call that an approval may already have seen."""
        strict = {"strict": True, "rules": {"rename": False}}
        return self._variant("exact", options=merge_options(self._given["options"], strict))

    def with_function(self, function: Any) -> "Hosting":
        """With the types and options of a `@coerced` function that could not be looked up, but has now been called."""
        return self._variant(function, function=function, host=self.host._replace(types=(function,)))

    def with_inner(self, inner: Tool) -> "Hosting":
        """With the options of a second adapter's tool, which is nearer to the function."""
        options = {key: each for key, each in inner.options.items() if key != "name"}
        if strictness(options) not in (True, frozenset()):  # The outer server may have renamed a strict parameter.
            options["strict"] = strict_names(options) | {key for key in self.tool.parameters if not inner.declares(key)}
        return self._variant(inner, shared=merge_options(self._given["shared"], options))

    def _variant(self, key: object, **changes: Any) -> "Hosting":
        if len(self._variants) > _MAX_VARIANTS:
            self._variants.clear()
        if (variant := self._variants.get(key)) is None:
            variant = Hosting(**self._given | changes)
            variant.mistake = self.mistake
        return self._variants.setdefault(key, variant)


class HostedCall(HandOff):
    """Checks a call, reports it once, and hands it to the framework.

    A second check may turn up on the way: another adapter, or a `@coerced` that was not known of. By then `"true"` has
    become `True`, and a strict check would find nothing to refuse. So the arguments are then checked again as the
    model sent them, with its options too. The call's event waits for that.

    Args:
        verdict: That of an earlier hook, which has checked and reported the call.
        problem: Refuses the call whatever its arguments, as when its reply was broken off.
        written: The name that the model sent, if the adapter has put the tool's own in its place.
        reports: False if an earlier hook has reported the call.
        is_forwarded: Another adapter is known to come between this one and the function.
    """

    def __init__(
        self,
        hosting: Hosting,
        sent: Any,
        verdict: Verdict | None = None,
        *,
        problem: Problem | None = None,
        written: str | None = None,
        reports: bool = True,
        is_forwarded: bool = False,
    ) -> None:
        checked = Verdict(sent, problems=[problem]) if problem else verdict or hosting.check(sent)
        unwrapped = hosting.descriptions.unwrapped
        # Behind a decorator, the early checks hand on what `@coerced` can build, as they do with no adapter.
        wrapper_builds = unwrapped.alters_calls_to_coerced and unwrapped.coerced[0].is_published
        super().__init__(hosting.tool, checked, is_built=hosting.host.builds and not wrapper_builds)
        self.hosting, self.sent, self._written = hosting, sent, written
        self._reports = reports and verdict is None
        self._expects_check = verdict is None and (is_forwarded or hosting.function is None)
        self._outer: HostedCall | None = None  # the same call, as the adapter further out has it
        outer = CURRENT_CALL.get()
        if verdict is None and isinstance(outer, HostedCall) and outer._continues_as(self):
            self._outer = outer
            self._check_outer_again()

    @property
    def arguments(self) -> Any:
        """What to hand to a framework: JSON text if text was sent, and the very same object if nothing changed."""
        value = self.verdict.value
        if not self.verdict.raw_records and not isinstance(self.verdict, Rekeyed):
            return self.sent
        return json.dumps(value, default=to_jsonable_python) if isinstance(self.sent, str) else value

    def feedback(self) -> str:
        if any(problem.code == "unchecked" for problem in self.verdict.problems):  # No other arguments would help.
            return words.final_refusal(self.verdict.problems, self.tool.name or "the tool")
        return wording.feedback(self.verdict.problems, self.tool.name)

    def report(self) -> None:
        """Give the call's one event. With two adapters, the outer one gives it."""
        if self._outer:
            self._outer.report()
        elif self._reports:
            self._reports = False
            if self.is_refused and (mistake := self.hosting.mistake()):
                logger.error("%s does not run. %s", shorten(self.tool.name or ""), mistake)
            verdict = self.verdict
            if self._written is not None:
                records = [name_record(self._written, self.hosting.name), *verdict.raw_records]
                verdict = Verdict(verdict.value, records, verdict.problems)
            self.tool.report(verdict)

    def withdraw(self) -> None:
        """Give no event, since another call takes this one's place, or an earlier one has given it."""
        self._reports = False

    def run(self, invoke: Callable[[Any], Returned], refuse: Callable[[str], Returned]) -> Returned:
        """`invoke(arguments)` within the hand-off, or `refuse(feedback)`."""
        if not self.is_refused:
            with self.open():
                result = invoke(self.arguments)
            if not self.is_refused:
                return result
        self.report()
        return refuse(self.feedback())

    async def arun(self, invoke: Callable[[Any], Awaitable[Returned]], refuse: Callable[[str], Returned]) -> Returned:
        """`run` for an async `invoke`. `refuse` is not awaited."""
        if not self.is_refused:
            with self.open():
                result = await invoke(self.arguments)
            if not self.is_refused:
                return result
        self.report()
        return refuse(self.feedback())

    def build(self) -> Any:
        """The function's arguments, for an adapter that builds them in the framework's place. It may yet refuse."""
        built = self.tool.conclude(self.verdict, self.tool.build, reports=False)
        return None if self.is_refused else self.arguments_for(built)

    @contextmanager
    def open(self) -> Iterator[None]:
        if not self._expects_check:
            self.report()
        if self.is_built and self.handed is None and (markers := self.unwrapped.coerced):
            # A framework that has not read the signature validates by other types, as with LangChain's `args_schema`.
            has_other_types = not markers[0].is_published and markers[0].framework is not False
            is_altered = self.unwrapped.alters_calls_to_coerced
            with suppress(CoercionError):  # The framework will refuse it too.
                if has_other_types or is_altered:
                    self.watch(self.tool.build(self.verdict), may_stay_unbuilt=not is_altered)
        try:
            with super().open():
                yield
        finally:
            self._expects_check = False
            self.report()

    def open_in_this_task(self) -> None:
        """For a framework that has no hook around a call, but runs it in a task that ends with it."""
        self._claims, self._expects_check = {}, False
        CURRENT_CALL.set(self)

    def awaits(self, marker: Marker) -> bool:
        return self.hosting.is_checked and super().awaits(marker)

    def claim(self, marker: Marker, args: tuple[Any, ...], kwargs: Layer) -> bool:
        if not self.hosting.is_checked or self._claims is None:
            return False
        if self._expects_check and self.hosting.function is None and self._is_passed_to(marker.wrapper, args, kwargs):
            self._check_again(self.hosting.with_function(marker.wrapper), Verdict(None))
        if self.is_refused and marker in self.unwrapped.markers:
            self.refuse(self.verdict.problems)
            raise CoercionError(self.verdict.problems, self.tool.name)
        return super().claim(marker, args, kwargs)

    def refuse(self, problems: Sequence[Problem]) -> None:
        super().refuse(problems)
        if self._outer:
            self._outer.refuse(problems)

    def _continues_as(self, inner: "HostedCall") -> bool:
        """True if `inner` is this same request arriving at a second adapter. False if the tool has made a new call."""
        if not self._expects_check or self._claims is None:
            return False
        function = self.hosting.function
        return bool(inner.sent == self.arguments if function is None else inner.hosting.function == function)

    def _is_passed_to(self, function: Any, args: tuple[Any, ...], kwargs: Layer) -> bool:
        """A function is taken for the tool if it has all the tool's parameters and gets this call's values."""
        positions, handed = Positions(function), self.verdict.value
        received = {**dict(zip(positions.names, args, strict=False)), **kwargs}
        if not isinstance(handed, dict) or not received.keys() >= handed.keys():
            return False
        is_same = all(type(received[key]) is type(each) and received[key] == each for key, each in handed.items())
        has_parameters = {*positions.signature.parameters, *received}.issuperset(self.tool.parameters)
        return is_same and has_parameters and bool(self.tool.parameters or not received)

    def _check_again(self, hosting: Hosting, inner: Verdict) -> None:
        """`inner` is what a second adapter made of the arguments that this one handed on."""
        self._expects_check, self.hosting, self.tool = False, hosting, hosting.tool
        again = hosting.check(self.sent)
        records = [*again.raw_records, *(each for each in inner.raw_records if each not in again.raw_records)]
        self.verdict = Verdict(self.verdict.value, records, again.problems or inner.problems)
        self._check_outer_again()

    def _check_outer_again(self) -> None:
        if outer := self._outer:
            outer._check_again(outer.hosting.with_inner(self.tool), self.verdict)
            self.verdict.problems = outer.verdict.problems
