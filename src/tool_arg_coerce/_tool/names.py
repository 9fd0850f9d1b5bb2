"""`ToolNames`: which tool a model means by the name that it sent. No name is ever chosen for looking alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from .._base.lazy import lazy, lazy_pattern
from .._base.records import RawCoercion
from .._base.spelling import NEGATIONS, ends_in, words_of
from .._providers import portable_name

_MAX_NAME = 300

# A model's special token, or a tag of its call that a server has left in the name.
_TOKEN = lazy_pattern(r"<[|｜][^<>\s]{1,40}>|<\w{1,30}\|>|</?(?:tool_call|function|invoke)>|\[(?:TOOL_CALLS|ARGS)\]")
# What stands between the tokens of a message's header, beside the tool's name.
_HEADER_WORD = lazy_pattern(r"assistant|analysis|comment\w*|final|json|code")
# The namespaces in which prompts list their tools. Kimi numbers the call after the name.
_NAMESPACED = lazy_pattern(r"(?:to=)?(?:(?:functions|default_api)[.:/]+)+(.+?)(?::\d+)?")
_PADDED_SEPARATOR = lazy_pattern(r" ?([-_.:/]) ?")
_SERVER_SEPARATOR = lazy_pattern(r"(?:_{2,}|-{2,}|[.:/]+)(?=[^\W\d_])")
# A hyphen joins words too. It ends a server's name only if the words are joined in another way, as in `web-fetch_page`.
_OTHER_JOINT = lazy_pattern(r"_|[a-z][A-Z]")
# A prefix with one of these says what the tool does, as in `force-delete_user`, and so is no server's name.
_TELLING_WORDS = NEGATIONS | {
    *("get", "set", "list", "add", "create", "update", "edit", "delete", "remove", "drop", "clear", "reset", "cancel"),
    *("send", "put", "post", "patch", "read", "write", "start", "stop"),
    *("undo", "re", "force", "hard", "soft", "bulk", "batch", "dry", "preview"),
}


class ToolNames:
    """The names of a set of tools. `absent` has those of tools that exist and cannot be called, such as removed ones.

    A call to an absent tool is meant for that tool, and must not reach another whose name ends like it.
    """

    def __init__(self, names: Collection[str], absent: Collection[str] = ()) -> None:
        self._given, self._absent = names, absent
        self._is_unrivalled: dict[str, bool] = {}

    def exact(self, written: str) -> str | None:
        """The tool with this name, or the only one that a provider would be shown under it."""
        return written if written in self._names else _only(self._respelled.get(written, ()))

    def meant(self, written: str) -> str | None:
        """The one tool that is meant, also by a name with a token, blanks or a namespace, or without its server's.

        If that is not the `exact` one, ask `Tool.infers_name` before it runs, and add the `name_record`.
        """
        if (name := self.exact(written)) or len(written) > _MAX_NAME or written in self._absent:
            return name
        bare = self._without_markup(written)
        if name := self.exact(bare):
            return name
        name = _only(self._without_server.get(bare, ()))
        if name and bare not in self._is_unrivalled:
            rivals = (each for each in (*self._names, *self._absent) if each != name and ends_in(each, bare))
            self._is_unrivalled[bare] = not any(rivals)
        return name if name and self._is_unrivalled[bare] else None

    def _without_markup(self, written: str) -> str:
        """Empty if more than one name is left. The rest may be another call, or arguments that would be lost."""
        parts = _TOKEN.split(written)
        words = _PADDED_SEPARATOR.sub(r"\1", " ".join(" ".join(parts).split())).split()
        if len(parts) > 1:  # A tool may be called `code`, and then comes first.
            own = words[:1] if words and words[0] in self._names and parts[0].strip() else []
            words = own + [word for word in words if not _HEADER_WORD.fullmatch(word)]
        return _only({word if word in self._names else _without_namespace(word) for word in words}) or ""

    @lazy
    def _names(self) -> frozenset[str]:
        return frozenset(self._given)

    @lazy
    def _respelled(self) -> dict[str, set[str]]:
        return _by_key((each, name) for name in self._names for each in (portable_name(name), name.replace(".", "_")))

    @lazy
    def _without_server(self) -> dict[str, set[str]]:
        hyphenated = _hyphenated_servers(self._names)
        return _by_key((rest, name) for name in self._names for rest in _after_servers(name, hyphenated))


def name_record(written: str, name: str) -> RawCoercion:
    return (), "tool_name", written, name, False


def _without_namespace(word: str) -> str:
    match = _NAMESPACED.fullmatch(word)
    return match[1] if match else word


def _hyphenated_servers(names: Collection[str]) -> set[str]:
    """The servers whose tools are named `server-tool`."""
    servers = {name.rpartition("-")[0] for name in names if "-" in name and _OTHER_JOINT.search(name)}
    if servers and all("-" in name for name in names):  # The host prefixes every tool, those in kebab case too.
        firsts = Counter(name.partition("-")[0] for name in names)
        servers.update(first for first, count in firsts.items() if count > 1)
    return servers


def _after_servers(name: str, hyphenated: set[str]) -> Iterator[str]:
    ends = [match.end() for match in _SERVER_SEPARATOR.finditer(name)]
    ends += [hyphen.end() for hyphen in re.finditer(r"-(?=[^\W\d_])", name) if name[: hyphen.start()] in hyphenated]
    for end in ends:
        prefix = words_of(name[:end])
        if prefix and _TELLING_WORDS.isdisjoint(prefix):
            yield name[end:]


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for key, name in pairs:
        names.setdefault(key, set()).add(name)
    return names


def _only(names: Collection[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None
