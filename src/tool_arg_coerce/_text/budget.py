"""A bound on the work of reading one reply, so that no text, however dense its markup, takes long.

Work is counted and not timed, so a reply has the same outcome on any machine. `benchmarks/text.py` tests the costs.
"""

from typing import Any

# The cost of each step, roughly in microseconds. Prose costs nothing, and well-formed JSON counts as one value.
GLANCE = 2  # at a tag, an escape or a comment
VALUE = 7
MOVE = 4  # of the scanner
TAG = 5  # that needs a closer look
ATTEMPT = 14  # to read calls
CALL = 6  # or item of a list that may hold calls
BARE_WORD = 12  # or other untyped text
CONVERSION = 4  # of one value, in a call that is not clean
LOOKUP = 7  # of one step of a path, in a tool's schema
JUDGEMENT = 60  # of a tag that may be a marker, of a leak, or of a whole call that is not clean

_MEGABYTE = 2**20
_PER_MEGABYTE = 1_800_000


class OverBudget(Exception):
    """Not a `ReadError`, which a reader would catch in order to try another reading."""


class Budget:
    """A short reply may take as much work as a megabyte."""

    def __init__(self, length: int) -> None:
        self.spent = 0
        self._limit = _PER_MEGABYTE * max(length, _MEGABYTE) // _MEGABYTE

    def spend(self, cost: int) -> None:
        self.spent += cost
        if self.spent > self._limit:
            raise OverBudget

    def spend_on_check(self, arguments: dict[str, Any]) -> None:
        """Pay in advance for a tool's check, in which every value may need a record or a problem."""
        self.spend(JUDGEMENT)
        containers: list[Any] = [arguments]
        for each in containers:
            self.spend(CONVERSION * len(each))
            items = each.values() if isinstance(each, dict) else each
            containers += [item for item in items if isinstance(item, dict | list)]
