import json
import pickle
import traceback
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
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
from tool_arg_coerce import ParseError, Toolbox, ToolError, coerce_args, coerce_value, parse_tool_calls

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
        '- depth: expected an integer (at most 10), got the integer 50. Change "depth" to an integer (at most 10).\n'
        '- Id: expected the key "id", got the key "Id". Did you mean "id"?\n'
        '- id: expected an integer, got nothing. It is required; you sent "Id", so use this name instead.\n'
        "Send the same call again, with only this corrected."
    )
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.problems, copy.tool, str(copy)) == (error.problems, "walk", str(error))


@pytest.mark.parametrize(
    ("schema", "sent", "line"),
    [
        ("boolean", "false", 'expected a boolean, got the string "false". Send false, without quotes.'),
        ("string", 14, 'expected a string, got the integer 14. Send "x": "14", in quotes.'),
        (
            {"type": ["integer", "null"]},
            "None",
            'expected an integer or null, got the string "None". Send null, without quotes.',
        ),
        (
            array("string"),
            "a,b",
            'expected an array of strings, got the string "a,b". Send "x": ["a", "b"], as JSON and not as a string.',
        ),
        (array("integer"), 5, 'expected an array of integers, got the integer 5. Send "x": [5].'),
        ("integer", "500", 'expected an integer, got the string "500". Send "x": 500, without quotes.'),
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
        ({"oneOf": [{"type": "integer"}, {"minimum": 0}]}, 1, "constraint", "fits exactly one"),
        ("integer", "\x1b[31m\n", "type", r'"\u001b[31m\n"'),
    ],
)
def test_the_words_fit_the_fault(schema, sent, code, words):
    (problem,) = refusal(coerce_value, sent, schema).problems
    assert problem.code == code
    assert words in str(problem)


PERSON = obj(["name"], name="string", phone="string")


@pytest.mark.parametrize(
    ("target", "sent", "hint"),
    [
        ("integer", "five", 'Change "x" to a plain JSON integer, with no quotes, words or units.'),
        ("number", "5 km", 'Change "x" to a plain JSON number, with no quotes, words or units.'),
        (array("boolean"), ["maybe"], "Change it to true or false, without quotes."),
        ({"type": ["integer", "boolean"]}, "many", 'Change "x" to an integer or a boolean.'),
        ({"enum": ["low", "high"]}, "urgent", 'Change "x" to one of "low", "high".'),
        ({"enum": list(range(1000))}, -1, 'Change "x" to what is expected.'),
        (PERSON, "Ana", 'Send "x": {"name": ...}.'),
        ({"anyOf": [PERSON, {"type": "null"}]}, 7, 'Send "x": {"name": ...}.'),
        (array(PERSON), 7, 'Send "x": [{"name": ...}].'),
        (array(PERSON), [7], 'Send {"name": ...}.'),
        (obj(low="integer", high="integer"), 7, 'Send "x": {"low": ..., "high": ...}.'),
        (obj(**dict.fromkeys("abcdefgh", "string")), 7, '"f": ..., ...}.'),
        ("object", 7, 'Change "x" to a JSON object, in braces.'),
    ],
)
def test_a_hint_shows_the_shape_that_is_wanted(target, sent, hint):
    (problem,) = refusal(coerce_args, {"x": sent}, obj(x=target)).problems
    assert problem.hint.endswith(hint)


@pytest.mark.parametrize(
    ("annotation", "sent", "form"), [(date, "soon", "YYYY-MM-DD"), (timedelta | None, True, "PnDTnHnMnS")]
)
def test_a_format_is_shown_with_no_value_to_copy(annotation, sent, form):
    (problem,) = refusal(coerce_args, {"x": sent}, {"x": annotation}).problems
    assert form in problem.expected and "ISO 8601" in problem.hint
    assert not any(map(str.isdigit, str(problem).replace("ISO 8601", "")))


def test_a_problem_with_a_key_says_which_keys_are_wanted():
    schema = {**obj(["to"], to=PERSON, note="string"), "additionalProperties": False}
    assert list(map(str, refusal(coerce_args, {"phone": "1", "cc": "2"}, schema).problems)) == [
        'phone: expected the key "to", got the key "phone". Move it inside "to": {"name": ..., "phone": ...}.',
        'cc: expected only the keys "to", "note", got the key "cc". If you mean one of these, rename it.',
        'to: expected an object, got nothing. It is required; send "to": {"name": ...}.',
    ]


@pytest.mark.parametrize(
    ("sent", "known", "is_offered"),
    [
        ("CSV", "csv", True),
        ("jpg", "jpeg", True),
        ("titel", "title", True),
        ("dryrun", "dry_run", True),
        ("maxLimt", "max_limit", True),
        ("weather", "get_weather", True),
        ("unlock", "lock", False),
        ("active", "inactive", False),
        ("decrypt_file", "encrypt_file", False),
        ("min_price", "max_price", False),
        ("minimumAge", "maximum_age", False),
        ("get_user", "set_user", False),
        ("no_cache", "cache", False),
        ("us-east-2", "us-east-1", False),
        ("convert_usd_to_eur", "convert_eur_to_usd", False),
    ],
)
def test_a_name_is_offered_for_a_slip_and_not_for_another_meaning(sent, known, is_offered):
    box = Toolbox()
    box.add(lambda: None, name=known)
    with pytest.raises(ParseError) as unknown:
        parse_tool_calls(f'<tool_call>{{"name": "{sent}", "arguments": {{}}}}</tool_call>', {known: {}})
    said = [
        refusal(coerce_value, sent, {"enum": [known, "z"]}).feedback(),
        refusal(coerce_args, {sent: 1}, obj([known], **{known: "integer"}), extra="forbid").feedback(),
        box.dispatch({"name": sent, "args": {}}).message["content"],
        unknown.value.feedback(),
    ]
    assert [f'Did you mean "{known}"?' in each for each in said] == [is_offered] * len(said)
    assert ("use this name instead" in said[1]) == is_offered
    assert all(f'"{known}"' in each for each in said)


def test_a_closed_map_says_what_its_keys_must_match():
    schema = {"type": "object", "patternProperties": {"^x-": {}}, "additionalProperties": False}
    assert refusal(coerce_value, {"y": 1}, schema).problems[0].expected == 'a key matching "^x-"'


def test_a_real_type_says_what_it_wanted():
    assert refusal(coerce_value, "x", UUID).problems[0].expected == "a valid UUID"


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
        Annotated[SecretStr, WithJsonSchema({"type": "string", "maxLength": 1})],
        Annotated[SecretStr, PlainValidator(int)],
        Json[dict[str, list[SecretStr]]],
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
    assert refusal(coerce_value, long_list, "array", strict=True).problems[0].hint.startswith("Change it to a JSON")


def raising(error, kind=AfterValidator, annotation=int):
    def validate(value):
        raise error

    return {"n": Annotated[annotation, kind(validate)]}


@pytest.mark.parametrize("sent", [5, "5"])
@pytest.mark.parametrize("kind", [AfterValidator, BeforeValidator, PlainValidator])
def test_of_a_validators_exception_the_model_hears_only_the_class(kind, sent, caplog):
    events, crash = [], ConnectionError(f"postgresql://app:{SECRET}@db")
    error = refusal(coerce_args, {"n": sent}, raising(crash, kind), on_call=events.append)
    assert "ConnectionError" in error.feedback() and SECRET not in f"{error.feedback()}{error}{events}"
    assert error.__cause__ is crash and [each.exc_info[1] for each in caplog.records] == [crash]


def test_of_an_exception_over_a_secret_the_logger_hears_only_the_class(caplog):
    refusal(coerce_args, {"n": SECRET}, raising(KeyError(SECRET), annotation=SecretStr))
    assert "KeyError" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize("kind", [AfterValidator, BeforeValidator])
def test_a_validators_tool_error_is_for_the_model(kind, caplog):
    error = refusal(coerce_args, {"n": 5}, raising(ToolError("Order 5 is closed"), kind))
    assert (error.problems[0].code, error.problems[0].hint, caplog.text) == ("invalid", "Order 5 is closed.", "")
