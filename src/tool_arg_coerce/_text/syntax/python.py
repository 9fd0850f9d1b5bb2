"""Notations in which a value may go without quotes: Python's `name(key=literal, ...)`, and two variants of it."""

import json
import re
from contextlib import suppress
from typing import Any

from ..._base.limits import MAX_DEPTH
from ..._base.values import UntypedText
from ..._base.wording import replies
from ..._rules.leaks import accidental_escape
from ..._rules.literal import ReadError, put_once, read_literal
from ..._schema.dialects import is_type_name
from ..budget import BARE_WORD, GLANCE, VALUE, OverBudget
from ..cursor import CURLY_QUOTED, NAME, Cursor, NotACall, WrittenCall, unescape
from ..placeholders import BareWord, PythonWord
from .objects import refuse_spilled_arguments

KEYWORD = r"""(?P<quote>["']?)(?P<key>(?:[\w$.-]|\\_){1,200})(?P=quote)\s{0,20}(?P<sign>=(?!=)|:(?!//))"""

_KEYWORD = re.compile(KEYWORD)
# Most arguments are a keyword and a string with no escapes, which one match can read.
_PLAIN_ARGUMENT = re.compile(r"""\s?(\w{1,200})=(?:'([^'\\”’]*)'|"([^"\\”’]*)")(?:,|(?=\)))""")
_BARE = re.compile(r"""\w{1,20}://[^\s,()\[\]{}'"]+|(?:[^\n,()\[\]{}'"=#]|(?<=\w)'(?=[a-z]{1,2}\b[^'])|(?<!\s)#)+""")
_SPILLED_ARGUMENT = re.compile(r"\)*\s*,\s*\w{1,200} ?=(?!=)")
_LOOP = re.compile(r"\sfor (\w{1,200}) in\s")
_DATE = re.compile(r"\d{1,4}([-/])\d{1,2}\1\d{1,4}|\d{4}-\d\d|\+?\d{1,4}(?:-\d{2,4}){2,4}")
_EXPRESSION = re.compile(
    r"""[*+^<>|&`;\\]|\s[-/%]\s|\.\.\.|…|^(?:lambda|not|await)\b|\sif\s.{1,200}\selse\s"""
    r"|^(?=[-\d.\s/%]+$)[-\d.\s]{1,200}[-/%].|^\?+$"
)

# Some chat templates, such as those of early LFM2.5 and vLLM's for Llama 4, teach a model to quote text without
# escaping it. That model's `'C:\new'` holds no line break.
_LETTER_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\[bfnrt]")
_UNESCAPED_PATH = re.compile(
    r"""\A["'](?:[C-PR-Zc-h]:|\.\.?|~|%\w{1,40}%|\\\\[\w.$-]{1,60})\\[a-z]{2}"""  # C:\new, .\temp, \\host\notes
    r"|\b[C-PR-Z]:\\(?:[bfrtx]|n\w{1,60}(?:\.[a-z]|\\[bfrt]))\w"  # "Plan C:\nwait" is no path
    r"|\w\\r[a-z]"  # docs\readme
    r"""|\A["'][A-Za-z][\w-]{0,60}\\t[a-z][\w\\-]{0,200}\.[a-z]{1,4}["']\Z"""  # src\test.py
)

# Gemma's notation.
_DELIMITER = re.compile(r'<\|"\|>|<escape>')
_OUTER_BRACE = re.compile(r"\{\s*(?=\{)")  # Some models put a whole object inside the notation's own braces.
_BARE_KEY = re.compile(r"""[^:,{}\[\]<"'\n]+""")
_SPILLED_ENTRY = re.compile(r"""\}*,\s*["']?[\w .-]{1,200}(?<!call)["']?:""")

# The loose reading.
_HEAD = re.compile(rf"\s*({NAME})[ \t]*\(")
_KEY = re.compile(r"""\s*(["']?)([^\s=,()\[\]{}"'][^\n=,()\[\]{}"']{0,200})\1\s*=\s*""")
_VALUE_END = re.compile(r"\s*[,)]")
_TAIL = re.compile(r"\s*\)[\s;]*\Z")
# A quote after a letter or digit opens no string: it is an apostrophe, or the sign for inches.
_MARK = re.compile(r"""[,()\[\]{}]|(?<!\w)["']""")
_STRING = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""", re.DOTALL)
_VERBATIM_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")


class PythonSyntax(Cursor):
    """A bare word is text. Anything that would have to be evaluated is refused."""

    SUSPECT_JSON = re.compile(rf"{Cursor.SUSPECT_JSON.pattern}|\\")
    WORD: type[BareWord] = PythonWord

    def read_string(self) -> str | None:
        start = self.position
        value = super().read_string()
        if value and _may_be_unescaped(self.text[start : self.position], value):
            raise ReadError("malformed", replies.LONE_BACKSLASH, start)
        return value

    def read_bare(self, depth: int) -> Any:
        self.budget.spend(VALUE)
        start, match = self.position, self.at(_BARE)
        word = match[0].rstrip() if match else ""
        end = start + len(word)
        try:
            literal = super().read_bare(depth)
            if self.position == end:
                return literal
        except ReadError:
            if word and self.position == end:
                raise
        self.budget.spend(BARE_WORD)
        self.position = start
        if match and match.end() == len(self.text):
            self.cut(replies.EXPECTED_COMMA)
        word = unescape(word)
        if CURLY_QUOTED.match(word):
            self.fail(replies.CURLY_QUOTES)
        is_applied = self.text[end : end + 1] in ("(", "[")
        if not word or is_applied or _is_expression(word):
            self.fail(replies.NOT_A_LITERAL)
        self.position = end
        return self.WORD(word)

    def read_call(self, name: str, start: int) -> None:
        """Read the arguments of a call, from just after its opening bracket."""
        self.begin_call(name)
        arguments: dict[str, Any] = {}
        positional: list[Any] = []
        may_be_signature = False
        while True:
            while plain := self.skip(_PLAIN_ARGUMENT):
                self.budget.spend(GLANCE)
                put_once(arguments, plain[1], plain[2] or plain[3] or "", plain.start(1))
            if self.take(")"):
                break
            self.budget.spend(VALUE)
            place, may_be_signature = self.position, True
            if keyword := self.skip(_KEYWORD):
                key, value = unescape(keyword["key"]), self.read_value(1)
                if isinstance(value, UntypedText) and keyword["sign"] == ":" and is_type_name(str(value)):
                    raise NotACall(replies.DEFINITION, start)
                put_once(arguments, key, value, place)
            elif self.take("**"):
                if self.peek() != "{":
                    self.fail(replies.NOT_A_LITERAL)
                for key, value in self.read_value().items():
                    put_once(arguments, key, value, place)
            else:
                positional.append(self.read_value(1))
                if arguments and self.peek():
                    raise ReadError("malformed", replies.UNNAMED_ARGUMENT, place)
            if not self.take(",") and self.peek() != ")":
                self.fail(replies.EXPECTED_COMMA)
        call = WrittenCall(name, arguments, start, positional)
        if may_be_signature and self._is_signature(call):
            raise NotACall(replies.DEFINITION, start)
        refuse_spilled_arguments(self, _SPILLED_ARGUMENT)
        self.calls.append(call)

    def _is_signature(self, call: WrittenCall) -> bool:
        """Whether this is a signature, such as `f(city, days)` or `f(city=str)`, or a formula such as `O(n)`."""
        words = [value for value in call.positional if isinstance(value, UntypedText)]
        if words and self.tools.are_given:
            tool = self.tools.named(call.name)
            return any(map(tool.declares, words)) if tool else not call.arguments
        return bool(call.arguments) and all(
            isinstance(value, UntypedText) and value in (key, "str", "int", "float", "bool")
            for key, value in call.arguments.items()
        )


def _may_be_unescaped(written: str, value: str) -> bool:
    """Whether a backslash that was read as an escape was likely meant as itself."""
    if "\\" not in written or written[0] == "r":
        return False
    if _UNESCAPED_PATH.search(written):
        return True
    # A model that escapes its text leaves no real line break in it, except between triple quotes.
    has_real_break = "\n" in written and not written.startswith(("'''", '"""'))
    if has_real_break and _LETTER_ESCAPE.search(written):
        return True
    control = accidental_escape(value)
    return control is not None and json.dumps(control)[1:-1] in written


def _is_expression(word: str) -> bool:
    # A comprehension uses its variable, which "looking for work in Oban" does not.
    if (loop := _LOOP.search(word)) and loop[1] in ("_", *re.findall(r"\w+", word[: loop.start()])):
        return True
    return bool(_EXPRESSION.search(word)) and "://" not in word and not _DATE.fullmatch(word)


class GemmaSyntax(PythonSyntax):
    """Gemma's notation: bare keys, and strings between two delimiter tokens with no escapes."""

    WORD = BareWord  # A server that strips special tokens leaves every string bare.

    def read_string(self) -> str | None:
        delimiter = self.skip(_DELIMITER)
        if delimiter is None:
            return super().read_string()
        end = self.text.find(delimiter[0], self.position)
        if end < 0:
            self.cut(replies.OPEN_STRING)
        self.position = end + len(delimiter[0])
        return self.text[delimiter.end() : end]

    def read_key(self) -> str:
        self.budget.spend(VALUE)
        self.peek()
        key = self.skip(_BARE_KEY)
        if key and CURLY_QUOTED.match(key[0].strip()):
            self.fail(replies.CURLY_QUOTES)
        return key[0].strip() if key else super().read_key()


def read_gemma_arguments(cursor: Cursor, name: str, start: int) -> None:
    gemma = cursor.switch(GemmaSyntax)
    if gemma.take("("):
        gemma.read_call(name, start)
    elif gemma.peek() == "{":
        is_doubled = gemma.skip(_OUTER_BRACE) is not None
        arguments = gemma.read_value()
        if is_doubled and not gemma.take("}"):
            gemma.fail(replies.EXPECTED_COMMA)
        refuse_spilled_arguments(cursor, _SPILLED_ENTRY)
        cursor.calls.append(WrittenCall(name, arguments, start))
    else:
        gemma.fail(replies.EXPECTED_ARGUMENTS)


def read_loose_call(cursor: Cursor) -> WrittenCall | None:
    """The reading that `parse_tool_call` gives a lone `name(key=value, ...)`, in which any text is a value.

    Returns None for any other text. That is left to the usual readers, which word the error.
    """
    head = cursor.skip(_HEAD)
    if head is None:
        return None
    arguments: dict[str, Any] = {}
    try:
        while not cursor.at(_TAIL):
            key = cursor.expect(_KEY, replies.UNNAMED_ARGUMENT)
            put_once(arguments, unescape(key[2].strip()), _read_loose_value(cursor), key.start())
            if not cursor.at(_VALUE_END) or CURLY_QUOTED.match(key[2].strip()):
                return None
            cursor.take(",")
    except (ReadError, OverBudget):
        return None
    return WrittenCall(unescape(head[1]), arguments, head.start(1))


def _read_loose_value(cursor: Cursor) -> Any:
    cursor.budget.spend(BARE_WORD)
    start = cursor.position
    if cursor.text.startswith(("'", '"'), start):
        return _read_quoted(cursor)
    depth = 0
    while (mark := _MARK.search(cursor.text, cursor.position)) and depth < MAX_DEPTH:
        cursor.budget.spend(GLANCE)
        cursor.position = mark.start()
        if mark[0] in "\"'":
            cursor.expect(_STRING, replies.OPEN_STRING)
        elif mark[0] in ",)" and not depth:
            return _bare_value(cursor.text[start : mark.start()].rstrip(), cursor)
        else:
            depth = max(0, depth + (mark[0] in "([{") - (mark[0] in ")]}"))
            cursor.position += 1
    cursor.fail(replies.EXPECTED_COMMA)


def _read_quoted(cursor: Cursor) -> str:
    start = cursor.position
    try:
        return cursor.switch(PythonSyntax).read_string() or ""
    except ReadError as error:
        if error.code == "truncated" or error.reason in (replies.CURLY_QUOTES, replies.LONE_BACKSLASH):
            raise
    # The string has an invalid escape, so its backslashes are meant as they stand, as in a path or a pattern.
    cursor.position = start
    return cursor.expect(_VERBATIM_STRING, replies.OPEN_STRING)[0][1:-1]


def _bare_value(text: str, cursor: Cursor) -> Any:
    if CURLY_QUOTED.match(text):
        cursor.fail(replies.CURLY_QUOTES)
    if not cursor.tools.are_given:
        return read_literal(text) if _WHOLE_NUMBER.fullmatch(text) else text
    value = BareWord(text)
    with suppress(ReadError):
        value.hinting(read_literal(text))
    return value
