"""Coercing the positional and keyword arguments of a Python call."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from pydantic.fields import FieldInfo

from .._base.errors import CoercionError, SchemaError
from .._base.values import ABSENT, are_same, default_for_call
from .._options import Options, strict_names, unknown_name
from .._python.callables import Marker, mark, name_of, unwrap
from .._python.parameters import VARIADIC, Positions, read_parameters
from .._python.states import copy_built, state_of
from .._schema.targets import Purpose
from .._tool.hand_off import Handed, HandOff, changed_by_building
from .._tool.tool import Layer, Tool
from .unsent import UNSENT_TYPES, Unsent
from .waiting import ANY_NAME, Mark, WaitingRecords, mark_of

PythonCall = tuple[tuple[Any, ...], dict[str, Any]]


class Binder:
    """Names each argument of one `@coerced` function, has its `Tool` coerce them, and puts them back."""

    def __init__(self, function: Callable[..., Any], marker: Marker, options: Options, builds: bool) -> None:
        self.marker, self._options, self._builds = marker, options, builds
        self.positions = Positions(function)
        self._name = name_of(function)
        self.bound = unwrap(function).bound
        self._tools: dict[bool, Tool] = {}
        self._parts: dict[tuple[str, ...], Tool] = {}
        # By the number of positional arguments, filled as calls are met.
        self.shortcuts: dict[int, Any] = {}
        self.waiting = WaitingRecords()
        # Set once a framework has been shown the signature.
        self._expects_unsent = self._guards_shortcuts = False
        self._null_defaults: frozenset[str] = frozenset()
        self._first_check: Callable[[dict[str, Any]], None] | None = None

    def compile_if_possible(self) -> None:
        """Compile now, so that mistakes show at decoration. A forward reference puts it off to the first call."""
        try:
            self.tool()
        except SchemaError as error:
            cause = error.__cause__
            if (
                not isinstance(cause, NameError | AttributeError)
                and getattr(cause, "code", "") != "class-not-fully-defined"
            ):
                raise
            parameters = self.positions.signature.parameters
            for name in strict_names(self._options) - parameters.keys():
                raise ValueError(unknown_name("strict parameter", name, parameters)) from None

    def tool(self, is_variadic: bool = False) -> Tool:
        """The function's `Tool`. With `is_variadic` it also takes `*args`, as a list under that parameter's name."""
        tool = self._tools.get(is_variadic)
        if tool is None:
            options: Any = self._options
            unsent = {*self.bound, *(() if is_variadic else [self.positions.surplus])}
            if not unsent.isdisjoint(strict_names(options)):
                options = {**options, "strict": strict_names(options) - unsent}
            purpose: Purpose = "variadic call" if is_variadic else "call"
            tool = self._tools[is_variadic] = Tool(self.marker.wrapper, options, name=self._name, purpose=purpose)
            self.marker.local_names.release_frames()
        return tool

    def tool_with(self, parameters: list[Parameter], options: Layer, purpose: Purpose, is_hosted: bool = False) -> Tool:
        """A `Tool` for some of the function's parameters, with its name and options."""

        def target() -> None: ...

        target.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        mark(target, self.marker)
        return Tool(target, options, name=self.tool().name, purpose=purpose, is_hosted=is_hosted)

    def expect_unsent(self, name: str, default: Unsent | None = None) -> None:
        """A framework may now pass this default for the parameter, or any `Unsent` if none is given."""
        self._expects_unsent = True
        if self._guards_shortcuts:
            return
        shortcut = None if default is None or name not in self.tool().parameters else self.tool().shortcut_for([name])
        if shortcut is None or shortcut[0]((default,)):  # It would be taken for the value that it shows.
            self._guards_shortcuts = True
            self.shortcuts.clear()

    def expect_null_default(self, name: str) -> None:
        """A framework may now pass None for this parameter, which has that default but takes no null."""
        self._null_defaults |= {name, *self.tool().aliases.get(name, ())}

    def check_first(self, check: Callable[[dict[str, Any]], None]) -> None:
        """For a framework that runs no early check. This one is given each call's arguments by name, and may raise."""
        self._first_check = check
        self.shortcuts.clear()

    def coerce(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> PythonCall:
        """Raises CoercionError, or TypeError where Python would."""
        count = len(args)
        if self._first_check:
            self._first_check(dict(zip(self.positions.names, args, strict=False)) | kwargs)
        elif count not in self.shortcuts and self.positions.least <= count <= len(self.positions.names):
            self._add_shortcut(count)
        return self._by_name(args, kwargs, None)

    def finish(self, call: HandOff, args: tuple[Any, ...], kwargs: dict[str, Any]) -> PythonCall:
        """The arguments of a call that a toolbox or an adapter has checked and reported already."""
        if call.is_built:
            # The MCP SDK sees our wrapper's `**kwargs`, and so passes aliases. Turn them back into names.
            aliases = self.tool().aliases
            names = {keys[0]: name for name, keys in aliases.items() if name not in kwargs and keys[0] not in aliases}
            kwargs = {names.get(key, key): value for key, value in kwargs.items()}
            has_unsent = self._expects_unsent and not UNSENT_TYPES.isdisjoint(map(type, (*args, *kwargs.values())))
            if call.handed is None and not has_unsent:
                return args, kwargs
        try:
            return self._by_name(args, kwargs, call)
        except CoercionError as error:
            names_of = self.tool().top.names_of
            keys = {each.path[0] for each in error.problems if each.path and each.code != "missing"}
            if added := {key for key in keys if call.was_built or names_of(key).isdisjoint(call.verdict.value)}:
                # The value is the program's. Feedback would quote it to the model, which could not correct it anyway.
                name = min(map(str, added))
                raise TypeError(f"{self._name} refuses the value that the program gave for {name!r}") from error
            call.refuse(error.problems)
            raise

    def without_unsent(self, passed: dict[str, Any]) -> dict[str, Any]:
        """What a framework has passed, less the defaults that the wrapper must not take for sent values."""
        return {
            key: value
            for key, value in passed.items()
            if type(value) not in UNSENT_TYPES and (value is not None or key not in self._null_defaults)
        }

    def _add_shortcut(self, count: int) -> None:
        shortcut: Any = self.tool().shortcut_for(self.positions.names[:count])
        is_guarded = self._guards_shortcuts
        if shortcut:
            positional_are_ready, keywords_are_ready, needs_no_keywords, build = shortcut
            if is_guarded:
                positional_are_ready = _unless_unsent(positional_are_ready, iter)
                keywords_are_ready = _unless_unsent(keywords_are_ready, dict.values)
            shortcut = positional_are_ready, keywords_are_ready, needs_no_keywords, build if self._builds else None
        self.shortcuts[count] = shortcut
        if self._guards_shortcuts != is_guarded or self._first_check:  # A framework has taken it in another thread.
            self.shortcuts.clear()

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any], call: HandOff | None) -> PythonCall:
        """Name the arguments, check and build them, and put them back. `call` has been checked and reported already."""
        positions = self.positions
        if not args and not positions.least:
            return (), self._admit(self.tool(), dict(kwargs), call)
        sent = dict(zip(positions.names, args, strict=False))
        surplus = args[len(positions.names) :]
        if surplus and positions.surplus:
            sent[positions.surplus] = list(surplus)
        # `f(1, a=2)` is legal if `a` is positional-only and `**kwargs` takes the other.
        clashing = {f"**{key}": key for key in kwargs if key in sent}
        if clashing or (surplus and not positions.surplus):
            positions.signature.bind_partial(*args, **kwargs)
        sent.update({f"**{key}" if key in sent else key: value for key, value in kwargs.items()})

        args, kwargs = positions.arrange(self._admit(self.tool(bool(surplus)), sent, call), len(args))
        return args, {clashing.get(key, key): value for key, value in kwargs.items()} if clashing else kwargs

    def _admit(self, tool: Tool, passed: dict[str, Any], call: HandOff | None) -> dict[str, Any]:
        for key, value in self.bound.items():  # A framework passes a parameter's default, which is the bound value.
            if key in passed and are_same(passed[key], value):
                del passed[key]
        hidden = tool.hidden
        passed_through = {key: passed.pop(key) for key in hidden if key in passed} if hidden else None
        sent = self.without_unsent(passed) if self._expects_unsent or self._null_defaults else passed
        if call and call.is_built:
            built = tool.with_defaults(dict(sent)) if call.handed is None else self._admit_changes(sent, call.handed)
        else:
            earlier = self.waiting.take(self._marks(tool, sent)) if self.waiting.is_used and not call else ()
            built = tool.admit(sent, builds=self._builds, reports=not call, earlier=earlier)[0]
        if len(sent) < len(passed) and self._builds:
            built = self._own_defaults(passed.keys() - sent.keys()) | built
        return built | passed_through if passed_through else built

    def _admit_changes(self, sent: dict[str, Any], handed: dict[str, Handed]) -> dict[str, Any]:
        """Check the arguments that a decorator, a callback or the context has changed or added since the check."""
        tool = self.tool()
        # A decorator may pass a `Field(...)` for a default, and a framework any default. Neither is validated.
        sent = {key: value for key, value in sent.items() if not isinstance(value, FieldInfo)}
        given = {key: value for key, value in sent.items() if key in handed or not self._is_default(key, value)}
        kept = {name: each for name, each in handed.items() if state_of(sent.get(name, ABSENT)) in each.states}
        changed = {key: value for key, value in given.items() if key not in kept}
        built: dict[str, Any] = {}
        if changed:
            if tool.reads_info:  # A validator of another argument may depend on a changed one.
                part, changed, kept = tool, given, {}
            else:
                part = self._part(*(name for name, keys in tool.aliases.items() if changed.keys() & {name, *keys}))
            built, verdict = part.admit(changed, builds=self._builds, reports=False)
            # Such a value may be a validator's result, edited. To validate it again would make cents of cents.
            edited = {name: built[name] for name in built if name in handed and handed[name].is_built}
            if doubtful := edited and edited.keys() & changed_by_building(part, built):
                raise TypeError(
                    f"{min(doubtful)!r} was changed on its way to {self._name}, after its validators had run. "
                    "Change it before the adapter sees the call, or beneath @coerced"
                )
            if verdict.raw_records:
                tool.report(verdict)
        if not self._builds:  # An inner `@coerced` builds the values, so leave the unchanged ones as they came.
            return sent | built
        # What was passed on unbuilt is copied, since a retrying decorator expects each try to start afresh.
        unchanged = {name: each.built if each.is_built else copy_built(each.built) for name, each in kept.items()}
        return tool.with_defaults({key: sent[key] for key in sent if key not in changed} | built | unchanged)

    def _part(self, *names: str) -> Tool:
        """The function's `Tool` with only these named parameters, and any `*args` and `**kwargs`."""
        if names not in self._parts:
            declared = (
                each for each in read_parameters(self.marker.wrapper) if each.name in names or each.kind in VARIADIC
            )
            parameters = [
                Parameter(name, kind if kind in VARIADIC else Parameter.KEYWORD_ONLY, default=default, annotation=hint)
                for name, hint, _, default, kind, *_ in declared
            ]
            parameters.sort(key=lambda each: each.kind)
            self._parts[names] = self.tool_with(parameters, {"defaults": False}, "variadic call")
        return self._parts[names]

    def _is_default(self, name: str, value: Any) -> bool:
        parameter = self.positions.signature.parameters.get(name)
        return parameter is not None and are_same(value, parameter.default)

    def _own_defaults(self, names: set[str]) -> dict[str, Any]:
        """A framework gives each call a copy of a default list, where Python would share it."""
        unsent = (each for name, each in self.positions.signature.parameters.items() if name in names)
        return {each.name: default_for_call(each.default) for each in unsent if each.default is not Parameter.empty}

    def _marks(self, tool: Tool, sent: dict[str, Any]) -> list[Mark]:
        """What the records of this call are found by. A value that may be a default counts as sent and as not sent."""
        rest, marks = dict(sent), list[Mark]()
        surplus = rest.pop(self.positions.surplus or "", ())
        for name, keys in tool.aliases.items():
            values = [rest.pop(key) for key in (name, *keys) if key in rest]
            marks += [mark_of(name, value) for value in values]
            default = getattr(self.positions.signature.parameters.get(name), "default", Parameter.empty)
            if (
                not values
                or default is Parameter.empty
                or isinstance(default, FieldInfo)
                or are_same(values[0], default)
            ):
                marks.append((name, None))
        return marks + [mark_of(ANY_NAME, value) for value in (*surplus, *rest.values())]


def _unless_unsent(is_ready: Callable[[Any], bool], values_of: Callable[[Any], Any]) -> Callable[[Any], bool]:
    has_none = UNSENT_TYPES.isdisjoint
    return lambda arguments: has_none(map(type, values_of(arguments))) and is_ready(arguments)
