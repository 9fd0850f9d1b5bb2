"""Input that is valid but plainly not meant, beside the near misses that must raise no alarm."""

from datetime import date
from typing import Annotated

import pytest
from pydantic import BeforeValidator, Field

from benchmarks.accuracy import false_alarms
from tests.support import array, corpus, obj, problems, read_jsonl, refusal
from tool_arg_coerce import Coercer, coerce_args, coerce_value, coerced

OPEN = obj(a="integer")
FILES = obj(dir="string", dry_run="boolean", where=obj(state="string"), paths=array("string"), meta="object")


def text_of(format):
    return obj(a={"type": "string", "format": format})


LEAKED = [
    'old</dir>\n<parameter name="dry_run">true',
    'old <parameter name="dry_run">true</parameter> and more',
    "old</parameter>\n<parameter=dry_run>\ntrue",
    *["old</dir>", "old</dir>\n<dry_run>true</dry_run>", "old</parameter>", "old\n</function>\n</tool_call>"],
    *["old</x:parameter>", "old</｜DSML｜parameter>", "<arg_value>old", "old</arg_value><arg_key>depth", "</think>old"],
    *[
        '<|"|>old<|"|>',
        "old<|im_end|>",
        "old <|eot_id|>",
        "old<｜tool▁call▁end｜>",
        "<escape>old<escape>",
        "old<tool_call|>",
    ],
    *["old</s>", "old<eos>", "old[/TOOL_CALLS]", "old</argument>", '<parameter name="dir">old</parameter>'],
    *["old', 'dry_run': True", 'old", dry_run=true'],
    *["old[TOOL_CALLS]list", 'old", "dry_run": true', '<parameter name="dir">old'],
]
ESCAPED = [
    *[
        "$\frac{1}{4}$",
        "\beta decay",
        "\bword\b",
        "2 \times 3",
        "\theta",
        "\text{kg}",
        "\nabla f",
        "\right)",
        "$a \neq b$",
    ],
    *["x \neq y", "a \to b", ".\test\run.bat", "\\\\server\temp"],
    *["$x \to 0$", "C:\temp", "C:\new\report.txt", "D:\\Program Files\\app\tmp"],
]
INNOCENT = [
    'Write <parameter name="x">1</parameter> in the config.',
    'Close it with </parameter>, and write `<parameter name="dry_run">` before it.',
    '<parameter name="depth"/> <parameters></parameters>',
    *["<dir>a</dir>", "</dir></html>", "<function main at 0x7f>", "#include <functional>", "a <|> b", "x<y and y>z"],
    *["<s>old</s>", '<param name="a" value="b">', "rm('a', dry_run=True)", "usage: rm [ARGS]", ".\nsrc\nbuild"],
    *["<|im_end|>", "The token <|im_end|> ends a turn.", '{"dir": "a", "dry_run": true}', "<think>a</think>b"],
    *[
        "a\tb\nc\r\nd",
        "Q:\nwhy",
        "page\fNext",
        "\theight\n\ttext\nequal",
        "if c:\n\tpass",
        "C:\\a\nC:\\b",
        "$5\nup to $6",
    ],
]
FORMATS = {
    "date": (["2032-02-29"], ["last week", "2031-02-29", "2031-4-3", "2031-04-03T10:00:00Z", "", "2031-04-03\n"]),
    "date-time": (["2031-04-03T10:00:00.5+02:00", "2031-04-03 10:00"], ["2031-04-03", "2031-04-03T25:00:00Z", "now"]),
    "time": (["10:00", "23:59:60Z"], ["3pm", "24:30", "9:00"]),
    "duration": (["PT1H30M", "P2W", "PT0.5S"], ["90", "1h30m", "P", "PT", "P1H"]),
    "uuid": (["123E4567-e89b-12d3-a456-426614174000"], ["123", "<uuid>", "123e4567-e89b-12d3-a456-42661417400g"]),
    "email": (
        ["a.b+c@d.example", "root@localhost", "é@é.example"],
        ["Ann", "a@", "a@b.example,c@d.example", "A <a@b.c>"],
    ),
    "uri": (["https://a.example/?q=1", "urn:x:y", "file:///a"], ["a.example/page", "/a/b", "see https://a.example"]),
    "hostname": (["not tested"], []),
}
SUSPICIOUS = [
    (obj(a={"type": ["string", "null"]}), {"a": "null"}, "a", "null_word"),
    (obj(a=array({"type": ["string", "array"]})), {"a": ["x", "[1]"]}, "a[1]", "container_text"),
    (OPEN, {"arguments": {"a": 1}}, "arguments", "envelope"),
    (FILES, {"dir": "a", "params": {"dry_run": True}}, "params", "envelope"),
    (obj(o={"anyOf": [obj(limit="integer"), {"type": "null"}]}), {"o": {"limt": 1}}, "o.limt", "near_key"),
    *[(FILES, {key: True}, key, "near_key") for key in ("dryRun", "dry_run ", "dry-rnu", "is_dry_run")],
    *[(FILES, {key: True}, key, "markup") for key in ("dry_run</arg_key>", "<arg_key>dir", "<parameter=x", "x<|end|>")],
    (FILES, {"where.state": "done"}, '["where.state"]', "flattened_key"),
    (FILES, {"paths[1]": "a"}, '["paths[1]"]', "flattened_key"),
    (FILES, {"type": "object", "properties": {"dir": "a"}}, "properties", "echoed_schema"),
    (FILES, FILES, "properties", "echoed_schema"),
    (FILES, {"where": {"type": "dict", "properties": {"state": "a"}}}, "where.properties", "echoed_schema"),
    (FILES, {"meta": {"a": ["x</parameter>"]}}, "meta.a[0]", "markup"),
    *[(FILES, {"dir": each}, "dir", "markup") for each in LEAKED],
    *[(FILES, {"dir": each}, "dir", "escape") for each in ESCAPED],
    *[(text_of(name), {"a": each}, "a", "format") for name, (_, broken) in FORMATS.items() for each in broken],
    (obj(a={"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}), {"a": "today"}, "a", "format"),
]
UNSUSPICIOUS = [
    (obj(a={"type": ["string", "null"]}, b="string"), {"a": "", "b": "null", "other": 1}),
    (FILES, {"meta": {**FILES, "where.state": 1, "</arg_key>": 2}, "dir.name": "a", "reason": "tidy"}),
    (FILES, {"dry_run": True, "dryRun": True}),
    (FILES, {"dir": "a", "params": {"other": 1}}),
    (obj(a={"enum": ["</parameter>"]}), {"a": "</parameter>"}),
    (obj(a={"anyOf": [{"type": "string", "format": "date"}, {"enum": ["today"]}]}), {"a": "today"}),
    (obj(a={"anyOf": [{"type": "string", "format": each} for each in ("date", "time")]}), {"a": "10:00"}),
    *[(FILES, {"dir": each}) for each in INNOCENT],
    *[(text_of(name), {"a": each}) for name, (sound, _) in FORMATS.items() for each in sound],
]


@pytest.mark.parametrize(("schema", "sent", "key", "code"), SUSPICIOUS)
def test_suspicious_input_is_kept_with_a_warning_unless_that_is_refused(schema, sent, key, code):
    result = coerce_args(sent, schema, refuse=False)
    assert result == sent
    assert [(each.key, each.code) for each in result.warnings] == [(key, code)]
    assert str(result.warnings[0]).startswith(key + ": ")
    for options in ({"refuse": True}, {"refuse": {code}, "strict": True}, {"refuse": [code], "validate": False}):
        (problem,) = refusal(coerce_args, sent, schema, extra="allow", **options).problems
        assert (problem.key, problem.code) == (key, code)
        assert problem.hint


@pytest.mark.parametrize(("schema", "sent"), UNSUSPICIOUS)
def test_a_near_miss_raises_no_alarm(schema, sent):
    result = coerce_args(sent, schema, refuse=True, extra="allow")
    assert (result, result.warnings) == (sent, [])


def test_a_refusal_holds_on_every_route_and_is_never_loosened():
    def remove(dir: str, depth: int = 0):
        return dir

    leaked = "old</parameter>"
    tool = coerced(coerced(coerced(remove, refuse={"markup"}), refuse={"escape"}), refuse=False)
    assert [tool("old"), tool("old"), tool(dir="old")] == ["old"] * 3
    for attempt in (
        lambda: tool(leaked),
        lambda: tool(dir=leaked, depth="1"),
        lambda: tool([leaked]),
        lambda: coerce_args({"dir": leaked}, fn=tool, refuse=False),
        lambda: Coercer(FILES, refuse=True)(f'{{"dir": "{leaked}"}}'),
        lambda: coerce_value({"dir": leaked}, FILES, refuse=True),
    ):
        assert problems(attempt) == [("dir", "markup")]
    assert problems(tool, "\beta") == [("dir", "escape")]


def test_a_refused_warning_is_listed_with_the_other_problems_and_is_not_dropped_first():
    sent = {"dryRun": True, "dir": 1.5, "reason": "tidy"}
    assert problems(coerce_args, sent, FILES, refuse=True, extra="drop") == [("dir", "type"), ("dryRun", "near_key")]


def test_a_missing_argument_is_traced_to_the_text_that_swallowed_it():
    error = refusal(coerce_args, {"dir": LEAKED[0]}, {**FILES, "required": ["dry_run"]})
    assert 'ended up inside the text of "dir"' in error.problems[0].hint


def test_a_warning_shows_nothing_of_a_secret():
    schema, sent = obj(a={"type": "string", "writeOnly": True}), {"a": "\bhunter<|two|>"}
    shown = refusal(coerce_args, sent, schema, refuse=True).feedback() + str(
        coerce_args(sent, schema, refuse=False).warnings
    )
    assert "(not shown)" in shown
    assert not any(part in shown for part in ("hunter", "two", "\\b"))


def test_a_real_type_judges_its_own_format_and_an_alias_counts_as_sent():
    Day = Annotated[date, BeforeValidator(lambda text: "2031-04-03")]

    def tool(day: Day, limit: Annotated[int, Field(alias="top_limit")] = 0, **rest): ...

    assert coerce_args({"day": "today", "limit": 1, "toplimit": 2}, fn=tool, refuse=True)["day"] == date(2031, 4, 3)


def test_a_slip_is_found_among_thousands_of_keys():
    schema = obj(dry_run="boolean", **{f"field_{index}": "integer" for index in range(3000)})
    sent = {**{f"k{index}": 1 for index in range(3000)}, "fry_run": True, "dry_rum": True}
    assert [each.key for each in coerce_args(sent, schema, extra="allow").warnings] == ["fry_run", "dry_rum"]
    assert len(refusal(coerce_args, sent, schema).problems) == 3002


def test_no_recorded_call_that_was_correct_gets_a_warning():
    assert false_alarms(read_jsonl(corpus("recorded_calls.jsonl"))) == {}
