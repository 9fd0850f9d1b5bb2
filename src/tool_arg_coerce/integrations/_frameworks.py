"""Coping with a framework that is missing or too old."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata

_WITHOUT_ADAPTER = " To do without the adapter, put @coerced under the framework's decorator."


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
