"""What becomes of one call: it is forwarded as sent, mended or refused."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._base import wording
from ..._base.display import fold_name, nearest, shorten, show
from ..._base.errors import SchemaError
from ..._base.records import Coercion, Hook, Problem
from ..._base.values import ABSENT
from ..._base.wording import dispatch as words
from ..._compiled.boundary import Boundary
from ..._compiled.events import Reporter
from ..._compiled.pipeline import Pipeline
from ..._rules.literal import LiteralReader, ReadError, read_json
from .messages import Message
from .respell import respell
from .spans import Span


@dataclass(slots=True)
class Tool:
    """A listed tool. It is `compiled` on its first call: to a pipeline, or to the reason why there is none."""

    name: str
    schema: Any
    compiled: Pipeline | str | None = None


class Verdict(NamedTuple):
    """`spelling` is the request to forward in place of the one sent, and `feedback` the text of a refusal."""

    spelling: str | None = None
    feedback: str | None = None


_AS_SENT = Verdict()


class Checker:
    def __init__(self, strict: Iterable[str], log: Hook | None, observe: bool, warn: Callable[[str], None]) -> None:
        # Folded, since neither a slip in the option nor a server that ignores case should loosen a tool.
        self._unlisted = {fold_name(name): name for name in strict}
        self._strict = frozenset(self._unlisted)
        self._reporter = Reporter({"on_call": log})
        self.observe = observe
        self.warn = warn

    def check(self, call: Message, name: str, tool: Tool | str) -> Verdict:
        """`tool` is the tool, or the reason why it is not known."""
        is_strict = bool(self._strict) and fold_name(name) in self._strict
        try:
            if problem := _contradiction(call):
                return self._refuse(name, [problem])
            pipeline = tool if isinstance(tool, str) else _compiled(tool, is_strict)
            if not isinstance(pipeline, str):
                return self._coerce(call, name, pipeline, is_strict)
            reason = pipeline
        except Exception as error:  # A fault of ours must not take the connection down, nor quote a value.
            reason = f"the proxy failed with {type(error).__name__}"
        refuses = is_strict and not self.observe
        self.warn(f"{show(name)} was {'refused' if refuses else 'forwarded unchecked'}: {reason}")
        if not is_strict:
            return _AS_SENT
        self._reporter.report(name, (), [words.unchecked(reason)])
        return Verdict(feedback=words.unchecked_feedback(name, reason))

    def note_listed(self, name: str) -> None:
        if self._unlisted:
            self._unlisted.pop(fold_name(name), None)

    def warn_of_unlisted(self, listed: Collection[str]) -> None:
        """Says once which `--strict` names are not tools. Not an error, since a server may add tools later."""
        for name in self._unlisted.values():
            advice = "".join(f"; did you mean {show(close)}?" for close in nearest(name, listed))
            self.warn(f"--strict {show(name)} names no tool that the server lists{advice}")
        self._unlisted.clear()

    def _coerce(self, call: Message, name: str, pipeline: Pipeline, is_strict: bool) -> Verdict:
        span = call.params.get("arguments")
        try:
            sent = {} if span is None or span.opener == "n" else _read(span)
        except ReadError as error:
            return self._refuse(
                name, [wording.unreadable((), wording.ARGUMENTS, error.code, error.reason, error.position)]
            )
        is_object = isinstance(sent, dict)
        if is_object and pipeline.is_clean(sent):
            self._reporter.report(name, ())
            return _AS_SENT
        if is_strict and not is_object:
            return self._refuse(name, [wording.not_an_object(sent, secret=True)])
        run = pipeline.mend(sent, name)
        records = run.records
        if run.problems:
            return self._refuse(name, run.problems, records)
        if not is_object and not any(each.original is sent for each in records):
            # Elsewhere JSON text is a proper form of the arguments. In MCP it is not, so reading it is a change.
            records = [Coercion((), "text_to_container", sent, run.value), *records]
        verdict = _AS_SENT
        if span and records:
            verdict = Verdict(span.within(call.span, respell(span, sent, run.value, {each.path for each in records})))
            self._note(name, "mended", (f"{each.key or 'the arguments'} ({each.rule})" for each in records))
        self._reporter.report(name, records)
        return verdict

    def _refuse(self, name: str, problems: Sequence[Problem], records: Sequence[Coercion] = ()) -> Verdict:
        self._reporter.report(name, records, problems)
        self._note(name, "refused", (f"{each.key or 'the arguments'} ({each.code})" for each in problems))
        return Verdict(feedback=wording.feedback(problems, name))

    def _note(self, name: str, outcome: str, places: Iterable[str]) -> None:
        if self.observe:
            self.warn(f"{show(name)} would be {outcome}: {shorten(', '.join(places), 400)}")


def _compiled(tool: Tool, is_strict: bool) -> Pipeline | str:
    if tool.compiled is None and not isinstance(tool.schema, dict):
        tool.compiled = "the server lists it without a schema"
    if tool.compiled is None:
        definition = {"name": tool.name, "inputSchema": tool.schema}
        try:
            tool.compiled = Boundary(definition, {"strict": is_strict}, "arguments").pipeline
        except SchemaError as error:
            tool.compiled = f"its schema cannot be used ({shorten(str(error), 300)})"
    return tool.compiled


def _read(span: Span) -> Any:
    """Raises ReadError for what a server could read otherwise than we do, such as one key with two values."""
    text = span.raw
    value = read_json(text, len(text))
    return LiteralReader(text).read_value() if value is ABSENT else value


def _contradiction(call: Message) -> Problem | None:
    """Servers differ on which of two names, or two sets of arguments, they take."""
    for fields, keys in ((call.fields, ("method", "params")), (call.params, ("name", "arguments"))):
        for key in keys if fields.has_repeats else ():
            if len({member.raw for member in fields.members if member.key == key}) > 1:
                return words.repeated_member(key)
    return None
