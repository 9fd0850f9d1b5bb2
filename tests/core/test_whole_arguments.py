import collections
import json
import types

import pytest

from tests.support import array, obj, problems, refusal, replay
from tool_arg_coerce import coerce_args

SCHEMA = obj(["a"], a="integer")
OPEN = obj(a="integer")
WRAPPED = obj(["request"], request=obj(["order"], order="integer", params="object"))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("sent", "meant"),
    [(None, {}), ("", {}), (b" ", {}), (' {"a": 1, "a": 1} ', {"a": 1}), (bytearray(b'{"a": 1}'), {"a": 1})],
)
def test_both_modes_read_these_without_a_record(sent, meant, strict):
    result = coerce_args(sent, OPEN, strict=strict)
    assert (result, result.coercions) == (meant, [])


def test_any_mapping_holding_any_sequence():
    schema = obj(rows=array(obj(n="integer")))
    rows = collections.deque([types.MappingProxyType({"n": 1})])
    for sent in (types.MappingProxyType({"rows": rows}), {"rows": rows}, collections.OrderedDict(rows=tuple(rows))):
        result = coerce_args(sent, schema, strict=True)
        assert (json.dumps(result), result.coercions) == ('{"rows": [{"n": 1}]}', [])


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        *[(each, {}) for each in ("null", "[]", [], "None")],
        *[
            (each, {"a": 1})
            for each in (
                json.dumps(json.dumps('{"a": 1}')),
                '```json\n{"a": 1}\n```',
                '```\n{"a": 1}',
                '\ufeff{"a": 1}',
                b'\xef\xbb\xbf{"a": 1}',
                "{'a': 1}",
                "{a: 1,}",
                '{"a": 1}}\n}',
                '{}{"a": 1} {"a": 1}',
            )
        ],
    ],
)
def test_lax_mode_repairs_text_with_a_record(sent, meant):
    result = coerce_args(sent, OPEN)
    assert result == meant
    assert [(each.path, each.original, each.coerced) for each in result.coercions] == [((), sent, meant)]
    assert problems(coerce_args, sent, OPEN, strict=True) == [("", "malformed")]


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        *[
            (each, "truncated")
            for each in ('{"a": 1', '{"a": 1}{"a"', '{"a": tr', '"{\\"a\\": 1"', '```json\n{"a": "\\u00')
        ],
        *[
            (each, "malformed")
            for each in ('{"a": 1}{"a": 2}', '{"a": 1, "a": 2}', '{"a": 1, "a": true}', '{"a": NaN}')
        ],
        *[(each, "malformed") for each in (r'{"a": "D:\Data"}', '{"a": 1}, "b": 2}', '{"a": 1}{}', "hello", '{"a" 1}')],
        *[(each, "type") for each in ("5", "[1]", 5, [{"a": 1}, {"a": 2}], True, object())],
    ],
)
def test_what_is_not_one_whole_object_is_refused(sent, code):
    assert problems(coerce_args, sent, OPEN) == [("", code)]


@pytest.mark.parametrize(
    "sent",
    [
        *[{key: {"a": "1"}} for key in ("arguments", "args", "parameters", "params", "input", "properties", "kwargs")],
        {"result": {"input": '{"a": "1"}'}},
        {"name": "geo_find", "arguments": {"a": "1"}},
    ],
)
def test_an_envelope_is_unwrapped(sent):
    result = coerce_args(sent, SCHEMA, name="geo.find")
    assert result == {"a": 1}
    assert [(each.key, each.rule) for each in result.coercions] == [("", "unwrap_envelope"), ("a", "text_to_integer")]
    refusal(coerce_args, sent, SCHEMA, strict=True)


@pytest.mark.parametrize(
    "sent",
    [
        {"args": {"a": 1}, "b": 2},
        {"name": "other", "args": {"a": 1}},
        {"name": 1, "args": {"a": 1}},
        {"args": 5},
        {"body": {"a": 1}},
    ],
)
def test_a_doubtful_envelope_is_refused(sent):
    assert problems(coerce_args, sent, SCHEMA, name="find")[0] == ("a", "missing")


def test_a_name_that_may_be_a_parameter_is_not_thrown_away():
    refusal(coerce_args, {"name": "Rex", "parameters": {"a": 3}}, obj(["a"], a="integer", name="string"))


@pytest.mark.parametrize("extra", ["drop", "forbid"])
def test_an_envelope_is_unwrapped_before_extra_applies(extra):
    assert coerce_args({"arguments": {"a": "1"}}, OPEN, extra=extra) == {"a": 1}
    assert coerce_args({"o": {"o": {"a": 1}}}, obj(o=OPEN), extra=extra) == {"o": {"a": 1}}


def test_a_wrapper_is_added_or_taken_off_once():
    for sent in ({"order": "7"}, {"request": {"request": {"order": 7}}}, {"arguments": {"order": 7}}):
        assert coerce_args(sent, WRAPPED) == {"request": {"order": 7}}
    assert problems(coerce_args, {"params": {"order": 7}}, WRAPPED)[0] == ("request.order", "missing")
    assert problems(coerce_args, {"order": 7}, WRAPPED, strict={"request"})[0] == ("request", "missing")


def test_a_stray_key_is_not_moved_into_the_wrapper():
    sent = {"order": 7, "dry_run": True}
    assert problems(coerce_args, sent, WRAPPED) == [
        ("request", "missing"),
        ("order", "unknown_key"),
        ("dry_run", "unknown_key"),
    ]
    assert coerce_args(sent, WRAPPED, extra="drop") == {"request": {"order": 7}}
    assert coerce_args({"order": 7, "PARAMS": {}}, WRAPPED, rename=True) == {"request": {"order": 7, "params": {}}}
    counts = obj(["counts"], counts={**obj(total="integer"), "additionalProperties": {"type": "integer"}})
    assert coerce_args({"total": 2, "red": 1}, counts) == {"counts": {"total": 2, "red": 1}}


@pytest.mark.parametrize(
    ("sent", "rules"),
    [
        ([{"a": 1}], ["only_item"]),
        (b'[{"a": 1}]', ["only_item"]),
        ("```json\n[{'a': 1}]\n```", ["text_to_container", "only_item"]),
        ([{"arguments": {"a": 1}}], ["only_item", "unwrap_envelope"]),
    ],
)
def test_an_object_alone_in_a_list_is_the_arguments(sent, rules):
    result = coerce_args(sent, SCHEMA)
    assert (result, [each.rule for each in result.coercions]) == ({"a": 1}, rules)
    assert problems(coerce_args, sent, SCHEMA, strict=True) == [("", "type")]


def test_a_row_that_was_meant_for_a_parameter_is_not_the_arguments():
    assert problems(coerce_args, [{"id": 1}], obj(rows=array(obj(id="integer")), n="integer")) == [("", "type")]


@pytest.mark.parametrize(
    "sent",
    [
        {"type": "dict", "properties": {"a": "1"}},
        {"type": "object", "title": "Find", "required": ["a"], "additionalProperties": False, "properties": {"a": 1}},
        {"required": ["a"], "properties": {"a": 1}},
        {"type": "object", "properties": '{"a": 1}'},
        '{"type": "object", "properties": {"a": 1}}',
    ],
)
def test_values_are_taken_from_an_echoed_schema_at_any_depth(sent):
    assert coerce_args(sent, SCHEMA) == coerce_args({"arguments": sent}, SCHEMA) == {"a": 1}
    assert coerce_args({"o": [sent]}, obj(o=array(SCHEMA))) == {"o": [{"a": 1}]}
    refusal(coerce_args, sent, SCHEMA, strict=True)


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (SCHEMA, {"type": "Feature", "properties": {"a": 1}}),
        (SCHEMA, {"type": "object", "properties": {"a": 1}, "dry_run": True}),
        (obj(["a"], a="integer", title="string"), {"type": "object", "title": "Rex", "properties": {"a": 1}}),
        (obj(["a"], a=OPEN), {"type": "object", "properties": {"a": OPEN}}),
        (obj(["a"], a={}), {"properties": {"a": {"type": "string", "description": "A port"}}}),
        (obj(["a"], a="string"), {"type": "object", "properties": {"a": "string"}}),
    ],
)
def test_an_echo_is_refused_if_a_value_would_be_lost_or_a_schema_taken_for_one(schema, sent):
    assert problems(coerce_args, sent, schema)[0] == ("a", "missing")


def test_an_object_inside_an_echo_may_be_echoed_too():
    sent = {"type": "object", "properties": {"where": {"type": "object", "properties": {"a": "1"}}}}
    assert coerce_args(sent, obj(["where"], where=OPEN)) == {"where": {"a": 1}}


STOPS = array(obj(["port"], port="string", nights="integer"))
TRIP = obj(["stops"], stops=STOPS, crew={"anyOf": [OPEN, {"type": "null"}]}, notes="object", n="integer")
OBAN = [{"port": "Oban"}]


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        *[
            ({key: "Oban"}, {"stops": OBAN})
            for key in ("stops[0].port", "stops.0.port", "stops[0][port]", "stops[0]['port']")
        ],
        (
            {"stops[1]": {"port": "Mull"}, "n": "2", "stops[0].port": "Oban"},
            {"stops": [*OBAN, {"port": "Mull"}], "n": 2},
        ),
        (
            {"stops[0].port": "Oban", "crew.a": "3", "notes.7": "x"},
            {"stops": OBAN, "crew": {"a": 3}, "notes": {"7": "x"}},
        ),
    ],
)
def test_flattened_keys_are_nested(sent, meant):
    result = coerce_args(sent, TRIP)
    assert list(result.items()) == list(meant.items())
    assert (result.coercions[0].rule, replay(sent, result.coercions)) == ("nest_keys", meant)
    assert coerce_args({"trip": sent}, obj(trip=TRIP)) == {"trip": meant}
    for options in ({"strict": True}, {"strict": {"stops"}}, {"rules": {"nest_keys": False}}):
        refusal(coerce_args, sent, TRIP, **options)


@pytest.mark.parametrize(
    "sent",
    [
        *[{key: "Oban"} for key in ("stops[1].port", "stops[00].port", "stops[-1].port", "stops.port", "stops[].port")],
        {"stops[999999999].port": "Oban"},
        {"stops[0].port": "Oban", "stops.0.port": "Mull"},
        {"stops[0].port": "Oban", "stops[0]": {"port": "Mull"}},
        {"stops[0].port": "Oban", "stops[0].nigths": 2},
        {"stops[0].port": "Oban", "crew": {}, "crew.a": 1},
        {"stops[0].port": "Oban", "notes.app.io": "x"},
    ],
)
def test_flattened_keys_without_one_reading_are_refused(sent):
    assert problems(coerce_args, sent, TRIP)[0] == ("stops", "missing")


def test_a_flattened_key_is_nested_only_where_it_would_not_get_through():
    sent = {"stops": [], "n": "1", "crew.a": 1}
    assert coerce_args(sent, {**TRIP, "additionalProperties": True}) == {**sent, "n": 1}
    assert coerce_args(sent, TRIP, extra="allow") == {**sent, "n": 1}
    nested = {"stops": [], "n": 1, "crew": {"a": 1}}
    assert coerce_args(sent, TRIP) == coerce_args(json.dumps(sent), TRIP) == nested
    assert coerce_args(sent, {**TRIP, "additionalProperties": False}) == coerce_args(sent, TRIP, extra="drop") == nested
