"""`Coerce` under plain pydantic, and `@coerced` under pydantic's own `validate_call`."""

from __future__ import annotations

import functools
import inspect
import json
import pickle
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import (
    VERSION,
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    Strict,
    StrictInt,
    TypeAdapter,
    ValidationError,
    validate_call,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import NotRequired, TypedDict, Unpack

from tests.support import problems, same, to_cents
from tool_arg_coerce import Coerce, Coercer, SchemaError, Toolbox, coerce_args, coerced

Cents = Annotated[int, AfterValidator(lambda amount: amount * 100)]


class Issue(BaseModel):
    labels: Annotated[list[str], Coerce()] = []
    body: Annotated[str, Coerce(rules={"stringify": True})] = ""
    votes: Annotated[int, Coerce(strict=True)] = 0
    rank: int = 0


class Tree(BaseModel):
    size: int = 0
    children: Annotated[list[Tree], Coerce()] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]


def errors(function, *args, **kwargs):
    with pytest.raises(ValidationError) as caught:
        function(*args, **kwargs)
    return [(each["loc"], each["msg"]) for each in caught.value.errors()]


def test_a_model_converts_by_the_rules_and_its_options():
    issue = Issue(labels="bug,ui", body={"a": 1})
    assert (issue.labels, issue.body) == (["bug", "ui"], '{"a": 1}')
    assert Issue.model_validate_json('{"labels": "[\\"a\\"]"}').labels == ["a"]
    assert pickle.loads(pickle.dumps(issue)) == issue


def test_a_refusal_is_pydantics_own_error_with_the_hint():
    (first, second) = errors(Issue, labels=["a", {}], votes="5")
    assert first[0] == ("labels", 1) and first[1].startswith("Expected a string, got an object.")
    assert second == (("votes",), 'Expected an integer, got the string "5". Send 5, without quotes.')


def test_every_value_is_reported():
    events = []
    adapter = TypeAdapter(Annotated[list[int], Coerce(on_call=events.append, name="ids", labels={"model": "m"})])
    assert adapter.validate_python(["1"]) == adapter.validate_python([1]) == [1]
    errors(adapter.validate_python, [True])
    assert [(len(each.coercions), len(each.problems)) for each in events] == [(1, 0), (0, 0), (0, 1)]
    assert (events[0].tool, events[0].labels) == ("ids", {"model": "m"})


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        *((list[str], Field(min_length=1)), (int, Field(gt=0)), (str, Field(max_length=3)), (date, Field())),
        *((Tree, Field(description="A tree.")), (Cat | Dog, Field(discriminator="kind")), (int | None, Field())),
    ],
    ids=str,
)
@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_the_json_schema_stays_as_it_was(kind, extra, mode):
    def schema(*metadata):
        return TypeAdapter(list[Annotated[(kind, *metadata)]]).json_schema(mode=mode)

    assert schema(extra, Coerce()) == schema(extra)
    if not extra.discriminator:
        assert schema(Coerce(), extra) == schema(extra)


def test_models_inside_it_also_recursive_and_tagged_ones():
    assert Tree(children='[{"size": "1", "children": {"size": "2"}}]').children[0].children[0].size == 2
    pets = TypeAdapter(Annotated[Cat | Dog, Field(discriminator="kind"), Coerce()])
    assert pets.validate_python('{"kind": "cat", "lives": "9"}') == Cat(kind="cat", lives=9)
    assert pets.validate_python(Dog(kind="dog")) == Dog(kind="dog")


@pytest.mark.parametrize(
    ("kind", "sent"),
    [(int, "5"), (float, "2.5"), (bool, "true"), (str, 5), (list[int], "[1]"), (dict[str, int], '{"a": 1}')],
)
def test_nothing_loosens_strictness(kind, sent):
    lax = TypeAdapter(Annotated[kind, Coerce()])
    assert lax.validate_python(sent) != sent
    assert errors(lax.validate_python, sent, strict=True)
    marked = (  # Pydantic 2.8 cannot mark a container so.
        Annotated[kind, Strict(), Coerce(strict=False)],
        Annotated[kind, Coerce(), Strict()],
        Annotated[kind, AfterValidator(lambda value: value), Coerce(), Field(strict=True)],
    )
    for adapter in (
        TypeAdapter(Annotated[kind, Coerce()], config=ConfigDict(strict=True)),
        *map(TypeAdapter, marked if VERSION[:4] != "2.8." or isinstance(kind(), int | float | str) else ()),
    ):
        assert "Send " in errors(adapter.validate_python, sent)[0][1]


@pytest.mark.parametrize(
    ("kind", "sent", "meant"),
    [
        *(
            (int | float, "5", 5),
            (bool | int, "true", True),
            (int | list[int], "[1, 2]", [1, 2]),
            (set[int], "1,2", {1, 2}),
        ),
        *((Cat | Dog, '{"kind": "dog"}', Dog(kind="dog")), (date, ["2030-01-02"], date(2030, 1, 2))),
        (Annotated[Cat | Dog, Field(discriminator="kind")], '{"kind": "dog"}', Dog(kind="dog")),
    ],
    ids=str,
)
def test_a_strict_call_of_pydantics_converts_nothing(kind, sent, meant):
    adapter = TypeAdapter(Annotated[kind, Coerce()])
    for validate, given in ((adapter.validate_python, sent), (adapter.validate_json, json.dumps(sent))):
        assert same(validate(given), meant) and errors(validate, given, strict=True)


@pytest.mark.parametrize(
    ("coerced_kind", "other", "sent"),
    [(int, str, "007"), (str, int, 7), (bool, int, 1), (list[str], str, "a,b"), (Tree, str, "{}")],
)
def test_in_a_union_a_member_that_fits_as_sent_wins(coerced_kind, other, sent):
    assert same(TypeAdapter(Annotated[coerced_kind, Coerce()] | other).validate_python(sent), sent)


def test_the_models_own_settings_hold():
    class Slot(BaseModel):
        model_config = ConfigDict(strict=True, str_strip_whitespace=True, hide_input_in_errors=True)
        day: Annotated[date, Coerce()]
        row: Annotated[str, Field(max_length=1), Coerce()]
        seat: Annotated[int, Coerce()] = 0

    assert Slot.model_validate_json('{"day": "2030-01-02", "row": " A "}') == Slot(day=date(2030, 1, 2), row="A")
    assert errors(Slot, day=date(2030, 1, 2), row="A", seat="7") == [(("seat",), "Expected an integer.")]


def test_a_strict_item_or_an_inner_annotation_stays_strict():
    for item in (StrictInt, Annotated[int, Coerce(strict=True)]):
        assert errors(TypeAdapter(Annotated[list[item], Coerce()]).validate_python, ["1"])[0][0] == (0,)


def test_a_validator_inside_it_gets_the_value_as_sent():
    assert TypeAdapter(Annotated[int, BeforeValidator(to_cents), Coerce()]).validate_python("12.00") == 1200
    assert TypeAdapter(Annotated[Cents, Coerce()]).validate_python("5") == 500


def test_a_validator_inside_it_gets_the_earlier_fields_and_the_context():
    def in_minor_units(amount, info):
        return round(float(amount) * info.context[info.data["currency"]]) if isinstance(amount, str) else amount

    class Price(BaseModel):
        currency: str
        amount: Annotated[int, BeforeValidator(in_minor_units), Coerce()]

    assert Price.model_validate({"currency": "usd", "amount": "12.00"}, context={"usd": 100}).amount == 1200


def test_an_error_shows_no_secret():
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(Annotated[dict[str, SecretStr], Coerce()]).validate_python({"key": ["hunter2", "hunter3"]})
    assert "hunter" not in str(caught.value) + str(caught.value.errors())


def test_the_entry_points_take_it_as_options():
    result = coerce_args({"body": [1, 2], "rank": "2"}, Issue)
    assert (result, [each.rule for each in result.coercions]) == (
        {"body": "[1, 2]", "rank": 2},
        ["stringify", "text_to_integer"],
    )
    assert problems(coerce_args, {"votes": "1"}, Issue) == [("votes", "type")]
    assert problems(coerce_args, {"labels": "a"}, Issue, strict=True) == [("labels", "type")]


def test_it_does_not_act_again_while_an_entry_point_builds():
    events = []

    class Note(BaseModel):
        tags: Annotated[str | list[str], Coerce(rules={"prefer_json": True}, on_call=events.append)]

    assert coerce_args({"tags": '["a"]'}, Note) == {"tags": ["a"]}
    assert coerce_args({"tags": '["a"]'}, Note, strict=True) == {"tags": '["a"]'}
    assert events == []


def test_a_wrong_option_shows_at_once():
    with pytest.raises(TypeError, match='did you mean "strict"'):
        Coerce(stict=True)
    with pytest.raises(TypeError, match="framework takes"):
        coerced(framework="mcp")
    assert repr(Coerce(strict=True)) == "Coerce(strict=True)"


def pay(amount: Cents, day: date | None = None, fee: Cents = 5, *tips: Cents, **flags: bool) -> tuple:
    return amount, day, fee, tips, flags


@pytest.mark.parametrize("options", [{}, {"strict": True}, {"framework": False}])
def test_the_signature_is_untouched(options):
    function = coerced(pay, **options)
    assert (inspect.signature(function), function.__annotations__) == (inspect.signature(pay), pay.__annotations__)


def test_a_published_function_is_the_same_to_a_caller_and_to_the_entry_points():
    function = coerced(pay, framework=True)
    assert function("5", "2030-01-02", 5, "1", gift="yes") == (500, date(2030, 1, 2), 500, (100,), {"gift": True})
    assert Coercer(function).schema == Coercer(pay).schema
    box = Toolbox()
    box.add(function)
    assert box.dispatch({"name": "pay", "args": {"amount": "5"}}).value == (500, None, 5, (), {})
    assert coerced(strict=True)(function)(5)[0] == 500


def test_variadic_parameters_are_published_too():
    events = []
    function = validate_call(coerced(pay, framework=True, on_call=events.append))
    assert function("5", None, 5, "1", gift="yes") == (500, None, 500, (100,), {"gift": True})
    assert [len(event.coercions) for event in events] == [3]
    assert errors(function, 5, gift=1.5)[0][0] == ("gift",)


def test_options_reach_into_a_published_parameter():
    @validate_call
    @coerced(framework=True, rename={"length": "size"}, fuzzy_enums=True)
    def plant(tree: Tree, soil: Literal["clay", "sand"]):
        return tree.size, soil

    assert plant(tree={"length": "2"}, soil="CLAY") == (2, "clay")


def test_a_bound_value_is_not_published():
    function = coerced(functools.partial(pay, fee=1), framework=True)
    assert "fee" not in inspect.signature(function).parameters


def test_an_annotation_that_a_framework_could_not_resolve_is_an_error_at_once():
    with pytest.raises(SchemaError, match="Later"):

        @coerced(framework=True)
        def tool(thing: Later): ...  # noqa: F821


def test_a_refused_call_leaves_nothing_that_changes_a_later_one():
    @validate_call
    @coerced(framework=True)
    def switch(count: int = 0, off: Annotated[bool, AfterValidator(lambda on: not on)] = False):
        return off

    errors(switch, count="many", off=False)
    assert (switch(), switch(off=False), switch(off=True)) == (False, True, False)


def test_what_was_built_for_a_refused_call_is_not_taken_for_a_callers_own_number():
    @coerced(framework=True)
    def pay(amount: Cents, count: int = 0):
        return amount

    errors(validate_call(pay), amount=50, count="many")
    assert pay(amount=5000) == 500_000


def test_a_default_of_the_options_is_filled_and_a_default_list_is_not_shared():
    @validate_call
    @coerced(defaults={"limit": 3})
    def log(entry: str, lines: list[Cents] = [], limit: int = 1):  # noqa: B006
        lines.append(entry)
        return lines, limit

    assert [log(entry=7), log(entry="a", limit="1")] == [(["7"], 3), (["a"], 1)]


def test_validate_call_needs_no_option_and_may_be_given_a_hidden_parameter():
    @validate_call
    @coerced(strict={"confirm"})
    def pay(amount: Cents, confirm: bool, user: SkipJsonSchema[str] = "ann"):
        return amount, user

    assert pay("5", True, user="bob") == (500, "bob")
    assert errors(pay, amount=5, confirm="yes")[0][0] == ("confirm",)


def test_unpacked_keywords_are_published_too():
    class Payment(TypedDict):
        amount: Cents
        confirm: NotRequired[bool]

    @coerced(strict={"confirm"})
    def pay(**payment: Unpack[Payment]):
        return payment

    if VERSION.startswith(("2.8.", "2.9.")):
        pytest.skip("validate_call takes no Unpack")
    assert validate_call(pay)(amount="5") == {"amount": 500}
    assert errors(validate_call(pay), amount=5, confirm="yes")[0][0] == ("confirm",)


def test_a_direct_call_is_still_checked_once_a_framework_has_the_function():
    @coerced(framework=True)
    def purge(ids: list[int], confirm: bool, fee: Cents = 5):
        return ids, fee

    errors(validate_call(purge), ids="many", confirm=True)
    assert purge("1,2", True, 5) == ([1, 2], 500)
    assert problems(purge, confirm=True) == [("ids", "missing")]


def test_the_constraints_of_a_default_field_come_before_the_validators():
    def pay(fee: Cents = Field(5, le=10), tip: Annotated[int | None, Coerce()] = Field(None, ge=1)):  # noqa: B008
        return fee, tip

    assert coerced(pay)(fee=5, tip=None) == validate_call(pay)(fee=5, tip=None) == (500, None)


def test_options_that_name_a_bound_parameter_do_no_harm():
    @coerced(defaults={"limit": 2})
    def find(query: str, limit: int = 1):
        return limit

    assert coerce_args({"query": "a"}, fn=functools.partial(find, limit=4)) == {"query": "a"}
    bound = coerced(functools.partial(find.__wrapped__, limit=5000), strict={"limit"})
    assert bound("a") == bound("a", limit=int("5000")) == 5000
