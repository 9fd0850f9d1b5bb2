"""What the adapters share of tool names: which tool a mangled name may reach, and what to say if none."""

from collections.abc import Callable, Collection

from .._base import wording
from .._base.display import shorten
from .._base.errors import SchemaError
from .._base.spelling import without_arguments
from .._base.wording.dispatch import unknown_tool
from .._events import Reporter
from .._tool.hosted import Hosting
from .._tool.names import ToolNames
from .._tool.toolset import ToolSet


def meant_tool(written: str, offered: Collection[str], existing: Collection[str], tools: ToolSet) -> str | None:
    """The tool that is meant by a name which is no tool's own. Ask `may_infer` before it runs.

    `offered` names the tools of this request. The others that are `existing`, or that `tools` has heard of, are hidden
    or gone, and a call to one of them must not reach a tool whose name ends like it.
    """
    absent = {*existing, *tools.known_names}.difference(offered)
    return None if written in offered or written in absent else ToolNames(offered, absent).meant(written)


def may_infer(hosted: Callable[[], object], is_remote: bool = False) -> bool:
    """Whether the tool whose `Hosting` this gives may run under a name that is not its own.

    A hidden function may be strict. An MCP server's tool has none here, and is as strict as the options make it.
    """
    try:
        hosting = hosted()
    except SchemaError:  # only a strict tool raises it
        return False
    return isinstance(hosting, Hosting) and hosting.infers_name and (is_remote or hosting.function is not None)


def refuse_unknown(written: str, offered: Collection[str], tools: ToolSet) -> str:
    """Give the event of a call to no tool, and return its feedback."""
    problems = [unknown_tool(written, list(offered))]
    Reporter(tools.options).report(shorten(without_arguments(written)), (), problems)
    return wording.feedback(problems, written)
