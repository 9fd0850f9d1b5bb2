"""A reply in any shape, as checked calls."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, validate_call

from tests.support import array, obj
from tests.toolbox.shapes import CHAT_PROVIDERS, PROVIDERS, call, response, turn
from tool_arg_coerce import Coercer, CoercionError, ParseError, SchemaError, Toolbox, coerce_calls, coerced
from tool_arg_coerce._engine import cache

TAIL = {"name": "tail", "input_schema": obj(["path"], path="string", lines="integer")}
WIPE = {"type": "function", "function": {"name": "wipe", "parameters": obj(confirm="boolean")}}
TOOLS = [TAIL, WIPE]
QUOTED, MENDED = {"path": "a", "lines": "20"}, {"path": "a", "lines": 20}
MARKED = f"<tool_call>{json.dumps({'name': 'tail', 'arguments': QUOTED})}</tool_call>"
FINISHED = {"openai-responses": "completed", "anthropic": "tool_use", "bedrock": "tool_use"}


def said(content, reason="stop"):
    return response("openai", {"role": "assistant", "content": content}, reason)


def one(name, args, tools=TOOLS, **options):
    [checked] = coerce_calls({"name": name, "arguments": args}, tools, **options)
    return checked


def codes(checked):
    assert checked.refused and checked.args == {} and checked.error.feedback()
    return [problem.code for problem in checked.error.problems]


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
def test_a_response_and_its_message_give_each_call_in_order(provider):
    message = turn(provider, ("tail", QUOTED), ("wipe", {"confirm": "maybe"}), ("wipe", {}))
    for given in (message, response(provider, message, FINISHED.get(provider, "stop"))):
        before, events = copy.deepcopy(given), []
        good, bad, empty = coerce_calls(given, TOOLS, on_call=events.append)
        assert (good.tool, good.args, good.refused, good.error) == ("tail", MENDED, False, None)
        assert [str(each) for each in good.coercions] == ['lines: "20" -> 20 (text_to_integer)']
        assert codes(bad) == ["type"] and "The call to wipe was not run" in bad.error.feedback()
        assert (empty.args, empty.refused) == ({}, False)
        has_ids = provider not in ("ollama", "text")
        assert [good.id, bad.id] == (["c0", "c1"] if has_ids else [None, None])
        assert [(each.tool, bool(each.problems)) for each in events] == [
            ("tail", False),
            ("wipe", True),
            ("wipe", False),
        ]
        assert given == before


@pytest.mark.parametrize("provider", PROVIDERS)
def test_one_call_or_a_list_of_them(provider):
    sent = call(provider, "tail", QUOTED)
    assert [each.args for given in (sent, [sent]) for each in coerce_calls(given, TOOLS)] == [MENDED] * 2


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
@pytest.mark.parametrize("reason", ["length", "content_filter", "never_heard_of"])
def test_a_call_in_a_reply_that_was_broken_off_is_refused(provider, reason):
    [checked] = coerce_calls(response(provider, turn(provider, ("tail", MENDED)), reason), TOOLS)
    assert codes(checked) == ["truncated"] and checked.tool == "tail"


@pytest.mark.parametrize(
    ("name", "args", "code"),
    [
        ("tail", '{"path": "a", "lines": 2', "truncated"),
        ("tail", {}, "missing"),
        ("tail", 5, "type"),
        ("tale", MENDED, "unknown_tool"),
        ("", MENDED, "unknown_tool"),
    ],
)
def test_no_mistake_of_the_models_is_raised(name, args, code):
    assert codes(one(name, args)) == [code]


def test_a_call_that_the_provider_dropped_is_refused():
    [checked] = coerce_calls({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, TOOLS)
    assert (checked.tool, checked.id, codes(checked)) == (None, None, ["malformed"])
    assert codes(*coerce_calls(said(None, "tool_calls"), TOOLS)) == ["malformed"]


@pytest.mark.parametrize(
    "content",
    [
        *(None, "", "It has 20 lines.", '{"name": "Ann", "arguments": {"for": 1}}', "max(a=1)"),
        "The last call:main{ is where it fails",
        'You can call it like this:\ntail(path="a")',
        '```python\ntail(path="a")\n```',
        f"The markup looks like this:\n```\n{MARKED}\n```\nA server reads it.",
    ],
)
def test_an_answer_has_no_calls(content):
    assert coerce_calls(said(content), TOOLS) == coerce_calls(said(content, "length"), TOOLS) == []


@pytest.mark.parametrize("empty", [[], {"choices": []}, {"role": "assistant"}, "", [{"type": "text", "text": "Hi"}]])
def test_an_empty_reply_has_none(empty):
    assert coerce_calls(empty, TOOLS) == []


@pytest.mark.parametrize(
    "content",
    [
        *(MARKED, f"One moment.{MARKED}", [{"type": "text", "text": MARKED}]),
        json.dumps({"name": "tail", "arguments": QUOTED}),
        '<think>I need it.</think>[tail(path="a", lines="20")]',
        '```tool_code\ndefault_api.tail(path="a", lines="20")\n```',
    ],
)
def test_a_call_that_the_server_left_in_the_text_is_found(content):
    [checked] = coerce_calls(said(content), TOOLS)
    assert (checked.id, checked.tool, checked.args, len(checked.coercions)) == (None, "tail", MENDED, 1)
    assert coerce_calls(said(content), TOOLS, formats=()) == []


@pytest.mark.parametrize(
    "content",
    [
        *('tail(path="a', '{"name": "tail", "arguments": {"pa', "print(default_api.tail(path='a"),
        'Done. {"tool_calls": [{"name": "wipe", "arguments": "{}"}]} It is wiped.',
        f"<think>I need it.{MARKED}",
    ],
)
def test_a_broken_call_in_the_text_is_no_answer(content):
    assert [each.refused for each in coerce_calls(said(content), TOOLS)] == [True]


def test_bare_text_is_read_as_the_parser_reads_it():
    text = 'I will call the function:\ntail(path="a", lines="20")'
    assert [each.args for each in coerce_calls(text, TOOLS)] == [MENDED]
    assert coerce_calls(text, TOOLS, formats=["hermes"]) == []


def test_a_call_in_the_text_of_a_model_that_declined_does_not_count():
    marked, fallback, declining = (
        {"type": "text", "text": MARKED},
        {"type": "fallback"},
        {"type": "text", "text": "No."},
    )
    for blocks, expected in (([marked, fallback, declining], []), ([declining, fallback, marked], [MENDED])):
        for given in (blocks, {"role": "assistant", "content": blocks}):
            assert [each.args for each in coerce_calls(given, TOOLS)] == expected


def test_text_beside_native_calls_is_not_searched():
    assert [each.tool for each in coerce_calls({**turn("openai", ("wipe", {})), "content": MARKED}, TOOLS)] == ["wipe"]


def test_no_call_in_a_text_runs_if_one_cannot_be_read():
    whole, cut = coerce_calls(said(MARKED + '<tool_call>{"name": "wipe", "argu'), TOOLS)
    assert codes(whole) == ["malformed"] and "Send all of them again" in whole.error.feedback()
    assert cut.refused and isinstance(cut.error, ParseError) and "cut off" in cut.error.feedback()
    [unknown] = coerce_calls(said(MARKED.replace("tail", "tails")), TOOLS)
    assert unknown.refused and unknown.tool == "tails" and 'Did you mean "tail"' in unknown.error.feedback()


@pytest.mark.parametrize(
    "given",
    [
        *(None, 5, b"{}", {}, {"path": "a"}, iter([]), object(), [None]),
        {"role": "user", "content": MARKED},
        {"role": "tool", "content": MARKED},
        {"type": "tool_result", "tool_use_id": "1", "content": MARKED},
        [{"type": "tool_result", "tool_use_id": "1", "content": MARKED}],
        {"content": [{"type": "text", "text": MARKED}], "isError": False},
        [call("openai-responses", "wipe", {}), {"type": "function_call_output", "call_id": "c1", "output": "done"}],
        [turn("openai", ("wipe", {})), {"role": "assistant", "content": "Done."}],
        {"type": "ai", "data": {"content": "", "tool_calls": [{"name": "wipe", "args": {}}]}},
        [{"role": "user", "content": "Hi"}, turn("openai", ("wipe", {}))],
        {"choices": [{"delta": {"tool_calls": [call("openai", "wipe", "")]}}]},
        [{"type": "content_block_start", "content_block": call("anthropic", "wipe", {})}],
        [response("openai", turn("openai", ("wipe", {})), "length")],
        [response("anthropic", turn("anthropic", ("wipe", {})), "max_tokens")],
    ],
    ids=repr,
)
def test_what_is_no_reply_is_the_programs_mistake(given):
    with pytest.raises(TypeError, match="coerce_calls takes"):
        coerce_calls(given, TOOLS)


@pytest.mark.parametrize(
    ("tools", "options", "error", "message"),
    [
        (None, {}, TypeError, "needs the tools"),
        ([obj(a="string")], {}, SchemaError, "must have a name"),
        ([{"tail": obj(a="string")}], {}, SchemaError, "must have a name"),
        ({"tools": TOOLS}, {}, TypeError, "tools must"),
        ([TAIL, TAIL], {}, ValueError, "Two tools"),
        ({"tail": obj(a={"$ref": "#/nowhere"})}, {}, SchemaError, "nowhere"),
        (TOOLS, {"strikt": True}, TypeError, "strict"),
        (TOOLS, {"formats": ["hermess"]}, ValueError, "hermes"),
        (TOOLS, {"strict": {"confrim"}}, ValueError, 'did you mean "confirm"'),
        (TOOLS, {"strict": {"wipe"}}, ValueError, r"Coercer\(tool, strict=True\)"),
        (TOOLS, {"defaults": {"line": 10}}, ValueError, 'did you mean "lines"'),
        (TOOLS, {"rename": {"file": "pth"}}, ValueError, 'did you mean "path"'),
    ],
)
def test_wrong_tools_or_options_are_raised(tools, options, error, message):
    with pytest.raises(error, match=message):
        one("tail", MENDED, tools, **options)


def test_an_option_for_another_tool_is_no_slip(caplog):
    tools = [TAIL, {"name": "seek", "parameters": obj(line="integer")}]
    assert one("tail", QUOTED, tools, defaults={"line": 1, "elsewhere": 2}, strict={"path"}).args == MENDED
    assert not caplog.records


def test_a_providers_own_tools_may_be_in_the_list():
    others = [
        *({"type": "web_search"}, {"google_search": {}}, {"cachePoint": {"type": "default"}}),
        {"type": "bash_20250124", "name": "bash"},
        {"type": "namespace", "name": "logs", "tools": [{"type": "function", "name": "tail", "parameters": obj()}]},
    ]
    assert one("tail", QUOTED, [*others, TAIL]).args == MENDED
    assert one("bash", {"command": "ls"}, others).args == {"command": "ls"}
    [inside] = coerce_calls({**call("openai-responses", "tail", {}), "namespace": "logs"}, [*others, TAIL])
    assert (inside.tool, inside.refused) == ("logs.tail", False)


@pytest.mark.parametrize("custom", [{"type": "custom", "name": "sql"}, {"type": "custom", "custom": {"name": "sql"}}])
def test_a_call_with_free_text_is_left_to_the_program(custom):
    message = turn("openai", ("tail", QUOTED))
    message["tool_calls"].append({"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}})
    assert [each.args for each in coerce_calls(message, [TAIL, custom])] == [MENDED]


def test_strict_for_all_tools_for_a_parameter_and_for_one_tool():
    for tools, options in (
        (TOOLS, {"strict": True}),
        (TOOLS, {"strict": {"confirm"}}),
        ([TAIL, Coercer(WIPE, strict=True)], {}),
    ):
        assert codes(one("wipe", {"confirm": "true"}, tools, **options)) == ["type"]
        assert one("tail", QUOTED, tools, **options).refused == (options == {"strict": True})


def test_a_function_gets_real_types_and_no_key_that_it_cannot_take():
    class Window(BaseModel):
        since: date

    def report(window: Window, top: int = Field(3)):
        return window.since.year, top

    assert report(**one("report", {"window": '{"since": "2026-01-02"}'}, [report]).args) == (2026, 3)
    assert codes(one("report", {"window": {"since": "2026-01-02"}, "top": 1, "why": "x"}, [report])) == ["unknown_key"]


def cents(dollars):
    if dollars < 0:
        raise ValueError("No refunds")
    return dollars * 100


@pytest.mark.parametrize("decorate", [lambda function: function, coerced, validate_call])
def test_a_validator_is_applied_to_the_value_once(decorate):
    @decorate
    def pay(amount: Annotated[int, AfterValidator(cents)]):
        return amount

    assert pay(**one("pay", {"amount": "2"}, [pay]).args) == 200
    assert isinstance(one("pay", {"amount": -1}, [pay]).error, CoercionError)


def test_what_the_programs_own_code_raises_is_not_hidden_in_a_call_without_arguments():
    def pay(rate: float = Field(default_factory=lambda: 1 / 0)): ...

    with pytest.raises(ZeroDivisionError):
        one("pay", {}, [pay])


def test_a_tools_own_hooks_hear_of_what_was_converted_or_refused():
    heard, shared = [], []

    @coerced(on_call=[heard.append, shared.append])
    def count(n: int): ...

    for n in (1, "2", "x"):
        one("count", {"n": n}, [count], on_call=shared.append)
    assert [(len(each.coercions), len(each.problems)) for each in heard] == [(1, 0), (0, 1)] and len(shared) == 3
    heard.clear()
    for args in (MENDED, QUOTED):
        one("tail", args, [Coercer(TAIL, on_call=heard.append)])
    assert [len(each.coercions) for each in heard] == [0, 1]


def test_the_arguments_share_nothing_with_the_reply():
    sent = {"rows": [{"a": 1}]}
    one("put", sent, {"put": obj(rows="array")}).args["rows"][0].clear()
    assert sent == {"rows": [{"a": 1}]}


def test_a_toolbox_does_not_run_what_was_checked_elsewhere():
    box = Toolbox()
    box.add(lambda confirm=False: "ran", name="wipe", schema=WIPE, strict=True)
    with pytest.raises(ValueError, match="does not have"):
        box.dispatch(one("wipe", {"confirm": "true"}))


def many_tools(mark):
    rows = array(obj(amount="integer"))
    tools = [{"name": f"t{n}", "parameters": obj(**{f"{mark}{n}": "integer"})} for n in range(499)]
    return [*tools, {"name": "last", "parameters": obj(confirm="boolean", rows=rows)}]


@pytest.mark.parametrize(
    "options", [{}, {"strict": {"confirm"}}, {"fields": {"rows[].amount": {"strict": True}}}, {"defaults": {"x": 1}}]
)
def test_only_a_tool_that_is_called_is_compiled_and_only_once(options, monkeypatch, request):
    read, read_target, mark = [], cache.read_target, request.node.name
    monkeypatch.setattr(cache, "read_target", lambda target, *rest: read.append(target) or read_target(target, *rest))
    for _ in range(3):
        assert one("t7", {f"{mark}7": "5"}, many_tools(mark), on_call=id, **options).args == {f"{mark}7": 5}
        assert coerce_calls(said("Words such as t1 and t2 compile nothing."), many_tools(mark), **options) == []
    assert [each["name"] for each in read] == ["t7"]


def test_an_edited_definition_is_noticed():
    tools = copy.deepcopy(TOOLS)
    assert one("tail", QUOTED, tools).args == MENDED
    tools[0]["input_schema"]["properties"]["lines"]["type"] = "string"
    assert one("tail", QUOTED, tools).args == QUOTED


def test_threads_with_tools_of_one_name_do_not_mix():
    def attempt(number):
        kind = ("integer", "string")[number % 2]
        return one("functions.f", {"n": str(number)}, {"f": obj(n=kind)}).args["n"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(attempt, range(200))) == [str(n) if n % 2 else n for n in range(200)]


def test_a_call_that_a_refusal_quotes_is_none():
    assert coerce_calls(response("openai", {"role": "assistant", "refusal": f"No.\n{MARKED}"}, "stop"), TOOLS) == []
    assert coerce_calls(said([{"type": "refusal", "refusal": f"No.\n{MARKED}"}]), TOOLS) == []


def test_a_reason_after_a_colon_may_refuse_a_call_but_not_let_it_run():
    [dropped] = coerce_calls(said(None, "function_call_filter: MALFORMED_FUNCTION_CALL"), TOOLS)
    [filtered] = coerce_calls(said(MARKED, "content_filter: STOP"), TOOLS)
    assert (codes(dropped), codes(filtered)) == (["malformed"], ["truncated"])
