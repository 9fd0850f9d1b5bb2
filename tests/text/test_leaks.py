"""A call in a notation that only servers use is never taken for an answer, unless the answer shows it as an example."""

import json

import pytest

from tests.text.samples import TOOLS, WRITERS, call, outcome
from tests.text.test_stream import check_refused, check_stream
from tool_arg_coerce import ParseError, Reply, parse_reply

OBAN = call("get_tide", port="Oban")
FUNCTION = {"name": "get_tide", "arguments": '{"port": "Oban"}'}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}]}
LEAKS = [
    *("call:get_tide{port:Oban}", "call:default_api:get_tide{port:Oban}", "default_api:get_tide{port:Oban}"),
    *("default_api:get_tide(port='Oban')", "call:default_api:get_tide(port='Oban')"),
    *(json.dumps(MESSAGE), json.dumps(MESSAGE, indent=2), repr(MESSAGE), json.dumps({"function_call": FUNCTION})),
    json.dumps({"functionCall": {"name": "get_tide", "args": {"port": "Oban"}}}),
]
each_leak = pytest.mark.parametrize("leak", LEAKS)


@each_leak
@pytest.mark.parametrize("layout", ["{}", "I'll look it up.\n{}", "{}\nDone.", "Call: {}", "```\n{}\n```"])
def test_a_leak_on_its_own_lines_is_read_as_any_unmarked_call_is(leak, layout):
    reply = check_stream(layout.format(leak))
    assert reply.calls == [OBAN]
    assert reply.text in ("", "I'll look it up.", "Done.")


@each_leak
@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(("Booking now. ", " It is booked."), ("Booking now.\n", "\nIt is booked."), ("", " It is booked.")),
        *(("Let me look.", ""), ("", "\nIt is booked. Anything else?"), ("Which port? Never mind.\n", "")),
        # Within a line, not even an announcement makes it run.
        *(("I'll look it up. ", ""), ("The response is: ", ""), ("", " Done.")),
    ],
)
def test_a_leak_amid_prose_is_refused_and_not_shown(leak, before, after):
    for shown in check_refused(before + leak + after, "malformed"):
        assert shown.split() == (before + " " + after).split()
    with pytest.raises(ParseError) as caught:
        parse_reply(before + leak + after, TOOLS)
    assert caught.value.calls == []
    assert "Otherwise answer without the call" in caught.value.feedback()


@each_leak
def test_a_leak_to_a_strict_tool_beside_prose_is_refused(leak):
    assert outcome(f"I'll look it up.\n{leak}", strict=True) == "malformed"


@each_leak
def test_a_leak_that_is_cut_is_reported(leak):
    for end in range(leak.index("port"), len(leak)):
        assert outcome(f"Booking now. {leak[:end]}") == "truncated", leak[:end]
    assert check_refused(f"Booking now. {leak[:-1]}", "truncated") == {"Booking now."}


def test_a_message_that_is_cut_before_the_tools_name_is_reported():
    assert outcome('Booking now. {"content": null, "tool_calls": [{"id": "c') == "truncated"


@each_leak
@pytest.mark.parametrize(
    "layout",
    [
        *("For example: {} is one.", "It looks like this:\n{}\nSee?", "I will not run this: {}", "message = {}"),
        *("A server sends:\n```\n{}\n```\nThen it waits.", "> {}", "<!-- {} -->"),
    ],
)
def test_a_leak_that_is_shown_as_an_example_is_prose(leak, layout):
    text = layout.format(leak)
    assert check_stream(text) == Reply(text, "", [])


@pytest.mark.parametrize(
    "text",
    [
        *("Write `call:get_tide{port:Oban}` there.", "Try recall:get_tide{port:Oban} now.", "See call:other{a:1} too."),
        *('It has {"tool_calls": []} at first.', 'It has {"tool_calls": [...]} later.', 'Set {"tool_calls": 3} here.'),
        *('One {"a": 1} has no "tool_calls": key.', "Give me a call: I decide {when}.", "The default_api: prefix."),
        'It sends {"tool_calls": [{"name": "get_weather", "arguments": {}}]} and waits.',
    ],
)
def test_what_only_resembles_a_leak_is_prose(text):
    assert check_stream(text) == Reply(text, "", [])


@pytest.mark.parametrize(
    "text",
    [
        "declaration:default_api:get_tide{description:Tide tables,parameters:{type:OBJECT}}",
        "declaration:default_api:list_rooms{}",
        "response:default_api:get_tide{port:Oban,height:4}",
    ],
)
def test_a_declaration_or_a_result_never_runs(text):
    assert check_refused(text, "malformed") <= {"", "response:"}


@each_leak
def test_a_leak_is_prose_in_a_draft_beside_a_marked_call_and_under_other_formats(leak):
    assert outcome(f"<think>So {leak} or not.</think>No.") == outcome(f"So {leak} or not.\n</think>\nNo.") == []
    assert outcome(f"So {leak} is out.\n{WRITERS['hermes']('list_rooms', {})}") == [call("list_rooms")]
    assert outcome(f"Booking now. {leak} It is booked.", formats=["hermes"]) == []


@pytest.mark.parametrize("lead_in", ["So ", "For example: ", "message = "])
@pytest.mark.parametrize("formats", [None, ["hermes"]])
def test_a_broken_leak_never_hides_a_marked_call(lead_in, formats):
    leak = '{"tool_calls": [{"name": "get_tide", ...}]}'
    assert outcome(f"{lead_in}{leak}. Now.{WRITERS['hermes']('list_rooms', {})}", formats=formats) == "malformed"
