"""Reading what a dependency does not document, and so may change in any release."""

from functools import cache
from operator import attrgetter
from typing import Any

from .values import ABSENT


def read_private(owner: object, path: str) -> Any:
    """The attribute at a dotted path. ABSENT, with one warning, if this release does not have it."""
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        _warn_once(type(owner).__name__, path)
        return ABSENT


@cache
def _warn_once(owner: str, path: str) -> None:
    from .log import logger

    logger.warning("%s has no %s in this release, so tool_arg_coerce does without it. Upgrade that too.", owner, path)
