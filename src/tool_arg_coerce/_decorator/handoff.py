"""How a caller that has checked a call itself keeps `@coerced` from checking it again."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .guard import Guard


class Handoff(Protocol):
    def claim(self, guard: "Guard", args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether this call of a `@coerced` function is the one handed off, and so is forwarded untouched.

        A hand-off is claimed once: what the function calls in turn is checked on its own arguments.
        """


HANDOFF: ContextVar[Handoff | None] = ContextVar("tool_arg_coerce_handoff", default=None)
