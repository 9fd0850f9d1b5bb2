"""`Tool`: a name, a schema, perhaps a function, and the options that apply to them."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from .._base.display import Path
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.records import CoercionWarning, RawCoercion, Verdict
from .._base.results import CoercionResult
from .._base.values import RoundedFloat
from .._engine.cache import compile_cached
from .._engine.plain_json import read_plain_object
from .._events import DEBUG, Reporter
from .._options import REPORTING_OPTIONS, check_options, merge_options, narrow_options, strictness
from .._schema.branches import may_fall_back
from .._schema.nodes import Node, descendants, nodes_at
from .._schema.targets import Purpose

if TYPE_CHECKING:
    from .._engine.shortcuts import Shortcut
    from .._engine.untyped import TextReader
    from .descriptions import Descriptions

Layer = Mapping[str, Any]
NO_OPTIONS: Layer = MappingProxyType({})
# A hook must not make a large call slow, so its warnings come from the first 5,000 values or 100 kB of text.
_WORK_FOR_EVENT = 5000


class Tool:
    """Checks calls, builds their real types and reports them. Raises SchemaError for a target that cannot be used.

    `target` is a schema, a function or a class, and is not kept alive. For a function that the package or a framework
    will run, pass `descriptions` in its place. `is_hosted` says that somebody else's validator builds the values.

    Options come in three layers, of which the later wins: the `shared` ones, which are meant for many tools; those of
    a `@coerced` function; and `options`.
    """

    def __init__(
        self,
        target: Any = None,
        options: Layer = NO_OPTIONS,
        *,
        descriptions: "Descriptions | None" = None,
        shared: Layer = NO_OPTIONS,
        name: str | None = None,
        purpose: Purpose = "arguments",
        is_hosted: bool = False,
    ) -> None:
        self.descriptions = descriptions
        if descriptions:
            check_options(options)
            descriptions.check_names(options)
            options = merge_options(merge_options(descriptions.narrow(shared), descriptions.unwrapped.options), options)
            pipeline, self._shown = descriptions.compile(_shaping(options)), descriptions.schema.plan
        else:
            given, options = options, _layered(target, options, shared, purpose)
            self.entry = compile_cached(target, _shaping(options), purpose, is_hosted)
            pipeline = self.entry.pipeline
            self._shown = plan = pipeline.plan
            if not plan.has_checked_names:
                plan.top.check(given)  # Raises if an option names a field that the target lacks.
                plan.has_checked_names = given is options
        self._pipeline, self.top = pipeline, self._shown.top
        self.options: Layer = options
        self.name: str | None = options.get("name") or name or self._shown.blueprint.name
        self._called = name or self.name
        self.reporter = Reporter(options)
        self.is_clean = pipeline.is_clean
        if purpose != "value":
            self.clean_part = pipeline.clean_part  # for those who write `is_clean` out, to save a call
        self.is_passive = pipeline.blueprint.build is None and not self.reporter.hooks  # a clean call needs no work
        self.warnings: Callable[[Any], list[CoercionWarning]] = pipeline.warnings

    def check(self, sent: Any, called: str | None = None) -> Verdict:
        """The arguments as plain JSON, with what was converted and any problems. `called` is the name that was sent."""
        called, described = called or self._called, self.descriptions
        if described is None:
            return self._pipeline.check(sent, called)
        verdict = self._pipeline.check(sent, called, for_host=described.host is not None)
        return described.review(verdict, self._pipeline, called)

    def build(self, verdict: Verdict) -> Any:
        """The real types of an accepted verdict. Raises CoercionError if one of them refuses."""
        return self.descriptions.build(verdict, self._pipeline) if self.descriptions else self._pipeline.build(verdict)

    def foresee(self, verdict: Verdict) -> Verdict:
        """For a value that somebody else builds: refuse it if the member of a union that it is meant for does.

        Their validator would go on to another member, which ignores the key that was wrong.
        """
        if not verdict.problems and self._rival_unions and may_fall_back(verdict.value, [self._types_root]):
            try:
                self.build(verdict)
            except CoercionError as error:
                if problems := [each for each in error.problems if self._is_in_rival_union(each.path)]:
                    return Verdict(verdict.value, verdict.raw_records, problems, cause=error.__cause__)
        return verdict

    @lazy
    def _types_root(self) -> Node:
        types = self.descriptions.types if self.descriptions else None
        return (types or self._pipeline).blueprint.root

    @lazy
    def _rival_unions(self) -> set[Node]:
        return {node for node in descendants(self._types_root) if any(each.has_rival_objects for each in node.choices)}

    def _is_in_rival_union(self, path: Path) -> bool:
        return any(not self._rival_unions.isdisjoint(nodes) for nodes in nodes_at(self._types_root, path))

    def report(self, verdict: Verdict) -> None:
        """Tell the hooks and the log. Each call is reported once."""
        if self.reporter.hooks or (verdict.raw_records and self.reporter.is_logging(DEBUG)):
            self.reporter.report(self.name, verdict.records, verdict.problems, self.warnings_for_hooks(verdict))

    def warnings_for_hooks(self, verdict: Verdict) -> Sequence[CoercionWarning]:
        """Without a hook, none are looked for."""
        return self.remaining_warnings(verdict) if self.reporter.hooks else ()

    def remaining_warnings(self, verdict: Verdict) -> Sequence[CoercionWarning]:
        """The warnings about the values that were not refused."""
        warnings = self._pipeline.warnings(verdict.value, _WORK_FOR_EVENT)
        if not (warnings and verdict.problems):
            return warnings
        refused = {problem.path for problem in verdict.problems}
        return [each for each in warnings if each.path not in refused]

    def conclude(self, verdict: Verdict, build: Callable[[Verdict], Any] | None, reports: bool = True) -> Any:
        """The steps after the check: build, and report. If `build` refuses the call, the verdict gets its problems."""
        try:
            return build(verdict) if build and not verdict.problems else verdict.value
        except CoercionError as error:
            verdict.problems, verdict.cause = error.problems, error.__cause__
            return None
        finally:
            if reports and (verdict.raw_records or self.reporter.hooks):
                self.report(verdict)

    def admit(
        self, sent: Any, *, builds: bool = True, reports: bool = True, earlier: Sequence[RawCoercion] = ()
    ) -> tuple[Any, Verdict]:
        """Check, build and report, or raise CoercionError. `earlier` has the records of a check that came before."""
        verdict = self.check(sent)
        if earlier:
            verdict.raw_records = [*earlier, *(each for each in verdict.raw_records if each not in earlier)]
        built = self.conclude(verdict, self.build if builds else None, reports)
        if verdict.problems:
            raise CoercionError(verdict.problems, self.name) from verdict.cause
        return built, verdict

    def coerce(self, sent: Any, is_clean: bool) -> CoercionResult:
        """`admit`, for `coerce_args`. Pass the result of `is_clean(sent)`, so that it is not computed twice.

        The usual calls take the steps of `Pipeline.check` right here, since a `Verdict` would cost a third more.
        """
        if type(sent) is str and (read := read_plain_object(sent)) is not None:
            sent, is_clean = read, self.is_clean(read)
        if self.is_passive and type(sent) is dict:
            result = CoercionResult(sent)
            result._inspect = self.warnings
            if is_clean:
                result._raw_coercions = ()
                return result
            if not self._pipeline.quick_pass(result):
                verdict = self._pipeline.check_fully(sent, self._called)
            elif RoundedFloat.living or self.reporter.is_logging(DEBUG):
                verdict = Verdict(result.args, result._raw_coercions or ())
            else:
                return result
        elif type(sent) is str:
            verdict = self._pipeline.check_fully(sent, self._called)
        else:
            verdict = self._pipeline.check(sent, self._called, is_clean)
        built = self.conclude(verdict, self._pipeline.build)
        if verdict.problems:
            raise CoercionError(verdict.problems, self.name) from verdict.cause
        result = CoercionResult(built)
        result._raw_coercions, result._inspect = verdict.raw_records, self.warnings
        if built is not verdict.value:
            result._unbuilt = verdict.value
        return result

    def with_defaults(self, built: dict[str, Any]) -> dict[str, Any]:
        """A function's built arguments, with the defaults that Python would not fill, as those of a `Field`."""
        fill = getattr(self._pipeline.blueprint.build, "with_defaults", None)
        return fill(built) if fill else built

    def schema(self) -> Any:
        """A fresh copy of the JSON Schema that a model is shown."""
        return self._shown.blueprint.schema()

    @lazy
    def shared_schema(self) -> Any:
        """One copy of `schema`, for those who read it on every call. It must not be changed."""
        return self.schema()

    @property
    def aliases(self) -> Mapping[str, tuple[str, ...]]:
        """For a Python target, every key that each parameter may be sent as. The first is the one that is shown."""
        return self._shown.blueprint.aliases

    @property
    def hidden(self) -> frozenset[str]:
        """For a Python target, the parameters that a model cannot send."""
        return self._shown.blueprint.hidden

    @property
    def secret_names(self) -> frozenset[str]:
        """The keys that are secret anywhere in a call."""
        return self._pipeline.plan.secret_names

    @property
    def reads_info(self) -> bool:
        """For a function, whether one of its validators may read the earlier arguments."""
        return getattr(self._pipeline.blueprint.build, "reads_info", False)

    @lazy
    def parameters(self) -> list[str]:
        """In their declared order, and each under one name."""
        spare = {key for keys in self.aliases.values() for key in keys[1:]}
        return [key for key in self._shown.declared_keys() if key not in spare]

    def declares(self, key: str) -> bool:
        """By a key that may be sent, or by its name in Python where it has an alias."""
        return self.top.declares(key)

    @lazy
    def is_strict(self) -> bool:
        """Whether any part of a call is strict, by an option or by its type."""
        described = self.descriptions.all if self.descriptions else [self._pipeline]
        nodes = descendants(*(each.blueprint.root for each in described))
        return bool(strictness(self.options)) or any(node.strict for node in nodes)

    @property
    def infers_name(self) -> bool:
        """Whether a call may reach this tool by a name that is not exactly its own."""
        return self._pipeline.plan.infers_name and not self.is_strict

    @lazy
    def text_reader(self) -> "TextReader":
        from .._engine.untyped import TextReader

        return TextReader(self._pipeline.plan.root)

    def shortcut_for(self, positional: Sequence[str]) -> "Shortcut | None":
        """Tests that tell whether a Python call needs no coercing, or None if every call must take the full route."""
        from .._engine.shortcuts import shortcut_for

        return None if self.reporter.hooks else shortcut_for(self._pipeline, positional, self.name)


def _layered(target: Any, options: Layer, shared: Layer, purpose: Purpose) -> Layer:
    own = NO_OPTIONS
    if callable(target):
        from .._python.callables import unwrap

        # A `@coerced` function tells its own hooks when it runs, but its other options hold wherever it is used.
        own = {key: each for key, each in unwrap(target).options.items() if key not in ("on_call", "labels")}
    if shared or own or not REPORTING_OPTIONS.isdisjoint(options):
        check_options(options)
    if shared:
        shared = narrow_options(shared, lambda path: compile_cached(target, {}, purpose).pipeline.plan.top.has(path))
    return merge_options(merge_options(shared, own), options) if shared or own else options


def _shaping(options: Layer) -> dict[str, Any]:
    """The options that affect what is compiled. A cache must keep no hook, and a label must cost no compilation."""
    return {key: value for key, value in options.items() if key not in REPORTING_OPTIONS}
