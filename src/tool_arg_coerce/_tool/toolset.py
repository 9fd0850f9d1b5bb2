"""`ToolSet`: tools by name, and the options that are meant for all of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from .._base.limits import TooDeep
from .._base.log import logger
from .._base.values import ABSENT
from .._engine.cache import MAX_ENTRIES, snapshot
from .._options import Options, check_names, check_options, strictness, unknown_name
from .._providers import portable_name
from .hosted import HostedTool
from .sources import Host
from .tool import NO_OPTIONS, Layer, Tool

PerTool = Mapping[str, Options] | None
AnyTool = TypeVar("AnyTool", bound=Tool)


class ToolSet(Generic[AnyTool]):
    """`options` are for all tools; `per_tool` has those of single ones, by name. Both are checked at once."""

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
        self._unconfirmed = set(self._per_tool)
        self._tools: dict[str, AnyTool | Callable[[], AnyTool]] = {}
        self._spellings: dict[str, set[str]] = {}
        self._hosted: dict[str, tuple[Any, HostedTool]] = {}

    def add(self, name: str, tool: AnyTool | Callable[[], AnyTool]) -> None:
        """A tool, in place of any of that name; or a function that compiles it when it is first asked for."""
        self._tools[name] = tool
        for spelling in _spellings(name):
            self._spellings.setdefault(spelling, set()).add(name)

    def remove(self, name: str) -> None:
        del self._tools[name]
        for spelling in _spellings(name):
            self._spellings[spelling].discard(name)

    def name_for(self, written: str) -> str | None:
        """The tool that a model means: by its own name, or by the respelling that a provider needs, if unambiguous."""
        if written in self._tools:
            return written
        names = self._spellings.get(written, ())
        return next(iter(names)) if len(names) == 1 else None

    def find(self, written: str) -> AnyTool | None:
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

    def __iter__(self) -> Iterator[AnyTool]:
        return filter(None, map(self.find, self.names))

    def layers_for(self, name: str) -> dict[str, Any]:
        """The keywords that give a `Tool` its name and options. `"strict": False` lifts the shared `strict`."""
        own = self._per_tool.get(name, NO_OPTIONS)
        shared = {**self.options, "strict": False} if own.get("strict") is False else self.options
        return {"name": name, "options": own, "shared": shared}

    def hosted(self, name: str, schema: Any, function: Any, host: Host) -> HostedTool:
        """A framework's tool, compiled anew whenever what is behind its name has changed.

        `function` is ABSENT if this release of the framework no longer shows it. Any of its parameters may be strict,
        so all are taken to be.
        """
        if function is ABSENT:
            return self.hosted(name, schema, None, host._replace(types=(), builds=False)).exact
        seen, tool = self._hosted.get(name, (None, None))
        if tool is None or seen != (schema, function, host):
            tool = HostedTool(schema, function, host, **self.layers_for(name))
            if len(self._hosted) >= MAX_ENTRIES:
                self._hosted.clear()
            with suppress(TooDeep):
                self._hosted[name] = (snapshot(schema), function, host), tool
        return tool

    def is_strict(self, name: str) -> bool:
        """Whether the options make anything strict in a tool of this name."""
        layers = self.layers_for(name)
        return bool(strictness(layers["shared"]) or strictness(layers["options"]))

    def require_strict_names(self) -> None:
        """A parameter or a field that the options for all tools name must be in one of them."""
        known = (path for tool in self for path in tool.top.paths())
        check_names(self.options, lambda path: any(tool.top.has(path) for tool in self), known)

    def require_names(self, names: Collection[str]) -> None:
        """A misspelt name in `per_tool` would leave its tool lax."""
        for name in self._per_tool.keys() - names:
            raise ValueError(unknown_name("tool", name, names))

    def warn_of_names(self, names: Collection[str]) -> None:
        """`require_names` for a framework whose tools come and go: it only warns, and only the first time."""
        unconfirmed, self._unconfirmed = self._unconfirmed, set()
        for name in unconfirmed.difference(names) if unconfirmed else ():
            logger.warning("In the option tools: %s", unknown_name("tool", name, names))


def _spellings(name: str) -> set[str]:
    return {portable_name(name), name.replace(".", "_")}
