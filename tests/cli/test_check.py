import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.samples import CALLS, TOOLS, jsonl
from tests.support import array, obj
from tool_arg_coerce._cli import check as check_module

SCHEMA = obj(
    limit="integer",
    zip="string",
    ids=array("integer"),
    pin={"type": "string", "format": "password"},
    owner={"type": ["string", "null"]},
)
DEFINITION = {"name": "search", "parameters": SCHEMA}
ARGS = {"limit": "5"}
OPENAI = {"id": "c", "type": "function", "function": {"name": "search", "arguments": json.dumps(ARGS)}}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [OPENAI]}
TOOL_USE = {"type": "tool_use", "id": "c", "name": "search", "input": ARGS}
TEXT = '<tool_call>{"name": "search", "arguments": {"limit": "5"}}</tool_call>'


@pytest.fixture
def check(cli):
    def run(calls, *options, tools=DEFINITION):
        return cli("check", "--tools", "tools", "calls", *options, tools=json.dumps(tools), calls=calls)

    return run


def call(args, name="search"):
    return {"name": name, "arguments": args}


def test_the_sample(cli):
    ran = cli("check", "--tools", TOOLS, CALLS)
    assert (ran.code, ran.err) == (1, "")
    assert ran.out.startswith('line 2: search_orders converted\n  limit: "10" -> 10 (text_to_integer)\n')
    assert "7 calls: 2 clean (28.6%), 3 converted (42.9%), 2 refused (28.6%)" in ran.out
    assert cli("check", "--tools", TOOLS, CALLS, CALLS).out.startswith(f"{CALLS}: line 2: ")


@pytest.mark.parametrize(
    "record",
    [
        OPENAI,
        MESSAGE,
        {"choices": [{"message": MESSAGE, "finish_reason": "tool_calls"}]},
        {"role": "assistant", "function_call": OPENAI["function"]},
        {"output": [{"type": "reasoning"}, {"type": "function_call", "call_id": "c", **OPENAI["function"]}]},
        {"custom_id": "1", "response": {"status_code": 200, "body": {"choices": [{"message": MESSAGE}]}}},
        {"messages": [{"role": "user", "content": TEXT}, MESSAGE, {"role": "tool", "content": TEXT}]},
        {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Sure."}, TOOL_USE]},
        [TOOL_USE],
        {"candidates": [{"content": {"role": "model", "parts": [{"functionCall": {"name": "search", "args": ARGS}}]}}]},
        {"output": {"message": {"role": "assistant", "content": [{"toolUse": {"name": "search", "input": ARGS}}]}}},
        {"message": {"role": "assistant", "tool_calls": [{"function": call(ARGS)}]}, "done_reason": "stop"},
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call(ARGS)},
        {"name": "search", "args": ARGS},
        {"name": "search", "parameters": ARGS},
        TEXT,
        {"text": TEXT},
        {"content": TEXT},
        {"role": "assistant", "content": TEXT},
        {"choices": [{"text": TEXT, "finish_reason": "stop"}]},
        {"model": "m", "response": TEXT, "done_reason": "stop"},
    ],
)
def test_every_shape_of_call(check, record):
    ran = check(jsonl(record), "--json")
    result, last = ran.lines
    assert (ran.code, ran.err, last["summary"]["calls"]) == (0, "", 1)
    assert (result["tool"], result["outcome"], result["args"]) == ("search", "converted", {"limit": 5})


@pytest.mark.parametrize("line", [TEXT, "search(limit='5')", "[search(limit='5')]", str([call(ARGS)])])
def test_a_bare_line_of_text(check, line):
    assert check(line, "--json").lines[0]["coercions"][0]["original"] == "5"


def test_text_is_read_but_not_laundered(check):
    parameters = "<parameter=zip>\n02134\n</parameter>\n<parameter=limit>\n5\n</parameter>"
    reply = f"<tool_call>\n<function=search>\n{parameters}\n</function>\n</tool_call>"
    result = check("\ufeff" + reply, "--text", "--json", "--strict", "search").lines[0]
    assert (result["outcome"], result["args"]) == ("clean", {"zip": "02134", "limit": 5})
    assert "use --text" in check(reply).err
    assert check(TEXT, "--strict", "search").code == 1


def test_a_whole_reply_that_cannot_be_used(check, monkeypatch):
    assert "not UTF-8" in check(b"caf\xe9", "--text").err
    monkeypatch.setattr(check_module, "MAX_TEXT_LENGTH", 10)
    assert "a reply may have at most" in check(TEXT, "--text").err


@pytest.mark.parametrize(
    ("record", "code"),
    [
        (call({"limit": "five"}), "type"),
        (call({"limit": float("nan")}), "type"),
        (call('{"limit": 5'), "truncated"),
        ({"choices": [{"message": MESSAGE, "finish_reason": "length"}]}, "truncated"),
        ({"choices": [{"message": MESSAGE, "finish_reason": "content_filter"}]}, "truncated"),
        ({"response": {"choices": [{"text": TEXT, "finish_reason": "error"}]}}, "truncated"),
        ({"role": "assistant", "tool_calls": [{"function": "search"}]}, "unknown_tool"),
        ({"id": "c", "function": {"name": "search", "params": {"limit": 5}}}, "malformed"),
        (TEXT[:40], "truncated"),
        (call({}, "serch"), "unknown_tool"),
        (TEXT.replace("search", "serch"), "unknown_tool"),
    ],
)
def test_refusals_have_problems_and_feedback(check, record, code):
    ran = check(jsonl(record), "--json")
    result = ran.lines[0]
    assert (ran.code, result["outcome"], result["args"], result["problems"][0]["code"]) == (1, "refused", None, code)
    assert result["feedback"] and " refused\n  " in check(jsonl(record)).out


def test_what_is_no_call_is_counted_and_what_is_unknown_is_named(check):
    answers = ["Hello.", {"role": "user", "content": "Hi"}, {"jsonrpc": "2.0", "result": {}}, {"type": "reasoning"}]
    cut = json.dumps(MESSAGE)[:-2]
    ran = check(jsonl(*answers, {"foo": 1}, {"messages": [1]}) + f"{cut}\nHello.\n" + jsonl(call({})))
    assert (
        ran.code == 0
        and "1 call: 1 clean" in ran.out
        and "4 records without a call to check\n4 lines skipped" in ran.out
    )
    assert [line.split(": ")[2] for line in ran.err.splitlines()] == [f"line {n} skipped" for n in (5, 6, 7, 8)]


def test_options(check):
    calls = jsonl(call({"Limit": 5, "ids": "1,2", "note": 1}))
    assert check(calls, "--json", "--enable", "rename", "--extra", "drop").lines[0]["args"] == {
        "limit": 5,
        "ids": [1, 2],
    }
    assert check(calls, "--disable", "comma_list").code == 1
    assert check(calls, "--json", "--quiet").json["summary"]["refused"] == 1
    assert check(calls, "--json", "--quiet", "--extra", "allow").json["summary"]["converted"] == 1


def test_the_inferred_rules_are_switched_off_together_and_a_name_wins(check):
    calls = jsonl(call({"limit": "5"}), call({"ids": "1,2"}), call({"zip": 2134}))

    def outcomes(*options):
        return [line["outcome"] for line in check(calls, "--json", *options).lines[:-1]]

    assert outcomes("--disable", "inferred") == ["converted", "refused", "refused"]
    assert outcomes("--enable", "comma_list", "--disable", "inferred") == ["converted", "converted", "refused"]


SUSPECT = jsonl(call({"limt": 5}), call({"owner": "null", "limit": "5"}), call({"limit": 5}))


def test_warnings_are_shown_and_counted_but_refuse_nothing(check):
    ran = check(SUSPECT, "--extra", "allow")
    assert ran.code == 0 and "line 3" not in ran.out
    assert 'line 1: search warned\n  warning: limt: this undeclared key is close to "limit" (near_key)\n' in ran.out
    assert "(text_to_integer)\n  warning: owner: " in ran.out
    assert "1 clean (33.3%), 1 converted (33.3%), 0 refused (0.0%); 2 with warnings (66.7%)\n" in ran.out
    first, _, third, last = check(SUSPECT, "--json", "--refuse", "none").lines
    [warning] = first["warnings"]
    assert (warning["path"], warning["code"], third["warnings"]) == (["limt"], "near_key", [])
    assert (last["summary"]["warned"], last["summary"]["warnings"]) == (2, {"near_key": 1, "null_word": 1})


def test_damaged_text_is_refused_unless_no_warning_is_to_be(check):
    calls = jsonl(call({"owner": "C:\temp"}))
    assert [check(calls, *words).code for words in ([], ["--refuse", "format"], ["--refuse", "none"])] == [1, 1, 0]
    assert check(calls, "--refuse", "none,format").code == 2


def test_a_refused_warning_is_a_problem_and_no_longer_a_warning(check):
    ran = check(SUSPECT, "--json", "--refuse", "near_key")
    first, second, *_ = ran.lines
    assert (ran.code, first["problems"][0]["code"], first["warnings"]) == (1, "near_key", [])
    assert (second["outcome"], second["warnings"][0]["code"]) == ("converted", "null_word")
    assert check(SUSPECT, "--json", "--quiet", "--refuse").json["summary"]["refused"] == 2


def test_the_terminal_gets_no_secret_no_escape_and_no_flood(check):
    out = check(
        jsonl(call({"pin": 4321, "ids": ["1"] * 30}), call({"limit": "\x1b[2J\ud800"}), call({}, "\x1b[2J"))
    ).out
    assert "4321" not in out and "and 11 more" in out and out.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": DEFINITION}],
        {"model": "m", "messages": [], "tools": [{"name": "search", "input_schema": SCHEMA}]},
        {"jsonrpc": "2.0", "result": {"tools": [{"name": "search", "inputSchema": SCHEMA}]}},
        {"tools": [{"functionDeclarations": [DEFINITION, {"name": "now"}]}, {"googleSearch": {}}]},
        {"toolConfig": {"tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": SCHEMA}}}]}},
        {"search": SCHEMA},
        {"search": {"limit": "int"}},
        [DEFINITION, DEFINITION],
    ],
)
def test_every_shape_of_tools_file(check, tools):
    assert check(jsonl(call(ARGS)), "--json", tools=tools).lines[0]["args"] == {"limit": 5}


def test_a_built_in_tool_is_not_checked_and_a_dotted_name_is_found(check):
    tools = [{"type": "bash_20250124", "name": "bash"}, {**DEFINITION, "name": "web.search"}]
    ran = check(jsonl(call({}, "bash"), call(ARGS, "web_search")), tools=tools)
    assert ran.code == 0 and "line 2: web.search converted" in ran.out and '"bash" has no schema' in ran.err


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("[]", "has no tool definitions"),
        ('{"name": "search",', "line 1: broken or cut JSON"),
        (json.dumps(SCHEMA), "with a name and a schema"),
        ('{"search": 5}', "a map of names to schemas"),
        (jsonl(DEFINITION, {"name": "search"}), 'line 2: two different tools are named "search"'),
        (jsonl({"search": obj(limit="intger")}), 'the tool "search" cannot be used'),
    ],
)
def test_bad_tools_end_the_command(cli, tools, message):
    ran = cli("check", "--tools", "-", CALLS, stdin=tools)
    assert (ran.code, ran.out) == (2, "") and message in ran.err


KEYS = """role assistant type tool_use function name search arguments args input id content parts text choices message
messages response tools functionDeclarations parameters tool_calls finish_reason length functionCall"""
WORDS = st.sampled_from(KEYS.split())
JUMBLE = st.recursive(
    WORDS | st.none() | st.integers(0, 1) | st.just(TEXT),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=settings.default.max_examples // 2)
@given(records=st.lists(JUMBLE, min_size=1, max_size=4))
def test_no_jumble_of_shapes_is_a_crash(check, records):
    ran = check(jsonl(*records, call({})), "--json")
    assert ran.code in (0, 1) and ran.lines[-1]["summary"]["clean"] >= 1
    assert check(jsonl(call({})), tools=records[0]).code in (0, 1, 2)


def test_no_depth_of_nesting_is_a_crash(check):
    nested = ["[" * depth + "]" * depth for depth in (*range(240, 260), *range(900, 1000, 5), 9990)]
    lines = [f'{{"name": "search", "{key}": {{"x": {each}}}}}\n' for each in nested for key in ("arguments", "odd")]
    summary = check("".join(lines), "--json").lines[-1]["summary"]
    assert summary["calls"] + summary["skipped"] == len(lines)


def test_a_strict_tools_call_amid_prose_is_no_call(check):
    reply = "I will look it up.\nsearch(limit=5)"
    assert check(reply, "--text").out.startswith("1 call: 1 clean")
    assert "no tool call found" in check(reply, "--text", "--strict", "search").err


def test_its_json_has_no_constant_that_json_lacks(check):
    printed = check('{"name": "search", "arguments": {"limit": 5, "other": NaN}}', "--json", "--extra=allow").out
    assert json.loads(printed.splitlines()[0])["args"] == {"limit": 5, "other": "NaN"}


def test_every_choice_is_checked(check):
    choices = [{"message": MESSAGE, "finish_reason": reason} for reason in ("tool_calls", "length")]
    *calls, _ = check(jsonl({"choices": choices}), "--json").lines
    assert [each["outcome"] for each in calls] == ["converted", "refused"]


@pytest.mark.parametrize("wrap", [lambda tool: {"result": {"tools": [tool]}}, lambda tool: {"remove": tool}])
@pytest.mark.parametrize(("is_destructive", "outcome"), [(True, "refused"), (False, "converted")])
def test_a_destructive_tool_gets_no_inferred_rule(check, wrap, is_destructive, outcome):
    tool = {"name": "remove", "inputSchema": obj(force="boolean"), "annotations": {"destructiveHint": is_destructive}}
    assert check(jsonl(call({"force": "yes"}, "remove")), "--json", tools=wrap(tool)).lines[0]["outcome"] == outcome
