"""A place that takes one of several shapes, and the choice between them.

1. A value that a branch accepts as it is stays so: `"007"` for `integer | string` remains text.
2. Otherwise each branch converts the value on its own, and the results that are not valid are set aside. So is text
   that was made of a number which another branch finds out of range.
3. Each result is ranked by the worst rule that was applied to the value itself, whatever was done inside it: explicit
   is best, then a user's own, then inferred, then wrapping in a list. So `"1"` for `boolean | integer` is 1, not true.
4. If the results of the best rank agree, that is the reading. If they differ, as for 1 in `boolean | string`, the
   value is refused as ambiguous. So is an object that fits several models equally.

A branch does not count as accepting an object if it does so only by ignoring a key that a rival finds fault with.

When nothing fits, the model hears only of the faults of the branch that it most likely meant; see `_likeliest`.
"""

from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.records import Coercion
from ..._base.values import ABSENT, CONTAINER_KINDS, NUMBER_KINDS, json_key, kind_of
from ..._rules.containers import spelled_container
from ..._rules.scalars import is_null_word
from ..._rules.table import EXPLICIT, rank_of
from ..._schema.branches import Contrast, have_required_tag, keys_to_choose_by
from ..._schema.nodes import Choice, descendants
from .base import Assembler, Shape, Spec, find_tag
from .run import Fault, Faults, Run, moved

if TYPE_CHECKING:
    from .plan import Plan


class Attempt(NamedTuple):
    """What one branch made of a value."""

    branch: Shape
    value: Any
    records: list[Coercion]


class Reading(NamedTuple):
    """What became of one value. It is remembered for the call, or a recursive union would take exponential time."""

    path: Path
    taken: Attempt | None
    failed: list[Attempt]
    rivals: list[Any]  # equally good results, of which none was taken


class Union(Shape):
    def __init__(self, plan: "Plan", spec: Spec, branches: list[Shape]) -> None:
        super().__init__(plan, spec)
        self.branches = branches
        self.kinds = list(dict.fromkeys(kind for branch in branches for kind in branch.kinds))
        self._prefers_json = "prefer_json" in self.settings.rules and any(
            each.fits(kind) for each in branches for kind in ("array", "object", "null")
        )
        # With one branch for each kind, a value that its branch leaves alone has no other reading.
        if not any(node.choices or node.constraints or node.negated or node.conditions for node in self.nodes):
            self.kept_types = frozenset(kind for branch in branches for kind in branch.kept_types) - {str}

    def fits(self, kind: str) -> bool:
        return any(branch.fits(kind) for branch in self.branches)

    @lazy
    def _rivals(self) -> dict[Shape, list[Shape]]:
        """For each branch that has or holds fields, the others that one value could be meant for."""
        is_python = self.plan.blueprint.defaults is not None
        if not (is_python or (self.settings.guards_keys and self.plan.purpose != "value")):
            return {}
        found: dict[Shape, list[Shape]] = {}
        for kind in CONTAINER_KINDS:
            branches = [each for each in self.branches if each.kinds == [kind]]
            if len(branches) > 1 and not find_tag([each.nodes for each in branches]):
                for one, other in permutations(filter(_holds_fields, branches), 2):
                    if not have_required_tag(one.nodes, other.nodes):
                        found.setdefault(one, []).append(other)
        return found

    def _is_blind(self, branch: Shape, value: Any, run: Run) -> bool:
        """Whether the branch ignores a key that is wrong for a rival which fits no worse, and so was meant."""
        for rival in self._rivals.get(branch, ()):
            contrast = Contrast(rival.nodes, branch.nodes, value, run, rival.spec.chosen | branch.spec.chosen)
            if contrast.rejects_more and not contrast.is_worse:
                return True
        return False

    def coerce(self, value: Any, path: Path, run: Run) -> Any:
        reading = self._read(value, path, run)
        if reading.taken is None:
            return value
        run.records += moved(reading.taken.records, reading.path, path)
        return reading.taken.value

    def _read(self, value: Any, path: Path, run: Run) -> Reading:
        kind = kind_of(value)
        known = run.memo.get((self, id(value)))
        if known:
            reading: Reading = known[1]
            return reading
        # Step 1. One accepting branch settles most values. But a branch may accept 4.0 and still want it as 4, so
        # for a float, or a container that may hold one, `_keep` compares them all.
        of_its_kind = [branch for branch in self.branches if branch.fits(kind)]
        accepting = []
        for branch in of_its_kind:
            if branch.accepts(value, run, len(path)) and not self._is_blind(branch, value, run):
                accepting.append(branch)
                if kind not in CONTAINER_KINDS and kind != "number":
                    break
        if accepting:
            reading = Reading(path, self._keep(value, accepting, path, run), [], [])
        else:
            # Step 2. These are loops because a comprehension would spend a frame on each level of a deep value.
            attempts = []
            for branch in of_its_kind:
                attempts.append(_attempt(branch, value, path, run))
            valid = _valid(attempts, path, run)
            # A container that is valid once its contents are converted outranks all that another kind could make of it.
            if not valid or kind not in CONTAINER_KINDS:
                for branch in self.branches:
                    if not branch.fits(kind):
                        attempts.append(_attempt(branch, value, path, run))
                valid = _valid(attempts, path, run)
            reading = self._choose(value, valid, attempts, path, run)
        if kind in CONTAINER_KINDS or (kind == "string" and len(value) > 20):
            run.memo[self, id(value)] = value, reading
        return reading

    def _keep(self, value: Any, accepting: list[Shape], path: Path, run: Run) -> Attempt | None:
        """The least change that any accepting branch asks for: 4.0 becomes 4 only if no branch takes it as a float."""
        if isinstance(value, str):
            return self._prefer_json(value, path, run) if self._prefers_json else None
        best = None
        for branch in accepting:
            attempt = _attempt(branch, value, path, run)
            if not attempt.records:
                return attempt
            if (best is None or len(attempt.records) < len(best.records)) and _valid([attempt], path, run):
                best = attempt
        return best

    def _prefer_json(self, text: str, path: Path, run: Run) -> Attempt | None:
        spelled = self.spelled_by(text) if self.allows("prefer_json", run) else ABSENT
        if spelled is ABSENT:
            return None
        attempt = _attempt(self, spelled, path, run)
        attempt.records.insert(0, Coercion(path, "prefer_json", text, spelled, self.secret))
        return attempt if kind_of(attempt.value) == kind_of(spelled) and _valid([attempt], path, run) else None

    def spelled_by(self, text: str) -> Any:
        """The array, object or null that a valid string also writes out, if another branch takes it. Else ABSENT."""
        spelled = None if text.strip() and is_null_word(text) else spelled_container(text)
        return spelled if spelled is not ABSENT and self.fits(kind_of(spelled)) and not self.has_word(text) else ABSENT

    def _choose(self, value: Any, valid: list[Attempt], attempts: list[Attempt], path: Path, run: Run) -> Reading:
        """Steps 3 and 4. If no result is valid, accept one whose faults are all waived, as by `validate=False`."""
        dodging = {each.branch for each in valid if self._dodges_a_bound(each, attempts, path, run)}

        def counts(attempt: Attempt) -> bool:
            is_blind = (self._is_blind(attempt.branch, each, run) for each in (value, attempt.value))
            return attempt.branch not in dodging and not (attempt.branch in self._rivals and any(is_blind))

        valid = list(filter(counts, valid))
        if not valid and self.plan.may_waive:
            fitting = [each for each in attempts if each.branch.fits(kind_of(each.value))]
            valid = [each for each in fitting if each.branch.tolerates(each.value, path, run) and counts(each)]
            valid = [each for each in valid if not each.records][:1] or valid
        if not valid:
            return Reading(path, None, attempts, [])
        best = min(_rank(each, path) for each in valid)
        leaders = [each for each in valid if _rank(each, path) == best]
        if len(leaders) > 1:
            results = {json_key(each.value): each.value for each in leaders}
            if len(results) > 1:
                return Reading(path, None, [], list(results.values()))
            # "2.0" stays a float where a float is allowed too.
            leaders.sort(key=lambda each: sum(r.rule in ("text_to_integer", "whole_float") for r in each.records))
        return Reading(path, leaders[0], [], [])

    def _dodges_a_bound(self, attempt: Attempt, attempts: list[Attempt], path: Path, run: Run) -> bool:
        """Whether this branch turned a number into text, and so got past another branch's limit on that number."""
        numbers = {each.path: each.original for each in attempt.records if each.rule == "integer_to_text"}
        if not numbers or self.is_asked_for("integer_to_text"):
            return False
        if path in numbers and self.fits("integer"):
            return not self.accepts(numbers[path], run, len(path))
        changed = {*numbers, *(each[:-1] for each in numbers if each[-1:] == (0,))}  # It may have been put in a list.
        for other in attempts:
            faults = Faults()
            other.branch.find_faults(other.value, path, run, faults)
            is_about_values = all(each.code != "type" and kind_of(each.value) in NUMBER_KINDS for each in faults)
            if is_about_values and any(each.path in changed for each in faults):
                return True
        return False

    def find_faults(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        key = (self.find_faults, id(value))
        if key in run.memo:
            found_at, found = run.memo[key][1]
            faults += moved(found, found_at, path)
            return
        found = self._faults(value, path, run)
        if kind_of(value) in CONTAINER_KINDS:
            run.memo[key] = value, (path, found)
        faults += found

    def _faults(self, value: Any, path: Path, run: Run) -> list[Fault]:
        kind = kind_of(value)
        as_sent = []
        for branch in self.branches:
            if branch.fits(kind):
                as_sent.append(Faults())
                branch.find_faults(value, path, run, as_sent[-1])
                if not as_sent[-1]:
                    if not self._is_blind(branch, value, run):
                        return self._ties(branch, value, path, run)
                    as_sent.pop()
        reading = self._read(value, path, run)
        if reading.rivals:
            return [Fault(path, "ambiguous", self, value, reading.rivals)]
        # Tell the model only of what conversion could not have put right.
        as_coerced = []
        for attempt in reading.failed:
            if attempt.branch.fits(kind_of(attempt.value)):
                as_coerced.append(Faults())
                attempt.branch.find_faults(attempt.value, path, run, as_coerced[-1])
        candidates = [each for each in as_coerced if each] or as_sent
        if not candidates:
            faults = Faults()
            self.refuse(faults, run, Fault(path, "type", self, value))
            return faults
        return self._likeliest(candidates, value, path)

    def _ties(self, branch: Shape, value: Any, path: Path, run: Run) -> list[Fault]:
        """The fault of a valid value from which pydantic would build whichever model is written first."""
        faults = Faults()
        for choice in branch.spec.chosen:
            if choice.may_tie(value) and (keys := keys_to_choose_by(choice, value, run)):
                expected = wording.describe_choosing([(place[-1], members) for place, members in keys])
                self.refuse(faults, run, Fault(path + keys[0][0][:-1], "ambiguous", self, value, expected))
        return faults

    def _likeliest(self, candidates: list[Faults], value: Any, path: Path) -> list[Fault]:
        """The faults of the branch that was most likely meant.

        If every branch rejects a scalar, or the same tag, that is one fault which lists all that is allowed. Otherwise
        a branch whose tag was sent comes first, then the one with the fewest unknown keys, then with the fewest faults.
        """
        candidates = [each for each in candidates if each[0].detail is not wording.NOT_EXCLUDED] or candidates
        if len(candidates) == 1:
            return candidates[0]
        if all(each[0].path == path and kind_of(each[0].value) not in CONTAINER_KINDS for each in candidates):
            first = candidates[0][0]
            # A value that fits too many alternatives is not helped by a list of them.
            return [first if isinstance(first.detail, Choice) else Fault(path, first.code, self, value)]
        tags = [next((fault for fault in each if _is_about_tag(fault, path)), None) for each in candidates]
        wrong_tags = [tag for tag in tags if tag]
        if len(wrong_tags) == len(tags) and len({tag.path for tag in wrong_tags}) == 1:
            return [wrong_tags[0]._replace(detail=[member for tag in wrong_tags for member in _tag_members(tag)])]
        strays = (sum(fault.code == "unknown_key" for fault in each) for each in candidates)
        scores = [(tag is not None, *rest) for tag, *rest in zip(tags, strays, map(len, candidates), strict=True)]
        return candidates[scores.index(min(scores))]

    def shapes_of(self, value: Any, path: Path, run: Run) -> list[Shape]:
        branches = [branch for branch in self.branches if branch.fits(kind_of(value))]
        if len(branches) > 1:
            branches = [branch for branch in branches if branch.accepts(value, run, len(path))] or branches
        return [shape for branch in branches for shape in branch.shapes_of(value, path, run)]

    def describe(self) -> str:
        members = [member for branch in self.branches for member in branch.members or ()]
        others = [branch.describe() for branch in self.branches if branch.members is None]
        return wording.describe_either([wording.describe_members(members), *others] if members else others)

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
        if self._prefers_json or any(not branch.kinds for branch in self.branches):
            return None
        objects = [branch for branch in self.branches if branch.kinds == ["object"]]
        tag = find_tag([branch.nodes for branch in objects]) if len(objects) > 1 else None
        untagged = [branch for branch in self.branches if not (tag and branch in objects)]
        before = assembler.handed_to_python
        schemas: list[Any] = [self._branch_schema(branch, assembler) for branch in untagged]
        # Rust tries each branch afresh. If two descend into a part that Python checks, as it does any recursion, that
        # part would be checked twice at every level.
        kinds = [kind for branch in untagged for kind in branch.kinds]
        if assembler.handed_to_python > before and any(kinds.count(kind) > 1 for kind in CONTAINER_KINDS):
            return None
        if tag:
            by_tag = zip(tag[1], map(assembler.schema_for, objects), strict=True)
            choices = {word: schema for words, schema in by_tag for word in words}
            # Pydantic's own error would write out a wrong tag, however large that is.
            schemas.append(core_schema.tagged_union_schema(choices, tag[0], custom_error_type="dict_type", strict=True))
        others = [schema for schema in schemas if schema["type"] != "none"]
        if len(others) == 1 < len(schemas):
            return core_schema.nullable_schema(others[0])
        return core_schema.union_schema(schemas, mode="left_to_right")

    def _branch_schema(self, branch: Shape, assembler: Assembler) -> CoreSchema:
        """It says no where the branch may be blind, or tied with another."""
        schema = assembler.schema_for(branch)
        if branch in self._rivals:
            schema = _closed(schema)
        for choice in branch.spec.chosen:
            if choice.deciding_keys and not CONTAINER_KINDS.isdisjoint(branch.kinds):
                schema = core_schema.no_info_after_validator_function(partial(_decided, choice), schema)
        return schema


def _holds_fields(branch: Shape) -> bool:
    if any(node.properties is not None for node in branch.nodes):
        return True
    return any(node.properties for node in descendants(*(each for node in branch.nodes for each in node.within())))


def _closed(schema: Any) -> Any:
    """A core schema whose objects take no undeclared keys, unless they are maps."""
    if type(schema) is list:
        return list(map(_closed, schema))
    if type(schema) is not dict:
        return schema
    closed = {key: _closed(each) for key, each in schema.items()}
    if closed.get("type") == "typed-dict" and closed["fields"]:
        closed.pop("extras_schema", None)
        closed["extra_behavior"] = "forbid"
    return closed


def _decided(choice: Choice, value: Any) -> Any:
    if choice.may_tie(value):
        raise ValueError
    return value


def _attempt(branch: Shape, value: Any, path: Path, run: Run) -> Attempt:
    records = run.records
    count = len(records)
    coerced = branch.coerce(value, path, run)
    attempt = Attempt(branch, coerced, records[count:])
    del records[count:]
    return attempt


def _valid(attempts: list[Attempt], path: Path, run: Run) -> list[Attempt]:
    # An attempt with no records changed nothing, and the value as sent is already known to be invalid.
    return [each for each in attempts if each.records and each.branch.accepts(each.value, run, len(path))]


def _rank(attempt: Attempt, path: Path) -> int:
    return max((rank_of(each.rule) for each in attempt.records if len(each.path) == len(path)), default=EXPLICIT)


def _tag_members(fault: Fault) -> list[Any]:
    """The values that an enum allows at the place of the fault."""
    shape = fault.shape
    if fault.code == "missing":
        shape = getattr(shape, "child", lambda key: shape)(fault.path[-1])
    return list(fault.detail if isinstance(fault.detail, list) else shape.members or ())


def _is_about_tag(fault: Fault, path: Path) -> bool:
    """Whether the fault is in a tag: a key of the union's own object for which a branch allows just one value."""
    return len(fault.path) == len(path) + 1 and fault.code != "ambiguous" and len(_tag_members(fault)) == 1
