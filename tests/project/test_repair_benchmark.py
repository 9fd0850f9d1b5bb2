"""The repair benchmark is fair and scores as it says. None of this needs a model."""

import json

import pytest

pytest.importorskip("jsonschema")

from benchmarks.repair import COMPLAINTS, Replies, conversation, is_decided, is_repaired, table
from benchmarks.repair_cases import HELD_OUT, KINDS, TUNING

CASE = next(case for case in TUNING if case.kind == "number")


@pytest.mark.parametrize("library", COMPLAINTS)
def test_each_library_refuses_every_slip_and_takes_every_intended_call(library):
    for case in TUNING + HELD_OUT:
        assert COMPLAINTS[library](case.tool, case.sent), case
        assert COMPLAINTS[library](case.tool, case.meant) is None, case


def test_the_two_sets_share_no_tool_and_each_tool_has_each_kind_of_slip():
    assert {case.tool for case in TUNING}.isdisjoint(case.tool for case in HELD_OUT)
    for tool in {case.tool for case in TUNING + HELD_OUT}:
        assert sorted(case.kind for case in TUNING + HELD_OUT if case.tool is tool) == sorted(KINDS)


def test_conversations_differ_only_in_the_complaint():
    complaints = [complain(CASE.tool, CASE.sent) for complain in COMPLAINTS.values()]
    frames = {tuple(turn["content"].replace(each, "") for turn in conversation(CASE, each)) for each in complaints}
    assert len(frames) == 1


def test_only_the_intended_call_is_a_repair():
    assert is_repaired(CASE, f" {json.dumps(dict(reversed(CASE.meant.items())))}}}]</tool_call>")
    misses = [
        CASE.sent,
        CASE.meant | {"limit": 21},
        CASE.meant | {"in_stock": False},
        {"query": "kettles", "limit": 20},
    ]
    assert not any(is_repaired(CASE, reply) for reply in [*map(json.dumps, misses), "Sorry.", "[]", '{"query": "k'])


def test_a_reply_is_stopped_only_once_its_score_is_known():
    whole = json.dumps(CASE.meant)
    assert [length for length in range(len(whole) + 1) if is_decided(CASE, whole[:length])] == [len(whole)]
    assert is_decided(CASE, '{"query": "kettles", "price": {')


def test_a_prompt_is_answered_once(tmp_path):
    class Scripted:
        answers = iter(["first", "second"])

        def reply(self, *_):
            return next(self.answers)

    replies = Replies("scripted", "float32", tmp_path)
    replies.model = Scripted()
    assert [replies.to(CASE, complaint) for complaint in "aba"] == ["first", "second", "first"]


def test_the_table_counts_repairs_by_kind():
    lines = table(TUNING, {"one": [CASE], "other": []}).splitlines()
    assert (lines[2], lines[-1]) == ("| A quoted number | 4 | 1 | 0 |", "| **All** | 40 | 1 | 0 |")
