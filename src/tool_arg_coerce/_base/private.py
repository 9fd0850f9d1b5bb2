"""Reading what a dependency does not document, and so may change in any release."""

from functools import cache
from operator import attrgetter
from typing import Any

from .values import ABSENT


def read_private(owner: object, path: str, loss: str = "the adapter may refuse calls that it could convert") -> Any:
    """The attribute at a dotted path. If this release does not have it: ABSENT, and one warning of the `loss`."""
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        _warn_once(type(owner).__name__, path, loss)
        return ABSENT


@cache
def _warn_once(owner: str, path: str, loss: str) -> None:
    from .log import logger

    logger.warning("%s has no %s in this release, so %s. Try a newer tool-arg-coerce.", owner, path, loss)
