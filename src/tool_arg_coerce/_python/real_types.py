"""Building real types, once, from values that the check has already found valid."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema

from .._base import wording
from .._base.display import Path, as_data
from .._base.errors import CoercionError, ToolError
from .._base.lazy import lazy
from .._base.limits import MAX_DEPTH
from .._base.log import logger
from .._base.records import Problem
from .._schema.nodes import Node, conjuncts, nodes_at, nodes_below
from .core import Core, annotated_options, is_json, is_users_validator, reads_info, walk
from .members import PASSED_OVER, confusable_unions, meant_branches, steered
from .trials import HOST_INFO, TRIAL, copy_containers, is_crash, rewritten

# Each builds one model or dataclass, and is found by `Node.class_id`.
Constructors = Mapping[int, Callable[[Any, Path], Any]]

_CLASSES = ("model", "dataclass")
# Up to this depth it is cheaper to let pydantic try every branch than to use `_with_instances`.
_SHALLOW = 6


def validator_for(core: Core, definitions: Mapping[str, Core]) -> SchemaValidator:
    whole: Any = core
    if definitions and core["type"] != "definitions":
        others: Any = list(definitions.values())
        inner: Any = core_schema.definition_reference_schema(core["ref"]) if core.get("ref") in definitions else core
        whole = core_schema.definitions_schema(inner, others)
    return SchemaValidator(whole)


def loses_keys(core: Core, definitions: Mapping[str, Core]) -> bool:
    """Whether the type has a TypedDict whose undeclared keys cannot be put back once pydantic has dropped them."""
    steps = list(walk(core, definitions))
    kinds = {step["type"] for step in steps}
    return "typed-dict" in kinds and ("tuple" in kinds or any(map(is_users_validator, steps)))


class RealType:
    """Builds one type with pydantic. Raises CoercionError, with paths from the value, if pydantic refuses."""

    def __init__(self, core: Core, definitions: Mapping[str, Core], node: Node) -> None:
        self._core, self._definitions, self._node = core, definitions, node
        self._finished_classes = tuple(_classes_at_top(core, definitions))
        steps = list(walk(core, definitions))
        kinds = {step["type"] for step in steps}
        self.has_validators = any(map(is_users_validator, steps))
        self._reads_info = reads_info(core)
        self._has_annotations = any(annotated_options(step) is not None for step in steps)
        self._keeps_undeclared = "typed-dict" in kinds and not loses_keys(core, definitions)
        self._may_merge = not kinds.isdisjoint(("set", "frozenset", "dict")) and not self.has_validators
        # In Python mode a strict date or model wants an instance, and not its JSON form.
        self._strict = False if any(map(_wants_an_instance, steps)) else None
        # In lax mode a union could pick a branch by converting the value, so it is built from JSON in strict mode.
        # That fails after a before-validator or for a validated default, which hand on Python objects.
        self._prefers_json = (
            any(step["type"] in ("union", "json") or callable(step.get("discriminator")) for step in steps)
            and kinds.isdisjoint(("function-before", "function-wrap", "call"))
            and not any(map(_validates_more_than_input, steps))
        )
        self._unions = confusable_unions(steps, node, self._prefers_json) if "union" in kinds else {}
        # A class's own `__init__` builds its fields by the class's validator, which cannot be steered.
        self._may_fall_back = bool(self._unions) and any(step.get("custom_init") for step in steps)
        self._validator = self._validator_for(core)
        runs_users_code = self.has_validators or any(step.get("post_init") or step.get("custom_init") for step in steps)
        may_explode = {"union", "definition-ref"} <= kinds and not runs_users_code
        self._constructors = {
            id(step["cls"]): partial(self._construct, self._validator_for(step))
            for step in steps
            if may_explode and step["type"] in _CLASSES
        }

    def build(self, value: Any) -> Any:
        if isinstance(value, self._finished_classes):
            return value
        given, validator, context = value, self._validator, None
        if self.has_validators:  # They may change what they are given.
            host = HOST_INFO.get()
            given, context = copy_containers(value), None if host is None else getattr(host, "context", None)
            validator = self._watched_validator if TRIAL.get() or (host and self._reads_info) else validator
        if self._constructors and not is_json(given, MAX_DEPTH - _SHALLOW):
            given = _with_instances(given, [self._node], self._constructors)
        try:
            if self._prefers_json and (text := _as_json(given)):
                built = validator.validate_json(text, strict=True, context=context)
            else:
                built = validator.validate_python(given, strict=self._strict, context=context)
        except ValidationError as error:
            raise CoercionError(self._problems(error, value)) from None
        except Exception as error:
            cause = None if self._node.holds_secret else error  # Its text or its traceback may quote the secret.
            raise CoercionError([self._problem((), value, _reason_for(error, cause))]) from cause
        if self._may_merge and (merged := [self._problem(*each, wording.MERGED) for each in _merged(value, built, ())]):
            raise CoercionError(merged)
        if self._may_fall_back and (lost := list(_lost_to_a_rival(value, built, next(nodes_at(self._node, ())), ()))):
            raise CoercionError([self._problem(*each, wording.REJECTED_SECRET) for each in lost])
        return _with_undeclared(value, built) if self._keeps_undeclared else built

    def _construct(self, validator: SchemaValidator, fields: Any, place: Path) -> Any:
        try:
            return validator.validate_python(fields, strict=self._strict)
        except ValidationError as error:
            raise CoercionError(self._problems(error, fields, place)) from None

    def _validator_for(self, core: Core, watches: bool = False) -> SchemaValidator:
        """The check has applied the `Coerce` annotations already, so this validator leaves them out."""
        schemas = core, self._definitions
        if self._unions:
            schemas = steered(schemas, self._unions)
        if self._unions or watches or self._has_annotations:
            schemas = rewritten(schemas, watches)
        return validator_for(*schemas)

    @lazy
    def _watched_validator(self) -> SchemaValidator:
        return self._validator_for(self._core, watches=True)

    def _problems(self, error: ValidationError, value: Any, place: Path = ()) -> list[Problem]:
        problems: dict[Path, Problem] = {}
        details = error.errors(include_url=False, include_context=False, include_input=False)
        for detail in [each for each in details if each["type"] != PASSED_OVER] or details:
            is_missing = detail["type"] == "missing"
            path, found = _locate(value, detail["loc"][:-1] if is_missing else detail["loc"])
            path = place + path
            if is_missing:
                path = (*_marked(path, self._node), *detail["loc"][-1:])
                problems.setdefault(path, wording.missing_key(path, "a value"))
            elif path not in problems:
                found = path[-1] if path and detail["loc"][-1] == "[key]" else found
                problems[path] = self._problem(path, found, detail["msg"].removeprefix("Value error, "))
                if TRIAL.get():
                    problems[path] = problems[path]._replace(code=detail["type"])
        return list(problems.values())

    def _problem(self, path: Path, value: Any, reason: str) -> Problem:
        for length, nodes in enumerate(nodes_at(self._node, path)):
            if any(node.secret for node in nodes):
                path = path[:length]
                break
        secret = any(node.holds_secret for node in nodes or [self._node])
        received = wording.describe_value(value, secret)
        return wording.rejected(_marked(path, self._node), received, wording.REJECTED_SECRET if secret else reason)


def _reason_for(error: Exception, cause: Exception | None) -> str:
    """What a model is told of a validator's exception. The text, which may hold a password, goes to the logger."""
    name = type(error).__name__
    if isinstance(error, ToolError):
        return str(error) or name
    if not TRIAL.get():  # A crash in a trial is not logged. If it matters, the real build raises it again.
        logger.error("A validator raised %s, so the call is refused", name, exc_info=cause)
    return f"Checking it failed with {name}"


def refusal_by(error: Exception, secret: bool) -> tuple[str, Exception | None]:
    """What a model is told of a validator's exception, and the cause to give the refusal. A secret is in neither."""
    cause = None if secret else error
    reason = _reason_for(error, cause) if is_crash(error) else str(error) or type(error).__name__
    return wording.REJECTED_SECRET if secret else reason, cause


def _classes_at_top(core: Core, definitions: Mapping[str, Core]) -> Iterator[type]:
    """The classes whose instances need nothing done. Pydantic would run their after-validators again."""
    kind = core["type"]
    if kind in _CLASSES:
        if core.get("config", {}).get("revalidate_instances", "never") == "never":
            yield core["cls"]
    elif kind == "definition-ref":
        yield from _classes_at_top(definitions[core["schema_ref"]], definitions)
    elif kind == "union":
        for choice in core["choices"]:
            yield from _classes_at_top(choice if isinstance(choice, dict) else choice[0], definitions)
    elif kind == "nullable" or (kind in ("function-after", "function-wrap") and _belongs_to_the_class(core)):
        yield from _classes_at_top(core["schema"], definitions)


def _belongs_to_the_class(validator: Core) -> bool:
    """Whether this is a `model_validator`, and not an annotation around the class."""
    inner = validator["schema"]
    while inner["type"] in ("function-after", "function-wrap"):
        inner = inner["schema"]
    # Pydantic moves a class's `ref` out to the class's own validators.
    return inner["type"] in _CLASSES and "ref" not in inner and "ref" in validator


def _wants_an_instance(step: Core) -> bool:
    is_strict = step.get("strict") or step.get("config", {}).get("strict")
    return bool(is_strict) and step["type"] not in ("bool", "int", "float", "str", "list")


def _merged(sent: Any, built: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """The sets and maps in which two ways of writing one value became one entry."""
    if sent is built:
        return
    if isinstance(sent, list) and isinstance(built, set | frozenset):
        if len(built) < len(sent):
            yield path, sent
    elif isinstance(sent, list) and isinstance(built, list | tuple):
        for index, (item, twin) in enumerate(zip(sent, built, strict=False)):
            yield from _merged(item, twin, (*path, index))
    elif isinstance(sent, dict) and isinstance(built, dict) and not built.keys() <= sent.keys():
        if len(built) < len(sent) and not all(type(key) is str for key in built):
            yield path, sent
    elif isinstance(sent, dict):
        fields = built if isinstance(built, dict) else getattr(built, "__dict__", {})
        for key in sent.keys() & fields.keys():
            yield from _merged(sent[key], fields[key], (*path, key))


def _lost_to_a_rival(sent: Any, built: Any, nodes: list[Node], path: Path) -> Iterator[tuple[Path, Any]]:
    """The keys that one member of a union declares, where another was built without them."""
    if type(sent) is list and isinstance(built, list | tuple):
        for index, (item, twin) in enumerate(zip(sent, built, strict=False)):
            yield from _lost_to_a_rival(item, twin, nodes_below(nodes, index), (*path, index))
    elif type(sent) is dict:
        own = conjuncts(node for node in nodes if node.class_id == id(type(built)))
        names = {key: name for node in own for name, keys in (node.field_keys or {}).items() for key in keys}
        ignores_others = bool(own) and not any(node.validators for node in own)
        for key, item in sent.items():
            if key in names or isinstance(built, dict):
                twin = built.get(key) if isinstance(built, dict) else getattr(built, names[key], None)
                yield from _lost_to_a_rival(item, twin, nodes_below(nodes, key), (*path, key))
            elif ignores_others and any(node.names_key(key) for node in nodes if not node.is_fence):
                yield (*path, key), item


def _validates_more_than_input(step: Core) -> bool:
    return bool(step.get("validate_default") or step.get("config", {}).get("validate_default"))


def _locate(value: Any, location: Path) -> tuple[Path, Any]:
    """Pydantic's locations also name the branches of unions; keep the steps that the value has."""
    path = []
    for step in location:
        in_list = isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            path.append(step)
            value = value[step]
    return tuple(path), value


def _marked(path: Path, root: Node) -> Path:
    """The path with each undeclared key marked as data, as the engine marks its own paths."""
    steps: list[str | int] = []
    is_secret = False
    for step, nodes in zip(path, nodes_at(root, path), strict=False):
        is_secret = is_secret or any(node.secret for node in nodes)
        is_position = type(step) is int and not any("object" in (node.kinds or ()) for node in nodes)
        is_declared = any(step in (node.properties or ()) for node in nodes)
        steps.append(step if is_position or is_declared else as_data(step, is_secret))
    return tuple(steps)


def _as_json(value: Any) -> bytes | None:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode() if is_json(value) else None
    except ValueError:
        return None


def _with_undeclared(sent: Any, built: Any) -> Any:
    """Pydantic drops a TypedDict's undeclared keys and reorders the rest; undo both."""
    if sent is built:
        return built
    if type(sent) is dict and type(built) is dict and built.keys() <= sent.keys():
        return {key: _with_undeclared(item, built[key]) if key in built else item for key, item in sent.items()}
    if type(sent) is list and type(built) is list and len(sent) == len(built):
        return list(map(_with_undeclared, sent, built))
    return built


def _with_instances(value: Any, nodes: list[Node], constructors: Constructors, path: Path = ()) -> Any:
    """The value with its models built from the inside out.

    Pydantic tries every branch of an untagged union at every level, which takes exponential time. The nodes already
    know which branch fits, and pydantic does not look into an instance that it is handed.
    """
    if type(value) not in (dict, list) or not nodes:
        return value
    applied = list(nodes)
    for node in applied:
        applied += node.all_of
        for choice in node.choices:
            applied += meant_branches(choice.branches, value)[:1]
    if type(value) is list:
        items = []
        for index, item in enumerate(value):
            below = [each for node in applied if (each := node.for_index(index))]
            items.append(_with_instances(item, below, constructors, (*path, index)))
        return items
    entries = {}
    for key, item in value.items():
        below = [each for node in applied for each in node.for_key(key)]
        entries[key] = _with_instances(item, below, constructors, (*path, key))
    construct = next((constructors[node.class_id] for node in applied if node.class_id in constructors), None)
    return construct(entries, path) if construct else entries
