"""The decorator, with a wrapper for each kind of function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast, overload

from typing_extensions import Unpack

from .._base.display import show
from .._options import Options, check_options, merge_options
from .._python.callables import Marker, mark, name_of, unwrap
from .._python.parameters import LocalNames
from .._tool.hand_off import CURRENT_CALL
from .binder import Binder
from .frameworks import UNLISTED, Framework
from .signature import Signatures

Function = TypeVar("Function", bound="Callable[..., Any] | classmethod[Any, ..., Any]")


@overload
def coerced(function: Function, /, *, framework: bool | None = None, **options: Unpack[Options]) -> Function: ...
@overload
def coerced(*, framework: bool | None = None, **options: Unpack[Options]) -> Callable[[Function], Function]: ...
def coerced(function: Any = None, /, *, framework: bool | None = None, **options: Unpack[Options]) -> Any:
    """Coerce a function's arguments to its type hints before each call. Use it bare or with options.

    A coroutine or a generator is checked when it starts. Unannotated parameters, arbitrary classes and frameworks'
    context objects pass through.

    Under a framework, write it beneath the framework's decorator. The advertised schema stays as it was, except that:

    - a value in the option `defaults` replaces the parameter's own default;
    - LangChain's gains a parameter's `discriminator`, and FastMCP's the default of `page: int = None`;
    - FastMCP describes a prompt's `str` argument by its JSON Schema, as it does the others.

    With no adapter, these cases are rarer:

    - If the framework shows one value at a time, options for the call's keys raise TypeError. For the keys inside one
      value, give them in `fields`. A conversion may be counted with another call that has the same value.
    - Under Google ADK, a model is refused if it comes in a wrapper or has a misspelt key, and a tool callback cannot
      mend a call that would be refused.
    - The validators of a schema of your own, such as LangChain's `args_schema`, run before the function's.
    - Code between the framework and the function sees a value from before its validator, if that takes a
      `ValidationInfo` or would change its own result. For a default that a validator would change, it sees an equal
      stand-in. Both hold with an adapter too, for a decorator above this one.

    Args:
        function: A function, a method, a `functools.partial` or a callable object, sync or async.
        framework: A framework that this package knows is shown the rules in the signature, so that they come before
            its own validation. Any other reader sees the signature as written. True shows them to every reader, for
            a framework that is not known, and False to none.
        **options: `strict`, `refuse`, `rules`, `fields`, `validate`, `rename`, `defaults`, `fuzzy_enums`, `extra`,
            `name`, `on_call` and `labels`. See `Options`.

    Raises:
        CoercionError: From the function, for a call that is refused. Its body does not run.
        SchemaError: For an annotation that cannot be used.
        TypeError, ValueError: For a wrong option, or for options above a toolbox's `@box.tool`.

    >>> @coerced(strict={"confirm"})
    ... def purge(ids: list[int], confirm: bool):
    ...     return ids
    >>> purge("4, 15", confirm=True)
    [4, 15]
    """
    check_options(options)
    if not isinstance(framework, bool | None):
        raise TypeError(f"framework takes True or False, not {show(framework)}")
    if function is None:
        return functools.partial(coerced, framework=framework, **options)
    if isinstance(function, classmethod | staticmethod):
        return type(function)(coerced(function.__func__, framework=framework, **options))
    if isinstance(function, type) or not callable(function):
        raise TypeError("@coerced goes on a function or a method, and takes its options by keyword")
    unwrapped = unwrap(function)
    if options and any(each.is_decorated_tool for each in unwrapped.markers):
        raise TypeError(
            f"A toolbox has {name_of(function)} already, and would not see these options. Write @coerced beneath "
            "@box.tool. For a variant that is not meant for the toolbox, declare the tool with box.add"
        )
    if [each.wrapper for each in unwrapped.coerced] == [function]:  # Merge two stacked `@coerced`.
        inner = unwrapped.coerced[0]
        function, options = inner.function, merge_options(unwrapped.options, options)
        framework = inner.framework if framework is None else framework
        unwrapped = unwrap(function)
    marker = Marker(function, options=merge_options(unwrapped.options, options), local_names=LocalNames(function))
    marker.framework = framework
    # With another `@coerced` further in, that one builds the real types.
    binder = Binder(function, marker, options, builds=not unwrapped.coerced)
    wrapper = marker.wrapper = functools.wraps(function)(_wrapper_for(function, _checked(function, marker, binder)))
    mark(wrapper, marker)
    if framework:
        binder.tool()  # A reader that is not known may hide the error of an annotation that is not resolved.
    else:
        binder.compile_if_possible()
    if framework is not False:
        signatures = Signatures(functools.partial(_publish, binder), UNLISTED if framework else None)
        signatures.install(wrapper, function, binder.positions.signature)
    return wrapper


def _publish(binder: Binder, framework: Framework) -> inspect.Signature:
    from .published import publish  # A program without a framework need not load it.

    return publish(binder, framework)


def _checked(function: Callable[..., Any], marker: Marker, binder: Binder) -> Callable[..., Any]:
    shortcuts, current_call = binder.shortcuts, CURRENT_CALL.get

    def checked(*args: Any, **kwargs: Any) -> Any:
        call = current_call()
        if call is not None and call.claim(marker, args, kwargs):
            args, kwargs = binder.finish(call, args, kwargs)
            return function(*args, **kwargs)
        shortcut = shortcuts.get(len(args))
        if shortcut is not None:
            positional_are_ready, keywords_are_ready, needs_no_keywords, build = shortcut
            if not kwargs:
                if needs_no_keywords and positional_are_ready(args):
                    return function(*args)
            elif keywords_are_ready(kwargs) and (not args or positional_are_ready(args)):
                return function(*args, **(build(kwargs) if build else kwargs))
        args, kwargs = binder.coerce(args, kwargs)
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
