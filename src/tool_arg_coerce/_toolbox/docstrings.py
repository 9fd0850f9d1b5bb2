"""Descriptions from a docstring in the Google, NumPy or Sphinx style."""

import functools
import inspect
import re
from collections.abc import Iterator
from typing import Any

_PARAMETER_TITLES = r"args|arguments|parameters|params|keyword args|keyword arguments|other parameters"
_TITLE = re.compile(rf"(?:({_PARAMETER_TITLES})|returns?|yields?|raises)(:.*)?", re.IGNORECASE)
_UNDERLINE = re.compile(r"\s*-{3,}\s*")
_GOOGLE_ENTRY = re.compile(r"(?:[-*] )?[*`]*(\w+)`*\s*(?:\(.*?\))?\s*(?::| - )(.*)", re.DOTALL)
_SPHINX_PARAMETER = re.compile(r":(?:param|parameter|arg|argument|key|keyword)\s(?:[^:]*\s)?(\w+):(.*)", re.DOTALL)
_SPHINX_FIELD = re.compile(r":(?:param|parameter|arg|argument|key|keyword|type|returns?|rtype|raises?|yields?)\b.*:")
_PYTHONS_OWN = {inspect.getdoc(each) for each in (functools.partial, type.__call__)}


def docstring_of(layers: list[Any]) -> str:
    """The first docstring of a callable or of what it wraps, in the order that `unwrap` gives them."""
    for layer in layers:
        # A method inherits its docstring. A class does not, since that of a base such as `BaseModel` is about the base.
        text = inspect.getdoc(layer) if inspect.isroutine(layer) else inspect.cleandoc(layer.__doc__ or "")
        if text and text not in _PYTHONS_OWN:
            return text
        if inspect.isclass(layer):
            break
    return ""


def read_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """The description without its sections on parameters, results and errors, and the text of each parameter."""
    lines = docstring.splitlines()
    prose: list[str] = []
    parameters: dict[str, str] = {}
    start = 0
    while start < len(lines):
        line, end = lines[start].strip(), _end_of_indented(lines, start)
        title = _TITLE.fullmatch(line)
        if title and _is_underlined(lines, start):
            end = next((at for at in range(start + 2, len(lines)) if _is_underlined(lines, at)), len(lines))
            for head, *rest in _entries(lines[start + 2 : end] if title[1] else []):
                names = re.findall(r"\w+", head.partition(":")[0])
                parameters.update(dict.fromkeys(names, _joined(rest)))
        elif title and title[2] == ":":
            if end == start + 1 and title[1]:  # entries that are not indented, as when the docstring opens with them
                end = next((at for at in range(end, len(lines)) if not lines[at].strip()), len(lines))
            for entry in _entries(lines[start + 1 : end] if title[1] else []):
                if found := _GOOGLE_ENTRY.fullmatch(_joined(entry)):
                    parameters[found[1]] = found[2].strip()
        elif _SPHINX_FIELD.match(line):
            if found := _SPHINX_PARAMETER.fullmatch(_joined(lines[start:end])):
                parameters[found[1]] = found[2].strip()
        else:
            prose.append(lines[start])
            end = start + 1
        start = end
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), {key: text for key, text in parameters.items() if text}


def _entries(lines: list[str]) -> Iterator[list[str]]:
    """Each line with those that are indented under it."""
    start = 0
    while start < len(lines):
        end = _end_of_indented(lines, start)
        yield lines[start:end]
        start = end


def _end_of_indented(lines: list[str], start: int) -> int:
    end = start + 1
    for at in range(end, len(lines) if lines[start].strip() else end):
        if lines[at].strip():
            if _indent(lines[at]) <= _indent(lines[start]):
                break
            end = at + 1
    return end


def _is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and bool(_UNDERLINE.fullmatch(lines[at + 1]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _joined(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())
