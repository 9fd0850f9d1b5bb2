"""Damaged markup and curly quotes never reach a tool as part of a value, and what only resembles them does."""

import itertools
import re

import pytest

from tests.support import obj
from tests.text.samples import M3, WRITERS, call, cut, follow, joined, outcome
from tool_arg_coerce import ParseError, parse_tool_call

TOOLS = {"purge": obj(["dir"], dir="string", dry_run="boolean", title="string")}
TAG_FORMS = [
    *("qwen_xml", "glm", "invoke_xml", "dsml", "kimi_k3", "hunyuan/suffixed", "k2_horizon", "muse", "minicpm"),
    *("dsml/narrow", "dsml/doubled", "dsml/apart", "invoke_xml/spaced"),
]
TAG = re.compile(r"<\|(?:open|close)\|>.*?<\|sep\|>|<[^<>]+>")
ERRORS = ("malformed", "truncated")


def damaged(tag, key):
    """What models write in place of a tag."""
    yield from (tag + tag, f"</{key}>", f"<{key}>", "</>", f"</{key}", tag[:-1] + "\n")
    yield from (tag.replace(old, new, 1) for old, new in ["/\\", ("/", "\\/"), ("/", "/ "), ">=", "> ", ">]", "= "])
    yield from (re.sub("param", "parm", tag), re.sub(r"｜DSML｜", "", tag), tag.replace("<", "[").replace(">", "]"))
    yield from (tag[:index] + tag[index + 1 :] for index, char in enumerate(tag) if char in '<>/="|｜')


def with_one_damaged_tag(text):
    for tag in TAG.finditer(text):
        if re.search("param|arg", tag[0]):
            key = re.findall("dir|dry_run|title", text[: tag.end() + 8])[-1]
            yield text[: tag.start()] + text[tag.end() :].removeprefix("\n")
            yield from (text[: tag.start()] + each + text[tag.end() :] for each in damaged(tag[0], key))


@pytest.mark.parametrize("form", [*TAG_FORMS, "invoke_xml/function"])
@pytest.mark.parametrize("args", [{"dir": "old"}, {"dir": "old", "dry_run": True}, {"dry_run": True, "dir": "old"}])
def test_one_damaged_tag_gives_an_error_or_the_call_that_was_meant(form, args):
    def is_safe(text):
        found = outcome(text, TOOLS)
        return found in ERRORS or found == [call("purge", **args)]

    assert [text for text in with_one_damaged_tag(WRITERS[form]("purge", args)) if not is_safe(text)] == []


@pytest.mark.parametrize(
    "arguments",
    [
        "<parameter=dir>Oban</port>",
        "<parameter=dir>\nold\n</parameter>\n<parameter=dry_run\ntrue\n</parameter>",
        "<parameter=dir>\nold\n<parameter=dry_run\ntrue\n</parameter>",
        "<parameter=dir>\nold\n</dir>\n<dry_run>\ntrue\n</parameter>",
        "<parameter=dir>\nold\n</dir>\n<dry_run>true</dry_run>\n</parameter>",
        "<parameter=dir>\nold\n<dry_run>\ntrue\n</parameter>",
        "<parameter=dir>\nold\n<dry_run>true</dry_run>",
        "<parameter=dir>old</dir></parameter>",
        "<parameter=dir>old</parameter>dry_run=true</parameter>",
        "<parameter=dir>old</parameter>\ntrue\n</parameter>",
        '<parameter=dir>old</parameter><parameter name="dry_run">true</parameter>',
        "<parameter=dir>old </parameter> <parameter=dry_run true</parameter>",
        "<parameter=dir>ol <parameter=dir>old</parameter>",
        "<parameter=dir>old<|im_end|>",
        "<parameter=“dir”>old</parameter>",
        "<parameter=dir>old</parameter></function><dry_run>true</dry_run>",
        "<parameter=dir>old</parameter></function></tool_call><parameter=dry_run>true",
        "<parameter=dir>old</parameter><parameter=dry_run=true></parameter>",
        "<parameter=dir>old</parameter><parameter=dry_run true></parameter>",
        "<parameter=dir>old</parameter></function><parameter=dry_run>true</parameter>",
        "<parameter=dir>old</parameter></function>\n</tool_call>\nand more</parameter>",
    ],
)
def test_a_damaged_call_is_malformed(arguments):
    assert outcome(f"<tool_call>\n<function=purge>\n{arguments}\n</function>\n</tool_call>", TOOLS) == "malformed"


@pytest.mark.parametrize("body", ["old</dir>", "old</dir><dry_run>true</dry_run>"])
def test_an_element_that_runs_past_a_closer_without_its_token_is_malformed(body):
    assert outcome(f'{M3}<invoke name="purge">{M3}<dir>{body}{M3}</dir>{M3}</invoke>', TOOLS) == "malformed"


@pytest.mark.parametrize("value", ['value="old"/>', 'value="old">', 'value = "old">'])
def test_a_value_inside_the_opener_is_malformed(value):
    assert outcome(f'<invoke name="purge"><parameter name="dir" {value}\n</invoke>', TOOLS) == "malformed"


@pytest.mark.parametrize("form", TAG_FORMS)
@pytest.mark.parametrize("tools", [TOOLS, None])
@pytest.mark.parametrize(
    "value",
    [
        *("<p>Hi</p>", "<dir>old</dir>", "<head>\n<title>Tides</title>\n</head>", "</div>\n</div>", "a<br>", "x < y"),
        *("</p>\n</dir>\n</html>", "List<String>", "<parameters>none</parameters>", "Usage: purge <title>", "a</b"),
        "while (i<parameter.size) i++;",
        *("It ends with </parameter>", "a</parameter>b", "Write `</arg_value>` last.", "Use <parameter=x> tags."),
        '<bean>\n  <parameter name="title">Tides</parameter>\n</bean>',
        *(WRITERS[form]("purge", {"dir": "a", "dry_run": True}) for form in TAG_FORMS),
    ],
)
def test_markup_that_is_content_stays(form, tools, value):
    assert outcome(WRITERS[form]("purge", {"dir": value}), tools) == [call("purge", dir=value)]


@pytest.mark.parametrize("value", ["<p>Hi</p>", "x < y", "a<br>", "cat a > b", "/usr/lib"])
def test_the_last_closer_may_still_be_left_out(value):
    assert outcome(f"<function=purge>\n<parameter=dir>\n{value}\n</function>", TOOLS) == [call("purge", dir=value)]


@pytest.mark.parametrize("quotes", ["“”", "‘’", "„“", "«»", "「」", "””", '“"', ("", "”")])
@pytest.mark.parametrize(
    "text",
    [
        *("purge(dir=(old))", "[purge(dir=(old, older))]", "purge((old))", "[purge(dir=[(old)])]", "purge((dir)=1)"),
        *("<|tool_call>call:purge{dir:(old)}<tool_call|>", '{"name": "purge", "arguments": {"dir": (old)}}'),
        "<|tool_call>call:purge{(dir):1}<tool_call|>",
    ],
)
def test_curly_quotes_are_malformed(text, quotes):
    text = re.sub(r"\(([a-z, ]+)\)", rf"{quotes[0]}\1{quotes[1]}", text)
    assert outcome(text, TOOLS) in (ERRORS if '"' in quotes else ["malformed"])
    for tools in (TOOLS, None):
        with pytest.raises(ParseError):
            parse_tool_call(text, tools)


@pytest.mark.parametrize(
    "text",
    [
        *("{“name”: “lookup”, “arguments”: {“term”: “neap”}}", "Action: lookup\nAction Input: “neap”"),
        *('save_note(body="Hi”, path=“a")', '{"name": "save_note", "arguments": {"body": "Hi”, “path”: “a"}}'),
    ],
)
def test_the_feedback_asks_for_straight_quotes(text):
    with pytest.raises(ParseError, match="straight quotes"):
        parse_tool_call(text, {"lookup": obj(term="string"), "save_note": obj(body="string", path="string")})


@pytest.mark.parametrize("word", ["it’s here", "the dogs’", "the “Isle”"])
def test_curly_quotes_inside_a_value_stay(word):
    for text in (f"lookup(term={word})", f'lookup(term="{word}")', f"Action: lookup\nAction Input: {word}"):
        assert outcome(text) == [call("lookup", term=word)]
    assert outcome('lookup(term="“a”, “b”")') == [call("lookup", term="“a”, “b”")]


@pytest.mark.parametrize("form", TAG_FORMS)
def test_half_of_the_last_closer_or_an_escaped_one_is_no_part_of_the_value(form):
    text = WRITERS[form]("purge", {"dir": "old"})
    closer = TAG.search(text, text.index("old"))
    for remains in (closer[0][len(closer[0]) // 2 :], closer[0].replace("<", "&lt;").replace(">", "&gt;")):
        assert outcome(text[: closer.start()] + remains + text[closer.end() :], TOOLS) in ERRORS


@pytest.mark.parametrize("remains", ["]<]min", "]<]minimax[[", "<dir>", "</dir"])
def test_a_damaged_token_before_an_elements_closer_is_malformed(remains):
    assert outcome(f'{M3}<invoke name="purge">{M3}<dir>old{remains}</dir>{M3}</invoke>', TOOLS) == "malformed"


@pytest.mark.parametrize("text", ["<|tool_call_start|>[purge(dir='{}')]", '[purge(dir="{}")]', 'purge(dir=["{}"])'])
@pytest.mark.parametrize(
    "value",
    [
        *(r"C:\new", r"C:\new folder", r"d:\temp\report.txt", r"C:\x64", r"\\host\notes", r".\tests", r"%TEMP%\file"),
        *(r"docs\readme", r"src\test.py", r"type C:\notes.txt", r"\frac{a}{b}", r"2 \times 3", r"\bword\b"),
        "x = 1\nprint(`a\\n`)",
    ],
)
def test_a_backslash_that_was_not_escaped_is_refused(text, value):
    assert outcome(text.format(value), TOOLS) == "malformed"
    with pytest.raises(ParseError, match="two readings"):
        parse_tool_call(f"purge(dir='{value}')", TOOLS)


@pytest.mark.parametrize(
    "value",
    [
        r"C:\new",
        r"\\host\notes",
        r"\frac{a}{b}",
        "a\nb",
        "a\tb",
        "a\r\nb",
        "Plan C:\nwait",
        "A:\nyes",
        "a.txt\nb.txt",
        "\b",
    ],
)
def test_a_model_that_escapes_is_read(value):
    for text in (f"purge(dir={value!r})", f"<|tool_call_start|>[purge(dir={value!r})]"):
        assert outcome(text, TOOLS) == [call("purge", dir=value)]


def test_raw_and_triple_quoted_strings_leave_no_doubt():
    text = 'purge(dir=r"C:\\new", title="""a\nb\\tc""")'
    assert outcome(text, TOOLS) == [call("purge", dir=r"C:\new", title="a\nb\tc")]


@pytest.mark.parametrize("form", ["invoke_xml", "invoke_xml/function", "dsml/narrow", "muse"])
def test_cdata_around_a_value_has_two_readings_unless_the_tag_says_that_it_holds_text(form):
    section = "<![CDATA[old]]>"
    text = WRITERS[form]("purge", {"dir": section})
    assert outcome(text.replace(' string="true"', ""), TOOLS) == "malformed"
    assert outcome(text, TOOLS) == ([call("purge", dir=section)] if "string=" in text else "malformed")
    assert outcome(WRITERS[form]("purge", {"dir": f"<a>{section}</a>"}), TOOLS) == [
        call("purge", dir=f"<a>{section}</a>")
    ]


def test_one_call_may_mix_the_spellings_of_dsml():
    first, *others = WRITERS["dsml"]("purge", {"dir": "old", "dry_run": True}).split("｜DSML｜")
    spellings = itertools.cycle(["|DSML|", "｜｜DSML｜｜", "｜DSML｜ ", " | DSML | ", "|dsml|"])
    text = first + "".join(next(spellings) + each for each in others)
    assert outcome(text, TOOLS) == [call("purge", dir="old", dry_run=True)]


@pytest.mark.parametrize("prefix", ["｜DSML｜", "|DSML|", "｜｜DSML｜｜", " | DSML | "])
@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('<@parameter name="dir" string="true">old</@parameter>', "malformed"),
        ('<@tool name="purge">\n<@arg name="dir">old</@arg>\n</@tool>', "malformed"),
        ('<@invoke name="purge">\n<@invoke name="dir" string="old" />\n</@invoke>', "malformed"),
        ('<@invoke name="purge">{"dir": "old"}<@parameter name="dry_run">true</@parameter></@invoke>', "malformed"),
        *(("<@tool_calls>\n<@invoke na", "truncated"), ("<@tool_ca", "truncated")),
    ],
)
def test_dsml_that_cannot_be_read_is_never_an_answer(prefix, text, code):
    for lead_in in ("", "One moment.", "One moment. ", "One moment.\n"):
        written = lead_in + text.replace("@", prefix)
        assert outcome(written, TOOLS) == code
        assert joined(follow(cut(written, 1), TOOLS)[0], "text") == lead_in.strip()


@pytest.mark.parametrize(
    "text",
    [
        *("A call opens with <|DSML|invoke> and a name.", "Each <｜｜DSML｜｜parameter> holds one value."),
        *("| Format | DSML | JSON |\n|---|---|---|\n| Depth < | 3 | 9 |", "If a < |b| then stop."),
    ],
)
def test_dsml_may_only_be_spoken_of(text):
    assert outcome(text, TOOLS) == []
    assert joined(follow(cut(text, 1), TOOLS)[0], "text") == text
