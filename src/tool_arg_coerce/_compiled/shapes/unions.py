"""A place that takes one of several shapes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import CoreSchema, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.records import Coercion, CoercionWarning
from ..._base.values import ABSENT, CONTAINER_KINDS, json_key, kind_of
from ..._rules.containers import spelled_container
from ..._rules.scalars import is_null_word
from ..._rules.table import RULES, SPELLED
from .base import Gate, Shape, Spec
from .run import Fault, Faults, Run, moved

if TYPE_CHECKING:
    from .plan import Plan


class Attempt(NamedTuple):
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
        self._prefers_json = "prefer_json" in plan.settings.rules and any(
            each.fits(kind) for each in branches for kind in ("array", "object", "null")
        )
        # With one branch for each kind, a value that its branch leaves alone has no other reading.
        if not any(node.choices or node.constraints or node.negated or node.conditions for node in self.nodes):
            self.settled = frozenset(kind for branch in branches for kind in branch.settled) - {str}

    def fits(self, kind: str) -> bool:
        return any(branch.fits(kind) for branch in self.branches)

    def mend(self, value: Any, path: Path, run: Run) -> Any:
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
        natural = [branch for branch in self.branches if branch.fits(kind)]
        holding = []
        for branch in natural:
            if branch.accepts(value, run, len(path)):
                holding.append(branch)
                if kind not in CONTAINER_KINDS and kind != "number":
                    break
        if holding:
            reading = Reading(path, self._keep(value, holding, path, run), [], [])
        else:
            attempts = []
            for branch in natural:
                attempts.append(_attempt(branch, value, path, run))
            valid = _valid(attempts, path, run)
            # Whatever another kind of branch could do to a container would rank lower.
            if not valid or kind not in CONTAINER_KINDS:
                for branch in self.branches:
                    if not branch.fits(kind):
                        attempts.append(_attempt(branch, value, path, run))
                valid = _valid(attempts, path, run)
            reading = self._choose(value, valid, attempts, path, run)
        if kind in CONTAINER_KINDS or (kind == "string" and len(value) > 20):
            run.memo[self, id(value)] = value, reading
        return reading

    def _keep(self, value: Any, holding: list[Shape], path: Path, run: Run) -> Attempt | None:
        """A valid value is changed only as far as every branch that accepts it asks."""
        if isinstance(value, str):
            return self._prefer_json(value, path, run) if self._prefers_json else None
        best = None
        for branch in holding:
            attempt = _attempt(branch, value, path, run)
            if not attempt.records:
                return attempt
            if (best is None or len(attempt.records) < len(best.records)) and _valid([attempt], path, run):
                best = attempt
        return best

    def _prefer_json(self, text: str, path: Path, run: Run) -> Attempt | None:
        spelled = self._spelled(text) if self.allows("prefer_json", run) else ABSENT
        if spelled is ABSENT:
            return None
        attempt = _attempt(self, spelled, path, run)
        attempt.records.insert(0, Coercion(path, "prefer_json", text, spelled, self.secret))
        return attempt if kind_of(attempt.value) == kind_of(spelled) and _valid([attempt], path, run) else None

    def _spelled(self, text: str) -> Any:
        """The array, object or null that valid text spells for another branch, or ABSENT."""
        spelled = None if text.strip() and is_null_word(text) else spelled_container(text)
        return spelled if spelled is not ABSENT and self.fits(kind_of(spelled)) and not self.has_word(text) else ABSENT

    def _choose(self, value: Any, valid: list[Attempt], attempts: list[Attempt], path: Path, run: Run) -> Reading:
        if not valid and self.plan.may_waive:
            fitting = [each for each in attempts if each.branch.fits(kind_of(each.value))]
            valid = [each for each in fitting if each.branch.tolerates(each.value, path, run)]
            valid = [each for each in valid if not each.records][:1] or valid
        if not valid:
            return Reading(path, None, attempts, [])
        best = min(_rank(each, path) for each in valid)
        leaders = [each for each in valid if _rank(each, path) == best]
        if len(leaders) > 1:
            results = {json_key(each.value): each.value for each in leaders}
            if len(results) > 1:
                return Reading(path, None, [], list(results.values()))
            # "2.0" stays the float that it spells, where a float is allowed too.
            leaders.sort(key=lambda each: sum(r.rule in ("text_to_integer", "whole_float") for r in each.records))
        return Reading(path, leaders[0], [], [])

    def check(self, value: Any, path: Path, run: Run, faults: Faults) -> None:
        key = (self.check, id(value))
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
                branch.check(value, path, run, as_sent[-1])
                if not as_sent[-1]:
                    return []
        reading = self._read(value, path, run)
        if reading.rivals:
            return [Fault(path, "ambiguous", self, value, reading.rivals)]
        # Tell the model only of what conversion could not have put right.
        as_mended = []
        for attempt in reading.failed:
            if attempt.branch.fits(kind_of(attempt.value)):
                as_mended.append(Faults())
                attempt.branch.check(attempt.value, path, run, as_mended[-1])
        candidates = [each for each in as_mended if each] or as_sent
        if not candidates:
            faults = Faults()
            self.refuse(faults, run, Fault(path, "type", self, value))
            return faults
        return self._likeliest(candidates, value, path)

    def _likeliest(self, candidates: list[Faults], value: Any, path: Path) -> list[Fault]:
        """The faults of the branch that was most likely meant."""
        if len(candidates) == 1:
            return candidates[0]
        if all(each[0].path == path and kind_of(each[0].value) not in CONTAINER_KINDS for each in candidates):
            return [Fault(path, candidates[0][0].code, self, value)]
        tags = [next((fault for fault in each if _is_about_tag(fault, path)), None) for each in candidates]
        wrong_tags = [tag for tag in tags if tag]
        if len(wrong_tags) == len(tags) and len({tag.path for tag in wrong_tags}) == 1:
            return [wrong_tags[0]._replace(detail=[member for tag in wrong_tags for member in _tag_members(tag)])]
        strays = (sum(fault.code == "unknown_key" for fault in each) for each in candidates)
        scores = [(tag is not None, *rest) for tag, *rest in zip(tags, strays, map(len, candidates), strict=True)]
        return candidates[scores.index(min(scores))]

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        if isinstance(value, str):
            if (spelled := self._spelled(value)) is not ABSENT:
                code = "null_word" if spelled is None else "container_text"
                yield CoercionWarning(path, code, wording.kept_text_warning(kind_of(spelled)))
        elif kind_of(value) in CONTAINER_KINDS:
            fitting = [branch for branch in self.branches if branch.fits(kind_of(value))]
            for branch in [each for each in fitting if each.accepts(value, run, len(path))][:1] or fitting[:1]:
                yield from branch.warnings(value, path, run)

    def describe(self) -> str:
        members = [member for branch in self.branches for member in branch.members or ()]
        others = [branch.describe() for branch in self.branches if branch.members is None]
        return wording.describe_either([wording.describe_members(members), *others] if members else others)

    def core_schema(self, gate: Gate) -> CoreSchema | None:
        if self._prefers_json or any(not branch.kinds for branch in self.branches):
            return None
        kinds = [kind for branch in self.branches for kind in branch.kinds]
        # Rust tries every branch afresh, so two that both descend would be exponential in a recursive schema.
        if any(kinds.count(kind) > 1 for kind in CONTAINER_KINDS):
            return None
        schemas: list[Any] = [gate.schema_for(branch) for branch in self.branches]
        others = [schema for schema in schemas if schema["type"] != "none"]
        if len(others) == 1 < len(schemas):
            return core_schema.nullable_schema(others[0])
        return core_schema.union_schema(schemas, mode="left_to_right")


def _attempt(branch: Shape, value: Any, path: Path, run: Run) -> Attempt:
    records = run.records
    count = len(records)
    mended = branch.mend(value, path, run)
    attempt = Attempt(branch, mended, records[count:])
    del records[count:]
    return attempt


def _valid(attempts: list[Attempt], path: Path, run: Run) -> list[Attempt]:
    # What was left as it was sent is already known to be invalid.
    return [each for each in attempts if each.records and each.branch.accepts(each.value, run, len(path))]


def _rank(attempt: Attempt, path: Path) -> int:
    return max((RULES[each.rule].rank for each in attempt.records if len(each.path) == len(path)), default=SPELLED)


def _tag_members(fault: Fault) -> list[Any]:
    shape = fault.shape
    if fault.code == "missing":
        shape = getattr(shape, "child", lambda key: shape)(fault.path[-1])
    return list(fault.detail if isinstance(fault.detail, list) else shape.members or ())


def _is_about_tag(fault: Fault, path: Path) -> bool:
    return len(fault.path) == len(path) + 1 and fault.code != "ambiguous" and len(_tag_members(fault)) == 1
