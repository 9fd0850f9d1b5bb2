"""Hostile input ends in a result or a short, clear error. A regression here shows as a hang."""

import json
from types import MappingProxyType
from typing import Annotated

import pytest
from pydantic import AfterValidator

from tests.support import array, obj, passes, problems, refusal
from tool_arg_coerce import Coercer, SchemaError, coerce_args, coerce_value

MILLION = 1_000_000
NODE = {"$ref": "#/$defs/node"}
TREE = {"$defs": {"node": obj(n="integer", next=NODE, kids=array(NODE))}, **NODE}


def recursive(node):
    return {"$defs": {"node": node}, **NODE}


def tagged(tag):
    return obj(["op", "next"], next=NODE, op={"const": tag})


RECURSIVE = {
    "tagged": recursive({"oneOf": [tagged("a"), tagged("b"), tagged("c"), {"type": "integer"}]}),
    "untagged": recursive({"anyOf": [obj(["x"], next=NODE), obj(["op"], next=NODE), {"type": "integer"}]}),
    "one or many": recursive({"anyOf": [array(NODE), obj(["op"], next=NODE), {"type": "integer"}]}),
    "conditional": recursive(
        {
            "type": ["object", "integer"],
            "properties": {"next": NODE},
            "if": {"required": ["op"]},
            "then": {"properties": {"next": NODE}},
        }
    ),
}


def nested(depth, leaf, wrap=lambda inner: {"next": inner, "op": "c"}):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf


@pytest.mark.parametrize("depth", [30, 95])
@pytest.mark.parametrize("kind", RECURSIVE)
def test_a_deep_recursive_union_is_not_exponential(kind, depth):
    schema = RECURSIVE[kind]
    assert coerce_value(nested(depth, 1), schema).coercions == []
    assert coerce_value(nested(depth, "1"), schema).value == nested(depth, 1)
    for options in ({}, {"strict": True}, {"validate": False}, {"extra": "forbid"}):
        (problem,) = refusal(coerce_value, nested(depth, "x"), schema, **options).problems
        assert (problem.path, problem.code) == (("next",) * depth, "type")


@pytest.mark.parametrize("kind", ["integer", "number"])
@pytest.mark.parametrize("text", ["1e999999999", "1e-999999999", "9" * MILLION, "0." + "1" * MILLION], ids=len)
def test_a_number_past_the_limit_names_it(kind, text):
    (problem,) = refusal(coerce_args, {"n": text}, {"n": kind}).problems
    assert (problem.code, problem.expected) == ("too_large", "at most 1,000 characters in a number")


def test_a_number_at_the_limit_is_exact():
    assert coerce_value("9" * 1000, "integer").value == 10**1000 - 1
    assert coerce_args('{"n": %s}' % ("9" * 1000), {"n": "integer"}) == {"n": 10**1000 - 1}
    assert problems(coerce_args, '{"n": %s}' % ("9" * 1001), {"n": "integer"}) == [("", "too_large")]


@pytest.mark.parametrize(
    "schema", ["string", "boolean", {"enum": [1, 2]}, {"maximum": 1}, {"type": "number", "maximum": 1.5}]
)
def test_an_integer_too_long_to_print_is_refused_in_few_words(schema):
    assert len(str(refusal(coerce_value, 10**5000, schema))) < 300


@pytest.mark.parametrize("text", ["[" * MILLION, '{"a":' * MILLION, '{"a":' + "[" * 200 + "]" * 200 + "}"], ids=len)
def test_text_nested_past_the_limit_names_it(text):
    assert "100 levels" in str(refusal(coerce_args, text, {"a": "array"}))
    assert "100 levels" in str(refusal(coerce_args, {"a": text}, {"a": "array"}))


def test_text_past_the_limit_names_it():
    text = '{"a": "' + "x" * 17_000_000 + '"}'
    for sent in (text, text.encode(), {"a": text}):
        assert "16 MB" in str(refusal(coerce_args, sent, {"a": "object"}))


def test_input_nested_past_the_limit_or_containing_itself():
    loop = {"kids": []}
    loop["kids"] += [loop, loop]
    for sent in (loop, nested(101, {}), nested(5000, {})):
        assert problems(coerce_args, sent, TREE) == [("", "too_large")]
    assert passes(nested(99, {}), TREE)
    for schema in ({"uniqueItems": True}, {"enum": [[1]]}, "string", array("integer")):
        assert len(str(refusal(coerce_value, loop["kids"], schema, rules={"stringify": True}))) < 400


def test_very_many_bad_items_are_listed_but_not_printed():
    error = refusal(coerce_value, ["x"] * 100_000, array("integer"))
    assert len(error.problems) == 100_000
    assert len(str(error)) < 3000 and len(error.feedback()) < 3000
    assert refusal(coerce_value, [None] * 100_001, array("integer")).problems[0].code == "too_large"


def test_messages_stay_short_whatever_came_in():
    long = "\N{PILE OF POO}" * MILLION
    schema = {**obj(a={"enum": [f"{index}{long[:500]}" for index in range(500)]}), "additionalProperties": False}
    error = refusal(coerce_args, {"a": long, long: 1, **dict.fromkeys(map(str, range(5000)))}, schema, name=long)
    assert len(str(error).encode()) < 5000 and len(error.feedback().encode()) < 5000


@pytest.mark.parametrize(
    ("schema", "valid"),
    [
        ("string", True),
        ({"type": "string", "maxLength": 2}, True),
        ({"type": "string", "pattern": "^a.$"}, True),
        ({"enum": ["a\ud800"]}, True),
        ({"enum": ["abc"]}, False),
        ("integer", False),
    ],
)
def test_lone_surrogates(schema, valid):
    assert passes("a\ud800", schema) == valid


def test_a_lone_surrogate_in_a_key_or_a_message():
    assert coerce_args({"\ud800": "1"}, {"\ud800": "integer"}) == {"\ud800": 1}
    assert coerce_args({"\ud800": 1, "a": 1}, {"a": "integer"}) == {"\ud800": 1, "a": 1}
    error = refusal(coerce_args, {"a": "\ud800", "\ud800": 1}, {"a": "integer"}, extra="forbid")
    assert error.feedback().encode().count(b"\\ud800") == 3


def test_invalid_utf8():
    assert problems(coerce_args, b'{"a": "\xff"}', {"a": "string"}) == [("", "malformed")]
    assert problems(coerce_args, b'{"a": "\xc3', {"a": "string"}) == [("", "truncated")]


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(?=a)(?!b)(a+)+$", r"^(\w+\s?)*$"])
def test_a_pattern_that_would_backtrack(pattern):
    assert problems(coerce_value, "a" * 100_000 + "!", {"type": "string", "pattern": pattern}) == [("", "pattern")]


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        recursive(NODE),
        recursive({"anyOf": [NODE, {"type": "integer"}]}),
        recursive({"not": NODE}),
        {"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}, **obj(x={"$ref": "#/$defs/a"})},
    ],
)
def test_a_reference_cycle_is_a_schema_error(schema):
    with pytest.raises(SchemaError, match="cycle"):
        Coercer(schema)


def test_a_schema_past_the_limits():
    loop = obj()
    loop["properties"]["a"] = loop
    chain = {str(index): {"$ref": f"#/$defs/{index + 1}"} for index in range(5000)}
    for schema in (
        loop,
        nested(2000, {}, lambda inner: obj(a=inner)),
        {"$defs": {**chain, "5000": {}}, "$ref": "#/$defs/0"},
    ):
        with pytest.raises(SchemaError, match="100 levels"):
            Coercer(schema)


def test_a_schema_at_the_limit():
    schema = nested(99, {"type": "integer"}, lambda inner: obj(next=inner))
    assert coerce_args(nested(99, "1"), schema) == nested(99, 1)


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "properties"])
def test_references_that_double_at_each_step(keyword):
    def step(index):
        target = {"$ref": f"#/$defs/{index + 1}"}
        pair = [{**target, "minimum": 0}, {**target, "maximum": 9}]
        return obj(a=pair[0], b=pair[1]) if keyword == "properties" else {keyword: pair}

    schema = {
        "$defs": {**{str(index): step(index) for index in range(40)}, "40": {"type": "integer"}},
        "$ref": "#/$defs/0",
    }
    assert passes({} if keyword == "properties" else 5, schema)
    assert not passes("x", schema)


def test_many_unions_over_one_value():
    choices = [{"anyOf": [obj(**{f"a{index}": "integer"}), obj(**{f"b{index}": "integer"})]} for index in range(40)]
    schema = {**obj(n="integer"), "allOf": choices}
    assert coerce_args({"n": "1"}, schema) == {"n": 1}
    assert problems(coerce_args, {"n": "x"}, schema) == [("n", "type")]


@pytest.mark.parametrize("unit", [",", "(,", "1,", "1", " ", '"', "\\", "a, ", "-", "1.", "{}"])
def test_no_rule_is_quadratic_in_a_text(unit):
    everything = {"anyOf": [array("integer"), {"type": ["number", "boolean", "object", "null"]}, {"enum": ["a"]}]}
    for start in ("", "(", "1"):
        assert not passes(start + unit * 100_000 + "x", everything, fuzzy_enums=True)


def test_input_that_contains_itself_is_refused_on_every_route():
    def tool(items: Annotated[list, AfterValidator(len)]): ...

    loop = []
    loop.append(loop)
    assert problems(coerce_args, {"items": loop}, fn=tool) == [("", "too_large")]
    assert problems(coerce_args, MappingProxyType({"items": loop}), {}) == [("", "too_large")]
    assert problems(coerce_value, loop, recursive(array(NODE))) == [("", "too_large")]
    assert problems(coerce_value, loop, {"not": NODE, "$defs": {"node": array(NODE)}}) == [("", "too_large")]
    with pytest.raises(ValueError, match="100 levels"):
        coerce_args({}, {}, defaults={"items": loop})
    result = coerce_args({}, TREE)
    result["next"] = result
    assert result.warnings == []


def test_more_unknown_keys_than_can_be_listed():
    error = refusal(coerce_args, dict.fromkeys(map(str, range(100_005))), obj(a="integer"), extra="forbid")
    assert (len(error.problems), error.problems[0].code) == (100_001, "too_large")


def test_layers_of_encoding_and_of_envelopes_are_bounded():
    assert problems(coerce_args, nested(4, {"a": 1}, json.dumps), obj(a="integer")) == [("", "type")]
    wrapped = nested(500, {"a": 1}, lambda inner: {"args": inner})
    assert problems(coerce_args, wrapped, obj(["a"], a="integer")) == [("a", "missing"), ("args", "envelope")]
