"""The tools that a reply may call: finding the one that it names, and giving a call its types."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from .._api import Coercer
from .._base.display import show
from .._base.errors import SchemaError
from .._base.records import Coercion, Verdict
from .._base.values import ABSENT, UntypedText
from .._base.wording import replies
from .._events import Reporter
from .._options import hooks_of, merge_options
from .._python.callables import name_of, unwrap
from .._rules.literal import ReadError
from .._schema.targets import read_definition, without_sdk_class
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from .budget import LOOKUP, Budget
from .cursor import WrittenCall
from .placeholders import stand_ins

GivenTools = Mapping[str, Any] | Iterable[Any] | None

_TYPED_SCALARS = frozenset({str, int, float, bool})


class KnownTools:
    """The parser's `tools` argument as a `ToolSet`, in which a tool is compiled only once a reply names it.

    A ready `ToolSet` or `Tool` is used as it is, with its own options.
    """

    def __init__(self, tools: GivenTools, options: Mapping[str, Any]) -> None:
        self.are_given = tools is not None
        self._found: dict[str, Tool | None] = {}
        self._own_options: dict[str, Mapping[str, Any]] = {}
        if isinstance(tools, ToolSet):
            self.set: ToolSet = tools
            return
        self.set = ToolSet({**options, "name": None} if "name" in options else options)
        if tools is not None:
            targets: dict[str, Any] = {}
            for name, target in _named(tools):
                if name in targets:
                    raise ValueError(f"Two tools are named {show(name)}")
                targets[name] = target
                self.set.add(name, target if isinstance(target, Tool) else partial(self._compile, name, target))
            self.set.require_strict_names()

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

    def is_strict(self, written: str) -> bool:
        tool = self.find(written)
        return tool.is_strict if tool else self.set.is_strict(written)

    def typed(self, call: WrittenCall, is_marked: bool, coerce: bool, budget: Budget) -> dict[str, Any] | None:
        """The call as `{"name": ..., "args": ...}`, or None if it names no tool.

        Its arguments are plain JSON: real types are built only when it is dispatched.
        """
        if not self.are_given:
            arguments = call.sole_object if call.positional else call.arguments
            if arguments is None:
                raise ReadError("malformed", replies.UNNAMED_ARGUMENT, call.position)
            _refuse_stand_ins(arguments, None, is_marked, call.position, budget)
            return {"name": call.name.removeprefix("functions."), "args": _as_written(arguments)}
        name, tool = self.name_for(call.name), self.find(call.name)
        if name is None or tool is None:
            return None
        if call.guess and tool.is_strict:
            raise ReadError("malformed", call.guess, call.position)
        sent = _named_arguments(call, tool)
        _refuse_stand_ins(sent, tool, is_marked, call.position, budget)
        if not _TYPED_SCALARS.issuperset(map(type, sent.values())):
            sent = tool.text_reader.read_untyped(sent)
        return {"name": name, "args": self._coerce(sent, name, tool, budget) if coerce else sent}

    def _compile(self, name: str, target: Any) -> Tool:
        own: Mapping[str, Any] = {}
        if isinstance(target, Coercer):
            target, own = target._target, target._options
        if callable(target):
            unwrapped = unwrap(target)
            own = merge_options(unwrapped.options, own)
            # What `@box.tool` declared strict must not be converted here, before the toolbox can refuse it.
            for marker in unwrapped.markers:
                if marker.declared_strict:
                    own = merge_options(own, {"strict": marker.declared_strict})
        self._own_options[name] = own
        return Tool(target, {**own, "name": name, "on_call": None}, shared=self.set.options)

    def _coerce(self, sent: dict[str, Any], name: str, tool: Tool, budget: Budget) -> dict[str, Any]:
        if not tool.is_clean(sent):
            budget.spend_on_check(sent)
        elif not tool.reporter.hooks:
            return sent
        verdict = tool.check(sent)
        arguments, records = _without_failures(sent, verdict) if verdict.problems else (verdict.value, verdict.records)
        tool.reporter.report(name, records, verdict.problems)
        # At dispatch the arguments are already converted, so the tool's own hooks must hear of these records now.
        own_hooks = hooks_of(self._own_options.get(name, {})) if records else ()
        if unaware := [hook for hook in own_hooks if hook not in tool.reporter.hooks]:
            Reporter({"on_call": unaware, "labels": tool.reporter.labels}).report(name, records)
        return arguments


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


def _without_failures(sent: dict[str, Any], verdict: Verdict) -> tuple[dict[str, Any], list[Coercion]]:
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


def _named(tools: Mapping[str, Any] | Iterable[Any]) -> Iterator[tuple[str, Any]]:
    is_mapping = isinstance(tools, Mapping)
    if isinstance(tools, Mapping) and all(isinstance(k, str) and not isinstance(v, str) for k, v in tools.items()):
        yield from tools.items()
        return
    if is_mapping or isinstance(tools, str | bytes) or not isinstance(tools, Iterable):
        raise TypeError("tools must map names to targets, or be a list of functions or tool definitions")
    for tool in map(without_sdk_class, tools):
        group = tool.get("functionDeclarations", tool.get("function_declarations")) if isinstance(tool, dict) else None
        for each in map(without_sdk_class, group or [tool]):
            yield _name_of(each), each


def _name_of(tool: Any) -> str:
    if isinstance(tool, Coercer):
        name = tool._tool.name
    elif callable(tool):
        name = unwrap(tool).options.get("name") or name_of(tool)
    else:
        definition = read_definition(dict(tool) if isinstance(tool, Mapping) else tool)
        name = definition.name if definition else None
    if not name:
        raise SchemaError(f"A listed tool must have a name, but {show(tool)} has none; map names to schemas instead")
    return name
