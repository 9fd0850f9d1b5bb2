"""What becomes of one call: it is forwarded as sent, converted or refused."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import fold_name, nearest, shorten, show
from .._base.errors import SchemaError
from .._base.records import Coercion, CoercionWarning, Problem
from .._base.spans import Span
from .._base.spelling import nearly_names_tool
from .._base.values import ABSENT
from .._base.wording import dispatch as words
from .._events import Reporter, observed
from .._options import Options
from .._providers.mcp_calls import header_problems
from .._rules.literal import LiteralReader, ReadError, read_json
from .._tool.names import name_record
from .._tool.tool import Tool
from .messages import Message


class Decision(NamedTuple):
    """`outgoing` is the request to forward in place of the one sent, and `feedback` the text of a refusal."""

    outgoing: str | None = None
    feedback: str | None = None


_AS_SENT = Decision()
_MAX_NAME = 256
_nearly_names = lru_cache(maxsize=1024)(nearly_names_tool)  # asked on every call


class Policy:
    """`strict` names the strict tools, `options` are for all, and with `observe` a decision is only reported."""

    def __init__(self, strict: Iterable[str], options: Options, observe: bool, warn: Callable[[str], None]) -> None:
        # Case, `-` and `_` are ignored, so that neither a typo nor a case-blind server makes a strict tool lax.
        self._unlisted = {fold_name(name): name for name in strict}
        self._strict = frozenset(self._unlisted)
        self._has_warned = False
        self._reporter = Reporter(options)
        self._options = options
        self.observe = observe
        self.warn = warn

    def compile(self, name: str, schema: Any, annotations: Any) -> Tool | str:
        """A listed tool, or the reason why its calls cannot be checked."""
        if not isinstance(schema, dict):
            return "the server lists it without a schema"
        definition = {"name": name, "inputSchema": schema}
        if isinstance(annotations, dict):
            definition["annotations"] = annotations
        try:
            return Tool(definition, {**self._options, "strict": self.is_strict(name)})
        except SchemaError as error:
            return f"its schema cannot be used ({shorten(str(error), 300)})"
        except Exception as error:
            return _own_fault(error)

    def decide(self, call: Message, name: str, tool: Tool | str) -> Decision:
        """`tool` is the tool, or the reason why its calls cannot be checked."""
        if mistake := self.mistake_for(name):
            self.warn(f"{show(name)} {'would be' if self.observe else 'was'} refused: {mistake}")
            problems = [words.misconfigured(mistake)]
            self._reporter.report(name, (), problems)
            return Decision(feedback=words.final_refusal(problems, name))
        try:
            if problem := _contradiction(call):
                return self._refuse(name, [problem])
            if isinstance(tool, Tool):
                return self._coerce(call, name, tool)
            reason = tool
        except Exception as error:
            reason = _own_fault(error)
        is_strict = self.is_strict(name)
        refuses = is_strict and not self.observe
        self.warn(f"{show(name)} was {'refused' if refuses else 'forwarded unchecked'}: {reason}")
        if not is_strict:
            return _AS_SENT
        self._reporter.report(name, (), [words.unchecked(reason)])
        return Decision(feedback=words.unchecked_feedback(name, reason))

    def mistake_for(self, name: str) -> str | None:
        """What to say if a `--strict` name that the server has never listed may have been meant for this tool."""
        if self._unlisted and not self.is_strict(name):
            for written in self._unlisted.values():
                if _nearly_names(written, name[:_MAX_NAME]):
                    return f"--strict {show(written)} names no tool that the server lists; did you mean {show(name)}?"
        return None

    def note_listed(self, name: str) -> None:
        if self._unlisted:
            self._unlisted.pop(fold_name(name), None)

    def warn_of_unlisted(self, listed: Collection[str]) -> None:
        """Says once which `--strict` names are not tools. Not an error, since a server may add tools later."""
        for name in () if self._has_warned else self._unlisted.values():
            advice = "".join(f"; did you mean {show(close)}?" for close in nearest(name, listed))
            self.warn(f"--strict {show(name)} names no tool that the server lists{advice}")
        self._has_warned = True

    def is_strict(self, name: str) -> bool:
        return fold_name(name) in self._strict

    def _coerce(self, call: Message, written: str, tool: Tool) -> Decision:
        name = tool.name or written
        renamed = [] if name == written else [Coercion(*name_record(written, name))]
        call = call.renamed(name) if renamed else call
        span = call.params.get("arguments")
        try:
            sent = {} if span is None or span.opener == "n" else _read(span)
        except ReadError as error:
            problem = wording.unreadable((), wording.ARGUMENTS, error.code, error.reason, error.position)
            return self._refuse(name, [problem], renamed)
        is_object = isinstance(sent, dict)
        if not is_object and self.is_strict(name):
            return self._refuse(name, [wording.not_an_object(sent, secret=True)])
        verdict = tool.check(sent)
        records, warnings = verdict.records, tool.warnings_for_hooks(verdict)
        if verdict.problems:
            return self._refuse(name, verdict.problems, renamed + records, warnings)
        if not is_object and not any(record.original is sent for record in records):
            # Elsewhere JSON text is a proper form of the arguments. In MCP it is not, so reading it is a change.
            is_secret = any(node.holds_secret for node in tool.top.nodes)
            records.insert(0, Coercion((), "text_to_container", sent, verdict.value, is_secret))
        # Headers exist from MCP 2026-07-28 on. Stdio has none, but a gateway from HTTP may stand in front of the proxy.
        if (
            records
            and call.envelope() is not None
            and (problems := header_problems(tool.shared_schema, sent, verdict.value))
        ):
            return self._refuse(name, problems, renamed + records, warnings)
        outgoing = call.with_arguments(sent, verdict.value) if records else call.span.raw if renamed else None
        records = renamed + records
        # A retry is converted as its first round was, since a server may tie its state to the arguments that it got.
        if not call.is_retry():
            self._report(name, records, (), warnings)
        return Decision(outgoing)

    def _refuse(
        self,
        name: str,
        problems: Sequence[Problem],
        records: Sequence[Coercion] = (),
        warnings: Sequence[CoercionWarning] = (),
    ) -> Decision:
        self._report(name, records, problems, warnings)
        return Decision(feedback=wording.feedback(problems, name))

    def _report(
        self, name: str, records: Sequence[Coercion], problems: Sequence[Problem], warnings: Sequence[CoercionWarning]
    ) -> None:
        self._reporter.report(name, records, problems, warnings)
        if self.observe and (note := observed(name, records, problems)):
            self.warn(note)


def _own_fault(error: Exception) -> str:
    """A fault of the proxy's must not take the connection down. Its message is left out, as it may quote a value."""
    return f"the proxy failed with {type(error).__name__}"


def _read(span: Span) -> Any:
    """Raises ReadError for what a server could read otherwise than we do, such as one key with two values."""
    text = span.raw
    value = read_json(text, len(text))
    return LiteralReader(text).read_value() if value is ABSENT else value


def _contradiction(call: Message) -> Problem | None:
    """The problem of a request that repeats `name`, `arguments` or the like. Servers differ on which they take."""
    for fields, keys in ((call.fields, ("method", "params")), (call.params, ("name", "arguments"))):
        for key in keys if fields.has_repeats else ():
            if len({member.raw for member in fields.members if member.key == key}) > 1:
                return words.repeated_member(key)
    return None
