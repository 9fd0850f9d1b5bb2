"""What an inferred rule leaves alone unless it is asked for: in tools that write, and for values with two readings."""

from typing import Annotated, Literal

import pytest
from pydantic import Field
from typing_extensions import TypedDict

from tests.support import array, obj, problems, refusal
from tool_arg_coerce import Toolbox, coerce_args, coerce_value, coerced, parse_tool_calls

JOBS = obj(owner="string", limit="integer", page={"type": "integer", "default": 1}, force="boolean")
DESTRUCTIVE = {"destructiveHint": True}
ASKED = {"rules": {"inferred": True}}


def definition(name, annotations=None):
    return {"name": name, "inputSchema": JOBS, "annotations": annotations}


@pytest.mark.parametrize(
    "tool",
    [
        *map(
            definition, ["update_job", "jobs.delete", "tracker__editTicket", "SET_OWNER", "HTTPPatch", "get_and_clear"]
        ),
        *map(definition, ["mcp__NuGet__set_owner", "get_time__delete_event", "rm", "close_issue", "get_and_set"]),
        definition("sweep", {"readOnlyHint": False}),
        definition("sweep", DESTRUCTIVE),
    ],
)
@pytest.mark.parametrize("null", [None, "null", "None", ""])
def test_a_tool_that_writes_loses_no_null(tool, null):
    assert problems(coerce_args, {"limit": null}, tool) == [("limit", "type")]
    for rules in ({"inferred": True}, {"omit_null": True}):
        assert coerce_args({"limit": null}, tool, rules=rules) == {}


@pytest.mark.parametrize(
    "tool",
    [
        *map(
            definition, ["search", "get_settings", "list_updates", "get_change_log", "create_job", "credit", "dispatch"]
        ),
        *map(definition, ["list_change_requests", "read_patch", "db_describe_replica_set"]),
        definition("preview_delete", {"readOnlyHint": True}),
        JOBS,
    ],
)
def test_another_tool_takes_null_for_not_given(tool):
    assert coerce_args({"limit": None}, tool) == {}


def test_a_known_default_stands_in_for_null_in_a_tool_that_writes_too():
    class Change(TypedDict, total=False):
        title: str
        milestone: int

    @coerced
    def update(change: Change, page: int = 1):
        return page

    assert coerce_args({"page": None}, JOBS, name="update") == {}
    assert update({}, page=None) == 1
    assert problems(update, {"title": "a", "milestone": None}) == [("change.milestone", "type")]
    assert (
        "only if the call is right without it" in refusal(coerce_args, {"limit": None}, JOBS, name="update").feedback()
    )


@pytest.mark.parametrize("default", [["everyone"], ("everyone",), Field(default_factory=lambda: ["everyone"])])
def test_null_does_not_become_a_list_with_items(default):
    def announce(notify: list[str] = default):
        return list(notify)

    assert "[] for none" in refusal(coerced(announce), notify=None).feedback()
    assert coerced(announce, **ASKED)(notify=None) == ["everyone"]


def test_a_destructive_tool_gets_only_what_is_written_out():
    def sweep(owner: str = "", limit: int = 0, page: int = 1, force: Annotated[bool, Field(strict=False)] = False):
        return force

    tool, box = definition("sweep", DESTRUCTIVE), Toolbox()
    box.add(sweep, schema=tool)
    assert coerce_args({"force": "true", "limit": "5"}, tool) == {"force": True, "limit": 5}
    for sent in ({"force": "yes"}, {"owner": 7}, {"arguments": {"force": True}}, {"page": None}):
        refusal(coerce_args, sent, tool)
        assert box.dispatch({"name": "sweep", "args": sent}).refused
        assert coerce_args(sent, tool, **ASKED) == coerce_args(sent, definition("sweep", {"destructiveHint": False}))
    assert coerce_args({"force": "yes"}, tool, rules={"boolean_word": True}) == {"force": True}
    assert parse_tool_calls('sweep(force="yes")', [tool])[0]["args"] == {"force": "yes"}


@pytest.mark.parametrize("text", ["Smith,John", "Austin,TX", "van,Dijk", "Émile,Zola", "O-Neil,Ann", "Smith,J."])
def test_capitalised_words_may_be_one_name(text):
    assert "more than one way" in refusal(coerce_value, text, array("string")).feedback()


def test_an_enum_vouches_for_capitalised_words():
    assert coerce_value("Bug,Docs", list[Literal["Bug", "Docs"]]).value == ["Bug", "Docs"]


@pytest.mark.parametrize("number", [1234567890123456800, -9007199254740992, 10**20])
def test_an_id_that_may_have_been_rounded_is_not_made_text(number):
    assert "original digits" in refusal(coerce_value, number, str).feedback()
    refusal(coerce_value, [number], list[str])
    assert coerce_value(number, str, **ASKED).value == str(number)


@pytest.mark.parametrize("number", [1234567890123456789, 2**53 - 1, 10**30])
def test_an_id_with_digits_that_no_float_gives_is(number):
    assert coerce_value(number, str).value == str(number)


SMALL = Annotated[int, Field(le=10)]


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        *[(each, 500) for each in (SMALL | str, SMALL | str | None, Literal[1, 2] | str, SMALL | list[str])],
        (Annotated[float, Field(le=1)] | str, 500),
        ({"type": ["integer", "string"], "maximum": 10}, 500),
        (list[SMALL] | list[str], [1, 500]),
        ({"anyOf": [obj(n={"type": "integer", "maximum": 10}), obj(n="string")]}, {"n": 500}),
    ],
)
def test_a_number_that_is_out_of_range_does_not_get_in_as_text(annotation, sent):
    assert refusal(coerce_value, sent, annotation).problems[0].code in ("range", "enum")
    assert "'500'" in repr(coerce_value(sent, annotation, **ASKED).value)


def test_nor_does_it_as_the_only_item_of_a_list():
    refusal(coerce_value, [500], SMALL | str)


def test_a_branch_that_was_not_meant_does_not_hold_a_number_back():
    small = obj(["kind"], kind={"const": "a"}, n={"type": "integer", "maximum": 10})
    text = obj(["kind"], kind={"const": "b"}, n="string")
    assert coerce_value({"kind": "b", "n": 500}, {"anyOf": [small, text]}).value == {"kind": "b", "n": "500"}
