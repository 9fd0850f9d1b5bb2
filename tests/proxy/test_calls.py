"""What becomes of a line once the schemas are known."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.proxy.rig import Rig
from tests.proxy.wire import ENVELOPE, SEARCH, call, line, page, raw_call, request, text_of
from tests.support import DATA, array, corpus, obj, read_jsonl, refusal, same
from tool_arg_coerce import CoercionError, coerce_args
from tool_arg_coerce._proxy import policy

DEEP = b"[" * 200_000 + b'"]\\""' + b"]" * 200_000
UNTOUCHED = [
    b"\n",
    b"starting up...\r\n",
    b"\xff\xfe\x00 not UTF-8\n",
    b'"tools/call"\n',
    b"[]\n",
    b"{}\n",
    b'[1, "two", null, [3], {}]\n',
    b'{"method": "tools/call", "params": {"name": "search", "arguments": {"limit": "5"}\n',
    b'{"method": "tools/call"} and more\n',
    b'{"method" "tools/call"}\n',
    b'{method: "tools/call"}\n',
    b'{"a": 1 "b": 2}\n',
    b'{"a": 1]\n',
    b'{"a": ' + b"[" * 200_000 + b"\n",
    b'{"id": 1, "method": "tools/call"}\n',
    b'{"id": 1, "method": "tools/call", "params": ["search", {"limit": "5"}]}\n',
    b'{"id": 1, "method": "tools/call", "params": {"name": 7}}\n',
    b'{"id": [1], "method": {"a": 1}}\n',
    b'{"id": 1, "method": "prompts/get", "params": {"name": "search", "arguments": {"limit": "5"}}}\n',
    b'{ "jsonrpc" : "2.0", "id": 1.50, "result": {"n": 1E400, "s": "\\ud800 \xe2\x80\xa8"} }\r\n',
    b'{"id": 1, "result": ' + DEEP + b"}\n",
    b'[{"id": 1, "method": "tools/call", "params": {"x": ' + DEEP + b" 5}}]\n",
    b'{"id": ' + b"9" * 5000 + b', "method": "ping"}\n',
    b'{"method": "notifications/cancelled", "params": {}}\n',
    b'{"method": "ping", "id": 3}',
]


@pytest.mark.parametrize("data", UNTOUCHED, ids=range(len(UNTOUCHED)))
def test_other_lines_pass_byte_for_byte_both_ways(data):
    rig = Rig(strict=["search"]).listed()
    assert rig.client(data) == [data]
    assert rig.server(data) == []
    assert rig.client_got() == [data]
    assert rig.events == rig.warnings == []


@given(st.binary() | st.text('{}[]",: \\1a').map(str.encode))
def test_any_bytes_pass(data):
    rig = Rig()
    rig.server(data)
    assert b"".join(rig.client(data)) == b"".join(rig.client_got()) == data


@pytest.mark.parametrize("strict", [(), ["search"]])
@pytest.mark.parametrize(
    "arguments",
    [
        b'{ "limit":5 , "ratio":1.10, "query":"\\u0041\\/\\udc00\xc3\xa9" }',
        b'{"limit": 5, "query": "\xff"}',
        b'{"limit": 5, "limit": 5}',
        b'{"limit": 5, "ratio": 1e300}',
        b'{"limit": 123456789012345678901234567890}',
    ],
)
def test_a_clean_call_passes_byte_for_byte(arguments, strict):
    rig = Rig(strict).listed()
    assert rig.client(raw_call(arguments)) == [raw_call(arguments)]
    assert [(each.tool, each.coercions, each.problems) for each in rig.events] == [("search", (), ())]


@pytest.mark.parametrize("sent", [request(1, "tools/call", name="search"), call(None)])
def test_no_arguments_are_checked_as_an_empty_object(sent):
    assert Rig().listed({"search": obj(limit="integer")}).client(sent) == [line(sent)]
    assert "limit: expected an integer, got nothing" in text_of(Rig().listed().refusal(sent))


def test_a_converted_line_differs_only_in_what_was_converted():
    template = (
        b'\xef\xbb\xbf {"params" : {"_meta":{"n":%s,"f":1E400,"s":"\\ud83d\xff","deep":%s},"arguments":'
        b'{ "ratio":0.10000000000000000001, "li\\u006dit" : @ ,"query":"\\u0041\\udc00\xc3\xa9", "x":[-0,1e2]},'
        b'"name":"se\\u0061rch"},"id":1.0,"method":"tools\\/call"} \r\n'
    ) % (b"7" * 5000, DEEP)
    assert Rig(extra="allow").listed().client(template.replace(b"@", b'"5"')) == [template.replace(b"@", b"5")]


@pytest.mark.parametrize(
    ("sent", "converted"),
    [
        (b'{"limit":\t "1","force":  "no"}', b'{"limit":\t 1,"force":  false}'),
        (b'{"limit": 4.0}', b'{"limit": 4}'),
        (b'{"limit": "123456789012345678901"}', b'{"limit": 123456789012345678901}'),
        (b'{"limit": "1", "limit": "1"}', b'{"limit": 1, "limit": 1}'),
        (b'{"force": null, "limit": 1}', b'{"limit": 1}'),
        (b'{ "limit": 1, "force": null, "ratio": 1.0 }', b'{ "limit": 1, "ratio": 1.0 }'),
        (b'{"limit": 1, "force": null, "force": null}', b'{"limit": 1}'),
        (b'{"limit": 1, "tags": [ "\\u0061", 2 ]}', b'{"limit": 1, "tags": [ "\\u0061", "2" ]}'),
        (b'{"limit": 1, "tags": "[\'\\ud800\', \'b\']"}', b'{"limit": 1, "tags": ["\\ud800","b"]}'),
        (b'{"limit": 1, "ratio": [1.500]}', b'{"limit": 1, "ratio": 1.500}'),
        (b'{"args": {"limit": "0", "ratio": 2.50, "x": [ -0 ]}}', b'{"limit":0,"ratio":2.50,"x":[ -0 ]}'),
        (b'"{\\"limit\\": 5}"', b'{"limit":5}'),
        (b"\"{'limit': '5'}\"", b'{"limit":5}'),
    ],
)
def test_converting(sent, converted):
    rig = Rig(extra="allow").listed()
    assert rig.client(raw_call(sent)) == [raw_call(converted)]
    assert len(rig.events) == 1
    assert rig.events[0].coercions


def agrees_with_the_library(schema, arguments, **options):
    rig = Rig(**options).listed({"search": schema})
    sent = call(arguments)
    try:
        expected = coerce_args(arguments, {"name": "search", "inputSchema": schema}, **options).args
    except CoercionError as error:
        assert text_of(rig.refusal(sent)) == error.feedback()
    else:
        [forwarded] = rig.client(sent)
        assert same(json.loads(forwarded), call(expected))
    assert rig.warnings == []


@pytest.mark.parametrize("source", ["field", "recorded"])
def test_collected_calls_come_out_as_from_the_library(source):
    rows = read_jsonl(DATA / "field_cases.jsonl" if source == "field" else corpus("recorded_calls.jsonl"))
    rows = [row for row in rows if isinstance(row["args"], dict) and "NaN" not in json.dumps(row["args"])]
    assert rows
    for row in rows:
        agrees_with_the_library(row["schema"], row["args"])


KEYS = st.sampled_from(["a", "b", "args", "item", "0"])
LEAVES = st.sampled_from([None, True, 1, 4.0, 2.5, "1", "", "null", "a,b", "[1]", '{"a": "1"}', "\ud800"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2))
SCHEMAS = st.recursive(
    st.sampled_from([{}, {"type": "integer"}, {"type": "string"}, {"type": ["number", "null"]}]),
    lambda inner: (
        st.builds(array, inner) | st.builds(obj, a=inner) | st.builds(lambda *x: {"anyOf": [*x]}, inner, inner)
    ),
    max_leaves=4,
)


@given(st.builds(obj, st.sampled_from([[], ["a"]]), a=SCHEMAS), st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_call_comes_out_as_from_the_library(schema, arguments):
    agrees_with_the_library(schema, arguments)


@given(
    st.builds(obj, a=SCHEMAS, b=SCHEMAS.map(lambda schema: {**schema, "default": 1})),
    st.dictionaries(KEYS | st.sampled_from(["A", "a.a", "a[0]"]), VALUES, max_size=2),
    st.dictionaries(st.sampled_from(["rename", "defaults", "stringify", "prefer_json", "inferred"]), st.booleans()),
    st.booleans(),
)
def test_any_call_comes_out_as_from_the_library_under_any_options(schema, arguments, rules, refuse):
    agrees_with_the_library(schema, arguments, rules=rules, refuse=refuse)


def test_renamed_and_filled_keys_are_written_and_the_rest_keeps_its_digits():
    schema = obj(unit_price="number", page={"type": "integer", "default": 1})
    rig = Rig(rules={"rename": True, "defaults": True}).listed({"search": schema})
    assert rig.client(raw_call(b'{"unitPrice": 1.10}')) == [raw_call(b'{"unit_price":1.10,"page":1}')]
    for sent in (request(1, "tools/call", name="search"), call(None), call({})):
        assert [json.loads(each) for each in rig.client(sent)] == [call({"page": 1})]


def test_a_misspelt_key_is_refused_unless_it_is_to_be_forwarded():
    sent = call({"limit": 1, "forse": True})
    assert Rig(extra="allow").listed().client(sent) == Rig(refuse=False).listed().client(sent) == [line(sent)]
    rig = Rig().listed()
    assert 'Did you mean "force"?' in text_of(rig.refusal(sent))
    assert rig.events[0].problems[0].code == "near_key"


def test_a_decimal_keeps_its_digits_when_it_is_given_a_wrapper():
    rig = Rig().listed({"search": obj(["order"], order=obj(price="number", count="integer"))})
    [forwarded] = rig.client(raw_call(b'{"price": 19.9900000000000000001, "count": "2"}'))
    arguments = json.loads(forwarded, parse_float=Decimal)["params"]["arguments"]
    assert arguments == {"order": {"price": Decimal("19.9900000000000000001"), "count": 2}}


@pytest.mark.parametrize(("params", "more"), [({}, {}), ({"_meta": ENVELOPE}, {"resultType": "complete"})])
def test_a_refusal_is_an_error_result_in_the_callers_era(params, more):
    rig = Rig().listed(meta=params.get("_meta"), ttlMs=1000)
    feedback = refusal(coerce_args, {"limit": "many"}, SEARCH, name="search").feedback()
    result = {"content": [{"type": "text", "text": feedback}], "isError": True, **more}
    assert rig.refusal(call({"limit": "many"}, id="a", **params)) == {"jsonrpc": "2.0", "id": "a", "result": result}
    assert rig.events[0].problems[0].key == "limit"
    assert not rig.session.unanswered


@pytest.mark.parametrize("id", [b"0", b"1e2", b"9" * 5000, b'"\\ud800\xff"', b"null"], ids=range(5))
def test_a_refusal_echoes_the_id_exactly(id):
    rig = Rig().listed()
    rig.client(line(call({}, id="@")).replace(b'"@"', id))
    assert b'"id":%s,' % id in rig.client_got()[0]


def test_a_call_for_a_task_is_refused_with_a_protocol_error():
    error = Rig().listed().refusal(call({"limit": "many"}, task={"ttl": 1000}))["error"]
    assert error["code"] == -32602
    assert "limit: expected an integer" in error["message"]


@pytest.mark.parametrize(
    ("tasks", "answer"),
    [(None, "result"), ({"list": {}}, "result"), ({"requests": {"tools": {"call": {}}}}, "error")],
)
def test_a_task_is_ignored_where_the_server_would_ignore_it(tasks, answer):
    rig = Rig()
    [asked] = rig.client(request(0, "initialize"))
    rig.answer(asked, {"capabilities": {"tools": {}, "tasks": tasks}})
    rig.client_got()
    assert "limit: expected an integer" in str(rig.listed().refusal(call({"limit": "many"}, task={}))[answer])


@pytest.mark.parametrize("again", [{"requestState": "opaque"}, {"inputResponses": {"ok": {"action": "accept"}}}])
def test_a_retry_with_input_is_converted_alike_and_counted_once(again):
    rig = Rig().listed(meta=ENVELOPE, ttlMs=1000)
    for more in ({"requestState": None}, again):
        assert rig.client(call({"limit": "5"}, _meta=ENVELOPE, **more)) == [
            line(call({"limit": 5}, _meta=ENVELOPE, **more))
        ]
    assert len(rig.events) == 1
    assert rig.refusal(call({"limit": "many"}, _meta=ENVELOPE, **again))["result"]["isError"]
    assert len(rig.events) == 2


def mirrored(kind):
    return {"type": kind, "x-mcp-header": kind.title()}


ROUTED = obj(shard=mirrored("integer"), dry=mirrored("boolean"), to=obj(region=mirrored("string")), force="boolean")


@pytest.mark.parametrize(
    ("sent", "forwarded"),
    [
        ({"shard": "42", "dry": "true", "force": "yes"}, {"shard": 42, "dry": True, "force": True}),
        ({"shard": 4.0, "dry": None, "to": {"region": 7}}, {"shard": 4, "to": {"region": "7"}}),
    ],
)
def test_a_mirrored_parameter_is_converted_if_its_header_stays_the_same(sent, forwarded):
    rig = Rig().listed({"search": ROUTED}, meta=ENVELOPE, ttlMs=1000)
    [got] = rig.client(call(sent, _meta=ENVELOPE))
    assert same(json.loads(got)["params"]["arguments"], forwarded)


@pytest.mark.parametrize(
    ("sent", "key"),
    [
        ({"dry": "yes"}, "dry"),
        ({"shard": [3]}, "shard"),
        ({"to": '{"region": "eu"}'}, "to.region"),
        ('{"shard": 3}', "shard"),
    ],
)
def test_a_conversion_that_would_contradict_a_header_is_refused(sent, key):
    rig = Rig().listed({"search": ROUTED}, meta=ENVELOPE, ttlMs=1000)
    assert f"{key}: expected an exact value" in text_of(rig.refusal(call(sent, _meta=ENVELOPE)))
    assert [(each.key, each.code) for each in rig.events[0].problems] == [(key, "header")]
    assert Rig().listed({"search": ROUTED}).client(call(sent)), "earlier versions of MCP have no such headers"


def test_a_refused_call_without_an_id_is_dropped_aloud():
    rig = Rig().listed()
    assert rig.client({"method": "tools/call", "params": {"name": "search"}}) == rig.client_got() == []
    assert "no id" in rig.warnings[0]


@pytest.mark.parametrize("strict", [(), ["search"]])
@pytest.mark.parametrize(
    ("sent", "said"),
    [
        (raw_call(b'{"limit": 1, "force": "true", "force": false}'), "one key twice"),
        (raw_call(b'{"limit": 1, "\\u006cimit": true}'), "one key twice"),
        (raw_call(b'{"limit": 1, "x": [{"a": 1, "a": 2}]}'), "one key twice"),
        (raw_call(b'{"limit": "1"}, "arguments": {"limit": 1}'), 'one "arguments"'),
        (raw_call(b'{"limit": 1}, "name": "search", "name": "other", "name": "search"'), 'one "name"'),
        (raw_call(b'{"limit": "1"}}, "params": {"name": "search", "arguments": {"limit": 1}'), 'one "params"'),
        (raw_call(b'{"limit": "1"}}, "method": "ping", "x": {'), 'one "method"'),
        (raw_call(b'{"limit": 1, "ratio": NaN}'), "cannot be read"),
        (raw_call(b'{"limit": 1, "ratio": 1e999}'), "out of range"),
        (raw_call(b'{"limit": %s}' % (b"1" * 5000)), "characters in a number"),
        (raw_call(b'{"limit": 1, "x": %s}' % DEEP), "levels of nesting"),
        (raw_call(b"[5]"), "JSON object"),
    ],
    ids=range(12),
)
def test_what_a_server_could_read_differently_is_refused(sent, said, strict):
    assert said in text_of(Rig(strict).listed().refusal(sent))


def test_a_key_repeated_in_the_request_with_one_value_is_harmless():
    sent = raw_call(b'{"limit": 1}, "name": "search"')
    assert Rig().listed().client(sent) == [sent]


@pytest.mark.parametrize("option", ["search_all", "searchAll", "SEARCH-ALL"])
def test_a_strict_tool_converts_nothing_and_others_still_do(option):
    rig = Rig([option]).listed({"search_all": SEARCH, "search": SEARCH})
    assert '"limit": 5, without quotes' in text_of(rig.refusal(call({"limit": "5"}, "search_all")))
    assert "Send a JSON object" in text_of(rig.refusal(call('{"limit": 5}', "search_all")))
    assert rig.client(call({"limit": "5"})) == [line(call({"limit": 5}))]
    assert rig.warnings == []


@pytest.mark.parametrize(
    ("sent", "written"), [("12345678901234567890.5", None), ("1.00000000000000000001", None), ("+1.50", "1.5")]
)
def test_a_quoted_decimal_keeps_its_digits(sent, written):
    expected = raw_call(b'{"limit": 1, "ratio": %s}' % (written or sent).encode())
    assert Rig().listed().client(call({"limit": 1, "ratio": sent})) == [expected]


def test_a_misspelt_strict_name_is_reported_once():
    rig = Rig(["saerch", "zzz"]).listed().listed()
    assert rig.warnings == [
        '--strict "saerch" names no tool that the server lists; did you mean "search"?',
        '--strict "zzz" names no tool that the server lists',
    ]


@pytest.mark.parametrize(("option", "name"), [("wipee", "wipe"), ("wipe", "files_wipe"), ("files.wipe", "wipe")])
def test_a_tool_that_a_strict_name_nearly_names_does_not_run(option, name):
    tools = {name: SEARCH, "search": SEARCH}
    rig = Rig([option]).listed(tools)
    for _ in range(2):
        [asked] = rig.client(call({"limit": 5}, name))
        assert rig.answer(asked, page(tools)) == []
        [answer] = rig.client_got()
        assert f'--strict "{option}" names no tool' in text_of(json.loads(answer))
        assert rig.warnings[-1].endswith(f'did you mean "{name}"?')
    assert [event.problems[0].code for event in rig.events] == ["unchecked"] * 2
    assert rig.client(call({"limit": "5"})) == [line(call({"limit": 5}))]


def test_a_strict_name_on_a_later_page_or_of_a_tool_that_has_gone_is_no_slip():
    rig = Rig(["delete"]).listed({"delete_all": SEARCH}, nextCursor="2")
    [asked] = rig.client(call({"limit": "5"}, "delete_all"))
    [asked] = rig.answer(asked, page({"delete_all": SEARCH}, nextCursor="2"))
    assert rig.answer(asked, page({"delete": SEARCH})) == [line(call({"limit": 5}, "delete_all"))]
    rig.listed({"delete_all": SEARCH})
    assert rig.client(call({"limit": "5"}, "delete_all")) == [line(call({"limit": 5}, "delete_all"))]


def test_observing_forwards_a_call_to_a_tool_that_is_nearly_named():
    rig, sent = Rig(["saerch"], observe=True).listed(), call({"limit": 5})
    asked, forwarded = rig.client(sent)
    assert (forwarded, rig.answer(asked, page({"search": SEARCH})), rig.client_got()) == (line(sent), [], [])
    assert "would be refused" in rig.warnings[-1]


@pytest.mark.parametrize(
    ("schema", "reason"),
    [(None, "without a schema"), ("{}", "without a schema"), (obj(limit={"$ref": "#/gone"}), "cannot be used")],
)
def test_without_a_usable_schema_a_call_is_forwarded_unless_it_is_strict(schema, reason):
    sent = call({"limit": "5"})
    rig = Rig().listed({"search": schema})
    assert rig.client(sent) == [line(sent)]
    assert "forwarded unchecked" in rig.warnings[0]
    assert reason in rig.warnings[0]
    assert rig.events == []

    rig = Rig(["search"]).listed({"search": schema})
    assert reason in text_of(rig.refusal(sent))
    assert "was refused" in rig.warnings[0]
    assert rig.events[0].problems[0].code == "unchecked"


def test_a_fault_in_the_check_counts_as_having_no_schema(monkeypatch):
    monkeypatch.setattr(policy, "_read", lambda span: {}["hunter2"])
    sent = call({"limit": "5"})
    assert Rig().listed().client(sent) == [line(sent)]
    assert "the proxy failed with KeyError." in text_of(Rig(["search"]).listed().refusal(sent))


def test_observing_changes_nothing_and_records_without_values():
    rig = Rig(["broken"], observe=True).listed({"search": SEARCH, "broken": None})
    for sent in (call({"limit": "555"}), call({"limit": "many"}), call({"limit": 5}), call({}, "broken")):
        assert rig.client(sent) == [line(sent)]
    assert rig.client_got() == []
    assert [(len(each.coercions), len(each.problems)) for each in rig.events] == [(1, 0), (0, 1), (0, 0), (0, 1)]
    assert rig.warnings == [
        '"search" would be converted: limit (text_to_integer)',
        '"search" would be refused: limit (type)',
        '"broken" was forwarded unchecked: the server lists it without a schema',
    ]


def test_each_call_in_a_batch_is_judged_on_its_own():
    rig = Rig().listed()
    ping, bad = request(3, "ping"), call({"limit": "many"}, id=9)
    clean = b" [" + line(call({"limit": 1})).strip() + b" ,7]\n"
    assert rig.client(clean) == [clean]
    assert rig.client([bad, call({"limit": "2"}), bad, ping]) == [line([call({"limit": 2}), ping])]
    [answers] = map(json.loads, rig.client_got())
    assert [(each["id"], each["result"]["isError"]) for each in answers] == [(9, True), (9, True)]
    assert [each["id"] for each in rig.refusal([bad])] == [9]
