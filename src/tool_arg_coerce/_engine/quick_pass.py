"""A lean before-validator for the commonest dirty call, in which numbers, booleans or containers were sent as text.

It applies the rules that the shapes would apply, without their machinery, which would cost twice as much or more. If
the result is not clean it is thrown away, and the shapes start afresh from what was sent.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from .._base.display import Path
from .._base.records import RawCoercion
from .._base.results import CoercionResult
from .._base.values import ABSENT
from .shapes.arrays import Array
from .shapes.base import Shape
from .shapes.objects import Object
from .shapes.single import Single

# Returns the value as it is converted, and adds the records. What it is given is never changed.
Step = Callable[[Any, Path, list[RawCoercion]], Any]
# For a number or a boolean: a rule's name and function, the shape that it converts for, and whether that is secret.
Leaf = tuple[str, Any, Shape, bool]
# The step for a container, by its shape and depth.
Steps = dict[tuple[Shape, int], Step | None]

_MAX_NESTING = 8


def quick_pass_for(root: Shape) -> Callable[[CoercionResult], CoercionResult] | None:
    """Works in place, on a fresh copy of the arguments. None if there is nothing that it could convert."""
    if not isinstance(root, Object) or root.plan.touches_valid_input or root.plan.has_custom_rules:
        return None
    leaves, containers = _fields(root, 1, {})
    placed = {key: ((key,), *leaf) for key, leaf in leaves.items()}

    def convert_arguments(result: CoercionResult) -> CoercionResult:
        records: list[RawCoercion] = []
        result._raw_coercions = records
        for key, item in result.items():
            if type(item) is str and key in placed:
                path, rule, convert, shape, secret = placed[key]
                if (converted := convert(item, shape)) is not ABSENT:
                    result[key] = converted
                    records.append((path, rule, item, converted, secret))
            elif key in containers:
                result[key] = containers[key](item, (key,), records)
        return result

    return convert_arguments if leaves or containers else None


def _fields(shape: Object, depth: int, made: Steps) -> tuple[dict[str, Leaf], dict[str, Step]]:
    leaves = {key: leaf for key in shape.declared if (leaf := _leaf(shape.child(key)))}
    containers = {key: step for key in shape.declared if (step := _container(shape.child(key), depth, made))}
    return leaves, containers


def _text_rules(shape: Single) -> list[tuple[str, Any]]:
    """The rules for text, in order, before the first `tentative` one, which only the full pass can undo."""
    return [(rule.name, rule.convert) for rule in takewhile(lambda rule: not rule.tentative, shape.rules["string"])]


def _leaf(shape: Shape) -> Leaf | None:
    # Text that holds a number, a boolean or a container is no null word, so allowing null adds no reading.
    shape = shape.sole_branch or shape
    if not isinstance(shape, Single) or shape.kind not in ("integer", "number", "boolean"):
        return None
    rules = _text_rules(shape)
    return (*rules[0], shape, shape.secret) if rules else None


def _container(shape: Shape, depth: int, made: Steps) -> Step | None:
    shape = shape.sole_branch or shape
    if depth < _MAX_NESTING and (shape, depth) not in made and not shape.settings.touches_valid_input:
        if isinstance(shape, Object):
            made[shape, depth] = _object(shape, *_fields(shape, depth + 1, made))
        elif isinstance(shape, Array) and len(shape.item_shapes) == 1:
            item = shape.item_shapes[0]
            made[shape, depth] = _array(shape, _leaf(item), _container(item, depth + 1, made))
    return made.get((shape, depth))


def _from_text(shape: Single) -> Step:
    rules, secret = _text_rules(shape), shape.secret

    def convert_text(text: Any, path: Path, records: list[RawCoercion]) -> Any:
        if type(text) is str:
            for rule, convert in rules:
                if (converted := convert(text, shape)) is not ABSENT:
                    records.append((path, rule, text, converted, secret))
                    return converted
        return text

    return convert_text


def _object(shape: Object, leaves: dict[str, Leaf], containers: dict[str, Step]) -> Step:
    from_text = _from_text(shape)

    def convert_object(entries: Any, path: Path, records: list[RawCoercion]) -> Any:
        if type(entries) is not dict and type(entries := from_text(entries, path, records)) is not dict:
            return entries
        coerced = entries
        for key, item in entries.items():
            if type(item) is str and key in leaves:
                rule, convert, target, secret = leaves[key]
                if (converted := convert(item, target)) is ABSENT:
                    continue
                records.append((path + (key,), rule, item, converted, secret))
            elif containers and key in containers:
                if (converted := containers[key](item, path + (key,), records)) is item:
                    continue
            else:
                continue
            if coerced is entries:
                coerced = entries.copy()
            coerced[key] = converted
        return coerced

    return convert_object


def _array(shape: Array, leaf: Leaf | None, container: Step | None) -> Step:
    from_text = _from_text(shape)

    def convert_leaf(item: Any, path: Path, records: list[RawCoercion]) -> Any:
        if leaf is None or type(item) is not str:
            return item
        rule, convert, target, secret = leaf
        if (converted := convert(item, target)) is ABSENT:
            return item
        records.append((path, rule, item, converted, secret))
        return converted

    convert_item = container or convert_leaf

    def convert_array(items: Any, path: Path, records: list[RawCoercion]) -> Any:
        if type(items) is not list and type(items := from_text(items, path, records)) is not list:
            return items
        if leaf and str not in map(type, items):
            return items
        count = len(records)
        coerced = [convert_item(item, path + (index,), records) for index, item in enumerate(items)]
        return coerced if len(records) > count else items

    return convert_array if leaf or container else from_text
