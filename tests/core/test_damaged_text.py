"""Markup and accidental escapes that are refused with no option, and the real files that must pass."""

from datetime import date
from typing import Any

import pytest

from benchmarks.speed_files import files
from tests.support import ROOT, array, obj, problems, refusal
from tool_arg_coerce import Coercer, Toolbox, coerce_args, coerce_value, coerced

NOTE = obj(["body"], body="string", label="string")
MARKUP = [
    'Check.</body>\n<parameter name="label">boat',
    'Check.</body>\n<parameter name="unheard_of">boat',
    'Check.</content>\n<parameter name="label">boat',
    'Check.</x:parameter>\n<x:parameter name="label">boat',
    'Check.</｜DSML｜parameter>\n<｜DSML｜parameter name="label" string="true">boat',
    "Check.\n</parameter>\n<parameter=label>\nboat",
    "Check.</arg_value><arg_key>label</arg_key><arg_value>boat",
    '<body>Hi</body></body>\n<parameter name="label">boat',
    *["Check.</body>\n<label>boat</label>", "Check.</body></invoke>", "<b>Hi</b></parameter>\n</invoke>\n"],
    *["Check.</parameter>\n</invoke>\n</function_calls>", "Check.\n</parameter>\n</function>\n</tool_call>"],
    *[
        '<|"|>Check.<|"|>',
        "<escape>Check.<escape>",
        "a < b</parameter>\n</function>\n</tool_call>",
        '\ud800</body><parameter name="label">',
    ],
]
ESCAPES = [
    *["$\frac{1}{4}$", "a\n\frac{1}{4}", "\beta", "\bWord", "2 \times 3", "\text{kg}", "\nabla f", "\right)"],
    *["x \neq y", "$x \to 0$", "so $\nu$ is", "\ud800 \theta"],
]
REAL = [
    *["Let $f(x) =\ne^x$ be", "so $a = b +\nu_0$ and", "N\bNA\bAM\bME\bE _\bf_\bo", "x</para>\n</function>"],
    *["C:\\a.txt\nb.txt", "C:\\Users\\me\t1024", "C:\\old is full\nok"],
    '<job><parameter name="a">1</parameter><parameter name="label">x</parameter></job>',
    '1</parameter>\n<parameter name="depth">2</parameter>',
    *["  <value>1</value>\n</parameter>", "<p>Bye</p>\n</body>", "<p>Bye</p>\n</body>\n</html>"],
    *["<body>Hi</body>\n<label>x</label>", "<invoke>\n<parameter>1</parameter>\n</invoke>"],
    *["  <correlation/>\n </correlations>\n</invoke>", "  <type/>\n </parameter>\n</function>"],
    *["{{ content }}<|im_end|>\n", 'It writes <|"|> for a quote.', '<|"|>', "<escape>a</escape>"],
    *["echo $HOME\nu=$USER", "df$a\nu <- df$b", "x = $('a');\ne.b = $('b')", "buildscript {\n\text{\n\t}\n}"],
    *["end of a page\n\fthe next", "50%\b\b\b", "all:\n\tnew\ttemp\n", "\\frac{1}{4} \\times \\beta", "C:\\temp\\new"],
]
PADDINGS = pytest.mark.parametrize("padding", ["", "Some words, é. " * 100], ids=["short", "long"])


@PADDINGS
@pytest.mark.parametrize(
    ("text", "code"), [*((each, "markup") for each in MARKUP), *((each, "escape") for each in ESCAPES)]
)
def test_damaged_text_is_refused_unless_that_is_switched_off(text, code, padding):
    is_quoted = text.startswith(('<|"|>', "<escape>"))
    sent = {"body": text.replace("Check.", padding) if is_quoted else padding + text}
    assert problems(coerce_args, sent, NOTE) == problems(coerce_args, sent, NOTE, refuse={"format"}) == [("body", code)]
    assert coerce_args(sent, NOTE, refuse=False) == coerce_args(sent, NOTE, fields={"body": {"refuse": False}}) == sent


@PADDINGS
@pytest.mark.parametrize("text", REAL)
def test_a_fragment_of_a_real_file_passes(text, padding):
    sent = {"body": text if text == '<|"|>' else padding + text}
    assert coerce_args(sent, NOTE) == coerce_args(sent, NOTE, strict=True) == sent


@pytest.mark.parametrize("path", ["c:\temp\new", "C:\new folder\test.txt", "C:\\Program Files\test", "D:\reports"])
def test_a_path_is_refused_if_a_backslash_was_not_doubled(path):
    assert problems(coerce_args, {"body": path}, NOTE) == [("body", "escape")]


@pytest.mark.parametrize("schema", ["string", "integer", array("string"), {"enum": ["a"]}])
def test_a_secret_that_was_swallowed_is_not_shown(schema):
    events, login = [], obj(user=schema, pin={"type": "string", "writeOnly": True})
    sent = {"user": 'ann</user><parameter name="pin">hunter2'}
    assert "hunter2" not in refusal(coerce_args, sent, login, on_call=events.append).feedback()
    assert "hunter2" not in str([tuple(each) for each in (*events[0].coercions, *events[0].problems)])


def test_whole_files_pass():
    own = [each.read_text(encoding="utf-8") for each in (*ROOT.glob("src/**/*.py"), *ROOT.glob("docs/*.md"))]
    write = Coercer(NOTE)
    for text in (*files().values(), *own):
        assert write({"body": text}) == {"body": text}


@pytest.mark.parametrize("text", ["C:\temp\new", "x</parameter></invoke>"])
@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({}, lambda text: text),
        ({}, lambda text: {"a": [{"b": text}]}),
        ({"description": "anything"}, lambda text: [text]),
        ({"type": "object"}, lambda text: {"a": text}),
        ({"type": "object", "additionalProperties": {"type": "string"}}, lambda text: {"a": text}),
        ({"type": "string", "maxLength": 99}, lambda text: text),
        ({"type": ["string", "integer"]}, lambda text: text),
        ({**array("string"), "uniqueItems": True}, lambda text: [text]),
        ({"prefixItems": [{"type": "string"}]}, lambda text: [text]),
        (obj(a="string", next={"$ref": "#/properties/v"}), lambda text: {"next": {"next": {"a": text}}}),
    ],
)
def test_it_is_found_whatever_describes_the_value(schema, place, text):
    check = Coercer(obj(v=schema, n="integer"))
    assert check({"v": place("fine\n")}) == {"v": place("fine\n")}
    for n in (1, "1"):
        assert [code for _, code in problems(check, {"v": place(text), "n": n})] in (["escape"], ["markup"])


def test_it_is_found_on_every_route():
    def note(body: str, day: date | None = None, data: Any = None, *more, **rest):
        return body

    tool, text = coerced(note), "\beta"
    assert [tool("a"), tool("a"), tool(body="a")] == ["a"] * 3
    for attempt in (
        lambda: tool(text),
        lambda: tool(body=text),
        lambda: tool("a", None, [text]),
        lambda: tool("a", None, None, text),
        lambda: tool("a", other=text),
        lambda: coerce_args({"other": text}, {"body": "string"}),
        lambda: coerce_args({"body": text}, fn=note),
        lambda: coerce_args('{"body": "\\beta"}', NOTE),
        lambda: coerce_value(text, str),
    ):
        assert [code for _, code in problems(attempt)] == ["escape"]


def test_a_python_value_is_searched_in_bounded_time():
    loop = []
    loop.append(loop)
    sent = {"a": loop, "b": range(10**15), "n": "1"}
    assert coerce_args(sent, {"a": {}, "b": {}, "n": "integer"})["a"] is loop


def test_it_is_switched_off_for_one_field_behind_a_schema_too():
    def note(body: str, label: str = ""):
        return body

    box = Toolbox()
    box.add(note, schema=NOTE, fields={"body": {"refuse": False}})
    assert box.dispatch({"name": "note", "args": {"body": "\beta"}}).value == "\beta"
    assert box.dispatch({"name": "note", "args": {"body": "", "label": "\beta"}}).refused
