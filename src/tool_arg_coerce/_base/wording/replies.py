"""What is said to a model about a reply whose calls cannot be read. Only a tool's name is ever quoted from it."""

from collections.abc import Sequence

from ..display import show, show_all
from ..spelling import tool_suggestions

EXPECTED_CALL = "expected a call"
EXPECTED_NAME = "expected the tool's name"
EXPECTED_ARGUMENTS = "expected the arguments as a JSON object"
EXPECTED_COMMA = "expected a comma or a closing bracket"
EXPECTED_TAG = "expected an argument's tag or the tag that closes the call"
NOT_A_LITERAL = "a value must be written out, with text in quotes; nothing is evaluated"
STAND_IN = "a value looks like a variable or a placeholder; write out the real value, with text in quotes"
INPUT_RUNS_ON = "it is unclear where the action's input ends; give it as a JSON object, with nothing after it"
OPEN_STRING = "a string is not closed"
OPEN_VALUE = "an argument's tag is not closed"
DAMAGED_TAG = "an argument's tag is damaged or misplaced; open and close each argument with the format's own tags"
CURLY_QUOTES = "text must be in straight quotes, not curly ones"
LONE_BACKSLASH = "a backslash in a string has two readings; write a backslash as \\\\, and every line break as \\n"
UNKNOWN_MARKUP = "its tags or tokens are of no known format; write it as the instructions show"
BROKEN_OFF = "the reply was broken off"
OPEN_REASONING = "the reasoning was never closed"
OUTSIDE_ARGUMENTS = "an argument stands outside the arguments object"
DEFINITION = "this is the tool's definition, not values for it"
UNNAMED_ARGUMENT = "every argument must be given with its name"
REPEATED_ARGUMENT = "an argument is given both by position and by name"
SCATTERED_CALLS = "the calls must stand together, with no text between them"
UNCLEAR_INTENT = "the text beside it leaves open whether it is to run"
DENSITY_LIMIT = "fewer calls, values and tags"
SEVERAL_CALLS = "expected one call, not several"

_SUMMARIES = {
    "truncated": "The reply was cut off inside a tool call, or a quote, bracket or tag was left open",
    "malformed": "A tool call cannot be read: {reason}",
    "unknown_tool": "There is no tool named {name}",
    "no_call": "The reply holds no tool call",
    "too_large": "The reply is too large: it must have {reason}",
}
_ADVICE = {
    "truncated": "Send the whole call again, shorter if need be.",
    "malformed": "Send the whole call again with this corrected.",
    "unknown_tool": "Send the call again with a tool's exact name.",
    "no_call": "Reply with one tool call, and nothing else.",
    "too_large": "Send less.",
}


def summary(code: str, reason: str, name: str | None, position: int) -> str:
    if reason == BROKEN_OFF:
        return "The reply was broken off before the model had finished."
    if reason == OPEN_REASONING:
        return "The reply ended before its reasoning was closed, and a tool call counts only after the reasoning."
    place = "" if code == "no_call" else f" (at character {position + 1:,})"
    return _SUMMARIES[code].format(reason=reason, name=show(name)) + place + "."


def feedback(code: str, message: str, name: str | None, tools: Sequence[str]) -> str:
    if UNCLEAR_INTENT in message and code == "malformed":  # A model that was declining must not be told to call.
        return f"{message} To run it now, send the call with no other text. Otherwise answer without the call."
    if code == "unknown_tool" and not tools:
        return f"{message} No tools are available, so answer without one."
    if close := tool_suggestions(name or "", tools):
        message += f" Did you mean {' or '.join(map(show, close))}?"
    elif tools and code in ("unknown_tool", "no_call"):
        message += f" The tools are {show_all(tools)}."
    return f"{message} {_ADVICE[code]}"
