"""Each rule, with what it converts beside the near misses that it must refuse."""

import math
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from tests.support import array, obj, problems, refusal, same
from tool_arg_coerce import ABSENT, coerce_args, coerce_value

WORDS, NUMBERS, FLOATS = array("string"), array("integer"), array("number")
LABELS = array({"enum": ["bug", "epic", "needs review", "a,b", "a", "b"]})
ROWS = array(obj(id="integer"))
NULLABLE = {"type": ["integer", "null"]}

CONVERTED = {
    "text_to_integer": [
        *[
            ("integer", *pair)
            for pair in [("20", 20), (" -40 ", -40), ("+5", 5), ("08", 8), ("75.0", 75), ("1e3", 1000)]
        ],
        ("integer", "123456789012345678901234567890.0", 123456789012345678901234567890),
        *[
            ("integer", *pair)
            for pair in [("1200e-2", 12), ("25.00", 25), ("25.0000", 25), ("0.000", 0), ("2500.000", 2500)]
        ],
    ],
    "text_to_number": [
        *[("number", *pair) for pair in [("0.65", 0.65), (".5", 0.5), ("1e-3", 0.001), ("7", 7), ("2.0", 2.0)]],
        ("number", "9007199254740993", 9007199254740993),
        ("number", "9007199254740993.0", 9007199254740993),
        ("number", "0e-999", 0.0),
    ],
    "text_to_boolean": [("boolean", "true", True), ("boolean", " FALSE\n", False)],
    "text_to_container": [
        (NUMBERS, "(1, 2)", [1, 2]),
        (obj(id="integer"), '[{"id": 1}]', {"id": 1}),
        (WORDS, r"""['it\'s', "\u00e9\ud83d\ude00", r'a\d', '''b''', '\x41']""", ["it's", "é😀", "a\\d", "b", "A"]),
        ("object", "{a: None, 1: [True,],}", {"a": None, "1": [True]}),
        (NUMBERS, '"\\"[1]\\""', [1]),
    ],
    "null_word": [(NULLABLE, "null", None), (NULLABLE, "NONE", None), (NULLABLE, "", None)],
    "quoted_value": [({"enum": ["all"]}, '"all"', "all"), ({"enum": ["all"]}, "'all'", "all"), ("integer", '"5"', 5)],
    "whole_float": [
        ("integer", 4.0, 4),
        ({"enum": [1, 2]}, 2.0, 2),
        (NULLABLE, -0.0, 0),
        ("integer", 2.0**53 - 1, 2**53 - 1),
    ],
    "boolean_word": [
        ("boolean", *pair) for pair in [("yes", True), ("Off", False), ("1", True), (0, False), (1, True)]
    ],
    "integer_to_text": [("string", 14, "14"), ("string", -3, "-3")],
    "comma_list": [
        (WORDS, "ops,infra", ["ops", "infra"]),
        (WORDS, "ops, infra", ["ops", "infra"]),
        *[
            (WORDS, text, text.split(","))
            for text in [
                *[
                    "EUR,USD",
                    "AAPL,MSFT",
                    "Main.java,README.md",
                    "/srv/a,/srv/b.txt",
                    "./a,../b",
                    "src/app.py,setup.py",
                    "*.py,*.md",
                    "c++,go",
                ],
                *["a@x.example,b@y.example", "env:prod,team:ops", "10.0.0.1,10.0.0.2", "1,2,3", "1234,5678", "v1,v2"],
                *["-v,-x", "#ops,#infra", "org/api,org/web", "3.10,3.11,3.12", "2031-04-03,2031-04-04", "C:\\a,D:\\b"],
                *["1,2", "12,45,33,78", "id,user.name", "title,author.id", "user.name,user.age", "a.com,b.info"],
            ]
        ],
        (WORDS, "'x','y'", ["x", "y"]),
        (WORDS, ' "Ghent, Belgium", "it\'s" ', ["Ghent, Belgium", "it's"]),
        (NUMBERS, '"1", "2"', [1, 2]),
        (NUMBERS, "01,02", [1, 2]),
        (NUMBERS, "4, 15,16", [4, 15, 16]),
        *[
            (FLOATS, *pair)
            for pair in [("1.5,2.5", [1.5, 2.5]), ("1,2,3", [1, 2, 3]), ("1,-2", [1, -2]), ("1,2.5", [1, 2.5])]
        ],
        (FLOATS, "56.41, -5.47", [56.41, -5.47]),
        (FLOATS, "10,20,30,40", [10, 20, 30, 40]),
        (FLOATS, "0,0,640,480", [0, 0, 640, 480]),
        (NUMBERS, "1,50,2,50", [1, 50, 2, 50]),
        (NUMBERS, "4, 15", [4, 15]),
        (NUMBERS, "12, 500", [12, 500]),
        (NUMBERS, "80,443,8080", [80, 443, 8080]),
        (LABELS, "bug, needs review", ["bug", "needs review"]),
        ({"type": "array", "prefixItems": [{"type": "integer"}, {"type": "boolean"}]}, "1,true", [1, True]),
    ],
    "wrap_in_list": [
        *[(WORDS, each, [each]) for each in ["solo", "NA", "undefined behaviour", "nilsson", "-"]],
        (array({"enum": ["N/A", "ok"]}), "N/A", ["N/A"]),
        *[(WORDS, each, [each]) for each in ["cd /tmp; ls", "./configure; make", "SELECT 1; SELECT 2;", "COMMIT;"]],
        *[(WORDS, each, [each]) for each in ["text/html; charset=utf-8", "a=1; b=2", "id=a@x.com; Secure", "&lt;&gt;"]],
        *[
            (WORDS, each, [each])
            for each in ["It failed; try again", "Stop; think.", "https://a.example/b;v=1", "f();g()"]
        ],
        (WORDS, "ssh a@x.com; ssh b@x.com", ["ssh a@x.com; ssh b@x.com"]),
        (array({"enum": ["a;b", "c"]}), "a;b", ["a;b"]),
        (WORDS, " two words ", [" two words "]),
        (WORDS, "lib/*.{c,h}", ["lib/*.{c,h}"]),
        (WORDS, "(draft) notes", ["(draft) notes"]),
        (NUMBERS, 21, [21]),
        (ROWS, {"id": "1"}, [{"id": 1}]),
        (ROWS, '{"id": 1}', [{"id": 1}]),
    ],
    "only_item": [("string", ["Ghent"], "Ghent"), ("integer", ["5"], 5), (obj(id="integer"), [{"id": "1"}], {"id": 1})],
    "object_to_list": [
        (WORDS, {"1": "b", "0": "a"}, ["a", "b"]),
        (WORDS, {"item": "a, b c"}, ["a, b c"]),
        (WORDS, {"item": '["a"]'}, ["a"]),
    ],
}
REFUSED = [
    *[
        ("integer", each)
        for each in ["2.5", 2.5, "five", "20em", "1,000", "1_000", "0x1F", True, "", "١٢", "²", "1e-1"]
    ],
    *[("integer", each) for each in [2.0**53, math.inf, math.nan, [], [1, 2], [[1]], "[5]", None, b"5", '"x"', '"5']],
    *[("number", each) for each in ["inf", "nan", "1e999", "1e-999", "1,5", "50%", True, math.nan, -math.inf, "1 2"]],
    *[("boolean", each) for each in ["maybe", 2, "", "y", "t", 1.0, None]],
    *[("string", each) for each in [3.10, 14.0, True, {"a": 1}, ["a", "b"], None]],
    *[("object", each) for each in ["[1]", '{"a": 1', "{1, 2}", '{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1_000}', "x"]],
    *[("object", each) for each in [r'{"a": "C:\apps"}', r"{'a': 'C:\2024'}", '{"a": 01}', "{} x", '{"a": 1e999}']],
    *[(WORDS, each) for each in ["Ghent, Belgium", "call back, then close", "https://a.example/1,2", "cn=a,dc=b"]],
    *[(WORDS, each) for each in ["12,500", "$1,000", "a,,b", "a,", "a\nb", "null", "", "  ", None, "a，b", "f(a, b"]],
    *[(WORDS, each) for each in ['["a"', "[a, b]", '{"a": 1}', '"a', '"a"', "('a')", "(a, b)", "`['a']`", "[1.5]"]],
    *[(WORDS, each) for each in [{"0": "a", "2": "b"}, {"item": None}, {"item": '["a"'}, {"a": "b"}]],
    *[(NUMBERS, each) for each in ["12,500", "1,000, 2,000", "1,x", "five", "1,,2", '"\\"\\\\\\"[1]\\\\\\"\\""']],
    *[(array(NUMBERS), each) for each in [[1, 2], "[1, 2]", 5, "1,2"]],
    *[(WORDS, each) for each in ["$1,200,$2,500", "data:image/png;base64,iVBOR", "www.a.example/@51.5,-0.1"]],
    *[(NUMBERS, each) for each in ["1,000,2,000", "1,00,000"]],
    (WORDS, "[+15551234567]"),
    *[(WORDS, each) for each in ["a@x.com; b@x.com", "a@x.com;b@x.com;", "Ann Lee <a@x.com>; b@x.com", "ops；infra"]],
    *[(WORDS, each) for each in ["ops;infra", "17; AB-4", "#a; #b", "Oban; New York", "src/a.py; setup.py"]],
    *[(WORDS, each) for each in ["https://a.example/?q=1; https://b.example", "C:\\old;D:\\old"]],
    *[({"type": "string", "format": each}, 1577923200) for each in ["date", "date-time", "time", "duration"]],
    ({"type": "string", "format": "date", "nullable": True}, 0),
    *[("integer", each) for each in ["25.000", "-1.000", " 999.000 ", '"25.000"', ["25.000"], "1.000.000"]],
    *[
        (WORDS, each)
        for each in ["undefined", "N/A", " n/a ", "nil", "(none)", "<null>", "Not specified.", {"item": "N/A"}]
    ],
    *[
        (WORDS, each)
        for each in ["/srv/www,old", "~/a,b", "C:\\data,old", "backup/www,old", "report,final.pdf", "a.c,v"]
    ],
    *[
        (WORDS, each)
        for each in ["-k1,2", "-t,", "-Wl,-rpath", "host:80,443", "1,2-dioxane", "a,b;c,d", "12:30:45,123"]
    ],
    *[
        (WORDS, each)
        for each in ["12,50", "12,5kg", "12,50€", "7,5%", "56.41,-5.47", "56.41, -5.47", "x, y,z", "1, 2,3"]
    ],
    *[(WORDS, each) for each in ["'x','y',", "'x', y", "'x', 5", "'x' 'y'", "'x'], ['y'", "'a,b'", "'x',['y'],'z'"]],
    *[
        (FLOATS, each)
        for each in ["12,50", "0,5", "1234,5678", "1,5e3", "1.234,5", "0,5, 1,5", "56.41,-5.47, 56.62,-6.07"]
    ],
    *[(FLOATS, each) for each in ["1,50,2,50", "1,5,2,5", "56,41,-5,47", "1,234.5,2,345.6"]],
    *[(WORDS, each) for each in ["2,5", "1.234,56", "notes.txt,old", "report,final.docx", "a,b,..."]],
    *[(WORDS, each) for each in ["#N/A", "<empty>", "None provided", "not-specified"]],
    *[(NUMBERS, each) for each in ["1,250,2,500", "12,00", "0,05", "-0,75", "1.000,2.000"]],
    ({"anyOf": [{"type": "number"}, NUMBERS]}, "2,5"),
    *[(WORDS, each) for each in ["“a”,“b”", "“a”", r"\d+,\d+", "yes, please."]],
    (obj(id="integer"), '[{"other": 1}]'),
    (LABELS, "bug, epic,a"),
    *[(obj(id="integer"), each) for each in [[], [{"id": 1}, {"id": 2}], [{"other": 1}], [[{"id": 1}]]]],
    ("object", [{"name": "Accept", "value": "text/html"}]),
    (LABELS, "a,b"),
    (LABELS, "bug, other"),
    (ROWS, {"other": 1}),
    ({"anyOf": [{"enum": ["none"]}, {"type": "null"}]}, "None"),
    ({"anyOf": [array({"enum": ["none"]}), {"type": "null"}]}, "none"),
    ({"minimum": 5}, 3),
    (False, 1),
]


@pytest.mark.parametrize(
    ("rule", "schema", "sent", "meant"), [(rule, *case) for rule, cases in CONVERTED.items() for case in cases]
)
def test_a_rule_converts_records_and_can_be_switched_off(rule, schema, sent, meant):
    result = coerce_value(sent, schema)
    assert same(result.value, meant)
    assert (result.coercions[0].rule, result.coercions[0].original) == (rule, sent)
    if rule == "whole_float":
        assert same(coerce_value(sent, schema, strict=True).value, meant)
        assert same(coerce_value(sent, schema, rules={rule: False}).value, sent)
    else:
        refusal(coerce_value, sent, schema, strict=True)
        refusal(coerce_value, sent, schema, rules={rule: False})


@pytest.mark.parametrize(("schema", "sent"), REFUSED)
def test_a_value_without_one_reading_is_refused(schema, sent):
    assert refusal(coerce_value, sent, schema).problems


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({"type": ["integer", "string"]}, "007"),
        ({"type": ["string", "null"]}, "null"),
        ({"type": ["string", "array"]}, '["a"]'),
        ("string", ' "a"\n'),
        ("number", 4.0),
        ("number", 2**53 + 1),
        ({"type": ["integer", "number"]}, 4.0),
        ({"anyOf": [{"type": "integer"}, {"type": "number"}]}, 3e17),
        ({"const": 2**53}, 2.0**53),
        ({"not": {"type": "integer"}}, 0.5),
        ({"properties": {"a": {"type": "integer"}}}, '{"a": "1"}'),
        ({"type": "number", "multipleOf": 0.01}, 19.99),
    ],
)
def test_valid_input_is_never_changed(schema, sent):
    assert coerce_value(sent, schema) == (sent, [])
    assert type(coerce_value(sent, schema).value) is type(sent)


@pytest.mark.parametrize("sent", [None, "null", "None", ""])
def test_omit_null_drops_an_optional_key_only(sent):
    result = coerce_args({"a": sent, "b": 1}, obj(a="integer", b="integer"))
    assert result == {"b": 1}
    (record,) = result.coercions
    assert (record.rule, record.original, record.coerced, record.to_type) == ("omit_null", sent, ABSENT, "absent")
    for schema in (obj(["a"], a="integer"), {"additionalProperties": {"type": "integer"}}):
        assert problems(coerce_args, {"a": sent}, schema) == [("a", "type")]
    assert problems(coerce_args, {"a": sent}, {"allOf": [obj(a="integer"), {"required": ["a"]}]}) == [("a", "type")]
    refusal(coerce_args, {"a": sent}, obj(a="integer"), strict={"a"})


@pytest.mark.parametrize(
    ("schema", "dropped", "refused"),
    [
        ({"enum": ["read", "write"], "default": "write"}, [None, "null", ""], ["none", "None", "NONE"]),
        ({"enum": ["read", "write"]}, [None, "null", "", "None"], ["none", "NONE"]),
        ({"type": "boolean", "default": True}, [None, "null", ""], ["none", "None"]),
        *[({"type": "integer", "default": each}, [None, "none", "None", ""], []) for each in (0, None)],
        ({**WORDS, "default": ["@team"]}, [], [None, "none", "None", "null", "", " "]),
        ({**WORDS, "default": []}, [None, "none", "null", ""], ["N/A"]),
        ({"type": "object", "default": {"retry": 1}}, [], [None, "null", ""]),
        ({"$ref": "#/$defs/team"}, [], [None, ""]),
        ({"$ref": "#/$defs/team", "default": []}, [""], []),
    ],
)
def test_omit_null_never_puts_a_default_in_place_of_an_answer(schema, dropped, refused):
    tool = {**obj(a=schema), "$defs": {"team": {**WORDS, "default": ["@team"]}}}
    assert [coerce_args({"a": each}, tool) for each in dropped] == [{}] * len(dropped)
    assert [refusal(coerce_args, {"a": each}, tool).problems[0].key for each in refused] == ["a"] * len(refused)


def test_omit_null_knows_the_defaults_of_python_targets_and_of_the_option():
    class Share(BaseModel):
        id: int
        notify: list[str] = Field(default_factory=lambda: ["@team"])
        tags: list[str] = Field(default_factory=list)

    def share(access: Literal["read", "write"] = "write", cc: tuple[str, ...] = (), to: Share | None = None): ...

    assert coerce_args({"cc": "none", "to": {"id": 1, "tags": "none"}}, fn=share) == {"to": Share(id=1)}
    sent = {"access": "None", "to": {"id": 1, "notify": ""}}
    assert problems(coerce_args, sent, fn=share) == [("access", "enum"), ("to.notify", "type")]
    assert "for no items, send []" in refusal(coerce_args, {"id": 1, "notify": ""}, Share).feedback()
    refusal(coerce_args, {"a": ""}, obj(a=WORDS), defaults={"a": ["@team"]})


@pytest.mark.parametrize("options", [{}, {"defaults": True}, {"extra": "drop"}, {"validate": False}])
@pytest.mark.parametrize(
    "sent", [{"owner": None}, {"owner": "", "age": "null"}, {"owner": None, "why": "x"}, '{"owner": null}']
)
def test_omit_null_never_empties_a_nested_object(sent, options):
    where = obj(owner="integer", age={"type": "integer", "default": 1})
    for schema in (where, {"anyOf": [where, {"type": "null"}]}):
        error = refusal(coerce_args, {"where": sent}, obj(where=schema), **options)
        assert (error.problems[0].key, error.problems[0].code) == ("where.owner", "type")
    refusal(coerce_args, {"all": [{"age": 2}, sent]}, obj(all=array(where)), **options)
    assert coerce_args({"where": {"owner": None, "age": 2}}, obj(where=where), **options) == {"where": {"age": 2}}


@pytest.mark.parametrize(
    ("schema", "sent", "readings"),
    [
        (FLOATS, "12,50", "[12.5] or [12, 50]"),
        (FLOATS, "1.234,56", "[1234.56] or [1.234, 56]"),
        (FLOATS, "12,500", "[12500] or [12, 500]"),
        ("integer", "25.000", "25 or 25000"),
    ],
)
def test_a_number_with_two_readings_is_refused_with_both(schema, sent, readings):
    assert readings in refusal(coerce_value, sent, schema).problems[0].hint


def test_omit_null_does_not_stand_in_for_null_word():
    refusal(coerce_args, {"a": "null"}, obj(a=NULLABLE), rules={"null_word": False})


def test_records_are_in_document_order_with_a_container_first():
    schema = obj(z="integer", lines=array(obj(qty="integer", note="string")), a="boolean")
    result = coerce_args({"a": "no", "lines": '[{"qty": 1}, {"note": null, "qty": "2"}]', "z": "3"}, schema)
    assert [each.key for each in result.coercions] == ["a", "lines", "lines[1].note", "lines[1].qty", "z"]
    assert list(result) == ["a", "lines", "z"]
    last = result.coercions[3]
    assert (last.path, last.from_type, last.to_type, last.original, last.coerced) == (
        ("lines", 1, "qty"),
        "str",
        "int",
        "2",
        2,
    )
    assert str(last) == 'lines[1].qty: "2" -> 2 (text_to_integer)'


def test_an_odd_key_is_quoted_in_a_path():
    (record,) = coerce_args({"m": {"a.b\n": "1"}}, obj(m={"additionalProperties": {"type": "integer"}})).coercions
    assert record.key == 'm["a.b\\n"]'
