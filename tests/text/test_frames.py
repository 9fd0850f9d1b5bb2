"""The traps of the marked formats."""

import pytest

from tests.support import same
from tests.text.samples import M3, VERBATIM, WRITERS, call, outcome

OBAN = [call("get_tide", port="Oban")]
ROOMS = [call("list_rooms")]
ARGS = '{"port": "Oban"}'
JSON = f'{{"name": "get_tide", "arguments": {ARGS}}}'
HERMES = f"<tool_call>{JSON}</tool_call>"
QWEN = WRITERS["qwen_xml"]("get_tide", {"port": "Oban"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Let me look. {HERMES} One moment.", OBAN),
        (f"I can't use the cache, so let me look:\n{HERMES}", OBAN),
        (f"Let me write an example:\n{HERMES}", OBAN),
        (f"Models write <think> and <tool_call> tags.\n{HERMES}", OBAN),
        (f"Use `</think>` or ``x``.\n```sh\nls\n```\n{HERMES}", OBAN),
        (f"```xml\n{HERMES}\n```", OBAN),
        (f"list_rooms()\n{HERMES}", OBAN),
        (f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>", OBAN),
        (f"<tool_call>{JSON}\n{JSON}</tool_call>", OBAN * 2),
        (f"<tool_call>{JSON}\nprint(1)", OBAN),
        ("<tool_call>get_tide(port='Oban')</tool_call>", OBAN),
        (f"<tool_call>get_tide\n{ARGS}\n</tool_call>", OBAN),
        ('<tool_call>{"name": "get_tide", "port": "Oban"}</tool_call>', OBAN),
        ('<tool_call>{"name": "list_rooms", "arguments": ""}</tool_call>', ROOMS),
        ('<tool_call>{"name": "list_rooms", "arguments": null}</tool_call>', ROOMS),
        ('<tool_call>{"name": "list_rooms"}</tool_call>', ROOMS),
        ("<tool_call>list_rooms</tool_call>", ROOMS),
        ('<｜DSML｜invoke name="list_rooms"/>', ROOMS),
        ("<|tool_call_begin|>list_rooms:0<|tool_call_argument_begin|><|tool_call_end|>", ROOMS),
        (f"Draft: <tool_call>{{oops}}\n</think>\n{HERMES}", OBAN),
        (f"```\nan open fence\n</think>\n{HERMES}", OBAN),
        ("Looking.\n<function=get_tide>\n<parameter=port>\nOban\n</parameter>\n</function>", OBAN),
        (QWEN.replace("\n", "\r\n"), OBAN),
        (QWEN.replace("get_tide>", "get_tide"), OBAN),
        (QWEN.replace("</parameter>\n", "") * 2, OBAN * 2),
        ("<tool_call>get_tide<arg_key>port</arg_key><arg_value>Oban</tool_call>", OBAN),
        (f'{M3}<invoke name="get_tide">{M3}<port>Oban</port>\n{M3}</invoke>', OBAN),
        ('<|tool_call>call:get_tide(port=<|"|>Oban<|"|>)<tool_call|>', OBAN),
        ('<|tool_call>call:get_tide{"port": "Oban"}<tool_call|>', OBAN),
        ('<|tool_call>call:get_tide{ {"port": "Oban"} }<tool_call|>', OBAN),
        ("<|tool_call>call:search{filters:{top speed:1e3}}", [call("search", filters={"top speed": 1000.0})]),
        (f"<functioncall> {{'name': 'get_tide', 'arguments': '{ARGS}'}}", OBAN),
        (f"<TOOLCALL>[{JSON}]</TOOLCALL>", OBAN),
        (f"<toolcall> {JSON} </toolcall>", OBAN),
        (f"<|action_start|><|plugin|>\n{JSON}<|action_end|>", OBAN),
        ("<<function>>get_tide(port='Oban')<<function>>list_rooms()", OBAN + ROOMS),
        (f" to=functions.get_tide<|channel|>commentary json<|message|>{ARGS}", OBAN),
        (f"<|channel|>commentary to=functions.get_tide<|channel|>commentary<|message|>{ARGS}", OBAN),
        (f"analysisNeed the tide.assistantcommentary to=functions.get_tide json{ARGS}", OBAN),
        (f"Action: get_tide\nAction Input: {ARGS}\nObservation: 4 m\nAction: list_rooms\nAction Input: {{}}", OBAN),
        (f"**Action:** get_tide\n**Action Input:**\n```json\n{ARGS}\n```", OBAN),
        ("Action: lookup\nAction Input: neap tide\nObserv", [call("lookup", term="neap tide")]),
        ('Action: lookup\nAction Input: "neap tide"', [call("lookup", term="neap tide")]),
        ("Action: list_rooms\nAction Input: None", ROOMS),
        *(
            (f"Action: lookup\nAction Input: {value}{end}", [call("lookup", term="neap")])
            for value in ("neap", '"neap"')
            for end in ("</s>", "<|eot_id|>", "<|im_end|>\n", "\n**Observation:** 4 m")
        ),
        *(
            (f"{lead_in}\n{HERMES}", OBAN)
            for lead_in in (
                *("Let me see what the page says:", "I will run the query you wrote:", "Let me check the usage:"),
                *("I can't run that.", "So that you need not do it yourself:", "Let me see what the format is:"),
                *("An open <!-- comment.", "<tool_response>4 m</tool_response>", 'You asked about "Oban"'),
            )
        ),
        *((HERMES + end, OBAN) for end in ("\n<|im_e", " <3", "\n[1]")),
        ("call:get_tide{port:Oban}, call:list_rooms{}", OBAN + ROOMS),
    ],
)
def test_a_marked_call_is_read(text, expected):
    assert same(outcome(text), expected)


@pytest.mark.parametrize(
    "text",
    [
        f"Write `{HERMES}` to call it.",
        f"Write `{QWEN}` to call it.",
        f"I will not run this: {HERMES}",
        f"I won't call the following:\n{QWEN}",
        f"For example:\n{HERMES}\n{HERMES}",
        *(
            f"{lead_in}\n{marked}"
            for marked in (HERMES, QWEN, "Action: lookup\nAction Input: the term")
            for lead_in in (
                *("Never do this:", "I refuse to execute the following.", "I can't help. You asked me to run:"),
                *("Here is how you would call it:", "You can call it like so:", "Sure. The syntax is:", "**Usage:**"),
                *("Here's an example of a call:", "Use this format:", "The user wrote:", "Earlier I called:"),
            )
        ),
        *(f'The string "{HERMES}" is a call.', f"> {HERMES}", f"<!-- {HERMES} -->"),
        f"<tool_response>\n{JSON}\n</tool_response>",
        *(f"<{tag}>\n{draft}\n</{tag}>" for tag in ("reasoning", "SCRATCHPAD", "thought") for draft in (HERMES, JSON)),
        "Calls go between <tool_call> and </tool_call> tags, or after [TOOL_CALLS] for Mistral.",
        "The form is <tool_call>{...}</tool_call> here.",
        "<|tool_calls_section_begin|> <|tool_calls_section_end|>",
        f"<|channel|>analysis<|message|>{HERMES}<|end|>",
        f"<|channel|>final<|message|>{JSON}",
        "The token <|channel|> opens a header.\nIt is special.",
        f"<|channel|>commentary to=browser.search<|message|>{ARGS}<|call|>",
        f"Final Answer: Write this.\nAction: get_tide\nAction Input: {ARGS}",
        *("Action: None\nAction Input: None", "Action: none", "Action: get_tide\nis one way"),
    ],
)
def test_a_marker_may_only_be_mentioned(text):
    assert outcome(text) == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *(("Let me look. <tool_call>", "truncated"), ("<tool_call>get_ti", "truncated")),
        *(("[TOOL_CALLS]get_tide[AR", "truncated"), ("<function_calls>\n<invoke na", "truncated")),
        *(("Action: get_tide\nAction In", "truncated"), ("Action: lookup\nAction Input:", "truncated")),
        ("<|channel|>commentary to=functions.get_tide <|constr", "truncated"),
        ("<function=lookup><parameter=term>close it with </function>", "truncated"),
        ("<function=get_tide>\n<parameter=port>\nOban\n<parameter=days>\n2\n</parameter>\n</function>", "malformed"),
        ("<function=lookup><parameter=term>a</parameter><parameter=term>b</parameter></function>", "malformed"),
        ("<function=lookup>hello</function>", "malformed"),
        *(("<tool_call>{}</tool_call>", "malformed"), ("<tool_call>" + "[" * 200, "too_large")),
        ("<function=lookup><parameter=term>a</function>\n" + "</function>" * 70, "malformed"),
        (f'{M3}<invoke name="lookup">{M3}<term>a{M3}</other>{M3}</invoke>', "malformed"),
        (f'{M3}<invoke name="lookup">' + f"{M3}<a>" * 200, "too_large"),
        ('<tool_call>{"name": "get_tide", "options": {"port": "Oban"}}</tool_call>', "malformed"),
        ('<tool_call>{"port": "Oban"}</tool_call>', "malformed"),
        ('[TOOL_CALLS]get_tide[ARGS]{"port": "Oban"}, "days": 2}', "malformed"),
        ("[TOOL_CALLS]get_tide[ARGS]Oban", "malformed"),
        *((f"{HERMES}\n<tool_c", "truncated"), (f"[TOOL_CALLS]get_tide[ARGS]{ARGS}[TOOL_", "truncated")),
        *((f"<|python_tag|>{JSON}; {{", "truncated"), ("<|python_start|>[list_rooms()], [get_t", "truncated")),
        # The first part alone would be a call that lacks an argument.
        (f'[TOOL_CALLS]get_tide[ARGS]{ARGS}{{"days": 2}}', "malformed"),
        (f"<function=get_tide>{ARGS}<parameter=days>2</parameter></function>", "malformed"),
        ("<|tool_call>call:get_tide{port:Oban},days:2}<tool_call|>", "malformed"),
        *(
            (f"<|tool_call>call:get_tide{body}<tool_call|>", "malformed")
            for body in ("{{port:Oban},days:2}", "{{port:Oban},{days:2}}", "{{port:Oban}},days:2}", "{{port}}")
        ),
        ("<|tool_call>call:get_tide{{port:Oban}", "truncated"),
        ("<|tool_call>call:other:get_tide{port:Oban}<tool_call|>", "unknown_tool"),
        ("<tool_call>get_tide(port='Oban'), days=2)</tool_call>", "malformed"),
        ("<function=get_tide><parameter=port>Oban<parameter=days>2</parameter></function>", "malformed"),
        ('<invoke name="get_tide"><parameter name="port">a <parameter name="days">2</parameter></invoke>', "malformed"),
        *((f"<tool_call>list_rooms(){rest}</tool_call>", "malformed") for rest in (".pop()", " if a else b")),
        ("Action: lookup\nAction Input: term=neap", "malformed"),
        ('Action: lookup\nAction Input: "neap" tide', "malformed"),
        ("<|tool_call>call:get_tide Oban<tool_call|>", "malformed"),
        ("Action: get_tide\nAction Input: Oban", "malformed"),
        ("Action: unknown\nAction Input: Oban", "unknown_tool"),
        ('<tool_call>{"name": "unknown", "a": 1}</tool_call>', "unknown_tool"),
    ],
)
def test_a_broken_marked_call_is_reported(text, code):
    assert outcome(text) == code


@pytest.mark.parametrize("form", ["qwen_xml", "glm", "invoke_xml", "dsml", "kimi_k3"])
def test_a_value_may_hold_a_whole_call_in_its_own_format(form):
    body = f"Write:\n{VERBATIM[form]('get_tide', {'port': 'Oban', 'days': 2})}\nand wait."
    text = VERBATIM[form]("save_note", {"body": body, "path": "a"})
    assert outcome(text) == [call("save_note", body=body, path="a")]
    assert {str(outcome(text[:end])) for end in range(text.index("Write"), text.index("wait"))} == {"truncated"}


@pytest.mark.parametrize(
    "body",
    [
        "open with <parameter=x> first",
        "as in <parameter=x>1</parameter><parameter=y>2</parameter> here",
        "a</function>\n</tool_call>\nb",
        "open with <parameter=path> first",
        "<function=x> opens a call",
        " 1 &amp; 2 <\n\n",
    ],
)
def test_a_value_may_hold_loose_tags(body):
    text = WRITERS["qwen_xml"]("save_note", {"body": body, "path": "a"})
    assert outcome(text) == [call("save_note", body=body, path="a")]


def test_a_broken_call_in_a_format_that_is_not_wanted_is_prose():
    assert outcome(f"[TOOL_CALLS] oops\n{HERMES}", formats="hermes") == OBAN
