"""Coping with a framework that is missing, is too old, or has changed what it keeps private."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from operator import attrgetter
from typing import Any

from .._base.log import logger

_WITHOUT_ADAPTER = " To do without the adapter, put @coerced(framework=True) under the framework's decorator."


@contextmanager
def requires(package: str, is_framework: bool = True) -> Iterator[None]:
    """Goes around the imports from a package. Raises ImportError, with what to do, if it is missing or too old."""
    advice = f'pip install --upgrade "{package}".{_WITHOUT_ADAPTER if is_framework else ""}'
    with suppress(metadata.PackageNotFoundError):
        installed, oldest = metadata.version(package), _oldest_supported(package)
        if _numbers(installed) < _numbers(oldest):
            raise ImportError(f"This integration needs {package} {oldest} or later, not {installed}: {advice}")
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This integration needs a current release of {package}: {advice}", name=error.name
        ) from error


def _oldest_supported(package: str) -> str:
    """As this package's own extras state it."""
    floors = (
        re.match(rf"{package}(?:<[\d.]+,)?>=([\d.]+)", each) for each in metadata.requires("tool-arg-coerce") or ()
    )
    return next((found[1] for found in floors if found), "0")


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)]


def read_private(owner: object, path: str) -> Any:
    """An attribute for which a framework has no public counterpart. None if this release does not have it."""
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        _warn_once(type(owner).__name__, path)
        return None


@cache
def _warn_once(owner: str, path: str) -> None:
    logger.warning("%s has no %s in this release, so the adapter treats its tools' functions as hidden", owner, path)
