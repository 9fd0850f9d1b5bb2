"""A function's parameters, with their annotations resolved."""

import builtins
import functools
import inspect
import re
import sys
from collections.abc import Callable
from inspect import Parameter
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, get_args, get_origin

import typing_extensions
from typing_extensions import get_type_hints

from ..._base.display import shorten
from ..._base.errors import SchemaError
from .annotations import parts
from .typed_dicts import typed_dict_fields

# Frameworks fill these themselves. They are known by name, since none of the frameworks is imported.
_INJECTED_CLASSES = {
    "mcp": {"Context", "ServerRequestContext", "Resolve"},
    "fastmcp": {"Context"},
    "pydantic_ai": {"RunContext"},
    "agents": {"RunContextWrapper"},
    "langchain_core": {"RunnableConfig", "InjectedToolArg", "_DirectlyInjectedToolArg", "BaseCallbackManager"},
    "langgraph": {"ToolRuntime", "Runtime"},
    "google": {"ToolContext"},
    "uncalled_for": {"Dependency"},
    "docket": {"Dependency"},
}
_UNPACK = {typing_extensions.Unpack, getattr(sys.modules["typing"], "Unpack", typing_extensions.Unpack)}
# Set by `@coerced` to a `LocalNames`, since the frames around a definition have left the stack by the time of a call.
NAMES_ATTRIBUTE = "__tool_arg_coerce_names__"


class Declared(NamedTuple):
    name: str
    annotation: Any = Any
    required: bool = False
    default: Any = Parameter.empty
    kind: Any = Parameter.KEYWORD_ONLY
    hidden: bool = False


class LocalNames:
    """The names that a function's postponed annotations use from the functions and classes around it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = _source_of(function)
        written = " ".join(str(each.annotation) for each in signature_of(function).parameters.values())
        self._mentioned = set(re.findall(r"\w+", written))
        outer = getattr(source, "__globals__", {})
        self._outer_types = {name for name in self._mentioned if _is_type(outer.get(name, vars(builtins).get(name)))}
        # Reading a frame's locals keeps them alive for as long as it runs, so only those that may matter are read.
        self._frames = [each for each in _enclosing_frames(function) if _may_bind(each.f_code, self._mentioned)]
        self._names = {each.__name__: each for each in getattr(source, "__type_params__", ())}

    def read(self) -> dict[str, Any]:
        for frame in reversed(self._frames):
            for name, value in frame.f_locals.items():
                # A method or a variable may share its name with a type that is mentioned, such as `date` or `list`.
                if name in self._mentioned and (name not in self._outer_types or _is_type(value)):
                    self._names[name] = value
        return self._names

    def release_frames(self) -> None:
        self.read()
        self._frames = []


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            return inspect.signature(function, annotation_format=Format.FORWARDREF)
        return inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"Cannot read the signature of {name_of(function)}: {shorten(str(error), 200)}") from None


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def read_parameters(function: Callable[..., Any]) -> list[Declared]:
    """Raises SchemaError, naming the parameter, for an annotation that cannot be resolved."""
    source = _source_of(function)
    local_names = getattr(function, NAMES_ATTRIBUTE, None) or LocalNames(function)
    namespaces = getattr(source, "__globals__", {}), local_names.read()
    declared = []
    for index, parameter in enumerate(signature_of(function).parameters.values()):
        name, default, kind = parameter.name, parameter.default, parameter.kind
        if (index == 0 and _is_receiver(parameter)) or _is_injected(default):
            declared.append(Declared(name, kind=kind, hidden=True))
            continue
        try:
            annotation = Any if parameter.annotation is Parameter.empty else _resolve(parameter.annotation, *namespaces)
            if kind is Parameter.VAR_KEYWORD and get_origin(annotation) in _UNPACK:
                declared += [Declared(key, *field) for key, field in typed_dict_fields(get_args(annotation)[0]).items()]
                continue
        except Exception as error:
            place = f"parameter {name!r} of {name_of(function)}"
            raise SchemaError(f"Cannot resolve the annotation of {place}: {shorten(str(error), 200)}") from error
        required = default is Parameter.empty and kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        declared.append(Declared(name, annotation, required, default, kind, any(map(_is_injected, parts(annotation)))))
    return declared


def _enclosing_frames(function: Callable[..., Any]) -> list[FrameType]:
    """The running functions and class bodies that enclose a definition, innermost first."""
    code = getattr(_source_of(function), "__code__", None)
    frames = []
    frame = inspect.currentframe()
    while frame is not None and code is not None:
        if _defines(frame.f_code, code) and frame.f_code.co_name != "<module>":
            frames.append(frame)
            code = frame.f_code
        frame = frame.f_back
    return frames


def _may_bind(code: CodeType, names: set[str]) -> bool:
    is_class_body = not code.co_flags & inspect.CO_OPTIMIZED
    return not names.isdisjoint(code.co_names if is_class_body else code.co_varnames + code.co_cellvars)


def _defines(outer: CodeType, inner: CodeType) -> bool:
    nested = (each for each in outer.co_consts if isinstance(each, CodeType))
    return outer.co_filename == inner.co_filename and any(each is inner or _defines(each, inner) for each in nested)


def _source_of(function: Any) -> Any:
    """The plain function in whose module the annotations were written."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _source_of(function.func)
    if inspect.ismethod(function):
        return _source_of(function.__func__)
    if inspect.isclass(function):
        return inspect.unwrap(function.__init__)
    return function if inspect.isroutine(function) else inspect.unwrap(type(function).__call__)


def _is_type(value: Any) -> bool:
    return isinstance(value, type | ModuleType) or get_origin(value) is not None


def _resolve(annotation: Any, global_names: dict[str, Any], local_names: dict[str, Any]) -> Any:
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, global_names, local_names, include_extras=True)["value"]


def _is_receiver(parameter: Parameter) -> bool:
    if parameter.name == "self":
        return True
    annotation = parameter.annotation
    return parameter.name == "cls" and (
        annotation is Parameter.empty or (get_origin(annotation) or annotation) is type or "type[" in str(annotation)
    )


def _is_injected(part: Any) -> bool:
    if part is typing_extensions.Self:
        return True
    classes = (part if isinstance(part, type) else type(part)).__mro__
    return any(each.__name__ in _INJECTED_CLASSES.get(each.__module__.partition(".")[0], ()) for each in classes)
