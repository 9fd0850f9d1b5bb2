"""A tool's schema, types and signature. Each may know of strict or secret keys that the others do not mark."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from .._base.display import EACH, Path, show
from .._base.errors import SchemaError
from .._engine.cache import compile_cached, read_target
from .._engine.paths import default_maker
from .._engine.pipeline import Pipeline
from .._options import check_names, strictness
from .._python.callables import name_of, unwrap
from .._python.parameters import required_names
from .._rules.scalars import asks_for_default
from .._schema.nodes import Node, descendants, new_node
from .._schema.targets import Blueprint, Hints, Purpose

# A key of a call. None stands for any that is not declared.
Key = str | None


class Host(NamedTuple):
    """How a framework treats a tool that it runs itself."""

    types: tuple[Any, ...] = ()  # functions or classes that it validates by; the first with the schema's keys is used
    builds: bool = True  # it builds the function's real types, and fills its defaults
    drops_undeclared: bool = False  # its schema allows undeclared keys, which it then discards in silence
    types_suffice: bool = False  # check by `types` alone, since the advertised schema refuses values that it accepts
    annotations: Mapping[str, Any] | None = None


class Source:
    """One description of the arguments: a schema, a function or a class. Raises SchemaError if it is unusable."""

    def __init__(self, target: Any, purpose: Purpose = "arguments") -> None:
        self.target, self._purpose = target, purpose
        plan = compile_cached(target, {}, purpose).pipeline.plan
        self.blueprint, self.location, self.nodes = plan.blueprint, plan.top, plan.root.surroundings
        self.knows = plan.top.declares
        self.keys = plan.declared_keys()
        self.required = {key for node in plan.root.nodes for key in node.required}
        self.is_closed = any(node.is_closed for node in plan.root.nodes)

    @staticmethod
    def if_usable(target: Any, purpose: Purpose) -> "Source | None":
        try:
            return None if target is None else Source(target, purpose)
        except SchemaError:
            return None

    def nodes_within(self, key: Key) -> list[Node]:
        """All that describes a key's value, or anything inside it."""
        return descendants(*(child for node in self.nodes for child in node.for_key(key)))

    def would_omit(self, path: Path, word: str | None) -> bool:
        """Whether the default that this source knows lets `omit_null` drop null, or a null word, at this path."""
        location = self.location.at(tuple(EACH if isinstance(step, int) else step for step in path))
        nodes = location.nodes if location else []
        in_signature = (self.blueprint.defaults or {}).get(str(path[0])) if len(path) == 1 else None
        make_default = in_signature or default_maker(nodes)
        is_array = any("array" in (node.kinds or ()) for node in nodes)
        return make_default is None or asks_for_default(word, make_default, is_array)

    def keys_with(self, mark: str, keys: Collection[Key]) -> set[Key]:
        """Those of the keys whose value has a node with this mark, such as `strict`, or lies in one."""
        return {key for key in keys if any(getattr(node, mark) for node in self.nodes + self.nodes_within(key))}

    def compile(
        self,
        options: Mapping[str, Any],
        secrets: set[Key],
        adapt: Callable[[Blueprint], Blueprint] | None = None,
        is_hosted: bool = False,
        hints: Hints | None = None,
    ) -> Pipeline:
        """A pipeline under these options, in which `secrets` are secret too. `adapt` may edit its blueprint first.

        `hints` are those of the tool's definition, where that is another source.
        """
        hints = hints or self.blueprint.hints
        if adapt is None and hints == self.blueprint.hints and self.keys_with("secret", secrets) == secrets:
            return compile_cached(self.target, options, self._purpose, is_hosted).pipeline
        blueprint = read_target(self.target, self._purpose, options.get("validate", True))._replace(hints=hints)
        blueprint = adapt(blueprint) if adapt else blueprint
        if secrets:
            secret = new_node(secret=True, holds_secret=True)
            named = {key: secret for key in self.keys if key in secrets}
            # A secret under a key that is not declared here can be kept only by keeping all of the call secret.
            is_whole = len(named) < len(secrets) and any(self.nodes_within(key) for key in secrets - named.keys())
            marks = new_node(holds_secret=True, secret=is_whole and not self.is_closed, properties=named or None)
            blueprint = blueprint._replace(root=new_node(all_of=(blueprint.root, marks), holds_secret=True))
        return Pipeline(blueprint, options, self._purpose, is_hosted)


class Sources:
    """`schema` is what the model is shown, `types` what validates after it, and `signature` the function's own."""

    def __init__(self, target: Any, function: Any, host: Host | None) -> None:
        self.function, self.host = function, host
        is_coerced = bool(unwrap(function).coerced)
        # An unusable signature is an error only if there is no schema in its place, or if `@coerced` must read it.
        is_needed = not host and (target is None or is_coerced)
        self.signature = Source(function, "call") if is_needed else Source.if_usable(function, "call")
        self.schema: Source
        self.types: Source | None
        if host:  # Wrapped in a tool definition, so that the schema cannot be mistaken for a flat map.
            self.schema = Source({"name": "the tool", "parameters": target, "annotations": host.annotations})
            purpose: Purpose = "call" if is_coerced else "arguments"
            self.types = self._first_that_fits(host.types, purpose)
            if self.types and self.signature and _has_aliases(self.signature) and not _has_aliases(self.types):
                self.types = self._first_that_fits([function], purpose) or self.types  # LangChain's model loses them.
        else:
            self.schema = self.signature if self.signature and target is None else Source(target)
            # A pydantic class has validators and settings that its signature does not show.
            own_types = Source(model) if (model := pydantic_class(function)) else self.signature
            self.types = None if own_types is self.schema else own_types
        self.all = [each for each in (self.schema, self.types, self.signature) if each]
        self._keys: list[Key] = [*dict.fromkeys(key for each in self.all for key in each.keys), None]

    def has(self, path: Path) -> bool:
        return any(each.location.has(path) for each in self.all)

    def declares(self, path: Path) -> bool:
        """`has`, but not by way of `**kwargs`, which takes any name and so does not show that one is spelt right."""
        return self.has(path) and any(each.knows(path[0]) or path[0] in each.blueprint.aliases for each in self.all)

    def check_names(self, options: Mapping[str, Any]) -> None:
        """Raises ValueError if the options name a field that no source has, or rename a key to no avail."""
        check_names(options, self.has, self.schema.location.paths())
        self.schema.location._replace(aliases=self.all[-1].blueprint.aliases).check_renames(options)

    def has_strict_types(self) -> bool:
        return any(each.keys_with("strict", self._keys) for each in self.all)

    def secrets(self) -> set[Key]:
        secrets = set[Key]().union(*(each.keys_with("secret", self._keys) for each in self.all))
        return self._with_aliases(secrets) | self._renamed() if secrets else secrets

    def strict_names(self, named: Collection[str], skips_signature: bool) -> frozenset[str]:
        """The named parameters under every alias.

        `skips_signature` says that a value may be converted before the function's own types see it. A parameter with a
        strict type anywhere in it must then be strict as a whole.
        """
        names = set[Key](named)
        if skips_signature and self.signature:
            typed = self.signature.keys_with("strict", self._keys)
            if self.host and self.types:  # The host's types enforce their own strict parts, and only those.
                typed -= self.types.keys_with("strict", self._keys)
            elif self.host:  # With no types pass, only strictness keeps a value as sent for a before-validator.
                typed |= self.signature.keys_with("validators", self._keys)
            names |= typed | (self._renamed() if typed or strictness(unwrap(self.function).options) else set())
        return frozenset(name for name in self._with_aliases(names) if name is not None)

    def check_fit(self) -> None:
        """A tool that no call could reach is better found now than by a model."""
        if self.signature is None:
            return
        aliases, name = self.signature.blueprint.aliases, name_of(self.function)
        hidden = self.signature.blueprint.hidden.union(unwrap(self.function).bound)
        for needed in required_names(self.function):
            if needed in aliases and not any(map(self.schema.knows, aliases[needed])):
                raise SchemaError(f"The parameter {needed!r} of {name} is not in its schema; give it a default")
        for key in self.schema.keys:
            if key in hidden or (self.signature.is_closed and not self.signature.knows(key)):
                raise SchemaError(f"The schema of {name} has the key {show(key)}, which the function cannot take")

    def _first_that_fits(self, targets: Collection[Any], purpose: Purpose) -> Source | None:
        for target in targets:
            is_class = isinstance(target, type)
            source = Source.if_usable(target, "arguments" if is_class else "call" if self.schema.is_closed else purpose)
            if source and {*source.keys, *unwrap(target).bound}.issuperset(self.schema.keys):
                return source
        return None

    def _with_aliases(self, keys: set[Key]) -> set[Key]:
        groups = ({name, *aliases} for each in self.all for name, aliases in each.blueprint.aliases.items())
        return keys.union(*(group for group in groups if not group.isdisjoint(keys)))

    def _renamed(self) -> set[Key]:
        """The advertised keys that the function lacks. A framework has renamed them, and we cannot tell from what.

        So if any parameter is strict or secret, all of these are.
        """
        signature = self.signature if self.host else None
        return {key for key in self.schema.keys if not signature.knows(key)} if signature else set()


def _has_aliases(source: Source) -> bool:
    return any(keys != (name,) for name, keys in source.blueprint.aliases.items())


def pydantic_class(function: Any) -> type | None:
    """The model or pydantic dataclass that a tool is, perhaps with keywords bound by a `partial`."""
    while isinstance(function, partial) and not function.args:
        function = function.func
    return function if isinstance(function, type) and hasattr(function, "__pydantic_validator__") else None
