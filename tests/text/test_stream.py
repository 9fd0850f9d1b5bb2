"""A stream ends as the whole text does, shows what it can at once, and never shows a piece of a call."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import obj
from tests.text.samples import HOSTILE, REASONING, TOOLS, WRITERS, call, cut, follow, joined, whole
from tests.text.test_cases import CASES
from tests.text.test_properties import AWKWARD, MARKERS, SAMPLES, fragments
from tool_arg_coerce import ParseError, Reply, ReplyEvent, ReplyStream
from tool_arg_coerce._text import following

UNMARKED = ("fenced_json", "fenced_json/bare", "pythonic", "pythonic/quoted", "plain_call")
MARKED = [form for form in WRITERS if form not in (*UNMARKED, "react")]
NOTE = {"body": "a <b>c</b> </think> <tool_call>\n```\nlist_rooms()\n}] >>>", "path": "a.txt"}


def cuttings(text, seed, count=3):
    """Whole, by characters, and at random places."""
    generator = random.Random(seed)
    yield from ([text], cut(text, 1))
    for _ in range(count):
        places = sorted(generator.sample(range(len(text) + 1), len(text) // generator.choice([2, 4, 15])))
        yield [text[start:end] for start, end in zip([0, *places], [*places, len(text)], strict=True)]


def check_stream(text, tools=TOOLS, names=None, **options):
    expected = whole(text, tools, **options)
    for deltas in cuttings(text, text):
        events, result = follow(deltas, tools, **options)
        assert result == expected, deltas
        assert (joined(events, "text"), joined(events, "reasoning")) == (expected.text, expected.reasoning), deltas
        assert names is None or [each.name for each in events if each.kind == "call"] == names, deltas
    return expected


def check_refused(text, code, tools=TOOLS, **options):
    """Returns each text that a stream may have shown by the time that it raises."""
    expected, shown = whole(text, tools, **options), set()
    assert expected[0] == code
    for deltas in cuttings(text, text):
        events, result = follow(deltas, tools, **options)
        assert result == expected, deltas
        shown.add(joined(events, "text"))
    return shown


@pytest.mark.parametrize("form", MARKED)
def test_a_marked_call_is_named_and_none_of_it_is_shown(form):
    calls = WRITERS[form]("save_note", NOTE) + "\n" + WRITERS[form]("list_rooms", {})
    for tools in (TOOLS, None):
        reply = check_stream(f"<think>Hm.</think>One moment.{calls}\nDone.</s>", tools, ["save_note", "list_rooms"])
        assert reply == Reply("One moment.\nDone.", "Hm.", [call("save_note", **NOTE), call("list_rooms")])


@pytest.mark.parametrize("form", [*UNMARKED, "react"])
@pytest.mark.parametrize(
    "layout",
    [
        "{}",
        "Here it is:\n{}",
        "{}\nDone.",
        "So:\n{}\n</tool_call>",
        "{}\nShall I?",
        "For example:\n{}",
        "So:\n{}\nIs one way.",
        "{0}\n{0}",
    ],
)
def test_an_unmarked_call_is_shown_only_if_it_proves_to_be_prose(form, layout):
    for tools in (TOOLS, None):
        reply = check_stream(layout.format(WRITERS[form]("get_tide", {"port": "Oban"})), tools)
        assert ("Oban" in reply.text) == (not reply.calls)


@pytest.mark.parametrize(("opener", "closer"), REASONING)
def test_reasoning_is_told_from_text(opener, closer):
    thought = f"Perhaps {WRITERS['hermes']('list_rooms', {})}, if 1 < 2."
    assert check_stream(f"{opener}{thought}{closer}At six.", names=[]) == Reply("At six.", thought, [])
    assert check_stream(f"{thought}{closer}At six.", names=[], in_reasoning=True) == Reply("At six.", thought, [])
    assert check_stream(f"{opener}If 1 < 2.<|im_end|>") == Reply("", "If 1 < 2.", [])


@pytest.mark.parametrize(
    "text",
    [
        "Use `<tool_call>` or ``x``.\n\n```xml\n<think>\n</think>\n<tool_call>{}</tool_call>\n```\n\nThat is all.",
        f"For example:\n{WRITERS['qwen_xml']('get_tide', {'port': 'Oban'})}\nSee?",
        f"For example:\n{WRITERS['hermes']('get_tide', {'port': 'Oban'})}",
        "Calls go between <tool_call> and </tool_call> tags, thoughts in <think> and </think> tags.",
        '# Tides\n\n- one\n- [a link](https://a.org)\n1. <b>get_tide</b> > 2\n\n>>> print(1)\n\n"Fine," I said.',
        '{"name": "Ada", "tags": ["a"]}\n\nThat is the record of functools, a module. <!-- <tool_call> --> `open',
        "The token <|im_end|> ends a turn, and <|channel|> opens a header.",
        "```python\nfor port in ports:\n    get_tide(port=port)",
    ],
)
def test_prose_and_code_samples_come_through_whole(text):
    for tools in (TOOLS, None):
        assert check_stream(text + "<|im_end|>\n", tools, []) == Reply(text, "", [])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_every_case_ends_as_the_whole_does(case):
    expected = whole(case["text"], case["tools"], **case.get("options", {}))
    for deltas in cuttings(case["text"], case["id"], 1):
        events, result = follow(deltas, case["tools"], **case.get("options", {}))
        assert result == expected
        if "apriel" not in case["id"] and isinstance(expected, Reply):  # Its reasoning has no opener.
            assert joined(events, "text") == expected.text


@given(st.lists(fragments | st.sampled_from(AWKWARD + MARKERS + SAMPLES) | st.text(max_size=5)), st.booleans())
def test_any_text_in_any_cutting_ends_as_the_whole_does(deltas, in_reasoning):
    text = "".join(deltas)
    expected = whole(text, in_reasoning=in_reasoning)
    assert (
        follow(deltas, in_reasoning=in_reasoning)[1] == follow(cut(text, 5), in_reasoning=in_reasoning)[1] == expected
    )


@pytest.mark.parametrize("opener", ["", "<think>", "So:\n```python\n", "Use `", "<tool_call>list_rooms()</tool_call>"])
def test_prose_and_reasoning_are_not_kept_waiting(opener):
    stream, shown = ReplyStream(TOOLS), ""
    stream.feed(opener)
    words = ["High", " water", " is", " at", " six,", " or", " so"] * 3
    for count, word in enumerate(words, 1):
        shown += "".join(each.text for each in stream.feed(word))
        assert shown.endswith("".join(words[:count]))


@pytest.mark.parametrize("form", MARKED)
def test_a_call_is_named_before_its_arguments_even_after_a_long_one(form):
    long, short = (
        WRITERS[form]("save_note", {"body": "<p>Tide.</p>\n" * 300}),
        WRITERS[form]("lookup", {"term": "x" * 20}),
    )
    if form == "hermes/text":
        pytest.skip("its name comes last")
    stream = ReplyStream(TOOLS)
    for text, end, name in ((long, long.index("Tide."), "save_note"), (short, short.index("x" * 20) + 10, "lookup")):
        assert [each.name for delta in cut(text[:end], 4) for each in stream.feed(delta)] == [name]
        assert [each for delta in cut(text[end:], 4) for each in stream.feed(delta)] == []


def test_the_start_of_a_name_is_not_named():
    stream = ReplyStream({"get": obj(), "get_tide": obj()})
    assert stream.feed("<function=get") + stream.feed("_tide>") == [ReplyEvent("call", name="get_tide")]


def test_what_was_held_back_is_handed_over():
    stream = ReplyStream(TOOLS)
    assert stream.feed("It is so:\nget_ti") == [ReplyEvent("text", "It is so:")]
    assert stream.close().text == "It is so:\nget_ti"
    assert stream.held_back == [ReplyEvent("text", "\nget_ti")]


def test_later_text_revokes_a_call_that_was_named():
    events, reply = follow([WRITERS["hermes"]("list_rooms", {}), " No.\n", "</think>", "Which room?"])
    assert events[0] == ReplyEvent("call", name="list_rooms")
    assert (reply.text, reply.calls) == ("Which room?", [])


@pytest.mark.parametrize("reason", ["length", "max_tokens", "content_filter", "SAFETY", "error"])
@pytest.mark.parametrize("ending", ["", "<tool_call>{oops}", "\nAnd then a <"])
def test_a_bad_finish_reason_is_a_cut(reason, ending):
    stream = ReplyStream(TOOLS)
    stream.feed(WRITERS["hermes"]("list_rooms", {}) + ending)
    with pytest.raises(ParseError, match="broken off") as caught:
        stream.close(reason)
    assert (caught.value.code, caught.value.calls) == ("truncated", [call("list_rooms")])
    assert joined(stream.held_back, "text") == (" <" if ending.endswith("<") else "")


@pytest.mark.parametrize("reason", [None, "stop", "tool_calls", "end_turn"])
def test_a_normal_finish_reason_is_none(reason):
    stream = ReplyStream(TOOLS)
    stream.feed("list_rooms()")
    assert stream.close(reason).calls == [call("list_rooms")]


def test_a_finish_reason_that_is_not_known_stops_calls_but_not_an_answer():
    calling, answering = ReplyStream(TOOLS), ReplyStream(TOOLS)
    calling.feed("list_rooms()")
    answering.feed("At six.")
    with pytest.raises(ParseError, match="broken off"):
        calling.close("something_new")
    assert answering.close("something_new").text == "At six."


def test_hooks_hear_of_a_call_once_and_only_at_the_end():
    heard = []
    stream = ReplyStream(TOOLS, on_call=heard.append)
    for delta in WRITERS["hermes"]("get_tide", {"port": "Oban", "days": "2"}) + " Done.":
        stream.feed(delta)
    assert heard == []
    assert stream.close().calls == [call("get_tide", port="Oban", days=2)]
    assert len(heard) == 1


def test_misuse_and_limits():
    with pytest.raises(ValueError, match='did you mean "hermes"'):
        ReplyStream(formats=["hermez"])
    stream = ReplyStream()
    with pytest.raises(TypeError, match="must be a str"):
        stream.feed(b"Hi")
    stream.feed("Hi")
    with pytest.raises(ParseError, match="too large"):
        stream.feed("x" * 2**24)
    with pytest.raises(ParseError, match="too large"):
        stream.close()
    for use in (stream.close, lambda: stream.feed("")):
        with pytest.raises(ValueError, match="closed"):
            use()


@pytest.mark.parametrize("name", HOSTILE)
def test_the_text_that_is_scanned_grows_linearly(name, monkeypatch):
    scanned, scan = [], following.Follower._scan
    monkeypatch.setattr(following.Follower, "_scan", lambda self: scanned.append(self._held) or scan(self))
    start, piece = HOSTILE[name]
    text = start + piece * (8000 // len(piece))
    follow(cut(text, 20))
    assert sum(scanned) < 20 * len(text)


@pytest.mark.parametrize("form", MARKED)
def test_no_call_is_shown_after_reasoning_that_left_a_fence_open(form):
    text = f"Hm.\n```py\nx\n</think>\nSo.{WRITERS[form]('list_rooms', {})}"
    if "```" in WRITERS[form]("list_rooms", {}):
        pytest.skip("its own fence closes the open one")
    for deltas in cuttings(text, form):
        events, reply = follow(deltas)
        assert joined(events, "text").split() == ["Hm.", "```py", "x", "So."]
        assert reply == Reply("So.", "Hm.\n```py\nx", [call("list_rooms")])


@pytest.mark.parametrize(
    "text",
    [
        "So.[list_rooms()]<|eot|>",
        "So.\n[list_rooms()]</b>",
        '<|python_start|>So.<|python_end|>{"name": "list_rooms", "parameters": {}}<|eot|>',
        "<think>Hm.</think>\n<answer>\nSo.<tool_calls>[list_rooms()]</tool_calls>\n</answer><|eos|>",
        "<think>Hm.</think>\n<response>\nSo.\n</response>\n<tool_call>list_rooms()</tool_call>",
        "So.<start_function_call>call:list_rooms{}<end_function_call><start_function_response>",
        "analysisHm.assistantfinalSo.assistantcommentary to=functions.list_rooms json{}",
    ],
)
def test_only_the_prose_of_a_turn_is_shown(text):
    reply = check_stream(text)
    assert (reply.text, reply.calls) == ("So.", [call("list_rooms")])


OTHERS_TURNS = [
    "<|im_end|>\n<|im_start|>user\nYes.<|im_end|>\n<|im_start|>assistant\n",
    "<|eot_id|><|start_header_id|>ipython<|end_header_id|>\n\n4 m<|eot_id|>",
    "<end_of_turn>\n<start_of_turn>user\nYes.<end_of_turn>\n<start_of_turn>model\n",
    "<|observation|>\n4 m<|assistant|>\n",
    "<｜end▁of▁sentence｜><｜User｜>Yes.<｜Assistant｜>",
]


@pytest.mark.parametrize("form", MARKED)
@pytest.mark.parametrize("turn", OTHERS_TURNS)
def test_no_call_counts_in_a_turn_that_the_model_made_up(form, turn):
    first, second = WRITERS[form]("list_rooms", {}), WRITERS[form]("get_tide", {"port": "Oban"})
    assert check_stream(f"Wait.{first}{turn}So.{second}", names=["list_rooms"]) == Reply(
        "Wait.", "", [call("list_rooms")]
    )
    asking = check_stream(f"Shall I?{turn}So.{second}", names=[])
    assert asking.calls == [] and asking.text.endswith("So.")


def test_no_call_counts_after_a_made_up_result_unless_that_was_a_draft():
    first, second = WRITERS["hermes"]("list_rooms", {}), WRITERS["hermes"]("get_tide", {"port": "Oban"})
    made_up = f"{first}\n<tool_response>4 m</tool_response>\n"
    assert check_stream(f"{made_up}<think>Next.</think>{second}", names=["list_rooms"]).calls == [call("list_rooms")]
    assert whole(f"{made_up}</think>\n{second}").calls == [call("get_tide", port="Oban")]


@pytest.mark.parametrize("opening", ["<|im_start|>system\n", "<｜begin▁of▁sentence｜>", "<bos><start_of_turn>user\n"])
def test_the_turns_of_an_echoed_prompt_are_real(opening):
    text = f"{opening}Be brief.{OTHERS_TURNS[0]}{WRITERS['hermes']('list_rooms', {})}"
    assert whole(text).calls == [call("list_rooms")]
