"""The rule `omit_blank`, which takes `""` for an optional string to mean that it was not given."""

import json
from typing import Annotated

import pytest
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from tests.support import array, obj, replay
from tool_arg_coerce import ABSENT, Coerce, Toolbox, coerce_args, coerced
from tool_arg_coerce._cli.flags import coercion_options, parse_flags

ON = {"rules": {"omit_blank": True}}
SEARCH = obj(["q"], q="string", cursor="string", owner="string")
BLANK = {"q": "", "cursor": "", "owner": ""}


@pytest.mark.parametrize(
    "schema",
    [
        "string",
        {"type": ["string", "null"]},
        {"type": ["string", "null"], "minLength": 1},
        {"type": "string", "default": "date"},
        {"type": "string", "not": {"const": "x"}},
        {"enum": ["asc", "desc"]},
        {"anyOf": [{"type": "string"}, array("string")]},
    ],
)
def test_a_blank_optional_string_is_dropped(schema):
    sent = {"id": 1, "a": ""}
    for form in (sent, json.dumps(sent)):
        result = coerce_args(form, obj(id="integer", a=schema), name="update", **ON)
        assert result == replay(sent, result.coercions) == {"id": 1}
        assert [(each.key, each.rule, each.coerced) for each in result.coercions] == [("a", "omit_blank", ABSENT)]


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (obj(["a"], a="string"), {"a": ""}),
        (obj(a="string"), {"a": " "}),
        (obj(a={"enum": ["", "asc"]}), {"a": ""}),
        (obj(a={"const": ""}), {"a": ""}),
        (obj(a={}), {"a": ""}),
        (obj(a={"type": ["string", "array"], "default": ["everyone"]}), {"a": ""}),
        (obj(a=array("string")), {"a": [""]}),
        (obj(a={"type": "object", "additionalProperties": {"type": "string"}}), {"a": {"key": "", "other": "x"}}),
        (obj(where=obj(owner="string")), {"where": {"owner": ""}}),
        ({**obj(a="string", b="string"), "dependentRequired": {"b": ["a"]}}, {"a": "", "b": "x"}),
    ],
)
def test_a_blank_that_may_be_an_answer_is_kept(schema, sent):
    result = coerce_args(sent, schema, **ON)
    assert (result, result.coercions) == (sent, [])


@pytest.mark.parametrize("options", [{}, {"rules": {"inferred": True}}, {"strict": True, **ON}])
def test_it_is_off_unless_named_and_in_strict_mode(options):
    assert coerce_args(BLANK, SEARCH, **options) == BLANK


def test_it_can_be_switched_for_one_field():
    assert coerce_args(BLANK, SEARCH, fields={"cursor": ON}) == {"q": "", "owner": ""}
    assert coerce_args(BLANK, SEARCH, strict={"owner"}, **ON) == {"q": "", "owner": ""}
    off = {"rules": {"omit_blank": False}}
    assert coerce_args(BLANK, SEARCH, fields={"owner": off}, **ON) == {"q": "", "owner": ""}
    rows = coerce_args({"rows": [BLANK]}, obj(rows=array(SEARCH)), fields={"rows[].cursor": ON})
    assert rows == {"rows": [{"q": "", "owner": ""}]}


def test_it_can_be_switched_on_from_the_command_line():
    options = coercion_options(parse_flags(["proxy", "--enable", "omit_blank", "--", "server"]))
    assert coerce_args(BLANK, SEARCH, **options) == {"q": ""}


def test_of_two_alternatives_a_blank_one_goes_unless_it_is_the_only_one():
    schema = {**obj(id="string", name="string"), "oneOf": [{"required": ["id"]}, {"required": ["name"]}]}
    assert coerce_args({"id": "", "name": "Ann"}, schema, **ON) == {"name": "Ann"}
    assert coerce_args({"id": ""}, schema, **ON) == {"id": ""}


def test_the_option_defaults_fills_what_was_dropped():
    assert coerce_args(BLANK, SEARCH, defaults={"owner": "me"}, **ON) == {"q": "", "owner": "me"}
    assert coerce_args({"q": "", "owner": ""}, SEARCH, defaults={"owner": ""}, **ON).coercions == []


def test_a_function_gets_its_defaults():
    class Where(BaseModel):
        state: str
        owner: str | None = None

    def search(q: str, cursor: str | None = None, sort: str = "date", where: Where | None = None):
        return q, cursor, sort, where

    sent = {"q": "", "cursor": "", "sort": "", "where": {"state": "", "owner": ""}}
    meant = ("", None, "date", Where(state=""))
    box = Toolbox(**ON)
    box.add(search)
    assert coerced(search, **ON)(**sent) == coerced(search, **ON)(*sent.values()) == meant
    assert coerced(search, **ON)("", "", "") == ("", None, "date", None)
    assert box.dispatch({"name": "search", "args": sent}).value == meant


def test_an_annotation_switches_it_on():
    @coerced
    def search(cursor: Annotated[str | None, Coerce(**ON)] = None, title: str | None = None):
        return cursor, title

    assert search(cursor="", title="") == search("", "") == (None, "")


def test_a_required_field_with_aliases_keeps_its_blank():
    class Swap(BaseModel):
        new: str = Field(validation_alias=AliasChoices("new", "replacement"))
        note: str = Field("none", validation_alias=AliasChoices("note", "why"))

    assert coerce_args({"swap": {"replacement": "", "why": ""}}, {"swap": Swap}, **ON) == {"swap": Swap(new="")}


def test_a_validator_is_not_shown_the_blank():
    @coerced(**ON)
    def search(initial: Annotated[str, BeforeValidator(lambda text: text[0])] = "a"):
        return initial

    assert (search(initial=""), search(initial="bo")) == ("a", "b")
