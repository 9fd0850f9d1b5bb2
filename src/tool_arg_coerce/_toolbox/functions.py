"""A tool's function: what lies under its wrappers, and calling it without a second coercion."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from operator import is_
from typing import Any

from .._compiled.options import OPTIONS_ATTRIBUTE, Options
from .._decorator.guard import Call, Guard, guard_of
from .._decorator.handoff import HANDOFF
from .._tree.python.parameters import NAMES_ATTRIBUTE, signature_of

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_PYTHONS_OWN_DOCSTRINGS = {inspect.getdoc(each) for each in (functools.partial, type.__call__)}


class _Bound:
    """The type of a parameter that a `partial` fills. No JSON can be one, so a model can neither see nor send it."""


class Function:
    """Any callable, seen through `functools.partial`, `functools.wraps` and `__call__`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._layers = layers = list(_layers(function))
        self._guards = list(dict.fromkeys(filter(None, map(guard_of, layers))))
        self._arrange: Callable[[dict[str, Any]], Call] = lambda arguments: ((), arguments)
        self.options: Options = self._guards[0].options if self._guards else {}
        self.is_coerced = bool(self._guards)
        self.is_async = any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in layers)
        self.docstring = next(filter(None, map(_docstring_of, layers)), "")

    def target(self) -> Callable[..., Any]:
        """Its signature alone, for the core to compile. Raises SchemaError if it has none."""
        signature = signature_of(self._function)
        bound = {key for each in self._layers if isinstance(each, functools.partial) for key in each.keywords}
        parameters = [each for each in signature.parameters.values() if each.name not in bound]
        named = (key for key in sorted(bound) if key.isidentifier())
        parameters += [Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=_Bound) for key in named]
        target: Any = functools.partial(self._function)
        target.__signature__ = signature.replace(parameters=sorted(parameters, key=lambda each: each.kind))
        setattr(target, OPTIONS_ATTRIBUTE, {})
        setattr(target, NAMES_ATTRIBUTE, self._guards[0].local_names if self._guards else None)
        if any(each.kind is Parameter.POSITIONAL_ONLY for each in parameters):
            self._arrange = Guard(target, {}).arrange
        return target  # type: ignore[no-any-return]

    def needs(self) -> list[str]:
        """The parameters that a call must fill. None is certain under a decorator, which may fill them itself."""
        if sum(hasattr(each, "__wrapped__") for each in self._layers) > len(self._guards):
            return []
        parameters = signature_of(self._function).parameters.values()
        return [each.name for each in parameters if each.default is Parameter.empty and each.kind not in _VARIADIC]

    def call(self, arguments: dict[str, Any]) -> Any:
        with self._handed_off():
            value = self._start(arguments)
            return _wait_for(value) if _is_pending(value) else value

    async def acall(self, arguments: dict[str, Any]) -> Any:
        import asyncio

        with self._handed_off():
            value = self._start(arguments) if self.is_async else await asyncio.to_thread(self._start_apart, arguments)
            return await _finish(value)

    def _start(self, arguments: dict[str, Any]) -> Any:
        args, kwargs = self._arrange(arguments)
        return _drained(self._function(*args, **kwargs))

    def _start_apart(self, arguments: dict[str, Any]) -> Any:
        try:
            return self._start(arguments)
        except StopIteration as error:  # a future cannot hold one, and would never finish
            raise RuntimeError("the tool raised StopIteration") from error

    @contextmanager
    def _handed_off(self) -> Iterator[None]:
        token = HANDOFF.set(_Checked(self._guards) if self._guards else None)
        try:
            yield
        finally:
            HANDOFF.reset(token)


class _Checked:
    """Lets the call through the tool's own `@coerced`, and again only with the very same objects, as in a retry."""

    def __init__(self, guards: list[Guard]) -> None:
        self._guards = guards
        self._claimed: dict[Guard, Call] = {}

    def claim(self, guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if guard not in self._guards:
            return False
        first_args, first_kwargs = self._claimed.setdefault(guard, (args, kwargs))
        is_alike = len(args) == len(first_args) and list(kwargs) == list(first_kwargs)
        return is_alike and all(map(is_, (*args, *kwargs.values()), (*first_args, *first_kwargs.values())))


def _docstring_of(layer: Any) -> str:
    """A method inherits its docstring. A class does not, since that of a base such as `BaseModel` is about the base."""
    text = inspect.getdoc(layer) if inspect.isroutine(layer) else inspect.cleandoc(layer.__doc__ or "")
    return text if text and text not in _PYTHONS_OWN_DOCSTRINGS else ""


def _layers(function: Any) -> Iterator[Any]:
    while function is not None:
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        else:
            function = None if inspect.isroutine(function) or inspect.isclass(function) else function.__call__


def _drained(value: Any) -> Any:
    """A generator's body runs only as it is read, and that must be while its errors are still the tool's."""
    return list(value) if isinstance(value, Iterator) and not inspect.isawaitable(value) else value


def _is_pending(value: Any) -> bool:
    return inspect.isawaitable(value) or isinstance(value, AsyncIterator)


async def _finish(value: Any) -> Any:
    while inspect.isawaitable(value):
        value = await value
    return [item async for item in value] if isinstance(value, AsyncIterator) else _drained(value)


def _wait_for(value: Any) -> Any:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # Waiting in another thread would hang on anything that belongs to the blocked loop.
        discard(value)
        raise RuntimeError("the tool is async and an event loop is running, so it needs adispatch or arun")
    return asyncio.run(_finish(value))


def discard(awaitable: Any) -> None:
    """Spares the user a warning that it was never awaited."""
    if inspect.iscoroutine(awaitable):
        awaitable.close()
