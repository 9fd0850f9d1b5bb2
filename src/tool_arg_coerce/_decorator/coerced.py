"""The decorator, with a wrapper for each kind of function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast, overload

from typing_extensions import Unpack

from .._compiled.options import OPTIONS_ATTRIBUTE, Options, check_options, merge_options, options_of
from .._tree.python.parameters import NAMES_ATTRIBUTE
from .guard import GUARD_ATTRIBUTE, Guard, guard_of
from .handoff import HANDOFF

Function = TypeVar("Function", bound="Callable[..., Any] | classmethod[Any, ..., Any]")

# Set by `@box.tool`, which has taken the bare function by the time a `@coerced` above it is applied.
DECLARED_ATTRIBUTE = "__tool_arg_coerce_declared__"


@overload
def coerced(function: Function, /, **options: Unpack[Options]) -> Function: ...
@overload
def coerced(**options: Unpack[Options]) -> Callable[[Function], Function]: ...
def coerced(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Coerce a function's arguments to its type hints before each call. Use it bare or with options.

    A call that is refused raises `CoercionError`, and the function does not run. A coroutine or a generator is checked
    when it starts. Unannotated parameters, arbitrary classes and frameworks' context objects pass through.
    """
    if function is None:
        check_options(options)
        return functools.partial(coerced, **options)
    if isinstance(function, classmethod | staticmethod):
        return type(function)(coerced(function.__func__, **options))
    if isinstance(function, type) or not callable(function):
        raise TypeError("@coerced goes on a function or a method, and takes its options by keyword")
    inner, own = guard_of(function), None
    if (inner_options := options_of(function)) is not None:
        own, options = options, merge_options(inner_options, options)
        if inner and inspect.isfunction(function) and getattr(function, "__wrapped__", None) is inner.function:
            function, own = inner.function, own if options_of(inner.function) is not None else None
    guard = Guard(function, options, own=own)
    for redeclare in getattr(function, DECLARED_ATTRIBUTE, ()):
        redeclare(options)
    wrapper = functools.wraps(function)(_wrapper_for(function, _checked(guard)))
    setattr(wrapper, GUARD_ATTRIBUTE, guard)
    setattr(wrapper, OPTIONS_ATTRIBUTE, options)
    setattr(wrapper, NAMES_ATTRIBUTE, guard.local_names)
    return wrapper


def _checked(guard: Guard) -> Callable[..., Any]:
    function, shortcuts, current_handoff = guard.function, guard.shortcuts, HANDOFF.get

    def checked(*args: Any, **kwargs: Any) -> Any:
        handoff = current_handoff()
        if handoff is not None and handoff.claim(guard, args, kwargs):
            return function(*args, **kwargs)
        shortcut = shortcuts.get(len(args))
        if shortcut is not None:
            positional_are_ready, keywords_are_ready, needs_no_keywords = shortcut
            if not kwargs:
                if needs_no_keywords and positional_are_ready(args):
                    return function(*args)
            elif keywords_are_ready(kwargs) and (not args or positional_are_ready(args)):
                return function(*args, **kwargs)
        args, kwargs = guard.prepare(args, kwargs)
        return function(*args, **kwargs)

    return checked


def _wrapper_for(function: Any, checked: Callable[..., Any]) -> Callable[..., Any]:
    """Frameworks ask what kind of function a tool is, so the wrapper must be of the same kind."""

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await checked(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from checked(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = checked(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                step = inner.athrow(error)

    for candidate in (function, type(function).__call__):
        if inspect.iscoroutinefunction(candidate):
            return coroutine
        if inspect.isgeneratorfunction(candidate):
            return generator
        if inspect.isasyncgenfunction(candidate):
            return cast(Callable[..., Any], async_generator)
    return checked
