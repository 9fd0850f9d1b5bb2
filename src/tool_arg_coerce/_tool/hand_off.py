"""A checked call on its way to its function. `@coerced` must not check it twice, yet must notice any change."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from operator import is_
from typing import Any, NamedTuple

from .._base.errors import CoercionError
from .._base.records import Problem, Verdict
from .._base.values import ABSENT
from .._python.callables import Marker, Unwrapped
from .._python.states import copy_built, has_model, state_of
from .._python.trials import copy_containers, on_trial
from .descriptions import Description, Descriptions
from .tool import Tool


class Handed(NamedTuple):
    """One checked argument. If nothing has changed it on its way, the function gets `built`."""

    states: tuple[object, ...]  # in which it counts as unchanged
    built: Any
    is_built: bool  # its validators have run on what was passed on


class HandOff:
    """One checked call on its way to the function, which is called within `open()`."""

    def __init__(self, tool: Tool, verdict: Verdict, is_built: bool = True) -> None:
        self.tool, self.verdict = tool, verdict
        # Whether the function is passed real types. If not, its `@coerced` checks and builds every argument.
        self.is_built = is_built
        # By parameter. None if nothing can change the arguments on their way.
        self.handed: dict[str, Handed] | None = None
        # What each `@coerced` of the tool received first. None while the hand-off is not open.
        self._claims: dict[Marker, list[Any]] | None = None

    @property
    def _described(self) -> Descriptions:
        assert self.tool.descriptions
        return self.tool.descriptions

    @property
    def unwrapped(self) -> Unwrapped:
        return self._described.unwrapped

    @property
    def was_built(self) -> bool:
        """Whether the model's values have passed their validators, so that `@coerced` cannot refuse those."""
        return self.is_built or bool(self._described.host and self._described.host.builds)

    @property
    def is_refused(self) -> bool:
        return bool(self.verdict.problems)

    def refuse(self, problems: Sequence[Problem]) -> None:
        self.verdict = Verdict(self.verdict.value, self.verdict.raw_records, problems)

    def watch(self, built: dict[str, Any], may_stay_unbuilt: bool = False) -> None:
        """Note the built arguments, so that `@coerced` can tell which ones other code has changed or added since."""
        self.is_built = True
        if self.unwrapped.coerced:
            forms = (built, built | self._unbuilt()) if may_stay_unbuilt else (built,)
            self.handed = {
                name: Handed(tuple(state_of(form[name]) for form in forms), each, True) for name, each in built.items()
            }

    def arguments_for(self, built: dict[str, Any]) -> dict[str, Any]:
        """What to pass to the function, given the built arguments.

        A decorator above `@coerced` may change an argument, or lose the hand-off in another thread. The argument is
        then validated again. One that this would change, as dollars become cents, is therefore passed on unbuilt.
        """
        if not self.unwrapped.has_decorator_above_coerced:
            self.watch(built)
            return built
        unbuilt = self._unbuilt()
        wrapper = self.unwrapped.coerced[0].wrapper
        changing = Description(wrapper, "call").blueprint.validated
        others = {name: each for name, each in built.items() if name not in changing}
        unstable = changed_by_building(Tool(wrapper, purpose="call"), others)
        # A framework may build a model of its dict, which would then look like a changed value.
        kept = {name for name in unstable if self._described.host and has_model(others.get(name))}
        changing |= unstable - kept
        passed = {name: unbuilt.get(name, ABSENT) if name in changing else each for name, each in built.items()}
        self.is_built = True
        self.handed = {name: Handed((state_of(passed[name]),), each, name in kept) for name, each in built.items()}
        return {name: each for name, each in passed.items() if each is not ABSENT}

    def _unbuilt(self) -> dict[str, Any]:
        """A copy of the checked arguments, by their names in Python."""
        names = {
            key: name for each in self._described.all for name, keys in each.blueprint.aliases.items() for key in keys
        }
        return {names.get(key, key): copy_containers(each) for key, each in self.verdict.unbuilt.items()}

    @contextmanager
    def open(self) -> Iterator[None]:
        """If `@coerced` refuses the call in this block, the error is swallowed, however the framework has wrapped it.

        So test `is_refused` afterwards.
        """
        self._claims = {}
        token = CURRENT_CALL.set(self)
        try:
            yield
        except Exception:
            if not self.is_refused:
                raise
        finally:
            CURRENT_CALL.reset(token)
            self._claims = None  # A task that the tool leaves running still sees this call as the current one.

    def awaits(self, marker: Marker) -> bool:
        """Whether this call is on its way to that `@coerced` function, and has not reached it yet."""
        return self._claims is not None and marker not in self._claims and marker in self.unwrapped.markers

    def claim(self, marker: Marker, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        """Whether this call of a `@coerced` function is the one that has been checked and reported.

        That is the first call to reach each `@coerced` on the tool's function, or a repeat with the very same objects,
        as a retrying decorator would make. Whatever else the tool calls is a call of its own.
        """
        claims = self._claims
        if claims is None or marker not in self.unwrapped.markers:
            return False
        received = [*args, *kwargs.keys(), *kwargs.values()]
        first = claims.setdefault(marker, received)
        return len(first) == len(received) and all(map(is_, first, received))


CURRENT_CALL: ContextVar[HandOff | None] = ContextVar("tool_arg_coerce_call", default=None)


def changed_by_building(tool: Tool, built: dict[str, Any]) -> set[str]:
    """The parameters whose built values would not come out the same if they were checked and built again."""
    given = {name: copy_built(each) for name, each in built.items() if name not in tool.hidden}
    verdict = tool.check(given)
    paths = [each.path for each in verdict.records] + [each.path for each in verdict.problems]
    changed = {str(path[0]) for path in paths if path}
    try:
        rest = {name: each for name, each in given.items() if name not in changed}
        with on_trial():
            again = tool.build(Verdict(rest) if changed else verdict)
    except CoercionError:
        return set(given)
    return changed | {name for name in given if state_of(again.get(name, ABSENT)) != state_of(built[name])}
