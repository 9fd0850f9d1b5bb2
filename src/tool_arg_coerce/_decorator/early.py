"""The checks that run inside a framework's own validation, before it can convert, drop or refuse anything.

The wrapper checks and builds every call, and cannot tell whether a framework has been there first. So a check hands
the framework a value from which the wrapper builds the right one:

- the built value, if it *lasts*: building it again changes nothing, as with a date or a model;
- otherwise the checked JSON, as with a validator that turns dollars into cents.

Nothing is stored for the wrapper, so it makes no difference when the function is called, or how often.
"""

import keyword
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, PydanticUseDefault, ValidationError, core_schema

from .._base import wording
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.records import Verdict
from .._base.values import kind_of, with_plain_floats
from .._python.parameters import VARIADIC
from .._python.states import state_of
from .._python.trials import HOST_INFO, fingerprint, on_trial
from .._schema.nodes import descendants
from .._tool.hand_off import CURRENT_CALL, HandOff, changed_by_building
from .._tool.tool import Tool
from .annotation import validation_error
from .argument_model import ArgumentModel
from .binder import Binder
from .frameworks import UNLISTED, Framework
from .unsent import Unsent
from .waiting import ANY_NAME, Mark, mark_of

Handler = Callable[[Any], Any]

# A type's own serializer would rewrite the JSON that is handed on, or warn that it is not built.
_DUMP_AS_IT_IS = core_schema.plain_serializer_function_ser_schema(lambda value: value)
_dump = TypeAdapter[Any](Any).dump_python


class _Checked(NamedTuple):
    """A value that is ready to be handed on."""

    value: Any
    is_shared: bool  # it is the very list or dict that was sent, which the tool must not edit in a history

    def hand_on(self, handler: Handler) -> Any:
        with suppress(ValidationError):  # With `validate=False` it may break a constraint.
            return handler(self.value) if self.is_shared else self.value
        return self.value


class EarlyChecks:
    """Those of one function under one framework. A model may send `parameters`, and may not send the `barred` ones."""

    def __init__(
        self, owner: Binder, framework: Framework, parameters: dict[str, Parameter], barred: set[str], is_flat: bool
    ) -> None:
        self._owner, self._framework, self._is_flat = owner, framework, is_flat
        self.parameters, self.barred = parameters, barred
        self._options = owner.tool().options
        self._names = {key: name for name, keys in owner.tool().aliases.items() for key in (name, *keys)}
        self._tools: dict[tuple[Any, ...], Tool] = {}

    def around(self, name: str, schema: CoreSchema, handler: GetCoreSchemaHandler) -> CoreSchema:
        """A parameter's core schema with its check in front. If the framework is making a model, check that too."""
        self._owner.marker.is_published = True
        may_have_model = self._framework.discards_keys or self._framework is UNLISTED
        model = ArgumentModel.being_made(handler, self._check_call) if may_have_model else None
        if model:
            model.names[handler.field_name or ""] = name

        def coerced(value: Any, validate: Handler, info: core_schema.ValidationInfo) -> Any:
            if type(value) is _Checked:
                return value.hand_on(validate)
            if isinstance(value, Unsent):  # Some frameworks validate a call twice.
                return value
            call = self._adapters_call()
            if call is None and model is None and self.option_error:
                raise TypeError(self.option_error)
            if name in self.barred:
                return validate(value) if call or kind_of(value) == "opaque" else self._refuse_barred(name)
            return self._check_value(name, value, info, call).hand_on(validate)

        return core_schema.with_info_wrap_validator_function(coerced, schema, serialization=_DUMP_AS_IT_IS)

    def _check_call(self, model: ArgumentModel, sent: Any) -> Any:
        """The whole call, for a framework that would discard a key before any check of a single value saw it."""
        if not isinstance(sent, dict) or self._adapters_call():
            return sent
        keys, others = model.keys_of(self.parameters)
        others = (others | self._owner.tool().hidden) - self.barred
        own = {key: value for key, value in sent.items() if key not in others and not isinstance(value, Unsent)}
        checked, verdict = self._admit(self._tool(*keys, fills=True), own)
        if verdict.raw_records:
            self._keep_records(verdict, [_mark(name, checked.get(name)) for name in keys])
        has_check = model.names.values()
        ready = {keys[name]: each if name in has_check else each.value for name, each in checked.items()}
        return {key: value for key, value in sent.items() if key in others} | ready

    def _check_value(self, name: str, value: Any, info: core_schema.ValidationInfo, call: HandOff | None) -> _Checked:
        tool = self._tool(name, drops_null=value is not None or not self._may_be_a_word(name))
        needs_data = info.data and tool.reads_info and not (call and call.is_built)
        data = self._built_data(info.data) if needs_data else info.data
        host = SimpleNamespace(data=data, field_name=info.field_name, context=info.context)
        checked, verdict = self._admit(tool, {name: value}, host, call)
        if call is None:
            is_variadic = self.parameters[name].kind in VARIADIC
            self._keep_records(verdict, [_mark(ANY_NAME if is_variadic else name, checked.get(name))])
        if name not in checked:
            raise PydanticUseDefault
        return checked[name]

    def _admit(
        self, tool: Tool, sent: dict[str, Any], host: Any = None, call: HandOff | None = None
    ) -> tuple[dict[str, _Checked], Verdict]:
        """Check and build, or refuse by the framework's own route.

        For a single value, `host` is the framework's info on it, and `call` an adapter's, if there is one.
        """
        with _informed(host):
            verdict = tool.check(sent)
            built = tool.conclude(verdict, tool.build, reports=False)
        if verdict.problems:
            self._refuse(verdict, depth=1 if host else 0, reports=call is None)
        plain = {self._names.get(key, key): with_plain_floats(each) for key, each in verdict.value.items()}
        is_final = call is not None and call.is_built
        return {name: self._checked(name, each, built[name], host, is_final) for name, each in plain.items()}, verdict

    def _checked(self, name: str, plain: Any, built: Any, host: Any, is_final: bool) -> _Checked:
        """`is_final` says that an adapter will tell the wrapper to build nothing."""
        if built is plain or is_final:
            return _Checked(built, is_shared=built is plain and type(plain) in (list, dict))
        # One argument alone cannot show whether a validator that reads the others would change it again.
        reads_others = self._tool(name).reads_info and (host is None or host.data is not None)
        if not reads_others and self.lasts(name, built):
            return _Checked(built, is_shared=False)
        if host and host.context is not None and not self._builds_without_context(name, plain, built, host):
            raise TypeError(self.needs_adapter(f"A validator of {name!r} that reads the validation context"))
        return _Checked(plain, is_shared=False)

    def lasts(self, name: str, value: Any) -> bool:
        """Whether the wrapper, if it is handed this value, gives the function the same."""
        with _informed(None):
            return self.survives_dump(value) and name not in changed_by_building(self._tool(name), {name: value})

    def changes(self, name: str, value: Any) -> bool:
        """Whether the function would run on a value that is not even equal to this one, if the model sent it."""
        with _informed(None), suppress(CoercionError, KeyError):
            return bool(self._build(name, value) != value)
        return False

    def survives_dump(self, value: Any) -> bool:
        with suppress(Exception):  # from a user's serializer
            return not self._framework.dumps or fingerprint(_dump(value)) == fingerprint(value)
        return False

    def has_no_null(self, name: str) -> bool:
        """Whether a null that is sent for the parameter is refused or dropped, so that only its default is None."""
        tool = self._tool(name)
        if tool.reads_info or tool.is_clean({name: None}):
            return False
        verdict = tool.check({name: None})
        return bool(verdict.problems) or name not in verdict.value

    def reads_info(self, name: str) -> bool:
        return self._tool(name).reads_info

    @lazy
    def defaults_of_options(self) -> dict[str, Any]:
        """The entries of the option `defaults`, by the parameters' names in Python."""
        defaults = self._options.get("defaults")
        entries = defaults.items() if isinstance(defaults, Mapping) else ()
        return {self._names[key]: each for key, each in entries if key in self._names}

    @lazy
    def option_error(self) -> str | None:
        """What to say of an option that acts on a call's keys, if the framework does not show them."""
        options, rules = self._options, self._options.get("rules", {})
        rename, extra = options.get("rename", False), options.get("extra")
        renames = rules.get("rename", bool(rename)) and (
            not isinstance(rename, Mapping) or not self._names.keys().isdisjoint(rename.values())
        )
        discards_keys = self._framework.discards_keys or not self._framework.validates
        acts_on_keys = {
            "rename": renames and not self._is_flat,
            "extra": (extra == "drop" and not self._is_flat) or (extra == "forbid" and discards_keys),
            "defaults": any(self._is_required(name) for name in self.defaults_of_options),
        }
        return next((self.needs_adapter(f"The option {name}") for name, acts in acts_on_keys.items() if acts), None)

    def _is_required(self, name: str) -> bool:
        return bool(self._tool(name).check({}).problems)

    def _is_optional(self, name: str) -> bool:
        return name in self.parameters and self.parameters[name].default is not Parameter.empty

    def needs_adapter(self, what: str) -> str:
        place = f"on {self._owner.tool().name} under {self._framework.name}"
        return f"{what} cannot work {place} with @coerced alone. Add the framework's adapter, or do without it."

    def _adapters_call(self) -> HandOff | None:
        """The current call, if an adapter or a toolbox has checked and reported it already."""
        call = CURRENT_CALL.get()
        return call if call is not None and call.awaits(self._owner.marker) else None

    def _refuse_barred(self, name: str) -> NoReturn:
        self._refuse(Verdict(None, problems=[wording.unknown_key((name,), self._owner.tool().parameters, [])]), depth=1)

    def _refuse(self, verdict: Verdict, depth: int, reports: bool = True) -> NoReturn:
        if reports and not self._is_second_try():
            self._owner.tool().report(verdict)
        raise validation_error(verdict.problems, depth) from verdict.cause

    def _keep_records(self, verdict: Verdict, marks: list[Mark]) -> None:
        if self._is_second_try():
            return
        tool, waiting = self._owner.tool(), self._owner.waiting
        if not tool.reporter.hooks:
            tool.report(verdict)  # The log has a line for each record, and does not group them.
        elif verdict.raw_records or waiting.has(marks[0]):  # A clean value must not take what a refused call has left.
            waiting.add(marks, verdict.raw_records)

    def _is_second_try(self) -> bool:
        """Whether the framework is validating a call again while it handles the first failure, which was reported."""
        return self._framework.tries_twice and isinstance(sys.exc_info()[1], ValidationError)

    def _may_be_a_word(self, name: str) -> bool:
        """Whether a null may be the model's answer "none" or "null". To drop it would give the tool its default."""
        if not self._framework.reads_null_words:
            return False
        tool = self._tool(name)
        if any(node.validators for node in descendants(*tool.top.nodes)):  # They may read any word.
            return True
        return tool.is_clean({name: "none"}) or name in tool.check({name: "null"}).value

    @on_trial()
    def _build(self, name: str, value: Any) -> Any:
        return self._tool(name).admit({name: value}, reports=False)[0][name]

    @on_trial()
    def _built_data(self, handed: Mapping[str, Any]) -> dict[str, Any]:
        """The earlier arguments as the function will get them. The framework has them as they were handed on."""
        data = {name: each.default if isinstance(each, Unsent) else each for name, each in handed.items()}
        sent = {name: each for name, each in handed.items() if name in self._names and not isinstance(each, Unsent)}
        with _informed(None), suppress(CoercionError):
            data |= self._tool(*sent).admit(self._owner.without_unsent(sent), reports=False)[0]
        return data

    def _builds_without_context(self, name: str, plain: Any, built: Any, host: Any) -> bool:
        with _informed(SimpleNamespace(data=host.data, field_name=host.field_name)), suppress(CoercionError):
            return state_of(self._build(name, plain)) == state_of(built)
        return False

    def _tool(self, *names: str, fills: bool = False, drops_null: bool = True) -> Tool:
        """The function's `Tool`, with these parameters alone. With `fills` it applies the option `defaults`."""
        key = names, fills, drops_null
        if key not in self._tools:
            parameters = [self.parameters[name].replace(kind=Parameter.KEYWORD_ONLY) for name in names]
            if not fills:  # Text that has swallowed an optional argument is known by that one's name.
                others = (key for key, name in self._names.items() if name not in names and self._is_optional(name))
                parameters += [Parameter(key, Parameter.KEYWORD_ONLY, default=None) for key in others if _is_name(key)]
            defaults = {name: each for name, each in self.defaults_of_options.items() if fills and name in names}
            options = {"defaults": defaults or False, "rules": {} if drops_null else {"omit_null": False}}
            self._tools[key] = self._owner.tool_with(parameters, options, "call", is_hosted=True)
        return self._tools[key]


@contextmanager
def _informed(info: Any) -> Iterator[None]:
    """Validators that run in this block find the earlier arguments and the context in `info`."""
    token = HOST_INFO.set(info)
    try:
        yield
    finally:
        HOST_INFO.reset(token)


def _is_name(key: str) -> bool:
    return key.isidentifier() and not keyword.iskeyword(key)


def _mark(name: str, checked: _Checked | None) -> Mark:
    return (name, None) if checked is None else mark_of(name, checked.value)
