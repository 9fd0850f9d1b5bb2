"""A key that a schema takes, but that the tool would not read."""

import json

import pytest
from pydantic import AliasChoices, BaseModel, Field
from typing_extensions import TypedDict

from tests.support import array, obj, problems, refusal
from tool_arg_coerce import Coercer, Toolbox, coerce_args, coerce_value, coerced

WIPE = obj(["dir"], dir="string", dry_run="boolean")
WHERE = obj(["state"], state="string")
QUERY = obj(["where"], where=WHERE, dry_run="boolean")
LOST = [
    ({"anyOf": [obj(["dir"], dir="string"), WIPE]}, {"dir": "a", "simulate": True}, "simulate"),
    (obj(dry_run={"type": ["boolean", "null"]}), {"dry_run": None, "dryRun": True}, "dryRun"),
    (WIPE, {"dir": "a", "simulate": True}, "simulate"),
    (obj(["o"], o=WIPE), {"o": {"dir": "a", "simulate": True}}, "o.simulate"),
    (obj(["o"], o=WIPE), {"o": {"dir": "a"}, "dryRun": True}, "dryRun"),
    (obj(["o"], o=array(WIPE)), {"o": [{"dir": "a", "dry_run": True}, {"dir": "b"}], "dry_run": True}, "dry_run"),
    (QUERY, {"where": {"state": "old", "dry_run": True}}, "where.dry_run"),
    (obj(rows=array(WHERE), dry_run="boolean"), {"rows": [{"state": "a", "dry_run": True}]}, "rows[0].dry_run"),
    (obj(o={"anyOf": [WIPE, {"type": "null"}]}), {"o": {"dir": "a", "simulate": True}}, "o.simulate"),
    ({"allOf": [obj(dir="string"), obj(dry_run="boolean")]}, {"dir": "a", "simulate": True}, "simulate"),
    (obj(n="integer", next={"$ref": "#"}), {"n": 1, "next": {"n": 1, "next": {"m": 1}}}, "next.next.m"),
    ({**WIPE, "minProperties": 1}, {"dir": "a", "simulate": True}, "simulate"),
    ({**WIPE, "patternProperties": {"^x-": {}}}, {"dir": "a", "simulate": True}, "simulate"),
]
KEPT = [
    (WIPE, {"dir": "a", "dry_run": True, "why": "tidy"}),
    (QUERY, {"where": {"state": "old", "dry_run": False}, "dry_run": True, "state": "new"}),
    ({**WIPE, "additionalProperties": True}, {"dir": "a", "dryRun": True}),
    ({**WIPE, "unevaluatedProperties": {"type": "boolean"}}, {"dir": "a", "simulate": True}),
    ({**WIPE, "patternProperties": {"^x-": {}}}, {"dir": "a", "x-trace": 1}),
    ({"allOf": [obj(dir="string"), obj(dry_run="boolean")]}, {"dir": "a"}),
    (obj(meta="object", dry_run="boolean"), {"meta": {"dry_run": True}}),
    (obj(o={"anyOf": [WIPE, {"type": "object"}]}, n="integer"), {"o": {"dir": "a", "any": 1}, "n": 1}),
    (obj(), {"why": "tidy"}),
]


@pytest.mark.parametrize("options", [{}, {"strict": True}, {"validate": False}, {"refuse": {"format"}}])
@pytest.mark.parametrize(("schema", "sent", "key"), LOST)
def test_a_key_that_may_have_been_meant_for_an_unsent_one_is_refused(schema, sent, key, options):
    for form in (sent, json.dumps(sent)):
        assert key in [each.key for each in refusal(Coercer(schema, **options), form).problems]


@pytest.mark.parametrize(("schema", "sent", "key"), LOST)
def test_it_is_passed_on_if_that_is_asked_for_and_as_a_value(schema, sent, key):
    kept = coerce_args(sent, schema, extra="allow")
    assert kept == coerce_args(sent, schema, refuse=False) == coerce_value(sent, schema).value
    assert key.rpartition(".")[2] in str(kept)


@pytest.mark.parametrize(("schema", "sent"), KEPT)
def test_a_key_that_has_a_use_or_can_be_no_slip_is_kept(schema, sent):
    assert coerce_args(sent, schema) == coerce_args(sent, schema, strict=True) == sent


def test_neither_a_dropped_null_nor_a_filled_default_counts_as_sent():
    assert problems(coerce_args, {"dir": "a", "dry_run": None, "simulate": True}, WIPE) == [("simulate", "unknown_key")]
    wipe = obj(dir="string", dry_run={"type": "boolean", "default": False})
    assert problems(coerce_args, {"dir": "a", "simulate": True}, wipe, defaults=True) == [("simulate", "unknown_key")]
    sent = {"o": {"dir": "a"}, "dry_run": True}
    assert problems(coerce_args, sent, obj(o=wipe), defaults=True) == [("dry_run", "unknown_key")]


def test_flat_maps_and_functions_pass_keys_on_but_what_is_inside_them_does_not():
    class Entries(TypedDict, total=False):
        dry_run: bool

    def wipe(dir: str, dry_run: bool = False, o: Entries | None = None): ...

    sent = {"dir": "a", "dryRun": True}
    for target in ({"dir": "string", "dry_run": "boolean"}, {"dir": str, "dry_run": bool}, wipe):
        assert Coercer(target)(sent) == sent
    assert problems(coerce_args, {"o": sent}, {"o": WIPE}) == [("o.dryRun", "near_key")]
    assert problems(coerced(wipe), "a", o={"dryRun": True}) == [("o.dryRun", "near_key")]


def test_a_class_is_a_tools_schema_and_any_alias_counts_as_sent():
    class Wipe(BaseModel):
        dir: str = Field("", validation_alias=AliasChoices("dir", "folder"))

    assert problems(coerce_args, {"place": "a"}, Wipe) == [("place", "unknown_key")]
    assert coerce_args({"folder": "a", "why": "tidy"}, Wipe) == {"folder": "a", "why": "tidy"}


def test_a_forwarding_tool_is_guarded_by_its_schema():
    box = Toolbox()
    box.add(lambda **arguments: arguments, schema=WIPE, name="wipe")
    assert (
        'Did you mean "dry_run"?'
        in box.dispatch({"name": "wipe", "args": {"dir": "a", "dryRun": True}}).message["content"]
    )
    assert box.dispatch({"name": "wipe", "args": {"params": {"dir": "a"}}}).value == {"dir": "a"}


@pytest.mark.parametrize(
    "sent",
    [
        {"arguments": {"where": {"state": "a"}}},
        {"type": "object", "properties": {"where": {"state": "a"}}},
        {"where.state": "a"},
    ],
)
def test_what_has_one_reading_is_unwrapped_unless_it_is_to_be_refused(sent):
    schema = obj(where=WHERE)
    assert coerce_args(sent, schema) == {"where": {"state": "a"}}
    for options in ({"strict": True}, {"refuse": True}, {"rules": {"inferred": False}}):
        refusal(coerce_args, sent, schema, **options)
