"""The command: its options, its log and its end."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.gateway import wire
from tests.gateway.rig import WAIT, Raw, wait_until
from tests.gateway.wire import CHAT, Said, call
from tool_arg_coerce._cli.main import main

MISTYPED = call("tail", {"path": "private.log", "lines": "20"})
BAD = call("tail", {"path": "private.log", "lines": "many"})


def lines_of(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_the_log_has_each_call_with_its_labels_and_no_value_or_key(start, upstream, tmp_path, path, capsys):
    log = tmp_path / "calls.jsonl"
    upstream.say(BAD, MISTYPED)
    gateway = start("--log", str(log), "--label", "site=north")
    gateway.ask(path, True)
    refused, converted = lines_of(log)
    assert refused["labels"] == converted["labels"] == {"model": "small", "site": "north"}
    assert (refused["problems"][0]["code"], converted["coercions"][0]["rule"]) == ("type", "text_to_integer")
    assert not any(secret in log.read_text() + gateway.stop() for secret in ("private", "many", "sk-secret"))
    assert main(["report", str(log), "--label", "model=small", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["calls"] == 2


def test_observing_changes_nothing_and_records_all(start, upstream, tmp_path, path, stream):
    log = tmp_path / "calls.jsonl"
    gateway = start("--observe", "--log", str(log), "--strict", "tail")
    in_text = Said('<tool_call>{"name": "delete_file", "arguments": {"path": "private", "force": "true"}}</tool_call>')
    for said in (MISTYPED, in_text):
        upstream.say(said)
        assert gateway.post(path, stream).content == (
            b"".join(wire.events(path, said)) if stream else wire.whole(path, said).encode()
        )
    upstream.say(BAD, Raw([b"relayed"]))
    assert gateway.ask(path, stream).calls == [("tail", json.loads(BAD.calls[0][1]))]
    assert gateway.http.post("/v1/responses", json={"tools": [{"name": "tail"}]}).text == "relayed"
    said = gateway.stop()
    assert '"tail" would be refused: lines (type)' in said and '"delete_file" would be converted' in said
    assert len(lines_of(log)) == 3 and "private" not in said


def test_the_coercion_options_apply(start, upstream):
    upstream.say(MISTYPED, call("tail", {"path": "a", "colour": "red"}))
    assert start("--disable", "text_to_integer", "--extra", "drop").ask(CHAT, False).calls == [("tail", {"path": "a"})]


def test_it_listens_on_loopback(gateway):
    assert urlsplit(gateway.url).hostname == "127.0.0.1"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="PYTHONSAFEPATH is from 3.11")
def test_a_worker_imports_nothing_from_the_working_directory(tmp_path, upstream):
    (tmp_path / "anyio.py").write_text("raise SystemExit('imported')")
    command = [sys.executable, "-P", "-m", "tool_arg_coerce", "gateway", "--upstream", upstream.url, "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        first = process.stderr.readline()
        process.terminate()
    assert "listening" in first


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_whole_group_lets_requests_finish(start, upstream, stream, number):
    gateway, go_on = start(start_new_session=True), threading.Event()
    events = wire.events(CHAT, BAD)
    first = Raw([events[0], lambda _: go_on.wait(WAIT), *events[1:]]) if stream else lambda _: go_on.wait(WAIT) and BAD
    upstream.say(first, MISTYPED)

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", urlsplit(gateway.url).port)) != 0

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(gateway.ask, CHAT, stream)
        wait_until(lambda: upstream.received)
        os.killpg(gateway.process.pid, number)
        wait_until(is_closed)
        go_on.set()
        assert asked.result().calls == [("tail", {"path": "private.log", "lines": 20})]
    assert gateway.process.wait(WAIT) == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--upstream", "localhost:8000"], "expected a URL"),
        (["--upstream", "http://user:hunter2@localhost"], "no credentials"),
        (["--upstream", "http://localhost/?key=hunter2"], "no query"),
        (["--upstream", "http://localhost:port"], "expected a URL"),
        (["--upstream", "http://localhost", "--port", "70000"], "from 0 to 65535"),
        (["--upstream", "http://localhost", "--repairs", "-1"], "from 0 to 10"),
        (["--upstream", "http://localhost", "--host", ""], "expected an address"),
        ([], "--upstream"),
    ],
)
def test_a_wrong_option_is_named(flags, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["gateway", *flags])
    error = capsys.readouterr().err
    assert said in error and "hunter2" not in error


def test_what_cannot_start_is_said_in_one_line(upstream, tmp_path, capsys):
    assert main(["gateway", "--upstream", upstream.url, "--port", str(upstream.server_port)]) == 2
    assert "in use" in capsys.readouterr().err
    assert main(["gateway", "--upstream", upstream.url, "--log", str(tmp_path)]) == 2
    assert "cannot write the log" in capsys.readouterr().err
    assert main(["gateway", "--upstream", "http://127.0.0.999", "--port", "0"]) == 2
    assert "--upstream: Invalid" in capsys.readouterr().err


def test_without_the_extra_it_says_what_to_install():
    program = "import sys; sys.modules['uvicorn'] = None; from tool_arg_coerce._cli.main import main; sys.exit(main())"
    run = subprocess.run(
        [sys.executable, "-c", program, "gateway", "--upstream", "http://localhost"], capture_output=True, text=True
    )
    assert run.returncode == 2 and 'pip install ".[gateway]"' in run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_that_was_killed_is_replaced(start, upstream):
    gateway = start()
    for child in Path(f"/proc/{gateway.process.pid}/task/{gateway.process.pid}/children").read_text().split():
        if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
            os.kill(int(child), signal.SIGKILL)
            upstream.say(MISTYPED)
    assert gateway.ask(CHAT, False).calls == [("tail", {"path": "private.log", "lines": 20})]


def test_an_upstream_that_ends_in_v1_is_pointed_out(start, upstream):
    upstream.say(Raw([b""], 404))
    gateway = start(url=f"{upstream.url}/v1")
    assert gateway.post(CHAT).status_code == 404 and "leave /v1 out" in gateway.stop()


@pytest.mark.parametrize("written", ["lines", "other.lines"])
def test_a_strict_name_that_is_a_parameters_makes_its_tool_strict(start, upstream, written):
    gateway = start("--strict", written, "--strict", "wipe", "--repairs", "0")
    upstream.say(MISTYPED, MISTYPED)
    assert [gateway.ask(wire.CHAT, False).calls for _ in range(2)] == [[], []]
    said = gateway.stop()
    assert said.count("names its parameter") == said.count('--strict "wipe" names no tool') == 1


def test_a_base_url_without_its_version_gets_a_hint(start, upstream):
    gateway = start()
    upstream.say(Raw([b"not found"], 404))
    assert gateway.http.post("/chat/completions", json=wire.request(wire.CHAT)).status_code == 404
    assert "may need to end in /v1" in gateway.stop()
