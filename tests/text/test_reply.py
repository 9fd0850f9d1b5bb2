"""A reply's text and reasoning, and calls in markup that is not known."""

import pickle

import pytest

from tests.support import obj
from tests.text.samples import REASONING, TOOLS, WRITERS, call, cut, follow, joined, outcome
from tool_arg_coerce import ParseError, Reply, parse_reply

OBAN = [call("get_tide", port="Oban")]
ARGS = '{"port": "Oban"}'
JSON = f'{{"name": "get_tide", "arguments": {ARGS}}}'
HERMES = f"<tool_call>{JSON}</tool_call>"


@pytest.mark.parametrize(
    ("written", "text", "reasoning"),
    [
        (f"<think>\nHm.\n</think>\n\nOne.\n\n{HERMES}\n\nTwo.<|im_end|>\n", "One.\n\nTwo.", "Hm."),
        (f"One {HERMES} two.", "One two.", ""),
        (f"<think>One.</think>So.<think>Two.</think>{HERMES}", "So.", "One.\nTwo."),
        (f"Hm.\n[BEGIN FINAL RESPONSE]\nSo.\n<tool_calls>[{JSON}]</tool_calls>\n[END FINAL RESPONSE]", "So.", "Hm."),
        (f'<|inner_prefix|>Hm.<|tools_prefix|>[{{"get_tide": {ARGS}}}]<|tools_suffix|>', "", "Hm."),
        (f"analysisHm.assistantcommentary to=functions.get_tide json{ARGS}", "", "Hm."),
        (f"all\nSo.>>>get_tide\n{ARGS}<|eot_id|>", "So.", ""),
        (f"get_tide\n{ARGS}>>>all\nSo.", "So.", ""),
        (f"So.\nAction:\n```json\n[{JSON}]\n```<|END_OF_TURN_TOKEN|>", "So.", ""),
        (f"<|start_header_id|>assistant<|end_header_id|>\n\n{JSON}<|eot_id|>", "", ""),
        (f"<s> [TOOL_CALLS] [{JSON}]</s>", "", ""),
        (f"<answer>\n{JSON}\n</answer>", "", ""),
        (f"Action: get_tide\nAction Input: {ARGS}\nObservation: a guess", "", ""),
        (f"Run `ls`:\n```sh\nls\n```\n{HERMES}", "Run `ls`:\n```sh\nls\n```", ""),
        (
            "<|channel|>analysis<|message|>No <|call|> yet.<|end|><|start|>assistant<|channel|>commentary<|message|>So."
            f"<|end|><|start|>assistant{WRITERS['harmony']('get_tide', {'port': 'Oban'})}",
            "So.",
            "No <|call|> yet.",
        ),
    ],
)
def test_a_reply_with_a_call(written, text, reasoning):
    assert parse_reply(written, TOOLS) == Reply(text, reasoning, OBAN)


@pytest.mark.parametrize(
    "token",
    [
        *(
            "</s>",
            "<|im_end|>\n",
            "<|eot_id|>",
            "<end_of_turn>",
            "<｜end▁of▁sentence｜>",
            "<seed:eos>",
            "[e~[\n",
            "<turn|>",
        ),
        *("<|message_sep|>\n\n", "\n</assistant>\n", "\n<SPECIAL_12>\n", "<｜hy_eos:opensource｜>", "<|user|>"),
    ],
)
def test_a_stop_token_is_no_text(token):
    assert parse_reply("At <s>five</s> six." + token) == Reply("At <s>five</s> six.", "", [])


@pytest.mark.parametrize(("opener", "closer"), REASONING)
@pytest.mark.parametrize("form", [form for form in WRITERS if form not in ("harmony", "muse", "inkling")])
def test_a_draft_in_any_reasoning_is_no_call(opener, closer, form):
    thought = f"Perhaps\n{WRITERS[form]('get_tide', {'port': 'Oban'})}\nor not."
    reply = parse_reply(f"{opener}{thought}{closer}Which port?", TOOLS)
    assert (reply.text, reply.calls, "Oban" in reply.reasoning) == ("Which port?", [], True)


def test_reasoning_that_the_prompt_opened():
    assert parse_reply(f"Perhaps {HERMES}</think>No.") == Reply("No.", f"Perhaps {HERMES}", [])
    assert parse_reply(f"Perhaps {JSON}", in_reasoning=True) == Reply("", f"Perhaps {JSON}", [])
    assert parse_reply("\n<think>Hm.</think>No.", in_reasoning=True) == Reply("No.", "Hm.", [])
    assert parse_reply("The tag </think> ends a thought.").text == "The tag </think> ends a thought."


@pytest.mark.parametrize("text", ["", " \n", "<think></think>\n", "</think>\n", "<|im_end|>\n"])
def test_an_empty_reply(text):
    assert parse_reply(text) == Reply("", "", [])


def test_a_reply_can_be_pickled():
    reply = parse_reply(f"So.{HERMES}")
    assert pickle.loads(pickle.dumps(reply)) == reply


def test_functionary_loses_no_first_call_without_tools():
    assert outcome(f"get_tide\n{ARGS}>>>list_rooms\n{{}}", None) == [*OBAN, call("list_rooms")]
    assert outcome(f"get_tide\n{ARGS}>>>list_ro") == "truncated"


def test_a_reply_may_not_use_ever_new_namespaces():
    calls = [f'<{prefix}:invoke name="list_rooms"/>' for prefix in "abcdefghij"]
    assert outcome("".join(calls[:2])) == [call("list_rooms")] * 2
    assert outcome("".join(calls)) == "malformed"


@pytest.mark.parametrize(
    ("body", "kept"),
    [("Oban\n", "Oban"), ("\nOban\n", "Oban"), ("\nebb\n\n", "ebb\n"), ("ebb\nflood\n", "ebb\nflood\n")],
)
def test_only_the_newlines_that_frame_a_value_are_dropped(body, kept):
    text = f"<function=lookup>\n<parameter=term>{body}</parameter>\n</function>"
    assert outcome(text) == [call("lookup", term=kept)]
    assert outcome(f"<seed:tool_call>\n{text}") == [call("lookup", term=body)]


UNKNOWN = [
    *(
        f"{marker}{body}"
        for marker in (
            "<|do|>",
            "<｜act▁now｜>",
            "<zeta:run>",
            "<example_tool_call>",
            "[TOOL_REQUEST]",
            '<act id="1"> ',
        )
        for body in (
            *(JSON, f"[{JSON}]", JSON[:-6], '{"name": "other", "arguments": {}}', f'{{"get_tide": {ARGS}}}'),
            *('{"tool": "get_tide", "port": "Oban"}', "get_tide(port='Oban')", "[get_tide('Oban')]", "list_rooms()"),
            *(f"get_tide {ARGS}", f"get_tide<|with|>{ARGS}", "get_tide<k>port</k><v>Oban</v>", "get_tide\nport: Oban"),
            *("get_tide port=Oban", "functions.get_tide\n```json\n" + ARGS, '{"arguments": {"port": "' + "a" * 400),
        )
    ),
    *("<get_tide>\n<port>Oban</port>\n</get_tide>", f"<get_tide>{ARGS}</get_tide>", '<get_tide port="Oban"/>'),
    *(f'<use tool="get_tide">{ARGS}</use>', '<use tool="list_rooms"/>', "<|do|>list_rooms<|done|>"),
    *(
        '<run:get_tide port="Oban"></run>',
        "<|do|>call:get_tide{port:Oban}",
        f"<|do|>functions.get_tide:0<|with|>{ARGS}",
    ),
    *(f"<|do|>function get_tide\n{ARGS}", '<|do|>{"name": "get_ti'),
    "<tool_name>get_tide</tool_name>\n<arguments>\n<port>Oban</port>",
    *(f"<do>\n{JSON}\n</do>\nThe table follows.", f"<run=get_tide>{ARGS}"),
    f'<|do|>{{"name": "save_note", "arguments": {{"body": "{WRITERS["qwen_xml"]("list_rooms", {})}"}}}}',
]


@pytest.mark.parametrize("text", UNKNOWN)
def test_a_call_in_unknown_markup_is_never_a_plain_answer(text):
    assert outcome(text) == outcome(f"One moment. {text}") == "malformed"
    assert joined(follow(cut(f"One moment. {text}", 3))[0], "text") == "One moment."
    with pytest.raises(ParseError) as caught:
        parse_reply(f"{HERMES}\n{text}", TOOLS)
    assert caught.value.calls == OBAN


@pytest.mark.parametrize(
    "text",
    [
        *("The tool <b>get_tide</b> takes a <i>port</i>.", "<code>get_tide(port='Oban')</code>", f"<pre>{JSON}</pre>"),
        *(
            "<tr><td>get_tide</td><td>port</td></tr>",
            '<a href="get_tide">port</a>',
            '<input name="search"><p>limit</p>',
        ),
        *("<tool>get_tide</tool> needs a port.", "<tool>list_rooms</tool>", "<note>get_tide (the tool) is slow</note>"),
        *('<data>{"name": "Ada", "age": 36}</data>', '<data>{"name": "lookup", "version": "2"}</data>'),
        *(f"Write `<|do|>{JSON}` there.", f"```\n<|do|>{JSON}\nand so on\n```", f"For example: <do>{JSON}</do>"),
        '<tools>{"name": "lookup", "parameters": {"type": "object", "properties": {}}}</tools>',
        *("[INFO] get_tide(port='Oban') ran.", "Use List<String> get_tide here.", "<search>the limit is ten</search>"),
        *('<ref name="lookup">See the term.</ref>', '<data>{"name": "Ada"}</data>'),
    ],
)
def test_other_markup_is_prose(text):
    assert parse_reply(text, TOOLS) == Reply(text, "", [])


def test_unknown_markup_in_a_draft_or_under_named_formats_is_no_error():
    assert outcome(f"<think><|do|>{JSON}</think>{HERMES}") == outcome(f"<|do|>{JSON}\n</think>\n{HERMES}") == OBAN
    assert outcome(f"<|do|>{JSON}", formats=["hermes"]) == []
    assert outcome(f"<|do|>{JSON}", None) == outcome(f"<|do|>{JSON}", {"other": obj()}) == "malformed"


@pytest.mark.parametrize(
    "text",
    [
        *(marker + JSON for marker in ("[unused11]", "[tool_call]", "[[call]]", "<<tool>>", "【tool】", "<$call>")),
        *(marker + JSON for marker in ("<|send|>", "<|vendor_tool|>", "<|tool_sep|>", "<|return_call|>")),
        *(f"<|do|>get_tide{rest}" for rest in (" --port Oban", f" -> {ARGS}", "[port=Oban]", f"<|a|>json<|b|>{ARGS}")),
        *("<|do|>name: get_tide\narguments:\n  port: Oban", f"<tool: get_tide>\n{ARGS}", f"<function get_tide>{ARGS}"),
    ],
)
def test_markers_of_any_shape_are_never_a_plain_answer(text):
    assert outcome(text) == outcome(f"Let me look. {text}") == "malformed"


@pytest.mark.parametrize(
    "text",
    [
        *("<figcaption>lookup(term='a')</figcaption>", "<div>\nlookup(term='a')\n</div>", f"[DEBUG] {JSON}"),
        *("<pre><code>\nlookup(term='a')\n</code></pre>", f"Write <code>{HERMES}</code>.", f"So `` a ` {HERMES} ``."),
        *("std::vector<int> search();", 'Map<K, V> lookup("a")', "Mail <a@b.org> search: limit=3"),
        *("<answer>42</answer>", "See.[lookup(term)](https://a.org)"),
    ],
)
def test_html_and_code_around_a_name_are_prose(text):
    assert parse_reply(text, TOOLS) == Reply(text, "", [])
