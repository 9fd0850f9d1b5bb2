import collections
import json
import types

import pytest

from tests.support import array, obj, problems, refusal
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
        *[(each, "type") for each in ("5", "[1]", 5, [{"a": 1}], True, object())],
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
    assert problems(coerce_args, sent, SCHEMA, name="find") == [("a", "missing")]


def test_a_name_that_may_be_a_parameter_is_not_thrown_away():
    refusal(coerce_args, {"name": "Rex", "parameters": {"a": 3}}, obj(["a"], a="integer", name="string"))


@pytest.mark.parametrize("extra", ["drop", "forbid"])
def test_an_envelope_is_unwrapped_before_extra_applies(extra):
    assert coerce_args({"arguments": {"a": "1"}}, OPEN, extra=extra) == {"a": 1}
    assert coerce_args({"o": {"o": {"a": 1}}}, obj(o=OPEN), extra=extra) == {"o": {"a": 1}}


def test_a_wrapper_is_added_or_taken_off_once():
    for sent in ({"order": "7"}, {"request": {"request": {"order": 7}}}, {"arguments": {"order": 7}}):
        assert coerce_args(sent, WRAPPED) == {"request": {"order": 7}}
    assert problems(coerce_args, {"params": {"order": 7}}, WRAPPED) == [("request.order", "missing")]
    assert problems(coerce_args, {"order": 7}, WRAPPED, strict={"request"}) == [("request", "missing")]


@pytest.mark.parametrize(
    ("schema", "sent", "expected"),
    [
        (obj(a={"type": ["string", "null"]}), {"a": "null"}, [("a", "null_word")]),
        (obj(a=array({"type": ["string", "array"]})), {"a": ["x", "[1]"]}, [("a[1]", "container_text")]),
        (OPEN, {"arguments": {"a": 1}}, [("arguments", "envelope")]),
        (obj(o={"anyOf": [obj(limit="integer"), {"type": "null"}]}), {"o": {"limt": 1}}, [("o.limt", "near_key")]),
        (obj(a={"type": ["string", "null"]}, b="string"), {"a": "", "b": "null", "other": 1}, []),
    ],
)
def test_suspicious_input_is_kept_with_a_warning(schema, sent, expected):
    result = coerce_args(sent, schema)
    assert result == sent
    assert [(each.key, each.code) for each in result.warnings] == expected
    assert all(str(each).startswith(each.key + ": ") for each in result.warnings)
