"""Defaults that say that they were not sent.

A framework passes a parameter's default without validating it. With `fee: Cents = 7`, the wrapper would take that for
a 7 that the model sent, and make 700 of it. So the framework is given an `Unsent` in the default's place. That looks
as much like the default as it can, for the schema and for a decorator in between.
"""

from typing import Any

from pydantic_core import CoreSchema, core_schema


class Unsent:
    default: Any
    is_distinct: bool  # the same value, if it is sent, gives the function another

    def __hash__(self) -> int:
        """A cache in between must not answer a sent 7 with its result for the default."""
        return hash((Unsent, self.default) if self.is_distinct else self.default)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        """A JSON Schema shows the default itself."""
        dump = core_schema.plain_serializer_function_ser_schema(lambda unsent: unsent.default)
        return core_schema.any_schema(serialization=dump)


class _Int(Unsent, int): ...


class _Float(Unsent, float): ...


class _Str(Unsent, str): ...


class _List(Unsent, list[Any]): ...  # type: ignore[misc]  # Its hash raises, as a list's does.


class _Tuple(Unsent, tuple[Any, ...]): ...


class _Dict(Unsent, dict[Any, Any]): ...  # type: ignore[misc]


class _Proxy(Unsent):
    """For a type that cannot be subclassed, or not safely."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("default", "is_distinct"):
            raise AttributeError(name)
        return getattr(self.default, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.default == other)

    __hash__ = Unsent.__hash__

    def __bool__(self) -> bool:
        return bool(self.default)

    def __repr__(self) -> str:
        return repr(self.default)

    def __str__(self) -> str:
        return str(self.default)


_SUBCLASSES: dict[type, Any] = {int: _Int, float: _Float, str: _Str, list: _List, tuple: _Tuple, dict: _Dict}
UNSENT_TYPES = frozenset({*_SUBCLASSES.values(), _Proxy})


def unsent(default: Any, is_distinct: bool = False, as_proxy: bool = False) -> Unsent:
    subclass = None if as_proxy else _SUBCLASSES.get(type(default))
    made: Unsent = subclass(default) if subclass else _Proxy()
    made.default, made.is_distinct = default, is_distinct
    return made
