"""The proxy as a process: pipes, signals, exit codes and children."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.proxy.wire import call, line, request, text_of
from tool_arg_coerce._cli.main import main
from tool_arg_coerce._proxy.server import find_windows_program

SCRIPTED = [sys.executable, "-S", str(Path(__file__).with_name("scripted_server.py"))]
CAT = [sys.executable, "-S", "-c", "import os\nwhile data := os.read(0, 65536): os.write(1, data)"]
LAUNCHER = """
import signal, sys
from tool_arg_coerce._cli.main import main
from tool_arg_coerce._proxy import server, session, stdio, watchdog
stdio.GRACE = watchdog._PATIENCE = 0.3
# Tests that run in the background, or under nohup, inherit some of these as ignored, and the proxy would leave them so.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
    signal.signal(number, signal.SIG_DFL)
{}
sys.exit(main())
"""
PATIENT = "stdio.GRACE = 20"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and process groups")


class Proxy(subprocess.Popen):
    def send(self, message):
        self.stdin.write(line(message))
        self.stdin.flush()

    def receive(self):
        return json.loads(self.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def spawn(self, **arguments):
        """The process ids of the server, and of a child of its own that ignores SIGTERM."""
        return json.loads(text_of(self.ask(call(arguments, "spawn"))))


@pytest.fixture
def start():
    """Starts proxies with short grace periods, and kills one that hangs."""
    started = []

    def start(server=SCRIPTED, *flags, options=(), setup=""):
        command = [sys.executable, "-c", LAUNCHER.format(setup), "proxy", *options, "--", *server, *flags]
        proxy = Proxy(command, stdin=-1, stdout=-1, stderr=-1, start_new_session=True)
        timer = threading.Timer(60, proxy.kill)
        timer.start()
        started.append((proxy, timer))
        return proxy

    yield start
    for proxy, timer in started:
        timer.cancel()
        with proxy:
            proxy.kill()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def are_gone(pids):
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, pids))


def echoed(response):
    return json.loads(text_of(response))["params"]["arguments"]


def test_bytes_pass_both_ways_with_both_pipes_full(start):
    data = b"\r\n\x00\xff noise\n" + line(request(1, "ping", data="x" * 5_000_000)) + b"{}\n" * 5000 + b"no ending"
    proxy = start(CAT, setup=PATIENT)
    assert proxy.communicate(data) == (data, b"")
    assert proxy.returncode == 0


def test_calls_of_many_megabytes_are_passed_and_mended(start):
    proxy = start()
    clean = call({"limit": 1, "text": "x" * 17_000_000}, "echo")
    assert text_of(proxy.ask(clean)).encode() == line(clean)
    assert echoed(proxy.ask(call({"limit": "1", "text": "x" * 17_000_000}, "echo"))) == clean["params"]["arguments"]


def test_releasing_large_calls_to_a_server_that_is_busy_writing_does_not_deadlock(start):
    calls = [call({"text": "x" * 300_000}, "flood", id) for id in range(4)]
    output, _ = start(setup=PATIENT).communicate(b"".join(map(line, calls)))
    assert [each["id"] for each in map(json.loads, output.splitlines()) if "id" in each] == [0, 1, 2, 3]


def test_refusals_do_not_block_a_client_that_writes_before_it_reads(start):
    proxy = start()
    proxy.ask(call({}, "echo"))
    for id in range(1500):
        proxy.send(call({"limit": "many"}, "echo", id))
    assert [proxy.receive()["id"] for _ in range(1500)] == list(range(1500))


def test_held_calls_are_sent_before_the_end_of_the_input_and_a_last_line_stays_apart(start):
    proxy = start(setup=PATIENT)
    output, errors = proxy.communicate(line(call({"limit": "1"}, "echo")) + line(request(2, "ping")).strip())
    answers = {each["id"]: each for each in map(json.loads, output.splitlines())}
    assert (echoed(answers[1]), answers[2]["result"], errors, proxy.returncode) == ({"limit": 1}, {}, b"", 0)


def test_a_last_call_without_a_newline_is_checked_too(start):
    output, _ = start(setup=PATIENT).communicate(line(call({"limit": "1"}, "echo")).strip())
    assert text_of(json.loads(output)).encode() == line(call({"limit": 1}, "echo")).strip()


def test_a_server_that_never_lists_delays_a_call_and_no_other_traffic(start):
    proxy = start(SCRIPTED, "never-lists", options=["--list-timeout", "0.3", "--strict", "die"])
    proxy.send(line(call({"limit": "1"}, "echo")) + line(request(2, "ping")))
    assert proxy.receive()["id"] == 2
    assert echoed(proxy.receive()) == {"limit": "1"}
    assert proxy.ask(call({}, "die"))["result"]["isError"]
    assert b'"echo" was forwarded unchecked: the server did not list its tools within 0.3 s' in proxy.communicate()[1]


@pytest.mark.parametrize(("options", "received"), [([], 31337), (["--observe"], "31337")])
def test_the_log_has_a_line_per_call_and_no_values(start, tmp_path, options, received):
    log = tmp_path / "calls.jsonl"
    proxy = start(options=["--log", str(log), "--label", "site=north", *options], setup=PATIENT)
    assert echoed(proxy.ask(call({"limit": "31337"}, "echo"))) == {"limit": received}
    proxy.communicate(line(call({"limit": "many"}, "echo")))
    mended, refused = map(json.loads, log.read_text().splitlines())
    assert (mended["tool"], mended["coercions"][0]["rule"]) == ("echo", "text_to_integer")
    assert refused["problems"][0]["path"] == ["limit"]
    assert mended["labels"] == refused["labels"] == {"site": "north"}
    assert "31337" not in log.read_text()


def test_the_log_has_warnings_and_on_request_values(start, tmp_path):
    log = tmp_path / "calls.jsonl"
    proxy = start(options=["--log", str(log), "--log-values", "--extra", "allow"], setup=PATIENT)
    assert echoed(proxy.ask(call({"limt": 1}, "echo"))) == {"limt": 1}
    proxy.communicate(line(call({"limit": "many"}, "echo")))
    warned, refused = map(json.loads, log.read_text().splitlines())
    assert (warned["warnings"][0]["code"], refused["problems"][0]["received"]) == ("near_key", 'the string "many"')


def test_rules_and_refusals_are_set_by_flags(start):
    proxy = start(options=["--enable", "rename", "--disable", "inferred", "--refuse"])
    assert echoed(proxy.ask(call({"Limit": "1"}, "echo"))) == {"limit": 1}
    assert proxy.ask(call({"limit": [1]}, "echo"))["result"]["isError"]
    assert 'Did you mean "limit"?' in text_of(proxy.ask(call({"limt": 1}, "echo")))


def test_undeclared_keys_are_dropped_or_refused_by_a_flag(start):
    sent = call({"limit": 1, "colour": "red"}, "echo")
    assert echoed(start(options=["--extra", "drop"]).ask(sent)) == {"limit": 1}
    assert 'got the key "colour"' in text_of(start(options=["--extra", "forbid"]).ask(sent))


def test_a_server_that_dies_mid_call_ends_the_proxy_with_its_code_and_its_children(start):
    proxy = start()
    pids = proxy.spawn()
    proxy.send(call({}, "die"))
    assert proxy.wait() == 7
    assert proxy.stdout.read() == b"last words"
    assert are_gone(pids)


def test_a_daemon_that_keeps_the_servers_output_does_not_keep_the_proxy(start):
    proxy = start()
    _, daemon = proxy.spawn(daemon=True)
    try:
        proxy.send(call({}, "die"))
        assert proxy.wait() == 7
    finally:
        os.kill(daemon, signal.SIGKILL)


def test_the_servers_options_environment_and_standard_error_are_its_own(start, monkeypatch):
    monkeypatch.setenv("PROXY_TEST", "kept")
    script = "import os, sys; sys.exit(os.environ['PROXY_TEST'] + str(sys.argv[1:]))"
    proxy = start([sys.executable, "-c", script], "--strict", "--", "-h")
    assert proxy.communicate() == (b"", b"kept['--strict', '--', '-h']\n")
    assert proxy.returncode == 1


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_signals_are_handed_on(start, name):
    proxy = start(SCRIPTED, "report-signals", setup=PATIENT)
    _, child = proxy.spawn()
    for number in (signal.SIGHUP, signal.SIGUSR1):
        proxy.send_signal(number)
        assert proxy.receive() == {"signal": number}
    assert is_running(child)
    proxy.send_signal(signal.Signals[name])
    assert proxy.wait() == signal.Signals[name] + 40


def test_a_signal_that_was_ignored_stays_ignored(start):
    proxy = start(setup="signal.signal(signal.SIGHUP, signal.SIG_IGN)")
    proxy.ask(request(1, "ping"))
    proxy.send_signal(signal.SIGHUP)
    assert proxy.ask(request(2, "ping"))["id"] == 2


def test_a_server_that_ignores_sigterm_is_killed_with_its_children(start):
    proxy = start(SCRIPTED, "stubborn")
    pids = proxy.spawn()
    proxy.terminate()
    assert proxy.wait() == 128 + signal.SIGKILL
    assert are_gone(pids)


def test_sigterm_ends_a_proxy_whose_client_has_stopped_reading(start):
    proxy = start()
    proxy.ask(call({}, "flood"))
    proxy.terminate()
    assert proxy.wait() == 128 + signal.SIGTERM


def test_a_slow_client_gets_the_last_output_of_a_server_that_has_exited(start):
    proxy = start([sys.executable, "-S", "-c", "print('x' * 1_000_000)"])
    proxy.stdout.peek(1)
    with pytest.raises(subprocess.TimeoutExpired):
        proxy.wait(1.5)
    assert (proxy.stdout.read(), proxy.wait()) == (b"x" * 1_000_000 + b"\n", 0)


def test_a_killed_proxy_leaves_nothing_behind(start):
    proxy = start(SCRIPTED, "stubborn", "lingers")
    pids = proxy.spawn()
    os.killpg(proxy.pid, signal.SIGKILL)
    assert are_gone(pids)


def test_after_the_input_ends_a_server_may_finish_its_calls_but_not_linger(start):
    proxy = start(SCRIPTED, "lingers")
    output, _ = proxy.communicate(line(call({"seconds": 0.9}, "sleep")))
    assert echoed(json.loads(output)) == {"seconds": 0.9}
    assert proxy.returncode == 128 + signal.SIGTERM


def test_a_call_is_not_waited_for_when_the_client_is_gone(start):
    proxy = start()
    proxy.send(call({"seconds": 60}, "sleep"))
    proxy.stdin.close()
    proxy.stdout.close()
    assert proxy.wait(20) == 128 + signal.SIGTERM


def test_the_end_of_the_servers_output_reaches_the_client(start):
    proxy = start()
    proxy.send(call({}, "close_output"))
    assert proxy.stdout.read() == b""
    assert proxy.poll() is None
    proxy.stdin.close()
    assert proxy.wait() == 128 + signal.SIGTERM


def test_a_server_that_closes_its_input_does_not_break_the_proxy(start):
    proxy = start()
    proxy.ask(call({}, "echo"))
    proxy.ask(call({}, "close_input"))
    assert proxy.communicate(b"one\ntwo\n") == (b"", b"")
    assert proxy.returncode == 128 + signal.SIGTERM


def test_a_fault_in_the_relay_ends_the_server_rather_than_hang_the_client(start):
    proxy = start(setup="session.Session.from_client = None")
    proxy.send(request(1, "ping"))
    assert proxy.wait() == 1
    assert b"TypeError" in proxy.stderr.read()


def test_without_process_groups_as_on_windows_it_relays_and_ends_the_server(start):
    proxy = start(SCRIPTED, "lingers", setup="import select; del select.poll; server.IS_WINDOWS = True")
    assert echoed(proxy.ask(call({"limit": "1"}, "echo"))) == {"limit": 1}
    assert proxy.communicate() == (b"", b"")
    assert proxy.returncode == 128 + signal.SIGKILL


@pytest.mark.parametrize(
    ("files", "typed", "found"),
    [
        (["a/npx", "a/npx.cmd", "b/npx.exe"], "npx", "a/npx.cmd"),
        (["a/npx", "b/npx.cmd"], "npx", "b/npx.cmd"),
        (["c/npx", "c/npx.cmd", "a/npx.cmd"], "./c/npx", "c/npx.cmd"),
        (["c/python3.12.exe"], "./c/python3.12", "c/python3.12.exe"),
        (["a/npx.cmd", "a/npx.cmd.exe"], "npx.cmd", "a/npx.cmd"),
        ([], "npx", "npx"),
    ],
)
def test_windows_gets_a_file_that_it_can_run(tmp_path, monkeypatch, files, typed, found):
    """Here `shutil.which` adds no extension and finds files without one, which are its two faults on Windows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(["a", "b"]))
    for file in map(Path, files):
        file.parent.mkdir(exist_ok=True)
        file.touch(0o755)
    assert Path(find_windows_program(typed)) == Path(found)


@pytest.mark.parametrize(
    ("server", "options", "code", "said"),
    [
        (["no-such-server"], [], 127, b'cannot start "no-such-server": No such file or directory\n'),
        (["node server.js"], [], 127, b"; give the command and each argument separately\n"),
        ([os.curdir], [], 126, b'cannot start ".": Permission denied\n'),
        (CAT, ["--log", os.curdir], 2, b'cannot write the log ".": Is a directory\n'),
    ],
)
def test_what_cannot_start_is_said_in_one_line(start, server, options, code, said):
    proxy = start(server, options=options)
    output, errors = proxy.communicate()
    assert (proxy.returncode, output, errors.count(b"\n")) == (code, b"", 1)
    assert errors.endswith(said)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 2, "give the server's command"),
        (["--strict", "a", "--"], 2, "give the server's command"),
        (["--list-timeout", "soon", "--", "x"], 2, "a number of seconds"),
        (["--list-timeout", "0", "--", "x"], 2, "a number of seconds"),
        (["--stirct", "a", "--", "x"], 2, "--stirct"),
        (["--help"], 0, "examples:"),
    ],
)
def test_usage(capsys, arguments, code, said):
    with pytest.raises(SystemExit) as caught:
        main(["proxy", *arguments])
    assert caught.value.code == code
    assert said in "".join(capsys.readouterr())
