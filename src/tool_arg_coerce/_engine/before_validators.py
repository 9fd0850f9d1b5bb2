"""Keeping the rules from running ahead of a user's before-validator, which may read a value in its own way.

Where one turns dollars into cents, `"12.00"` must reach it as text, and not as the 12 that a rule would make of it.
So a conversion at or below such a validator is held back, and the real types are built on trial:

1. The validators get the value as it was sent, and the trial shows what each hands on to its type.
2. A held conversion is made only if the validator handed the value on unchanged, or could not handle a value of its
   type. The trial is then repeated. Whatever else a validator raises is its refusal, and nothing under it is converted.
3. An undeclared key that is to be dropped goes only if one more trial shows that no validator reads it.
4. What reached the types unchanged is judged as if no validator stood there. So strict mode refuses `"false"`, and lax
   mode records it. What a validator made itself is pydantic's to convert.
5. A validator that decodes JSON has not made what the text holds. So the call is also checked with that text decoded.

A trial that succeeds is the build, so the validators run again only for steps 2, 3 and 5.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import Path
from .._base.errors import CoercionError
from .._base.limits import MAX_DEPTH, TooDeep
from .._base.records import Coercion, Problem, Verdict
from .._base.values import ABSENT, CONTAINER_KINDS, are_same, kind_of
from .._python.real_types import refusal_by
from .._python.trials import FINISHED, fingerprint, is_crash, on_trial
from .._rules.containers import decode_container, spelled_container, without_fence
from .._rules.literal import ReadError
from .._schema.nodes import Node, nodes_at, nodes_below
from .problems import unconverted, word_faults
from .shapes.plan import Plan
from .shapes.run import Fault, Run

# The user asked for these by an option, so they come before any validator.
_NEVER_HELD = frozenset({"rename", "defaults", "omit_blank"})
# Lax pydantic does the same by itself, so the validator need not be given another value than was sent.
_LEFT_TO_PYDANTIC = frozenset(
    {"text_to_integer", "text_to_number", "text_to_boolean", "boolean_word", "whole_float", "integer_to_text"}
)
# How pydantic's codes end for a value of the wrong type, as opposed to one that breaks a constraint.
_WRONG_TYPE = ("_type", "_parsing", "is_instance_of", "missing")
# These move keys and leave every value as it was sent, so a validator still reads each in its own way.
_MOVE_KEYS = frozenset({"unwrap_envelope", "add_wrapper", "nest_keys"})
# Python's errors usually name the type that they cannot handle. These are about a `str` without naming it.
_ABOUT_TEXT = re.compile("string indices|string formatting|multiply sequence")
# Finding out which keys a validator reads costs a trial for each.
_MAX_FIELDS_TRIED = 16

BuildVerdict = Callable[[Verdict], Any]


def check_with_validators(
    run: Run, plan: Plan, judge: Callable[[Run], None], build: BuildVerdict, for_host: bool
) -> Verdict:
    """The verdict on `run.value`. `judge` applies every rule to a run's value, and finds its problems."""
    sent, earlier, run.records = run.value, run.records, []
    judge(run)
    conversions = _Conversions(sent, run.records, plan, build)
    value, applied, held = conversions.apply(set())
    # A framework may supply a missing argument itself, so the other arguments still need their trials.
    is_refused = any(each.code != "missing" or len(each.path) > 1 for each in run.problems)
    if is_refused or not (held or run.excused or run.untidy):
        return Verdict(value, [*earlier, *applied.values()], run.problems)

    outcome = conversions.make_needed()
    texts, in_texts = outcome.decoded_texts()
    if texts:
        places = {each.path for each in texts}
        above = {prefix for place in places for prefix in _prefixes(place)}
        decoding = [*(each for each in outcome.applied.values() if each.path in above), *texts]
        decoded = Run(_replayed(sent, decoding), run.tool)
        decoded.records, decoded.unread_keys = [*earlier, *decoding], run.unread_keys
        verdict = check_with_validators(decoded, plan, judge, build, for_host)
        changes = (*decoded.records, *verdict.records[len(earlier) + len(decoding) :])
        paths = [each.path for each in changes] + [each.path for each in verdict.problems]
        if any(_is_within(path, places) for path in paths):
            if outcome.is_like(conversions.try_decoded(outcome, texts)):
                return verdict
            in_texts += outcome.lost_in(decoded, places)

    outcome = conversions.drop_unread_keys(outcome)
    last = Run(outcome.reached, run.tool)
    last.excuses, last.is_as_sent = outcome.excuses, False
    judge(last)
    records = [*earlier, *outcome.all_records(last.records)]
    problems, cause = outcome.problems(last)
    if in_texts:
        problems = list({each.path: each for each in (*problems, *in_texts)}.values())
    value = outcome.value
    # An approval should see true, and not "true". So what was left to pydantic is converted after all, if one more
    # trial shows that this makes no difference to the validators.
    if for_host and not problems and (left := outcome.left_to_pydantic(records)):
        other = conversions.try_with(outcome.made | left)
        if not other.errors and other.reached == last.value:
            value = other.value
    return Verdict(value, records, problems, ABSENT if outcome.crashed else outcome.built, cause=cause)


class _Applied(NamedTuple):
    """A value with some conversions made. Each conversion goes by its position among the call's records."""

    value: Any
    applied: dict[int, Coercion]
    held: dict[int, Coercion]  # only the outermost, since those within depend on them


class _Conversions:
    """Every conversion that the rules would make to a value. A trial makes some of them, and holds back the rest."""

    def __init__(self, sent: Any, records: list[Coercion], plan: Plan, build: BuildVerdict) -> None:
        self._sent, self._records, self._plan, self._build = sent, records, plan, build

    def apply(self, made: set[int]) -> _Applied:
        """The value after the conversions in `made`, and those that meet no validator."""
        applied: dict[int, Coercion] = {}
        held: dict[int, Coercion] = {}
        held_paths: set[Path] = set()
        for index, record in enumerate(self._records):
            if _is_within(record.path, held_paths):
                continue
            if index in made or record.rule in _NEVER_HELD or not self._meets_validator(record.path):
                applied[index] = record
            else:
                held[index] = record
                held_paths.add(record.path)
        return _Applied(_replayed(self._sent, list(applied.values())), applied, held)

    def try_with(self, made: set[int]) -> "_Outcome":
        return _Outcome(self.apply(made), self._plan, self._build)

    def try_decoded(self, outcome: "_Outcome", texts: list[Coercion]) -> "_Outcome":
        return _Outcome(_Applied(_replayed(outcome.value, texts), outcome.applied, {}), self._plan, self._build)

    def make_needed(self) -> "_Outcome":
        """Steps 1 and 2: the first trial that needs no further conversion."""
        outcome = self.try_with(set())
        for _ in range(MAX_DEPTH):
            needed = outcome.needed()
            if not needed:
                break
            outcome = self.try_with(outcome.made | needed)
        return outcome

    def drop_unread_keys(self, outcome: "_Outcome") -> "_Outcome":
        """Step 3. A validator may read an undeclared key, such as the old name of a field."""

        def without(drops: set[int]) -> "_Outcome | None":
            other = self.try_with(outcome.made | drops)
            return other if outcome.differs_only_by([self._records[index] for index in drops], other) else None

        drops = {index for index, record in outcome.held.items() if record.rule == "extra"}
        if drops and (other := without(drops)):
            return other
        fields = self._by_field(drops)
        # A key that was handed on is the likeliest to be unread.
        fields.sort(key=lambda indices: _item_at(outcome.reached, self._records[min(indices)].path) is ABSENT)
        for indices in fields[:_MAX_FIELDS_TRIED] if len(fields) > 1 else ():
            outcome = without(indices) or outcome
        return outcome

    def _by_field(self, indices: set[int]) -> list[set[int]]:
        """The conversions in groups, with those of one field in all the items of an array together."""
        fields: dict[Path, set[int]] = {}
        for index in sorted(indices):
            keys = tuple(step for step in self._records[index].path if isinstance(step, str))
            fields.setdefault(keys, set()).add(index)
        return list(fields.values())

    def _meets_validator(self, path: Path) -> bool:
        return any(node.validators for nodes in nodes_at(self._plan.blueprint.root, path) for node in nodes)


class _Outcome:
    """One trial: what it built or why it failed, and the value as it reached the types."""

    def __init__(self, state: _Applied, plan: Plan, build: BuildVerdict) -> None:
        self.value, self.applied, self.held = state
        self.made = set(self.applied)
        self.built: Any = ABSENT
        self.errors: list[Problem] = []  # with pydantic's own codes
        self._root, self._secret_names = plan.blueprint.root, plan.secret_names
        records = list(self.applied.values())
        with on_trial() as self._trial:
            try:
                self.built = build(Verdict(self.value, records))
            except CoercionError as error:
                self.errors = error.problems
        self.crashed = self._trial.crashed or any(each.code == "invalid" for each in self.errors)
        self._mistyped = {
            prefix for each in self.errors if each.code.endswith(_WRONG_TYPE) for prefix in _prefixes(each.path)
        }
        self._raised: dict[Path, list[Exception]] = {}  # several, if the branches of a union each have a validator
        self._unwatched: set[Path] = set()  # the objects whose validators ran unseen
        self._inputs: dict[Path, Any] = {}  # what the first validator at each place was given
        self._scalars: dict[Path, set[Hashable]] = {}
        # A validator is not shown the defaults that were filled in, since its type fills them itself.
        filled = plan.filled_keys(records)
        given = {key: item for key, item in self.value.items() if key not in filled} if filled else self.value
        self.reached = self._follow(given, next(nodes_at(self._root, ())), ())
        # An error whose place was not found may be the refusal of any value.
        if self._trial.unplaced:
            self._raised.setdefault((), []).append(min(self._trial.unplaced.values(), key=is_crash))

    def needed(self) -> set[int]:
        """The held conversions to make before the next trial."""
        held = {index: record for index, record in self.held.items() if record.rule != "extra"}
        counts = Counter(prefix for record in held.values() for prefix in _prefixes(record.path))
        return {index for index, record in held.items() if self._needs(record, counts)}

    def _needs(self, record: Coercion, counts: Counter[Path]) -> bool:
        """`counts` says how many conversions are held at or below each place."""
        reached = _item_at(self.reached, record.path)
        is_unchanged = fingerprint(reached) == fingerprint(record.original)
        # An object differs as soon as a validator has touched one field, but it has still been handed on.
        if not (is_unchanged or kind_of(reached) == kind_of(record.original) == "object"):
            return False
        if raised := self._raised_over(record.path):
            # An error on an object names no field, so convert only if there is one candidate.
            return all(counts[place] == 1 and _asks_for(record, error) for place, error in raised)
        is_seen = is_unchanged and self._is_watched(record.path)
        return record.path in self._mistyped or (is_seen and record.rule not in _LEFT_TO_PYDANTIC)

    def problems(self, last: Run) -> tuple[list[Problem], Exception | None]:
        """Why the call is refused, and the exception behind that. `last` has judged what reached the types."""
        found = [each for each in last.problems if not self.is_validators_own(each.path)]
        stuck = self._left_unconverted(found, last.records)
        others = [each for each in found if each.path not in stuck]
        # A crash has no words of its own in a trial. If nothing else is wrong, the build is left to fail again.
        said = [] if self.crashed or others else self.errors
        problems = {each.path: each if each.code == "missing" else each._replace(code="invalid") for each in said}
        told: set[object] = set(problems)  # the places whose validator's words the model hears already
        cause = None
        for path, problem in stuck.items():
            place, error = self._raised_over(path)[0]
            # A crash is logged when it is worded, so each kind is worded once, however many items it struck.
            source = type(error) if is_crash(error) else place
            if path in problems:
                problem = problems[path]._replace(expected=problem.expected)
            elif _is_about_type(error, _item_at(self.reached, path)):
                cause = cause or (None if self._is_near_secret(place) else error)
            elif source not in told:
                told.add(source)
                reason, cause = refusal_by(error, self._is_near_secret(place))
                problem = wording.rejected(path, problem.received, reason)._replace(expected=problem.expected)
            problems[path] = problem
        return [*others, *problems.values()], cause

    def _left_unconverted(self, found: list[Problem], records: list[Coercion]) -> dict[Path, Problem]:
        """The problem of each mistyped value under a validator that raised.

        It tells the model which type to send. It also keeps another branch of a union from converting the value.
        """
        stuck = {each.path: each for each in found if each.code == "type" and self._raised_over(each.path)}
        for path, each in stuck.items():  # In strict mode the hint would offer the very value that was not converted.
            stuck[path] = each._replace(hint=wording.change_hint(path, each.expected))
        for record in records:
            is_held = record.rule != "extra" and record.rule not in _NEVER_HELD
            is_new = stuck.keys().isdisjoint(_prefixes(record.path))
            if is_held and is_new and self._raised_over(record.path) and not self.is_validators_own(record.path):
                stuck[record.path] = unconverted(record)
        return stuck

    def _is_near_secret(self, place: Path) -> bool:
        """Whether the value at a place is in a secret or holds one, so that a validator's words may quote it."""
        *around, own = nodes_at(self._root, place)
        return any(node.secret for nodes in around for node in nodes) or any(node.holds_secret for node in own)

    def decoded_texts(self) -> tuple[list[Coercion], list[Problem]]:
        """The texts of which a validator made a container or an object, each as a conversion to what it spells.

        With them come the problems of JSON that only `json.loads` takes, such as one key with two values.
        """
        texts, problems = [], []
        for path, text in _texts_replaced(self.value, self.reached, ()):
            try:
                spelled = decode_container(without_fence(text))
            except ReadError as error:
                with suppress(ValueError, RecursionError):
                    if (kind := kind_of(json.loads(text))) in CONTAINER_KINDS:
                        expected = wording.describe_kind(kind, {})
                        problems.append(wording.unreadable(path, expected, error.code, error.reason, error.position))
                continue
            if spelled is not ABSENT:
                is_secret = self._is_near_secret(path) or bool(self._secret_names)
                texts.append(Coercion(path, "text_to_container", text, spelled, is_secret))
        return texts, problems

    def is_like(self, other: "_Outcome") -> bool:
        """Whether the validators came to the same result in another trial."""
        if self._raised.keys() != other._raised.keys():
            return False
        if self._built_as(other):
            return True
        return are_same(self.reached, other.reached) and all(each is not FINISHED for each in _scalars_in(self.reached))

    def _built_as(self, other: "_Outcome") -> bool:
        return self.built is not ABSENT and are_same(self.built, other.built)

    def lost_in(self, decoded: Run, places: set[Path]) -> list[Problem]:
        """The damage and the lost keys in texts that the validators must be given as they are, and so with no mending.

        `decoded` has judged what the texts at these places spell.
        """
        problems = [each for each in decoded.problems if each.code in ("unknown_key", "markup", "escape")]
        unread = []
        for record in decoded.records:
            path = (*record.path[:-1], record.original) if record.rule == "rename" else record.path
            if (reached := _item_at(self.reached, path)) is ABSENT:
                continue
            if record.rule == "extra" and path in decoded.unread_keys and _is_within(path, places):
                unread.append(decoded.unread_keys[path])
            elif record.rule == "rename" or (record.rule in _MOVE_KEYS and are_same(reached, record.original)):
                problems.append(unconverted(record._replace(path=path)))
        return [each for each in problems if _is_within(each.path, places)] + word_faults(unread, decoded.tool)

    def differs_only_by(self, drops: list[Coercion], other: "_Outcome") -> bool:
        """Whether the validators handed on the same in a trial without these keys, and so do not read them."""
        if any(self.fails_over(each.path) or other.fails_over(each.path) for each in drops):
            return False
        objects = (_item_at(self.reached, path) for path in {each.path[:-1] for each in drops})
        handed_on = [each for each in drops if _item_at(self.reached, each.path) is not ABSENT]
        # A validator that gives its own result does not show what it read, so what was built must be the same too.
        is_hidden = any(item is FINISHED for each in objects for item in _scalars_in(each))
        if is_hidden and (len(handed_on) < len(drops) or not self._built_as(other)):
            return False
        return are_same(_replayed(self.reached, handed_on), other.reached)

    def _raised_over(self, path: Path) -> list[tuple[Path, Exception]]:
        """What the validators at or above the path raised, each with its place."""
        return [(prefix, error) for prefix in _prefixes(path) for error in self._raised.get(prefix, ())]

    def _crashes_over(self, path: Path) -> bool:
        return any(is_crash(error) for _, error in self._raised_over(path))

    def fails_over(self, path: Path) -> bool:
        """Whether a validator at or above the path raised, and no other branch of a union took the value."""
        return bool(self.errors and self._raised_over(path)) or self._crashes_over(path)

    def _is_watched(self, path: Path) -> bool:
        return not any(prefix in self._unwatched for prefix in _prefixes(path) if prefix != path)

    def excuses(self, fault: Fault) -> bool:
        """Whether a fault in what reached the types is left to pydantic, or to a validator that has words for it."""
        if self.fails_over(fault.path):
            return fault.code != "type" and not (fault.shape.strict and self._crashes_over(fault.path))
        return self.is_validators_own(fault.path)

    def is_validators_own(self, path: Path) -> bool:
        """Whether a validator made what stands at the path, rather than handing on or moving what was sent."""
        while (item := _item_at(self.reached, path)) is ABSENT:
            path = path[:-1]
        place = next((prefix for prefix in _prefixes(path) if prefix in self._inputs), None)
        if place is None:
            return False
        if kind_of(item) in CONTAINER_KINDS:
            return fingerprint(item) != fingerprint(_item_at(self.value, path))
        if place not in self._scalars:
            self._scalars[place] = set(map(fingerprint, _scalars_in(self._inputs[place])))
        return fingerprint(item) not in self._scalars[place]

    def all_records(self, on_reached: list[Coercion]) -> list[Coercion]:
        """The conversions that were made, and those that pydantic made of what the validators handed on."""
        late = {
            record.path: record
            for record in on_reached
            if record.rule in _LEFT_TO_PYDANTIC
            and not (self._raised_over(record.path) or self.is_validators_own(record.path))
        }
        ordered = self.applied | {index: late.pop(each.path) for index, each in self.held.items() if each.path in late}
        return [*(ordered[index] for index in sorted(ordered)), *late.values()]

    def left_to_pydantic(self, records: list[Coercion]) -> set[int]:
        """The held conversions that pydantic made in our place, of values that were seen to be handed on."""
        paths = {(record.path, record.rule) for record in records if self._is_watched(record.path)}
        return {index for index, record in self.held.items() if (record.path, record.rule) in paths}

    def _follow(self, value: Any, nodes: list[Node], path: Path) -> Any:
        """The value as it reached the types: at each place, what the validators there handed on."""
        if len(path) > MAX_DEPTH:
            raise TooDeep
        for validator in dict.fromkeys(each for node in nodes for each in node.validators):
            sighting = self._trial.take(validator, value)
            if sighting is None:  # It belongs to a branch of a union that pydantic did not try.
                continue
            self._inputs.setdefault(path, value)
            if _is_cut_up(value, sighting.output):
                self._raised.setdefault(path, []).append(TypeError("it cut up a str that spells a list"))
            elif sighting.error is None:
                value = sighting.output
            else:
                self._raised.setdefault(path, []).append(sighting.error)
        if any(node.has_own_init for node in nodes):
            self._unwatched.add(path)
        if type(value) is dict and nodes:
            return {key: self._follow(item, nodes_below(nodes, key), (*path, key)) for key, item in value.items()}
        if type(value) is list and nodes:
            return [self._follow(item, nodes_below(nodes, index), (*path, index)) for index, item in enumerate(value)]
        return value


def _asks_for(record: Coercion, error: Exception) -> bool:
    """Whether an error shows that a validator could not read the value without this conversion."""
    if record.rule in _MOVE_KEYS:
        return isinstance(error, LookupError | TypeError | AttributeError)
    return _is_about_type(error, record.original)


def _is_about_type(error: Exception, value: Any) -> bool:
    """Whether an error is a TypeError or an AttributeError that names the value's type.

    One that does not, such as `TypeError("over the limit")`, may have come after the value was read.
    """
    if type(error) not in (TypeError, AttributeError):
        return False
    words = str(error)
    is_named = type(value).__name__ in re.findall(r"\w+", words)
    return is_named or (isinstance(value, str) and bool(_ABOUT_TEXT.search(words)))


def _is_cut_up(given: Any, output: Any) -> bool:
    """Whether a validator that splits text has made pieces such as `["a"` and `"b"]` of a list in a string."""
    if not (isinstance(given, str) and isinstance(output, list) and len(output) > 1):
        return False
    first, last = output[0], output[-1]
    has_brackets = isinstance(first, str) and isinstance(last, str) and first[:1] + last[-1:] == "[]"
    return has_brackets and spelled_container(given) not in (ABSENT, output)


def _texts_replaced(value: Any, reached: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """Each text that reached the types as something other than a JSON scalar."""
    if isinstance(value, str):
        if kind_of(reached) in ("array", "object", "opaque") and reached is not ABSENT:
            yield path, value
    elif type(value) in (list, dict) and type(reached) is type(value):
        for step, item in value.items() if type(value) is dict else enumerate(value):
            if isinstance(item, str | list | dict):
                yield from _texts_replaced(item, _item_at(reached, (step,)), (*path, step))


def _is_within(path: Path, places: set[Path]) -> bool:
    return not places.isdisjoint(_prefixes(path))


def _prefixes(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(len(path) + 1))


def _item_at(value: Any, path: Path) -> Any:
    for step in path:
        try:
            value = value[step] if kind_of(value) in CONTAINER_KINDS else ABSENT
        except (LookupError, TypeError):
            return ABSENT
    return value


def _scalars_in(value: Any) -> Iterator[Any]:
    if type(value) in (list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from _scalars_in(item)
    else:
        yield value


def _replayed(value: Any, records: list[Coercion]) -> Any:
    """The value with the records applied in order. Each container that changes is copied first."""
    holder = {"value": value}
    copies: dict[int, Any] = {}
    for record in records:
        parent: Any = holder
        *steps, last = ("value", *record.path)
        for step in steps:
            if id(child := parent[step]) not in copies:
                child = parent[step] = dict(child) if kind_of(child) == "object" else list(child)
                copies[id(child)] = child
            parent = child
        if record.rule == "rename":
            entries = [(last if key == record.original else key, item) for key, item in parent.items()]
            parent.clear()
            parent.update(entries)
        elif record.coerced is ABSENT:
            del parent[last]
        else:
            parent[last] = record.coerced
    return holder["value"]
