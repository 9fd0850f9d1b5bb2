"""Users' own rules, and one value in a code fence."""

import pickle
import re
from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator, SecretStr

from tests.support import array, obj, problems, refusal, replay, same
from tool_arg_coerce import ABSENT, Coercer, CoercionStats, Rule, ToolError, coerce_args, coerce_value, coerced


def without_px(text):
    return int(text[:-2]) if text.endswith("px") else ABSENT


PIXELS = Rule("pixels", without_px, reads=str, gives=int)
SPLIT = Rule("split", lambda text: re.split(r"\s*[,;]\s*", text), reads=str, gives=list)
ON = {"rules": {PIXELS: True}}
SMALL = {"type": "integer", "maximum": 100}


class Row(BaseModel):
    n: int


@pytest.mark.parametrize(
    ("schema", "sent", "meant", "rules"),
    [
        *[
            (each, "20px", 20, ["pixels"])
            for each in ("integer", "number", int | None, int | list[int], {"enum": [20]})
        ],
        ("integer", "20", 20, ["text_to_integer"]),
        (int | str, "20px", "20px", []),
        (list[int], "20px", [20], ["wrap_in_list", "pixels"]),
        (list[int], "1px,2px", [1, 2], ["comma_list", "pixels", "pixels"]),
    ],
)
def test_a_rule_is_tried_after_the_explicit_ones_where_its_result_is_wanted(schema, sent, meant, rules):
    result = coerce_value(sent, schema, **ON)
    assert same(result.value, meant)
    assert ([each.rule for each in result.coercions], replay(sent, result.coercions)) == (rules, meant)


def test_its_result_is_coerced_further_and_checked():
    assert coerce_value("1; 2", list[int], rules={SPLIT: True}).value == [1, 2]
    assert coerce_value("Ann Lee, Bo", list[str], rules={SPLIT: True, "inferred": False}).value == ["Ann Lee", "Bo"]
    assert problems(coerce_value, "500px", SMALL, **ON) == [("", "range")]
    assert problems(coerce_value, "20em", SMALL, **ON) == [("", "type")]


def test_it_sees_only_what_the_schema_rejects_and_cannot_change_the_input():
    seen = []

    def clamp(number):
        seen.append(number)
        return min(number, 100)

    rules = {Rule("clamp", clamp, reads=float, gives=float): True}
    schema = obj(a=SMALL, b={"type": "number", "maximum": 100}, c=SMALL, d="number")
    assert coerce_args({"a": 500, "b": 500, "c": "5", "d": 500}, schema, rules=rules) == {
        "a": 100,
        "b": 100,
        "c": 5,
        "d": 500,
    }
    assert seen == [500, 500]
    refusal(coerce_args, {"a": 500, "b": "500"}, schema, rules=rules, strict=True)
    assert seen == [500, 500]

    migrate = Rule("migrate", lambda old: {"n": old.pop("count")} if "count" in old else ABSENT, reads=dict, gives=dict)
    sent = [{"count": "1"}, {"n": "2"}]
    assert coerce_value(sent, list[Row], rules={migrate: True}).value == [Row(n=1), Row(n=2)]
    assert sent == [{"count": "1"}, {"n": "2"}]


@pytest.mark.parametrize("schema", [obj(a="integer"), {"a": int | list[int]}, {"a": list[int] | None}])
def test_what_it_raises_refuses_the_call_as_its_cause(schema):
    events = []
    error = refusal(coerce_args, {"a": "widepx"}, schema, on_call=events.append, **ON)
    assert [(each.path[0], each.code) for each in error.problems] == [("a", "invalid")]
    assert isinstance(error.__cause__, ValueError)
    assert events[0].problems == tuple(error.problems)


def test_a_result_of_another_kind_is_refused_and_an_error_shows_no_secret():
    forgetful = Rule("forgetful", lambda text: None, reads=str, gives=int)
    assert isinstance(refusal(coerce_value, "x", int | None, rules={forgetful: True}).__cause__, TypeError)
    leaky = Rule("leaky", lambda number: {}[number], reads=float, gives=str)
    error = refusal(coerce_args, {"pin": 12.34}, {"pin": SecretStr}, rules={leaky: True})
    assert ("12.34" in error.feedback(), error.__cause__) == (False, None)


def test_rules_are_tried_in_the_order_given():
    one, two = (Rule(name, lambda text, n=n: n, reads=str | None, gives=int) for n, name in enumerate("ab", 1))
    schema = obj(a="integer")
    assert [
        coerce_args({"a": None}, schema, rules=dict.fromkeys(each, True))["a"] for each in ([one, two], [two, one])
    ] == [1, 2]


def test_it_is_switched_for_a_field_counted_by_name_and_pickled():
    stats = CoercionStats()

    @coerced(on_call=stats, fields={"depth": {"rules": {PIXELS: False}}}, **ON)
    def resize(width: int, depth: int = 0):
        return width

    assert resize("20px") == 20
    assert stats.rule_counts() == {"pixels": 1}
    refusal(resize, 1, "20px")
    twin = pickle.loads(pickle.dumps(Coercer(obj(a="integer"), fields={"a": ON})))
    assert twin({"a": "20px"}) == {"a": 20}
    assert {pickle.loads(pickle.dumps(PIXELS))} == {PIXELS}


@pytest.mark.parametrize(
    ("name", "function", "reads", "error"),
    [
        *[(each, int, str, ValueError) for each in ("comma_list", "inferred", "extra", "", "a\n")],
        ("a", None, str, TypeError),
        *[("a", int, each, TypeError) for each in (bytes, "string", str | set, [str])],
    ],
)
def test_a_wrong_rule_is_an_error_at_once(name, function, reads, error):
    with pytest.raises(error):
        Rule(name, function, reads=reads, gives=int)


@pytest.mark.parametrize(
    "reply", ['```json\n[{"n": "1"}]\n```', "\n````\n[{'n': 1},]\n````\n", '\ufeff[{"n": 1}]', '```json\n{"n": 1}\n```']
)
@pytest.mark.parametrize("annotation", [list[Row], list[Row] | None])
def test_one_value_is_read_from_a_code_fence(reply, annotation):
    result = coerce_value(reply, annotation)
    assert result.value == [Row(n=1)]
    assert replay(reply, result.coercions) == [{"n": 1}]
    refusal(coerce_value, reply, annotation, strict=True)


def test_a_fence_is_read_only_if_it_is_whole_and_alone_and_not_valid_as_it_is():
    fenced = "```json\n[1]\n```"
    assert coerce_value(fenced, str | list[int]) == (fenced, [])
    assert problems(coerce_value, "```json\n[1, 2", list[int]) == [("", "truncated")]
    for reply in (f"{fenced}\n{fenced}", f"Not this:\n{fenced}", f"{fenced} is wrong"):
        refusal(coerce_value, reply, list[int])
    refusal(coerce_value, "```\nno JSON\n```", array("string"))
    assert coerce_value(fenced, Annotated[list[int], BeforeValidator(lambda text: [len(text)])]).value == [len(fenced)]


@pytest.mark.parametrize(
    ("line", "schema", "meant"),
    [("12", int, 12), ("true", bool, True), ('"spam"', {"enum": ["spam"]}, "spam"), ("null", list[int] | None, None)],
)
def test_a_scalar_is_read_from_a_fence_that_is_closed(line, schema, meant):
    assert same(coerce_value(f"``` json\n{line}\n```\n", schema).value, meant)
    refusal(coerce_value, f"```json\n{line}", schema)
    refusal(coerce_args, {"a": f"```json\n{line}\n```"}, {"a": schema})


def test_a_reply_with_prose_before_its_list_is_not_taken_for_one_item():
    refusal(coerce_value, 'The tags are: ["a", "b"]', list[str])
    assert coerce_value('row["a"]', list[str]).value == ['row["a"]']


def test_a_rule_is_tried_on_what_an_explicit_rule_made():
    clamp = Rule("clamp", lambda number: min(number, 100), reads=int, gives=int)
    result = coerce_value("500", SMALL, rules={clamp: True})
    assert (result.value, [each.rule for each in result.coercions]) == (100, ["text_to_integer", "clamp"])


def test_the_text_of_a_rules_crash_goes_to_the_logger_and_not_to_the_model(caplog):
    def look_up(text):
        raise ToolError("No such size.") if text == "huge" else ConnectionError("hunter2")

    rules = {Rule("sizes", look_up, reads=str, gives=int): True}
    assert "No such size." in refusal(coerce_args, {"n": "huge"}, {"n": int}, rules=rules).feedback()
    feedback = refusal(coerce_args, {"n": "big"}, {"n": int}, rules=rules).feedback()
    assert "ConnectionError" in feedback and "hunter2" not in feedback
    assert "hunter2" in caplog.text
