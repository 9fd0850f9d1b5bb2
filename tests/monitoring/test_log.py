import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, Secret, SecretStr, field_validator
from pydantic_core import from_json

from tests.monitoring.events import event, fed
from tests.support import read_jsonl
from tool_arg_coerce import ABSENT, CallEvent, Coercion, CoercionError, CoercionStats, JsonlLog, Problem, coerce_args
from tool_arg_coerce._base.display import SecretKey
from tool_arg_coerce._cli.main import main
from tool_arg_coerce._monitoring.log import format_line

# Written by the first release. Never edit it: every later release must read it, and give the same counts.
FROZEN = Path(__file__).parent / "data" / "log-version-1.jsonl"
FROZEN_EVENTS = [
    (CallEvent(None, (), (), {}), False),
    (event(converted=[("items", 0, "qty"), ("items", 1, "qty")], labels={"model": "small"}), False),
    (event(converted=["limit"], refused=["page"]), False),
    (event(converted=["limit"], refused=[()], code="truncated"), True),
    (CallEvent("search", (Coercion(("pin",), "integer_to_text", 1, "1", True),), (), {}), True),
    (CallEvent("search", (Coercion(("naïve.key",), "extra", "x" * 2000, ABSENT),), (), {}), True),
    (event(converted=[("items", index, "qty") for index in range(300)]), False),
    (event(converted=[("items", SecretKey("sk-1"), "qty")]), False),
]
FROZEN_TIME = datetime(2026, 1, 31, 12, 0, 0, 250_000, timezone.utc)

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def test_version_1_is_still_what_is_written():
    written = "".join(format_line(each, FROZEN_TIME, values) for each, values in FROZEN_EVENTS)
    assert written == FROZEN.read_text()


def test_version_1_is_still_read(capsys):
    assert main(["report", str(FROZEN), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[key] for key in ("calls", "clean", "converted", "refused", "skipped")] == [8, 1, 5, 2, 0]
    assert (report["first"], report["labels"]) == ("2026-01-31T12:00:00Z", {"model": {"small": 1}})
    assert {field["key"]: (field["converted"], field["refused"]) for field in report["tools"][0]["fields"]} == {
        "items[].qty": (3, 0),
        "limit": (2, 0),
        "pin": (1, 0),
        '["naïve.key"]': (1, 0),
        "page": (0, 1),
        "": (0, 1),
    }


def test_each_call_is_on_disk_at_once_with_its_time(path):
    log = JsonlLog(path)
    assert path.read_bytes() == b"" and repr(log) == f"JsonlLog({str(path)!r}, values=False)"
    coerce_args({"limit": 5}, {"limit": "int"}, on_call=log)
    [line] = read_jsonl(path)
    written = datetime.fromisoformat(line["time"].replace("Z", "+00:00"))
    assert 0 <= (datetime.now(timezone.utc) - written).total_seconds() < 60


class Login(BaseModel):
    pin: SecretStr
    tries: int = 0
    user: str = ""

    @field_validator("user")
    @classmethod
    def known(cls, user):
        raise ValueError(f"{user} is unknown")


def login(account: Login): ...


LOGINS = [
    {"account": {"pin": 777001, "tries": "888001"}},
    {"account": '{"pin": "777002"}'},
    {"account": {"pin": ["777003", "777004"], "tries": "888002 or so"}},
    {"account": {"pin": "777005", "user": "888003"}},
    '{"account": {"pin": "777006",}}',
    {"account": "pin 777007"},
]


@pytest.mark.parametrize("values", [False, True])
def test_values_only_when_asked_and_secrets_never(path, values):
    for args in LOGINS:
        with suppress(CoercionError):
            coerce_args(args, fn=login, on_call=JsonlLog(path, values=values))
    text = path.read_text()
    assert text.count("\n") == len(LOGINS) and "77700" not in text
    assert ("888001" in text, "888002" in text, "88800" in text) == (values, values, values)


@pytest.mark.parametrize(
    "value", [float("nan"), 10**5000, "\ud800", b"x", Decimal(1), "x" * 10**6, {(1,): 2}], ids=type
)
def test_a_value_that_is_not_small_json_is_previewed(path, value):
    JsonlLog(path, values=True)(CallEvent("t", (Coercion(("a",), "extra", value, ABSENT),), (), {}))
    [entry] = from_json(path.read_bytes(), allow_inf_nan=False)["coercions"]
    assert len(entry["original_preview"]) < 250 and "original" not in entry and "coerced" not in entry


def test_the_keys_of_a_secret_map_are_secrets_too(path):
    def store(keys: Secret[dict[str, int]]): ...

    stats = CoercionStats()
    with pytest.raises(CoercionError):
        coerce_args({"keys": {"sk-1": "5", "sk-2": "x"}}, fn=store, on_call=[JsonlLog(path, values=True), stats])
    assert "sk-" not in path.read_text() and read_jsonl(path)[0]["problems"][0]["path"] == ["keys", None]
    assert stats.rates() == stats.refusal_rates() == {"keys[]": 1}


def test_any_name_gives_one_short_line_of_strict_ascii_json(path):
    name = "\x1b[2J\n\u2028\ud800" + "x" * 10**6
    problem = Problem((name, 10**5000, None), "type", name, name, name)
    JsonlLog(path, values=True)(CallEvent(name, (), (problem,), {name: name, 1: 2}))
    [line] = path.read_bytes().decode("ascii").splitlines()
    assert line.isprintable() and len(line) < 5000
    assert from_json(line)["tool"].startswith("\x1b[2J\n\u2028\\ud800xx")


def test_a_long_list_does_not_push_other_fields_off_the_line(path):
    log = JsonlLog(path)
    log(event(converted=[*(("items", index) for index in range(5000)), "last"], refused=map(str, range(300))))
    [line] = read_jsonl(path)
    assert [entry["path"] for entry in line["coercions"]] == [["items", 0], ["last"]]
    assert (len(line["problems"]), line["omitted"]) == (200, 4999 + 100)


def test_threads_and_processes_share_a_file(path):
    log = JsonlLog(path)
    batches = [[event(f"w{worker}", [f"{n:0100}" for n in range(100)])] * 150 for worker in range(5)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes, ThreadPoolExecutor(3) as threads:
        list(processes.map(fed, [log] * 2, [[], []]))  # so that they are up before the threads start
        jobs = [(processes if n < 2 else threads).submit(fed, log, batch) for n, batch in enumerate(batches)]
        [job.result() for job in jobs]
    assert sorted(line["tool"] for line in read_jsonl(path)) == [each.tool for batch in batches for each in batch]


def test_a_cut_last_line_does_not_take_the_next_with_it(path):
    path.write_text('{"version":1,"ti')
    JsonlLog(path)(event())
    cut, whole = path.read_text().splitlines()
    assert cut == '{"version":1,"ti' and json.loads(whole)["tool"] == "search"


def test_rotation_and_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = fed(JsonlLog("log.jsonl"), [event("old")])
    os.rename("log.jsonl", "log.1")
    monkeypatch.chdir(tmp_path.parent)
    log(event("new"))
    assert [[line["tool"] for line in read_jsonl(tmp_path / name)] for name in ("log.1", "log.jsonl")] == [
        ["old"],
        ["new"],
    ]


def test_a_bad_path_fails_at_once_and_a_later_fault_spares_the_call(tmp_path, path, caplog):
    with pytest.raises(FileNotFoundError):
        JsonlLog(tmp_path / "missing" / "log.jsonl")
    log = JsonlLog(path)
    path.unlink()
    path.mkdir()
    assert coerce_args({"limit": "5"}, {"limit": "int"}, on_call=log) == {"limit": 5}
    assert "cannot be written" in caplog.text


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_reported_once_and_so_is_its_end(path, caplog):
    def call(_):
        return coerce_args({"limit": "5"}, {"limit": "int"}, on_call=JsonlLog(path))

    for outage in (1, 2):
        path.unlink(missing_ok=True)
        path.symlink_to("/dev/full")
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(call, range(200))) == [{"limit": 5}] * 200
        path.unlink()
        call(None), call(None)
        failed, mended = caplog.records[-2:]
        assert "No space left" in failed.message and not failed.exc_info and mended.message.endswith("lacks: 200")
        assert (len(caplog.records), len(read_jsonl(path))) == (2 * outage, 2)


@posix
def test_a_log_with_values_is_private(path):
    JsonlLog(path, values=True)
    assert path.stat().st_mode & 0o077 == 0


@posix
def test_a_pipe_can_be_the_log(path):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    fed(JsonlLog(path), [event(), event()])
    assert [json.loads(line)["tool"] for line in os.read(reader, 1000).splitlines()] == ["search"] * 2
    os.close(reader)
