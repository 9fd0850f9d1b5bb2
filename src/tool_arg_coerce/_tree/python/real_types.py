"""Building real types, once, from values that the tree has already found valid."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema

from ..._base import wording
from ..._base.display import Path
from ..._base.errors import CoercionError
from ..._base.limits import MAX_DEPTH, TooDeep
from ..._base.records import Problem
from ..nodes import Node, reachable
from ..verdicts import Scan
from .bottom_up import with_instances
from .core import Core, is_users_validator, walk
from .plain_types import JSON_SCALARS

_CLASSES = ("model", "dataclass")
# Up to this depth, trying every branch of every union costs pydantic less than the detour would.
_SHALLOW = 6


def validator_for(core: Core, definitions: Mapping[str, Core]) -> SchemaValidator:
    whole: Any = core
    if definitions and core["type"] != "definitions":
        others: Any = list(definitions.values())
        inner: Any = core_schema.definition_reference_schema(core["ref"]) if core.get("ref") in definitions else core
        whole = core_schema.definitions_schema(inner, others)
    return SchemaValidator(whole)


class RealType:
    """Builds one type with pydantic. Raises CoercionError, with paths from the value, if pydantic refuses."""

    def __init__(self, core: Core, definitions: Mapping[str, Core], node: Node) -> None:
        self._validator = validator_for(core, definitions)
        self._node = node
        self._finished_classes = tuple(_classes_at_top(core, definitions))
        steps = list(walk(core, definitions))
        kinds = {step["type"] for step in steps}
        self.has_validators = any(map(is_users_validator, steps))
        self._keeps_undeclared = "typed-dict" in kinds and not self.has_validators
        self._may_merge = not kinds.isdisjoint(("set", "frozenset", "dict")) and not self.has_validators
        # In Python mode a strict date or model wants an instance, and not its JSON spelling.
        self._strict = False if any(map(_wants_an_instance, steps)) else None
        # A lax union could pick a branch by converting. Strict JSON mode cannot, but what a validator or a default
        # hands on to it is no longer JSON.
        self._prefers_json = (
            any(step["type"] in ("union", "json") or callable(step.get("discriminator")) for step in steps)
            and kinds.isdisjoint(("function-before", "function-wrap", "call"))
            and not any(map(_validates_more_than_input, steps))
        )
        runs_users_code = self.has_validators or any(step.get("post_init") or step.get("custom_init") for step in steps)
        may_explode = {"union", "definition-ref"} <= kinds and not runs_users_code
        self._constructors = {
            id(step["cls"]): partial(self._construct, validator_for(step, definitions))
            for step in steps
            if may_explode and step["type"] in _CLASSES
        }

    def __call__(self, value: Any) -> Any:
        if isinstance(value, self._finished_classes):
            return value
        # A user's validator may change what it is given.
        given = _copy_containers(value) if self.has_validators else value
        if self._constructors and not _is_json(given, MAX_DEPTH - _SHALLOW):
            given = with_instances(given, [self._node], self._constructors, Scan())
        try:
            built = self._validate(given)
        except ValidationError as error:
            raise CoercionError(self._problems(error, value)) from None
        except Exception as error:
            problem = self._problem((), value, f"{type(error).__name__}: {error}")
            raise CoercionError([problem]) from None if self._node.holds_secret else error
        if self._may_merge and (merged := [self._problem(*each, wording.MERGED) for each in _merged(value, built, ())]):
            raise CoercionError(merged)
        return _with_undeclared(value, built) if self._keeps_undeclared else built

    def _construct(self, validator: SchemaValidator, fields: Any, place: Path) -> Any:
        try:
            return validator.validate_python(fields, strict=self._strict)
        except ValidationError as error:
            raise CoercionError(self._problems(error, fields, place)) from None

    def _validate(self, value: Any) -> Any:
        if self._prefers_json and (text := _as_json(value)):
            return self._validator.validate_json(text, strict=True)
        return self._validator.validate_python(value, strict=self._strict)

    def _problems(self, error: ValidationError, value: Any, place: Path = ()) -> list[Problem]:
        problems: dict[Path, Problem] = {}
        for detail in error.errors(include_url=False, include_context=False, include_input=False):
            path, found = _locate(value, detail["loc"])
            path = place + path
            if detail["type"] == "missing":
                path = (*path, *detail["loc"][-1:])
                problems.setdefault(path, wording.missing_key(path, "a value"))
            elif path not in problems:
                problems[path] = self._problem(path, found, detail["msg"].removeprefix("Value error, "))
        return list(problems.values())

    def _problem(self, path: Path, value: Any, reason: str) -> Problem:
        nodes = reachable([self._node], Node.in_place)
        for index, step in enumerate(path):
            if any(node.secret for node in nodes):
                path = path[:index]
                break
            below = (node.for_key(step) if isinstance(step, str) else [node.for_index(step)] for node in nodes)
            nodes = reachable((each for found in below for each in found if each), Node.in_place)
        secret = any(node.holds_secret for node in nodes or [self._node])
        received = wording.describe_value(value, secret)
        return wording.rejected(path, received, wording.REJECTED_SECRET if secret else reason)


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
    inner = validator["schema"]
    while inner["type"] in ("function-after", "function-wrap"):
        inner = inner["schema"]
    # A class's own validators take its reference from it.
    return inner["type"] in _CLASSES and "ref" not in inner and "ref" in validator


def _wants_an_instance(step: Core) -> bool:
    is_strict = step.get("strict") or step.get("config", {}).get("strict")
    return bool(is_strict) and step["type"] not in ("bool", "int", "float", "str", "list")


def _merged(sent: Any, built: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """The sets and maps in which two spellings of one value became one entry."""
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


def _copy_containers(value: Any, depth: int = 0) -> Any:
    if type(value) not in (list, dict):
        return value
    if depth > MAX_DEPTH:
        raise TooDeep
    if type(value) is list:
        return [_copy_containers(item, depth + 1) for item in value]
    return {key: _copy_containers(item, depth + 1) for key, item in value.items()}


def _is_json(value: Any, depth: int = 0) -> bool:
    if type(value) is dict:
        return depth < MAX_DEPTH and all(type(key) is str and _is_json(item, depth + 1) for key, item in value.items())
    if type(value) is list:
        return depth < MAX_DEPTH and all(_is_json(item, depth + 1) for item in value)
    return type(value) in JSON_SCALARS


def _as_json(value: Any) -> bytes | None:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode() if _is_json(value) else None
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
