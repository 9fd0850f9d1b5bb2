"""What the library would do with one call."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base import wording
from ..._base.display import show
from ..._base.errors import SchemaError
from ..._base.records import Coercion, Problem
from ..._base.wording import dispatch as words
from ..._compiled.boundary import Boundary
from ..._compiled.options import check_options, unknown_name
from ..._text.errors import ParseError
from ..._toolbox.providers import portable_name
from ..._toolbox.wire import ToolCall
from ..console import CommandError


class Verdict(NamedTuple):
    tool: str | None
    id: Any
    arguments: Any  # None if refused
    coercions: Sequence[Coercion] = ()
    problems: Sequence[Problem] = ()
    parse_error: ParseError | None = None

    @property
    def outcome(self) -> str:
        return "refused" if self.problems else "converted" if self.coercions else "clean"

    def feedback(self) -> str:
        return self.parse_error.feedback() if self.parse_error else wording.feedback(self.problems, self.tool)


class Replayer:
    def __init__(self, schemas: Mapping[str, Any], strict: Collection[str], options: Mapping[str, Any]) -> None:
        self.schemas = {name: schema for name, schema in schemas.items() if schema is not None}
        self._unchecked = schemas.keys() - self.schemas.keys()
        # A toolbox advertises `a.b` as `a_b` to providers that forbid the dot.
        self._names = {portable_name(name): name for name in self.schemas} | {name: name for name in self.schemas}
        try:
            check_options(options)
        except ValueError as error:
            raise CommandError(str(error)) from None
        for name in set(strict) - self.schemas.keys():
            raise CommandError(f"--strict: {unknown_name('tool', name, self.schemas)}")
        self._pipelines = {}
        for name, schema in self.schemas.items():
            try:
                target = {"name": name, "parameters": schema}
                self._pipelines[name] = Boundary(target, {**options, "strict": name in strict}, "arguments").pipeline
            except SchemaError as error:
                raise CommandError(f"the tool {show(name)} cannot be used: {error}") from None

    def replay(self, call: ToolCall | ParseError) -> Verdict | None:
        """None for a call to one of the provider's own tools."""
        if isinstance(call, ParseError):
            if call.code != "unknown_tool":
                return Verdict(None, None, None, (), [words.unreadable_reply(call.code)], call)
            call = ToolCall("text", call._name or "", None)
        if call.name in self._unchecked:
            return None
        name = self._names.get(call.name)
        if name is None or call.is_cut:
            problem = words.cut_call() if call.is_cut else words.unknown_tool(call.name, list(self.schemas))
            return Verdict(name or call.name or None, call.id, None, (), [problem])
        pipeline = self._pipelines[name]
        if pipeline.is_clean(call.arguments):
            return Verdict(name, call.id, call.arguments)
        run = pipeline.mend(call.arguments, name)
        return Verdict(name, call.id, None if run.problems else run.value, run.records, run.problems)
