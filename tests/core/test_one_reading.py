"""Malformed calls that have one reading, each kind beside the inputs that look like it and have another."""

import json
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, Json, SecretStr

from tests.support import array, obj, problems, refusal, replay, same
from tool_arg_coerce import Toolbox, coerce_args, coerced

WORDS, NUMBERS = array("string"), array("integer")
PORT = obj(["port"], port="string", days="integer")
FILTERS = array(obj(state="string", owner="string"))
COLOURS = array({"enum": ["red", "green", "light blue"]})
DOCUMENT = {"type": "string", "contentMediaType": "application/json"}


def mends(sent, target, meant, rule):
    """Lax mode converts by this rule, in a toolbox too. Without it the call is refused. Gives the strict feedback."""
    result = coerce_args(sent, target)
    assert same(result.args, meant)
    assert rule in [each.rule for each in result.coercions]
    is_read_as_json = isinstance(sent, str) and result.coercions[0].original != sent
    assert same(replay(json.loads(sent) if is_read_as_json else sent, result.coercions), meant)
    assert coerce_args(meant, target).coercions == []

    box = Toolbox()
    box.add(lambda **arguments: arguments, schema=target, name="find")
    assert same(box.dispatch({"name": "find", "args": sent}).value, meant)

    refusal(coerce_args, sent, target, rules={rule: False})
    return refusal(coerce_args, sent, target, strict=True).feedback()


class Filter(BaseModel):
    state: str = "any"
    owner: str = "anyone"


class Colour(Enum):
    RED = "red"
    GREEN = "green"


NOTHING = [{}, "", None, [], "{}", " ", "null", {"": {}}, {"": ""}]


@pytest.mark.parametrize("nothing", NOTHING)
@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        obj(),
        obj(all="boolean"),
        {**obj(), "additionalProperties": False},
        {**obj(all="boolean"), "additionalProperties": False},
        {**obj(all="boolean"), "additionalProperties": True},
        {"type": "object", "maxProperties": 3},
        {"anyOf": [obj(all="boolean"), obj(limit="integer")]},
    ],
)
def test_a_blank_key_with_nothing_in_it_is_no_arguments(schema, nothing):
    for sent in ({"": nothing}, json.dumps({"": nothing})):
        assert "for no arguments, send {}" in mends(sent, schema, {}, "unwrap_envelope")


@pytest.mark.parametrize("nothing", NOTHING)
@pytest.mark.parametrize("function", [lambda: locals(), lambda all=False: {}, lambda **keywords: keywords])
def test_a_function_is_not_passed_a_blank_key(function, nothing):
    box = Toolbox()
    box.add(function, name="find")
    assert coerced(function)(**{"": nothing}) == coerce_args({"": nothing}, fn=function) == {}
    assert box.dispatch({"name": "find", "args": {"": nothing}}).value == {}
    assert coerce_args({"": nothing}, Filter) == {}
    assert "for no arguments" in refusal(coerced(function, strict=True), **{"": nothing}).feedback()


@pytest.mark.parametrize(
    "sent",
    [
        {"port": "Oban", "": ""},
        {"": {"port": "Oban"}},
        {"": None, "arguments": {"port": "Oban"}},
        {"arguments": {"": "", "port": "Oban"}},
    ],
)
def test_a_blank_key_is_taken_from_beside_or_around_the_arguments(sent):
    mends(sent, PORT, {"port": "Oban"}, "unwrap_envelope")


@pytest.mark.parametrize("value", ["docs", "none", 0, False, [""], {"": "docs"}, {"other": 1}])
def test_a_blank_key_that_has_a_value_is_refused(value):
    refusal(coerce_args, {"": value}, obj(path="string"))


@pytest.mark.parametrize(
    ("schema", "sent", "options"),
    [
        ({"type": "object", "additionalProperties": {"type": "string"}}, {"": ""}, {}),
        ({"type": "object", "additionalProperties": {"type": "object"}}, {"": {}}, {"extra": "drop"}),
        (obj(**{"": "string"}), {"": ""}, {}),
        (obj(headers="object"), {"headers": {"": {}}}, {}),
        (obj(all="boolean"), {"": {}}, {"extra": "allow"}),
    ],
)
def test_a_blank_key_that_may_be_data_is_kept(schema, sent, options):
    assert coerce_args(sent, schema, **options) == sent


@pytest.mark.parametrize(
    "trailer",
    [
        *["<|call|>", "\t<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|tool_call_end|>", "<|tool_call:end|>", "</s>"],
        *["<｜tool▁call▁end｜><｜tool▁calls▁end｜>", "<tool_call|>", "<eos>", "<seed:eos>", "<end_of_turn>", "[e~["],
        *["\n</tool_call>", "</function>\n</tool_call>\n<|im_end|>\n", "</invoke></minimax:tool_call>", "</TOOLCALL>"],
        *["</｜DSML｜invoke>", "</arguments></tool_use>", "[/TOOL_CALLS]", "[END_TOOL_REQUEST]", "<|END_ACTION|>"],
        *["}</tool_call>", "\n```<｜tool▁call▁end｜>", "\\n</tool_call>"],
    ],
)
def test_what_closes_a_call_may_trail_its_arguments(trailer):
    assert "nothing more" in mends('{"port": "Oban"}' + trailer, PORT, {"port": "Oban"}, "text_to_container")
    refusal(coerce_args, '{"port": "Oban", "days": 1' + trailer.lstrip("}"), PORT)


@pytest.mark.parametrize(
    "sent",
    [
        *[
            "{}<|tool_call_argument_begin|>",
            "{}<|message|>",
            "{}<｜tool▁sep｜>",
            "{}<tool_call>",
            '{}<|"|>',
            "{}<|call",
        ],
        *['{"days": 1}</parameter>', '{"days": 1}</arg_value>', '{"days": 1}</think>', '{"days": 1}</where>'],
        *['{}<|call|>{"days": 1}', '{"days": 1}<|call|>, "port": "Oban"}', '{"days": 1}</tool_call> No, wait.'],
        *["<|call|>", "null}", '[{"days": 1}]}'],
    ],
)
def test_a_trailer_that_may_hide_more_arguments_is_refused(sent):
    assert problems(coerce_args, sent, obj(port="string", days="integer")) == [("", "malformed")]


@pytest.mark.parametrize("escape", [r"\n", r"\r\n", r"\n\t", r"\n  ", r"\\n"])
def test_an_escaped_line_break_between_tokens_is_layout(escape):
    meant = {"text": "a\nb\\n", "span": [30, -4], "all": True}
    tokens = ["{", '"text"', ":", json.dumps(meant["text"]), ', "span": [', "30,", "-4", '], "all":', "true", "}"]
    schema = obj(text="string", span=NUMBERS, all="boolean")
    mends(escape.join(["", *tokens, ""]), schema, meant, "text_to_container")
    mends({"span": f"[{escape}30,{escape}45{escape}]"}, schema, {"span": [30, 45]}, "text_to_container")


@pytest.mark.parametrize(
    ("schema", "sent"),
    [(WORDS, r"[\r\n]"), (WORDS, r"[\t]"), (NUMBERS, r"[1\n2]"), (NUMBERS, r"[1,\b2]"), ("object", r"{\title: 1}")],
)
def test_an_escape_that_may_be_content_is_not_layout(schema, sent):
    refusal(coerce_args, {"a": sent}, obj(a=schema))


@pytest.mark.parametrize(
    ("schema", "items"),
    [
        (WORDS, ["a.md", "b.md"]),
        (WORDS, ["a.md"]),
        ({"anyOf": [WORDS, {"type": "null"}]}, ["a.md"]),
        (FILTERS, [{"state": "old"}]),
        (array("object"), [{"a": 1}, {"b": 2}]),
        (array(NUMBERS), [[1, 2], [3]]),
    ],
)
@pytest.mark.parametrize("required", [["rows"], []])
def test_a_bare_array_is_the_only_parameter(schema, items, required):
    for sent in (items, json.dumps(items), f"{items!r}<|call|>"):
        assert 'as {"rows": ...}' in mends(sent, obj(required, rows=schema), {"rows": items}, "add_wrapper")
    refusal(coerce_args, items, obj(required, rows=schema), strict={"rows"})


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (obj(["rows"], rows=WORDS, encoding="string"), ["a.md", "utf-8"]),
        (obj(["rows"], rows="string"), ["a.md"]),
        (obj(["rows"], rows="array"), [[1, 2]]),
        (obj(["rows"], rows=WORDS), ['["a.md", "b.md"]']),
        (obj(["rows"], rows=WORDS), ['{"rows": ["a.md"]}']),
        (obj(["rows"], rows=WORDS), [""]),
        (obj(["rows"], rows=WORDS), "[]"),
        (obj(["rows"], rows=FILTERS), [{}]),
        (obj(["rows"], rows="array"), [{"rows": [1]}, {"rows": [2]}]),
        (obj(["rows"], rows="array"), [{"name": "find", "arguments": {"rows": [1]}}] * 2),
    ],
)
def test_a_bare_array_with_another_reading_is_refused(schema, sent):
    refusal(coerce_args, sent, schema)


def test_the_arguments_alone_in_a_list_are_not_taken_for_an_item():
    for sent in ([{"rows": [1]}], [{"arguments": {"rows": [1]}}]):
        assert coerce_args(sent, obj(["rows"], rows="array")) == {"rows": [1]}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        (WORDS, [{"item": "a"}, "b"], ["a", "b"]),
        (NUMBERS, '[{"item": "3"}, {"item": 4}]', [3, 4]),
        (array({"type": ["boolean", "null"]}), [{"item": True}, {"item": None}], [True, None]),
        (COLOURS, {"item": [{"item": "red"}]}, ["red"]),
        (FILTERS, [{"item": {"state": "old"}}], [{"state": "old"}]),
        (array(PORT), [{"item": {"port": "Oban", "days": "2"}}], [{"port": "Oban", "days": 2}]),
    ],
)
def test_items_are_taken_out_of_their_wrappers(schema, sent, meant):
    mends({"a": sent}, obj(a=schema), {"a": meant}, "unwrap_envelope")


def test_strict_mode_says_how_to_send_a_wrapped_item():
    assert 'Send "a"' in refusal(coerce_args, {"a": [{"item": "a"}]}, obj(a=WORDS), strict=True).feedback()
    error = refusal(coerce_args, {"a": [{"item": {"state": "old"}}]}, obj(a=FILTERS), strict=True)
    assert "one level up" in error.feedback()


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ("string", {"item": "rope"}),
        (WORDS, [{"item": "rope", "count": 2}]),
        (WORDS, [{"item": ["a", "b"]}]),
        (WORDS, [{"item": None}]),
        (WORDS, [{"name": "rope"}]),
        (FILTERS, [{"item": {}}]),
        (FILTERS, [{"item": {"other": 1}}]),
        (array({"anyOf": [{"type": "string"}, obj(["item", "count"], item="string")]}), [{"item": "rope"}]),
    ],
)
def test_an_object_that_is_no_mere_wrapper_is_refused(schema, sent):
    refusal(coerce_args, {"a": sent}, obj(a=schema))


def test_an_item_key_that_may_be_data_is_kept():
    sent = {"a": [{"item": "5"}]}
    assert coerce_args(sent, obj(a=array("object"))) == sent
    assert coerce_args(sent, {"a": list[dict[str, int]]}) == {"a": [{"item": 5}]}
    assert coerce_args(sent, obj(a=array(DOCUMENT))) == {"a": ['{"item": "5"}']}
    assert coerce_args(sent, obj(a=WORDS), rules={"stringify": True}) == {"a": ['{"item": "5"}']}


@pytest.mark.parametrize("schema", [WORDS, NUMBERS, COLOURS, {"anyOf": [WORDS, {"type": "null"}]}])
def test_an_empty_object_is_an_empty_list_of_scalars(schema):
    assert '"a": []' in mends({"a": {}}, obj(a=schema), {"a": []}, "object_to_list")


@pytest.mark.parametrize(
    "schema", [FILTERS, "array", array(NUMBERS), array(DOCUMENT), {"anyOf": [WORDS, PORT]}, {**WORDS, "minItems": 1}]
)
def test_an_empty_object_that_may_be_something_else_is_refused(schema):
    refusal(coerce_args, {"a": {}}, obj(a=schema))


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("[red, green]", ["red", "green"]),
        ("[red]", ["red"]),
        (" [\n light blue,red\n] ", ["light blue", "red"]),
        ("[red, 'green']", ["red", "green"]),
    ],
)
def test_members_in_brackets_need_no_quotes(sent, meant):
    assert json.dumps(meant) in mends({"a": sent}, obj(a=COLOURS), {"a": meant}, "comma_list")


def test_members_in_brackets_are_matched_as_any_others():
    refusal(coerce_args, {"a": "[Red, LIGHT_BLUE]"}, obj(a=COLOURS))
    assert coerce_args({"a": "[Red, LIGHT_BLUE]"}, obj(a=COLOURS), fuzzy_enums=True) == {"a": ["red", "light blue"]}


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        *[(COLOURS, each) for each in ["[red, pink]", "[red, green", "[red,,green]", "[red green]", "[red], [green]"]],
        *[(array({"enum": ["a", "b", "c", "a,b", "[c]"]}), each) for each in ["[a,b]", "[a,b,c]", "[c]"]],
        (array({"anyOf": [{"enum": ["a", "b"]}, {"type": "string"}]}), "[a, b]"),
        (NUMBERS, "[1,000]"),
        (WORDS, "[red]"),
    ],
)
def test_words_in_brackets_that_no_enum_vouches_for_are_refused(schema, sent):
    refusal(coerce_args, {"a": sent}, obj(a=schema))


@pytest.mark.parametrize("sent", [{"é": [1, None]}, {}, ["a"], [1, 2], True, 1.5])
@pytest.mark.parametrize(
    "schema",
    [
        DOCUMENT,
        {**DOCUMENT, "nullable": True},
        {"anyOf": [DOCUMENT, {"type": "null"}]},
        {"type": "string", "contentMediaType": "application/geo+json; charset=utf-8"},
    ],
)
def test_a_string_that_holds_json_takes_the_value_itself(schema, sent):
    meant = {"a": json.dumps(sent, ensure_ascii=False)}
    assert "in quotes" in mends({"a": sent}, obj(a=schema), meant, "stringify")
    refusal(coerce_args, {"a": sent}, obj(a=schema), rules={"inferred": False})


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ("string", {"a": 1}),
        ({**DOCUMENT, "contentEncoding": "base64"}, {"a": 1}),
        ({"type": "string", "contentMediaType": "application/jsonl"}, [1, 2]),
        ({"anyOf": [PORT, DOCUMENT]}, {"days": 1}),
        (DOCUMENT, ['{"a": 1}']),
        (DOCUMENT, None),
    ],
)
def test_nothing_else_becomes_json_text_unasked(schema, sent):
    refusal(coerce_args, {"a": sent}, obj(["a"], a=schema), rules={"inferred": True})


def test_python_types_get_the_same_readings():
    @coerced
    def paint(
        colours: list[Colour],
        sizes: set[Literal["s", "m"]],
        tags: list[str] | None,
        rules: list[Filter],
        spec: Json[dict[str, int]],
        raw: Annotated[str, Field(json_schema_extra={"contentMediaType": "application/json"})],
    ):
        return colours, sizes, tags, rules, spec, raw

    painted = paint("[red, green]", [{"item": "s"}], {}, [{"item": {"state": "old"}}], {"a": 1}, [1])
    assert painted == ([Colour.RED, Colour.GREEN], {"s"}, [], [Filter(state="old")], {"a": 1}, "[1]")

    def sweep(rules: list[Filter]): ...

    assert coerce_args('[{"state": "old"}]</tool_call>', fn=sweep) == {"rules": [Filter(state="old")]}


PASSWORD = {"type": "string", "writeOnly": True}


@pytest.mark.parametrize(
    ("target", "sent"),
    [
        (obj(key=PASSWORD), {"key": "hunter2", "": {}}),
        (obj(key=PASSWORD), '{\\n"key": "hunter2"}<|call|>'),
        ({"keys": list[SecretStr]}, ["hunter2"]),
        ({"keys": list[SecretStr]}, {"keys": [{"item": "hunter2"}]}),
        (obj(logins=array(obj(key=PASSWORD))), {"logins": [{"item": {"key": "hunter2"}}]}),
        (obj(keys=array({"enum": ["hunter2"], "writeOnly": True})), {"keys": "[hunter2]"}),
        (obj(login={**DOCUMENT, "writeOnly": True}), {"login": {"key": "hunter2"}}),
        (obj(login={**DOCUMENT, "contentSchema": obj(key=PASSWORD)}), {"login": {"key": "hunter2"}}),
    ],
)
def test_a_secret_stays_out_of_the_records(target, sent):
    events = []
    result = coerce_args(sent, target, on_call=events.append)
    assert result.coercions
    assert "hunter2" not in repr([result.coercions, [tuple(each) for each in events[0].coercions]])


@pytest.mark.parametrize("number", ["0.12345678901234567890123", "1.000000000000000001", "12345678901234567890.5"])
def test_a_number_that_has_lost_digits_does_not_become_json_text(number):
    schema = obj(doc={"type": "string", "contentMediaType": "application/json"})
    assert problems(coerce_args, f'{{"doc": {{"a": [{number}]}}}}', schema) == [("doc", "type")]
    assert coerce_args('{"doc": {"a": [0.1, 1e300]}}', schema) == {"doc": '{"a": [0.1, 1e+300]}'}


@pytest.mark.parametrize(
    "item", [{"name": "t", "arguments": {"q": 1}}, {"type": "function", "function": {"name": "t"}}]
)
@pytest.mark.parametrize("items", [{}, obj(name="string")])
def test_a_bare_array_of_whole_calls_is_refused(items, item):
    assert problems(coerce_args, [item, item], obj(x=array(items))) == [("", "type")]
