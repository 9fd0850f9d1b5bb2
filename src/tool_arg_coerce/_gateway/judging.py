"""What is to become of one reply: it goes on as it is, it is mended, or the model is asked again."""

import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._base.display import show
from .._base.records import Problem
from .._base.spans import read_document, rewrite
from .._base.values import to_json
from .._base.wording import dispatch as words
from .._calls.check import Check
from .._calls.reply import ModelReply
from .._events import observed
from .._providers.base import Provider, ToolCall
from .._providers.registry import PROVIDERS
from .._providers.results import Result
from .._providers.transcript import Transcribed
from .._providers.wire import Json, decoded, field
from .._text.errors import ParseError
from .offer import Offer, OfferedTools
from .settings import Settings

# The keys of a reply's message that servers want back. Some reject others that they have sent themselves.
_SENT_BACK = re.compile(r"^(?:role|content|tool_calls|extra_content)$|reasoning|thinking|signature")


class Call(NamedTuple):
    """A call as the client is to get it."""

    id: Any
    name: str
    arguments: str | None  # as JSON text; None if its input is free text, and stays as it is


class Judgement(NamedTuple):
    calls: Sequence[Call] = ()  # none if any was refused
    is_answer: bool = False  # it has text and no call
    are_in_text: bool = False
    calls_length: int = 0  # of the end of the text, from where its calls begin
    after: str = ""  # the text to put in their place
    refusal: str = ""  # why the calls were refused, for a person
    feedback: Sequence[Json] = ()  # the messages with which to ask again; none if that would not help
    warnings: Sequence[str] = ()
    observations: Sequence[str] = ()


def judge(response: Json, provider_name: str, offer: Offer, settings: Settings) -> Judgement:
    provider = PROVIDERS[provider_name]
    tools = OfferedTools(offer, settings, offer.model or response.get("model"))
    reply = ModelReply(response, tools, "evident" if offer.reads_text else "none")
    if not (sent := reply.calls_to_answer()):
        return Judgement(is_answer=bool(reply.text.strip()))
    are_native = bool(reply.calls) and not reply.reading
    checks = [_Check(call, tools, offer, len(sent)) for call in _with_ids(sent)]
    refused = [each for each in checks if each.verdict.problems]
    passed = [] if refused else [each.for_client() for each in checks]
    calls_length, after = _calls_in_text(reply, keeps_rest=not refused)
    is_final = reply.ending in ("blocked", "failed", "pending") or any(each.is_final for each in refused)
    return Judgement(
        passed,
        are_in_text=reply.reading is not None,
        calls_length=calls_length,
        after=after,
        refusal="\n".join(dict.fromkeys(each.reasons() for each in refused)),
        feedback=_feedback(provider, response, checks, are_native) if refused and not is_final else [],
        warnings=tools.warnings,
        observations=[note for each in checks if settings.observe and (note := each.observed())],
    )


class _Check(Check):
    """A `Check` that runs when it is made, and also holds the call to the request's `tool_choice`."""

    tools: OfferedTools

    def __init__(self, call: ToolCall, tools: OfferedTools, offer: Offer, count: int) -> None:
        self.sent = call
        self._is_free_text = call.name in offer.free_text and isinstance(field(call.source, "input"), str)
        if self._is_free_text:
            call = call._replace(arguments={})
        elif isinstance(read := decoded(call.arguments), dict):  # so that `rewrite` can tell what was left alone
            call = call._replace(arguments=read)
        if call.meant and offer.has_toolset and not tools.is_strict(call.name):  # Its members are not listed.
            tools.admit(call.meant)
        super().__init__(call, tools)
        self.is_final = False
        if self.tool and not call.problem:
            self.call = call._replace(problem=self._objection(offer, count))
        self.check()

    def _objection(self, offer: Offer, count: int) -> Problem | None:
        name, is_text = str(self.name), self.call.provider == "text"
        reason = self.tools.unchecked.get(name)
        if reason and self.tools.is_strict(name):
            self.is_final = True
            return words.unchecked(reason)
        # A server enforces `tool_choice` only on the calls that it has read, and not on one that we make or rename.
        if (is_text and reason) or ((is_text or self._name_records) and name not in offer.chosen):
            return words.not_chosen()
        if is_text and offer.is_single and count > 1:
            return words.several_calls()
        if reason:
            self.tools.warnings.append(f"calls to {show(name)} go on unchecked: {reason}")
        return None

    def for_client(self) -> Call:
        call, value = self.call, self.verdict.value
        name = call.name if call.meant else str(self.name)
        if self._is_free_text:
            return Call(call.id, name, None)
        if not isinstance(self.sent.arguments, str) or self.sent.arguments is call.arguments:
            return Call(call.id, name, to_json(value))
        span = read_document(self.sent.arguments)[0] if self.verdict.raw_records else None
        return Call(call.id, name, rewrite(span, call.arguments, value) if span else self.sent.arguments)

    def reasons(self) -> str:
        error = self.refusal
        return (
            f"No call was run. {error}" if isinstance(error, ParseError) else words.not_run(self.name, error.problems)
        )

    def observed(self) -> str | None:
        return observed(self.name, self.verdict.records, self.verdict.problems)


def _with_ids(calls: list[ToolCall]) -> Iterator[ToolCall]:
    """Each with an id of its own. A new one has nine letters and digits, as Mistral demands."""
    seen = set()
    for call in calls:
        is_usable = isinstance(call.id, str) and call.id and call.id not in seen
        call = call if is_usable else call._replace(id=f"c{secrets.token_hex(4)}")
        seen.add(call.id)
        yield call


def _calls_in_text(reply: ModelReply, keeps_rest: bool) -> tuple[int, str]:
    """What follows a refused call is dropped with it: it may be the rest of the call, or claim that it has run."""
    if reply.reading is None:
        return 0, ""
    before, rest, after = reply.reading.around_calls()
    after = after if keeps_rest else ""
    if not before.strip():
        return len(before) + len(rest), after
    return len(rest), f"\n{after}" if after and not before[-1].isspace() else after


def _feedback(provider: Provider, response: Json, checks: list[_Check], are_native: bool) -> list[Json]:
    """The reply, and an answer to each of its calls."""
    transcribed = Transcribed(provider, response, [each.sent for each in checks if are_native], "")
    entries = transcribed.entries([each.called for each in checks], [each.verdict for each in checks])
    entries = [{key: each for key, each in entry.items() if _SENT_BACK.search(key)} for entry in entries]
    entries = entries or [
        provider.text_message("assistant", words.EMPTY_REPLY)
    ]  # Some servers demand that turns alternate.
    texts = [
        each.refusal.feedback() if each.verdict.problems else words.beside_refused_call(each.called) for each in checks
    ]
    results = [Result(text, is_error=True).encodable() for text in texts]
    if not are_native:  # No call has an id that a result could bear.
        return [*entries, provider.text_message("user", "\n\n".join(each.text for each in results))]
    return entries + provider.result_messages(list(map(provider.result, transcribed.calls, results)))
