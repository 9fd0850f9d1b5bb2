"""A signature and type hints with two forms: a framework sees our checks in them, and others see what was written.

Each answers when it is read, and not when it is fetched. So a copy that another decorator makes, with
`functools.wraps` or with `Signature.replace`, still has both forms.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter, Signature
from types import MappingProxyType
from typing import Any, ForwardRef

from .._python.annotations import parts
from .._python.callables import Transparent
from .._python.parameters import signature_of
from .frameworks import Framework, reader_wants_evaluated, reading_framework


class Signatures:
    """The published signatures of one function. `publish` makes the one for a framework, when that first reads it."""

    def __init__(self, publish: Callable[[Framework], Signature], unlisted: Framework | None) -> None:
        self._publish, self._unlisted = publish, unlisted
        self._published: dict[Framework, Signature] = {}

    def for_reader(self) -> Signature | None:
        """None if the reader is to see what was written."""
        framework = reading_framework(self._unlisted)
        if framework is None:
            return None
        return self._published.get(framework) or self._published.setdefault(framework, self._publish(framework))

    def install(self, wrapper: Any, function: Callable[..., Any], written: Signature) -> None:
        annotations = [written.return_annotation, *(each.annotation for each in written.parameters.values())]
        if next(iter(written.parameters), None) in ("self", "cls") or any(map(_is_postponed, annotations)):
            wrapper.__wrapped__ = _Holder(function, self)
        else:
            wrapper.__signature__ = self.in_both_forms(written)
        if sys.version_info >= (3, 14):  # `functools.wraps` copies this function, and no longer the dict.
            wrapper.__annotate__ = lambda format: self._annotate(function, format)
        else:
            wrapper.__annotations__ = _Hints(wrapper.__annotations__, self)

    def in_both_forms(self, written: Signature) -> Signature:
        parameters = [_Parameter.of(each, each, self) for each in written.parameters.values()]
        return _Signature(parameters, return_annotation=written.return_annotation)

    if sys.version_info >= (3, 14):

        def _annotate(self, function: Any, format: Any) -> dict[str, Any]:
            from annotationlib import Format, get_annotations

            has_hints = hasattr(function, "__annotate__")
            hints = get_annotations(function, format=Format(format)) if has_hints else {}
            return hints if format == Format.STRING else _Hints(hints, self)


class _Holder(Transparent):
    """Has the signature in the wrapper's place, in two cases where a `__signature__` on the wrapper would mislead.

    A decorator around a bound method would copy it, with `self` in it. And `inspect.signature` returns it as it is,
    even to a reader who has asked for postponed annotations to be evaluated.
    """

    def __init__(self, function: Callable[..., Any], signatures: Signatures) -> None:
        super().__init__(function)
        self._signatures = signatures

    @property
    def __signature__(self) -> Signature:
        signatures, function = self._signatures, self.__wrapped__
        if published := signatures.for_reader():
            written = signature_of(function).replace(return_annotation=published.return_annotation)
        else:
            written = inspect.signature(function, eval_str=True) if reader_wants_evaluated() else signature_of(function)
        return signatures.in_both_forms(written)


class _Signature(Signature):
    __slots__ = ()

    @property
    def parameters(self) -> MappingProxyType[str, Parameter]:
        kept = (each for each in super().parameters.values() if not getattr(each, "is_withheld", False))
        return MappingProxyType({each.name: each for each in kept})


class _Parameter(Parameter):
    """An annotation or a default that somebody has replaced is theirs, and is the same for every reader."""

    __slots__ = ("_signatures", "_written")
    _signatures: Signatures
    _written: Parameter

    @classmethod
    def of(cls, current: Parameter, written: Parameter, signatures: Signatures) -> "_Parameter":
        made = cls(current.name, current.kind, default=current.default, annotation=current.annotation)
        made._written, made._signatures = written, signatures
        return made

    @property
    def annotation(self) -> Any:
        own = super().annotation
        return self._shown().annotation if own is self._written.annotation else own

    @property
    def default(self) -> Any:
        own = super().default
        return self._shown().default if own is self._written.default else own

    @property
    def is_withheld(self) -> bool:
        published = self._signatures.for_reader()
        return published is not None and self._written.name not in published.parameters

    def replace(self, **changes: Any) -> "_Parameter":
        return self.of(self._plain().replace(**changes), self._written, self._signatures)

    __replace__ = replace

    def __reduce__(self) -> Any:
        return self._plain().__reduce__()

    def _plain(self) -> Parameter:
        return Parameter(self.name, self.kind, default=super().default, annotation=super().annotation)

    def _shown(self) -> Parameter:
        published = self._signatures.for_reader()
        return published.parameters.get(self._written.name, self._written) if published else self._written


class _Hints(dict[str, Any]):
    """A function's `__annotations__`. An entry that somebody has changed is the same for every reader."""

    def __init__(self, written: Mapping[str, Any], signatures: Signatures) -> None:
        super().__init__(written)
        self._written, self._signatures = dict(written), signatures

    def copy(self) -> dict[str, Any]:
        own, published = dict(super().items()), self._signatures.for_reader()
        if published is None:
            return own
        hints = {name: each.annotation for name, each in published.parameters.items()}
        hints["return"] = published.return_annotation
        unchanged = (name for name in hints if own.get(name) is self._written.get(name))
        return own | {name: hints[name] for name in unchanged if hints[name] is not Parameter.empty}

    def __getitem__(self, name: str) -> Any:
        return self.copy()[name]

    def __iter__(self) -> Iterator[str]:  # Without this override, `dict(hints)` would bypass the others.
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def get(self, name: str, default: Any = None) -> Any:
        return self.copy().get(name, default)

    def keys(self) -> Any:
        return self.copy().keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(super().items()),)


def _is_postponed(annotation: Any) -> bool:
    return isinstance(annotation, str) or any(isinstance(part, ForwardRef) for part in parts(annotation))
