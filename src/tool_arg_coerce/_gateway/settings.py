"""The gateway's options, its limits, and its way of failing."""

import sys
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from .._base.display import printable
from .._options import Options

MEGABYTE = 2**20
MAX_REQUEST = 32 * MEGABYTE
MAX_REPLY = 128 * MEGABYTE  # A stream spends some 300 bytes on each token.


class Settings(NamedTuple):
    upstream: str
    strict: tuple[str, ...]
    options: Options
    observe: bool
    repairs: int
    timeout: float


class GatewayError(Exception):
    """A status, and a message for the client. The message is logged too, so it must quote no header and no value."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


def warn(text: str) -> None:
    with suppress(OSError):
        print(f"tool-arg-coerce gateway: {printable(text)}", file=sys.stderr)


warn_once = lru_cache(maxsize=256)(warn)
