"""What dispatching a call, and running the loop, come to."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .._base.records import Coercion

Stop = Literal["answered", "repairs_exhausted", "not_repairable", "repeated", "max_turns"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What became of one call."""

    tool: str | None
    """The tool's declared name, or the name that the model made up. None if the reply could not be read."""
    value: Any = None
    """What the tool returned."""
    error: Exception | None = None
    """The `CoercionError` or `ParseError` of a refusal, or what the tool raised, with its traceback."""
    refused: bool = False
    """Whether the fault was the model's, so that the tool did not run."""
    coercions: list[Coercion] = field(default_factory=list)
    """Every change that was made to the arguments."""
    message: dict[str, Any]
    """The reply to the model, in the provider's shape."""

    @property
    def ok(self) -> bool:
        """Whether the tool ran and returned."""
        return self.error is None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    """How a run ended."""

    answer: str | None
    """The model's last text if `stop` is `answered`, and otherwise None."""
    stop: Stop
    outcomes: list[Outcome]
    """One for each call, in order."""
    messages: list[Any]
    """The whole conversation, in which every call has its result."""
