"""The tools that a reply may call: finding the one that it names, and giving a call its types."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._base.records import Coercion, RawCoercion, Verdict
from .._base.spelling import words_of
from .._base.values import ABSENT, UntypedText
from .._base.wording import replies
from .._providers.registry import PROVIDERS
from .._rules.literal import ReadError
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from .budget import LOOKUP, Budget
from .cursor import WrittenCall
from .given import GivenTools, GivenToolSet
from .placeholders import stand_ins

if TYPE_CHECKING:
    from .choosing import Passage

# In these formats every name has a namespace, which is then no mistake of the model's.
_OWN_NAMESPACES = {"kimi_k2": "functions.", **dict.fromkeys(("gemma", "plain_call", "pythonic"), "default_api.")}
_AROUND_NAME = re.compile(r"\A(?:functions|default_api)[.:]|\.call\Z")
_TYPED_SCALARS = frozenset({str, int, float, bool})


class KnownTools:
    """The parser's `tools` argument.

    A ready `ToolSet` is used with its own options. Its owner will check the calls, and gets their names as written.
    """

    def __init__(self, tools: GivenTools, options: Mapping[str, Any]) -> None:
        self.are_given = tools is not None
        self._found: dict[str, Tool | None] = {}
        self._given: GivenToolSet | None = None
        if isinstance(tools, ToolSet):
            self.set: ToolSet = tools
        else:
            self.set = self._given = GivenToolSet(tools, options)

    @property
    def shown_names(self) -> list[str]:
        """The names to offer the model, which are those that a toolbox's definitions have."""
        return self.set.names if self._given else list(map(PROVIDERS["text"].spell, self.set.names))

    def name_for(self, written: str) -> str | None:
        """The name of the tool that a model means, as by `functions.get_tide` or `get_tide.call`."""
        return self.set.meant_by(written) or self.set.meant_by(written.removesuffix(".call"))

    def find(self, written: str) -> Tool | None:
        if written not in self._found:
            name = self.name_for(written)
            if name is None:
                return None
            self._found[written] = self.set.find(name)
        return self._found[written]

    def named(self, written: str) -> Tool | None:
        """The tool that is named in full. Only that is a sign of a call: `log` is a word, even beside `git__log`."""
        return self.set.find(written) or self.set.find(_AROUND_NAME.sub("", written))

    def is_code(self, call: WrittenCall, passage: "Passage") -> bool:
        """`log(10)` is as likely to be a formula, and to take it for a call to `git__log` would be a second guess."""
        if passage.is_marked or not passage.may_be_sample or self.named(call.name):
            return False
        return passage.is_fenced or len(words_of(call.name)) == 1

    def is_strict(self, written: str) -> bool:
        tool = self.find(written)
        return tool.is_strict if tool else self.set.is_strict(written)

    def typed(self, call: WrittenCall, passage: "Passage", coerce: bool, budget: Budget) -> dict[str, Any] | None:
        """The call as `{"name": ..., "args": ...}`, or None if it names no tool.

        Its arguments are plain JSON: real types are built only when it is dispatched.
        """
        if not self.are_given:
            arguments = call.sole_object if call.positional else call.arguments
            if arguments is None:
                raise ReadError("malformed", replies.UNNAMED_ARGUMENT, call.position)
            _refuse_stand_ins(arguments, None, passage.is_marked, call.position, budget)
            return {"name": call.name.removeprefix("functions."), "args": _as_written(arguments)}
        written = call.name if self.set.name_for(call.name) else _without_syntax(call.name, passage.formats)
        name, records = self.set.resolve(written)
        tool = self.set.find(name) if name else None
        if name is None or tool is None or self.is_code(call, passage):
            return None
        if call.guess and tool.is_strict:
            raise ReadError("malformed", call.guess, call.position)
        sent = _named_arguments(call, tool)
        _refuse_stand_ins(sent, tool, passage.is_marked, call.position, budget)
        if not _TYPED_SCALARS.issuperset(map(type, sent.values())):
            sent = tool.text_reader.read_untyped(sent)
        if self._given is None:
            return {"name": written, "args": sent}
        verdict = _coerced(sent, tool, budget) if coerce else Verdict(sent)
        if records or (coerce and (tool.reporter.hooks or verdict.raw_records)):
            made = [*map(Coercion._make, records), *verdict.records]
            tool.reporter.report(name, made, verdict.problems, tool.warnings_for_hooks(verdict))
            if made:
                self._given.tell_own_hooks(name, tool, made, ())
        return {"name": name, "args": verdict.value}


def _without_syntax(written: str, formats: set[str]) -> str:
    for each in formats & _OWN_NAMESPACES.keys():
        written = written.removeprefix(_OWN_NAMESPACES[each])
    return written.removesuffix(".call")


def _coerced(sent: dict[str, Any], tool: Tool, budget: Budget) -> Verdict:
    if not tool.is_clean(sent):
        budget.spend_on_check(sent)
    elif not tool.reporter.hooks:
        return Verdict(sent)
    verdict = tool.check(sent)
    return Verdict(*_without_failures(sent, verdict), verdict.problems) if verdict.problems else verdict


def _refuse_stand_ins(sent: dict[str, Any], tool: Tool | None, is_marked: bool, position: int, budget: Budget) -> None:
    """Refuse variables and placeholders. For an enum a word is spared: it is a member, or is refused at dispatch."""
    for path, word in stand_ins(sent, reads_strings=not is_marked):
        budget.spend(LOOKUP * len(path))
        if tool is None or not tool.text_reader.is_enum_word(word, path):
            raise ReadError("malformed", replies.STAND_IN, position)


def _as_written(value: Any) -> Any:
    """With no tool to give it a type, untyped text is what its tag says that it holds, or else a string."""
    if isinstance(value, UntypedText):
        return str(value) if value.hint is ABSENT else value.hint
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    return [_as_written(item) for item in value] if isinstance(value, list) else value


def _named_arguments(call: WrittenCall, tool: Tool) -> dict[str, Any]:
    """The arguments by name. Positional ones follow the declared order."""
    if not call.positional:
        return call.arguments
    names, sole = tool.parameters, call.sole_object
    if sole is not None:
        # `f({...})` holds all the arguments, unless it fits the first parameter and has keys that are no parameters.
        is_first_argument = (
            names and tool.text_reader.takes_object(names[0]) and not (sole and all(map(tool.declares, sole)))
        )
        if not is_first_argument:
            return sole
    if len(call.positional) > len(names):
        raise ReadError("malformed", replies.UNNAMED_ARGUMENT, call.position)
    named = dict(zip(names, call.positional, strict=False))
    if named.keys() & call.arguments.keys():
        raise ReadError("malformed", replies.REPEATED_ARGUMENT, call.position)
    return named | call.arguments


def _without_failures(sent: dict[str, Any], verdict: Verdict) -> tuple[dict[str, Any], Sequence[RawCoercion]]:
    """The arguments and records, with each argument that could not be typed put back as it was sent."""
    if any(problem.code == "too_large" and not problem.path for problem in verdict.problems):
        return sent, []
    if any(not record.path for record in verdict.records):
        return verdict.value, verdict.records
    failed = {
        each.path[0] for each in verdict.problems if each.path and each.code in ("type", "ambiguous")
    } & sent.keys()
    arguments = {key: sent[key] if key in failed else value for key, value in verdict.value.items()}
    return arguments, [record for record in verdict.records if record.path[0] not in failed]
