"""A lean before-validator for the commonest dirty call, in which some numbers and booleans are merely quoted.

It makes the conversions that the shapes would make, without their machinery. If its result is not clean it is thrown
away, and the shapes start afresh from what was sent.
"""

from collections.abc import Callable
from typing import Any

from .._base.display import Path
from .._base.records import RawCoercion
from .._base.results import CoercionResult
from .._base.values import ABSENT
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.single import Single

Respell = Callable[[Any, Path, list[RawCoercion]], Any]
# A rule's name and function, the shape that it converts for, and whether the record is secret.
Leaf = tuple[str, Any, Shape, bool]

_MAX_NESTING = 8


def respeller(root: Shape) -> Callable[[CoercionResult], CoercionResult] | None:
    """Works in place, on a fresh copy of the arguments. None if there is nothing that it could convert."""
    if not isinstance(root, Object) or root.plan.settings.touches_valid_input:
        return None
    leaves, containers = _fields(root, 1, {})
    placed = {key: ((key,), *leaf) for key, leaf in leaves.items()}

    def respell(result: CoercionResult) -> CoercionResult:
        records: list[RawCoercion] = []
        result._raw_coercions = records
        for key, item in result.items():
            if type(item) is str:
                if key in placed:
                    path, rule, convert, shape, secret = placed[key]
                    if (converted := convert(item, shape)) is not ABSENT:
                        result[key] = converted
                        records.append((path, rule, item, converted, secret))
            elif key in containers:
                result[key] = containers[key](item, (key,), records)
        return result

    return respell if leaves or containers else None


def _fields(
    shape: Object, depth: int, made: dict[tuple[Shape, int], Respell | None]
) -> tuple[dict[str, Leaf], dict[str, Respell]]:
    leaves = {key: leaf for key in shape.declared if (leaf := _leaf(shape.child(key)))}
    containers = {key: inner for key in shape.declared if (inner := _container(shape.child(key), depth, made))}
    return leaves, containers


def _without_null(shape: Shape) -> Shape:
    """Text that spells a number or a boolean is no null word, so allowing null adds no reading."""
    others = [branch for branch in shape.plan.branches_of(shape) if branch.kinds != ["null"]]
    return others[0] if len(others) == 1 else shape


def _leaf(shape: Shape) -> Leaf | None:
    shape = _without_null(shape)
    if not isinstance(shape, Single) or shape.kind not in ("integer", "number", "boolean"):
        return None
    rule = next(iter(shape.rules["string"]), None)
    return (rule.name, rule.convert, shape, shape.secret) if rule and not rule.onward else None


def _container(shape: Shape, depth: int, made: dict[tuple[Shape, int], Respell | None]) -> Respell | None:
    shape = _without_null(shape)
    if depth < _MAX_NESTING and (shape, depth) not in made:
        if isinstance(shape, Object):
            made[shape, depth] = _object(*_fields(shape, depth + 1, made))
        elif isinstance(shape, Array) and len(shape.item_shapes) == 1:
            made[shape, depth] = _array(_leaf(shape.item_shapes[0]), _container(shape.item_shapes[0], depth + 1, made))
    return made.get((shape, depth))


def _object(leaves: dict[str, Leaf], containers: dict[str, Respell]) -> Respell | None:
    def respell(entries: Any, path: Path, records: list[RawCoercion]) -> Any:
        if type(entries) is not dict:
            return entries
        mended = entries
        for key, item in entries.items():
            if type(item) is str:
                if key not in leaves:
                    continue
                rule, convert, shape, secret = leaves[key]
                if (converted := convert(item, shape)) is ABSENT:
                    continue
                records.append((path + (key,), rule, item, converted, secret))
            elif containers and key in containers:
                if (converted := containers[key](item, path + (key,), records)) is item:
                    continue
            else:
                continue
            if mended is entries:
                mended = entries.copy()
            mended[key] = converted
        return mended

    return respell if leaves or containers else None


def _array(leaf: Leaf | None, container: Respell | None) -> Respell | None:
    def respell_leaf(item: Any, path: Path, records: list[RawCoercion]) -> Any:
        if leaf is None or type(item) is not str or (converted := leaf[1](item, leaf[2])) is ABSENT:
            return item
        records.append((path, leaf[0], item, converted, leaf[3]))
        return converted

    respell_item = container or respell_leaf

    def respell(items: Any, path: Path, records: list[RawCoercion]) -> Any:
        if type(items) is not list:
            return items
        count = len(records)
        mended = [respell_item(item, path + (index,), records) for index, item in enumerate(items)]
        return mended if len(records) > count else items

    return respell if leaf or container else None
