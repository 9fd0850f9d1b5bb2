import os
import runpy
import subprocess
import sys

import pytest

from tests.cli.samples import CALLS, LOG, SAMPLE, TOOLS
from tests.monitoring.events import event
from tool_arg_coerce import JsonlLog, __version__
from tool_arg_coerce._base.wording.warnings import WARNING_CODES
from tool_arg_coerce._cli import console, report
from tool_arg_coerce._cli.flags import coercion_options, parse_flags

MODULE = [sys.executable, "-m", "tool_arg_coerce"]


def test_version_and_help(cli):
    assert cli("--version")[:2] == (0, f"tool-arg-coerce {__version__}\n")
    for command in ([], ["check"], ["report"], ["proxy"]):
        ran = cli(*command, "--help")
        assert ran.code == 0 and "examples:\n  tool-arg-coerce " in ran.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "COMMAND"),
        (["check", CALLS], "--tools"),
        (["report", LOG, "missing.jsonl"], "missing.jsonl: No such file"),
        (["report", "."], "error: .: "),
        (["report", "-", "-"], "only once"),
        (["report", LOG, "--label", "model"], "NAME=VALUE"),
        (["report", LOG, "--html", "-"], "name of a file"),
        (["report", LOG, "--html", "missing/page.html"], "missing: No such file"),
        (["report", CALLS], "recorded calls are for the check command"),
        (["check", "--tools", TOOLS, LOG], "no tool call found"),
        (["check", "--tools", TOOLS, CALLS, "--strict", "search_order"], 'did you mean "search_orders"'),
        (["check", "--tools", TOOLS, CALLS, "--enable", "renames"], 'did you mean "rename"'),
        (["check", "--tools", TOOLS, "--refuse", "markpu", CALLS], 'did you mean "markup"'),
        (["check", "--tools", TOOLS, "--refuse=all,fromat", CALLS], 'did you mean "format"'),
        (["proxy", "--disable", "infered", "--", "server"], 'did you mean "inferred"'),
        (["proxy", "--refuse", "markpu", "--", "server"], 'did you mean "markup"'),
        (["check", "--tools", TOOLS, "--refuse", CALLS], "write --refuse all before it"),
        (["check", "--tools", TOOLS, "--refuse", "-"], "write --refuse all before it"),
        (["proxy", "--refuse", "python", "server.py"], "write --refuse all before it"),
    ],
)
def test_a_mistake_exits_with_2_and_is_named(cli, arguments, message):
    ran = cli(*arguments)
    assert (ran.code, ran.out) == (2, "") and message in ran.err


@pytest.mark.parametrize(
    ("typed", "codes", "rest"),
    [
        ("check calls.jsonl", set(), "calls.jsonl"),
        ("check --refuse --quiet calls.jsonl", WARNING_CODES, "calls.jsonl"),
        ("check calls.jsonl --refuse", WARNING_CODES, "calls.jsonl"),
        ("check --refuse all traffic", WARNING_CODES, "traffic"),
        ("check --refuse markup traffic", {"markup"}, "traffic"),
        ("check --refuse markup,escape --refuse=format traffic", {"markup", "escape", "format"}, "traffic"),
        ("proxy --refuse -- server --refuse", WARNING_CODES, "server --refuse"),
        ("proxy --refuse all sh -c server --refuse", WARNING_CODES, "sh -c server --refuse"),
        ("proxy --refuse markup ./server -- x", {"markup"}, "./server -- x"),
        ("proxy -- server --refuse markup", set(), "server --refuse markup"),
        ("proxy -- server -- --refuse x", set(), "server -- --refuse x"),
    ],
)
def test_refuse_takes_the_next_word_as_its_codes(typed, codes, rest):
    flags = parse_flags(typed.replace("check", "check --tools tools.json").split())
    assert coercion_options(flags).get("refuse", set()) == codes
    assert (flags.calls if flags.command == "check" else flags.server) == rest.split()


def test_a_file_in_the_working_directory_does_not_change_what_refuse_means(cli):
    ran = cli("check", "--tools", TOOLS, "--refuse", "markpu", CALLS, markpu="")
    assert ran.code == 2 and 'did you mean "markup"' in ran.err


def test_a_real_process_reads_a_pipe_and_writes_to_a_narrow_terminal(tmp_path):
    JsonlLog(tmp_path / "log")(event("検索", ["limit"]))
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*MODULE, "report", "-"], input=(tmp_path / "log").read_bytes(), capture_output=True, env=environment
    )
    assert (done.returncode, done.stderr) == (0, b"") and b"\\u691c\\u7d22  1 call" in done.stdout


def test_a_reader_that_stops_early_gets_no_traceback(tmp_path):
    (tmp_path / "calls").write_text(CALLS.read_text() * 500)
    command = [*MODULE, "check", "--json", "--tools", TOOLS, tmp_path / "calls"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_interrupt_exits_with_130(cli, monkeypatch):
    def interrupt(line):
        raise KeyboardInterrupt

    monkeypatch.setattr(report, "read_line", interrupt)
    assert cli("report", LOG) == (130, "", "")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_is_wiped(cli, monkeypatch, is_terminal):
    monkeypatch.setattr(console, "_PATIENCE", 0)
    monkeypatch.setattr(console, "_UPDATE_INTERVAL", 0)
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    for command, sample in ((["report"], LOG), (["check", "--tools", TOOLS], CALLS)):
        text = sample.read_text()
        err = cli(*command, "input", input=text).err
        assert f"\rinput: {text.count(chr(10))} lines (100%)" in err and err.endswith(" \r") if is_terminal else not err


def test_the_sample_log_is_what_its_script_writes():
    assert runpy.run_path(SAMPLE / "make_log.py")["make_log"]() == LOG.read_text()


@pytest.mark.parametrize("command", [["proxy"], ["gateway", "--upstream", "http://localhost"]])
@pytest.mark.parametrize("names", ["wipe,pay", ""])
def test_strict_takes_one_tools_name(cli, command, names):
    ran = cli(*command, "--strict", names)
    assert ran.code == 2 and "once for each tool" in ran.err
