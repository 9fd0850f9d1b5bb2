"""Keeping the rules from running ahead of a user's before-validator, which may read a value in its own way.

Where one turns dollars into cents, `"12.00"` must reach it as text, and not as the 12 that a rule would make of it.
So a conversion at or below such a validator is held back, and the real types are built on trial:

1. The validators get the value as it was sent, and the trial shows what each hands on to its type.
2. A held conversion is made where that is the only way forward: the validator could not take the value, or handed it on
   unchanged to a type that cannot. The trial is then repeated.
3. An undeclared key that is to be dropped goes only if one more trial shows that no validator reads it.
4. What reached the types unchanged is judged as if no validator stood there. So strict mode refuses `"false"`, and lax
   mode records it. What a validator made itself is pydantic's to convert.

A trial that succeeds is the build, so the validators run again only for steps 2 and 3.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from .._base.display import Path
from .._base.errors import CoercionError
from .._base.limits import MAX_DEPTH, TooDeep
from .._base.records import Coercion, Problem, Verdict
from .._base.values import ABSENT, CONTAINER_KINDS, are_same, kind_of
from .._python.trials import FINISHED, TRIAL, Trial, fingerprint, is_crash
from .._rules.containers import spelled_container
from .._schema.nodes import Node, nodes_at, nodes_below
from .shapes.plan import Plan
from .shapes.run import Fault, Run

# These guess nothing: the user asked for them, so they come before any validator.
_NEVER_HELD = frozenset({"rename", "defaults"})
# Lax pydantic does the same by itself, so the validator need not be given another value than was sent.
_LEFT_TO_PYDANTIC = frozenset(
    {"text_to_integer", "text_to_number", "text_to_boolean", "boolean_word", "whole_float", "integer_to_text"}
)
# How pydantic's codes end for a value of the wrong type, as opposed to one that breaks a constraint.
_WRONG_TYPE = ("_type", "_parsing", "is_instance_of", "missing")
# Finding out which fields a validator needs converted, or which keys it reads, costs a trial for each.
_MAX_FIELDS_TRIED = 16
_NO_NUMBER = "no number"

Build = Callable[[Verdict], Any]


def check_with_validators(run: Run, plan: Plan, judge: Callable[[Run], None], build: Build, for_host: bool) -> Verdict:
    """The verdict on `run.value`. `judge` applies every rule to a run's value, and finds its problems."""
    sent, earlier, run.records = run.value, run.records, []
    judge(run)
    conversions = _Conversions(sent, run.records, plan, build)
    value, applied, held = conversions.apply(set())
    # A framework may supply a missing argument itself, and then goes on with the others.
    is_refused = any(each.code != "missing" or len(each.path) > 1 for each in run.problems)
    if is_refused or not (held or run.excused or run.untidy):
        return Verdict(value, [*earlier, *applied.values()], run.problems)

    outcome = conversions.drop_unread_keys(conversions.make_needed())
    last = Run(outcome.reached, run.tool)
    last.excuses, last.is_as_sent = outcome.excuses, False
    judge(last)
    records = [*earlier, *outcome.all_records(last.records)]
    problems = [each for each in last.problems if not outcome.is_validators_own(each.path)]
    # After a crash the build is left to fail again, so that its error has the exception as its cause.
    if not problems and not outcome.crashed:
        problems = [each if each.code == "missing" else each._replace(code="invalid") for each in outcome.errors]
    value = outcome.value
    # An approval should see true, and not "true". So what was left to pydantic is converted after all, if one more
    # trial shows that this makes no difference to the validators.
    if for_host and not problems and (left := outcome.left_to_pydantic(records)):
        other = conversions.try_with(outcome.made | left)
        if not other.errors and other.reached == last.value:
            value = other.value
    return Verdict(value, records, problems, ABSENT if outcome.crashed else outcome.built)


class _Applied(NamedTuple):
    """A value with some conversions made. Each conversion goes by its position among the call's records."""

    value: Any
    applied: dict[int, Coercion]
    held: dict[int, Coercion]  # only the outermost, since those within depend on them


class _Conversions:
    """Every conversion that the rules would make to a value. A trial makes some of them, and holds back the rest."""

    def __init__(self, sent: Any, records: list[Coercion], plan: Plan, build: Build) -> None:
        self._sent, self._records, self._plan, self._build = sent, records, plan, build

    def apply(self, made: set[int]) -> _Applied:
        """The value after the conversions in `made`, and those that meet no validator."""
        applied: dict[int, Coercion] = {}
        held: dict[int, Coercion] = {}
        held_paths: set[Path] = set()
        for index, record in enumerate(self._records):
            if not held_paths.isdisjoint(_prefixes(record.path)):
                continue
            if index in made or record.rule in _NEVER_HELD or not self._meets_validator(record.path):
                applied[index] = record
            else:
                held[index] = record
                held_paths.add(record.path)
        return _Applied(_replayed(self._sent, list(applied.values())), applied, held)

    def try_with(self, made: set[int]) -> "_Outcome":
        return _Outcome(self.apply(made), self._plan, self._build)

    def make_needed(self) -> "_Outcome":
        """Steps 1 and 2: the first trial that needs no further conversion."""
        outcome = self.try_with(set())
        for _ in range(MAX_DEPTH):
            needed = self._needed_after(outcome)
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
        for indices in fields if 1 < len(fields) <= _MAX_FIELDS_TRIED else ():
            outcome = without(indices) or outcome
        return outcome

    def _needed_after(self, outcome: "_Outcome") -> set[int]:
        """The held conversions to make before the next trial."""
        needed = {index for index, record in outcome.held.items() if outcome.needs(record)}
        # A validator that fails on an object does not say which field it could not take, and it may read the others
        # in its own way. So each field is tried as it was sent, and stays so if the validator gets by.
        fields = self._by_field({index for index in needed if outcome.error_over(outcome.held[index].path[:-1])})
        if len(fields) > _MAX_FIELDS_TRIED:
            return set()
        for indices in fields if len(fields) > 1 else ():
            other = self.try_with(outcome.made | needed - indices)
            if not any(other.error_over(outcome.held[index].path[:-1]) for index in indices):
                needed -= indices
        return needed - self._refused_amounts(outcome, needed)

    def _refused_amounts(self, outcome: "_Outcome", needed: set[int]) -> set[int]:
        """The numbers in text that a validator has read, and refused for their value.

        One that reads "500" as dollars, and finds that too much, might take 500 as cents. One that takes no text at all
        is told from it by a trial with text that is no number: only that one then says the same.
        """
        numbers = {index for index in needed if self._records[index].rule in ("text_to_integer", "text_to_number")}
        refused = {index for index in numbers if _complaint(outcome, self._records[index])}
        fields = self._by_field(refused)
        if len(fields) > _MAX_FIELDS_TRIED:
            return refused
        read = set[int]()
        for indices in fields:
            state = self.apply(outcome.made | needed - indices)
            as_sent = outcome if indices == needed else _Outcome(state, self._plan, self._build)
            garbled = _replayed(state.value, [self._records[index]._replace(coerced=_NO_NUMBER) for index in indices])
            other = _Outcome(state._replace(value=garbled), self._plan, self._build)
            for index in indices:
                record = self._records[index]
                if _complaint(as_sent, record) != _complaint(other, record):
                    read.add(index)
        return read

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

    def __init__(self, state: _Applied, plan: Plan, build: Build) -> None:
        self.value, self.applied, self.held = state
        self.made = set(self.applied)
        self.built: Any = ABSENT
        self.errors: list[Problem] = []  # with pydantic's own codes
        records = list(self.applied.values())
        self._trial = Trial()
        token = TRIAL.set(self._trial)
        try:
            self.built = build(Verdict(self.value, records))
        except CoercionError as error:
            self.errors = error.problems
        finally:
            TRIAL.reset(token)
        self.crashed = self._trial.crashed or any(each.code == "invalid" for each in self.errors)
        self._mistyped = {
            prefix for each in self.errors if each.code.endswith(_WRONG_TYPE) for prefix in _prefixes(each.path)
        }
        self._raised: dict[Path, Exception] = {}
        self._inputs: dict[Path, Any] = {}  # what the first validator at each place was given
        self._scalars: dict[Path, set[Hashable]] = {}
        # A validator is not shown the defaults that were filled in, since its type fills them itself.
        filled = plan.filled_keys(records)
        given = {key: item for key, item in self.value.items() if key not in filled} if filled else self.value
        self.reached = self._follow(given, next(nodes_at(plan.blueprint.root, ())), ())

    def needs(self, record: Coercion) -> bool:
        """Whether the trial shows that a held conversion has to be made."""
        if record.rule == "extra":
            return False
        error = self.error_over(record.path)
        is_unchanged = fingerprint(_item_at(self.reached, record.path)) == fingerprint(record.original)
        if is_crash(error):
            return True
        if is_unchanged and not error:
            return record.rule not in _LEFT_TO_PYDANTIC or record.path in self._mistyped
        # "500.00" may have been read as an amount, and refused for that. As 500 it would pass, and mean something else.
        if record.rule == "text_to_integer" and record.original != str(record.coerced):
            return False
        return error is not None or record.path in self._mistyped

    def differs_only_by(self, drops: list[Coercion], other: "_Outcome") -> bool:
        """Whether the validators handed on the same in a trial without these keys, and so do not read them."""
        if any(self.error_over(each.path) or other.error_over(each.path) for each in drops):
            return False
        objects = (_item_at(self.reached, path) for path in {each.path[:-1] for each in drops})
        if any(item is FINISHED for each in objects for item in _scalars_in(each)):
            return False  # A validator that gives its own result does not show what it read.
        handed_on = [each for each in drops if _item_at(self.reached, each.path) is not ABSENT]
        return are_same(_replayed(self.reached, handed_on), other.reached)

    def error_over(self, path: Path) -> Exception | None:
        """What a validator at or above the path raised."""
        return next((self._raised[prefix] for prefix in _prefixes(path) if prefix in self._raised), None)

    def excuses(self, fault: Fault) -> bool:
        """Whether a fault in what reached the types is left to pydantic, or to a validator that has words for it."""
        error = self.error_over(fault.path)
        if error is not None:
            return not (fault.shape.strict and is_crash(error))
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
            and not (self.error_over(record.path) or self.is_validators_own(record.path))
        }
        ordered = self.applied | {index: late.pop(each.path) for index, each in self.held.items() if each.path in late}
        return [*(ordered[index] for index in sorted(ordered)), *late.values()]

    def left_to_pydantic(self, records: list[Coercion]) -> set[int]:
        """The held conversions that are recorded all the same."""
        paths = {(record.path, record.rule) for record in records}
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
                self._raised[path] = TypeError("the validator took a container's text for a list of words")
            elif sighting.error is None:
                value = sighting.output
            elif is_crash(sighting.error) or self.errors:  # Otherwise another branch took the value.
                self._raised[path] = sighting.error
        if type(value) is dict and nodes:
            return {key: self._follow(item, nodes_below(nodes, key), (*path, key)) for key, item in value.items()}
        if type(value) is list and nodes:
            return [self._follow(item, nodes_below(nodes, index), (*path, index)) for index, item in enumerate(value)]
        return value


def _complaint(outcome: _Outcome, record: Coercion) -> str | None:
    """What a validator said in refusing the text of a conversion, without any quotation of that text."""
    error = outcome.error_over(record.path)
    if error is None or is_crash(error):
        return None
    return repr(error).replace(_NO_NUMBER, "").replace(record.original, "")


def _is_cut_up(given: Any, output: Any) -> bool:
    """Whether a validator that splits text has made pieces such as `["a"` and `"b"]` of a list in a string."""
    if not (isinstance(given, str) and isinstance(output, list) and len(output) > 1):
        return False
    first, last = output[0], output[-1]
    has_brackets = isinstance(first, str) and isinstance(last, str) and first[:1] + last[-1:] == "[]"
    return has_brackets and spelled_container(given) not in (ABSENT, output)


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
