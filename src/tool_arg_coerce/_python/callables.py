"""What lies under a callable's wrappers, and the one marker that this package leaves on a function."""

import functools
import inspect
import itertools
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._base.lazy import lazy
from .._options import Options

_MARKERS = "__tool_arg_coerce__"


@dataclass(eq=False, slots=True)
class Marker:
    """Left by one decorator. `functools.wraps` copies it to wrappers, so it is told apart by its identity."""

    # From `@coerced`: the function that it was given and the one that it made, its keywords, and the local names that
    # the annotations need.
    function: Any = None
    wrapper: Any = None
    options: Options | None = None
    framework: bool | None = None
    local_names: Any = None
    is_published: bool = False  # a framework has made a validator with the function's early checks in it
    # From a toolbox: what is strict there, and whether the function was declared with `@box.tool`.
    declared_strict: bool | Collection[str] = False
    is_decorated_tool: bool = False


class Transparent:
    """A link in a chain of `__wrapped__` that does nothing to a call, and so does not count as a decorator."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # With no `__name__`, no framework makes a tool of it, which would skip the wrapper.
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)


def mark(function: Callable[..., Any], marker: Marker) -> None:
    setattr(function, _MARKERS, (marker, *getattr(function, _MARKERS, ())))


def mark_declared(function: Any, strict: bool | Collection[str], is_decorated: bool) -> None:
    """Note that a toolbox has this function. A method's note goes on its function, and so holds for all instances."""
    holder = getattr(function, "__func__", function)
    said = ((each.declared_strict, each.is_decorated_tool) for each in getattr(holder, _MARKERS, ()))
    if (strict or is_decorated) and (strict, is_decorated) not in said:
        with suppress(AttributeError, TypeError, ValueError):  # A built-in function or a frozen object takes no note.
            mark(holder, Marker(declared_strict=strict, is_decorated_tool=is_decorated))


@dataclass(eq=False)
class Unwrapped:
    layers: list[Any]  # the callable, then all that it leads to
    markers: list[Marker]  # outermost first

    @property
    def coerced(self) -> list[Marker]:
        """The marker of each `@coerced` that a call passes."""
        return [each for each in self.markers if each.options is not None]

    @property
    def options(self) -> Options:
        """Those of the outermost `@coerced`, which has taken in those of any further in."""
        options = next((each.options for each in self.markers if each.options is not None), Options())
        if isinstance(defaults := options.get("defaults"), Mapping) and (bound := self.bound):
            options = {**options, "defaults": {key: each for key, each in defaults.items() if key not in bound}}
        # Behind a wrapper only a class's signature is read, which does not show its `strict=True`.
        is_strict = any(map(_is_strict_class, self.layers[1:])) or self.validate_call_is_strict
        return {**options, "strict": True} if is_strict else options

    @lazy
    def has_decorator_above_coerced(self) -> bool:
        """Whether a call passes somebody else's decorator on its way to a `@coerced`."""
        ours = [each.wrapper for each in self.coerced]
        above = itertools.takewhile(lambda layer: layer is not ours[-1], self.layers) if ours else ()
        return any(is_decorator(layer) and not any(layer is each for each in ours) for layer in above)

    @lazy
    def alters_calls_to_coerced(self) -> bool:
        """Whether a decorator or a `partial` may give a `@coerced` other arguments than the callable was given."""
        binds = self.coerced and self.bound.keys() - unwrap(self.coerced[-1].function).bound.keys()
        return bool(binds) or self.has_decorator_above_coerced

    @property
    def has_validate_call(self) -> bool:
        return any(map(_is_validate_call, self.layers))

    @property
    def validate_call_is_strict(self) -> bool:
        """pydantic has no public route to the config of a `@validate_call`. It is on an object in the closure."""
        cells = (cell for each in self.layers if _is_validate_call(each) for cell in each.__closure__ or ())
        holders = (getattr(cell.cell_contents, "__self__", None) for cell in cells)
        return any(getattr(getattr(each, "config_wrapper", None), "strict", False) for each in holders)

    @property
    def bound(self) -> dict[str, Any]:
        """The keywords that a `partial` fills. They are the program's, and a model may not send them."""
        partials = (each for each in reversed(self.layers) if isinstance(each, functools.partial))
        return {key: value for each in partials for key, value in each.keywords.items()}

    @property
    def source(self) -> Any:
        """The plain function in whose module the annotations were written."""
        return next((each for each in self.layers if not _inside(each)), self.layers[-1])


def unwrap(function: Any) -> Unwrapped:
    """Looks through `functools.wraps`, `partial`, methods, a class's `__init__` and an object's `__call__`."""
    layers: list[Any] = []
    pending = [function]
    while pending:
        layer = pending.pop()
        if isinstance(layer, Transparent):
            layer = layer.__wrapped__
        if not any(layer is each for each in layers):
            layers.append(layer)
            pending += reversed(_inside(layer))
    marked = (found for each in layers if type(found := getattr(each, _MARKERS, None)) is tuple)
    return Unwrapped(layers, list(dict.fromkeys(marker for found in marked for marker in found)))


def _inside(layer: Any) -> list[Any]:
    if inspect.ismethod(layer):
        return [layer.__func__]
    if isinstance(layer, type):
        return [layer.__init__]  # type: ignore[misc]
    found = [layer.__wrapped__] if hasattr(layer, "__wrapped__") else []
    if isinstance(layer, functools.partial):
        found.append(layer.func)
    elif callable(layer) and not inspect.isroutine(layer):
        found.append(type(layer).__call__)
    return found


def is_decorator(layer: Any) -> bool:
    """A bound method shows its function's `__wrapped__`, and is no further decorator."""
    return hasattr(layer, "__wrapped__") and not inspect.ismethod(layer)


def _is_validate_call(layer: Any) -> bool:
    return inspect.isfunction(layer) and getattr(layer, "raw_function", layer) is getattr(layer, "__wrapped__", None)


def _is_strict_class(layer: Any) -> bool:
    config = getattr(layer, "model_config", None) or getattr(layer, "__pydantic_config__", None)
    return isinstance(layer, type) and isinstance(config, dict) and bool(config.get("strict"))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def pydantic_class(function: Any) -> type | None:
    """The model or pydantic dataclass that a tool is, perhaps with keywords bound by a `partial`."""
    while isinstance(function, functools.partial) and not function.args:
        function = function.func
    return function if isinstance(function, type) and hasattr(function, "__pydantic_validator__") else None
