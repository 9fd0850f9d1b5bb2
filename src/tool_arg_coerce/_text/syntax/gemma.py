"""Gemma's notation: bare keys, and strings between two delimiter tokens with no escapes."""

import re

from ..._base.wording import replies
from ..calls import WrittenCall
from ..cursor import Cursor
from .objects import refuse_spilled_arguments
from .python import PythonSyntax

_DELIMITER = re.compile(r'<\|"\|>|<escape>')
_BARE_KEY = re.compile(r"""[^:,{}\[\]<"'\n]+""")
_SPILLED_ARGUMENT = re.compile(r"""\}*,\s*["']?[\w .-]{1,200}(?<!call)["']?:""")


class GemmaSyntax(PythonSyntax):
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
        self.peek()
        key = self.skip(_BARE_KEY)
        return key[0].strip() if key else super().read_key()


def read_gemma_arguments(cursor: Cursor, name: str, start: int) -> None:
    gemma = cursor.switch(GemmaSyntax)
    if gemma.take("("):
        gemma.read_call(name, start)
    elif gemma.peek() == "{":
        arguments = gemma.read_value()
        refuse_spilled_arguments(cursor, _SPILLED_ARGUMENT)
        cursor.calls.append(WrittenCall(name, arguments, start))
    else:
        gemma.fail(replies.EXPECTED_ARGUMENTS)
