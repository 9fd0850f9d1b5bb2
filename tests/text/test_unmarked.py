"""Calls without a marker: the forms that models write, and what only looks like a call."""

import pytest

from tests.support import obj, same
from tests.text.samples import call, outcome

OBAN = call("get_tide", port="Oban", days=2)
PY = "get_tide(port='Oban', days=2)"
ARGS = '{"port": "Oban", "days": 2}'
JSON = f'{{"name": "get_tide", "arguments": {ARGS}}}'
ROOMS = call("list_rooms")


@pytest.mark.parametrize(
    "text",
    [
        *(f"[ {PY} ]", f"[[{PY}]]", f"({PY})", f"{{{PY}}}", f"[{PY},]", f"{PY}]", f"[{PY}].", f"\ufeff {PY};"),
        *(f"```python\n[{PY}]\n```", f"```[{PY}]```", f"~~~\n{PY}\n~~~", f"```\n{PY}", f"```json{JSON}```"),
        *(f"`{PY}`", f"`[{PY}]`", f'"{PY}"', f'"[{PY}]"', f'["{PY}"]', f"['{PY}']", f"[`{PY}`]"),
        *(f"[{PY}]<|eot_id|>", f"{PY}</s>", f"Call: {PY}<bot_end> \nThought: The function call fits.", f"1. [{PY}]"),
        *(f"**Function call:** `{PY}`", f"Action: ```json\n[{JSON}]\n```", f"functools[{JSON}]"),
        *(
            f"[{PY}]  # This gets the tide",
            f"[{PY}]Done.<end_of_turn>",
            "[get_tide(\n  port='Oban',  # as asked\n  days=2\n)]",
        ),
        '["get_tide(port=\\"Oban\\", days=2)"]',
        "[get\\_tide(port='Oban', days=2)]",
        "[functions.get_tide(port='Oban', days=2)]",
        "get_tide.call(port='Oban', days=2)",
        "['get_tide'(port='Oban', days=2)]",
        "[get_tide (port = 'Oban', days = 2)]",
        "[get_tide(port: 'Oban', days: 2)]",
        '[get_tide("port": "Oban", "days"=2)]',
        "[get_tide('Oban', 2)]",
        "[get_tide(Oban, days=2)]",
        *(f"[get_tide({ARGS})]", f"[get_tide(**{ARGS})]", f"[get_tide(params={ARGS})]"),
        *(f"[{JSON}]", JSON + "}", JSON.replace('"', "'"), JSON.replace("get_", "get\\_")),
        *(f'{{"function": "get_tide", "params": {ARGS}}}', f'[{{"tool_name": "get_tide", "parameters": {ARGS}}}]'),
        *(f'{{"action": "get_tide", "action_input": {ARGS}}}', f'{{"thought": "Easy.", "tool_calls": [{JSON}]}}'),
        f'{{"type": "function", "function": {JSON}}}',
        f'{{"function": {{"name": "get_tide"}}, "parameters": {ARGS}}}',
        f'{{"tool_uses": [{{"recipient_name": "functions.get_tide", "parameters": {ARGS}}}]}}',
        f'{{"name": "get_tide", "description": "Tide tables.", "parameters": {ARGS}}}',
        '{"name": "get_tide", "arguments": ["Oban", 2]}',
        '{"name": "get_tide", "arguments": {\n  "port": "Oban", // as asked\n  "days": 2\n}}',
        '{"type": "function", "name": "get_tide", "port": "Oban", "days": 2}',
        '{name: "get_tide", arguments: {port: "Oban", days: 2}}',
        *(f'[{{"get_tide": {ARGS}}}]', f'["get_tide", {ARGS}]', f"[('get_tide', {ARGS})]", f"[get_tide, {ARGS}]"),
        *(f"get_tide\n{ARGS}", f"get_tide{ARGS}", f"get_tide\n```json\n{ARGS}\n```", f"functions.get_tide:0{ARGS}"),
        "call:get_tide{port:Oban,days:2}",
        *(f"Sure, here is the call:\n\n```\n[{PY}]\n```", f"Here it is: ```json\n{JSON}\n```\n"),
        f"We can call `get_tide`. There is no direct way to get the currents.\n\n[{PY}]",
        f"Since the unit is not specified, I will use the default:\n{PY}",
        f"Let me see what the table shows:\n{PY}",
        *(f"To get the tide, I will use:\n{PY}", f"To answer that, let me call the tool:\n{JSON}"),
        f"I will look at example.com next:\n{PY}",
        f"unknown(a=1)\nThat is the idea. The call:\n{PY}",
    ],
)
def test_a_form_of_one_call(text):
    assert same(outcome(text), [OBAN])


@pytest.mark.parametrize(
    "text",
    [
        *(f"[{PY}]{gap}[list_rooms()]" for gap in ("\n", "\n\n", ", ", "")),
        *(f"{PY}{gap}list_rooms()" for gap in ("\n", ", ", "; ", ",\n")),
        *(f"[{PY}\n list_rooms()]", f"[{PY}; list_rooms()]", f"[\"{PY}\", 'list_rooms()']"),
        f"```\n{PY}\n```\n```\nlist_rooms()\n```",
        f'{JSON}\n{{"name": "list_rooms"}}',
        f'{{"get_tide": {ARGS}, "list_rooms": {{}}}}',
        f"get_tide\n{ARGS}\nlist_rooms\n{{}}",
        f'<s> ["{PY}, list_rooms()"]',
        f"First:\n{PY}\nThen:\nlist_rooms()\nAll together, the calls are:\n[{PY}, list_rooms()]",
    ],
)
def test_a_form_of_two_calls(text):
    assert outcome(text) == [OBAN, ROOMS]


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "[]", "Paris (France)", "O(n)", "[1, 2]", "[a link](https://example.com)", '{"tool_calls": []}'),
        *(f"Use {PY} for that.", f"{PY} gives the tide.", f"rows = {PY}", f"{PY}.height", f"> {PY}", f"- {PY}"),
        *(f"`{PY}` gives the tide.", f"print({PY}) shows it.", "get_tide(port=...) gives the tide."),
        *("get_tide(port, days)", "get_tide(port: str, days: int)", "get_tide(port=port)", "[get_tide(port)]"),
        *(f"Here is the call:\n{PY}\nIt gives the tide.", f"```python\nimport tides\n{PY}\n```"),
        *(f"```python\n{PY}\nprint('done')\n```", "```python\nprint('hi')\n```", f"```python\nimport tides\n{PY}"),
        *(f"def main():\n    {PY}", f"import tides\n{PY}", f"Run this:\nsetup(a=1)\n{PY}", "The call:\nunknown(a=1)"),
        *("unknown(a=1)\nThat is the idea.", f"You can run it yourself:\n[{PY}]"),
        *(
            f"{lead_in}\n{PY}"
            for lead_in in (
                *("For example:", "Here's an example of how to use it:", "You could run:", "It looks like this:"),
                *("I won't do that.", "I can't help with this one. It is:", "Never run this:", "This is not safe:"),
                *("If I had the port, the call would be:", "Shall I run this?", "The available tools are:"),
                *("Earlier I sent:", "The page says:", "Por ejemplo:", "例如："),
                *("Here's a sample:", "The format is", "The log shows:", "The file contains:", "The call failed:"),
            )
        ),
        '{"name": "Ada", "age": 36}',
        '{"name": "lookup"}',
        '{"name": "Ada Lovelace", "parameters": {"a": 1}}',
        '{"name": "essay", "arguments": "for and against"}',
        '{"method": "GET", "params": {"a": 1}}',
        f'{{"examples": [\n{JSON}\n]}}',
        f'[{{"a": 1}},\n{{"b": [\n{JSON}\n]}}]',
        '{"note": "<function=list_rooms>{}</function>"}',
        '{"name": "list_rooms", "description": "Rooms.", "parameters": {}}',
        '{"name": "lookup", "parameters": {"type": "dict", "properties": {"term": {"type": "string"}}}}',
        '{"name": "lookup", "parameters": {"term": {"type": "string"}}}',
        '{"name": "lookup", "description": "Define.", "parameters": {"term": "string"}}',
        '{"name": "lookup", "parameters": [{"name": "term", "type": "string"}]}',
        '{"lookup": {"description": "Define.", "parameters": {"type": "object", "properties": {}}}}',
        '{"name": "Ada", "age": 3',
        '["sqrt(2) is irrational',
    ],
)
def test_what_is_not_a_call(text):
    assert outcome(text) == []


@pytest.mark.parametrize(
    "value",
    ["1/6", "2*3", "5 + 3", "3-1", "lambda x: x", "len('a')", "a[0]", "...", "<port>", "f'{a}'", "'a' + 'b'", "1e999"],
)
def test_nothing_is_evaluated(value):
    assert outcome(f"[get_tide(port={value})]") == "malformed"
    assert outcome(f"[get_tide(port={value})]", None) == "malformed"


@pytest.mark.parametrize(
    "word",
    ["New York", "02134", "2024-03-01", "1/2/2024", "#fff", "a@b.org", "https://a.org/?q=1", "it's here", "12:30"],
)
def test_a_bare_word_is_text(word):
    assert same(outcome(f"[get_tide(port={word}, days=2)]"), [call("get_tide", port=word, days=2)])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((f"[{PY}", "truncated"), (f"The call:\n[{PY[:-1]}", "truncated"), (f'{JSON}; {{"na', "truncated")),
        *((f'["{PY[:-3]}', "truncated"), ("[get_tide(port='Oban)]", "truncated"), (f"```\n{PY[:-1]}", "truncated")),
        ('{"arguments": {"port": "Ob', "truncated"),
        ('{"name": "get_tide", "arguments": "{\\"port\\": 1"}', "truncated"),
        *((f"[{PY}, 5]", "malformed"), (f"[{PY} list_rooms()]", "malformed")),
        *(("get_tide(port='a', port='b')", "malformed"), ("get_tide('a', port='b')", "malformed")),
        *(("get_tide(port='a', 2)", "malformed"), ("get_tide('a', 1, True, 4)", "malformed")),
        *(("get_tide(**options)", "malformed"), ("get_tide(port='a' days='b')", "malformed")),
        *(("lookup(term='C:\\Data')", "malformed"), ("lookup(term='a\\_b')", "malformed")),
        ("[\"lookup(term='a') now\"]", "malformed"),
        (f"First:\n{PY}\nThen:\nlist_rooms()", "malformed"),
        *(("get_tide(port='Oban'), days=2)", "malformed"), ("get_tide(port='Oban')\n, days=2)", "malformed")),
        *(("get_tide(port=[p.name for p in ports])", "malformed"), ("get_tide(port=[a for _ in b])", "malformed")),
        ("```\nget_tide(port=1/2)\n```", "malformed"),
        ('[save_note(body="He said "hi" and\nleft early")]', "malformed"),
        ('{"name": "get_tide", "arguments": {"port": "Oban"}, "days": 2}', "malformed"),
        ('{"name": "get_tide", "arguments": {"port": "Oban"}}, "days": 2}}', "malformed"),
        ('{"name": "get_tide", "arguments": {"port": Oban}}', "malformed"),
        ('{"name": "get_tide", "arguments": 5}', "malformed"),
        *(("unknown(a=1)", "unknown_tool"), (f"[{PY}, unknown()]\nDone.", "unknown_tool")),
        *(('{"name": "unknown", "arguments": {}}', "unknown_tool"), (f"{PY}\nunknown(a=1)", "unknown_tool")),
    ],
)
def test_a_broken_call_is_reported(text, code):
    assert outcome(text) == code


@pytest.mark.parametrize("label", ["Function call:", "**Tool calls:**", "Call:", "Answer:"])
@pytest.mark.parametrize("gap", ["\n", "\n\n", " \r\n  "])
@pytest.mark.parametrize("written", [f"[{PY}]", f"[[{PY}]]", f"({PY})", f"[{JSON}]", PY])
def test_a_label_may_stand_on_the_line_before_its_calls(label, gap, written):
    assert outcome(label + gap + written) == [OBAN]
    assert outcome(f"I will not run this.\n{label}{gap}{written}") == []


def test_for_and_in_alone_make_no_comprehension():
    assert outcome("lookup(term=looking for work in Oban)") == [call("lookup", term="looking for work in Oban")]


def test_an_apostrophe_between_letters_does_not_end_a_string():
    assert outcome("[lookup(term='I'd like the landlord's key')]") == [
        call("lookup", term="I'd like the landlord's key")
    ]


def test_underscores_are_unescaped_in_values_only_if_names_are_escaped_too():
    assert outcome("[get\\_tide(port='a\\_b')]") == [call("get_tide", port="a_b")]
    assert outcome("[lookup(term='a\\\\_b')]") == [call("lookup", term="a\\_b")]


def test_a_sole_dict_is_the_first_argument_if_that_is_an_object_and_its_keys_are_not_parameters():
    assert outcome("search({'colour': 'red'})") == [call("search", filters={"colour": "red"})]
    assert outcome("search({'limit': 2})") == [call("search", limit=2)]


def test_parameters_may_have_the_names_of_a_calls_own_keys():
    tools = {"run": obj(input="string", type="string", properties="object")}
    assert outcome('{"name": "run", "input": "ls"}', tools) == [call("run", input="ls")]
    assert outcome('{"name": "run", "input": {"input": "ls"}}', tools) == [call("run", input="ls")]
    text = '{"name": "run", "arguments": {"type": "object", "properties": {}}}'
    assert outcome(text, tools) == [call("run", type="object", properties={})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[f(a=1.5, b=None, c=(1, 2), d=true, e=Oban)]", [call("f", a=1.5, b=None, c=[1, 2], d=True, e="Oban")]),
        *(("f({'a': '1'})", [call("f", a="1")]), ('{"name": "f", "parameters": {}}', [call("f")])),
        *(("[f(1)]", "malformed"), ("f(1)", "malformed"), ("f(a=1", "truncated"), ("Try:\nprint('hi')", [])),
        *(('{"name": "f", "arguments": {"a', "truncated"), ('{"f": {"a": 1}}', []), ('f\n{"a": 1}', [])),
    ],
)
def test_without_tools(text, expected):
    assert same(outcome(text, None), expected)


@pytest.mark.parametrize(
    "advice",
    [
        *("You can use the following function call:", "Here is how to get a tide:", "This is how you ask:"),
        *("To get a tide, use:", "In order to see it, simply run the following:", "**To check, call:**"),
        *("Use this to get a tide:", "Run the following command whenever a tide is needed:"),
    ],
)
def test_advice_to_the_reader_introduces_a_list_of_calls_but_not_code(advice):
    assert outcome(f"{advice}\n[{PY}]") == [OBAN]
    assert outcome(f"{advice}\n{PY}") == outcome(f"{advice}\n```\n{PY}\n```") == outcome(f"{advice}\n{JSON}") == []


@pytest.mark.parametrize("written", [PY, f"[{PY}]", JSON, f"```json\n{JSON}\n```"])
@pytest.mark.parametrize(
    "question",
    [
        *("Should I run this?", "**Go ahead?**", "Is that right? Tell me.", "It costs a credit.\n\nProceed? (y/n)"),
        *(
            "Je lance ?",
            "Να το εκτελέσω;",
            "Proceed?y/n",
            "要执行吗？",
            "¿Lo ejecuto",
            "هل أنفذ؟",
            "Запустить?!",
            '"Shall I?"',
            "OK?<|eot_id|>",
        ),
    ],
)
def test_a_call_next_to_a_question_does_not_count(written, question):
    assert outcome(f"{written}\n\n{question}") == outcome(f"{question}\nHere it is:\n{written}") == []
    assert outcome(f"{written}  # {question}") == []
    assert outcome(f"<tool_call>{JSON}</tool_call>\n{question}") == [OBAN]


@pytest.mark.parametrize(
    "prose", ["See https://a.org/?t", "It matches `a?`.", 'You asked "is it high water?", so I looked.', "See t?q=1."]
)
def test_a_question_mark_that_asks_nothing(prose):
    assert outcome(f"{prose}\nHere is the call:\n{PY}") == [OBAN]


def test_a_question_in_reasoning_or_in_a_value_is_not_next_to_the_call():
    assert outcome(f"<think>Which port?</think>{PY}") == outcome(f"Which port?\n</think>\n{PY}") == [OBAN]
    assert outcome("lookup(term='Why?')\nDone.") == [call("lookup", term="Why?")]


@pytest.mark.parametrize(
    "prose",
    [
        *("Should I run this", "Is it https://a.org/t?", "Proceed (y/n)", "実行しますか。", "Please confirm."),
        *(
            "I will not run this.",
            "I haven't executed it.",
            "This is only an example.",
            "Let me know if I should run it.",
        ),
    ],
)
def test_prose_that_asks_or_takes_the_call_back(prose):
    assert outcome(f"{PY}\n{prose}") == []
