"""Telling hooks and the log about a call."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from ._base.display import path_key, shorten, show
from ._base.log import logger
from ._base.records import CallEvent, Coercion, CoercionWarning, Problem
from ._options import hooks_of

DEBUG = logging.DEBUG


class Reporter:
    """The hooks and labels of one set of options."""

    __slots__ = ("hooks", "is_logging", "labels")

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.hooks = hooks_of(options)
        self.labels = MappingProxyType(dict(options.get("labels") or ()))
        self.is_logging: Callable[[int], bool] = logger.isEnabledFor

    def report(
        self,
        tool: str | None,
        coercions: Sequence[Coercion],
        problems: Iterable[Problem] = (),
        warnings: Iterable[CoercionWarning] = (),
    ) -> None:
        if coercions and self.is_logging(DEBUG):
            for each in coercions:
                place = shorten(path_key(each.path, hides_data=True), 200)
                logger.debug(
                    "%s: %s: %s to %s (%s)", shorten(tool or "call"), place, each.from_type, each.to_type, each.rule
                )
        if not self.hooks:
            return
        event = CallEvent(tool, tuple(coercions), tuple(problems), self.labels, tuple(warnings))
        for hook in self.hooks:
            try:
                hook(event)
            except Exception:
                logger.exception("An on_call hook raised; the call goes on")


def observed(tool: str | None, coercions: Sequence[Coercion], problems: Sequence[Problem]) -> str | None:
    """What `--observe` says of a call, with none of its values. None for a clean one."""
    reasons = [(each.path, each.code) for each in problems] or [(each.path, each.rule) for each in coercions]
    if not reasons:
        return None
    places = ", ".join(f"{path_key(path, hides_data=True) or 'the call'} ({why})" for path, why in reasons)
    outcome = "refused" if problems else "converted"
    return f"{show(tool) if tool else 'a call'} would be {outcome}: {shorten(places, 400)}"
