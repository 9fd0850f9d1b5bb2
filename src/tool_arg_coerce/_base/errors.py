"""The exceptions of the core."""

from collections.abc import Iterable
from typing import Any

from . import wording
from .records import Problem


class CoercionError(ValueError):
    """The input was refused. `problems` has every reason, and `tool` the tool's name if it is known.

    >>> from tool_arg_coerce import coerce_args
    >>> try:
    ...     coerce_args({"confirm": "false"}, {"confirm": bool}, strict=True)
    ... except CoercionError as error:
    ...     print(error.problems[0])
    confirm: expected a boolean, got the string "false". Send false, without quotes.
    """

    def __init__(self, problems: Iterable[Problem], tool: str | None = None) -> None:
        self.problems = list(problems)
        self.tool = tool
        super().__init__(wording.error_message(self.problems, tool))

    def feedback(self) -> str:
        """A short text for the model: what was wrong and how to send the call again.

        A hint shows the shape that is wanted, such as `"owner": {"login": ...}`. Models copy what they are shown, so
        any value in a hint comes from the call or the schema. "Did you mean" is only for slips of spelling: it does not
        offer `lock` for `unlock`, or `v1` for `v2`. Long values are shortened, and control characters are escaped.
        """
        return wording.feedback(self.problems, self.tool)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problems, self.tool), self.__dict__


class ToolError(Exception):
    """Raise this in a toolbox's tool or in a validator, with text for the model that says what went wrong."""


class SchemaError(Exception):
    """A schema or an annotation cannot be used. The fault is the program's, so this is not for the model."""
