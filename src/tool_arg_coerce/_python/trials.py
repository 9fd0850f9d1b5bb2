"""Watching what users' before, wrap and plain validators do while real types are built on trial.

A validator is given a copy of the value. If it takes a `ValidationInfo`, `data` has the earlier arguments. It can run
more than once for a call:

- on the converted value, if it could not read the value as sent, or handed on what pydantic cannot read;
- without an undeclared key that is to be dropped, to see whether it reads that key;
- on its own result and on the default, under a framework with no adapter or with a decorator above `@coerced`;
- under an adapter, which has had to try it on input that the schema rejects;
- because pydantic repeats it, in a union with no discriminator, or as the after-validator of a model instance that is
  inside a container.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import PydanticOmit, PydanticUseDefault

from .._base.errors import ToolError
from .._base.limits import MAX_DEPTH, TooDeep
from .core import Core, annotated_options, edited_copy, is_users_validator, validator_id

# The output of a validator that came to a result by itself, without handing a value on to its type.
FINISHED = object()


class Sighting(NamedTuple):
    """One call of a validator: the value that it handed on, or what it raised."""

    output: Any
    error: Exception | None = None


class Trial:
    """The validators' calls during one build. Pydantic does not say where it is, so they are found by their input."""

    def __init__(self) -> None:
        self._sightings: dict[tuple[int, Hashable], list[Sighting]] = {}
        self.unplaced: dict[tuple[int, Hashable], Exception] = {}  # raised on inputs that `take` was not asked for
        self.crashed = False  # one raised what pydantic does not catch, so an ordinary build would have ended there

    def add(self, validator: int, value: Any, sighting: Sighting) -> None:
        key = validator, fingerprint(value)
        self._sightings.setdefault(key, []).append(sighting)
        if sighting.error is not None:
            self.unplaced[key] = sighting.error
        self.crashed = self.crashed or is_crash(sighting.error)

    def take(self, validator: int, value: Any) -> Sighting | None:
        """The earliest call with this input that has not been taken yet, since equal inputs may fare differently."""
        key = validator, fingerprint(value)
        self.unplaced.pop(key, None)
        found = self._sightings.get(key)
        return found.pop(0) if found else None


TRIAL: ContextVar[Trial | None] = ContextVar("tool_arg_coerce_trial", default=None)
# The `ValidationInfo` of the field that is being checked, if somebody else's validator has asked for the check.
HOST_INFO: ContextVar[Any] = ContextVar("tool_arg_coerce_host_info", default=None)


@contextmanager
def on_trial() -> Iterator[Trial]:
    """Builds in this block are tried out. Their failure refuses no call, so a validator's crash is not logged."""
    token = TRIAL.set(trial := Trial())
    try:
        yield trial
    finally:
        TRIAL.reset(token)


class _InfoWithin:
    """A trial's own `ValidationInfo`. What that lacks, such as the earlier fields or the context, is the host's."""

    def __init__(self, own: Any, host: Any) -> None:
        self._own, self._host = own, host

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._own, name)
        return getattr(self._host, name, None) if own is None else own


def is_crash(error: Exception | None) -> bool:
    """Whether an error's text must be kept from the model: it is not a ValueError, an AssertionError or a ToolError."""
    return error is not None and not isinstance(error, ValueError | AssertionError | ToolError)


def rewritten(core: Any, watches: bool) -> Any:
    """A copy of a core schema in which `Coerce` does nothing.

    With `watches`, the users' validators in it tell the current `Trial` of each call.
    """
    return edited_copy(core, partial(_rewrite, watches))


def _rewrite(watches: bool, core: Core, copy: dict[str, Any]) -> Core:
    if annotated_options(core) is not None:
        copy["function"]["function"] = _hand_on
    if watches and validator_id(core):
        copy["function"]["function"] = _watching(core)
    if watches and is_users_validator(core) and core["function"]["type"] == "with-info":
        copy["function"]["function"] = _informed(copy["function"]["function"])
    # A class with its own `__init__` calls the class's validator there, so no copy can reach its fields.
    if "__pydantic_validator__" in getattr(core.get("cls"), "__dict__", ()) and not core.get("custom_init"):
        copy["cls"] = _StandIn(core["cls"].__name__, (), {"original": core["cls"], "__new__": _new_original})
    return copy


def _hand_on(value: Any, handler: Callable[[Any], Any], info: Any) -> Any:
    return handler(value)


class _StandIn(type):
    """Given a model's own class, pydantic reuses the class's validator and ignores the schema that comes with it.

    So the schema names a class of this kind instead, whose instances are those of the original.
    """

    original: type

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.original)


def _new_original(stand_in: Any) -> Any:
    return stand_in.original.__new__(stand_in.original)


def _informed(function: Callable[..., Any]) -> Callable[..., Any]:
    def validate(*arguments: Any) -> Any:
        host = HOST_INFO.get()
        return function(*arguments[:-1], _InfoWithin(arguments[-1], host) if host else arguments[-1])

    return validate


def _watching(core: Core) -> Callable[..., Any]:
    function, key, mode = core["function"]["function"], validator_id(core), core["type"]

    def validate(value: Any, *rest: Any) -> Any:
        trial = TRIAL.get()
        if trial is None:
            return function(value, *rest)
        output, type_error = FINISHED, None

        def handler(inner: Any, *location: Any, **named: Any) -> Any:
            nonlocal output, type_error
            output, type_error = copy_containers(inner), None
            token = TRIAL.set(trial)
            try:
                return rest[0](inner, *location, **named)
            except ValueError as error:
                type_error = error
                raise
            finally:
                TRIAL.reset(token)

        # The validator may call something that is coerced in turn, which is no part of this trial.
        token = TRIAL.set(None)
        try:
            result = function(copy_containers(value), *((handler, *rest[1:]) if mode == "function-wrap" else rest))
        except (PydanticOmit, PydanticUseDefault):
            trial.add(key, value, Sighting(FINISHED))
            raise
        except Exception as error:
            trial.add(key, value, Sighting(output) if error is type_error else Sighting(value, error))
            if isinstance(error, ToolError):
                raise ValueError(str(error)) from None
            if is_crash(error):  # The trial goes on, to learn about the other values too.
                raise ValueError from None
            raise
        finally:
            TRIAL.reset(token)
        if mode == "function-before":
            output = copy_containers(result)
        # A wrap validator that outlives its type's error has found a result of its own.
        trial.add(key, value, Sighting(FINISHED if type_error else output))
        return result

    return validate


def copy_containers(value: Any, depth: int = 0) -> Any:
    """A copy that a validator may change. Unlike `plain_copy`, it keeps every type as it is."""
    if type(value) not in (list, dict):
        return value
    if depth > MAX_DEPTH:
        raise TooDeep
    if type(value) is list:
        return [copy_containers(item, depth + 1) for item in value]
    return {key: copy_containers(item, depth + 1) for key, item in value.items()}


def fingerprint(value: Any) -> Hashable:
    """Equal for a value and its copies. Unlike `json_key`, it tells 1 from 1.0, as a validator can."""
    if type(value) is list:
        return list, *map(fingerprint, value)
    if type(value) is dict:
        return dict, *((key, fingerprint(item)) for key, item in value.items())
    return (type(value).__name__, value) if isinstance(value, str | int | float | None) else id(value)
