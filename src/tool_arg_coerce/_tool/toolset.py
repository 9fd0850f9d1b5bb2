"""`ToolSet`: tools by name, and the options that are meant for all of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from .._base.display import nearest, show
from .._base.limits import TooDeep
from .._base.log import logger
from .._base.records import RawCoercion
from .._base.spelling import names_tool_instead, near_misses, nearly_names_tool
from .._base.values import ABSENT
from .._engine.cache import MAX_ENTRIES, snapshot
from .._options import OptionName, Options, check_options, option_names, strictness, unknown_name
from .descriptions import Descriptions, Host
from .hosted import Hosting
from .names import ToolNames, name_record
from .tool import NO_OPTIONS, Layer, Tool

PerTool = Mapping[str, Options] | None


# The names that nearly fit one tool, each with what to say of it.
_Misses = dict[OptionName, str]


class ToolSet:
    """`options` are for all tools; `per_tool` has those of single ones, by name. Both are checked at once.

    A name in the options may belong to a tool that comes later, or it may be a slip. So until some tool has had that
    name, a tool with a similar one must not run.
    """

    def __init__(self, options: Layer = NO_OPTIONS, per_tool: Mapping[str, Layer] | None = None) -> None:
        check_options(options)
        if options.get("name") is not None:
            raise TypeError("The option name is for one tool, and not for all")
        if not isinstance(per_tool, Mapping | None) or not all(
            isinstance(v, Mapping) for v in (per_tool or {}).values()
        ):
            raise TypeError('The option tools takes options by the name of a tool, as in {"delete": {"strict": True}}')
        self.options = options
        self._per_tool = {name: dict(each) for name, each in (per_tool or {}).items()}
        for each in self._per_tool.values():
            check_options(each)
        self._names = [*(OptionName("tools", name) for name in self._per_tool), *option_names(options)]
        # Those that no tool has had yet. Threads share it, so names only ever leave it, and loops go over `_names`.
        self._unmatched = set(self._names)
        self._surveyed: set[str] = set()
        self._has_warned = False
        self._misses: WeakKeyDictionary[Tool, _Misses] = WeakKeyDictionary()  # of the added tools
        self._tools: dict[str, Tool | Callable[[], Tool]] = {}
        self._absent = set(self._per_tool)
        self._tool_names = ToolNames(())
        self._hosted: dict[str, tuple[Any, Hosting]] = {}

    def add(self, name: str, tool: Tool) -> None:
        """A tool, in place of any of that name."""
        self._tools[name] = tool
        if tool.descriptions:
            self._match(tool.descriptions)
        self._tool_names = ToolNames(self._tools, self._absent)

    def add_later(self, compilers: Mapping[str, Callable[[], Tool]]) -> None:
        """For each name, a function that compiles its tool when that is first asked for."""
        self._tools.update(compilers)
        self._tool_names = ToolNames(self._tools, self._absent)

    def remove(self, name: str) -> None:
        del self._tools[name]
        self._absent.add(name)
        self._tool_names = ToolNames(self._tools, self._absent)

    def name_for(self, written: str) -> str | None:
        """The tool with this name, or the only one that a provider would be shown under it."""
        return written if written in self._tools else self._tool_names.exact(written)

    def meant_by(self, written: str) -> str | None:
        """The tool that a model means, also by a mangled name. Whether it may run on that is for `resolve` to say."""
        return written if written in self._tools else self._tool_names.meant(written)

    def resolve(self, written: str) -> tuple[str | None, list[RawCoercion]]:
        """The tool that a call of this name may reach, and the record if the name had to be converted."""
        if name := self.name_for(written):
            return name, []
        name = self.meant_by(written)
        tool = self.find(name) if name else None
        return (name, [name_record(written, name)]) if name and tool and tool.infers_name else (None, [])

    def find(self, written: str) -> Tool | None:
        name = self.name_for(written)
        if name is None:
            return None
        tool = self._tools[name]
        if not isinstance(tool, Tool):
            tool = self._tools[name] = tool()
        return tool

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return filter(None, map(self.find, self.names))

    def layers_for(self, name: str) -> dict[str, Any]:
        """The keywords that give a `Tool` its name and options. `"strict": False` lifts the shared `strict`."""
        own = self._per_tool.get(name, NO_OPTIONS)
        shared = {**self.options, "strict": False} if own.get("strict") is False else self.options
        return {"name": name, "options": own, "shared": shared}

    def hosted(self, name: str, schema: Any, function: Any, host: Host) -> Hosting:
        """A framework's tool, compiled anew whenever what is behind its name has changed.

        `function` is ABSENT if this release of the framework no longer shows it. Any of its parameters may be strict,
        so all are taken to be.
        """
        if function is ABSENT:
            return self.hosted(name, schema, None, host._replace(types=(), builds=False)).exact
        seen, hosting = self._hosted.get(name, (None, None))
        if hosting is None or seen != (schema, function, host):
            hosting = Hosting(schema, function, host, **self.layers_for(name))
            if isinstance(schema, Mapping):  # Without one, the name may be the caller's invention.
                self._unmatched.discard(OptionName("tools", name))
            self._match(hosting.descriptions)
            hosting.mistake = partial(self._first_unmatched, self._near_misses(name, hosting.descriptions))
            if len(self._hosted) >= MAX_ENTRIES:
                self._hosted.clear()
            with suppress(TooDeep):
                self._hosted[name] = (snapshot(schema), function, host), hosting
        return hosting

    @property
    def known_names(self) -> set[str]:
        """The names of a framework's tools that have been through `hosted`, or that have options of their own."""
        return {*self._hosted, *self._per_tool}

    def is_strict(self, name: str) -> bool:
        """Whether the options make anything strict in a tool of this name, or may have been meant to."""
        layers = self.layers_for(name)
        return bool(strictness(layers["shared"]) or strictness(layers["options"]) or self._near_misses(name, None))

    def require_names(self, names: Collection[str]) -> None:
        """A misspelt name in `per_tool` would leave its tool lax."""
        for name in self._per_tool.keys() - names:
            raise ValueError(unknown_name("tool", name, names))

    def require_no_mistakes(self) -> None:
        """For a framework whose tools have all been through `hosted`. Raises ValueError for a near miss."""
        for _, hosting in self._hosted.values():
            if mistake := hosting.mistake():
                raise ValueError(mistake)
        self._warn(self._hosted)

    def require_no_mistake_for(self, name: str) -> None:
        """Raises ValueError if an option nearly names this added tool, or a part of it."""
        if self._unmatched and isinstance(tool := self._tools[name], Tool):
            if tool not in self._misses:
                self._misses[tool] = self._near_misses(name, tool.descriptions)
            if mistake := self._first_unmatched(self._misses[tool]):
                raise ValueError(mistake)
            self._warn(self._tools)

    @property
    def has_unmatched_names(self) -> bool:
        """If not, `survey` has nothing to do."""
        return bool(self._unmatched)

    def survey(self, names: Collection[str], hosted: Callable[[str], object]) -> None:
        """Take note of all a framework's tools, so that a name which is right for one does not stop another.

        The callback `hosted` takes a name, and passes that tool to `self.hosted`. It is called only while an option
        names a parameter that no tool has had.
        """
        if not self._unmatched or self._surveyed.issuperset(names):
            return
        self._unmatched.difference_update([OptionName("tools", name) for name in self._per_tool if name in names])
        for name in set(names) - self._surveyed:
            if any(each.paths and each in self._unmatched for each in self._names):
                with suppress(Exception):  # A broken tool raises when it is called itself.
                    hosted(name)
        self._surveyed = set(names)
        self._warn(names)

    def _match(self, descriptions: Descriptions) -> None:
        for each in self._names:
            if each in self._unmatched and any(map(descriptions.declares, each.paths)):
                self._unmatched.discard(each)

    def _near_misses(self, tool: str, descriptions: Descriptions | None) -> _Misses:
        misses: _Misses = {}
        for each in (each for each in self._names if each in self._unmatched):
            # If the options have both `delete` and `delete_all`, neither is a slip for the other.
            written = {other.text for other in self._names if other.option == each.option}
            if not each.paths:
                if tool not in written and nearly_names_tool(each.text, tool):
                    misses[each] = f"{each.unknown}; did you mean {show(tool)}?"
            elif descriptions and (close := _fields_like(each.text, descriptions, written)):
                is_misplaced = each.option != "fields" and len(each.paths[-1]) == 1 and "." in close
                misses[each] = f"{each.unknown}; did you mean {show(close)}{', in the option fields' * is_misplaced}?"
            elif each.option == "strict" and names_tool_instead(str(each.paths[0][0]), tool):
                misses[each] = f"{each.unknown}; for the tool {show(tool)}, give strict in its own options."
        return misses

    def _first_unmatched(self, misses: _Misses) -> str | None:
        for name, message in misses.items():
            if name in self._unmatched:
                self._surveyed = set()  # Another tool may have gained the parameter since it was last looked at.
                return message
        return None

    def _warn(self, tools: Collection[str]) -> None:
        """Once, and no more than a warning, since the tool may come later."""
        if not self._has_warned:
            self._has_warned = True
            for each in (each for each in self._names if each in self._unmatched):
                if each.paths:
                    logger.warning("%s; no tool has it so far", each.unknown)
                else:
                    logger.warning("In the option tools: %s", unknown_name("tool", each.text, tools))


def _fields_like(text: str, descriptions: Descriptions, written: Collection[str]) -> str | None:
    """The field that `text` is a slip for, or that it names without the path to it."""
    known = {name for each in descriptions.all for name in (*each.location.paths(), *each.blueprint.aliases)}
    others = sorted(name for name in known.difference(written) if not name.endswith("[]"))
    close = near_misses(text, others) or [name for name in others if name.endswith(f".{text}")]
    return next(iter(nearest(text, close) or close), None)
