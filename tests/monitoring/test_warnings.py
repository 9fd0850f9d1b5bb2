"""Warnings in events, logs and statistics."""

import pickle
from contextlib import suppress

import pytest

from tests.support import obj, read_jsonl
from tool_arg_coerce import Coercer, CoercionError, CoercionStats, JsonlLog, Toolbox, coerce_args, coerced
from tool_arg_coerce._engine import pipeline

SCHEMA = obj(limit="integer", owner={"type": ["string", "null"]}, note="string")


def events_of(args, schema=SCHEMA, **options):
    events = []
    with suppress(CoercionError):
        coerce_args(args, schema, on_call=events.append, **options)
    return events


def test_an_event_has_the_warnings_of_the_result():
    [event] = events_of(sent := {"owner": "null", "limt": 5}, extra="allow")
    assert list(event.warnings) == coerce_args(sent, SCHEMA, extra="allow").warnings
    assert [each.code for each in event.warnings] == ["null_word", "near_key"]
    assert pickle.loads(pickle.dumps(event)) == event


def test_what_is_refused_is_not_also_warned_of():
    [event] = events_of({"owner": "null", "limt": 5})
    assert ([each.key for each in event.problems], [each.key for each in event.warnings]) == (["limt"], ["owner"])


def test_without_a_hook_no_warning_is_looked_for(monkeypatch, caplog):
    caplog.set_level("DEBUG", "tool_arg_coerce")
    monkeypatch.setattr(pipeline, "find_warnings", lambda *_: pytest.fail("searched"))

    def search(limit: int, owner: str | None):
        return limit

    box, sent = Toolbox(), {"limit": "5", "owner": "null"}
    box.add(search)
    assert coerced(search)(**sent) == box.dispatch({"name": "search", "args": sent}).value == 5
    assert coerce_args(sent, SCHEMA)["limit"] == 5


@pytest.mark.parametrize("values", [False, True])
def test_the_log_has_warnings_only_where_there_are_some(tmp_path, values):
    coercer = Coercer(SCHEMA, on_call=JsonlLog(tmp_path / "log", values=values))
    coercer({"note": "fine"}), coercer({"note": "old<|im_end|>"})
    clean, warned = read_jsonl(tmp_path / "log")
    message = {"message": 'this holds the markup of a tool call ("<|im_end|>")'} if values else {}
    assert "warnings" not in clean and warned["warnings"] == [{"path": ["note"], "code": "markup", **message}]


def test_a_warning_shows_no_secret_and_the_log_no_key_of_a_map(tmp_path):
    texts = {"type": "object", "additionalProperties": {"type": "string"}}
    schema = obj(headers={**texts, "writeOnly": True}, notes=texts)
    sent = {"headers": {"hunter2": "x<|hunter2|>"}, "notes": {"ann": "x<|im_end|>"}}
    [event] = events_of(sent, schema)
    JsonlLog(tmp_path / "log")(event)
    assert len(event.warnings) == 2 and "hunter2" not in str(pickle.dumps(event))
    assert [each["path"] for each in read_jsonl(tmp_path / "log")[0]["warnings"]] == [
        ["headers", None],
        ["notes", None],
    ]


def test_statistics_count_warnings_and_find_their_drift():
    stats = CoercionStats()
    coercer = Coercer(SCHEMA, name="search", on_call=stats)
    for owner in ["ann"] * 75 + ["null"] * 25:
        coercer({"owner": owner})
    assert (stats.warning_rates(), stats.rates(), stats.refusal_rate()) == ({"owner": 0.25}, {}, 0)
    assert str(stats.drift()[0]).startswith("search: owner got a warning in 100% of the last 25 calls")
    assert CoercionStats().merge(stats, stats).warning_rates("search") == {"owner": 0.25}


def test_only_a_typo_is_named_among_the_keys_of_a_map():
    def admit(patient: str = "", **doses: int): ...

    stats = CoercionStats()
    coercer = Coercer(admit, on_call=stats)
    coercer({"patient_ann": 5}), coercer({"patint": 5})
    assert stats.warning_rates() == {"[]": 0.5, "patint": 0.5}


@pytest.mark.parametrize("text", ["ab<|hunter2|>cd", "C:\thunter2"])
def test_a_secret_under_a_misspelt_key_is_not_quoted(text):
    schema = {**obj(password={"type": "string", "writeOnly": True}), "additionalProperties": True}
    [event] = events_of({"passwrd": text}, schema)
    assert (event.problems or event.warnings) and "hunter2" not in str(pickle.dumps(event))


def test_an_event_has_the_warnings_of_only_the_start_of_a_large_call():
    schema = obj(file="string", days={"type": "array", "items": {"type": "string", "format": "date"}})
    sent = {"file": "x" * 200_000 + "<|im_end|>", "days": ["today"] * 6000}
    [event] = events_of(sent, schema)
    assert {each.code for each in event.warnings} == {"format"} and 4000 < len(event.warnings) < 5000
    assert len(coerce_args(sent, schema).warnings) == 6001
