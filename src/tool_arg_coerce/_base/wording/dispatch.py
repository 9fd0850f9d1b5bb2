"""What a toolbox, the proxy or the gateway says to a model about its calls."""

from collections.abc import Sequence

from ..display import Path, shorten, show, show_all
from ..records import Problem
from ..spelling import tool_suggestions, without_arguments
from . import feedback

# Holds arguments that were no JSON object, in a transcript that must be valid to send again.
UNREADABLE_KEY = "unreadable_arguments"
UNSHOWABLE_RESULT = "The tool ran, but its result cannot be written as JSON. Calling it again will not help."
REPORTED_ERROR = "The tool reported an error:\n"
EMPTY_REPLY = "(a tool call that could not be read)"
TOOL_REMOVED = "The tool has been removed."


def unknown_tool(name: str, known: Sequence[str]) -> Problem:
    if close := tool_suggestions(name, known):
        hint = f"Did you mean {' or '.join(map(show, close))}?"
    else:
        hint = f"The tools are {show_all(known)}." if known else "There are no tools."
    return Problem((), "unknown_tool", "the name of a tool", show(without_arguments(name)) if name else "no name", hint)


def cut_call() -> Problem:
    hint = "Send all of it, with fewer or shorter calls if need be."
    return Problem((), "truncated", "a whole call", "a reply that was cut off", hint)


def broken_off_call(stop_reason: str) -> Problem:
    received = f"a reply that the provider ended with {show(stop_reason)}"
    return Problem((), "truncated", "a whole call", received, "If the call is still wanted, send all of it again.")


def misplaced_arguments(key: str) -> Problem:
    received = f"none there, and something under {show(key)}"
    return Problem((), "malformed", "arguments in their usual place", received, "Send the call again.")


def dropped_call() -> Problem:
    """The provider could not read the call, and passed on none of it."""
    return Problem((), "malformed", "a well-formed tool call", "one that could not be read", "Send valid JSON.")


def repeated_member(key: str) -> Problem:
    return Problem((), "malformed", f"one {show(key)} in the request", "several", "Send valid JSON.")


def changed_header(path: Path, kind: object) -> Problem:
    expected = "an exact value, since it is also sent as an HTTP header"
    hint = f"Send it as a plain JSON {kind if kind in ('string', 'integer', 'boolean') else 'value'}, under this key."
    return Problem(path, "header", expected, "one that would have to be converted, moved or filled in", hint)


def unchecked(reason: str) -> Problem:
    return Problem((), "unchecked", "a call that can be checked", "one that cannot", f"The reason: {reason}.")


def unchecked_feedback(tool: str, reason: str) -> str:
    return (
        f"The call to {shorten(tool)} was not run: this tool runs only with checked arguments, and {reason}.\n"
        "Other arguments will not help. Check the tool's name, or try again later."
    )


def misconfigured(mistake: str) -> Problem:
    """A setting nearly names the tool or one of its parameters, and so may have been meant to guard it."""
    return Problem((), "unchecked", "a tool whose settings are right", "one with a likely slip in them", mistake)


def final_refusal(problems: Sequence[Problem], tool: str) -> str:
    advice = "This call may not be corrected and sent again. Tell the user that it was not run."
    return f"{not_run(tool, problems)}\n{advice}"


def tool_failed(tool: str, error: Exception) -> str:
    """Only the class, since an exception's text may hold a password, a path or another user's data."""
    return f"The call to {shorten(tool)} failed with {shorten(type(error).__name__)}."


def tool_failed_because(tool: str, reason: str) -> str:
    return f"The call to {shorten(tool)} failed: {reason}"


def denied(tool: str, reason: str) -> str:
    given = f" The reason: {reason.strip()}" if reason.strip() else ""
    return f"The call to {shorten(tool)} was denied, and was not run.{given}\nDo not send it again."


def only_nulls(path: Path) -> Problem:
    hint = "Give at least one of its keys a value. If the object itself is optional, send null in its place."
    return Problem(path, "constraint", "an object with something in it", "one with only nulls", hint)


def unshown(kind: str, media_type: str = "", uri: object = None) -> str:
    """Stands for a block of a tool's result that the provider has no form for."""
    details = ", ".join(shorten(str(detail), 200) for detail in (media_type, uri) if detail)
    return f"[The result has {shorten(kind)} content{f' ({details})' if details else ''} that cannot be shown here.]"


def link(name: str, uri: str, description: object) -> str:
    return f"[Link to {name}: {uri}]" + (f" {description}" if description else "")


def already_ran(result: str) -> str:
    return f"This call had already run, and was not run again. Its result then was:\n{result}"


def unreadable_reply(code: str) -> Problem:
    """For the event of a `ParseError`, which words its own feedback."""
    return Problem((), code, "whole calls to known tools", "a reply that could not be read as such", "")


def beside_unread_call() -> Problem:
    received = "one with a later call that could not be read"
    return Problem((), "malformed", "a reply of whole calls", received, "Send all of them again.")


def nothing_ran(parse_feedback: str) -> str:
    return f"{parse_feedback} No call of this reply was run, so send all of them again."


def beside_refused_call(tool: str) -> str:
    return f"The call to {shorten(tool)} was not run, because another call of this reply was refused. Send it again."


def not_chosen() -> Problem:
    """The request's `tool_choice` rules the tool out, or it has no schema by which to read a call in text."""
    hint = "Call a tool that this request allows, by its exact name, and not in your text."
    return Problem((), "unknown_tool", "a call that this request allows", "another", hint)


def several_calls() -> Problem:
    return Problem((), "malformed", "one call at a time", "several", "Send only the first.")


def not_run(tool: str | None, problems: Sequence[Problem]) -> str:
    """The usual feedback, without its invitation to try again."""
    return feedback(problems, tool).rpartition("\n")[0]
