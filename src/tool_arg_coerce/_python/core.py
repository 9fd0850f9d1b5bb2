"""Reading pydantic's core schemas."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from .._base.limits import MAX_DEPTH

Core = Mapping[str, Any]
AliasPath = tuple[str | int, ...]

JSON_SCALARS = (str, int, float, bool, type(None))
NOT_SCHEMAS = frozenset({"metadata", "serialization", "default", "expected", "members", "config", "computed_fields"})
_FIELD_HOLDERS = ("model-fields", "dataclass-args", "typed-dict")


def is_json(value: Any, depth: int = 0) -> bool:
    """Whether pydantic could be given the value as JSON text."""
    if type(value) is dict:
        return depth < MAX_DEPTH and all(type(key) is str and is_json(item, depth + 1) for key, item in value.items())
    if type(value) is list:
        return depth < MAX_DEPTH and all(is_json(item, depth + 1) for item in value)
    return type(value) in JSON_SCALARS


def edited_copy(core: Any, edit: Callable[[Core, dict[str, Any]], Core], shared: Collection[str] = NOT_SCHEMAS) -> Any:
    """A copy of a core schema. `edit` gets each schema in it with its copy, innermost first, and gives what to keep.

    What stands under the `shared` keys is not copied.
    """
    if type(core) in (list, tuple):
        return type(core)(edited_copy(each, edit, shared) for each in core)
    if not isinstance(core, dict):
        return core
    if not isinstance(core.get("type"), str):  # a map of fields or of tags
        return {key: edited_copy(each, edit, shared) for key, each in core.items()}
    return edit(core, {key: each if key in shared else edited_copy(each, edit, shared) for key, each in core.items()})


def definitions_of(core: Core) -> dict[str, Core]:
    return {each["ref"]: each for each in core.get("definitions", ())}


def walk(core: Core, definitions: Mapping[str, Core], stops_at: Collection[str] = ()) -> Iterator[Core]:
    """The schema and every schema within it, references followed. It does not enter the types in `stops_at`."""
    seen = set()
    pending: list[Any] = [core]
    while pending:
        current = pending.pop()
        if isinstance(current, list | tuple):
            pending += current
        elif isinstance(current, dict) and id(current) not in seen:
            seen.add(id(current))
            if not isinstance(current.get("type"), str):  # a map of fields or of tags
                pending += current.values()
                continue
            yield current
            if current["type"] in stops_at:
                continue
            pending += [value for key, value in current.items() if key not in NOT_SCHEMAS]
            if current["type"] == "definition-ref":
                pending.append(definitions.get(current["schema_ref"]))


def annotated_options(core: Core) -> Mapping[str, Any] | None:
    """The options of the `Coerce` annotation that made this step, if one did."""
    is_before_type = core["type"] in ("function-before", "function-wrap")
    return getattr(core["function"]["function"], "coerce_options", None) if is_before_type else None


def is_users_validator(core: Core) -> bool:
    """Whether this step runs a user's function, rather than one that belongs to a type of pydantic's."""
    if not core["type"].startswith("function-") or annotated_options(core) is not None:
        return False
    function = core["function"]["function"]
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.partition(".")[0] not in ("pydantic", "pydantic_core")


def reads_info(core: Core) -> bool:
    """Whether a user's validator outside any class takes a `ValidationInfo`, and so may read the earlier arguments."""
    steps = walk(core, {}, stops_at=("model", "dataclass", "typed-dict"))
    return any(is_users_validator(step) and step["function"]["type"] == "with-info" for step in steps)


def validator_id(core: Core) -> int:
    """What identifies this step, if it is a user's validator that sees a value before its type does. Otherwise 0."""
    return id(core["function"]) if core["type"] != "function-after" and is_users_validator(core) else 0


def fields_of(core: Core) -> dict[str, Core]:
    fields = core["fields"]
    return dict(fields) if isinstance(fields, dict) else {field["name"]: field for field in fields}


def own_fields(core: Core, definitions: Mapping[str, Core]) -> tuple[dict[str, Core], Core]:
    """The fields and the configuration of a class, from under its validators and references."""
    config: Core = {}
    while True:
        config = core.get("config", config)
        if core["type"] in _FIELD_HOLDERS:
            return fields_of(core), config
        inner = definitions.get(core.get("schema_ref", "")) or core.get("schema")
        if inner is None:
            return {}, config
        core = inner


def alias_paths(name: str, field: Core, config: Core) -> list[AliasPath]:
    """Every place where pydantic looks for a field."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(name,)]
    paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    by_name = config.get("populate_by_name") or config.get("validate_by_name")
    return list(dict.fromkeys(map(tuple, [*paths, [name]] if by_name else paths)))


def alias_keys(paths: list[AliasPath]) -> tuple[str, ...]:
    return tuple(str(path[0]) for path in paths if len(path) == 1)
