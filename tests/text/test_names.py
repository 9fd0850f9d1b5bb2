"""A marked call's name is resolved as any other is. A name without its server's prefix is no sign of a call."""

import pytest

from tests.support import DATA, obj, read_jsonl
from tests.text.samples import WRITERS, call, outcome
from tests.text.test_stream import check_refused, check_stream
from tool_arg_coerce import Reply

CASES = read_jsonl(DATA / "tool_names.jsonl")
# These have room for any text in a name.
FREE_FORMS = ["hermes", "llama_json/tag", "mistral/old", "qwen_xml", "invoke_xml", "dsml", "minicpm", "harmony"]
SERVED = {f"mcp__files__{name}": obj(path="string") for name in ("read_file", "log", "user", "self", "function")}
READ = call("mcp__files__read_file", path="x")


def forms_for(name):
    if "<" in name:
        return FREE_FORMS
    return [*FREE_FORMS, "gemma", "gemma/function", "react", "pythonic/marked"] if ":" in name else WRITERS


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_name_is_resolved_in_each_format_that_can_hold_it(case):
    tools, options = {name: obj(path="string") for name in case["tools"]}, case.get("options", {})
    for form in forms_for(case["name"]):
        text = WRITERS[form](case["name"], {"path": "x"})
        if case["expect"] is None:
            assert outcome(text, tools, **options) == "unknown_tool", form
        else:
            reply = check_stream(text, tools, **options)
            assert reply.calls == [call(case["expect"], path="x")], form
            assert reply.text in ("", "Thought: A tool will know."), form


@pytest.mark.parametrize("header", ["<|channel|>final", "<|channel|>commentary to=functions.lookup"])
def test_a_header_that_starts_again_for_another_recipient_lends_the_first_no_arguments(header):
    text = f'<|channel|>commentary to=functions.get_tide<|end|><|start|>assistant{header}<|message|>{{"port": "Oban"}}'
    assert check_refused(text, "malformed") == {""}


@pytest.mark.parametrize("text", ['read_file("x")', "[read_file(path='x')]", "call:read_file{path:x}"])
def test_a_reply_that_is_nothing_but_calls_may_leave_the_prefix_off(text):
    assert check_stream(text, SERVED) == Reply("", "", [READ])


@pytest.mark.parametrize(
    "text",
    [
        *('```python\nread_file("x")\n```', 'Here is the call:\nread_file("x")', 'read_file("x")\nThat opens it.'),
        *("log(n)", "log(2 * n)", "log(1 + x", 'log {"path": "x"}', "Action: log", '{"log": {"path": "x"}}'),
        *('{"name": "log", "path": "x"}', '{"name": "log", "size": 3', '{"action": "log", "input": {"path": "x"}}'),
        *('<log path="x"/>', "<log>\n<path>x</path>\n</log>", "<step>log path=x</step>"),
        '{"name": "log", "parameters": {"path": {"type": "string"}}}',
    ],
)
def test_a_name_without_its_prefix_makes_neither_a_call_nor_an_error_of_prose(text):
    assert check_stream(text, SERVED) == Reply(text, "", [])


def test_a_formats_own_words_are_no_names():
    assert check_stream(" to=self<|message|>Hm.<|eom|><|start|>assistant to=user<|message|>{}", SERVED) == Reply(
        "{}", "Hm.", []
    )
    text = '<tool_call>{"function": {"name": "read_file", "arguments": {"path": "x"}}}'
    assert outcome(text, SERVED) == [READ]
