"""A clear ImportError for a framework that is missing or too old."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata

_WITHOUT_ADAPTER = " To do without the adapter, put @coerced under the framework's decorator."


@contextmanager
def requires(package: str, is_framework: bool = True) -> Iterator[None]:
    """Wrap the imports from a package. Raises ImportError, with what to do, if it is missing or too old."""
    advice = f'pip install --upgrade "{package}".{_WITHOUT_ADAPTER if is_framework else ""}'
    with suppress(metadata.PackageNotFoundError):
        _check_version(package, metadata.version(package), advice)
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This integration needs a current release of {package}: {advice}", name=error.name
        ) from error


def _check_version(package: str, installed: str, advice: str) -> None:
    """Raise ImportError if the installed version is older than our own extra allows."""
    # The extras install `packaging`. It is imported late so that, with no extra, the error names the framework.
    try:
        from packaging.requirements import Requirement
    except ImportError as error:
        message = f"This integration checks the version of {package} with packaging: pip install packaging."
        raise ImportError(message, name=error.name) from error

    for requirement in map(Requirement, metadata.requires("tool-arg-coerce") or ()):
        for bound in requirement.specifier if requirement.name == package else ():
            if bound.operator == ">=" and not bound.contains(installed, prereleases=True):
                raise ImportError(
                    f"This integration needs {package} {bound.version} or later, not {installed}: {advice}"
                )
