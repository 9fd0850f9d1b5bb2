import json
import random
import re
from datetime import timedelta
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.cli.samples import LOG, jsonl, log_lines, log_of
from tests.monitoring.events import event, fed, traffic
from tests.support import ROOT
from tool_arg_coerce import CoercionStats, JsonlLog
from tool_arg_coerce._base.wording.warnings import WARNING_CODES
from tool_arg_coerce._rules.table import RULES

LINE = json.loads(log_of([event()]))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_sample(cli):
    ran = cli("report", LOG)
    assert (ran.code, ran.err) == (0, "")
    assert "  limit            16.6%     2.9%       -  text_to_integer 63; type 11\n" in ran.out
    assert "search_orders: limit was converted in 41.5% of the 106 calls" in ran.out
    assert "statuses was converted in 43% of calls. Say in its description that it is a JSON" in ran.out
    assert cli("report", LOG, "--fail-on-drift").code == 1
    assert cli("report", LOG, "--fail-on-drift", "--label", "model=old").code == 0


def test_the_manual_shows_lines_of_the_samples_report(cli):
    shown = re.search(
        r"```text\n(search_orders .*?)```", (ROOT / "docs" / "command-line.md").read_text("utf-8"), re.DOTALL
    )
    assert set(shown[1].splitlines()) <= set(cli("report", LOG).out.splitlines())


def test_the_report_agrees_with_live_stats(cli):
    rng = random.Random(0)
    events = traffic(rng, 600, 0.05) + traffic(rng, 100, 0.4) + [event(converted=[("a.b", 3, "c")], refused=["x"])]
    stats, _ = fed(CoercionStats(), events), fed(JsonlLog("log"), events)
    report = cli("report", "log", "--json").json
    [tool] = report["tools"]
    assert {field["key"]: field["rate"] for field in tool["fields"] if field["rate"]} == stats.rates()
    assert tool["rules"] == stats.rule_counts() and tool["refused"] / tool["calls"] == stats.refusal_rate()
    assert [drift["key"] for drift in report["drift"]] == [drift.key for drift in stats.drift()] == ["limit"]


def test_a_change_deep_in_a_log_is_found_and_dated(cli):
    rng = random.Random(0)
    [drift] = cli("report", "log", "--json", log=log_of(traffic(rng, 1440, 0.05) + traffic(rng, 5000, 0.4))).json[
        "drift"
    ]
    assert "2026-03-02T23:00" < drift["since"] < "2026-03-03T01:00"
    assert (drift["earlier_rate"], drift["recent_rate"]) == pytest.approx((0.05, 0.4), abs=0.025)


def test_files_may_overlap_and_come_in_any_order(cli):
    rng = random.Random(0)
    lines = log_lines(traffic(rng, 1500, 0.05) + traffic(rng, 100, 0.4))
    whole = cli("report", "log", log="".join(lines))
    assert "up from" in whole.out
    assert cli("report", "new", "old", new="".join(lines[1550:]), old="".join(lines[:1550])) == whole
    assert cli("report", "a", "b", a="".join(lines[::2]), b="".join(lines[1::2])) == whole


def test_logs_joined_newest_first_do_not_turn_a_rise_into_a_fall(cli):
    lines = log_lines([event()] * 1000 + [event(converted=["limit"]), event()] * 500)
    for joined in (lines[1000:] + lines[:1000], lines[::-1]):
        [drift] = cli("report", "-", "--json", stdin="".join(joined)).json["drift"]
        assert (drift["earlier_rate"], drift["recent_rate"]) == pytest.approx((0, 0.5), abs=0.01)


def test_a_steady_log_has_no_drift(cli):
    assert "Drift\n  None found." in cli("report", "log", log=log_of(traffic(random.Random(1), 5000, 0.05))).out


@pytest.mark.parametrize("release", ["f362067", "531b2f7"])
def test_a_log_of_an_earlier_release_opens_whole(cli, release):
    """Each was written by that commit, half of it with values. The counts are those that its own report gave."""
    ran = cli("report", ROOT / "tests" / "monitoring" / "data" / f"log-of-{release}.jsonl", "--json")
    assert [ran.json[key] for key in ("skipped", "calls", "clean", "converted", "refused")] == [0, 18, 2, 6, 10]
    search, unknown = ran.json["tools"]
    fields = {each["key"]: each for each in search["fields"]}
    assert [*fields] == ["pin", "", "ids", "ids[]", "owed.ann", "perPage", "per_page", "state"]
    assert (fields["state"]["values"], search["unknown_keys"]) == ({'"OPEN"': 1}, {'"perPage"': 2})
    assert (unknown["tool"], ran.err) == ("serch…", "") and "hunter2" not in ran.out


def test_every_rule_and_warning_code_is_shown_by_name(cli):
    events = [event(converted=[rule], rule=rule) for rule in RULES]
    events += [event(refused=[code], code=code) for code in WARNING_CODES]
    for each in events:
        [name] = [entry.key for entry in (*each.coercions, *each.problems)]
        assert f"  {name} 1\n" in cli("report", "log", log=log_of([each])).out


def test_labels_are_counted_within_a_bound_and_select_calls(cli):
    log = log_of([event(labels={"user": str(n), f"name{n}": "x"}) for n in range(1000)])
    labels = cli("report", "log", "--json", log=log).json["labels"]
    assert sum(labels["user"].values()) == 1000 and (len(labels), len(labels["user"])) == (16, 51)
    assert cli("report", "log", "--json", "--label", "user=7", "--label", "name7=x").json["calls"] == 1
    assert cli("report", "log", "--label", "user=no")[1:] == (
        "No calls\n",
        "tool-arg-coerce: none of the 1,000 calls has the given labels\n",
    )


def test_a_newer_format_is_left_out_and_says_so(cli):
    ran = cli("report", "log", log=jsonl(LINE, {"version": 2, "anything": "else"}))
    assert ran.code == 3 and ran.out.startswith("1 call") and "1 of them in a newer log format" in ran.out
    assert "line 2 skipped: log format 2 is newer" in ran.err and "upgrade" in ran.err


@pytest.mark.parametrize(
    "change", [{"added_later": 1}, {"version": 1.0}, {"labels": {"model": None}}, {"time": "2026-03-02T01:00:00+01:00"}]
)
def test_what_other_tools_do_to_a_line_is_read(cli, change):
    report = cli("report", "log", "--json", log=jsonl(LINE | change)).json
    assert (report["calls"], report["first"]) == (1, "2026-03-02T00:00:00Z")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("version", each) for each in (None, "1", True, 0)),
        *(("time", each) for each in (None, "noon", "2026-03-02T00:00:00", "9999-12-31T23:59:59-12:00")),
        *(("coercions", each) for each in (None, [1], [{"path": "a", "rule": "r"}], [{"path": []}])),
        *(("warnings", each) for each in (1, [{"path": []}])),
        ("tool", 5),
        ("labels", [1]),
    ],
)
def test_a_line_of_the_wrong_shape_is_skipped_and_its_fault_named(cli, key, value):
    ran = cli("report", "log", "--json", log=jsonl(LINE, LINE | {key: value}))
    assert (ran.code, ran.json["calls"]) == (0, 1) and re.search(f'line 2 skipped: .*"{key}"', ran.err)


def test_an_empty_log(cli):
    assert cli("report", "log", "--html", "page", log="") == (0, "No calls\n", "")
    assert "No calls" in Page("page").text


def test_names_stay_text_in_the_terminal_and_the_page(cli):
    name = "</svg><script>alert(1)</script><img src=x>\x1b[2J\x9b\u202e\n\ud800"
    line = LINE | {"tool": name, "labels": {name: name}}
    wrong = line | {"coercions": [{"path": [name], "rule": name}], "problems": [{"path": [name], "code": name}]}
    unknown = LINE | {"tool": name + "2", "problems": [{"path": [], "code": "unknown_tool"}]}
    ran = cli("report", "log", "--html", "page", log=jsonl(*[line] * 100, *[wrong] * 100, unknown))
    page = Page("page")
    for text in (ran.out, page.text):
        assert text.replace("\n", "").isprintable() and "<script>alert(1)</script>" in text
        assert all(title in text for title in ("up from", "Calls to unknown tools"))
    assert {"script", "img"}.isdisjoint(page.tags) and {"src", "href"}.isdisjoint(page.attributes)


def test_the_page_charts_each_field_over_time(cli):
    cli(
        "report",
        "log",
        "--html",
        "page",
        log=log_of([event()] * 80 + [event(converted=["a", "b"])] * 80, step=timedelta(1)),
    )
    page = Page("page")
    assert page.tags.count("svg") == 2
    assert re.findall(r"([\d.]+)% converted of (\d+)", page.text)[:4] == [("0.0", "40")] * 2 + [("100.0", "40")] * 2


def test_many_fields_are_cut_short_but_not_in_json(cli):
    ran = cli(
        "report", "log", "--html", "page", log=log_of([event(None, [f"k{n}" for n in range(25)]), event("clean")])
    )
    assert "(unnamed)" in ran.out and "and 5 rarer fields" in ran.out and "and 5 rarer fields" in Page("page").text
    assert len(cli("report", "log", "--json").json["tools"][0]["fields"]) == 25


def test_the_page_replaces_a_page_but_never_a_log(cli):
    assert cli("report", "--html", "a", "b", a=jsonl(LINE), b=jsonl(LINE)).code == 2
    assert Path("a").read_text() == jsonl(LINE)
    assert [cli("report", "--html", "page", "b").code for _ in range(2)] == [0, 0]
