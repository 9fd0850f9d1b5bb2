"""The call as the model made it under Google ADK, which runs no check of ours before the function.

ADK discards an undeclared key, and builds models laxly. So the wrapper looks the call up in ADK's session, and refuses
it if it would have refused what was sent. No value is taken from there.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from .._base import wording
from .._base.display import Path
from .._base.errors import CoercionError
from .._base.limits import DEPTH_LIMIT, TooDeep
from .._base.private import read_private
from .._base.records import Problem, Verdict
from .._base.spelling import suggestions
from .._base.values import ABSENT, plain_copy
from .._python.annotations import parts
from .._python.callables import name_of, unwrap
from .._python.parameters import signature_of
from .._python.states import has_model

if TYPE_CHECKING:  # The adapter imports this module too, and needs neither.
    from .binder import Binder
    from .early import EarlyChecks

_ADAPTER = "tool_arg_coerce.integrations.google_adk"
_LOSS = "@coerced needs the adapter to refuse a key that Google ADK discards"


class AdkCheck:
    """That of one function. `checks` knows which parameters a model may send."""

    def __init__(self, owner: "Binder", checks: "EarlyChecks") -> None:
        self._checks, self._owner, self._tool = checks, owner, owner.tool()
        written = (part for each in checks.parameters.values() for part in parts(each.annotation))
        self._has_strict_model = self._tool.is_strict and any(isinstance(each, type(BaseModel)) for each in written)

    def __call__(self, passed: Mapping[str, Any]) -> None:
        """Raises CoercionError for a refused call, and TypeError for an option that needs the adapter."""
        has_adapter = _ADAPTER in sys.modules
        if self._checks.option_error and not has_adapter:
            raise TypeError(self._checks.option_error)
        current = read_private(sys.modules["google"], "adk.utils._sync_runner._SYNC_CALLABLE_CONTEXT", _LOSS)
        if current is ABSENT:
            if self._has_strict_model and not has_adapter:
                raise TypeError(self._checks.needs_adapter("Strict mode with a pydantic model"))
            return
        for function, sent in self._own_calls(current.get()):
            if problems := self._unknown_keys(function, sent) or self._refused_values(sent, passed):
                self._tool.report(Verdict(None, problems=problems))
                raise CoercionError(problems, self._tool.name)

    def _own_calls(self, context: Any) -> Iterator[tuple[Any, Mapping[str, Any]]]:
        """The function that ADK runs and what was sent, unless this one is only called by another tool."""
        if not getattr(context, "function_call_id", None):  # A generator runs as a node beneath its call.
            context = getattr(context, "parent_ctx", None)
        reply = reply_with(context)
        for call in reply.get_function_calls() if reply else ():
            if call.id != context.function_call_id:
                continue
            function = _function_named(call.name, context.get_invocation_context())
            wrapper = self._owner.marker.wrapper
            if function is None and call.name.endswith(name_of(wrapper)):  # A toolset may add a prefix.
                function = wrapper
            if self._owner.marker in unwrap(function).markers:
                yield function, call.args or {}

    def _unknown_keys(self, function: Any, sent: Mapping[str, Any]) -> list[Problem]:
        kept = signature_of(function).parameters.keys() - self._checks.barred - self._owner.bound.keys()
        declared = [name for name in self._checks.parameters if name in kept]
        return [wording.unknown_key((key,), declared, suggestions(key, declared)) for key in sent if key not in kept]

    def _refused_values(self, sent: Mapping[str, Any], passed: Mapping[str, Any]) -> Sequence[Problem]:
        whole = {**passed, **sent}  # A callback may have added a parameter.
        try:
            # A copy, since a validator must not edit the session.
            verdict = self._tool.check(plain_copy({key: whole[key] for key in whole if key in self._checks.parameters}))
        except TooDeep:
            return [wording.too_large((), DEPTH_LIMIT)]
        if verdict.problems or not verdict.raw_records:
            return verdict.problems
        built = (key for key in sent if has_model(passed.get(key)))
        return [problem for key in built for problem in _lost_keys(sent[key], verdict.value.get(key), (key,))]


def _lost_keys(sent: Any, converted: Any, path: Path) -> Iterator[Problem]:
    """The keys that only our rules find, as by unwrapping. A model that ADK has built has defaults in their place."""
    if isinstance(sent, list) and isinstance(converted, list):
        for index, (one, other) in enumerate(zip(sent, converted, strict=False)):
            yield from _lost_keys(one, other, (*path, index))
    elif isinstance(sent, dict) and isinstance(converted, dict):
        for key, each in converted.items():
            if key in sent:
                yield from _lost_keys(sent[key], each, (*path, key))
            else:
                yield wording.missing_key((*path, key), "a value at this very place")


def reply_with(context: Any) -> Any:
    """The model's reply that holds the call which is about to run. There is none outside a run, or in a mock of one."""
    call_id = getattr(context, "function_call_id", None)
    events = context.session.events if isinstance(call_id, str) else None
    for event in reversed(events) if isinstance(events, list) else ():
        if any(each.id == call_id for each in event.get_function_calls()):
            return event
    return None


def _function_named(name: str, invocation: Any) -> Any:
    """The function of the agent's tool, or the tool if it has none. A run that resumes has not listed its toolsets."""
    listed = read_private(invocation, "canonical_tools_cache", "a toolset's function is known only by its name")
    for tool in (*(listed if isinstance(listed, list) else ()), *getattr(invocation.agent, "tools", ())):
        if getattr(tool, "name", None) == name or getattr(tool, "__name__", None) == name:
            return getattr(tool, "func", tool)
    return None
