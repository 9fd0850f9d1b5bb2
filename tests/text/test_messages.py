"""Calls in the wrong part of a reply: in reasoning that never closes, and in a message to the user."""

import pytest

from tests.text.samples import REASONING, TOOLS, WRITERS, call, outcome
from tests.text.test_stream import MARKED, check_refused, check_stream
from tool_arg_coerce import ParseError, Reply, Toolbox, parse_reply

ARGS = {"port": "Oban"}
HERMES = WRITERS["hermes"]("get_tide", ARGS)
MUSE = WRITERS["muse"]("get_tide", ARGS)
ATEM = MUSE.partition("<|message|>")[2]


@pytest.mark.parametrize("form", [*MARKED, "react"])
def test_a_marked_call_in_reasoning_that_never_closes_is_a_cut(form):
    written = WRITERS[form]("get_tide", ARGS)
    assert check_refused(f"<think>I need it.\n{written}", "truncated") == {""}
    assert outcome(f"Okay <think>\nPerhaps\n{written}\nor not.") == "truncated"
    assert outcome(f"<think>I need it.\n{written[: written.index('Oban')]}") == "truncated"


@pytest.mark.parametrize("opener", [opener for opener, _ in REASONING])
@pytest.mark.parametrize("ending", ["", "<|im_end|>", "<|eot|>"])
def test_that_holds_for_any_reasoning(opener, ending):
    assert check_refused(f"{opener}I need it.{HERMES}{ending}", "truncated") == {""}


@pytest.mark.parametrize(
    "text",
    [
        f" to=self<|message|>I need it. to=get_tide<|message|>{ATEM}<|eot|>",
        f"<|channel|>analysis<|message|>I need it.{WRITERS['harmony']('get_tide', ARGS)}",
        f"<think>I need it.</thinking>\n{HERMES}",
        f"<think>Hm.\n<think>I need it.\n{HERMES}",
        '<think>I need it.<|do|>{"name": "get_tide", "arguments": {}}',
    ],
)
def test_neither_the_end_of_the_turn_nor_another_tag_closes_reasoning(text):
    assert check_refused(text, "truncated") == {""}


def test_that_holds_for_reasoning_that_the_prompt_opened():
    assert check_refused(f"I need it.{HERMES}", "truncated", in_reasoning=True) == {""}


def test_the_error_has_the_earlier_calls_and_says_what_to_close():
    with pytest.raises(ParseError) as caught:
        parse_reply(f"{WRITERS['hermes']('list_rooms', {})}<think>And{HERMES}", TOOLS)
    assert caught.value.calls == [call("list_rooms")]
    assert "before its reasoning was closed" in caught.value.feedback()


@pytest.mark.parametrize(
    "thought",
    ["Calls go in <tool_call> tags.", f"Is it `{HERMES}`?", f"For example: {HERMES}", "Perhaps\nget_tide(port='Oban')"],
)
def test_open_reasoning_with_no_marked_call_is_only_reasoning(thought):
    assert check_stream(f"<think>{thought}") == Reply("", thought, [])


def test_a_call_in_a_format_that_is_not_wanted_is_only_reasoning():
    assert outcome(f"<think>I need it.{HERMES}", formats=["mistral"]) == []


def test_a_toolbox_neither_runs_such_a_call_nor_takes_it_for_an_answer():
    box, ran = Toolbox(), []
    box.add(lambda port: ran.append(port), name="get_tide")
    turn = box.respond({"message": f"<think>I need it.{HERMES}", "finish_reason": "stop"}, provider="text")
    assert turn.stop != "answered"
    assert ran == []


@pytest.mark.parametrize("ending", ["", "<|eot|>", "<|eom|>"])
@pytest.mark.parametrize(
    "message",
    [
        *(f"You invoke it so:\n{ATEM}", f"Write {ATEM} to call it.", ATEM, HERMES, "call:get_tide{port:Oban}"),
        *(f"It opens with {ATEM[:70]}", f"A thought ends with\n</think>\n{ATEM}", "<think>Hm.</think>"),
    ],
)
def test_markup_in_a_message_to_the_user_is_prose(message, ending):
    assert check_stream(f" to=user<|message|>{message}{ending}", names=[]) == Reply(message.strip(), "", [])


@pytest.mark.parametrize("message", ["One moment.", f"I use {ATEM[:70]}"])
def test_a_call_may_follow_a_message_to_the_user(message):
    reply = check_stream(f" to=user<|message|>{message}<|eom|>{MUSE}<|eot|>", names=["get_tide"])
    assert reply == Reply(message.strip(), "", [call("get_tide", **ARGS)])


def test_a_message_to_the_user_can_take_an_unmarked_call_back():
    assert outcome("list_rooms()\n<|start|>assistant to=user<|message|>Shall I run that?<|eot|>") == []
