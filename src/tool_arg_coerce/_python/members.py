"""Keeping pydantic to the members of a union that a value was checked for.

Left to itself, it picks again by its own rules. It makes a date in 1970 of "2024" for `datetime | str`. And if one
model refuses a field, it builds another model, which ignores that field.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import combinations
from typing import Any

from pydantic_core import core_schema

from .._base.values import CONTAINER_KINDS, kind_of
from .._schema.branches import Contrast, have_required_tag, kinds_of
from .._schema.nodes import Node, conjuncts, descendants, properties_of
from .._schema.validity import Scan, accepts
from .core import NOT_SCHEMAS, Core, edited_copy, is_json
from .forms import FORMS

# The type of the error of a member that was not tried.
PASSED_OVER = "tool_arg_coerce_passed_over"
# Pydantic puts a tag among the keys of an error's location, so these look like no key.
_SEVERAL, _ONE = "\0several", "\0member {}"
_NOT_BUILT = frozenset({"none", "is-instance", "callable"})
_DAY_LENGTH = len("2030-01-02")

# For each member of a union, its branches. A member that the schema does not show has none.
Members = list[list[Node]]


class _Fitting(Scan):
    """Takes what only pydantic or a validator can judge. A date with a time is left for a member that keeps it."""

    def overrule(self, node: Node, value: Any) -> bool | None:
        if node.validators or (node.real and kind_of(value) == "opaque"):
            return True
        is_too_long = isinstance(value, str) and len(value) > _DAY_LENGTH and FORMS["date"] in node.constraints
        return False if is_too_long else None


class _Convertible(Scan):
    """Also takes a mistyped scalar, such as the "5" that a validator has handed on, unless a form bars it."""

    def overrule(self, node: Node, value: Any) -> bool | None:
        if node.validators:
            return True
        is_guarded = node.kinds == frozenset() or any(each.code == "type" for each in node.constraints)
        is_scalar = value is not None and kind_of(value) not in CONTAINER_KINDS and not (node.all_of or node.choices)
        return True if kind_of(value) == "opaque" or (is_scalar and not is_guarded) else None


class _Outline:
    """What an object must be like at its top to fit a branch. Testing only that settles most unions of models."""

    def __init__(self, branch: Node) -> None:
        nodes = conjuncts([branch])
        nodes = [] if any(node.validators for node in nodes) else nodes
        self._takes_objects = "object" in kinds_of(nodes)
        self._required = {key for node in nodes for key in node.required}
        self._barred = {key for key, child in properties_of(nodes) if child.kinds == frozenset()}
        fields = ((key, child) for key, child in properties_of(nodes) if not child.validators)
        enums = ((key, each.bound) for key, child in fields for each in child.constraints if each.keyword == "enum")
        self._words = [(key, words) for key, words in enums if all(type(each) is str for each in words)]

    def allows(self, entries: dict[str, Any]) -> bool:
        for key, words in self._words:
            if type(word := entries.get(key)) is str and word not in words:
                return False
        return self._takes_objects and entries.keys() >= self._required and self._barred.isdisjoint(entries)


def meant_branches(branches: list[Node], value: Any, has_rivals: bool = True) -> list[Node]:
    """The branches that may build a value: those that fit it best, without any that would lose a rival's key."""
    scan = Scan()

    def fitting(judge: Scan, among: list[Node]) -> list[Node]:
        return [each for each in among if accepts(each, value, judge)]

    def is_outdone(branch: Node, rivals: list[Node]) -> bool:
        contrasts = (Contrast([rival], [branch], value, scan) for rival in rivals if rival is not branch)
        return any(each.reads_more and not (each.is_worse or each.lacks_keys) for each in contrasts)

    if not has_rivals or kind_of(value) not in CONTAINER_KINDS:
        found = fitting(_Fitting(), branches)
        if all(each.validators for each in found):  # A validator may yet refuse the value.
            found += fitting(scan, branches)
        return found or fitting(_Convertible(), branches) or branches
    found = fitting(_Convertible(), branches) or branches
    found = [each for each in found if not is_outdone(each, found)] or found
    return found if len(found) == 1 else fitting(_Fitting(), found) or found


def confusable_unions(steps: Iterable[Core], root: Node, from_json: bool) -> dict[int, Members]:
    """The unions in which pydantic might pick another member than the check, by the id of their `choices`."""
    branches: dict[tuple[int, int], list[Node]] = {}
    for node in descendants(root):
        for member in node.member_of:
            branches.setdefault(member, []).append(node)
    unions = {}
    for choices in (step["choices"] for step in steps if step["type"] == "union"):
        members = [branches.get((id(choices), position), []) for position in range(len(choices))]
        shown = [branch for each in members for branch in each]
        hidden = {_schema_of(choice)["type"] for choice, own in zip(choices, members, strict=True) if not own}
        if shown and (hidden - _NOT_BUILT or any(may_confuse(*pair, from_json) for pair in combinations(shown, 2))):
            unions[id(choices)] = members
    return unions


def _schema_of(choice: Any) -> Any:
    """A member may come with a label."""
    return choice if isinstance(choice, dict) else choice[0]


def holds_fields(branch: Node) -> bool:
    return any(node.field_keys is not None for node in descendants(branch))


def may_confuse(one: Node, other: Node, from_json: bool) -> bool:
    """Whether pydantic might build one of these from a value that is meant for the other."""
    ours, theirs = conjuncts([one]), conjuncts([other])
    kinds = kinds_of(ours), kinds_of(theirs)
    # In lax mode it converts between scalars.
    converts = not from_json and all(each - CONTAINER_KINDS - {"null"} for each in kinds)
    if not (converts or kinds[0] & kinds[1]) or have_required_tag(ours, theirs):
        return False
    nodes = descendants(one, other)
    # Pydantic applies an enum as the check does, but knows nothing of forms or of advertised limits.
    has_limits = any(each.keyword != "enum" for node in nodes for each in node.constraints)
    return any(node.field_keys is not None or (node.real and (has_limits or not from_json)) for node in nodes)


def steered(core: Any, unions: Mapping[int, Members]) -> Any:
    """A copy of a core schema in which these unions try only the members that `meant_branches` allows."""

    def steer(schema: Core, copy: dict[str, Any]) -> Core:
        members = unions.get(id(schema["choices"])) if schema["type"] == "union" else None
        return _steered_union(copy, members) if members else copy

    # A validator is known by the identity of its `function`.
    return edited_copy(core, steer, shared={*NOT_SCHEMAS, "function"})


def _steered_union(union: dict[str, Any], members: Members) -> Core:
    """Discriminators do the steering, since a validator in front of a member would take pydantic out of JSON mode."""
    schemas = list(map(_schema_of, union["choices"]))
    tags = [_ONE.format(position) for position in range(len(members))]
    tag_of = {branch: tag for tag, own in zip(tags, members, strict=True) for branch in own}
    hidden = [tag for tag in tags if tag not in tag_of.values()]
    branches, outlines = list(tag_of), [(tag, _Outline(branch)) for branch, tag in tag_of.items()]
    has_rivals = sum(map(holds_fields, branches)) > 1

    def meant_tags(value: Any) -> list[str]:
        if type(value) is dict and not hidden:
            allowed = [tag for tag, outline in outlines if outline.allows(value)]
            if len(allowed) == 1:
                return allowed
        if kind_of(value) == "opaque":
            return tags
        meant = meant_branches(branches, value, has_rivals)
        # A member that the schema does not show gets only what the check has not accepted for another.
        is_unchecked = hidden and not (is_json(value) and accepts(meant[0], value, Scan()))
        return [*{tag_of[each] for each in meant}, *(hidden if is_unchecked else ())]

    def only_tag(value: Any) -> str:
        meant = meant_tags(value)
        return meant[0] if len(meant) == 1 else _SEVERAL

    def if_meant(tag: str, value: Any) -> str | None:
        return tag if tag in meant_tags(value) else None

    reference = union.pop("ref", None)
    if len(tags) > 2:  # Otherwise several means all.
        union["choices"] = [
            _tagged({tag: each}, partial(if_meant, tag)) for tag, each in zip(tags, schemas, strict=True)
        ]
    return _tagged({**dict(zip(tags, schemas, strict=True)), _SEVERAL: union}, only_tag, reference)


def _tagged(choices: dict[Any, Any], pick: Callable[[Any], str | None], reference: str | None = None) -> Core:
    # Pydantic wants a function with a name, which a `partial` lacks.
    return core_schema.tagged_union_schema(
        choices, lambda value: pick(value), custom_error_type=PASSED_OVER, custom_error_message="", ref=reference
    )
