"""`parse_tool_call` and `ParseError`."""

import pickle

import pytest

from tests.support import obj, same
from tests.text.samples import TOOLS, WRITERS, call
from tool_arg_coerce import ParseError, coerce_args, parse_tool_call, parse_tool_calls


def error_of(text, tools=None, parse=parse_tool_call):
    with pytest.raises(ParseError) as caught:
        parse(text, tools)
    return caught.value


def test_the_result_is_a_plain_dict():
    found = parse_tool_call("search(query=cats, limit=5)")
    assert found == {"name": "search", "args": {"query": "cats", "limit": 5}}
    assert [type(each) for each in (found, found["args"], found["args"]["query"])] == [dict, dict, str]
    assert parse_tool_call(" now( ) ;\n") == {"name": "now", "args": {}}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *(("-3", -3), ("0", 0), ("3.5", "3.5"), ("true", "true"), ("None", "None"), ("[1, 2]", "[1, 2]")),
        *(('"5"', "5"), ("007", "007"), ("+44", "+44"), ("٣", "٣"), ("  two words  ", "two words"), ("", "")),
        *(("a=b", "a=b"), ("2 * (3 + 4)", "2 * (3 + 4)"), ("what's up", "what's up"), ("a]", "a]")),
        *(("' a, b) '", " a, b) "), ("'\"a\"'", '"a"'), ('"a \\"b\\", c"', 'a "b", c'), ('"C:\\Data\\"', "C:\\Data\\")),
        ('{"a": "},", "b": [1]}', '{"a": "},", "b": [1]}'),
    ],
)
def test_a_value(written, value):
    assert same(parse_tool_call(f"f(x={written}, y = 1,)"), call("f", x=value, y=1))


def test_the_strings_are_ready_for_coercion():
    args = parse_tool_call("f(a=3.5, b=true, c=[1, 2])")["args"]
    assert same(coerce_args(args, {"a": float, "b": bool, "c": list[int]}).args, {"a": 3.5, "b": True, "c": [1, 2]})


def test_with_tools_bare_values_are_read_as_declared():
    tools = {"f": obj(a="string", b="string", c="number", d={"type": ["string", "null"]}, e="array", g="boolean")}
    found = parse_tool_call("f(a=3.10, b=2+3, c=3.5, d=None, e=[1], g='true', h=1.5)", tools, coerce=False)
    assert same(found, call("f", a="3.10", b="2+3", c=3.5, d=None, e=[1], g="true", h=1.5))


@pytest.mark.parametrize("form", WRITERS)
def test_a_single_call_in_any_format(form):
    assert parse_tool_call(WRITERS[form]("get_tide", {"days": 2}), TOOLS) == call("get_tide", days=2)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *(("", "no_call"), ("Hello.", "no_call"), ("f(a=1), f(a=2)", "malformed"), ("f(a=1)\nf(a=2)", "malformed")),
        *(("f(1)", "malformed"), ("f(a=1, a=2)", "malformed"), ("f(a='x' b='y')", "malformed")),
        *(("f(a=cats", "truncated"), ("f(a=1,", "truncated"), ("f(a='x)", "truncated"), ('f(a="x\\")', "truncated")),
        *((f"f(a={'1' * 1001})", "too_large"), (f"f(a={'[' * 200}{']' * 200})", "too_large")),
    ],
)
def test_anything_but_one_whole_call_is_an_error(text, code):
    assert error_of(text).code == code


def test_an_error_holds_the_whole_calls_before_it():
    text = "[get_tide(port='Oban', days='2'), get_tide(port=1/2)]"
    error = error_of(text, TOOLS, parse_tool_calls)
    assert isinstance(error, ValueError)
    assert (error.code, error.position) == ("malformed", text.index("1/2"))
    assert error.calls == [call("get_tide", port="Oban", days=2)]
    assert error.feedback().endswith("Send the whole call again with this corrected.")


def test_feedback_names_the_nearest_tools():
    assert error_of("get_tides()", TOOLS).feedback() == (
        'There is no tool named "get_tides" (at character 1). Did you mean "get_tide"? '
        "Send the call again with a tool's exact name."
    )
    assert 'The tools are "get_tide", "save_note"' in error_of("zzz()", TOOLS).feedback()
    assert "No tools are available" in error_of("zzz()", []).feedback()


def test_a_name_stays_short_printable_text():
    error = error_of('<tool_call>{"name": "\\u001b[2J' + "x" * 9999 + '", "arguments": {}}', TOOLS)
    assert error.feedback().isprintable()
    assert len(error.feedback()) < 400


def test_an_error_can_be_pickled():
    error = error_of("[list_rooms(), get_tides()]", TOOLS)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.feedback(), vars(copy)) == (str(error), error.feedback(), vars(error))


def test_text_past_the_limit_is_refused():
    assert error_of("x" * (2**24 + 1), parse=parse_tool_calls).code == "too_large"
