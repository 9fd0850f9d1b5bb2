"""The boundary between a language model and its tools: convert what has one reading, record it, refuse the rest."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._api import Coercer, coerce_args, coerce_value
from ._base.errors import CoercionError, SchemaError, ToolError
from ._base.records import CallEvent, Coercion, CoercionWarning, Problem
from ._base.results import CoercionResult, ValueResult
from ._base.values import ABSENT
from ._options import Options
from ._rules.table import Rule

__version__ = "0.2.0"

__all__ = [
    "ABSENT",
    "CallEvent",
    "CheckedCall",
    "Coerce",
    "Coercer",
    "Coercion",
    "CoercionError",
    "CoercionResult",
    "CoercionStats",
    "CoercionWarning",
    "Drift",
    "JsonlLog",
    "Options",
    "Outcome",
    "ParseError",
    "Problem",
    "Reply",
    "ReplyEvent",
    "ReplyStream",
    "Rule",
    "RunResult",
    "SchemaError",
    "ToolError",
    "Toolbox",
    "Turn",
    "ValueResult",
    "coerce_args",
    "coerce_calls",
    "coerce_value",
    "coerced",
    "parse_reply",
    "parse_tool_call",
    "parse_tool_calls",
]

# Loaded on first use, so that a program pays only for the parts that it uses.
_LAZY = {
    "Coerce": "._decorator.annotation",
    "coerced": "._decorator.coerced",
    "CheckedCall": "._calls.check",
    "coerce_calls": "._calls.coerce_calls",
    "CoercionStats": "._monitoring.stats",
    "Drift": "._monitoring.drift",
    "JsonlLog": "._monitoring.log",
    "Outcome": "._toolbox.outcomes",
    "ParseError": "._text.errors",
    "Reply": "._text.reply",
    "ReplyEvent": "._text.reply",
    "ReplyStream": "._text.streaming",
    "RunResult": "._toolbox.outcomes",
    "Toolbox": "._toolbox.toolbox",
    "Turn": "._toolbox.outcomes",
    "parse_reply": "._text.parsing",
    "parse_tool_call": "._text.parsing",
    "parse_tool_calls": "._text.parsing",
}

if _TYPE_CHECKING:
    from ._calls.check import CheckedCall
    from ._calls.coerce_calls import coerce_calls
    from ._decorator.annotation import Coerce
    from ._decorator.coerced import coerced
    from ._monitoring.drift import Drift
    from ._monitoring.log import JsonlLog
    from ._monitoring.stats import CoercionStats
    from ._text.errors import ParseError
    from ._text.parsing import parse_reply, parse_tool_call, parse_tool_calls
    from ._text.reply import Reply, ReplyEvent
    from ._text.streaming import ReplyStream
    from ._toolbox.outcomes import Outcome, RunResult, Turn
    from ._toolbox.toolbox import Toolbox
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(_LAZY[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
