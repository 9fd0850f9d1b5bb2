"""The results of one call, of one turn and of a whole run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .._base.records import Coercion

Stop = Literal["answered", "unfinished", "not_repairable", "repeated", "repairs_exhausted", "max_turns"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What became of one call.

    How `message` shows what the tool returned:

    - Data is sent as JSON. Bytes that are not UTF-8 become base64, and NaN and objects with no JSON form become text.
    - If the data cannot be written, as with a cycle, the model hears only that the tool ran, and a warning is logged.
    - An MCP result keeps its text and images, and a note stands for the rest, such as audio. Images too become notes
      for "openai" and "text", and in an error for "anthropic" and "bedrock". For "mcp" the result is unchanged.
    - An MCP error sets the provider's error flag. If the provider has none, the first line says that it is an error.
    - For "mcp", a tool whose definition has an `outputSchema` also gives its value as `structuredContent`. If that
      schema is of an object, any other value is left out there.

    Attributes:
        tool: The tool's declared name, or the name that the model made up. None if the reply could not be read.
        value: What the tool returned.
        error: The `CoercionError` or `ParseError` of a refusal, or what the tool raised. A `RuntimeError` if the tool
            returned an MCP result that is marked as an error.
        refused: Whether the fault was the model's, so that the tool did not run.
        coercions: Every change that was made to the arguments.
        message: The reply to the model, in the provider's shape.
        denied: Whether the approver said no, or the tool was removed after it said yes. `error` is then None.
    """

    tool: str | None
    value: Any = None
    error: Exception | None = None
    refused: bool = False
    coercions: list[Coercion] = field(default_factory=list)
    message: dict[str, Any]
    denied: bool = False

    @property
    def ok(self) -> bool:
        """Whether the tool ran and succeeded."""
        return self.error is None and not self.denied


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """What became of one reply of the model's.

    Attributes:
        outcomes: One for each call, in order.
        messages: What to append to the conversation: the reply itself, and then the result of each call.
        answer: The model's text if `stop` is `answered`, and otherwise None.
        stop: `answered`, `unfinished` or `not_repairable`, as in `RunResult`. None if the model is to be called again.
        text: What the model said for a person to read, without its reasoning or the markup of its calls.
        stop_reason: Why the reply ended, in the provider's word, if it gave one.
    """

    outcomes: list[Outcome]
    messages: list[Any]
    answer: str | None
    stop: Stop | None
    text: str
    stop_reason: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    """How a run ended.

    `messages` is plain data that is valid to send again, as are those of a `Turn`:

    - Every call has an id of its own. A gateway's older `function_call` becomes an entry of `tool_calls`.
    - Reasoning and signatures are kept. Blank text, and reasoning that nothing follows, are left out if the provider
      would reject them.
    - Broken argument text is kept as its repaired JSON, or else as `{"unreadable_arguments": "..."}`.

    Attributes:
        answer: The model's last text if `stop` is `answered`, and otherwise None.
        stop: Why the run ended. `answered`: a reply had no call. `unfinished`: a reply failed, was blocked or is still
            queued; or it is empty, and ended early or lost its calls. `not_repairable`: a call to such a tool was
            refused. `repeated`: a refused or denied call came again. `repairs_exhausted` and `max_turns`: a limit of
            `Toolbox.run` was reached.
        outcomes: One for each call, in order.
        messages: The whole conversation, in which every call has its result.
        text: The last reply for a person to read, without its reasoning or the markup of its calls.
        stop_reason: Why the last reply ended, in the provider's word, if it gave one.
    """

    answer: str | None
    stop: Stop
    outcomes: list[Outcome]
    messages: list[Any]
    text: str = ""
    stop_reason: str | None = None
