"""Tests for the common values of `format`. They are generous: a miss must be plain to anyone who reads the value."""

import re
from collections.abc import Callable
from datetime import date

_DAY = r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
# Seconds and the zone may be left out, since most tools take a time without them.
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9](:([0-5][0-9]|60)([.,][0-9]+)?)?([Zz]|[-+]([01][0-9]|2[0-3])(:?[0-5][0-9])?)?"
_AMOUNT = r"[0-9]+([.,][0-9]+)?"
_DURATION = "(?i)[-+]?P(?=.)(#Y)?(#M)?(#W)?(#D)?(T(?=.)(#H)?(#M)?(#S)?)?".replace("#", _AMOUNT)


def _matching(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text)


def _starting_with_a_real_day(rest: str) -> Callable[[str], object]:
    def test(text: str) -> object:
        match = re.fullmatch(_DAY + rest, text)
        try:
            return match and date(int(match[1]), int(match[2]), int(match[3]))
        except ValueError:
            return None

    return test


FORMATS = {
    "date": _starting_with_a_real_day(""),
    "date-time": _starting_with_a_real_day("[Tt ]" + _TIME),
    "time": _matching(_TIME),
    "duration": _matching(_DURATION),
    "uuid": _matching("[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"),
    "email": _matching(r'([^\s@<>,;:"]+|"[^"]*")@([^\s@<>,;:.\[]+(\.[^\s@<>,;:.]+)*|\[[^\s\]]+\])'),
    "uri": _matching(r"[A-Za-z][-+.A-Za-z0-9]*:[^\s<>]*"),
}
