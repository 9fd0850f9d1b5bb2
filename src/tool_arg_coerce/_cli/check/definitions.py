"""Finding the tool definitions in a file."""

from collections.abc import Iterator
from typing import Any

from ..._base.display import show
from ..._base.errors import SchemaError
from ..._tree.targets import Definition, read_definition
from ..console import CommandError, Console
from ..records import Broken, RecordReader
from ..sources import read_text, source_name

# The keys under which requests, and MCP's answer to `tools/list`, hold their tools.
_HOLDERS = ("tools", "functions", "functionDeclarations", "function_declarations", "toolConfig", "result")
_MAX_NESTING = 8


def read_schemas(path: str, console: Console) -> dict[str, Any]:
    """Any fault ends the command, since the calls of a skipped tool would be reported as refused."""
    schemas: dict[str, Any] = {}
    for line, record in RecordReader(read_text(path, console)):
        place = f"{source_name(path)}: line {line}"
        try:
            if type(record) is Broken:
                raise SchemaError(record.reason)
            for found in _definitions(record, 0):
                if isinstance(found, str):
                    console.warn(f"{place}: the tool {show(found)} has no schema, so its calls are not checked")
                    schemas[found] = None
                elif schemas.setdefault(found.name, found.schema) != found.schema:
                    raise SchemaError(f"two different tools are named {show(found.name)}")
        except SchemaError as error:
            raise CommandError(f"{place}: {error}") from None
    if not any(schema is not None for schema in schemas.values()):
        raise CommandError(f"{source_name(path)} has no tool definitions")
    return schemas


def _definitions(data: Any, depth: int) -> Iterator[Definition | str]:
    """A provider's built-in tool comes as its name alone."""
    inner = _held_by(data)
    if inner is not None and depth < _MAX_NESTING:
        for each in inner:
            yield from _definitions(each, depth + 1)
    elif definition := read_definition(data):
        yield definition
    elif not isinstance(data, dict) or "properties" in data or data.get("type") == "object":
        raise SchemaError(f"expected a tool definition with a name and a schema, got {show(data)}")
    elif isinstance(data.get("type"), str) and data.keys().isdisjoint(("function", "input", "arguments")):
        yield data["name"] if isinstance(data.get("name"), str) else data["type"]
    elif all(isinstance(schema, dict) for schema in data.values()):
        for name, schema in data.items():
            known = read_definition(schema) or read_definition({"name": name, "parameters": schema})
            yield Definition(name, known.schema if known else schema)
    else:
        raise SchemaError(f"expected a tool definition, a list of them or a map of names to schemas, got {show(data)}")


def _held_by(data: Any) -> list[Any] | None:
    if isinstance(data, list):
        return data
    for key in _HOLDERS if isinstance(data, dict) else ():
        held = data.get(key)
        if isinstance(held, list) or (isinstance(held, dict) and isinstance(held.get("tools"), list)):
            return [held]
    return None
