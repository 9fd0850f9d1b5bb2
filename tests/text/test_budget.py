"""Dense markup is refused quickly, and long text of any ordinary kind is not."""

import pytest

from tests.support import same
from tests.text.samples import DENSEST, TOOLS, WRITERS, call, cut, follow, outcome, whole
from tool_arg_coerce import ParseError, Reply, parse_tool_call
from tool_arg_coerce._text import budget

ROOMS = WRITERS["hermes"]("list_rooms", {})


@pytest.fixture
def small_budget(monkeypatch):
    """Gives 10 kB about the share that a megabyte has."""
    monkeypatch.setattr(budget, "_PER_MEGABYTE", budget._PER_MEGABYTE // 100)


def test_a_megabyte_of_empty_calls_is_too_large():
    assert outcome("lookup()\n" * 116_000) == "too_large"


def test_a_megabyte_of_short_calls_or_of_values_to_convert_is_read():
    assert outcome("lookup(term='a')\n" * 61_000) == [call("lookup", term="a")] * 61_000
    assert outcome(WRITERS["hermes"]("geo.shift", {"via": ["1"] * 200_000})) == [call("geo.shift", via=[1] * 200_000)]


@pytest.mark.parametrize("form", ["hermes", "pythonic", "qwen_xml"])
def test_five_thousand_calls_are_read(form):
    text = "\n".join([WRITERS[form]("get_tide", {"port": "Oban", "days": 2})] * 5000)
    assert outcome(text) == [call("get_tide", port="Oban", days=2)] * 5000


@pytest.mark.parametrize("form", ["hermes", "pythonic", "qwen_xml"])
def test_a_megabyte_in_one_argument_is_read(form):
    for name, args in (
        ("geo.shift", {"via": [1] * 350_000}),
        ("save_note", {"body": "    print('<b>Tide</b> at 6')\n" * 35_000}),
    ):
        assert outcome(WRITERS[form](name, args)) == [call(name, **args)]


@pytest.mark.parametrize("name", DENSEST)
def test_dense_text_never_hides_a_call_and_a_stream_agrees(name, small_budget):
    start, piece = DENSEST[name]
    text = start + piece * (70_000 // len(piece)) + f"\n\n{ROOMS}"
    assert outcome(text) in ("too_large", "truncated")
    assert follow(cut(text, 500))[1] == whole(text)


@pytest.mark.parametrize("tools", [TOOLS, None])
@pytest.mark.parametrize(
    "line",
    ["for i in x:\n    print(i)\n", '{"a": 1}\n', '"1","b"\n', "- [a](b) `x` search the web\n", "<a1><b1>c</b1></a1>"],
)
def test_dense_text_with_no_sign_of_a_call_is_prose(line, tools, small_budget):
    text = line * 5000 + "The end."
    assert whole(text + "<|im_end|>", tools) == Reply(text, "", [])
    for ending in (ROOMS, "list_rooms()", '{"name": "list_rooms", "arguments": {}}', "</think>"):
        assert outcome(f"{text}\n{ending}", tools) == "too_large"


def test_converting_and_the_loose_reading_are_bounded_too(small_budget):
    text = WRITERS["hermes"]("geo.shift", {"via": ["1"] * 5000})
    assert outcome(text) == "too_large"
    assert outcome(text, coerce=False) == [call("geo.shift", via=["1"] * 5000)]
    clean = {"via": [1] * 5000}
    assert outcome(WRITERS["hermes"]("geo.shift", clean), on_call=[].append) == [call("geo.shift", **clean)]
    with pytest.raises(ParseError, match="fewer calls, values and tags"):
        parse_tool_call(f"f({'a=b,' * 3000})")


@pytest.mark.parametrize(
    "value",
    [
        "1.0",
        "1e400",
        "NaN",
        '"a\\ud83d\\ude00\\/"',
        '{"a": 1, "a": 2}',
        '"a”, “b"',
        "[" * 98 + "]" * 98,
        "[" * 99 + "]" * 99,
    ],
)
def test_json_has_one_reading_by_either_reader(value):
    quick, slow = (f'<tool_call>{{"name": "f", "arguments": {{"a": {value}}}{end}}}' for end in ("", ","))
    assert same(outcome(quick, None), outcome(slow, None))


@pytest.mark.parametrize("form", WRITERS)
def test_a_call_in_any_format_is_a_sign_of_one(form, small_budget):
    text = '"a\n' * 12_000 + WRITERS[form]("get_tide", {"port": "Oban"})
    assert outcome(text) == outcome(text, None) == "too_large"
