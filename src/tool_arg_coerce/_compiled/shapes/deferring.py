"""Places whose shape is known only once the value is seen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.records import CoercionWarning
from ..._base.values import CONTAINER_KINDS, kind_of
from ..._tree.nodes import Condition
from ..._tree.verdicts import accepts
from .base import Gate, Shape, Spec
from .run import Faults, Run, moved

if TYPE_CHECKING:
    from .plan import Plan


class Untyped(Shape):
    """No type is declared, so nothing is converted here. Keywords about contents still apply to a container."""

    settled = frozenset({str, int, float, bool, type(None)})

    def _as_kind_of(self, value: Any) -> Shape | None:
        kind = kind_of(value)
        if not self.nodes or kind in ("opaque", "nonfinite"):
            return None
        return self.plan.shape(self.spec._replace(kinds=frozenset({kind})))

    def mend(self, value: Any, path: Path, run: Run) -> Any:
        shape = self._as_kind_of(value) if kind_of(value) in CONTAINER_KINDS else None
        return shape.mend(value, path, run) if shape else value

    def check(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        if shape := self._as_kind_of(value):
            shape.check(value, path, run, faults)
        else:
            self.check_keywords(value, kind_of(value), path, run, faults)

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        if shape := self._as_kind_of(value):
            yield from shape.warnings(value, path, run)

    def describe(self) -> str:
        return wording.ANY_VALUE

    def core_schema(self, gate: Gate) -> CoreSchema | None:
        return None if self.nodes else core_schema.any_schema()


class Conditional(Shape):
    """Its conditions are tested on the value as it would be converted without them."""

    def __init__(self, plan: "Plan", spec: Spec, conditions: list[Condition]) -> None:
        super().__init__(plan, spec)
        self._conditions = conditions
        self._plain = plan.shape(spec._replace(set_aside=spec.set_aside.union(conditions)))

    def _shape_for(self, value: Any, path: Path, run: Run) -> Shape:
        consequences = (
            each.then if accepts(each.test, value, run, len(path)) else each.otherwise for each in self._conditions
        )
        return self.plan.shape(self.plan.narrowed(self._plain.spec, filter(None, consequences)))

    def mend(self, value: Any, path: Path, run: Run) -> Any:
        key = (self, id(value))
        if key not in run.memo:
            count = len(run.records)
            mended = self._plain.mend(value, path, run)
            shape = self._shape_for(mended, path, run)
            if shape is not self._plain:
                del run.records[count:]
                mended = shape.mend(value, path, run)
                # The result may meet other conditions than the input did, and those may want 4.0 as 4.
                final = self._shape_for(mended, path, run)
                if final is not shape and self.accepts(mended, run, len(path)):
                    mended = final.mend(mended, path, run)
            run.memo[key] = value, (path, mended, run.records[count:])
            return mended
        found_at, mended, records = run.memo[key][1]
        run.records += moved(records, found_at, path)
        return mended

    def check(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        self._shape_for(value, path, run).check(value, path, run, faults)

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        return self._shape_for(value, path, run).warnings(value, path, run)

    def describe(self) -> str:
        return self._plain.describe()
