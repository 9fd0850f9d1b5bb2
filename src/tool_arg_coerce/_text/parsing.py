"""The entry points for text."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, cast

from typing_extensions import Unpack

from .._base.limits import MAX_TEXT_LENGTH, TEXT_LIMIT
from .._base.wording import replies
from .._options import Options, unknown_name
from .._rules.literal import ReadError
from . import landmarks
from .budget import Budget, OverBudget
from .choosing import Passage, choose
from .cursor import Cursor
from .errors import Code, ParseError
from .findings import Findings, Piece, State
from .given import GivenTools
from .reply import Display, Reply, ReplyEvent
from .scanning import FORMATS, Scanner
from .syntax.python import read_loose_call
from .tools import KnownTools


def parse_reply(
    text: str,
    tools: GivenTools = None,
    *,
    in_reasoning: bool = False,
    coerce: bool = True,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> Reply:
    """A model's reply as its text, its reasoning and its calls.

    >>> parse_reply('<think>I need the table.</think>One moment.[TOOL_CALLS]get_tide[ARGS]{"port": "Oban"}</s>')
    Reply(text='One moment.', reasoning='I need the table.', calls=[{'name': 'get_tide', 'args': {'port': 'Oban'}}])

    Args:
        in_reasoning: The prompt opened a reasoning tag. A closing tag shows that by itself, so this matters only for a
            reply that ends before it, which is then all reasoning.

    The other arguments, and the exceptions, are those of `parse_tool_calls`.
    """
    parser = Parser(tools, coerce, formats, options, in_reasoning)
    return parser.read(text).reply()


def parse_tool_calls(
    text: str,
    tools: GivenTools = None,
    *,
    coerce: bool = True,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> list[dict[str, Any]]:
    """The calls in a model's reply, in order, each as `{"name": ..., "args": ...}`. `[]` means a plain answer.

    The format is detected. Nothing is evaluated, a call that was cut off is never completed, and drafts in the
    model's reasoning do not count.

    >>> def get_tide(port: str, days: int = 1): ...
    >>> parse_tool_calls('<tool_call>{"name": "get_tide", "arguments": {"port": "Oban", "days": "2"}}', [get_tide])
    [{'name': 'get_tide', 'args': {'port': 'Oban', 'days': 2}}]
    >>> parse_tool_calls("get_tide(port='Oban')\\nShould I run this?", [get_tide])
    []

    Calls with no markup:

    - A Python list of calls may touch a sentence, as in `Checking.[f(a=1)]`. Any other call needs its own lines.
    - A fence that holds anything but calls, even a comment, is a code sample.
    - A comment at the end of a call's line counts as prose. A question is known by its mark, in any script.

    Names, if `tools` is given:

    - `a_b` also finds `a.b`. A format's own `functions.`, `default_api.` or `.call` is no part of a name.
    - A leaked token is removed from a name in JSON, in a `<function=...>` or `name="..."` tag, and in harmony.
    - A name that lacks its server's prefix is not resolved in a fence of code, or if it is one word, as in `log(10)`.

    Text that has no type, such as a tag's body or a bare word:

    - It is read one layer deep, so `["1"]` is a list that holds "1". More than that, such as `yes` for true, is a
      conversion and is recorded.
    - A JSON list, object or null stays text if the parameter has no type, if an enum lists that text, or if the format
      marks it as text, as `string="true"` and CDATA do. A before-validator gets `12.00` as it was written.
    - Without `tools` it is a string, unless its tag says that it holds JSON.
    - Any bare word is read for an enum, so that its refusal can list the members. But a word that looks like a variable
      is `malformed` if a union, a condition, `validate=False`, a `Rule` or a before-validator might let it pass.

    These slips are read too:

    - In Python: calls quoted as strings, one list per line, a dict as the sole argument, `key: value`, and `'it's'`.
    - In JSON, for a known tool: `{NAME: {...}}`, `[NAME, {...}]`, and arguments beside `name`.
    - In both: comments between arguments, and underscores that are escaped for Markdown.
    - In tags, a blank on either side of an attribute's `=`. In Gemma's notation, doubled braces.

    Args:
        text: The whole reply.
        tools: A mapping of names to targets, or a list of functions, classes or tool definitions. With it, names are
            checked and values are typed. A value that cannot be typed is left as it was sent, for dispatch to refuse.
        coerce: False types only what the syntax leaves untyped, such as a tag's body, and converts no mistake.
        formats: The names of the formats to accept, such as `["hermes"]`. A call in any other is prose.
        options: Those of `coerce_args`, such as `strict`, `rules` and `on_call`, for all the tools.

    Raises:
        ParseError: A call is cut off or broken, or names an unknown tool. Its `feedback()` is for the model. A quote or
            a bracket that is never closed looks like a cut, and so is `truncated`.
        SchemaError: A tool cannot be used.
        TypeError, ValueError: An argument or an option is wrong.
    """
    return Parser(tools, coerce, formats, options).read(text).calls()


def parse_tool_call(
    text: str,
    tools: GivenTools = None,
    *,
    coerce: bool = True,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """The one call in the text. The arguments are those of `parse_tool_calls`.

    A lone `name(key=value, ...)` is read more loosely. It is split on commas outside quotes and brackets, and values
    need no quotes. Without `tools`, a bare whole number becomes an int. Every other value, even `3.5` or `007`, stays a
    string, ready for `coerce_args`. A quoted string with an escape that Python lacks keeps its backslashes.

    >>> parse_tool_call("search(query=cats, limit=5)")
    {'name': 'search', 'args': {'query': 'cats', 'limit': 5}}

    Raises:
        ParseError: As for `parse_tool_calls`; also `no_call` if there is none, and `malformed` if there are several.
    """
    parser = Parser(tools, coerce, formats, options)
    cursor = parser.cursor(text)
    lone = read_loose_call(cursor) if "plain_call" in parser.formats else None
    passages = [Passage(calls=[lone], may_be_code=True)] if lone else parser.read(text, cursor.budget).passages
    calls = parser.typed_calls(passages, cursor.budget)
    if not calls:
        raise ParseError("no_call", tools=parser.tools.shown_names)
    if len(calls) > 1:
        second = [call for passage in passages for call in passage.calls][1]
        raise ParseError("malformed", second.position, calls, reason=replies.SEVERAL_CALLS)
    return calls[0]


class Parser:
    """The arguments that all the entry points share, checked."""

    def __init__(
        self,
        tools: GivenTools,
        coerce: bool,
        formats: Collection[str] | None,
        options: Mapping[str, Any],
        in_reasoning: bool = False,
    ) -> None:
        self.formats = known_formats(formats)
        self.tools = KnownTools(tools, options)
        self._coerce = coerce
        self._in_reasoning = in_reasoning

    def first_state(self) -> State:
        return State(self.formats, landmarks.PROMPTED_REASONING if self._in_reasoning else None)

    def cursor(self, text: str, budget: Budget | None = None) -> Cursor:
        check_type(text)
        check_length(len(text))
        return Cursor(text, self.tools, budget)

    def read(self, text: str, budget: Budget | None = None) -> "ReplyReading":
        cursor = self.cursor(text, budget)
        scanner = Scanner(cursor, self.first_state())
        scanner.scan()
        return ReplyReading(self, cursor, scanner.found)

    def typed_calls(self, passages: list[Passage], budget: Budget) -> list[dict[str, Any]]:
        calls: list[dict[str, Any]] = []
        try:
            for passage in passages:
                for call in passage.calls:
                    typed = self.tools.typed(call, passage, self._coerce, budget)
                    if typed is None:
                        raise ParseError(
                            "unknown_tool", call.position, calls, name=call.name, tools=self.tools.shown_names
                        )
                    calls.append(typed)
                if passage.error:
                    raise passage.error
        except ReadError as error:
            raise ParseError(cast(Code, error.code), error.position, calls, reason=error.reason) from None
        except OverBudget:
            raise ParseError("too_large", call.position, calls, reason=replies.DENSITY_LIMIT) from None
        return calls


class ReplyReading:
    """A whole reply that has been scanned. `passages` are those that are meant as calls."""

    def __init__(self, parser: Parser, cursor: Cursor, found: Findings) -> None:
        text = cursor.text
        self._parser, self._text, self._budget, self._found = parser, text, cursor.budget, found
        self.passages = choose(found.passages, found.trailing_prose(), parser.tools)
        # An unknown marker does no harm if its call was read all the same. The first other one ends the reply.
        by_start = {each.start: each for each in self.passages} if found.unknown_markers else {}
        for start, call_start in found.unknown_markers:
            if call_start not in by_start:
                broken = Passage(
                    error=ReadError("malformed", replies.UNKNOWN_MARKUP, start), start=start, end=len(text)
                )
                self.passages = [*(each for each in self.passages if each.start < start), broken]
                break
            by_start[call_start].start = start

    def calls(self) -> list[dict[str, Any]]:
        return self._parser.typed_calls(self.passages, self._budget)

    def has_evident_calls(self) -> bool:
        """Whether the calls are marked or leaked, or else are all that is said and no sample of code."""
        if any(each.is_marked or each.is_leak for each in self.passages):
            return True
        tools = self._parser.tools
        is_meant = any(
            each.error or any(tools.name_for(call.name) and not tools.is_code(call, each) for call in each.calls)
            for each in self.passages
        )
        is_sample = any(each.is_fenced and each.may_be_sample for each in self.passages)
        if is_sample or not is_meant:
            return False
        return all(event.kind != "text" for event in self.events(Display()))

    def events(self, display: Display) -> Iterator[ReplyEvent]:
        """The text and the reasoning, from where the display has got to."""
        text, pieces = self._text, list(self._found.pieces)
        for passage in self.passages:
            if not passage.is_marked:  # Only now is it known that this is no prose.
                closers = landmarks.CALL_CLOSERS.match(text, passage.end)
                pieces.append(Piece(passage.start, closers.end() if closers else passage.end, "call"))
        return display.show(text, 0, len(text), sorted(pieces), self._found.answer_start)

    def around_calls(self) -> tuple[str, str, str]:
        """The reply as it was written, up to the first call and from there on; and what of that rest is to be shown."""
        display = Display()
        display.position = start = min(each.start for each in self.passages)
        shown = "".join(each.text for each in self.events(display) if each.kind == "text")
        return self._text[:start], self._text[start:], shown

    def reply(self) -> Reply:
        calls, events = self.calls(), list(self.events(Display()))
        text, reasoning = ("".join(each.text for each in events if each.kind == kind) for kind in ("text", "reasoning"))
        return Reply(text, reasoning, calls)


def known_formats(formats: Collection[str] | None) -> frozenset[str]:
    named = FORMATS if formats is None else frozenset([formats] if isinstance(formats, str) else formats)
    for name in named - FORMATS:
        raise ValueError(unknown_name("format", name, sorted(FORMATS)))
    return named


def check_type(text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"The text of a reply must be a str, not {type(text).__name__}")


def check_length(length: int) -> None:
    if length > MAX_TEXT_LENGTH:
        raise ParseError("too_large", MAX_TEXT_LENGTH, reason=TEXT_LIMIT)
