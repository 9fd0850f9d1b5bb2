"""A function's parameters, with their annotations resolved."""

import builtins
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Annotated, Any, ForwardRef, NamedTuple, get_args, get_origin

import typing_extensions
from typing_extensions import get_type_hints

from .._base.display import shorten
from .._base.errors import SchemaError
from .annotations import metadata_of, parts, typed_dict_fields
from .callables import is_decorator, name_of, unwrap

# Frameworks fill these themselves. They are known by name, since none of the frameworks is imported.
_INJECTED_CLASSES = {
    "mcp": {"Context", "ServerRequestContext", "Resolve"},
    "fastmcp": {"Context", "Dependency"},
    "pydantic_ai": {"RunContext"},
    "agents": {"RunContextWrapper"},
    "langchain_core": {"RunnableConfig", "InjectedToolArg", "_DirectlyInjectedToolArg", "BaseCallbackManager"},
    "langgraph": {"ToolRuntime", "Runtime"},
    "google": {"ToolContext", "ReadonlyContext"},
    "strands": {"ToolContext", "Agent"},
    "agno": {"RunContext", "Agent", "Team", "FunctionCall"},
    "uncalled_for": {"Dependency"},
    "docket": {"Dependency"},
}
_UNPACK = {typing_extensions.Unpack, getattr(sys.modules["typing"], "Unpack", typing_extensions.Unpack)}
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Declared(NamedTuple):
    name: str
    annotation: Any = Any
    required: bool = False
    default: Any = Parameter.empty
    kind: Any = Parameter.KEYWORD_ONLY
    hidden: bool = False  # a model cannot send it
    bound: bool = False  # nor can the program, since a `partial` has filled it


class LocalNames:
    """The names that a function's postponed annotations use from the functions and classes around it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = unwrap(function).source
        signature = signature_of(function)
        written = " ".join(
            map(str, [signature.return_annotation, *(p.annotation for p in signature.parameters.values())])
        )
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
    """As it was written, even where it is a framework's copy of what `@coerced` published."""
    signature = _shown_signature(function)
    shown = signature.parameters.values()
    if type(signature) is inspect.Signature and all(type(each) is Parameter and not _written(each) for each in shown):
        return signature
    parameters = [_as_written(each) for each in shown]
    return inspect.Signature(parameters, return_annotation=signature.return_annotation)


def resolved_signature(function: Callable[..., Any]) -> inspect.Signature:
    """With each annotation resolved that can be, the result's too."""
    signature, namespaces = signature_of(function), _namespaces(function)

    def resolved(annotation: Any) -> Any:
        with suppress(Exception):
            return annotation if annotation in (Parameter.empty, None) else _resolve(annotation, *namespaces)
        return annotation

    parameters = [each.replace(annotation=resolved(each.annotation)) for each in signature.parameters.values()]
    return inspect.Signature(parameters, return_annotation=resolved(signature.return_annotation))


def _written(parameter: Parameter) -> Parameter | None:
    """The parameter that was written, if this one has a published annotation."""
    annotation = parameter.annotation
    published = annotation.__metadata__[-1] if get_origin(annotation) is Annotated else annotation
    written = getattr(published, "written_parameter", None)
    return written if isinstance(written, Parameter) else None


def _as_written(parameter: Parameter) -> Parameter:
    annotation = (_written(parameter) or parameter).annotation
    return Parameter(parameter.name, parameter.kind, default=parameter.default, annotation=annotation)


def _namespaces(function: Callable[..., Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    unwrapped = unwrap(function)
    # The frames around a definition have left the stack by the time of a call, so `@coerced` keeps what they held.
    local_names = unwrapped.coerced[-1].local_names if unwrapped.coerced else LocalNames(function)
    return getattr(unwrapped.source, "__globals__", {}), local_names.read()


def _shown_signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            return inspect.signature(function, annotation_format=Format.FORWARDREF)
        return inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"Cannot read the signature of {name_of(function)}: {shorten(str(error), 200)}") from None


def read_parameters(function: Callable[..., Any]) -> list[Declared]:
    """Raises SchemaError, naming the parameter, for an annotation that cannot be resolved."""
    parameters, bound = signature_of(function).parameters.values(), unwrap(function).bound
    written = (part for each in parameters for part in parts(each.annotation))
    is_postponed = any(isinstance(part, str | ForwardRef | list) for part in written)  # A `Callable` has a list.
    namespaces = _namespaces(function) if is_postponed else ({}, {})
    declared = [Declared(name, hidden=True, bound=True) for name in bound]
    for index, parameter in enumerate(parameters):
        name, default, kind = parameter.name, parameter.default, parameter.kind
        if name in bound:
            continue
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
        required = default is Parameter.empty and kind not in VARIADIC
        declared.append(Declared(name, annotation, required, default, kind, any(map(_is_injected, parts(annotation)))))
    return declared


def required_names(function: Callable[..., Any]) -> list[str]:
    """The parameters that a call must fill. Empty under a decorator other than ours, which may fill them itself."""
    unwrapped = unwrap(function)
    decorators = sum(map(is_decorator, unwrapped.layers))
    if decorators > len(unwrapped.coerced):
        return []
    parameters = signature_of(function).parameters.values()
    return [each.name for each in parameters if each.default is Parameter.empty and each.kind not in VARIADIC]


def without_annotated(function: Callable[..., Any]) -> Callable[..., Any]:
    """A stand-in with the function's parameters, each without the `Annotated` around its type."""

    def bare(each: Parameter) -> Parameter:
        return each.replace(annotation=get_args(each.annotation)[0]) if metadata_of(each.annotation) else each

    def stand_in() -> None: ...

    parameters = [bare(each) for each in resolved_signature(function).parameters.values()]
    stand_in.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return stand_in


class Positions:
    """Which of a function's parameters may be passed by position, and which must."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.signature = signature_of(function)
        parameters = self.signature.parameters.values()
        self.names = [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self.least = sum(each.kind is Parameter.POSITIONAL_ONLY for each in parameters)
        self.surplus = next((each.name for each in parameters if each.kind is Parameter.VAR_POSITIONAL), None)

    def arrange(self, arguments: dict[str, Any], count: int = 0) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Named arguments as a call, with the first `count` passed by position, and any that can only go so."""
        kwargs = dict(arguments)
        surplus = kwargs.pop(self.surplus, ()) if self.surplus and count > len(self.names) else ()
        names = self.names[: max(count, self.least)]
        while names and names[-1] not in kwargs and not surplus:
            names.pop()
        args = []
        for name in names:
            value = kwargs.pop(name, self.signature.parameters[name].default)
            if value is Parameter.empty:
                raise TypeError(f"missing a required argument: {name!r}")
            args.append(value)
        return (*args, *surplus), kwargs


def _enclosing_frames(function: Callable[..., Any]) -> list[FrameType]:
    """The running functions and class bodies that enclose a definition, innermost first."""
    code = getattr(unwrap(function).source, "__code__", None)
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
