"""Whatever a tool returns, as text for the model."""

import json
from collections.abc import Mapping, MappingView, Sequence, Set
from typing import Any

from pydantic_core import to_jsonable_python

from .._base.display import shorten
from .._base.log import logger
from .._base.wording.dispatch import UNSHOWABLE_RESULT


def render(value: Any, tool: str) -> tuple[str, bool]:
    """The text, and whether it is JSON. Never raises: a model told that the tool failed would run it again."""
    if isinstance(value, str):
        return value, False
    try:
        return _as_json(value), True
    except Exception:
        logger.warning("The result of %s cannot be written as JSON", shorten(tool), exc_info=True)
        return UNSHOWABLE_RESULT, False


def _as_json(value: Any) -> str:
    try:
        data = to_jsonable_python(value, fallback=_stand_in)
    except UnicodeDecodeError:
        data = to_jsonable_python(value, fallback=_stand_in, bytes_mode="base64")
    try:
        return json.dumps(data, ensure_ascii=False, allow_nan=False)
    except ValueError:  # JSON has no NaN or infinity, so they go as text
        return json.dumps(json.loads(json.dumps(data), parse_constant=str), ensure_ascii=False)


def _stand_in(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set | MappingView):
        return list(value)  # type: ignore[arg-type]
    if callable(getattr(value, "tolist", None)):  # NumPy's arrays and numbers
        return value.tolist()
    return str(value)
