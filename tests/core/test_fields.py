"""Options for one place: by a path in `fields`, or by an annotation."""

import json
import pickle
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, WithJsonSchema

from tests.core.strategies import CASES, OPTIONS, TYPED_CASES
from tests.core.test_properties import outcome
from tests.support import array, obj, problems, refusal, replay
from tool_arg_coerce import (
    Coerce,
    Coercer,
    CoercionResult,
    SchemaError,
    Toolbox,
    coerce_args,
    coerce_value,
    coerced,
    parse_tool_calls,
)

ROW = obj(amount="integer", count="integer", note="string")
LEDGER = obj(rows=array(ROW), limit="integer")
STRICT = {"strict": True}
STRINGIFY = {"rules": {"stringify": True}}


class Row(BaseModel):
    amount: int = Field(0, alias="amountDue")
    count: int = 0


def test_a_field_is_strict_and_the_rest_is_not():
    coercer = Coercer(LEDGER, fields={"rows[].amount": STRICT})
    for each in (coercer, pickle.loads(pickle.dumps(coercer))):
        assert each({"rows": '[{"amount": 5, "count": "1"}]', "limit": "2"}) == {
            "rows": [{"amount": 5, "count": 1}],
            "limit": 2,
        }
        for sent in (
            {"rows": [{"amount": "5"}]},
            '{"rows": {"amount": "5"}}',
            {"rows": [{"amount": None, "count": 1}]},
        ):
            assert refusal(each, sent).problems[0].key.startswith("rows")


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (LEDGER, {"rows": [{"amount": "5"}]}),
        (obj(m=array(array("integer"))), {"m": [["5"]]}),
        (obj(**{"page.size": obj(**{'a"b': "integer"})}), {"page.size": {'a"b': "5"}}),
        (obj(m={"additionalProperties": {"type": "integer"}}), {"m": {"x": "5"}}),
        (obj(u={"anyOf": [ROW, array(ROW), {"type": "null"}]}), {"u": {"count": "5"}}),
        (obj(u={"anyOf": [ROW, array(ROW)]}), {"u": [{"count": "5"}]}),
        ({"if": {"required": ["a"]}, "then": obj(a="integer"), "type": "object"}, {"a": "5"}),
    ],
)
def test_a_path_is_spelled_as_in_rates(schema, sent):
    (path,) = CoercionResult.rates([coerce_args(sent, schema)])
    assert len(problems(coerce_args, sent, schema, fields={path: STRICT})) == 1


def test_brackets_stand_for_every_entry_of_a_map_and_the_items_of_one_value():
    counts = obj(m={"additionalProperties": {"type": "integer"}})
    assert problems(coerce_args, {"m": {"x": "1", "y": "2"}}, counts, fields={"m[]": STRICT}) == [
        ("m.x", "type"),
        ("m.y", "type"),
    ]
    assert problems(coerce_args, {"m": {"x": "1", "y": "2"}}, counts, fields={"m.y": STRICT}) == [("m.y", "type")]
    assert problems(coerce_value, [{"amount": "1"}], array(ROW), fields={"[].amount": STRICT}) == [
        ("[0].amount", "type")
    ]


@pytest.mark.parametrize(
    ("options", "sent", "meant"),
    [
        (STRINGIFY, {"note": 1.5}, {"note": "1.5"}),
        ({"rename": True}, {"NOTE": "a"}, {"note": "a"}),
        ({"rename": {"memo": "note"}}, {"memo": "a"}, {"note": "a"}),
        ({"defaults": {"count": 1}}, {}, {"count": 1}),
        ({"defaults": True}, {}, {"mode": "safe"}),
        ({"extra": "drop"}, {"count": 1, "x": 1}, {"count": 1}),
        ({"fuzzy_enums": True}, {"mode": "SAFE"}, {"mode": "safe"}),
        ({"validate": False}, {"mode": "other"}, {"mode": "other"}),
        ({"extra": "allow"}, {"x": 1}, {"x": 1}),
        ({"refuse": True}, {"note": "a</parameter>"}, None),
        ({"strict": {"count"}}, {"count": "1"}, None),
        ({"rules": {"inferred": False}}, {"note": 1}, None),
        ({"fields": {"count": STRICT}}, {"count": "1"}, None),
    ],
)
@pytest.mark.parametrize("wrap", [lambda ref: ref, lambda ref: {"oneOf": [ref, obj(["other"], other="null")]}])
def test_each_option_holds_on_its_own_path_to_a_shared_schema(options, sent, meant, wrap):
    row = {**ROW, "properties": {**ROW["properties"], "mode": {"enum": ["safe"], "default": "safe"}}}
    ref = wrap({"$ref": "#/$defs/row"})
    schema = {**obj(a=ref, b=ref), "$defs": {"row": row}}

    def value_at(key, **options):
        try:
            return coerce_args({key: sent}, schema, **options)[key]
        except ValueError as error:
            assert error.problems
            return None

    assert value_at("a", fields={"a": options}) == meant != value_at("b")
    assert value_at("b", fields={"a": options}) == value_at("b")


def test_the_nearest_option_wins_but_nothing_loosens():
    sent = {"rows": [{"note": 1.5}]}
    refusal(coerce_args, sent, LEDGER, **STRINGIFY, fields={"rows": {"rules": {"stringify": False}}})
    assert coerce_args(sent, LEDGER, fields={"rows[].note": STRINGIFY, "rows": {"rules": {"stringify": False}}})
    for outer in (STRICT, {"strict": {"rows"}}):
        refusal(coerce_args, sent, LEDGER, **outer, fields={"rows[].note": {"strict": False, **STRINGIFY}})
    refusal(coerce_args, {"rows": [{"note": "\beta"}]}, LEDGER, refuse=True, fields={"rows": {"refuse": False}})


def test_a_path_into_a_recursive_schema_names_one_level():
    tree = obj(n="integer", next={"$ref": "#"})
    sent = {"n": "1", "next": {"n": "2", "next": {"n": "3"}}}
    assert problems(coerce_args, sent, tree, fields={"next.n": STRICT}) == [("next.n", "type")]
    assert problems(coerce_args, {"next": {"x": 1}, "x": 1}, tree, fields={"next": {"extra": "drop"}}) == [
        ("x", "unknown_key")
    ]


def test_fields_add_up_and_an_edit_is_noticed():
    def pay(row: Row, memo: str = ""):
        return memo

    tool = coerced(
        coerced(pay, fields={"row.amount": STRICT}), fields={"row.amount": {"strict": False}, "memo": STRINGIFY}
    )
    assert tool({"count": "1"}, 1.5) == "1.5"
    assert problems(tool, {"amountDue": "1"}) == [("row.amountDue", "type")]
    refusal(coerce_args, {"row": {"amountDue": "1"}}, fn=tool)
    fields = {"limit": {"strict": False}}
    assert coerce_args({"limit": "1"}, LEDGER, fields=fields) == {"limit": 1}
    fields["limit"]["strict"] = True
    refusal(coerce_args, {"limit": "1"}, LEDGER, fields=fields)


def test_a_default_for_a_nested_model_is_built_like_the_rest():
    def pay(row: Row, page: int = 1): ...

    result = coerce_args({"row": {}}, fn=pay, defaults=True, fields={"row": {"defaults": {"count": 2}}})
    assert result == {"row": Row(count=2), "page": 1}
    assert coerce_args({"row": {}}, fn=pay, fields={"row": {"defaults": {"amountDue": 2}}})["row"].amount == 2


@pytest.mark.parametrize("rename", [{"rows[].sum": "amount"}, {"rows[].sum": "rows[].amount"}])
@pytest.mark.parametrize("strict", [False, True])
def test_a_dotted_rename_works_at_its_path_alone(rename, strict):
    schema, sent = obj(rows=array(ROW), other=ROW), {"rows": [{"sum": 1}], "other": {"sum": 2}}
    result = coerce_args(sent, schema, rename=rename, strict=strict, extra="allow")
    assert result == replay(sent, result.coercions) == {"rows": [{"amount": 1}], "other": {"sum": 2}}


def test_a_key_with_a_dot_is_still_renamed_as_it_stands():
    assert coerce_args({"page.size": 1}, LEDGER, rename={"page.size": "limit"}, extra="forbid") == {"limit": 1}
    assert coerce_args({"a": 1}, LEDGER, rename={"a": "undeclared"}) == {"undeclared": 1}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"fields": {"rows[].amont": STRICT}},
            ValueError,
            r'Unknown field "rows\[\].amont"; did you mean "rows\[\].amount"',
        ),
        ({"fields": {"rows.amount": STRICT}}, ValueError, r'did you mean "rows\[\].amount"'),
        ({"fields": {"limit[]": STRICT}}, ValueError, "Unknown field"),
        ({"fields": {"rows[]": {"strict": {"amont"}}}}, ValueError, "Unknown strict parameter"),
        *[
            ({"fields": {each: STRICT}}, ValueError, "takes paths such as")
            for each in ("rows[0].amount", "", "rows.", 1)
        ],
        ({"fields": {"limit": True}}, TypeError, "paths to options"),
        ({"fields": {"limit": {"strcit": True}}}, TypeError, 'did you mean "strict"'),
        ({"fields": {"limit": {"on_call": print}}}, TypeError, "for a whole call"),
        ({"rename": {"top": "limt"}, "extra": "forbid"}, ValueError, 'did you mean "limit"'),
        ({"rename": {"rows[].sum": "amont"}, "extra": "drop"}, ValueError, 'did you mean "amount"'),
        ({"rename": {"sum": "rows[].amount"}}, ValueError, "cannot move"),
    ],
)
def test_a_wrong_path_is_an_error_at_once(options, error, message):
    with pytest.raises(error, match=message):
        Coercer(LEDGER, **options)
    with pytest.raises(error, match=message):
        Toolbox().add(lambda **rest: None, name="post", schema=LEDGER, **options)


def test_a_function_cannot_take_a_key_that_it_lacks():
    with pytest.raises(ValueError, match='did you mean "query"'):
        coerced(lambda query: None, rename={"q": "qeury"})


def answer(box, name, arguments):
    return box.dispatch({"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}})


def test_fields_for_all_tools_reach_those_that_have_them():
    tools = [{"name": "post", "parameters": LEDGER}, {"name": "ping", "parameters": obj(n="integer")}]
    fields = {"rows[].amount": STRICT}
    call = '<tool_call>{"name": "%s", "arguments": {"n": "1", "rows": [{"amount": "1"}]}}</tool_call>'
    assert parse_tool_calls(call % "ping", tools, fields=fields)[0]["args"]["n"] == 1
    assert parse_tool_calls(call % "post", tools, fields=fields)[0]["args"]["rows"] == [{"amount": "1"}]
    with pytest.raises(ValueError, match="Unknown field"):
        parse_tool_calls("", tools, fields={"rows[].amont": STRICT})


def test_beside_a_schema_a_field_is_named_as_the_schema_spells_it():
    def post(row: Row): ...

    box, schema = Toolbox(), obj(row=obj(amountDue="integer", count="integer"))
    with pytest.raises(SchemaError, match=r"row\.amount\. Name that field as the schema does"):
        box.add(post, schema=schema, fields={"row.amount": STRICT})
    box.add(post, schema=schema, fields={"row.amountDue": STRICT})
    assert answer(box, "post", '{"row": {"count": "1"}}').ok
    assert answer(box, "post", '{"row": {"amountDue": "1"}}').error.problems[0].key == "row.amountDue"


def test_an_annotation_holds_for_its_value_and_all_inside_it():
    class Issue(BaseModel):
        body: Annotated[str, Coerce(**STRINGIFY)] = ""
        title: str = ""
        rows: list[Annotated[Row, Coerce(strict={"amount"})]] = []
        safe: Annotated[str, Coerce(refuse=True), WithJsonSchema({"type": "string"})] | None = None
        parent: Annotated["Issue | None", Coerce(extra="forbid")] = None

    events = []

    @coerced(on_call=events.append)
    def file(issue: Issue, row: Annotated[Row, Coerce(**STRICT)] | None = None, n: Annotated[int, Coerce()] = 0):
        return issue, n

    assert file({"body": 1.5, "rows": [{"count": "1"}]}, n="2") == (Issue(body="1.5", rows=[Row(count=1)]), 2)
    assert [each.rule for each in events[0].coercions] == ["stringify", "text_to_integer", "text_to_integer"]
    sent = {"title": 1.5, "rows": [{"amountDue": "1"}], "parent": {"parent": {"x": 1}}, "safe": "\beta"}
    assert problems(file, sent, {"count": "1"}) == [
        ("issue.title", "type"),
        ("issue.rows[0].amountDue", "type"),
        ("issue.parent.parent.x", "unknown_key"),
        ("row.count", "type"),
        ("issue.safe", "escape"),
    ]
    assert "x-tool" not in repr(Coercer(file).schema)


def test_a_path_wins_over_an_annotation_and_that_over_the_call():
    def note(text: Annotated[str, Coerce(**STRINGIFY)]): ...

    off = {"rules": {"stringify": False}}
    assert coerce_args({"text": 1.5}, fn=note, **off) == {"text": "1.5"}
    refusal(coerce_args, {"text": 1.5}, fn=note, fields={"text": off})
    refusal(coerce_args, {"text": 1.5}, fn=note, strict=True)
    with pytest.raises(ValueError, match="Unknown field"):
        coerce_value({}, Annotated[Row, Coerce(fields={"amont": STRICT})])


@given(CASES | TYPED_CASES, OPTIONS, st.sampled_from([{}, {"refuse": True}]))
def test_options_for_the_only_field_are_options_for_the_call(case, options, more):
    schema, value = case
    options = {**options, **more}
    tool, sent = {"name": "tool", "parameters": obj(["a"], a=schema)}, {"a": value}
    whole, narrow = outcome(coerce_args, sent, tool, **options), outcome(coerce_args, sent, tool, fields={"a": options})
    assert json.dumps(whole) == json.dumps(narrow)
    assert whole is None or whole.coercions == narrow.coercions


def test_a_default_that_only_the_function_knows_does_not_replace_an_answer():
    class Share(BaseModel):
        id: int
        notify: list[str] = Field(default_factory=lambda: ["@team"])

    def share(to: Share, access: str = "write", top: int = 0):
        return to.notify, access, top

    box = Toolbox()
    box.add(share, schema=obj(to=obj(id="integer", notify=array("string")), access={"enum": ["read"]}, top="integer"))
    sent = '{"to": {"id": 1, "notify": ""}, "access": "None"}'
    assert [each.key for each in answer(box, "share", sent).error.problems] == ["to.notify", "access"]
    assert answer(box, "share", '{"to": {"id": 1, "notify": null}}').error.problems[0].key == "to.notify"
    assert answer(box, "share", '{"to": {"id": 1}, "top": "None"}').value == (["@team"], "write", 0)


@pytest.mark.parametrize("rename", [{"lines[].sum": "amont"}, {"line[].sum": "amount"}])
def test_a_rename_that_a_nested_model_would_never_see_is_an_error(rename):
    class Line(BaseModel):
        amount: int = 0

    with pytest.raises(ValueError, match="did you mean"):
        Coercer({"lines": list[Line]}, rename=rename)
