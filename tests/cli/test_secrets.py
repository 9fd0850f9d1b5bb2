"""What `check` prints of a call that holds a secret, or the keys of a map."""

import json

import pytest

from tests.cli.samples import jsonl
from tests.support import array, obj

SECRET, HIDDEN = "hunter2", "(secret)"
KEY = {"type": "string", "format": "password"}
LOGIN = obj(user="string", key=KEY)
SENT, SHOWN = {"user": "ann", "key": SECRET}, {"user": "ann", "key": HIDDEN}


def map_of(values, **more):
    return {"type": "object", "additionalProperties": values, **more}


@pytest.fixture
def check(cli):
    def run(schema, args, *options):
        tool, calls = {"name": "t", "parameters": schema}, jsonl({"name": "t", "arguments": args})
        return cli("check", "--tools", "tools", "calls", *options, tools=json.dumps(tool), calls=calls)

    return run


@pytest.mark.parametrize(
    ("schema", "sent", "shown"),
    [
        (KEY, SECRET, HIDDEN),
        ({"anyOf": [KEY, {"type": "null"}]}, SECRET, HIDDEN),
        ({"anyOf": [KEY, {"type": "null"}]}, None, None),
        (LOGIN, SENT, SHOWN),
        (LOGIN, json.dumps(SENT), SHOWN),
        ({"$ref": "#/$defs/login"}, SENT, SHOWN),
        (array(LOGIN), SENT, [SHOWN]),
        (array(KEY), [SECRET], [HIDDEN]),
        ({"prefixItems": [{"type": "string"}, KEY]}, ["ann", SECRET], ["ann", HIDDEN]),
        ({"prefixItems": [{"type": "string"}], "unevaluatedItems": KEY}, ["ann", SECRET], ["ann", HIDDEN]),
        ({"contains": KEY}, [SECRET], [HIDDEN]),
        (map_of(KEY), {"a@b": SECRET}, {"a@b": HIDDEN}),
        (map_of(LOGIN), {"a@b": SENT}, {"a@b": SHOWN}),
        (map_of({"type": "integer"}, writeOnly=True), {SECRET: "5"}, HIDDEN),
        ({"patternProperties": {"^k": KEY, "^u": {}}}, SENT, SHOWN),
        ({**obj(user="string"), "unevaluatedProperties": KEY}, SENT, SHOWN),
        ({"anyOf": [obj(user="string", key="string"), LOGIN]}, SENT, SHOWN),
        ({"if": {"required": ["user"]}, "then": LOGIN}, SENT, SHOWN),
        ({"anyOf": [LOGIN, {"type": "string"}]}, json.dumps(SENT), HIDDEN),
        ({"properties": LOGIN["properties"]}, [SENT], [HIDDEN]),
        (LOGIN, {**SENT, "old_key": SECRET}, {**SHOWN, "old_key": HIDDEN}),
        (LOGIN, {**SENT, f"key={SECRET}": 1}, {**SHOWN, HIDDEN: HIDDEN}),
    ],
)
def test_a_secret_is_replaced(check, schema, sent, shown):
    schema, args = {**obj(it=schema, n="integer"), "$defs": {"login": LOGIN}}, {"it": sent, "n": "5"}
    ran = check(schema, args, "--json")
    assert ran.lines[0]["args"] == {"it": shown, "n": 5}
    assert SECRET not in ran.out + check(schema, args).out


@pytest.mark.parametrize("options", [(), ("--refuse",), ("--strict", "t"), ("--extra", "drop"), ("--extra", "forbid")])
@pytest.mark.parametrize(
    "args",
    [
        {"arguments": {"login": SENT}},
        {"arguments": json.dumps({"login": SENT})},
        {"login": {"kye": SECRET}},
        {"login.key": SECRET},
        {"free": SENT},
        {"login": {"key": [SECRET, SECRET]}},
        {"login": {"key": f"{SECRET}</parameter>"}},
        {"tokens": {SECRET: "C:\temp\new\bin"}},
        f"{{'login': {SENT}}}",
        f"{{'login': {SENT}",
    ],
)
def test_a_secret_that_is_sent_amiss_is_not_printed(check, args, options):
    schema = obj(login=LOGIN, free="object", tokens={"type": "object", "writeOnly": True})
    assert SECRET not in check(schema, args, *options, "--json").out + check(schema, args, *options).out


def test_the_summary_folds_the_keys_of_a_map(check):
    schema, args = obj(owed=map_of({"type": "integer"})), {"owed": {"ann@x": "5"}}
    call, summary = check(schema, args, "--json").lines
    assert call["coercions"][0]["path"] == ["owed", "ann@x"]
    assert [field["key"] for field in summary["summary"]["tools"][0]["fields"]] == ["owed[]"]
    assert "ann@" not in check(schema, args, "--quiet").out
