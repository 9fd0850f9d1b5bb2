"""The tools that a reply may call: finding one by name, and typing a call to it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._base.display import show
from .._base.errors import SchemaError
from .._base.records import Coercion
from .._base.wording import replies
from .._compiled.boundary import Boundary
from .._compiled.coercer import Coercer
from .._compiled.events import Reporter
from .._compiled.options import hooks_of, merge_options, options_of, strict_names, unknown_name
from .._compiled.shapes.base import lazy
from .._compiled.shapes.run import Run
from .._rules.literal import ReadError
from .._tree.python.parameters import name_of
from .._tree.targets import read_definition, without_sdk_class
from . import STRICT_ATTRIBUTE
from .calls import WrittenCall
from .reading import read_untyped, shapes_within

_NAMESPACES = ("functions", "default_api")


class Tool:
    """Compiled only once a reply names it."""

    def __init__(self, name: str, target: Any, options: Mapping[str, Any]) -> None:
        self.name = name
        self._own: Mapping[str, Any] = options_of(target) or {}
        self._target = target
        if isinstance(target, Coercer):
            self._target, self._own = target._target, target._options
        if strict := getattr(target, STRICT_ATTRIBUTE, None):
            self._own = merge_options(self._own, {"strict": strict})
        self.options = options

    @lazy
    def _boundary(self) -> Boundary:
        options = merge_options(self._own, self.options) if self._own else self.options
        reporting = {"name": self.name, "on_call": self.options.get("on_call")}
        return Boundary(self._target, {**options, **reporting}, "arguments")

    @lazy
    def parameters(self) -> list[str]:
        """In their declared order, and each under one name."""
        pipeline = self._boundary.pipeline
        spare = {key for keys in pipeline.blueprint.aliases.values() for key in keys[1:]}
        return [key for key in dict.fromkeys(pipeline.plan.declared_keys()) if key not in spare]

    def declares(self, key: str) -> bool:
        return self._boundary.pipeline.plan.root.knows(key)

    def takes_object(self, key: str) -> bool:
        shapes = shapes_within([self._boundary.pipeline.plan.root], key)
        return not shapes or any(shape.fits("object") for shape in shapes)

    def arguments_of(self, call: WrittenCall, coerce: bool) -> dict[str, Any]:
        arguments: dict[str, Any] = read_untyped(self._name_arguments(call), [self._boundary.pipeline.plan.root])
        return self._coerce(arguments) if coerce else arguments

    def _name_arguments(self, call: WrittenCall) -> dict[str, Any]:
        if not call.positional:
            return call.arguments
        names, sole = self.parameters, call.sole_object
        if sole is not None and not (
            names and self.takes_object(names[0]) and not (sole and all(map(self.declares, sole)))
        ):
            return sole
        if len(call.positional) > len(names):
            raise ReadError("malformed", replies.UNNAMED_ARGUMENT, call.position)
        named = dict(zip(names, call.positional, strict=False))
        if named.keys() & call.arguments.keys():
            raise ReadError("malformed", replies.REPEATED_ARGUMENT, call.position)
        return named | call.arguments

    def _coerce(self, sent: dict[str, Any]) -> dict[str, Any]:
        """Plain JSON: real types are built, and users' validators run, only when the call is dispatched."""
        boundary = self._boundary
        run = Run(sent) if boundary.is_clean(sent) else boundary.pipeline.mend(sent, self.name)
        arguments, records = _without_failures(sent, run) if run.problems else (run.value, run.records)
        boundary.reporter.report(self.name, records, run.problems)
        # The tool's own hooks hear of every call when it is made, but by then these conversions are not to be seen.
        own_hooks = [hook for hook in hooks_of(self._own) if hook not in boundary.reporter.hooks] if records else ()
        if own_hooks:
            Reporter({"on_call": own_hooks, "labels": boundary.reporter.labels}).report(self.name, records)
        return arguments


def _without_failures(sent: dict[str, Any], run: Run) -> tuple[dict[str, Any], list[Coercion]]:
    """The arguments and records, with each argument that could not be typed put back as it was sent."""
    if any(problem.code == "too_large" and not problem.path for problem in run.problems):
        return sent, []
    if any(not record.path for record in run.records):
        return run.value, run.records
    failed = {each.path[0] for each in run.problems if each.path and each.code in ("type", "ambiguous")} & sent.keys()
    arguments = {key: sent[key] if key in failed else value for key, value in run.value.items()}
    return arguments, [record for record in run.records if record.path[0] not in failed]


class Tools:
    def __init__(self, tools: Mapping[str, Any] | Iterable[Any] | None, options: Mapping[str, Any]) -> None:
        self.are_given = tools is not None
        self.targets: dict[str, Any] = {}
        for name, target in _named(tools) if tools is not None else ():
            if name in self.targets:
                raise ValueError(f"Two tools are named {show(name)}")
            self.targets[name] = target
        self._options = options
        self._found: dict[str, Tool] = {}
        if self.are_given and (names := strict_names(options)):
            self._share_out_strictness(names)

    def find(self, written: str) -> Tool | None:
        name: str | None = written
        if written not in self.targets:
            namespace, _, rest = written.partition(".")
            written = (rest if namespace in _NAMESPACES else written).removesuffix(".call")
            name = written if written in self.targets else self._by_flat_name.get(written.replace(".", "_"))
        if name is None:
            return None
        if name not in self._found:
            self._found[name] = Tool(name, self.targets[name], self._options)
        return self._found[name]

    @lazy
    def _by_flat_name(self) -> dict[str, str | None]:
        """Some APIs forbid dots. None where two tools would then share a name."""
        names: dict[str, str | None] = {}
        for name in self.targets:
            flat = name.replace(".", "_")
            names[flat] = None if flat in names else name
        return names

    def _share_out_strictness(self, names: frozenset[str]) -> None:
        """A strict parameter is strict in every tool that has it, and must be in one."""
        probes = [Tool(name, target, {}) for name, target in self.targets.items()]
        for name in names:
            if not any(probe.declares(name) for probe in probes):
                raise ValueError(unknown_name("strict parameter", name, (k for p in probes for k in p.parameters)))
        for probe in probes:
            options = {**self._options, "strict": sorted(filter(probe.declares, names))}
            self._found[probe.name] = Tool(probe.name, self.targets[probe.name], options)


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
        name = tool._boundary.name
    elif callable(tool):
        name = (options_of(tool) or {}).get("name") or name_of(tool)
    else:
        definition = read_definition(dict(tool) if isinstance(tool, Mapping) else tool)
        name = definition.name if definition else None
    if not name:
        raise SchemaError(f"A listed tool must have a name, but {show(tool)} has none; map names to schemas instead")
    return name
