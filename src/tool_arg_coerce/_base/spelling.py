"""Which names to offer a model for one that it got wrong, and which ones a setting may have meant.

A model takes up whatever it is offered, so a name that looks alike and means something else must not be.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from .display import nearest

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\d+|[^\W\d_]+")
NEGATIONS = frozenset({"no", "non", "not", "un", "dont", "never", "without", "skip", "ignore", "exclude", "disable"})


def suggestions(name: object, candidates: Iterable[object], count: int = 1) -> list[str]:
    """The candidates that `name` may be a slip for, the likeliest first."""
    return [each for each in nearest(name, candidates, count + 4) if _may_be_slip(str(name), each)][:count]


def tool_suggestions(name: str, tools: Collection[str]) -> list[str]:
    """Up to three tools to offer for an unknown name. Those that end in it come first, as when a prefix is left off."""
    return [*_tool_suggestions(name, tuple(tools))] if len(name) <= 300 else []


@lru_cache(maxsize=128)  # A model makes up the same few names again and again.
def _tool_suggestions(name: str, tools: tuple[str, ...]) -> list[str]:
    bare = re.split(r"<[|｜]", name)[0]
    ending = [tool for tool in tools if ends_in(tool, bare) or ends_in(bare, tool)]
    unnegated = (tool for tool in ending if NEGATIONS.isdisjoint(set(words_of(tool)) ^ set(words_of(bare))))
    return sorted(unnegated, key=lambda tool: abs(len(tool) - len(bare)))[:3] or suggestions(bare, tools, 3)


def without_arguments(name: str) -> str:
    """An unknown name as it may be logged. A server may have left the call's arguments in it, secret ones too."""
    bare, *rest = re.split(r"""[{(\["'=]|<(?![|｜])|<\|message\|>""", name, maxsplit=1)
    return f"{bare}…" if rest else name


def ends_in(name: str, ending: str) -> bool:
    """By whole words, whatever their case and separators."""
    words = words_of(ending)
    return bool(words) and words_of(name)[-len(words) :] == words


def only_looks_alike(name: str, other: str) -> bool:
    return bool(nearest(name, [other])) and not _may_be_slip(name, other)


def near_misses(written: str, names: Iterable[str]) -> list[str]:
    """The names that a setting may have meant by `written`. Wider than `suggestions`, since these only refuse."""
    return [name for name in names if suggestions(written, [name]) or has_at_most_a_typo(written, name)]


def nearly_names_tool(written: str, tool: str) -> bool:
    """A near miss, or the same but for a prefix that a toolset or a mount adds, as in `wipe` and `files_wipe`."""
    shorter, longer = sorted((words_of(written), words_of(tool)), key=lambda words: len("".join(words)))
    endings = ("_".join(longer[start:]) for start in range(1, len(longer)))
    bare = "_".join(shorter)
    return bool(near_misses(written, [tool])) or any(has_at_most_a_typo(bare, ending) for ending in endings)


def has_at_most_a_typo(one: str, other: str) -> bool:
    """At most one letter is added, changed or swapped with the next. Not so `get` and `set`, or `v1` and `v2`."""
    first, second = words_of(one), words_of(other)
    if "".join(first) == "".join(second):
        return True
    only_first, only_second = [w for w in first if w not in second], [w for w in second if w not in first]
    short, long = sorted(("".join(only_first), "".join(only_second)), key=len)
    if not (short + long).isalpha() or len(long) < 3:
        return False
    at = next((index for index, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    is_added = short[at:] == long[at + 1 :]
    is_swapped = short[at:] == long[at : at + 2][::-1] + long[at + 2 :] != long[at:]
    is_changed = len(short) == len(long) > 3 and short[at + 1 :] == long[at + 1 :] and short != long
    return is_added or is_swapped or is_changed


def _may_be_slip(one: str, other: str) -> bool:
    """Whether two names differ only by spelling or an added word, unlike `lock` and `unlock`, or `v1` and `v2`."""
    from difflib import SequenceMatcher

    first, second = words_of(one), words_of(other)
    if "".join(first) == "".join(second):
        return True
    only_first, only_second = [w for w in first if w not in second], [w for w in second if w not in first]
    if not only_first or not only_second:
        # With no word added, they were reordered, and `usd_to_eur` is not `eur_to_usd`.
        added = only_first or only_second
        return bool(added) and NEGATIONS.isdisjoint(added)
    if any(word.isdigit() for word in only_first + only_second):
        return False
    a, b = "".join(only_first), "".join(only_second)
    return a[0] == b[0] and SequenceMatcher(None, a, b).ratio() >= 0.75


def words_of(name: str) -> list[str]:
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).casefold())


def names_tool_instead(parameter: str, tool: str) -> bool:
    """Whether what was written as a parameter's name is a tool's, alone or as in `wipe.confirm`."""
    return has_at_most_a_typo(parameter, tool) or has_at_most_a_typo(parameter.rpartition(".")[0], tool)
