"""A place that wants an array."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.limits import MAX_DEPTH, TooDeep
from ..._base.values import SCALAR_KINDS, kind_of
from ..._schema.nodes import Node, reachable
from ..._schema.validity import contains_enough, rejected_leftovers
from .base import Assembler, Shape
from .run import Fault, Faults, Run
from .single import Single, core_bounds


class Array(Single):
    def barred_rules(self) -> frozenset[str]:
        # In a matrix, `[1, 2]` may be a row or a column.
        return frozenset({"wrap_in_list"} if self.spec.place.position == "item" else ())

    @lazy
    def item_shapes(self) -> list[Shape]:
        """One for each position that has a schema of its own, and a last one for the rest."""
        length = max((len(node.prefix_items) for node in self.surroundings), default=0)
        return [self._shape_at(index) for index in range(length + 1)]

    def _shape_at(self, index: int) -> Shape:
        nodes = [each for node in self.nodes if (each := node.for_index(index) or _leftover_schema(node, index))]
        return self.plan.child(self, nodes, "item")

    def item(self, index: int) -> Shape:
        return self.item_shapes[min(index, len(self.item_shapes) - 1)]

    def _each_shape(self) -> Iterator[Shape]:
        return chain(self.item_shapes, repeat(self.item_shapes[-1]))

    def coerce_contents(self, value: Any, path: Path, run: Run) -> Any:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        is_real = not isinstance(value, list) and any(node.real for node in self.nodes)  # a Python tuple stays one
        coerced = value if is_real or isinstance(value, list) else list(value)
        for index, (item, shape) in enumerate(zip(coerced, self._each_shape(), strict=False)):
            if type(item) not in shape.kept_types:
                converted = shape.coerce(item, path + (index,), run)
                if converted is not item:
                    if coerced is value:
                        coerced = list(value)
                    coerced[index] = converted
        return coerced

    def find_content_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        before = len(faults)
        for index, (item, shape) in enumerate(zip(value, self._each_shape(), strict=False)):
            if faults.is_full:
                return
            shape.find_faults(item, path + (index,), run, faults)
        for node in self.nodes if len(faults) == before else ():
            if node.contains and not contains_enough(node, value, run, len(path) + 1):
                wanted = self.plan.child(self, [node.contains], "item").describe()
                expected = wording.describe_contains(*node.contains_range, wanted)
                self.refuse(faults, run, Fault(path, "constraint", self, value, expected))
            for index in rejected_leftovers(node, value, run, len(path)):
                leftover = self.plan.child(self, [node.unevaluated_items or node], "item")
                self.refuse(faults, run, Fault((*path, index), "constraint", leftover, value[index]))

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
        bounds = core_bounds(self.constraints)
        needs_python = any(node.contains or node.unevaluated_items or node.prefix_items for node in self.nodes)
        if bounds is None or needs_python or self.has_whole_value_keywords:
            return None
        return core_schema.list_schema(
            assembler.schema_for(self.item_shapes[-1]), strict=True, fail_fast=True, **bounds
        )

    def item_kinds(self) -> list[str]:
        return self.item_shapes[0].kinds if len(self.item_shapes) == 1 else []

    def takes_fractions(self) -> bool:
        return "number" in self.item(0).kinds or any("number" in (node.kinds or ()) for node in self.surroundings)

    def item_is_free_text(self, index: int) -> bool:
        return any(each.fits("string") and each.members is None for each in self.item(index).branches)

    @lazy
    def takes_any_words(self) -> bool:
        return not self.words and all(map(self.item_is_free_text, range(len(self.item_shapes))))

    def item_fits(self, index: int, text: str) -> bool:
        return kind_of(self.item(index).lax_reading(text, (index,))) in SCALAR_KINDS

    def item_is_member(self, index: int, text: str) -> bool:
        return isinstance(self.item(index).lax_reading(text, (index,)), str)

    @lazy
    def takes_only_scalars(self) -> bool:
        items = (branch for shape in self.item_shapes for branch in shape.branches)
        if any(each.fits("object") or each.fits("array") or each.holds_json for each in items):
            return False
        return not any("object" in (node.kinds or ()) for node in self.surroundings)

    def item_declares(self, key: str) -> bool:
        return self.item(0).knows(key)


def _leftover_schema(node: Node, index: int) -> Node | None:
    """The node's `unevaluatedItems`, if it is sure to apply because no other schema can speak of the position."""
    if node.unevaluated_items is None:
        return None
    others = reachable([node], Node.in_place)[1:]
    if node.contains or any(each.for_index(index) or each.contains or each.unevaluated_items for each in others):
        return None
    return node.unevaluated_items
