"""Places whose shape is known only once the value is seen."""

from typing import TYPE_CHECKING, Any

from pydantic_core import CoreSchema

from ..._base import wording
from ..._base.display import Path
from ..._base.values import CONTAINER_KINDS, kind_of
from ..._schema.nodes import Condition
from ..._schema.validity import accepts
from ..damage import undamaged
from .base import Assembler, Shape, Spec
from .run import Faults, Run, moved

if TYPE_CHECKING:
    from .plan import Plan


class Anything(Shape):
    """No type is declared, so nothing is converted here. Keywords about contents still apply to a container."""

    kept_types = frozenset({str, int, float, bool, type(None)})

    def _as_kind_of(self, value: Any) -> Shape | None:
        kind = kind_of(value)
        if not self.nodes or kind in ("opaque", "nonfinite"):
            return None
        return self.plan.shape(self.spec._replace(kinds=frozenset({kind})))

    def coerce(self, value: Any, path: Path, run: Run) -> Any:
        shape = self._as_kind_of(value) if kind_of(value) in CONTAINER_KINDS else None
        return shape.coerce(value, path, run) if shape else value

    def find_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        if shape := self._as_kind_of(value):
            shape.find_faults(value, path, run, faults)
        else:
            self.find_keyword_faults(value, kind_of(value), path, run, faults)

    def shapes_of(self, value: Any, path: Path, run: Run) -> list[Shape]:
        return self.plan.shape(self.spec._replace(kinds=frozenset({kind_of(value)}))).shapes_of(value, path, run)

    def describe(self) -> str:
        return wording.ANY_VALUE

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
        return None if self.nodes else undamaged(assembler.neighbours)


class Conditional(Shape):
    """A place with `if`.

    The value is first converted as if there were no conditions, and they are tested on that result. Then the value as
    it was sent is converted again, under the `then` or `else` of each.
    """

    def __init__(self, plan: "Plan", spec: Spec, conditions: list[Condition]) -> None:
        super().__init__(plan, spec)
        self._conditions = conditions
        self._plain = plan.shape(spec._replace(set_aside=spec.set_aside.union(conditions)))

    def _shape_for(self, value: Any, path: Path, run: Run) -> Shape:
        consequences = (
            each.then if accepts(each.test, value, run, len(path)) else each.otherwise for each in self._conditions
        )
        return self.plan.shape(self.plan.narrowed(self._plain.spec, filter(None, consequences)))

    def coerce(self, value: Any, path: Path, run: Run) -> Any:
        key = (self, id(value))
        if key not in run.memo:
            count = len(run.records)
            coerced = self._plain.coerce(value, path, run)
            shape = self._shape_for(coerced, path, run)
            if shape is not self._plain:
                del run.records[count:]
                coerced = shape.coerce(value, path, run)
                # The result may meet other conditions than the input did, and those may want 4.0 as 4.
                final = self._shape_for(coerced, path, run)
                if final is not shape and self.accepts(coerced, run, len(path)):
                    coerced = final.coerce(coerced, path, run)
            run.memo[key] = value, (path, coerced, run.records[count:])
            return coerced
        found_at, coerced, records = run.memo[key][1]
        run.records += moved(records, found_at, path)
        return coerced

    def find_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        self._shape_for(value, path, run).find_faults(value, path, run, faults)

    def shapes_of(self, value: Any, path: Path, run: Run) -> list[Shape]:
        return self._shape_for(value, path, run).shapes_of(value, path, run)

    def describe(self) -> str:
        return self._plain.describe()
