"""`ToolNames`: which tool a model means by the name that it sent. No name is ever chosen for looking alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from .._base.lazy import lazy, lazy_pattern
from .._base.records import RawCoercion
from .._base.spelling import NEGATIONS, ends_in, words_of
from .._providers import portable_name

_MAX_NAME = 300

# A model's special token, or a tag of its call that a server has left in the name.
_TOKEN = lazy_pattern(r"<[|｜][^<>\s]{1,40}>|<\w{1,30}\|>|</?(?:tool_call|function|invoke)>|\[(?:TOOL_CALLS|ARGS)\]")
# What stands between the tokens of a message's header, beside the tool's name.
_HEADER_WORD = lazy_pattern(r"assistant|analysis|comment(?:a?ry)?|final|json|code")
# The namespaces in which prompts list their tools. Kimi numbers the call after the name.
_NAMESPACED = lazy_pattern(r"(?:to=)?(?:(?:functions|default_api)[.:/]+)+(.+?)(?::\d+)?")
_PADDED_SEPARATOR = lazy_pattern(r" ?([-_.:/]) ?")
_SERVER_SEPARATOR = lazy_pattern(r"(?:_{2,}|-{2,}|[.:/]+)(?=[^\W\d_])")
# A hyphen joins words too. It ends a server's name only if the words are joined in another way, as in `web-fetch_page`.
_OTHER_JOINT = lazy_pattern(r"_|[a-z][A-Z]")
_NAMESPACE_AS_SERVER = lazy_pattern(r"(?:functions|default_api)[.:/]")
# A prefix with one of these says what the tool does, as in `force-delete_user`, and so is no server's name.
_ACTIONS = {
    *("get", "set", "list", "add", "create", "update", "edit", "read", "write", "send", "put", "post", "patch"),
    *("delete", "remove", "drop", "clear", "reset", "purge", "wipe", "truncate", "destroy", "erase", "archive", "kill"),
    *("start", "stop", "restart", "open", "close", "move", "rename", "copy", "merge", "restore", "revert", "schedule"),
    *("cancel", "approve", "reject", "revoke", "grant", "ban", "block", "lock", "unlock", "enable", "refund", "pay"),
}
_TELLING_WORDS = {*_ACTIONS, *NEGATIONS, "undo", "re", "force", "hard", "soft", "bulk", "batch", "dry", "preview"}
# A name with one of these says by itself what it does. Servers are named after the last few too.
_VERBS = {*_ACTIONS, "fetch", "search", "find", "query", "run", "execute", "exec", "check", "download", "convert"}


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
        if written.isidentifier():  # It has no room for any.
            return written
        parts = _TOKEN.split(written)
        words = _PADDED_SEPARATOR.sub(r"\1", " ".join(" ".join(parts).split())).split()
        if len(parts) > 1:  # A tool may be called `code`, and then comes first.
            own = words[:1] if words and words[0] in self._names and parts[0].strip() else []
            words = own + [word for word in words if not _HEADER_WORD.fullmatch(word)]
        return _only({self._without_namespace(word) for word in words}) or ""

    def _without_namespace(self, word: str) -> str:
        """Empty beside a tool such as `azure.functions.list`, since the namespace may then be a server's name."""
        match = None if word in self._names else _NAMESPACED.fullmatch(word)
        if match is None:
            return word
        return "" if any(map(_NAMESPACE_AS_SERVER.search, self._names)) else match[1]

    @lazy
    def _names(self) -> frozenset[str]:
        return frozenset(self._given)

    @lazy
    def _respelled(self) -> dict[str, set[str]]:
        return _by_key((each, name) for name in self._names for each in (portable_name(name), name.replace(".", "_")))

    @lazy
    def _without_server(self) -> dict[str, set[str]]:
        hyphenated = _hyphenated_servers(self._names)
        splits = [(name[:end], name[end:]) for name in self._names for end in _prefix_ends(name, hyphenated)]
        uses = Counter(prefix for prefix, _ in splits)
        return _by_key((rest, prefix + rest) for prefix, rest in splits if _is_server(prefix, rest, uses[prefix]))


def name_record(written: str, name: str) -> RawCoercion:
    return (), "tool_name", written, name, False


def _hyphenated_servers(names: Collection[str]) -> set[str]:
    """The servers whose tools are named `server-tool`."""
    servers = {name.rpartition("-")[0] for name in names if "-" in name and _OTHER_JOINT.search(name)}
    if servers and all("-" in name for name in names):  # The host prefixes every tool, those in kebab case too.
        firsts = Counter(name.partition("-")[0] for name in names)
        servers.update(first for first, count in firsts.items() if count > 1)
    return servers


def _prefix_ends(name: str, hyphenated: set[str]) -> set[int]:
    hyphens = (each for each in re.finditer(r"-(?=[^\W\d_])", name) if name[: each.start()] in hyphenated)
    return {separator.end() for separator in (*_SERVER_SEPARATOR.finditer(name), *hyphens)}


def _is_server(prefix: str, rest: str, uses: int) -> bool:
    """Whether a prefix that so many tools have is a server's name, and not a verb as in `revoke-api_key`."""
    if prefix.startswith("mcp__") and prefix.endswith("__"):
        return True
    words = words_of(prefix)
    is_shown = prefix.endswith("__") or uses > 1 or not _VERBS.isdisjoint(words_of(rest))
    return is_shown and bool(words) and _TELLING_WORDS.isdisjoint(words)


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for key, name in pairs:
        names.setdefault(key, set()).add(name)
    return names


def _only(names: Collection[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None
