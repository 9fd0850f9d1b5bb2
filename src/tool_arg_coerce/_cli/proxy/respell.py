"""Mended arguments as text, in which whatever was not converted keeps its spelling."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from ..._base.display import Path
from .spans import Span

_encode = json.JSONEncoder(allow_nan=False).encode


def respell(span: Span, sent: Any, mended: Any, changed: Collection[Path], path: Path = ()) -> str:
    """The text of `mended`, given the text and the value of what was `sent`, and the paths of the records.

    Coercion shares what it leaves alone, so identity tells which parts can be copied. A round trip through Python
    would turn `1.10` into `1.1`, and cut a decimal that the server may read in full.
    """
    if mended is sent:
        return span.raw
    children = span.children()
    if path in changed or not children:
        return _write(mended, dict(_places(span, sent)))
    spellings = (
        respell(child, sent[step], mended[step], changed, (*path, step))
        if child.key is None or step in mended
        else None
        for step, child in _steps(children)
    )
    return span.rebuilt(children, spellings)


def _write(value: Any, places: dict[int, Span]) -> str:
    if id(value) in places:
        return places[id(value)].raw
    if isinstance(value, dict):
        return "{" + ",".join(f"{_encode(key)}:{_write(item, places)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_write(item, places) for item in value) + "]"
    return str(value).lower() if isinstance(value, int) else _encode(value)


def _places(span: Span, value: Any) -> Iterator[tuple[int, Span]]:
    """Where each part of a value was written, by its identity."""
    if not isinstance(value, int):  # Small ones are shared by unrelated places, and all are written exactly anyway.
        yield id(value), span
    for step, child in _steps(span.children()):
        yield from _places(child, value[step])


def _steps(children: list[Span]) -> Iterator[tuple[str | int, Span]]:
    return ((index if child.key is None else child.key, child) for index, child in enumerate(children))
