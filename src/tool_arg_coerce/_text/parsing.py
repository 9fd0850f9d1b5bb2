"""The entry points for text."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

from typing_extensions import Unpack

from .._base.limits import MAX_TEXT_LENGTH, TEXT_LIMIT
from .._base.wording import replies
from .._compiled.options import Options, check_options, unknown_name
from .._rules.literal import ReadError
from .calls import Passage, WrittenCall
from .choosing import choose
from .cursor import Cursor
from .errors import Code, ParseError
from .reading import read_untyped
from .scanning import FORMATS, Scanner
from .syntax.loose import read_loose_call
from .tools import Tools


def parse_tool_calls(
    text: str,
    tools: Mapping[str, Any] | Iterable[Any] | None = None,
    *,
    coerce: bool = True,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> list[dict[str, Any]]:
    """The calls in a model's reply, in order, each as `{"name": ..., "args": ...}`. `[]` means a plain answer.

    `tools` maps names to targets, or lists functions or tool definitions; with it, values are typed. One that cannot
    be is left as it was sent. `coerce=False` types only what the syntax leaves untyped, such as a tag's body, and
    leaves the model's mistakes for dispatch. `formats` narrows detection to the named ones.

    Raises `ParseError` for a call that is cut off or broken, or that names an unknown tool.
    """
    known, wanted = _prepare(text, tools, formats, options)
    return _typed_calls(_find_passages(text, known, wanted), known, coerce)


def parse_tool_call(
    text: str,
    tools: Mapping[str, Any] | Iterable[Any] | None = None,
    *,
    coerce: bool = True,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """The one call in the text, as `parse_tool_calls` reads it. None, or several, is a `ParseError`.

    A lone `name(key=value, ...)` is read more loosely: values need no quotes, and without `tools` a bare whole number
    becomes an int while every other value stays a string, ready for `coerce_args`.
    """
    known, wanted = _prepare(text, tools, formats, options)
    lone = read_loose_call(Cursor(text, known)) if "plain_call" in wanted else None
    passages = [Passage(calls=[lone])] if lone else _find_passages(text, known, wanted)
    calls = _typed_calls(passages, known, coerce)
    if not calls:
        raise ParseError("no_call", tools=known.targets)
    if len(calls) > 1:
        second = [call for passage in passages for call in passage.calls][1]
        raise ParseError("malformed", second.position, calls, reason=replies.SEVERAL_CALLS)
    return calls[0]


def _prepare(
    text: object, tools: Any, formats: Collection[str] | None, options: Mapping[str, Any]
) -> tuple[Tools, frozenset[str]]:
    if not isinstance(text, str):
        raise TypeError(f"The text of a reply must be a str, not {type(text).__name__}")
    check_options(options)
    wanted = FORMATS if formats is None else frozenset([formats] if isinstance(formats, str) else formats)
    for name in wanted - FORMATS:
        raise ValueError(unknown_name("format", name, sorted(FORMATS)))
    known = Tools(tools, options)
    if len(text) > MAX_TEXT_LENGTH:
        raise ParseError("too_large", MAX_TEXT_LENGTH, reason=TEXT_LIMIT)
    return known, wanted


def _find_passages(text: str, tools: Tools, formats: frozenset[str]) -> list[Passage]:
    scanner = Scanner(Cursor(text, tools), formats)
    scanner.scan()
    return choose(scanner.passages, scanner.trailing_prose, tools)


def _typed_calls(passages: list[Passage], tools: Tools, coerce: bool) -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    try:
        for passage in passages:
            for call in passage.calls:
                if not tools.are_given:
                    calls.append(_untyped_call(call))
                elif tool := tools.find(call.name):
                    calls.append({"name": tool.name, "args": tool.arguments_of(call, coerce)})
                else:
                    raise ParseError("unknown_tool", call.position, calls, name=call.name, tools=tools.targets)
            if passage.error:
                raise passage.error
    except ReadError as error:
        raise ParseError(cast(Code, error.code), error.position, calls, reason=error.reason) from None
    return calls


def _untyped_call(call: WrittenCall) -> dict[str, Any]:
    arguments = call.sole_object if call.positional else call.arguments
    if arguments is None:
        raise ReadError("malformed", replies.UNNAMED_ARGUMENT, call.position)
    return {"name": call.name.removeprefix("functions."), "args": read_untyped(arguments, ())}
