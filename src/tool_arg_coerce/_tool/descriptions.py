"""A tool's schema and its Python types. When the tool is declared, one of them is chosen to convert its calls.

If both converted, the second could make a value that the first would refuse, such as 500 of "500" past a `maximum`.

The types convert if the schema only repeats them, as a framework's does. That schema then checks nothing: it cannot
show what a validator or an alias takes, and some frameworks leave out null or require every key.

Any other schema converts by itself, and the types then check the result and change nothing. So what runs has passed
both after the last conversion.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .._base import wording
from .._base.display import Path, path_key, show
from .._base.errors import CoercionError, SchemaError
from .._base.records import Problem, Verdict
from .._base.spelling import suggestions
from .._base.wording.warnings import lost_answer
from .._engine.cache import compile_cached
from .._engine.pipeline import Pipeline
from .._options import (
    check_names,
    checking_options,
    field_options,
    merge_options,
    narrow_options,
    strict_names,
    strictness,
)
from .._python.callables import name_of, pydantic_class, unwrap
from .._python.parameters import without_annotated
from .._schema.builder import build_tree
from .._schema.comparison import Comparison
from .._schema.edits import with_any_key, with_keys_hidden, with_secrets
from .._schema.nodes import Node, descendants
from .._schema.targets import Hints, Purpose
from .tool import Layer

# A key of a call. None stands for any that is not declared.
Key = str | None


class Host(NamedTuple):
    """How a framework treats a tool that it runs itself.

    `Host(types=(function,))` fits one that validates by the function's type hints with pydantic. `annotations` takes
    the result of `hints_in`.

    The framework is always handed plain JSON. If it `builds`, a `@coerced` function builds nothing, unless a decorator
    stands above it. If not, a `@coerced` function builds its own dates and models, and any other gets text and dicts
    unless the adapter passes on the result of `HostedCall.build()`.
    """

    types: tuple[Any, ...] = ()  # functions or classes that it validates by; the first with the schema's keys is used
    builds: bool = True  # it builds the function's real types, and fills its defaults
    drops_undeclared: bool = False  # its schema allows undeclared keys, which it then discards in silence
    requires_every_key: bool = False  # its schema does, although it fills the defaults of absent ones
    simplifies: bool = False  # its schema may leave out null, and all that is written in `Annotated`
    annotations: Mapping[str, Any] | None = None


class Rekeyed(Verdict):
    """An alias was replaced by the key that the schema shows, since a policy or the framework may know no other."""


class Description:
    """A schema, a function or a class, as it is read without options. Raises SchemaError if it is unusable."""

    def __init__(self, target: Any, purpose: Purpose = "arguments") -> None:
        self.target, self._purpose = target, purpose
        plan = self.plan = compile_cached(target, {}, purpose).pipeline.plan
        self.blueprint, self.location, self.nodes = plan.blueprint, plan.top, plan.root.surroundings
        self.knows = plan.top.declares
        self.keys = plan.declared_keys()
        self.required = {key for node in plan.root.nodes for key in node.required}
        self.is_closed = any(node.is_closed for node in plan.root.nodes)

    @staticmethod
    def if_usable(target: Any, purpose: Purpose) -> "Description | None":
        with suppress(SchemaError):
            return None if target is None else Description(target, purpose)
        return None

    def nodes_of(self, key: Key) -> list[Node]:
        return [child for node in self.nodes for child in node.for_key(key)]

    def keys_with(self, test: Callable[[Node], object], keys: Collection[Key]) -> set[Key]:
        """Those of the keys with such a node in or around their value."""
        return {key for key in keys if any(map(test, self.nodes + descendants(*self.nodes_of(key))))}

    def compile(
        self, options: Layer, secrets: set[Key], hints: Hints, is_hosted: bool, edit: Callable[[Node], Node] | None
    ) -> Pipeline:
        """A pipeline with the `secrets` and `hints` that another description knows of. `edit` gives it another root."""
        pipeline = compile_cached(self.target, options, self._purpose, is_hosted).pipeline
        root = edit(pipeline.blueprint.root) if edit else pipeline.blueprint.root
        if self.keys_with(lambda node: node.secret, secrets) != secrets:
            # A secret under a key that is not declared here can be kept only by keeping all of the call secret.
            is_all_secret = not self.is_closed and any(map(self.nodes_of, secrets.difference(self.keys)))
            root = with_secrets(root, [key for key in self.keys if key in secrets], is_all_secret)
        if root is pipeline.blueprint.root and hints == pipeline.blueprint.hints:
            return pipeline
        return Pipeline(pipeline.blueprint._replace(root=root, hints=hints), options, self._purpose, is_hosted)


class Descriptions:
    """`schema` is what the model is shown, `types` what validates after it, and `signature` the function's own."""

    def __init__(self, schema: Any, function: Any, host: Host | None) -> None:
        self.function, self.host, self.unwrapped = function, host, unwrap(function)
        # An unusable signature is an error only if there is no schema in its place, or if `@coerced` must read it.
        is_needed = not host and (schema is None or self.unwrapped.coerced)
        self.signature = Description(function, "call") if is_needed else Description.if_usable(function, "call")
        self.schema: Description
        if host:  # Wrapped in a tool definition, so that the schema cannot be mistaken for a flat map.
            self.schema = Description({"name": "the tool", "parameters": schema, "annotations": host.annotations})
            self.types = self._first_that_fits(host.types)
            if self.types and self.signature and _has_aliases(self.signature) and not _has_aliases(self.types):
                self.types = self._first_that_fits([function]) or self.types  # LangChain's model loses them.
        else:
            self.schema = self.signature if self.signature and schema is None else Description(schema)
            # A pydantic class has validators and settings that its signature does not show.
            model = pydantic_class(function)
            self.types = self.signature if model is None else self.schema if model is schema else Description(model)
        self.all = [each for each in dict.fromkeys((self.schema, self.types, self.signature)) if each]
        self._keys: list[Key] = [*dict.fromkeys(key for each in self.all for key in each.keys), None]
        self._checker: Pipeline | None = None
        self._shown_as: dict[str, str] = {}

    def has(self, path: Path) -> bool:
        return any(each.location.has(path) for each in self.all)

    def declares(self, path: Path) -> bool:
        """Whether the tool names this field. `**kwargs` does not count, since it would take a misspelt name too."""
        return self.has(path) and any(each.knows(path[0]) or path[0] in each.blueprint.aliases for each in self.all)

    def check_names(self, options: Layer) -> None:
        """Raises ValueError if the options name a field that no description has, or rename a key to no avail."""
        check_names(options, self.has, self.schema.location.paths())
        self.schema.location._replace(aliases=self.all[-1].blueprint.aliases).check_renames(options)

    def narrow(self, shared: Layer) -> Layer:
        """Options that are meant for many tools, without what they say of fields that this one lacks."""
        narrowed = narrow_options(shared, self.has)
        if "defaults" in shared:  # To fill a parameter that the schema leaves out would be to refuse every call.
            narrowed["defaults"] = narrow_options(shared, self.schema.location.has)["defaults"]
        return narrowed

    def compile(self, options: Layer) -> Pipeline:
        """The pipeline that converts. Raises SchemaError if the schema and the types cannot safely go together."""
        schema, types, host = self.schema, self.types, self.host
        if len(self.all) == 1 and not host:
            return schema.compile(options, set(), schema.blueprint.hints, False, None)
        if host and host.builds and not isinstance(options.get("defaults"), Mapping):
            # The host fills the function's defaults: they need not be JSON, and must not go through its validators.
            options = merge_options(options, {"defaults": False, "rules": {"defaults": False}})
        secrets = self.under_every_name(self._keys_with(lambda node: node.secret))
        shared = secrets, schema.blueprint.hints, bool(host)
        if types and (schema in (self.signature, types) or (host and self._schema_repeats(types, host))):
            self._find_shown_keys(types)
            return types.compile(self._with_strict_keys(options, types), *shared, self._as_advertised(types))
        options = self._with_strict_keys(options, schema)
        if types:
            self._checker = types.compile(checking_options(options), *shared, self._with_any_keyword)
        return schema.compile(self._with_aliases_barred(options), secrets, schema.blueprint.hints, False, None)

    def review(self, verdict: Verdict, converter: Pipeline, called: str | None) -> Verdict:
        """The converter's verdict, once the other description has had its say."""
        if self._checker:
            problems = verdict.problems or self._unadvertised(verdict.value) or self._lost_answers(verdict, converter)
            if problems:
                return Verdict(verdict.value, verdict.raw_records, problems, cause=verdict.cause)
            builds = converter.blueprint.build  # A model that is the schema has real types and validators of its own.
            try:
                typed = self._checker.check(converter.build(verdict) if builds else verdict.value, called)
            except CoercionError as error:
                typed = Verdict(None, problems=error.problems, cause=error.__cause__)
            records = [*verdict.raw_records, *typed.raw_records]
            value = verdict.value if builds else typed.value
            verdict = Verdict(value, records, typed.problems, typed.built, typed.cause, typed.value)
        if verdict.problems and self.types:
            verdict.problems = [each for each in verdict.problems if not self._is_filled_later(each)]
        if verdict.problems or not self._shown_as or self._shown_as.keys().isdisjoint(verdict.value):
            return verdict
        value = {self._shown_as.get(key, key): item for key, item in verdict.value.items()}
        return Rekeyed(value, verdict.raw_records, (), verdict.built)

    def build(self, verdict: Verdict, converter: Pipeline) -> Any:
        if self._checker:
            return self._checker.build(Verdict(verdict.unbuilt, built=verdict.built))
        return converter.build(verdict)

    def _first_that_fits(self, targets: Collection[Any]) -> Description | None:
        for target in targets:
            is_called = not isinstance(target, type) and (self.schema.is_closed or self.unwrapped.coerced)
            found = Description.if_usable(target, "call" if is_called else "arguments")
            if found and {*found.keys, *unwrap(target).bound}.issuperset(self.schema.keys):
                return found
        return None

    def _schema_repeats(self, types: Description, host: Host) -> bool:
        """Whether a framework's schema demands nothing that the types would not advertise themselves."""
        names = {key: types.location.names_of(key) for key in self.schema.keys if types.knows(key)}
        owns = [types, Description.if_usable(without_annotated(self.function), "call")] if host.simplifies else [types]
        repeats, shown = Comparison(host.requires_every_key, host.simplifies).repeats, self.schema.blueprint.root
        return any(repeats(shown, build_tree(own.blueprint.schema()), names) for own in owns if own)

    def _as_advertised(self, types: Description) -> Callable[[Node], Node] | None:
        """What makes the types refuse the keys that the schema leaves out, such as those of a `partial`."""
        shown = {name for key in self.schema.keys for name in types.location.names_of(key)}
        hidden = {*types.keys, *(() if types.is_closed else types.blueprint.hidden)} - shown
        # Under a framework, a model's before-validator may read an undeclared key, such as a field's old name.
        closes = self.schema.is_closed and not (self.host and any(node.validators for node in types.nodes))
        closes = closes and not types.is_closed
        return (lambda root: with_keys_hidden(root, hidden, closes)) if hidden or closes else None

    def _with_any_keyword(self, root: Node) -> Node:
        """If the function takes `**kwargs`, accept every key here. The schema has already refused unknown ones."""
        return with_any_key(root, self.schema.keys) if self.signature and not self.signature.is_closed else root

    def _with_strict_keys(self, options: Layer, converter: Description) -> Layer:
        """A parameter is strict as a whole if the converter would miss that a part of it is strict."""
        missed = self._keys_with(lambda node: node.strict, but=converter)
        if converter is self.types:
            missed -= converter.keys_with(lambda node: node.strict, self._keys)
        else:
            missed |= self._beyond_the_schema(options)
        if options.get("strict") is True or not (missed or strictness(options)):
            return options
        may_be_renamed = bool(missed or strictness(self.unwrapped.options))
        keys = self.under_every_name({*missed, *strict_names(options)}, may_be_renamed)
        return {**options, "strict": None in keys or frozenset(keys)}

    def _beyond_the_schema(self, options: Layer) -> set[Key]:
        """The keys whose values the schema would convert wrongly. Raises SchemaError if there are any.

        Under a framework they are returned, since an error would take the program's other tools down too.
        """
        found: dict[Key, str] = {}
        for key in self._keys_with(lambda node: node.validators, but=self.schema):
            found[key] = "a before, wrap or plain validator. Leave out schema=, and use Field or WithJsonSchema"
        for key in self._keys_with(lambda node: node.has_lax_options, but=self.schema):
            found[key] = "options in Coerce(...). Give them in the option fields"
        for path in (path for path, _ in field_options(options) if not self.schema.location.has(path)):
            found[str(path[0])] = f"options for {path_key(path, fold=True)}. Name that field as the schema does"
        for key, what in () if self.host else found.items():
            if key is None or any(map(self.schema.knows, self.under_every_name({key}))):
                place = f"{show(key) if key else 'a keyword'} of {name_of(self.function)}"
                raise SchemaError(f"A schema cannot convert for {place}, which has {what}")
        return set(found) if self.host else set()

    def _with_aliases_barred(self, options: Layer) -> Layer:
        """A field's second alias would get round the schema's limits. So there, only the schema's keys are taken."""
        keys = self._keys_with(lambda node: node.has_second_alias, but=self.schema)
        fields = {path_key((key,)): {"extra": "forbid"} for key in self.schema.keys if key in keys}
        barred = {"extra": "forbid"} if None in keys else {"fields": fields} if fields else {}
        return merge_options(options, barred) if barred and options.get("extra") != "drop" else options

    def _find_shown_keys(self, types: Description) -> None:
        for aliases in types.blueprint.aliases.values():
            shown = next(filter(self.schema.knows, aliases), None)
            # Pydantic shows a parameter with `AliasChoices` under its name, and then accepts only the choices.
            if shown and (shown == aliases[0] or not self.host or self.host.drops_undeclared):
                self._shown_as.update({alias: shown for alias in aliases if not self.schema.knows(alias)})

    def _keys_with(self, test: Callable[[Node], object], but: Description | None = None) -> set[Key]:
        others = (each for each in self.all if not (but and each.target is but.target))
        return set[Key]().union(*(each.keys_with(test, self._keys) for each in others))

    def under_every_name(self, keys: set[Key], may_be_renamed: bool = True) -> set[Key]:
        """The keys and their aliases. A key that a framework has renamed may be any of them, so it is included too."""
        groups = ({name, *aliases} for each in self.all for name, aliases in each.blueprint.aliases.items())
        found = keys.union(*(group for group in groups if not group.isdisjoint(keys)))
        if keys and may_be_renamed and self.host and self.signature:
            found.update(key for key in self.schema.keys if not self.signature.knows(key))
        return found

    def _unadvertised(self, value: dict[str, Any]) -> list[Problem]:
        """An open schema must not let a model set a parameter that it leaves out, such as `admin=False`."""
        keys = [key for key in value if not self.schema.knows(key)]
        if keys and (self.host or not (self.signature and self.signature.is_closed)):
            keys = [key for key in keys if any(key in each.blueprint.hidden or each.knows(key) for each in self.all)]
        return [wording.unknown_key((key,), self.schema.keys, suggestions(key, self.schema.keys)) for key in keys[:100]]

    def _lost_answers(self, verdict: Verdict, converter: Pipeline) -> list[Problem]:
        """The schema does not know the types' defaults. So `omit_null` may have dropped a "none" that was meant."""
        dropped = [(path, word) for path, rule, word, _, _ in verdict.raw_records if rule == "omit_null"]
        if converter.plan.root.is_asked_for("omit_null"):
            dropped = [(path, word) for path, word in dropped if word is not None]
        return [lost_answer(*each) for each in dropped if self.types and not self.types.plan.would_omit(*each)]

    def _is_filled_later(self, problem: Problem) -> bool:
        """Whether the problem is a missing argument that the schema does not require, which the program will supply."""
        is_absent = problem.code == "missing" and len(problem.path) == 1 and problem.path[0] not in self.schema.required
        return is_absent and bool(self.host or self.types is not self.signature)


def _has_aliases(description: Description) -> bool:
    return any(keys != (name,) for name, keys in description.blueprint.aliases.items())
