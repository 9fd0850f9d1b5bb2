"""Replies of real models, from the outside corpus."""

from benchmarks.text import verdict
from tests.support import corpus, read_jsonl
from tests.text.samples import outcome


def misses(label):
    rows = [row for row in read_jsonl(corpus("recorded_text.jsonl")) if row["label"] == label]
    assert rows
    return [row["id"] for row in rows if verdict(outcome(row["text"], row["tools"]), row) != "accepted"]


def test_correct_replies_are_read_as_an_accepted_answer():
    # Its values are unquoted names such as `my_journal_entry_text`, which cannot be told from variables.
    assert misses("correct") == ["2025-08/meta-llama_Llama-3.1-8B-Instruct/parallel_multiple_35"]


def test_plain_answers_give_no_call():
    assert misses("no_call") == []
