"""Part of the contract: with a schema that differs from the signature, nothing runs that either would refuse.

Each schema is the signature's, with random edits. `jsonschema` and strict pydantic judge what the tool received.
"""

import copy
import json
import random
from collections import Counter
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from tool_arg_coerce import Coercer, SchemaError, Toolbox, coerced


class Where(BaseModel):
    limit: int = Field(10, validation_alias=AliasChoices("limit", "top"))
    live: bool = False


class Row(TypedDict, total=False):
    limit: int
    tags: list[str]


TYPES = [int, float, bool, str, int | str, Annotated[int, Field(le=50)], Literal["a", "b"], list[int], Where, Row]
TYPES += [list[Row], dict[str, int], int | None, str | None]
KINDS = ["integer", "number", "string", "boolean", "array", "object"]
LIMITS = [{"maximum": 10}, {"minimum": 3}, {"maxLength": 1}, {"maxItems": 1}, {"enum": [5, "a", True]}]
LIMITS += [{"not": {"const": 5}}, {"additionalProperties": False}, {"required": ["limit"]}]
SCALARS = [5, "5", 500, "500", 2.0, 2.5, True, "true", "no", "a", "abc", None]
OPTIONS = [{}, {}, {"extra": "drop"}, {"extra": "allow"}, {"refuse": False}, {"rename": True}, {"fuzzy_enums": True}]


def edited(schema, definitions, rng):
    """A copy in which some places take more kinds, fewer kinds or any value, or have another limit."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    schema = {key: each for key, each in schema.items() if key != "default"}
    if "anyOf" in schema and rng.random() < 0.5:
        schema = dict(rng.choice(schema["anyOf"]))
    if "properties" in schema:
        schema["properties"] = {key: edited(each, definitions, rng) for key, each in schema["properties"].items()}
    for key in {"items", "additionalProperties"} & schema.keys():
        schema[key] = edited(schema[key], definitions, rng)
    if rng.random() < 0.3 and "type" in schema:
        schema["type"] = list(dict.fromkeys([schema["type"], rng.choice(KINDS)]))
    elif rng.random() < 0.1:
        schema = {}
    return schema | rng.choice(LIMITS) if rng.random() < 0.5 else schema


def value(rng, depth=0):
    kind = rng.choice(["scalar"] * (2 + 3 * depth) + ["array", "object", "object", "text"])
    if kind == "array":
        return [value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == "object":
        keys = rng.sample(["limit", "limit", "top", "Limit", "live", "tags", "a"], rng.randrange(3))
        return {key: value(rng, depth + 1) for key in keys}
    return json.dumps(value(rng, depth + 1)) if kind == "text" else rng.choice(SCALARS)


def through_a_toolbox(function, schema, options):
    box = Toolbox(**options)
    box.add(function, name="tool", schema=schema)
    return lambda sent: box.dispatch({"name": "tool", "args": sent})


def through_an_adapter(function, schema, options):
    pytest.importorskip("anthropic")
    from anthropic import beta_tool
    from anthropic.lib.tools import ToolError

    from tool_arg_coerce.integrations.anthropic import coerce_tools

    (tool,) = coerce_tools([beta_tool(function, name="tool", input_schema=schema)], **options)

    def send(sent):
        try:
            tool.call(sent)
        except ToolError as error:
            assert "was not run" in str(error)

    return send


@pytest.mark.parametrize("declare", [through_a_toolbox, through_an_adapter])
@pytest.mark.parametrize("decorate", [lambda function: function, coerced], ids=["plain", "coerced"])
def test_nothing_runs_that_the_schema_or_the_types_would_refuse(declare, decorate):
    rng, counts, received = random.Random(0), Counter(), []
    for annotation in TYPES * 12:

        def function(a: annotation):
            received.append(a)
            return "ran"

        own = Coercer(function).schema
        part = edited(own["properties"]["a"], own.get("$defs"), rng)
        schema = {"type": "object", "properties": {"a": part}, "required": ["a"]}
        try:
            send = declare(decorate(function), copy.deepcopy(schema), rng.choice(OPTIONS))
        except SchemaError:
            continue
        by_schema, by_types = Draft202012Validator(part), TypeAdapter(annotation)
        for _ in range(40):
            sent = value(rng)
            received.clear()
            send(rng.choice([{"a": sent}] * 4 + [{"a": {"a": sent}}, {"arguments": {"a": sent}}]))
            counts[bool(received)] += 1
            for each in received:
                plain = each.model_dump(exclude_unset=True) if isinstance(each, BaseModel) else to_jsonable_python(each)
                assert by_schema.is_valid(plain), (annotation, part, sent, each)
                by_types.validate_python(each, strict=True)
    assert min(counts[True], counts[False]) > 400, counts
