"""Python's way: `name(key=literal, ...)`."""

import re
from typing import Any

from ..._base.wording import replies
from ..._rules.literal import ReadError, put_once
from ..._tree.dialects import is_type_name
from ..calls import NotACall, Untyped, WrittenCall
from ..cursor import Cursor, unescape
from .objects import refuse_spilled_arguments

KEYWORD = r"""(?P<quote>["']?)(?P<key>(?:[\w$.-]|\\_){1,200})(?P=quote)\s{0,20}(?P<sign>=(?!=)|:(?!//))"""

_KEYWORD = re.compile(KEYWORD)
_BARE = re.compile(r"""\w{1,20}://[^\s,()\[\]{}'"]+|(?:[^\n,()\[\]{}'"=#]|(?<=\w)'(?=[a-z]{1,2}\b[^'])|(?<!\s)#)+""")
_SPILLED_ARGUMENT = re.compile(r"\)*\s*,\s*\w{1,200} ?=(?!=)")
_LOOP = re.compile(r"\sfor (\w{1,200}) in\s")
_DATE = re.compile(r"\d{1,4}([-/])\d{1,2}\1\d{1,4}|\d{4}-\d\d|\+?\d{1,4}(?:-\d{2,4}){2,4}")
_EXPRESSION = re.compile(
    r"""[*+^<>|&`;\\]|\s[-/%]\s|\.\.\.|…|^(?:lambda|not|await)\b|\sif\s.{1,200}\selse\s|^[-\d.\s]{1,200}[-/%][-\d.\s/]+$"""
    r"|^\?+$"
)


class PythonSyntax(Cursor):
    """A bare word is text. Anything that would have to be evaluated is refused."""

    def read_bare(self, depth: int) -> Any:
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
        self.position = start
        if match and match.end() == len(self.text):
            self.cut(replies.EXPECTED_COMMA)
        word = unescape(word)
        is_applied = self.text[end : end + 1] in ("(", "[")
        if not word or is_applied or _is_expression(word):
            self.fail(replies.NOT_A_LITERAL)
        self.position = end
        return Untyped(word)

    def read_call(self, name: str, start: int) -> None:
        """From after the opening bracket."""
        arguments: dict[str, Any] = {}
        positional: list[Any] = []
        while not self.take(")"):
            place = self.position
            if keyword := self.skip(_KEYWORD):
                key, value = unescape(keyword["key"]), self.read_value(1)
                if isinstance(value, Untyped) and keyword["sign"] == ":" and is_type_name(str(value)):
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
        if self._is_signature(call):
            raise NotACall(replies.DEFINITION, start)
        refuse_spilled_arguments(self, _SPILLED_ARGUMENT)
        self.calls.append(call)

    def _is_signature(self, call: WrittenCall) -> bool:
        """As in `f(city, days)`, `f(city=city)` and `f(city=str)`, or a formula such as `O(n)`."""
        words = [value for value in call.positional if isinstance(value, Untyped)]
        if words and self.tools.are_given:
            tool = self.tools.find(call.name)
            return any(map(tool.declares, words)) if tool else not call.arguments
        return bool(call.arguments) and all(
            isinstance(value, Untyped) and value in (key, "str", "int", "float", "bool")
            for key, value in call.arguments.items()
        )


def _is_expression(word: str) -> bool:
    # A comprehension uses its variable, which "looking for work in Oban" does not.
    if (loop := _LOOP.search(word)) and loop[1] in ("_", *re.findall(r"\w+", word[: loop.start()])):
        return True
    return bool(_EXPRESSION.search(word)) and "://" not in word and not _DATE.fullmatch(word)
