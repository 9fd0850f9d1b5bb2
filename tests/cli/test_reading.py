import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.samples import CALLS, LOG, TOOLS, log_lines
from tests.monitoring.events import event
from tool_arg_coerce._cli import records
from tool_arg_coerce._cli.records import Broken, RecordReader


def parsed(text):
    return json.loads(text) if text.startswith("[") else [json.loads(line) for line in text.splitlines()]


SAVED_AS = {
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", " \n\t\n"),
    "no last newline": str.rstrip,
    "array on one line": lambda text: json.dumps(parsed(text)),
    "pretty array": lambda text: json.dumps(parsed(text), indent=2),
    "pretty records": lambda text: "\n".join(json.dumps(each, indent=2) for each in parsed(text)),
    "joined files": lambda text: "".join(f"\ufeff{json.dumps(each)}\n" for each in parsed(text)),
    "NULs from a crash": lambda text: bytes(4096) + text.encode(),
    "gzipped UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "gzip": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_like_clean_ones(cli, form):
    log, calls, tools = (SAVED_AS[form](path.read_text()) for path in (LOG, CALLS, TOOLS))
    assert cli("report", "log", log=log) == cli("report", "-", stdin=log) == cli("report", LOG)
    saved = cli("check", "--quiet", "--tools", "tools", "calls", tools=tools, calls=calls)
    assert saved == cli("check", "--quiet", "--tools", TOOLS, CALLS)


def test_a_line_cut_anywhere_is_named_and_costs_only_itself():
    good, line = {"a": 1}, json.dumps({"s": 'x"\\é', "list": [1.5, {"b": None}], "o": {"t": True}})
    for end in range(1, len(line)):
        for after in (0, 1, 2):
            found = list(RecordReader(iter([f"{json.dumps(good)}\n{line[:end]}" + f"\n{json.dumps(good)}" * after])))
            assert [(n, Broken if type(each) is Broken else each) for n, each in found] == [
                (1, good),
                (2, Broken),
                *((3 + n, good) for n in range(after)),
            ]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"version":1,"ti', "broken or cut JSON"),
        (b'"problems":[]}', "text after the JSON record"),
        (b"[INFO] started", "not a JSON record"),
        (b'{"tool":"caf\xe9"}', "not UTF-8"),
        (b"caf\xe9", "not UTF-8"),
        (b'{"a":' + b"[" * 300_000 + b"]" * 300_000 + b"}", "more than 250 levels"),
        (b'{"a":' + b"9" * 5000 + b"}", "a number too long"),
    ],
    ids=lambda each: each[:20],
)
def test_a_broken_line_is_skipped_and_the_report_succeeds(cli, line, reason):
    lines = [each.encode() for each in log_lines([event()] * 20)]
    ran = cli("report", "log", "--json", log=b"".join([*lines[:10], line, b"\n", *lines[10:]]))
    assert (ran.code, ran.json["calls"], ran.json["skipped"]) == (0, 20, 1)
    assert ran.err.startswith("tool-arg-coerce: log: line 11 skipped: ") and ran.err.count("\n") == 1
    assert reason in ran.err


def test_a_broken_record_of_a_pretty_array_is_skipped_whole():
    text = json.dumps([{"n": 1}, {"n": 2, "inner": [{"n": 9}]}, {"n": 3}], indent=2).replace("2,", "two,")
    assert list(RecordReader(iter([text]))) == [
        (2, {"n": 1}),
        (5, Broken("broken or cut JSON (at line 6)", "{")),
        (13, {"n": 3}),
    ]


def test_an_array_that_is_cut_between_items_says_so():
    assert list(RecordReader(iter(['[{"n": 1},']))) == [
        (1, {"n": 1}),
        (1, Broken("the file ends before its array does")),
    ]


@pytest.mark.parametrize(
    ("damage", "message"), [(lambda data: data[:-200], "cut short"), (lambda data: data + b"junk", "damaged")]
)
def test_damaged_gzip_keeps_what_came_before(cli, damage, message):
    ran = cli("report", "log", "--json", log=damage(gzip.compress(LOG.read_bytes())))
    assert ran.code == 0 and ran.json["calls"] > 300 and message in ran.err


def test_a_line_past_the_limit_is_skipped_without_being_held(monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_LENGTH", 2**20)
    tracemalloc.start()
    found = list(RecordReader(iter(['{"a": "', *["x" * 2**16] * 400, '"}\n{"b": 1}'])))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [(1, Broken("longer than 1 MB")), (2, {"b": 1})] and peak < 8 * 2**20


def test_only_the_first_hundred_skips_are_named(cli):
    ran = cli("report", "log", log="x\n" * 500 + LOG.read_text())
    assert ran.err.count("\n") == 101 and "500 lines skipped" in ran.out


PIECES = ["{", "}", "[", "]", ",", "\n", " ", '"', '"a"', ":", "1", "\\", "x", '{"a": 1}', "{\n", "'"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 5))
def test_where_the_pieces_break_makes_no_difference(text, size):
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(RecordReader(iter(pieces))) == list(RecordReader(iter([text])))
