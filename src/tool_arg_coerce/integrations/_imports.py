"""Saying which package an integration needs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requires(package: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        message = f'This integration needs a current release of {package}: pip install --upgrade "{package}"'
        raise ImportError(message, name=error.name) from error
