"""What holds for any arguments and any text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import obj, same
from tests.text.samples import ESCAPING, HOSTILE, TOOLS, VERBATIM, WRITERS, call, outcome
from tool_arg_coerce import ParseError, parse_tool_call, parse_tool_calls
from tool_arg_coerce._text.scanning import FORMATS

SAMPLE = {"dx": -1.5, "via": [3, 15], "tags": ["a b", "it's"], "place": {"zip": "02134", "floor": 12}}
SAMPLES = [write("geo.shift", SAMPLE) for write in WRITERS.values()]
AWKWARD = [
    "\n",
    " ",
    "```",
    '"',
    "'",
    "\\",
    "}",
    ")]",
    ",",
    "=",
    "&amp;",
    "<b>",
    "<think>",
    "</think>",
    "\nlist_rooms()\n",
]
MARKERS = ["<tool_call>", "</tool_call>", "</parameter>", "[TOOL_CALLS]", "<|call|>", "<function=lookup>", "\\_a("]

keys = st.from_regex(r"[a-h_][a-z0-9_]{0,5}", fullmatch=True) | st.sampled_from(["from", "name", "type", "arguments"])
few = settings(max_examples=max(15, settings().max_examples // 14))


def arguments(pieces):
    text = st.lists(st.text(max_size=4) | st.sampled_from(pieces), max_size=4).map("".join)
    scalars = text | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False)
    values = st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=4
    )
    return st.dictionaries(keys, values, max_size=4)


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(item) for key, item in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [schema_of(item) for item in value]} if value else {"type": "array"}
    return {"type": {str: "string", int: "integer", float: "number", bool: "boolean"}[type(value)]}


def check_round_trip(form, args):
    text, tools = WRITERS[form]("do.it", args), {"do.it": schema_of(args), "list_rooms": obj()}
    whole = [call("do.it", **args)]
    assert same(parse_tool_calls(text, tools, coerce=False), whole)
    for end in range(len(text)):
        found = outcome(text[:end], tools, coerce=False)
        assert isinstance(found, str) or found in ([], whole), text[:end]


@pytest.mark.parametrize("form", ESCAPING)
@few
@given(args=arguments(AWKWARD + MARKERS))
def test_escaped_arguments_come_back_and_no_prefix_gives_others(form, args):
    check_round_trip(form, args)


@pytest.mark.parametrize("form", VERBATIM)
@few
@given(args=arguments(AWKWARD))
def test_verbatim_arguments_come_back_and_no_prefix_gives_others(form, args):
    check_round_trip(form, args)


@pytest.mark.parametrize("form", WRITERS)
def test_a_format_is_read_under_its_own_name_and_not_under_another(form):
    text, name = WRITERS[form]("geo.shift", SAMPLE), form.partition("/")[0]
    assert outcome(text, formats=[name]) == [call("geo.shift", **SAMPLE)]
    assert outcome(text, formats=["react" if name != "react" else "hermes"]) == []


def test_every_format_has_a_writer():
    assert {form.partition("/")[0] for form in WRITERS} == FORMATS


@pytest.mark.parametrize("form", WRITERS)
def test_a_cut_inside_the_arguments_is_reported(form):
    text = WRITERS[form]("geo.shift", SAMPLE)
    first, last = text.index("dx"), text.rindex("12") + 2
    assert {text[:end] for end in range(first, last) if outcome(text[:end]) != "truncated"} == set()


@pytest.mark.parametrize("form", [form for form in WRITERS if form != "react"])
def test_two_equal_calls_are_two_calls(form):
    text = WRITERS[form]("get_tide", {"port": "Oban"})
    assert outcome(f"Checking.\n{text}\n{text}") == [call("get_tide", port="Oban")] * 2


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("reasoning", ["<think>\n{}\n</think>\n", "Perhaps\n{}\nor not.\n</think>\n"])
def test_a_draft_is_not_a_call(form, reasoning):
    draft, real = (WRITERS[form]("get_tide", {"port": port}) for port in ("Dover", "Oban"))
    assert outcome(reasoning.format(draft) + real) == [call("get_tide", port="Oban")]
    assert outcome(reasoning.format(draft) + "Which port?") == []


@pytest.mark.parametrize("form", WRITERS)
def test_a_fenced_example_is_not_a_call(form):
    text = WRITERS[form]("get_tide", {"port": "Oban"})
    assert outcome(f"It is written so:\n````text\n{text}\n````\nI have not sent it.") == []


fragments = st.builds(
    lambda text, a, b: text[a % len(text) :][:b], st.sampled_from(SAMPLES), *[st.integers(0, 300)] * 2
)


@given(st.lists(fragments | st.sampled_from(AWKWARD + MARKERS + SAMPLES) | st.text(max_size=5)).map("".join))
def test_no_text_raises_anything_else(text):
    for parse in (parse_tool_calls, parse_tool_call):
        for tools in (TOOLS, None):
            try:
                parse(text, tools)
            except ParseError as error:
                assert 0 <= error.position <= len(text)
                assert error.feedback().isprintable()


@pytest.mark.parametrize("name", sorted(HOSTILE.keys() - {"whole calls", "calls without their last closer"}))
def test_a_long_repetition_gives_no_call(name):
    start, piece = HOSTILE[name]
    assert outcome(start + piece * 3000) in ([], "truncated", "malformed", "too_large")
