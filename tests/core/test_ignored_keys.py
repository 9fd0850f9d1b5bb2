"""A key that a nested model would ignore is refused, unless the user's code reads it or an option allows it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    RootModel,
    Tag,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from tests.support import problems, refusal
from tool_arg_coerce import ABSENT, coerce_args, coerce_value, coerced


class Filter(BaseModel):
    older_than_days: int = 0


@dataclass
class PlainFilter:
    older_than_days: int = 0


class Tree(Filter):
    children: list["Tree"] = []


class Named(BaseModel):
    name: str


class Entries(TypedDict, total=False):
    older_than_days: int


class Holder(BaseModel):
    entries: Entries


def tool_of(annotation, **options):
    def purge(filter):
        return filter

    purge.__annotations__ = {"filter": annotation}
    return coerced(purge, **options)


@pytest.mark.parametrize("options", [{}, {"strict": True}, {"validate": False}])
@pytest.mark.parametrize("annotation", [Filter, PlainFilter, Filter | None, Named | Filter, Tree, RootModel[Filter]])
def test_any_key_is_refused_and_if_allowed_a_far_one_is_recorded(annotation, options):
    assert ("filter.why", "unknown_key") in problems(tool_of(annotation, **options), {"older_than_days": 9, "why": ""})
    events = []
    purge = tool_of(annotation, on_call=events.append, extra="allow", **options)
    error = refusal(purge, {"olderThanDays": 90})
    assert ("filter.olderThanDays", "unknown_key") in [(each.key, each.code) for each in error.problems]
    assert 'Did you mean "older_than_days"?' in error.feedback()
    assert purge({"older_than_days": 90, "why": "tidy"}) == purge({"older_than_days": 90})
    assert [[tuple(each[:4]) for each in event.coercions] for event in events[1:]] == [
        [(("filter", "why"), "extra", "tidy", ABSENT)],
        [],
    ]


@pytest.mark.parametrize(
    ("annotation", "sent", "key"),
    [
        (Tree, {"children": [{"children": [{"older_than": 1}]}]}, "filter.children[0].children[0].older_than"),
        (dict[str, Filter], {"a": {"older_than_day": 1}}, "filter.a.older_than_day"),
        (Holder, {"entries": {"olderThanDays": 1}}, "filter.entries.olderThanDays"),
        (Filter, {"arguments": {"older_than_days": 1}}, "filter.arguments"),
        (Filter, {"where": {"older_than_days": 1}}, "filter.where"),
        (Filter, {"x</arg_key>": 1}, "filter.x</arg_key>"),
        (Filter, {"type": "object", "properties": {"older_than_days": {"type": "integer"}}}, "filter.properties"),
        (Tree, {"children[1].older_than_days": 1}, 'filter["children[1].older_than_days"]'),
    ],
)
def test_what_was_meant_for_a_model_is_not_lost_at_any_depth(annotation, sent, key):
    assert problems(tool_of(annotation, extra="allow"), sent) == [(key, "unknown_key")]
    assert (key, "unknown_key") in problems(tool_of(annotation), sent)


def test_strict_mode_does_not_drop_the_last_key_even_if_others_are_allowed():
    assert tool_of(Filter, extra="allow")({"status": "old"}) == Filter()
    assert problems(tool_of(Filter, strict=True, extra="allow"), {"status": "old"}) == [
        ("filter.status", "unknown_key")
    ]
    events = []
    renaming = tool_of(Filter, strict=True, extra="allow", rename={"age": "older_than_days"}, on_call=events.append)
    assert renaming({"age": 9, "status": "old"}) == Filter(older_than_days=9)
    assert [each.rule for each in events[0].coercions] == ["rename", "extra"]


def test_the_rules_get_their_turn_first():
    meant = Filter(older_than_days=9)
    assert tool_of(Filter, rename=True)({"olderThanDays": 9}) == meant
    assert tool_of(Filter, extra="drop")({"olderThanDays": 9}) == Filter()
    assert tool_of(Filter)({"filter": {"older_than_days": 9}}) == meant
    assert coerce_value({"type": "object", "properties": {"older_than_days": 9}}, Filter).value == meant
    assert tool_of(Holder)({"entries.older_than_days": 9}) == Holder(entries={"older_than_days": 9})
    assert problems(coerce_value, {"olderThanDays": 9}, Filter) == [("olderThanDays", "unknown_key")]


def test_aliases_are_read_and_a_python_name_that_is_not_is_refused():
    class Aliased(BaseModel):
        age: int = Field(0, alias="olderThan")
        size: int = Field(0, validation_alias=AliasChoices("size", "bytes", AliasPath("limits", "size")))

    sent = {"olderThan": 1, "limits": {"size": 2}}
    assert coerce_value(sent, Aliased) == (Aliased.model_validate(sent), [])
    assert coerce_value({"bytes": 2}, Aliased).value.size == 2
    assert refusal(coerce_value, {"age": 1}, Aliased).problems[0].hint == 'Did you mean "olderThan"?'


def test_a_key_that_the_users_code_may_read_is_left_to_it():
    class Open(Filter):
        model_config = ConfigDict(extra="allow")

    class Migrated(Filter):
        @model_validator(mode="before")
        @classmethod
        def migrate(cls, sent):
            return {"older_than_days": sent["olderThanDays"]}

    class Constructed(Filter):
        def __init__(self, **sent):
            super().__init__(older_than_days=sent["olderThanDays"])

    sent = {"olderThanDays": 9}
    for annotation in (Open, Migrated, Constructed, RootModel[dict]):
        assert coerce_value(sent, annotation) == (annotation.model_validate(sent), [])
    assert coerce_value(sent, Entries) == (sent, [])
    assert coerce_args(sent, Filter, extra="allow") == coerce_args(sent, Migrated) == sent
    either = Annotated[Filter, Tag("age")] | Annotated[Named, Tag("name")]
    assert coerce_value({"by": "age"}, Annotated[either, Discriminator(lambda sent: sent["by"])]) == (Filter(), [])


def test_a_key_of_another_member_of_a_tagged_union_is_refused():
    class Cat(BaseModel):
        kind: Literal["cat"]

    class Dog(BaseModel):
        kind: Literal["dog"]
        barks: bool = False

    pet = Annotated[Cat | Dog, Field(discriminator="kind")]
    assert problems(coerce_value, {"kind": "cat", "barks": True}, pet) == [("barks", "unknown_key")]
    assert problems(coerce_value, {"kind": "dog", "bark": True}, pet) == [("bark", "unknown_key")]


def test_a_key_that_a_validator_hands_on_untouched_is_refused():
    class Logged(Filter):
        @model_validator(mode="before")
        @classmethod
        def log(cls, sent):
            return sent

    assert problems(tool_of(Logged), {"olderThanDays": 9}) == [("filter.olderThanDays", "unknown_key")]
    assert problems(tool_of(Logged), {"older_than_days": 9, "why": "tidy"}) == [("filter.why", "unknown_key")]
    assert problems(coerce_args, {"age": 9}, Logged) == [("age", "unknown_key")]


def migrating(migrate, **config):
    class Migrated(Filter):
        model_config = ConfigDict(**config)

        @model_validator(mode="before")
        @classmethod
        def from_age(cls, sent):
            return migrate(sent) if "age" in sent else sent

    return Migrated


MIGRATIONS = {
    "moves": lambda sent: {"older_than_days": sent.pop("age"), **sent},
    "copies": lambda sent: {**sent, "older_than_days": sent["age"]},
    "picks": lambda sent: {"older_than_days": sent["age"]},
}


@pytest.mark.parametrize("options", [{"extra": "allow"}, {"extra": "drop"}, {"extra": "drop", "strict": True}])
@pytest.mark.parametrize("migrate", MIGRATIONS.values(), ids=MIGRATIONS)
def test_only_a_key_that_no_validator_reads_is_dropped(migrate, options):
    result = coerce_value([{"age": 90, "why": "tidy"}, {"age": 7}], list[migrating(migrate)], **options)
    assert [each.older_than_days for each in result.value] == [90, 7]
    assert [(each.key, each.rule) for each in result.coercions] == [("[0].why", "extra")]


@pytest.mark.parametrize("migrate", MIGRATIONS.values(), ids=MIGRATIONS)
def test_only_a_key_that_no_validator_reads_is_refused(migrate):
    rows = list[migrating(migrate)]
    assert coerce_value([{"age": 90}], rows).value[0].older_than_days == 90
    assert problems(coerce_value, [{"age": 90, "why": "tidy"}, {"age": 7}], rows) == [("[0].why", "unknown_key")]


@pytest.mark.parametrize("extra", ["allow", "forbid"])
def test_the_option_drops_unread_keys_whatever_the_model_would_do_with_them(extra):
    model = migrating(MIGRATIONS["moves"], extra=extra)
    assert tool_of(model, extra="drop")({"age": 90, "why": "tidy"}) == model(older_than_days=90)
    assert coerce_args({"age": 90, "why": "tidy"}, model, extra="drop") == {"age": 90}


def test_dropping_a_key_does_not_get_round_a_validator_that_refuses_it():
    model = migrating(lambda sent: {"older_than_days": int(sent["age"])})
    assert problems(tool_of(model, extra="drop"), {"age": "old"}) == [("filter", "invalid")]


def test_a_key_is_kept_where_a_plain_validator_hides_whether_it_was_read():
    class Hidden(migrating(MIGRATIONS["copies"])):
        older_than_days: Annotated[int, PlainValidator(int)] = 0

    assert tool_of(Hidden, extra="drop")({"age": 90, "older_than_days": 1}).older_than_days == 90


class Checked(TypedDict, total=False):
    older_than_days: Annotated[int, AfterValidator(abs)]


@pytest.mark.parametrize("annotation", [list[Checked], tuple[Entries, ...]])
def test_a_typed_dict_that_cannot_keep_a_key_is_treated_as_a_model(annotation):
    assert problems(tool_of(annotation), [{"olderThanDays": 9}]) == [("filter[0].olderThanDays", "unknown_key")]
    assert problems(coerce_value, [{"why": "tidy"}], annotation) == [("[0].why", "unknown_key")]


class Order(BaseModel):
    item: str
    is_paid: SkipJsonSchema[bool] = False


class OpenOrder(Order):
    model_config = ConfigDict(extra="allow")


class AliasedOrder(BaseModel):
    item: str
    paid: SkipJsonSchema[bool] = Field(False, validation_alias=AliasChoices("paid", "is_paid"))


class NestedOrder(Order):
    parts: list["NestedOrder"] = []


class TidiedOrder(Order):
    @model_validator(mode="before")
    @classmethod
    def tidy(cls, sent):
        return {**sent, "is_paid": bool(sent.get("is_paid")) or sent["item"] == "gift"}


@dataclass
class PlainOrder:
    item: str
    is_paid: SkipJsonSchema[bool] = False


class OrderEntries(TypedDict, total=False):
    item: str
    is_paid: SkipJsonSchema[bool]


@pytest.mark.parametrize("options", [{}, {"extra": "allow", "refuse": False}, {"validate": False}, {"strict": True}])
@pytest.mark.parametrize(
    "order", [Order, OpenOrder, AliasedOrder, NestedOrder, TidiedOrder, PlainOrder, OrderEntries, Order | Named | None]
)
def test_a_hidden_field_cannot_be_sent(order, options):
    place = tool_of(list[order], **options)
    assert place([{"item": "a"}])
    assert problems(place, [{"item": "a", "is_paid": 1}]) == [("filter[0].is_paid", "unknown_key")]
    assert "is_paid" not in refusal(tool_of(order, extra="forbid"), {"item": "a", "isPaid": True}).feedback()


@pytest.mark.parametrize("union", [Order | dict, dict[str, Any] | Order, Order | dict | None])
def test_a_map_beside_a_model_does_not_vouch_for_its_keys(union):
    place = tool_of(union)
    assert place({"other": 1}) == {"other": 1}
    for key in ("is_paid", "why"):
        assert problems(place, {"item": "a", key: True}) == [(f"filter.{key}", "unknown_key")]


def test_a_discriminator_function_is_left_no_misspelt_key():
    either = Annotated[Filter, Tag("age")] | Annotated[Named, Tag("name")]
    purge = tool_of(Annotated[either, Discriminator(lambda sent: sent["by"])])
    assert purge({"by": "age", "older_than_days": 9}) == Filter(older_than_days=9)
    assert problems(purge, {"by": "age", "olderThanDays": 9}) == [("filter.olderThanDays", "unknown_key")]


def test_the_program_may_still_fill_a_hidden_field():
    assert tool_of(Order)(Order(item="a", is_paid=True)).is_paid
    assert tool_of(TidiedOrder)({"item": "gift"}).is_paid
    assert not tool_of(Order, extra="drop")({"item": "a", "is_paid": True}).is_paid
