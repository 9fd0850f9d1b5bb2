"""Coercing the positional and keyword arguments of a Python call."""

import functools
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from .._base.errors import SchemaError
from .._compiled.boundary import Boundary
from .._compiled.options import Options, check_options, strict_names, unknown_name
from .._tree.blueprint import Purpose
from .._tree.python.parameters import NAMES_ATTRIBUTE, LocalNames, signature_of
from .shortcuts import Shortcut, shortcut_for

Call = tuple[tuple[Any, ...], dict[str, Any]]

# Set on a `@coerced` function, and copied by `functools.wraps` to any wrapper around it.
GUARD_ATTRIBUTE = "__tool_arg_coerce_guard__"


class Guard:
    """Stands before one function."""

    def __init__(self, function: Callable[..., Any], options: Options, *, own: Options | None = None) -> None:
        """With another `@coerced` further in, which builds the real types, `own` has this one's options alone."""
        check_options(options)
        self.function = function
        self.options = options
        self._own = own
        self.signature = signature_of(function)
        self.local_names = LocalNames(function)
        parameters = self.signature.parameters.values()
        self._positional = [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self._positional_only = [each for each in parameters if each.kind is Parameter.POSITIONAL_ONLY]
        self._surplus = next((each.name for each in parameters if each.kind is Parameter.VAR_POSITIONAL), None)
        self._boundaries: dict[bool, Boundary] = {}
        # By the number of positional arguments, filled as calls are met.
        self.shortcuts: dict[int, Shortcut | None] = {}

        try:
            self.boundary()
        except SchemaError as error:
            if not _awaits_a_name(error):
                raise
            for name in strict_names(options) - self.signature.parameters.keys():
                raise ValueError(unknown_name("strict parameter", name, self.signature.parameters)) from None

    def boundary(self, variadic: bool = False) -> Boundary:
        """Compiled on first use if a forward reference kept that from happening at once."""
        boundary = self._boundaries.get(variadic)
        if boundary is None:
            options: Any = self.options if self._own is None else self._own
            if not variadic and self._surplus in strict_names(options):
                options = {**options, "strict": strict_names(options) - {self._surplus}}
            target = self.stand_in()
            purpose: Purpose = "variadic call" if variadic else "call"
            boundary = self._boundaries[variadic] = Boundary(target, options, purpose, builds=self._own is None)
            self.local_names.release_frames()
        return boundary

    def stand_in(self) -> Callable[..., Any]:
        """The function as a target, with the local names that its annotations need. The original is not marked."""
        target = functools.update_wrapper(functools.partial(self.function), self.function)
        setattr(target, NAMES_ATTRIBUTE, self.local_names)
        return target

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """The call with its arguments coerced. Raises CoercionError, or TypeError where Python would."""
        count = len(args)
        if count not in self.shortcuts and len(self._positional_only) <= count <= len(self._positional):
            self.shortcuts[count] = shortcut_for(self.boundary(), self._positional[:count])
        if not args and not self._positional_only:
            return (), self._coerce(dict(kwargs), self.boundary())
        sent = dict(zip(self._positional, args, strict=False))
        surplus = args[len(self._positional) :]
        if surplus and self._surplus:
            sent[self._surplus] = list(surplus)
        # `f(1, a=2)` is legal if `a` is positional-only and `**kwargs` takes the other.
        clashing = {f"**{key}": key for key in kwargs if key in sent}
        if clashing or (surplus and not self._surplus):
            self.signature.bind_partial(*args, **kwargs)
        sent.update({f"**{key}" if key in sent else key: value for key, value in kwargs.items()})

        args, kwargs = self.arrange(self._coerce(sent, self.boundary(variadic=bool(surplus))), count)
        return args, {clashing.get(key, key): value for key, value in kwargs.items()} if clashing else kwargs

    @staticmethod
    def _coerce(sent: dict[str, Any], boundary: Boundary) -> dict[str, Any]:
        hidden = boundary.pipeline.blueprint.hidden
        passed_through = {key: sent.pop(key) for key in hidden if key in sent} if hidden else None
        built: dict[str, Any] = boundary.coerce_arguments(sent, boundary.is_clean(sent))
        return built | passed_through if passed_through else built

    def arrange(self, arguments: dict[str, Any], positional_count: int = 0) -> Call:
        """Named arguments as a call. Those that came by position, or that can only go so, are passed by position."""
        kwargs = dict(arguments)
        surplus = kwargs.pop(self._surplus, ()) if self._surplus and positional_count > len(self._positional) else ()
        names = self._positional[: max(positional_count, len(self._positional_only))]
        while names and names[-1] not in kwargs and not surplus:
            names.pop()
        args = []
        for name in names:
            value = kwargs.pop(name, self.signature.parameters[name].default)
            if value is Parameter.empty:
                raise TypeError(f"missing a required argument: {name!r}")
            args.append(value)
        return (*args, *surplus), kwargs


def guard_of(function: object) -> Guard | None:
    guard = getattr(function, GUARD_ATTRIBUTE, None)
    return guard if isinstance(guard, Guard) else None


def _awaits_a_name(error: SchemaError) -> bool:
    """Whether a class that is defined further down may put this right."""
    cause = error.__cause__
    return isinstance(cause, NameError | AttributeError) or getattr(cause, "code", None) == "class-not-fully-defined"
