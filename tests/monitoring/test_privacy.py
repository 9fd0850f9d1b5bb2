"""Secrets stay out of events, a map's keys out of logs and counts, and a log with values is private."""

import json
import logging
import os
import pickle
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, Secret

from tests.monitoring.events import event, fed
from tests.support import array, obj, read_jsonl, refusal
from tool_arg_coerce import (
    ABSENT,
    CoercionError,
    CoercionResult,
    CoercionStats,
    JsonlLog,
    Toolbox,
    coerce_args,
    coerce_value,
    coerced,
    parse_tool_call,
)
from tool_arg_coerce._cli.main import main

ANN = "ann@corp.example"
PIN = {"type": "string", "writeOnly": True}
COUNTS = {"type": "object", "additionalProperties": {"type": "integer"}}
LOGIN = obj(["pin"], pin=PIN, more=array(obj(pin=PIN)), tokens={**COUNTS, "writeOnly": True})

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def event_of(sent, target, **options):
    events = []
    with suppress(CoercionError):
        coerce_args(sent, target, on_call=events.append, **options)
    [only] = events
    return only


@pytest.mark.parametrize(
    "sent",
    [
        {"pin": 482913},
        "{'pin': '482913'}",
        [{"pin": "482913"}],
        {"arguments": {"pin": "482913"}},
        {"pin": "1", "more": {"pin": "482913"}},
        {"pin": "1", "more": '[{"pin": 482913}]'},
        {"pin": "1", "tokens": {"482913": "5"}},
        {"pin": "1", "tokens": {"482913": "five"}},
        {"PIN": 482913},
        {"pin": "1", "other": "482913"},
    ],
)
def test_an_event_holds_no_secret(sent):
    found = event_of(sent, LOGIN, rename=True, extra="drop")
    assert found.coercions or found.problems
    assert b"482913" not in pickle.dumps(found)
    assert 482913 not in [value for each in found.coercions for value in each]


def test_an_event_keeps_the_types_and_the_result_keeps_the_values():
    events, schema = [], obj(pin=PIN, key={**PIN, "default": "k"})
    result = coerce_args({"pin": 482913}, schema, defaults=True, on_call=events.append)
    assert [each[2:4] for each in result.coercions] == [(482913, "482913"), (ABSENT, "k")]
    for found in (events[0], pickle.loads(pickle.dumps(events[0]))):
        assert [each[2:] for each in found.coercions] == [("(secret)", "(secret)", True), (ABSENT, "(secret)", True)]
        assert [(each.from_type, each.to_type) for each in found.coercions] == [("int", "str"), ("absent", "str")]


def pay(owed: dict[str, int], pin: Secret[str]): ...


def dispatch(sent, **options):
    box = Toolbox(**options)
    box.add(pay)
    box.dispatch({"name": "pay", "args": sent})


@pytest.mark.parametrize(
    "call",
    [
        dispatch,
        lambda sent, **options: coerced(**options)(pay)(**sent),
        lambda sent, **options: coerce_args(sent, fn=pay, **options),
        lambda sent, **options: coerce_value(sent, obj(owed=COUNTS, pin=PIN), **options),
        lambda sent, **options: parse_tool_call(json.dumps({"name": "pay", "arguments": sent}), [pay], **options),
    ],
)
def test_every_entry_point_is_discreet(call, path, caplog):
    events = []
    with caplog.at_level(logging.DEBUG, "tool_arg_coerce"):
        call({"owed": {ANN: "5"}, "pin": 482913}, on_call=[events.append, JsonlLog(path)])
    assert [each.original for each in events[0].coercions] == ["5", "(secret)"]
    assert [each["path"] for each in read_jsonl(path)[0]["coercions"]] == [["owed", None], ["pin"]]
    assert "owed[]: str to int" in caplog.text and ANN not in caplog.text


def refuse(value):
    raise ValueError("Too much")


class Account(BaseModel):
    id: UUID


class Named(BaseModel):
    name: Annotated[str, BeforeValidator(str)]


MAPS = [
    ({"owed": dict[str, int]}, {ANN: "5"}, "owed[]"),
    ({"owed": dict[str, int]}, {ANN: "five"}, "owed[]"),
    ({"owed": dict[str, list[int]] | None}, {ANN: ["5"]}, "owed[][]"),
    ({"owed": dict[str, UUID]}, {ANN: "x"}, "owed[]"),
    ({"owed": dict[UUID, int]}, {ANN: 5}, "owed[]"),
    ({"owed": dict[int, int]}, {ANN: 5}, "owed[]"),
    ({"owed": dict[str, Account]}, {ANN: {"id": "x"}}, "owed[].id"),
    ({"owed": dict[str, Account]}, {ANN: {}}, "owed[].id"),
    ({"owed": dict[str, Annotated[Named, BeforeValidator(lambda value: {})]]}, {ANN: {"name": "a"}}, "owed[].name"),
    ({"owed": dict[str, Annotated[int, AfterValidator(refuse)]]}, {ANN: 5}, "owed[]"),
    ({"owed": dict[str, Annotated[int, BeforeValidator(refuse)]]}, {ANN: 5}, "owed[]"),
    ({"owed": dict[str, set[UUID]]}, {ANN: ["a" * 32, "A" * 32]}, "owed[]"),
    (obj(owed={"type": "object", "patternProperties": {"@": {"type": "integer"}}}), {ANN: "5"}, "owed[]"),
    (obj(owed={"type": "object", "unevaluatedProperties": {"type": "integer"}}), {ANN: "5"}, "owed[]"),
    (obj(owed="object"), {ANN: "C:\temp\new\bin"}, "owed[]"),
]


@pytest.mark.parametrize(("target", "owed", "field"), MAPS)
def test_the_keys_of_a_map_are_not_logged_or_counted(target, owed, field, tmp_path, capsys):
    plain, full, stats = tmp_path / "plain", tmp_path / "full", CoercionStats()
    hooks = [JsonlLog(plain), JsonlLog(full, values=True), stats]
    try:
        result = coerce_args({"owed": owed}, target, refuse=True, on_call=hooks)
    except CoercionError as error:
        assert ANN in error.feedback()
    else:
        assert CoercionResult.rates([result]) == {field: 1}
    assert {**stats.rates(), **stats.refusal_rates()} == {field: 1}
    assert ANN not in plain.read_text() and b"ann@" not in pickle.dumps(stats)
    [line] = read_jsonl(full)
    [entry] = line["coercions"] + line["problems"]
    assert (entry["path"][:2], entry["map_keys"]) == (["owed", ANN], [1])
    assert main(["report", str(plain), str(full), "--json"]) == 0
    assert [each["key"] for each in json.loads(capsys.readouterr().out)["tools"][0]["fields"]] == [field]


def test_a_refused_key_is_quoted_and_not_its_value():
    [problem] = refusal(coerce_args, {"owed": {ANN: 5}}, {"owed": dict[UUID, int]}).problems
    assert problem.received == f'the string "{ANN}"'


def test_a_key_inside_a_secret_is_hidden_when_a_type_misses_a_field():
    target = {"owed": Secret[dict[str, Annotated[Named, BeforeValidator(lambda value: {})]]]}
    found = event_of({"owed": {ANN: {"name": "a"}}}, target)
    assert found.problems and b"ann@" not in pickle.dumps(found)


@pytest.mark.parametrize("map_keys", [None, "1", [[], None, 9, -1, "0"], {}])
def test_a_report_survives_odd_map_keys(path, map_keys, capsys):
    JsonlLog(path)(event(converted=["limit"]))
    [line] = read_jsonl(path)
    line["coercions"][0]["map_keys"] = map_keys
    path.write_text(json.dumps(line))
    assert main(["report", str(path)]) == 0 and "limit" in capsys.readouterr().out


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
def test_a_file_that_was_there_or_is_made_anew_becomes_private(path):
    path.touch()
    path.chmod(0o664)
    fed(JsonlLog(path), [event()])
    assert mode(path) == 0o664
    log = JsonlLog(path, values=True)
    assert mode(path) == 0o600
    path.unlink()
    JsonlLog(path)
    path.chmod(0o644)
    log(event())
    assert mode(path) == 0o600


@posix
def test_a_link_leads_to_a_private_file_and_a_pipe_or_device_is_left_alone(tmp_path, path):
    link, pipe, before = tmp_path / "link", tmp_path / "pipe", os.stat(os.devnull).st_mode
    path.touch()
    link.symlink_to(path)
    os.mkfifo(pipe)
    for each in (path, pipe):
        each.chmod(0o644)
    for each in (link, pipe):
        JsonlLog(each, values=True)(event())
    assert (mode(path), mode(pipe)) == (0o600, 0o644)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(os, "fchmod")
        JsonlLog(os.devnull, values=True)(event())
    assert os.stat(os.devnull).st_mode == before


@posix
@pytest.mark.parametrize(
    ("name", "stand_in", "reason"),
    [("geteuid", lambda: -1, "another user"), ("fchmod", lambda file, mode: None, "cannot be changed")],
)
def test_a_file_that_cannot_be_private_gets_no_values(path, monkeypatch, caplog, name, stand_in, reason):
    log = JsonlLog(path, values=True)
    path.chmod(0o644)
    monkeypatch.setattr(os, name, stand_in)
    with pytest.raises(PermissionError, match=reason):
        JsonlLog(path, values=True)
    assert coerce_args({"n": "5"}, {"n": int}, on_call=log) == {"n": 5}
    assert reason in caplog.text and path.read_text() == "" and mode(path) == 0o644


@posix
def test_no_rotated_file_has_values_and_is_open_to_others(tmp_path, path):
    hooks = [JsonlLog(path, values=bool(n % 2)) for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        jobs = [threads.submit(fed, hook, [event(converted=["limit"])] * 300) for hook in hooks]
        for n in range(2000):
            with suppress(FileNotFoundError):
                path.rename(tmp_path / f"log.{n}")
        [job.result() for job in jobs]
    assert sum(len(read_jsonl(each)) for each in tmp_path.iterdir()) == 1200
    assert all(mode(each) == 0o600 for each in tmp_path.iterdir() if "original" in each.read_text())
