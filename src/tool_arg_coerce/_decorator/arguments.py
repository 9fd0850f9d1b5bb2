"""Coercing the positional and keyword arguments of a Python call."""

from collections.abc import Callable
from typing import Any

from .._base.errors import CoercionError, SchemaError
from .._base.values import are_same
from .._options import Options, strict_names, unknown_name
from .._python.callables import Marker, name_of, unwrap
from .._python.parameters import Positions
from .._schema.targets import Purpose
from .._tool.runnable import Call
from .._tool.tool import Tool
from .watch import warn_of_framework

PythonCall = tuple[tuple[Any, ...], dict[str, Any]]


class Arguments:
    """Names each argument of one `@coerced` function, has its `Tool` coerce them, and puts them back."""

    def __init__(self, function: Callable[..., Any], marker: Marker, options: Options, builds: bool) -> None:
        self.marker, self._options, self._builds = marker, options, builds
        self._positions = Positions(function)
        self._name = name_of(function)
        self._bound = unwrap(function).bound
        self._tools: dict[bool, Tool] = {}
        # By the number of positional arguments, filled as calls are met.
        self.shortcuts: dict[int, Any] = {}
        # Whether a framework seems to validate first. False once we have warned, or have seen an adapter at work.
        self._is_suspected: bool | None = None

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
            parameters = self._positions.signature.parameters
            for name in strict_names(self._options) - parameters.keys():
                raise ValueError(unknown_name("strict parameter", name, parameters)) from None

    def tool(self, is_variadic: bool = False) -> Tool:
        """The function's `Tool`. With `is_variadic` it also takes `*args`, as a list under that parameter's name."""
        tool = self._tools.get(is_variadic)
        if tool is None:
            options: Any = self._options
            unsent = {*self._bound, *(() if is_variadic else [self._positions.surplus])}
            if not unsent.isdisjoint(strict_names(options)):
                options = {**options, "strict": strict_names(options) - unsent}
            purpose: Purpose = "variadic call" if is_variadic else "call"
            tool = self._tools[is_variadic] = Tool(self.marker.wrapper, options, name=self._name, purpose=purpose)
            self.marker.local_names.release_frames()
        return tool

    def shortcut_for(self, count: int) -> Any:
        shortcut = self.tool().shortcut_for(self._positions.names[:count])
        return shortcut if self._builds or not shortcut else (*shortcut[:-1], None)

    def suspect_a_framework(self) -> None:
        """Have the next call warn, once, unless an adapter has checked it. A shortcut would skip the warning."""
        if self._is_suspected is None:
            self._is_suspected = True
            self.shortcuts.clear()

    def warn(self) -> None:
        warn_of_framework(self.tool().name)

    def coerce(self, args: tuple[Any, ...], kwargs: dict[str, Any], reports: bool = True) -> PythonCall:
        """Raises CoercionError, or TypeError where Python would."""
        positions, count = self._positions, len(args)
        if count not in self.shortcuts and positions.least <= count <= len(positions.names):
            self.shortcuts[count] = self.shortcut_for(count)
        if self._is_suspected and reports:
            self._is_suspected = False
            self.warn()
        if not args and not positions.least:
            return (), self._coerce_named(dict(kwargs), self.tool(), reports)
        sent = dict(zip(positions.names, args, strict=False))
        surplus = args[len(positions.names) :]
        if surplus and positions.surplus:
            sent[positions.surplus] = list(surplus)
        # `f(1, a=2)` is legal if `a` is positional-only and `**kwargs` takes the other.
        clashing = {f"**{key}": key for key in kwargs if key in sent}
        if clashing or (surplus and not positions.surplus):
            positions.signature.bind_partial(*args, **kwargs)
        sent.update({f"**{key}" if key in sent else key: value for key, value in kwargs.items()})

        args, kwargs = positions.arrange(self._coerce_named(sent, self.tool(bool(surplus)), reports), count)
        return args, {clashing.get(key, key): value for key, value in kwargs.items()} if clashing else kwargs

    def finish(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> PythonCall:
        """The arguments of a call that a toolbox or an adapter has checked and reported already."""
        self._is_suspected = False
        if not call.is_built:
            try:
                return self.coerce(args, kwargs, reports=False)
            except CoercionError as error:
                call.refuse(error)
        # The MCP SDK passes aliases to a function that seems to take any keyword, as a wrapper does.
        aliases = self.tool().aliases
        names = {keys[0]: name for name, keys in aliases.items() if name not in kwargs and keys[0] not in aliases}
        return args, {names.get(key, key): value for key, value in kwargs.items()}

    def accept(self, sent: dict[str, Any], tool: Tool, reports: bool) -> dict[str, Any]:
        return tool.accept(sent, builds=self._builds, reports=reports)[0]  # type: ignore[no-any-return]

    def _coerce_named(self, sent: dict[str, Any], tool: Tool, reports: bool) -> dict[str, Any]:
        for key, value in self._bound.items():  # A framework passes a parameter's default, which is the bound value.
            if key in sent and are_same(sent[key], value):
                del sent[key]
        hidden = tool.hidden
        passed_through = {key: sent.pop(key) for key in hidden if key in sent} if hidden else None
        built = self.accept(sent, tool, reports)
        return built | passed_through if passed_through else built
