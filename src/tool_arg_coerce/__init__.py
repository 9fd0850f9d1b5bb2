"""The boundary between a language model and its tools: convert what has one reading, record it, refuse the rest."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._base.errors import CoercionError, SchemaError
from ._base.records import CallEvent, Coercion, CoercionWarning, Problem
from ._base.results import CoercionResult, ValueResult
from ._base.values import ABSENT
from ._compiled.coercer import Coercer, coerce_args, coerce_value
from ._compiled.options import Options

__version__ = "0.1.0"

__all__ = [
    "ABSENT",
    "CallEvent",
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
    "RunResult",
    "SchemaError",
    "Toolbox",
    "ValueResult",
    "coerce_args",
    "coerce_value",
    "coerced",
    "parse_tool_call",
    "parse_tool_calls",
]

# Loaded on first use, so that a program pays only for the parts that it uses.
_LAZY = {
    "coerced": "._decorator.coerced",
    "CoercionStats": "._monitoring.stats",
    "Drift": "._monitoring.drift",
    "JsonlLog": "._monitoring.log",
    "Outcome": "._toolbox.outcomes",
    "ParseError": "._text.errors",
    "RunResult": "._toolbox.outcomes",
    "Toolbox": "._toolbox.toolbox",
    "parse_tool_call": "._text.parsing",
    "parse_tool_calls": "._text.parsing",
}

if _TYPE_CHECKING:
    from ._decorator.coerced import coerced
    from ._monitoring.drift import Drift
    from ._monitoring.log import JsonlLog
    from ._monitoring.stats import CoercionStats
    from ._text.errors import ParseError
    from ._text.parsing import parse_tool_call, parse_tool_calls
    from ._toolbox.outcomes import Outcome, RunResult
    from ._toolbox.toolbox import Toolbox
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(_LAZY[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
