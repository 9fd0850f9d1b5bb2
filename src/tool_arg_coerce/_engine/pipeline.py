"""A target and its options, compiled into pydantic adapters."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, core_schema

from .._base import wording
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.limits import DEPTH_LIMIT, MAX_TEXT_LENGTH, TEXT_LIMIT, TooDeep
from .._base.records import CoercionWarning, Problem, Verdict
from .._base.results import CoercionResult
from .._base.values import ABSENT, kind_of, plain_copy, with_plain_floats
from .._rules.argument_text import repair_argument_text
from .._rules.literal import ReadError, read_json
from .._schema.nodes import descendants
from .._schema.targets import Blueprint, Purpose
from .plain_json import read_plain_object
from .problems import rule_failure, word_faults
from .quick_pass import quick_pass_for
from .settings import settings_of
from .shapes.arguments import CallObject
from .shapes.base import Assembler
from .shapes.plan import Plan
from .shapes.run import Fault, Faults, RuleFailed, Run
from .warnings import find_refusals, find_warnings


class Pipeline:
    """Checks values against one target, under one set of options.

    Pydantic gives only a yes or a no: its output would reorder keys and turn 5 into 5.0. After a no, the shapes
    give the reasons, and have the last word, since the core schema also says no to some valid values.
    """

    def __init__(self, blueprint: Blueprint, options: Mapping[str, Any], purpose: Purpose, is_hosted: bool) -> None:
        self.blueprint = blueprint
        self.plan = Plan(blueprint, settings_of(options, blueprint.hints), purpose, is_hosted)
        self._root, self._build = self.plan.root, blueprint.build
        self._takes_text = purpose != "value"
        # Converts a copy of the arguments in place, and says whether that made them clean. Compiled when first needed.
        self.quick_pass: Callable[[CoercionResult], bool] = self._compile_quick_pass

    @lazy
    def strict_schema(self) -> CoreSchema:
        """Compiled on first use, since a pipeline without options may be wanted only for its plan."""
        schema = Assembler().schema_for(self._root)
        return self._refusing_warnings(schema) if self.plan.refuses else schema

    @lazy
    def clean_part(self) -> Callable[[Any], Any]:
        return _compile_clean_part(self.strict_schema)

    @lazy
    def is_clean(self) -> Callable[[Any], bool]:
        return _as_test(self.clean_part) if self._takes_text else compile_test(self.strict_schema)

    def check(self, value: Any, tool: str | None, is_clean: bool | None = None, for_host: bool = False) -> Verdict:
        """Convert what the rules allow, and find the problems of the rest. The value itself is never changed.

        A caller that has asked `is_clean` already passes its answer on. `for_host` says that a framework will
        build the value, and may show it for approval first.
        """
        if type(value) is str and self._takes_text and (read := read_plain_object(value)) is not None:
            value, is_clean = read, None
        if is_clean or (is_clean is None and self.is_clean(value)):
            return Verdict(value)
        if type(value) is dict and self.quick_pass(copy := CoercionResult(value)):
            return Verdict(dict(copy), copy._raw_coercions or ())
        return self.check_fully(value, tool, for_host)

    def check_fully(self, value: Any, tool: str | None, for_host: bool = False) -> Verdict:
        """`check` without the clean test and the quick pass, which only ever reach the same verdict sooner."""
        run = Run(value, tool)
        try:
            if self._takes_text and not isinstance(value, dict):
                self._read_arguments(run)
                if run.problems or self.is_clean(run.value):
                    return Verdict(run.value, run.records, run.problems)
            if self._has_validators:
                from .before_validators import check_with_validators

                verdict = check_with_validators(run, self.plan, self._judge, self.build, for_host)
                return _refusing_unread_keys(verdict, run) if run.unread_keys else verdict
            self._judge(run)
        except (TooDeep, RecursionError):
            run.problems = [wording.too_large((), DEPTH_LIMIT)]
        except RuleFailed as failed:
            return rule_failure(run.value, failed.fault)
        return Verdict(run.value, run.records, run.problems)

    def build(self, verdict: Verdict) -> Any:
        """The real types of an accepted verdict. Raises CoercionError if one of them refuses."""
        if verdict.built is not ABSENT:  # The check had to try the user's validators, and they must not run again.
            return verdict.built
        value = with_plain_floats(verdict.value)
        if self._build is None:
            return value
        filled = self.plan.filled_keys(verdict.raw_records) if self.plan.touches_valid_input else ()
        try:
            return self._build(value, filled)
        except (TooDeep, RecursionError):
            raise CoercionError([wording.too_large((), DEPTH_LIMIT)]) from None

    def warnings(self, value: Any, work: float = math.inf) -> list[CoercionWarning]:
        """What looks like a mistake in the value of a verdict, whether or not that was refused."""
        return find_warnings(self._root, value, work)

    def _refusing_warnings(self, schema: CoreSchema) -> CoreSchema:
        """The schema, also saying no to what `refuse` names. Every short cut tests with it, so none can miss these."""
        is_valid = compile_test(schema)

        def validate(value: Any) -> Any:
            if not is_valid(value) or find_refusals(self._root, value):
                raise ValueError
            return value

        return core_schema.no_info_plain_validator_function(validate)

    def _compile_quick_pass(self, result: CoercionResult) -> bool:
        convert = None if self._has_validators else quick_pass_for(self._root)
        self.quick_pass = (
            _as_test(_compile_clean_part(self.strict_schema, convert)) if convert else lambda result: False
        )
        return self.quick_pass(result)

    @lazy
    def _full_pass(self) -> Callable[[Run], bool]:
        def coerce(run: Run) -> Any:
            run.value = self._root.coerce(run.value, (), run)
            return run.value

        return compile_test(core_schema.no_info_before_validator_function(coerce, self.strict_schema))

    @lazy
    def _has_validators(self) -> bool:
        return self._build is not None and any(node.validators for node in descendants(self.blueprint.root))

    def _judge(self, run: Run) -> None:
        """Apply every rule to the run's value, and find the problems of the result."""
        if not self._full_pass(run):
            run.problems = self._problems(run)

    def _problems(self, run: Run) -> list[Problem]:
        faults = Faults()
        self._root.find_faults(run.value, (), run, faults)
        if not faults and not run.waived and not self._root.accepts(run.value, run, 0):
            faults.append(Fault((), "constraint", self._root, run.value, wording.FITS_SCHEMA))
        problems = word_faults(faults, run.tool)
        if run.is_as_sent and (refused := find_refusals(self._root, run.value, run.records)):
            faulty = {problem.path for problem in problems}
            problems += [each.as_problem(index) for index, each in enumerate(refused) if each.path not in faulty]
        return problems

    def _read_arguments(self, run: Run) -> None:
        """Make a dict of whatever form the arguments came in."""
        sent = run.value
        is_repaired = False
        try:
            value = _decode(sent) if isinstance(sent, bytes | bytearray | memoryview) else sent
            if isinstance(value, str):
                text, value = value, read_json(value) if value.strip() else {}
                if not isinstance(value, dict) and not (isinstance(value, list) and value):
                    value, is_repaired = repair_argument_text(text), True
            elif value is None or isinstance(value, Mapping):
                value = plain_copy(value or {})
            elif kind_of(value) == "array" and not value:
                value, is_repaired = {}, True
        except ReadError as error:
            run.problems = [wording.unreadable((), wording.ARGUMENTS, error.code, error.reason, error.position)]
            return
        root, rule, key = self._root, "only_item", None
        if isinstance(value, dict):
            arguments: Any = value
        elif isinstance(root, CallObject) and kind_of(value) == "array" and (key := root.key_for_list(value)):
            rule = "add_wrapper"
            arguments = {key: value} if root.child(key).allows(rule, run) else ABSENT
        else:
            arguments = self._only_object(value, run)
        if arguments is ABSENT:
            run.problems = [wording.not_an_object(value, root.secret, key)]
        elif is_repaired and not root.allows("text_to_container", run):
            run.problems = [wording.inexact_json()]
        else:
            if is_repaired:
                root.record(run, (), "text_to_container", sent, value)
            if arguments is not value:
                root.record(run, (), rule, value, arguments)
            run.value = arguments

    def _only_object(self, value: Any, run: Run) -> Any:
        """The arguments, if they were sent as the only item of a list; else ABSENT."""
        root = self._root
        if not (isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)):
            return ABSENT
        # An open tool takes any object, even a row of a list that was meant for one of its parameters.
        is_foreign = value[0] and not any(map(root.knows, value[0])) and root.accepts(value[0], run, 0)
        return value[0] if root.allows("only_item", run) and not is_foreign else ABSENT


def _refusing_unread_keys(verdict: Verdict, run: Run) -> Verdict:
    """A key that the trials have dropped is one that no validator reads, and that its model would ignore."""
    unread = {each.path for each in verdict.records if each.rule == "extra"} & run.unread_keys.keys()
    if unread:
        faults = [fault for path, fault in run.unread_keys.items() if path in unread]
        verdict.problems = [*verdict.problems, *word_faults(faults, run.tool)]
        verdict.raw_records = [each for each in verdict.records if each.path not in unread]
    return verdict


def _decode(data: bytes | bytearray | memoryview) -> str:
    if len(data) > MAX_TEXT_LENGTH:
        raise ReadError("too_large", TEXT_LIMIT, MAX_TEXT_LENGTH)
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError as error:
        code = "truncated" if error.reason == "unexpected end of data" else "malformed"
        raise ReadError(code, "invalid UTF-8", error.start) from None


def _compile_clean_part(schema: CoreSchema, convert: Callable[[Any], Any] | None = None) -> Callable[[Any], Any]:
    """Gives None for arguments that are not clean, and a shorter dict for those that have an undeclared key.

    To compare the lengths is much quicker than to have pydantic forbid such keys. `convert` is a before-validator.
    """
    if schema["type"] == "typed-dict" and schema["extra_behavior"] == "forbid":
        schema = {**schema, "extra_behavior": "ignore"}
    if convert:
        schema = core_schema.no_info_before_validator_function(convert, schema)
    or_none = core_schema.with_default_schema(schema, default=None, on_error="default")
    validate: Callable[[Any], Any] = _validator(or_none).validate_python
    return validate


def _as_test(clean_part: Callable[[Any], Any]) -> Callable[[Any], bool]:
    return lambda arguments: (part := clean_part(arguments)) is not None and len(part) == len(arguments)


def compile_test(schema: CoreSchema) -> Callable[[Any], bool]:
    """The yes or no of a `TypeAdapter` made from a core schema."""
    test: Callable[[Any], bool] = _validator(schema).isinstance_python
    return test


def _validator(schema: CoreSchema) -> Any:
    class Compiled:
        @classmethod
        def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
            return schema

    return TypeAdapter(Compiled).validator
