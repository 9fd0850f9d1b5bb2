"""Schemas in every dialect, providers' definitions and flat maps."""

import datetime
import json

import pytest

from tests.support import array, obj, passes, refusal, same
from tool_arg_coerce import Coercer, SchemaError, coerce_args, coerce_value

SCHEMA = obj(["n"], n="integer")
DRAFT = "http://json-schema.org/draft-0{}/schema#"


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "list", "parameters": SCHEMA}},
        {"type": "function", "name": "list", "parameters": SCHEMA, "strict": True},
        {"name": "list", "description": "string", "input_schema": SCHEMA},
        {"name": "list", "parameters_json_schema": SCHEMA, "parameters": None},
        {"functionDeclarations": [{"name": "list", "parameters": SCHEMA}]},
        {"toolSpec": {"name": "list", "inputSchema": {"json": SCHEMA}}},
        {"toolSpec": {"name": "list", "inputSchema": {"json": json.dumps(SCHEMA)}}},
        {"name": "list", "inputSchema": SCHEMA, "outputSchema": obj(n="string")},
    ],
)
def test_a_whole_tool_definition(definition):
    assert coerce_args({"n": "1"}, definition) == {"n": 1}
    assert Coercer(definition).schema == SCHEMA
    assert refusal(coerce_args, {}, definition).tool == "list"


def test_the_definitions_of_sdks():
    genai, mcp = pytest.importorskip("google.genai.types"), pytest.importorskip("mcp.types")
    parameters = genai.Schema(type="OBJECT", properties={"n": genai.Schema(type="INTEGER", nullable=True)})
    for target in (genai.FunctionDeclaration(name="t", parameters=parameters), mcp.Tool(name="t", input_schema=SCHEMA)):
        assert Coercer(target)({"n": "1"}) == coerce_args({"n": "1"}, target) == {"n": 1}


@pytest.mark.parametrize(
    "definition", [{"name": "now", "description": "The time."}, {"type": "function", "name": "now"}]
)
def test_a_definition_without_parameters(definition):
    assert Coercer(definition).schema == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("target", "sent", "meant"),
    [
        ({"n": "integer", "flag": "boolean"}, {"n": "5"}, {"n": 5}),
        ({"type": "string"}, {"type": 5}, {"type": "5"}),
        ({"type": "object"}, {"type": 5}, {"type": 5}),
        ({"type": "object", "n": "int"}, {"type": "{}", "n": "1"}, {"type": {}, "n": 1}),
        ({"name": "string", "description": "string"}, {"name": 1}, {"name": "1"}),
        ({"name": "string", "parameters": "object"}, {"parameters": "{}"}, {"parameters": {}}),
        ({"properties": dict, "required": bool}, {"required": "no"}, {"required": False}),
        ({"n": {"type": "integer"}, "title": {"type": "string"}}, {"n": "1"}, {"n": 1}),
        ({"name": "t", "parameters": {"n": {"type": "integer"}}}, {"n": "1"}, {"n": 1}),
        ({"n": "integer", "ref": "string", "definitions": {"type": "array"}}, {"n": "1"}, {"n": 1}),
        ({"n": "integer", "type": "string", "tags": {"type": "array"}}, {"n": "1"}, {"n": 1}),
        ({"name": "t", "parameters": {"n": int}}, {"n": "1"}, {"n": 1}),
        ({"title": "Anything"}, {"n": "1"}, {"n": "1"}),
        ({}, {"n": "1"}, {"n": "1"}),
        (
            {"n": "number", "ids": list[int] | None, "day": datetime.date},
            {"n": "1", "ids": "1,2", "day": "2030-01-02"},
            {"n": 1, "ids": [1, 2], "day": datetime.date(2030, 1, 2)},
        ),
    ],
)
def test_flat_maps_are_told_from_schemas(target, sent, meant):
    assert same(coerce_args(sent, target).args, meant)


def test_coerce_value_takes_schemas_type_names_and_types():
    assert coerce_value(5, {"type": "string"}).value == "5"
    assert coerce_value("5", "integer").value == coerce_value("5", int).value == 5
    assert coerce_value("2030-01-02", set[datetime.date]).value == {datetime.date(2030, 1, 2)}
    assert coerce_value({"n": "5"}, {"n": "integer"}).value == {"n": "5"}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"$schema": DRAFT.format(4), "minimum": 1, "exclusiveMinimum": True, "const": 5}, 2, 1),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"id": "http://a.example/s", "definitions": {"n": {"id": "#n", "type": "null"}}, "$ref": "#n"}, None, 1),
        ({"items": [{"type": "null"}], "additionalItems": False}, [None], [None, 1]),
        (
            {
                "$schema": DRAFT.format(7),
                "definitions": {"n": {"type": "null"}},
                "$ref": "#/definitions/n",
                "type": "array",
            },
            None,
            [],
        ),
        (
            {"definitions": {"n": {"type": "null"}}, "items": {"id": "x", "items": {"$ref": "#/definitions/n"}}},
            [[None]],
            [[1]],
        ),
        ({"dependencies": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"$defs": {"n": SCHEMA}, "$ref": "#/$defs/n", "nullable": True}, None, {}),
        ({"type": "ARRAY", "min_items": "1", "items": {"any_of": [{"type": "NULL"}]}, "enum": None}, [None], []),
        ({"type": "INTEGER", "format": "enum", "enum": ["101"]}, 101, 102),
        ({"defs": {"n": {"type": "BOOLEAN"}}, "items": {"ref": "#/defs/n"}}, [True], [1]),
        ({"defs": {"n": {"type": "BOOLEAN"}}, "items": {"ref": "#/$defs/n"}}, [True], [1]),
        ({"type": "integer, string"}, "a", 1.5),
        ({"type": "dict", "properties": {"a": {"type": "tuple"}, "b": {"type": "any"}}}, {"a": [], "b": 1}, {"a": 1}),
        ({"type": "object", "properties": {"a": {"type": "float", "required": True}}}, {"a": 1}, {}),
        ({"type": "object", "properties": [], "x-unknown": {"type": 5}, "format": "email"}, {}, []),
        (
            {
                "$schema": "https://json-schema.org/draft/2019-09/schema",
                "$recursiveAnchor": True,
                **array({"$recursiveRef": "#"}),
            },
            [[]],
            [1],
        ),
    ],
)
def test_dialects_mean_what_their_authors_meant(schema, valid, invalid):
    assert passes(valid, schema, strict=True)
    assert not passes(invalid, schema, strict=True)


@pytest.mark.parametrize(
    ("pattern", "match", "other"),
    [
        (r"^\d+$", "12", "١٢"),
        ("^a$", "a", "a\n"),
        (r"^\w\b", "aé", "é"),
        (r"^\s\S$", "\ufeffa", "  "),
        ("^.$", "😀", "\r"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[[a&&b\]]+$", "[&]", "c"),
        (r"^[^]{2}[]?$", "\n\n", "\n"),
        (r"^{a}\/\-$", "{a}/-", "a/-"),
        (r"^\cJ\x41\u0042\u{43}\ud83d\ude00\0$", "\nABC😀\0", "ABC"),
        (r"^[\D][^\W]$", "a1", "11"),
        (r"^\p{Lu}(?<rest>\P{Lu})$", "Éa", "éa"),
        (r"^(?=.*\d)(?!.*x).{3}$", "ab1", "ax1"),
        (r"^(?=a)b|c", "c", "b"),
        (r"(?<!\d)a$", "١a", "a\n"),
        (r"^(?<q>a|b)\k<q>\1$", "aaa", "aba"),
        (r"(?s)^a.b$", "a\nb", "ab"),
        (r"(?m)^a$", "a\nb", "ab"),
        (r"^[[:alpha:]]\pL$", "aé", "a]"),
        (r"(?i)^abc\Z", "ABC", "ABCD"),
        (r"^.{0,20000}$", "a" * 20_000, "a" * 20_001),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_patterns_are_ecma_262(pattern, match, other):
    assert passes(match, {"type": "string", "pattern": pattern})
    assert not passes(other, {"type": "string", "pattern": pattern})


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (obj(a="intger"), '#/properties/a/type: "intger" is not a type'),
        (obj(a={"type": 5}), "#/properties/a/type"),
        (obj(a={"minimum": "5"}), "#/properties/a/minimum: must be a number"),
        (obj(a={"multipleOf": 0}), "multipleOf"),
        (obj(a={"maxLength": -1}), "maxLength"),
        (obj(a={"enum": "abc"}), "#/properties/a/enum"),
        (obj(a={"pattern": "("}), "#/properties/a/pattern"),
        (obj(a={"pattern": r"\u{fffffffffffffffffff}"}), "#/properties/a/pattern"),
        (obj(a={"pattern": 5}), "#/properties/a/pattern"),
        (obj(a={"anyOf": {}}), "#/properties/a/anyOf: expected an array"),
        ({"type": "object", "properties": {"a": 5}}, "#/properties/a: a schema is an object"),
        ({"type": "object", "required": "a"}, "#/required"),
        (obj(a={"$ref": "#/$defs/gone"}), r'#/properties/a/\$ref: "#/\$defs/gone" points to nothing'),
        (obj(a={"$ref": "https://schemas.example/a.json"}), "never fetched"),
        (array("string"), "must allow an object"),
        ({"n": "intger"}, 'flat map at "n"'),
        ({"type": "string", "n": "intger"}, 'flat map at "n"'),
        ({"name": "t", "input_schema": {"json": "{"}}, "not a JSON object"),
        ({"functionDeclarations": []}, "declares 0"),
        ([SCHEMA], "A target is"),
        (list[int], "A target is"),
    ],
)
def test_a_broken_target_names_the_place(target, message):
    with pytest.raises(SchemaError, match=message):
        Coercer(target)
