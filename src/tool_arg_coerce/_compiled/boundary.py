"""What every entry point does with a pipeline: coerce, build, report and raise."""

from collections.abc import Mapping
from typing import Any, NoReturn

from .._base.errors import CoercionError
from .._base.records import Coercion, Problem
from .._base.results import CoercionResult
from .._tree.blueprint import Purpose
from .cache import compile_cached
from .events import DEBUG, Reporter
from .options import REPORTING_OPTIONS, check_options, merge_options, options_of


class Boundary:
    """A pipeline with a name and hooks. It does not keep its target alive."""

    __slots__ = ("_builds", "entry", "inspect", "is_clean", "is_passive", "name", "pipeline", "reporter")

    def __init__(self, target: Any, options: Mapping[str, Any], purpose: Purpose, builds: bool = True) -> None:
        reporting = {key: options[key] for key in REPORTING_OPTIONS if key in options}
        shaping: Mapping[str, Any] = {key: value for key, value in options.items() if key not in reporting}
        if own := options_of(target):
            # A `@coerced` function reports its own calls, but keeps its strictness and its name wherever it is used.
            check_options(shaping)
            shaping = merge_options({key: value for key, value in own.items() if key not in REPORTING_OPTIONS}, shaping)
        if reporting:
            check_options(reporting)
        self.entry = compile_cached(target, shaping, purpose)
        self.pipeline = self.entry.pipeline
        self.name: str | None = reporting.get("name") or (own and own.get("name")) or self.pipeline.blueprint.name
        self._builds = builds
        self.reporter = Reporter(reporting)
        self.is_clean = self.pipeline.is_clean
        self.is_passive = not self.reporter.hooks and self.pipeline.blueprint.build is None  # for a clean value
        self.inspect = self.pipeline.warnings

    def coerce(self, value: Any, is_clean: bool) -> tuple[Any, Any, list[Coercion]]:
        """The value with its real types, the same as plain JSON, and the records. Raises CoercionError."""
        if is_clean:
            return self._finish(value, []), value, []
        run = self.pipeline.mend(value, self.name)
        if run.problems:
            self._refuse(run.problems, run.records, None)
        return self._finish(run.value, run.records), run.value, run.records

    def coerce_arguments(self, args: Any, is_clean: bool) -> CoercionResult:
        """The same for a call's arguments, where it pays to try the quick repair first."""
        if not is_clean and type(args) is dict and self.pipeline.respell_and_check(result := CoercionResult(args)):
            result._inspect = self.inspect
            is_logging = self.reporter.is_logging
            if self.is_passive and not is_logging(DEBUG):
                return result
            unbuilt, records = dict(result), result.coercions
            built = self._finish(unbuilt, records)
        else:
            built, unbuilt, records = self.coerce(args, is_clean)
        result = CoercionResult(built)
        result._coercions, result._raw_coercions = records, None
        result._inspect = self.inspect
        if built is not unbuilt:
            result._unbuilt = unbuilt
        return result

    def _finish(self, value: Any, records: list[Coercion]) -> Any:
        try:
            built = self.pipeline.build(value, records) if self._builds else value
        except CoercionError as error:
            self._refuse(error.problems, records, error.__cause__)
        self.reporter.report(self.name, records)
        return built

    def _refuse(self, problems: list[Problem], records: list[Coercion], cause: BaseException | None) -> NoReturn:
        self.reporter.report(self.name, records, problems)
        raise CoercionError(problems, self.name) from cause
