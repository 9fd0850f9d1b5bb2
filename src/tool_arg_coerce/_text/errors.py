"""The exception for a reply whose calls cannot be read."""

from collections.abc import Iterable
from typing import Any, Literal

from .._base.wording import replies

Code = Literal["truncated", "malformed", "unknown_tool", "no_call", "too_large"]


class ParseError(ValueError):
    """A reply's calls cannot be read.

    >>> from tool_arg_coerce import parse_tool_calls
    >>> try:
    ...     parse_tool_calls("[get_tide(port='Oban'), get_tide(port='Mu")
    ... except ParseError as error:
    ...     print(error.code, error.calls)
    truncated [{'name': 'get_tide', 'args': {'port': 'Oban'}}]

    Attributes:
        code: `truncated`, `malformed`, `unknown_tool`, `no_call` or `too_large`.
        position: The index in the text at which the fault was found.
        calls: The whole calls before that place. The model meant them to run with the one that failed.
    """

    def __init__(
        self,
        code: Code,
        position: int = 0,
        calls: Iterable[dict[str, Any]] = (),
        *,
        reason: str = replies.EXPECTED_CALL,
        name: str | None = None,
        tools: Iterable[str] = (),
    ) -> None:
        super().__init__(replies.summary(code, reason, name, position))
        self.code = code
        self.position = position
        self.calls = list(calls)
        self._name = name
        self._tools = list(tools)

    def feedback(self) -> str:
        """A short text for the model: what was wrong, and for an unknown tool the nearest names."""
        return replies.feedback(self.code, str(self), self._name, self._tools)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code,), {**self.__dict__, "args": self.args}
