import json
import pickle
import traceback
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Json,
    PlainSerializer,
    PlainValidator,
    Secret,
    SecretStr,
    WithJsonSchema,
    create_model,
)
from typing_extensions import TypedDict

from tests.support import array, obj, refusal, replay
from tool_arg_coerce import coerce_args, coerce_value

SECRET = "hunter2"


def test_every_problem_is_listed_and_worded_for_the_model():
    schema = {
        **obj(["id"], id="integer", depth={"type": "integer", "maximum": 10}, n="integer"),
        "additionalProperties": False,
    }
    error = refusal(coerce_args, {"depth": "50", "n": "5", "Id": 1}, schema, name="walk")
    assert isinstance(error, ValueError)
    assert [(each.path, each.code) for each in error.problems] == [
        (("depth",), "range"),
        (("Id",), "unknown_key"),
        (("id",), "missing"),
    ]
    assert error.feedback() == (
        "The call to walk was not run:\n"
        "- depth: expected an integer (at most 10), got the integer 50. Send an allowed value.\n"
        '- Id: expected a declared key, got the key "Id". Did you mean "id"?\n'
        '- id: expected an integer, got nothing. It is required; you sent "Id", so use this name instead.\n'
        "Send the whole call again with this corrected, and the other arguments as they were."
    )
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.problems, copy.tool, str(copy)) == (error.problems, "walk", str(error))


@pytest.mark.parametrize(
    ("schema", "sent", "line"),
    [
        ("boolean", "false", 'expected a boolean, got the string "false". Send false, without quotes.'),
        ("string", 14, 'expected a string, got the integer 14. Send "14", in quotes.'),
        (
            {"type": ["integer", "null"]},
            "None",
            'expected an integer or null, got the string "None". Send null, without quotes.',
        ),
        (
            array("string"),
            "a,b",
            'expected an array of strings, got the string "a,b". Send ["a", "b"], as JSON and not as a string.',
        ),
        (array("integer"), 5, "expected an array of integers, got the integer 5. Send [5]."),
        ("integer", "five", 'expected an integer, got the string "five". Send a whole number, in digits alone.'),
    ],
)
def test_a_strict_refusal_says_what_to_send(schema, sent, line):
    (problem,) = refusal(coerce_args, {"x": sent}, obj(x=schema), strict=True).problems
    assert str(problem) == f"x: {line}"


@pytest.mark.parametrize(
    ("schema", "sent", "code", "words"),
    [
        (array("string"), "Ghent, Belgium", "type", 'send ["Ghent, Belgium"] or ["Ghent", "Belgium"]'),
        (array("integer"), "12,500", "type", "send [12500] or [12, 500]"),
        (array("string"), '["a", "b', "truncated", "cut off"),
        ("object", r'{"a": "D:\Data"}', "malformed", "invalid escape"),
        ("integer", 3e17, "type", "Send every digit"),
        (
            {"enum": ["csv", "table"]},
            "TABLE",
            "enum",
            'one of "csv", "table", got the string "TABLE". Did you mean "table"?',
        ),
        ({"enum": list(range(1000))}, -1, "enum", "more, got"),
        (
            {"type": "string", "pattern": "^a", "maxLength": 3},
            "b",
            "pattern",
            'a string (matching "^a", length at most 3)',
        ),
        ({"type": "string", "maxLength": 3}, "x" * 500, "length", '..." (500 characters)'),
        ({"type": "array", "contains": {"type": "null"}}, [1], "constraint", "at least 1 of the items are null"),
        ({"propertyNames": {"maxLength": 1}}, {"ab": 1}, "unknown_key", "a key that is a string (length at most 1)"),
        ({"not": {"const": 1}}, 1, "constraint", "does not rule out"),
        ("integer", "\x1b[31m\n", "type", r'"\u001b[31m\n"'),
    ],
)
def test_the_words_fit_the_fault(schema, sent, code, words):
    (problem,) = refusal(coerce_value, sent, schema).problems
    assert problem.code == code
    assert words in str(problem)


def everything_said(error):
    return error.feedback() + repr(error.problems) + "".join(traceback.format_exception(error))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("mark", [{"writeOnly": True}, {"format": "password"}])
@pytest.mark.parametrize(
    "sent",
    [
        {"login": {"key": SECRET}},
        {"login": {"key": [SECRET, SECRET]}},
        {"login": {"key": {SECRET: 1}}},
        {"login": {"kye": SECRET}},
        {"login": f'{{"key": "{SECRET}"}}'},
        {"login": f'{{"key": "{SECRET}'},
        {"login": SECRET},
        f'{{"login": {{"key": {SECRET}}}}}',
        f'"{SECRET}"',
    ],
)
def test_a_secret_is_never_echoed(sent, mark, strict):
    login = {"anyOf": [obj(["key"], key={"type": "string", "minLength": 20, **mark}), obj(["key"], key="integer")]}
    assert SECRET not in everything_said(refusal(coerce_args, sent, obj(login=login), strict=strict))


def test_the_secrets_of_python_types_are_never_echoed():
    def refuse(value):
        raise ValueError(f"{value.get_secret_value()} is weak")

    def crash(value):
        raise KeyError(value.get_secret_value())

    class Login(BaseModel):
        key: Annotated[SecretStr, AfterValidator(refuse)]

    def tool(login: Login, other: Annotated[SecretStr, AfterValidator(crash)], pin: Secret[int] | None): ...

    for pin in (1, SECRET):
        sent = {"login": {"key": SECRET}, "other": SECRET, "pin": pin}
        assert SECRET not in everything_said(refusal(coerce_args, sent, fn=tool))


def test_a_record_of_a_secret_is_marked_and_prints_without_it():
    schema = obj(login=obj(pin={"type": "string", "writeOnly": True}), n="integer")
    records = coerce_args({"login": '{"pin": 8231}', "n": "1"}, schema).coercions
    assert [each.secret for each in records] == [True, True, False]
    assert "8231" not in repr(records)


def test_the_keys_of_a_secret_map_are_secret_too():
    schema = obj(tokens={"type": "object", "additionalProperties": {"type": "integer"}, "writeOnly": True})
    sent = {"tokens": {SECRET: "5"}}
    result = coerce_args(sent, schema)
    assert replay(sent, result.coercions) == result == {"tokens": {SECRET: 5}}
    assert result.coercions[0].key == "tokens[(secret)]"
    assert SECRET not in everything_said(refusal(coerce_args, sent, schema, strict=True))


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[Secret[int], PlainSerializer(str)],
        Annotated[SecretStr, WithJsonSchema({"type": "integer"})],
        Annotated[SecretStr, PlainValidator(int)],
        Json[dict[str, SecretStr]],
        TypedDict("Pin", {"pin": Secret[int]}),
    ],
)
def test_a_secret_is_known_by_its_annotation(annotation):
    for target in ({"key": annotation}, create_model("Login", key=(annotation, ...))):
        for sent in (SECRET, {"pin": SECRET}):
            assert SECRET not in everything_said(refusal(coerce_args, {"key": sent}, target))


def test_a_secret_does_not_hide_what_is_wrong_beside_it():
    model = create_model("Login", key=(SecretStr, ...), id=(UUID, ...))
    assert "valid UUID" in refusal(coerce_args, {"key": SECRET, "id": "x"}, model).feedback()


def test_odd_values_are_described_in_few_words():
    assert "got an array of 1 item." in str(refusal(coerce_value, [[1]], "integer"))
    assert "got Infinity" in str(refusal(coerce_value, Decimal("Infinity"), "number"))
    assert "expected any value, got nothing" in str(refusal(coerce_args, {}, {"required": ["a"]}))
    long_list = json.dumps(list(range(200)))
    assert refusal(coerce_value, long_list, "array", strict=True).problems[0].hint.startswith("Send a JSON array")
