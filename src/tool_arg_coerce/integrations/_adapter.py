"""An adapter's options, and the checkers made from them."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from .._base.limits import TooDeep
from .._base.log import logger
from .._compiled.cache import MAX_ENTRIES, snapshot
from .._compiled.options import Options, check_options, unknown_name
from ._checker import Checker, ToolView

PerTool = Mapping[str, Options] | None


class Adapter:
    def __init__(self, tools: PerTool, options: Options) -> None:
        check_options(options)
        if options.get("name") is not None:
            raise TypeError('The option name is for one tool: give it in tools={"tool": {"name": ...}}')
        if not isinstance(tools, Mapping | None) or not all(isinstance(v, Mapping) for v in (tools or {}).values()):
            raise TypeError('The option tools takes options by the name of a tool, as in {"delete": {"strict": True}}')
        self._options = options
        self._tools = {name: dict(each) for name, each in (tools or {}).items()}
        for each in self._tools.values():
            check_options(each)
        self._checkers: dict[str, tuple[ToolView, Checker]] = {}
        self._unconfirmed = set(self._tools)

    def checker(self, view: ToolView) -> Checker:
        """Compiled anew whenever the tool behind a name, or its schema, has changed."""
        seen, checker = self._checkers.get(view.name, (None, None))
        if checker is None or seen != view:
            if len(self._checkers) >= MAX_ENTRIES:
                self._checkers.clear()
            checker = Checker(view, self._options, self._tools.get(view.name, {}))
            with suppress(TooDeep):
                self._checkers[view.name] = view._replace(schema=snapshot(view.schema)), checker
        return checker

    def is_strict(self, name: str) -> bool:
        return bool(self._tools.get(name, {}).get("strict", self._options.get("strict")))

    def require_names(self, names: Collection[str]) -> None:
        """A misspelt name in `tools` would leave its tool lax."""
        for name in self._tools.keys() - names:
            raise ValueError(unknown_name("tool", name, names))

    def warn_of_names(self, names: Collection[str]) -> None:
        """The same where tools come and go, so that it can only be a warning, and is given once."""
        unconfirmed, self._unconfirmed = self._unconfirmed, set()
        for name in unconfirmed.difference(names) if unconfirmed else ():
            logger.warning("In the option tools: %s", unknown_name("tool", name, names))
