"""What `report` and `check` say to fix. The logs are written by real calls, since advice reads their wording."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cli.samples import jsonl
from tests.support import array, obj
from tool_arg_coerce import Coercer, CoercionError, JsonlLog, coerce_calls
from tool_arg_coerce._base.wording.warnings import WARNING_CODES
from tool_arg_coerce._cli.advice import _REMEDIES
from tool_arg_coerce._rules.table import RULES

SCHEMA = {
    **obj(
        repo="string",
        state={"enum": ["open", "closed"]},
        per_page={"type": "integer", "maximum": 100},
        labels=array("string"),
        since={"type": "string", "format": "date"},
        token={"type": "string", "writeOnly": True, "enum": ["a-long-token"]},
        headers={"type": "object", "writeOnly": True, "additionalProperties": {"type": "integer"}},
        rows=array(obj(amount="integer", memo="string")),
        owed={"type": "object", "additionalProperties": {"type": "integer"}},
    ),
    "required": ["repo"],
}
TOOL = {"name": "list_issues", "parameters": SCHEMA}
CLEAN = {"repo": "r"}


def log(*calls, values=True, schema=SCHEMA, **options):
    coercer = Coercer(schema, name="list_issues", on_call=JsonlLog("log", values=values), **options)
    for args in calls:
        with suppress(CoercionError):
            coercer(args)


def with_repo(**args):
    return {**CLEAN, **args}


def what_to_fix(ran):
    return " ".join(ran.out.partition("What to fix")[2].split())


def field(summary, key):
    return next(each for each in summary["tools"][0]["fields"] if each["key"] == key)


@pytest.mark.parametrize(
    ("sent", "options", "advice"),
    [
        (with_repo(state="OPEN"), {}, 'such as "OPEN": give fuzzy_enums=True'),
        (with_repo(state="opne"), {}, 'close to the member "open", such as "opne"'),
        (with_repo(state="all"), {}, 'the enum lacks, such as "all": add them as members'),
        (with_repo(perPage=5), {}, 'give rename={"perPage": "per_page"}, or rename=True'),
        (with_repo(per_pag=5), {}, 'If it stands for "per_page", give rename={"per_pag": "per_page"}'),
        (with_repo(per_pag=5), {"extra": "allow"}, 'got a warning in 40% of calls. If it stands for "per_page"'),
        (with_repo(rows=[{"Amount": 5}]), {}, 'give rename={"rows[].Amount": "amount"}'),
        (with_repo(colour=5), {}, "colour was refused in 40% of calls. The tool does not declare it"),
        (with_repo(colour=5), {"extra": "drop"}, "The tool runs without it"),
        ({}, {}, "that it is required"),
        (with_repo(per_page=500), {}, "break its limits, such as 500"),
        (with_repo(per_page="many"), {}, 'no one reading as its type, such as "many"'),
        (with_repo(per_page="5"), {}, "It arrives in quotes"),
        (with_repo(per_page="5"), {"strict": True}, "was refused in 40% of calls. It arrives in quotes"),
        (with_repo(labels="bug"), {}, "it is a JSON array, even of one item"),
        (with_repo(labels='["bug"]'), {}, "JSON arrives inside a string"),
        ({"repo": None}, {}, "It is sent as null"),
        (with_repo(since="last week"), {}, "since got a warning in 40% of calls. Show a valid value"),
        ('{"repo": "r', {}, "the call as a whole was refused in 40% of calls. Calls are cut off"),
    ],
)
def test_advice_follows_the_cause(cli, sent, options, advice):
    log(*[sent] * 20, *[CLEAN] * 30, **options)
    said = what_to_fix(cli("report", "log"))
    assert advice in said and said.count("list_issues:") == 1


@pytest.mark.parametrize("sent", [{"perPage": 5}, {"per_pag": 5}, {"rows": [{"Amount": 5}]}])
def test_the_rename_that_is_advised_mends_the_call(cli, sent):
    log(*[with_repo(**sent)] * 20)
    advised = what_to_fix(cli("report", "log")).partition("rename=")[2]
    rename, _ = json.JSONDecoder().raw_decode(advised)
    assert [each.rule for each in Coercer(SCHEMA, rename=rename)(with_repo(**sent)).coercions] == ["rename"]


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize(("declared", "sent"), [("include", "exclude"), ("lock", "unlock"), ("keep_ids", "delete_ids")])
@pytest.mark.parametrize("more", [{}, {"additionalProperties": True}])
def test_no_rename_is_advised_to_a_key_that_may_mean_something_else(cli, declared, sent, values, more):
    schema = {**obj(**{declared: "string"}), **more}
    log(*[{sent: "x"}] * 20, values=values, schema={**schema, "required": [declared]})
    log(*[{sent: "x"}] * 20, values=values, schema=schema)
    said = what_to_fix(cli("report", "log"))
    assert "rename={" not in said and "that it is required" in said


def test_fuzzy_enums_is_advised_only_where_it_would_help(cli):
    log(*[with_repo(state="-open")] * 20)
    assert 'close to the member "open"' in what_to_fix(cli("report", "log"))


@pytest.mark.parametrize("options", [{}, {"strict": True}])
def test_a_list_that_always_arrives_as_text_points_to_the_parser(cli, options):
    log(*[with_repo(labels='["bug"]')] * 20, **options)
    assert "no description will help: look at the client or the server's" in what_to_fix(cli("report", "log"))


def test_two_causes_of_one_code_each_get_their_remedy(cli):
    log(*[with_repo(state="OPEN")] * 20, *[with_repo(state="all")] * 10)
    advice = field(cli("report", "log", "--json").json, "state")["advice"]
    assert advice.index("fuzzy_enums=True") < advice.index('the enum lacks, such as "all"')


def test_a_log_without_values_still_gives_advice(cli):
    log(*[with_repo(state="all")] * 20, *[{"Repo": "r"}] * 20, values=False)
    ran = cli("report", "log")
    assert "A log with values shows which" in what_to_fix(ran) and '"all"' not in ran.out
    assert 'give rename={"Repo": "repo"}' in what_to_fix(ran) and "required" not in what_to_fix(ran)


@pytest.mark.parametrize(
    ("sent", "times", "options"),
    [
        (with_repo(per_page="5"), 290, {}),
        (with_repo(state="all"), 19, {}),
        (with_repo(per_page=5.0), 1000, {}),
        (CLEAN, 1000, {"defaults": {"per_page": 5}}),
    ],
)
def test_what_is_rare_or_harmless_gets_no_advice(cli, sent, times, options):
    log(*[sent] * times, *[CLEAN] * (1000 - times), **options)
    ran = cli("report", "log")
    assert "calls by rule or code" in ran.out and not what_to_fix(ran)


def test_every_rule_and_warning_has_a_remedy_unless_it_needs_none():
    assert {*RULES, *WARNING_CODES} - {*_REMEDIES} == {"defaults", "whole_float", "prefer_json"}


def test_a_call_with_a_warning_is_not_clean(cli):
    log(*[with_repo(per_pag=5)] * 40, *[CLEAN] * 60, values=False, schema={**SCHEMA, "additionalProperties": True})
    ran, report = cli("report", "log"), cli("report", "log", "--json").json
    assert "list_issues  100 calls: 60 clean (60.0%), 0 converted (0.0%), 0 refused (0.0%); 40 with warn" in ran.out
    assert (report["warned"], report["warnings"]) == (40, {"near_key": 40})
    assert field(report, "per_pag")["warning_rate"] == 0.4


def test_the_commonest_values_keys_and_names_are_shown(cli):
    log(*(with_repo(state=state) for state in ["all"] * 5 + ["any"] * 9 + [f"rare{n}" for n in range(30)]))
    log(with_repo(colour=1), with_repo(colour=2), with_repo(**{"owed ann": 1}))
    coerce_calls(
        [{"name": name, "arguments": {}} for name in ("list", "issue", "issue")], [TOOL], on_call=JsonlLog("log")
    )
    ran = cli("report", "log", "--html", "page")
    for text in (ran.out, Path("page").read_text().replace("&quot;", '"')):
        assert 'refused values: "any" (9), "all" (5), "rare0" (1)' in text
        assert 'unknown keys: "colour" (2), "owed ann" (1)' in text and "issue 2, list 1" in text


def test_a_common_value_outlasts_any_number_of_rare_ones(cli):
    log(*(with_repo(per_page="many" if n % 100 == 0 else f"word{n}") for n in range(9000)))
    values = field(cli("report", "log", "--json").json, "per_page")["values"]
    assert next(iter(values.items())) == ('"many"', 90) and len(values) == 10


def test_values_stay_text(cli):
    hostile = "</small><script>alert(1)</script>\x1b[2J\u202e\n{key}"
    log(*[with_repo(state=hostile, **{hostile: 1})] * 20, labels={"model": hostile})
    log(*[CLEAN] * 20)
    ran = cli("report", "log", "--html", "page")
    page = Path("page").read_text(encoding="utf-8")
    assert ran.out.replace("\n", "").isprintable() and ran.out.count("<script>alert(1)</script>") >= 4
    assert "<script" not in page and "&lt;script&gt;" in page


def test_no_secret_is_shown(cli):
    secrets = [{"token": "hunter2"}, {"headers": {"hunter2": "hunter2"}}, {"tokn": "hunter2"}, {"headers": "hunter2"}]
    log(*[with_repo(**each) for each in secrets] * 20)
    said = cli("report", "log", "--html", "page").out + cli("report", "log", "--json").out + Path("page").read_text()
    assert "token was refused" in said and "hunter2" not in said


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
@pytest.mark.parametrize("values", [True, False])
def test_a_page_with_values_is_as_private_as_their_log(cli, values):
    log(with_repo(state="all"), values=values)
    Path("page").touch()
    Path("page").chmod(0o644)
    assert cli("report", "log", "--html", "page").code == 0
    assert stat.S_IMODE(os.stat("page").st_mode) == (0o600 if values else 0o644)


def test_one_models_fault_is_not_hidden_by_anothers_traffic(cli):
    log(*[with_repo(labels=["bug"])] * 900, labels={"model": "big", "site": "north"})
    log(*[with_repo(labels='["bug"]')] * 30, labels={"model": "small", "site": "north"})
    ran, report = cli("report", "log", "--html", "page"), cli("report", "log", "--json").json
    assert what_to_fix(ran).startswith("list_issues, with model=small: labels was converted in 100% of calls. It alw")
    assert "  with model=small, 30 calls: 0 clean" in ran.out and "    model=small     100.0%" in ran.out
    assert "site=north" not in ran.out and "with model=small: labels" in Path("page").read_text()
    small = next(each for each in report["by_label"] if each["value"] == "small")
    assert (field(report, "labels")["advice"], field(small, "labels")["rate"]) == (None, 1)


def test_a_fault_that_all_labels_share_is_told_once(cli):
    for model in ("big", "small"):
        log(*[with_repo(state="all")] * 20, *[CLEAN] * 20, labels={"model": model})
    said = what_to_fix(cli("report", "log"))
    assert said.startswith("list_issues: state was refused in 50%") and "model=" not in said


def test_labels_with_different_causes_each_get_their_advice(cli):
    log(*[with_repo(labels="bug")] * 30, labels={"model": "big"})
    log(*[with_repo(labels='["bug"]')] * 20, labels={"model": "small"})
    assert "with model=small: labels was converted in 100% of calls. It always" in what_to_fix(cli("report", "log"))


def test_the_summary_of_check_names_the_fields_with_warnings_and_quotes_no_value(cli):
    sent = [with_repo(since="last week"), with_repo(state="Open"), with_repo(owed={"ann": "x"}), with_repo(perPage=1)]
    calls = jsonl(*[{"name": "list_issues", "arguments": each} for each in sent] * 10)
    ran = cli("check", "--tools", "tools", "calls", "--quiet", tools=json.dumps(TOOL), calls=calls)
    assert "10 with warnings (25.0%)" in ran.out and "  since            -        -   25.0%  format 10" in ran.out
    assert "give fuzzy_enums=True" in what_to_fix(ran) and '{"perPage": "per_page"}' in what_to_fix(ran)
    said = ran.out + cli("check", "--tools", "tools", "calls", "--quiet", "--json").out
    assert not any(value in said for value in ("last week", "Open", "ann", '"x'))
