"""The cases written after public bug reports."""

import pytest

from tests.support import DATA, read_jsonl, same
from tool_arg_coerce import ParseError, parse_tool_calls

FILES = ("text_cases", "misread_text", "more_formats", "missed_text")
CASES = [case for name in FILES for case in read_jsonl(DATA / f"{name}.jsonl")]
each_case = pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])


def answer(case, text=None, **options):
    try:
        text = case["text"] if text is None else text
        return {"calls": parse_tool_calls(text, case["tools"], **case.get("options", {}), **options)}
    except ParseError as error:
        return {"error": error.code}


@each_case
def test_a_case_gives_its_answer(case):
    found = answer(case)
    assert any(same(found, each) for each in (case["expect"], *case.get("also", ()))), found


@pytest.mark.parametrize("case", [case for case in CASES if case["format"] != "unknown"], ids=lambda case: case["id"])
def test_naming_its_format_changes_nothing(case):
    formats = ["plain_call", "pythonic", "fenced_json"] if case["format"] == "markerless" else [case["format"]]
    assert answer(case, formats=formats) == answer(case)


@each_case
def test_no_prefix_gives_another_call(case):
    # A draft in reasoning that has no opener looks like a call until its closer comes.
    whole = case["expect"].get("calls") if "apriel" not in case["id"] else None
    for end in range(len(case["text"]) if whole else 0):
        calls = answer(case, case["text"][:end]).get("calls", [])
        assert calls == whole[: len(calls)], case["text"][:end]
