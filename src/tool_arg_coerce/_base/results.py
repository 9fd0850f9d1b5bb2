"""What a successful coercion returns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .display import path_key
from .records import Coercion, CoercionWarning, RawCoercion


class CoercionResult(dict[str, Any]):
    """The arguments, as a new dict, with the record of what was changed."""

    # A call sets as few of these as it can, and the rest are made when they are read.
    __slots__ = ("_coercions", "_inspect", "_raw_coercions", "_unbuilt", "_warnings")

    _coercions: list[Coercion]
    _inspect: Callable[[Any], list[CoercionWarning]]
    _raw_coercions: Sequence[RawCoercion] | None  # None once `_coercions` is made from them
    _unbuilt: dict[str, Any]
    _warnings: list[CoercionWarning]

    @property
    def args(self) -> dict[str, Any]:
        """The same items, as a plain dict."""
        return dict(self)

    @property
    def coercions(self) -> list[Coercion]:
        """Every change, in document order, a container before its contents."""
        raw = getattr(self, "_raw_coercions", ())
        if raw is not None:
            self._coercions = [tuple.__new__(Coercion, each) for each in raw]
            self._raw_coercions = None
        return self._coercions

    @property
    def warnings(self) -> list[CoercionWarning]:
        """Valid input that looks like a mistake. Worked out when first read."""
        if not hasattr(self, "_warnings"):
            self._warnings = self._inspect(getattr(self, "_unbuilt", self)) if hasattr(self, "_inspect") else []
        return self._warnings

    @staticmethod
    def rates(results: Iterable["CoercionResult"]) -> dict[str, float]:
        """The share of the calls in which each field was converted. A list's items, or a map's, are one: `owed[]`."""
        calls = 0
        converted: Counter[str] = Counter()
        for result in results:
            calls += 1
            converted.update({path_key(coercion.path, fold=True): 1 for coercion in result.coercions})
        return {key: count / calls for key, count in converted.most_common()}

    def __reduce__(self) -> tuple[Any, ...]:
        return CoercionResult, (dict(self),), (None, {"_raw_coercions": self.coercions, "_warnings": self.warnings})


class ValueResult(NamedTuple):
    """What `coerce_value` returns: the `value` with its real type, and the `coercions` that were made."""

    value: Any
    coercions: list[Coercion]
