"""A target and its options, compiled into pydantic adapters."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, core_schema

from .._base import wording
from .._base.errors import CoercionError
from .._base.limits import DEPTH_LIMIT, MAX_TEXT_LENGTH, TEXT_LIMIT, TooDeep
from .._base.records import Coercion, CoercionWarning, Problem
from .._base.results import CoercionResult
from .._base.values import ABSENT, kind_of, plain_copy
from .._rules.argument_text import repair_argument_text
from .._rules.literal import ReadError, read_json
from .._tree.blueprint import Blueprint, Purpose
from .options import Settings
from .problems import word_faults
from .respelling import respeller
from .shapes.base import Gate
from .shapes.plan import Plan
from .shapes.run import Fault, Faults, Run


class Pipeline:
    """`is_clean` asks the strict core schema. `mend` runs the before-validators in front of that same schema.

    Pydantic gives only a yes or a no: its output would reorder keys and turn 5 into 5.0. After a no, the shapes
    give the reasons, and have the last word, since the core schema also says no to some valid values.
    """

    def __init__(self, blueprint: Blueprint, settings: Settings, purpose: Purpose) -> None:
        self.blueprint = blueprint
        self.plan = Plan(blueprint, settings, purpose)
        self._root = self.plan.root
        self._takes_text = purpose != "value"
        self.strict_schema = Gate().schema_for(self._root)
        self.is_clean = compile_test(self.strict_schema)
        # Each of these is compiled when a call first needs it.
        self.respell_and_check: Callable[[CoercionResult], bool] = self._compile_respelling
        self._mend_and_check: Callable[[Run], bool] = self._compile_mending

    def mend(self, value: Any, tool: str | None) -> Run:
        """Coerce a value that `is_clean` turned down. The run has `problems` if it is refused."""
        run = Run(value, tool)
        try:
            if self._takes_text and not isinstance(value, dict):
                self._read_arguments(run)
                if run.problems or self.is_clean(run.value):
                    return run
            if not self._mend_and_check(run):
                run.problems = self._problems(run)
        except (TooDeep, RecursionError):
            run.problems = [wording.too_large((), DEPTH_LIMIT)]
        return run

    def build(self, value: Any, records: list[Coercion]) -> Any:
        """The real types of a valid value. Raises CoercionError if one of them refuses."""
        build = self.blueprint.build
        if build is None:
            return value
        filled = [each.path[0] for each in records if each.rule == "defaults"] if self.plan.fills_real_defaults else ()
        try:
            return build(value, filled)  # type: ignore[arg-type]
        except (TooDeep, RecursionError):
            raise CoercionError([wording.too_large((), DEPTH_LIMIT)]) from None

    def warnings(self, value: Any) -> list[CoercionWarning]:
        try:
            return list(self._root.warnings(value, (), Run(tool=self.blueprint.name)))
        except (TooDeep, RecursionError):
            return []

    def _before(self, validator: Callable[[Any], Any]) -> Callable[[Any], bool]:
        return compile_test(core_schema.no_info_before_validator_function(validator, self.strict_schema))

    def _compile_mending(self, run: Run) -> bool:
        def mend(run: Run) -> Any:
            run.value = self._root.mend(run.value, (), run)
            return run.value

        self._mend_and_check = self._before(mend)
        return self._mend_and_check(run)

    def _compile_respelling(self, result: CoercionResult) -> bool:
        respell = respeller(self._root)
        self.respell_and_check = self._before(respell) if respell else lambda result: False
        return self.respell_and_check(result)

    def _problems(self, run: Run) -> list[Problem]:
        faults = Faults()
        self._root.check(run.value, (), run, faults)
        if not faults and not run.waived and not self._root.accepts(run.value, run, 0):
            faults.append(Fault((), "constraint", self._root, run.value, wording.FITS_SCHEMA))
        return word_faults(faults, run.tool)

    def _read_arguments(self, run: Run) -> None:
        """Make a dict of whatever form the arguments came in."""
        sent = run.value
        may_repair = self._root.allows("text_to_container", run)
        repaired: Any = ABSENT
        try:
            value = _decode(sent) if isinstance(sent, bytes | bytearray | memoryview) else sent
            if isinstance(value, str):
                text, value = value, read_json(value) if value.strip() else {}
                if not isinstance(value, dict):
                    repaired = value = repair_argument_text(text)
            elif value is None or isinstance(value, Mapping):
                value = plain_copy(value or {})
            elif kind_of(value) == "array" and not value:
                repaired = value = {}
        except ReadError as error:
            run.problems = [wording.unreadable((), wording.ARGUMENTS, error.code, error.reason, error.position)]
            return
        if not isinstance(value, dict):
            run.problems = [wording.not_an_object(value, self._root.secret)]
        elif repaired is ABSENT:
            run.value = value
        elif may_repair:
            self._root.record(run, (), "text_to_container", sent, value)
            run.value = value
        else:
            run.problems = [wording.inexact_json()]


def _decode(data: bytes | bytearray | memoryview) -> str:
    if len(data) > MAX_TEXT_LENGTH:
        raise ReadError("too_large", TEXT_LIMIT, MAX_TEXT_LENGTH)
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError as error:
        code = "truncated" if error.reason == "unexpected end of data" else "malformed"
        raise ReadError(code, "invalid UTF-8", error.start) from None


def compile_test(schema: CoreSchema) -> Callable[[Any], bool]:
    """The yes or no of a `TypeAdapter` made from a core schema."""

    class Compiled:
        @classmethod
        def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
            return schema

    return TypeAdapter(Compiled).validator.isinstance_python
