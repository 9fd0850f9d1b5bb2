"""The member of a union that the tool gets is the one that the value was meant for."""

import dataclasses
import typing
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    create_model,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from tests.support import obj, problems, refusal, same
from tool_arg_coerce import Coerce, Coercer, coerce_args, coerce_value, coerced

Stripped = Annotated[str, BeforeValidator(str.strip)]
AS_IT_IS = BeforeValidator(lambda value: value)


def tool_for(annotation, **options):
    def tool(x):
        return x

    tool.__annotations__ = {"x": annotation}
    return coerced(tool, **options)


def holder(kind, annotation):
    if kind == "model":
        return create_model("Holder", v=(annotation, ...))
    if kind == "beside a validator":
        return create_model("Holder", v=(annotation, ...), title=(Stripped, ""))
    return dataclasses.make_dataclass("Holder", [("v", annotation)])


# For each: the annotation around a type, the value around a value, and the way back to the value.
PLACES = {
    "alone": (lambda t: t, lambda v: v, lambda x: x),
    "optional": (lambda t: t | None, lambda v: v, lambda x: x),
    "alias": (lambda t: TypeAliasType("Alias", t), lambda v: v, lambda x: x),
    "under a validator": (lambda t: Annotated[t, AS_IT_IS], lambda v: v, lambda x: x),
    "list": (lambda t: list[t], lambda v: [v], lambda x: x[0]),
    "tuple": (lambda t: tuple[t, int], lambda v: [v, 1], lambda x: x[0]),
    "map": (lambda t: dict[str, t], lambda v: {"v": v}, lambda x: x["v"]),
    "TypedDict": (lambda t: TypedDict("Holder", {"v": t}), lambda v: {"v": v}, lambda x: x["v"]),
    **{
        kind: (lambda t, kind=kind: holder(kind, t), lambda v: {"v": v}, lambda x: x.v)
        for kind in ("model", "beside a validator", "dataclass")
    },
}


@pytest.fixture(params=PLACES)
def send(request):
    annotate, wrap, unwrap = PLACES[request.param]
    return lambda annotation, value, **options: unwrap(tool_for(annotate(annotation), **options)(wrap(value)))


class All(BaseModel):
    folder: str


class Open(All, extra="allow"): ...


class Older(All):
    before: date


class One(All):
    id: UUID


class Top(All):
    limit: int

    @field_validator("limit")
    @classmethod
    def cap(cls, limit):
        if limit > 100:
            raise ValueError("at most 100")
        return limit


class Query(BaseModel):
    since: datetime


class Search(BaseModel):
    since: str


class Plain(TypedDict):
    path: str


class Forced(Plain):
    force: bool


class Dated(Plain):
    before: date


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("annotation", "sent", "key"),
    [
        (Older | All, {"folder": "a", "before": "2024-01-02T10:00:00Z"}, "before"),
        (All | Older, {"folder": "a", "before": "2024-02-30"}, "before"),
        (Open | Older, {"folder": "a", "before": "2024-02-30"}, "before"),
        (Open | Older, {"folder": "a", "before": "last week"}, "before"),
        (One | All | str, {"folder": "a", "id": "123"}, "id"),
        (Top | All, {"folder": "a", "limit": 500}, "limit"),
        (list[Top] | list[All], [{"folder": "a", "limit": 500}], "limit"),
        (Plain | Dated, {"path": "a", "before": "2024-02-30"}, "before"),
        (Plain | Forced, {"path": "a", "force": "maybe"}, "force"),
    ],
)
def test_a_wrong_field_is_not_lost_to_another_member(send, annotation, sent, key, strict):
    assert [each.path[-1] for each in refusal(send, annotation, sent, strict=strict).problems] == [key]


@pytest.mark.parametrize(
    ("annotation", "sent", "meant"),
    [
        (datetime | str, "2024", "2024"),
        (datetime | str, "20240102", "20240102"),
        (timedelta | str, "90", "90"),
        (Path | str, "", ""),
        (Decimal | str, "1_000", "1_000"),
        (UUID | str, "123", "123"),
        (bool | Path, "yes", Path("yes")),
        (list[datetime] | list[str], ["2024"], ["2024"]),
        (SkipJsonSchema[datetime] | str, "2024", "2024"),
        (Query | dict, {"since": "2024"}, {"since": "2024"}),
        (One | dict, {"folder": "a", "id": "123"}, {"folder": "a", "id": "123"}),
        (date | Annotated[int, AS_IT_IS], "2024-01-02T00:00:00Z", date(2024, 1, 2)),
        (Query | Search, {"since": "2024"}, Search(since="2024")),
        (date | datetime, "2024-01-02T00:00:00+09:00", datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=9)))),
        (datetime | date, "2024-01-02", date(2024, 1, 2)),
        (date | datetime, date(2024, 1, 2), date(2024, 1, 2)),
        (Older | All, {"folder": "a"}, All(folder="a")),
        (Older | All, All(folder="a"), All(folder="a")),
        (All | Older, {"folder": "a", "before": date(2024, 1, 2)}, Older(folder="a", before=date(2024, 1, 2))),
        (All | Top, {"folder": "a", "limit": "5"}, Top(folder="a", limit=5)),
        (list[All] | list[Top], [{"folder": "a", "limit": "5"}], [Top(folder="a", limit=5)]),
        (Plain | Forced, {"path": "a", "force": "false"}, {"path": "a", "force": False}),
        (list[Plain] | list[Forced], [{"path": "a", "force": "false"}], [{"path": "a", "force": False}]),
        (Plain | Dated, {"path": "a", "before": "2024-01-02"}, {"path": "a", "before": date(2024, 1, 2)}),
    ],
)
def test_the_member_that_was_checked_is_built(send, annotation, sent, meant):
    built = send(annotation, sent)
    assert (type(built), built) == (type(meant), meant)


def test_a_members_validator_still_reads_what_the_schema_does_not_show():
    class Sized(All):
        size: Annotated[int, BeforeValidator(lambda text: int(text[:-1]) * 1000)]

    assert tool_for(All | Sized)({"folder": "a", "size": "2k"}).size == 2000
    assert tool_for(Sized | dict)({"other": 1}) == {"other": 1}


def test_nor_is_a_field_lost_in_a_model_with_its_own_init():
    class Job(BaseModel):
        mail: list[Older | All]

        def __init__(self, **fields):
            super().__init__(**fields)

    sent = {"mail": [{"folder": "a"}, {"folder": "a", "before": "2024-02-03"}]}
    assert list(map(type, tool_for(Job)(sent).mail)) == [All, Older]
    sent["mail"][1]["before"] = "2024-02-30"
    assert problems(tool_for(Job), sent) == [("x.mail[1].before", "invalid")]


def test_plain_pydantic_does_not_fall_back_behind_coerce():
    adapter = TypeAdapter(Annotated[Top | All, Coerce()])
    assert adapter.validate_python({"folder": "a", "limit": "5"}) == Top(folder="a", limit=5)
    with pytest.raises(ValidationError, match="at most 100"):
        adapter.validate_python({"folder": "a", "limit": 500})


@pytest.mark.parametrize("rest", [{}, {"additionalProperties": True}])
def test_a_key_is_judged_by_the_branch_that_declares_it(rest):
    plain, forced = obj(["path"], path="string") | rest, obj(["path", "force"], path="string", force="boolean") | rest
    for target in (obj(x={"anyOf": [plain, forced]}), {"x": Plain | Forced}):
        sent = {"x": {"path": "a", "force": "false"}}
        assert same(coerce_args(sent, target).args, {"x": {"path": "a", "force": False}})
        assert coerce_args({"x": '{"path": "a", "force": "false"}'}, target)["x"]["force"] is False
        assert problems(coerce_args, sent, target, strict=True) == [("x.force", "type")]
        for valid in ({"path": "a"}, {"path": "a", "force": None}, {"path": "a", "note": "false"}):
            assert coerce_args({"x": valid}, target, strict=True) == {"x": valid}
    assert coerce_args(sent["x"], {"type": "object", "anyOf": [plain, forced]})["force"] is False


def test_a_branch_that_fits_worse_has_no_say():
    by_id, by_name = obj(["id"], id="integer"), obj(["name"], name="string", force="boolean")
    by_text = obj(["id"], id="string", force="boolean")
    sent = {"x": {"id": 1, "force": "later"}}
    assert coerce_args(sent, obj(x={"anyOf": [by_id, by_name, by_text]})) == sent


class Delete(BaseModel):
    kind: Literal["delete"] = "delete"
    id: int


class Archive(BaseModel):
    kind: Literal["archive"] = "archive"
    id: int


Bare = create_model("Bare", id=(int, ...))
Twin = create_model("Twin", id=(int, ...))
Purge = create_model("Purge", id=(int, ...), hard=(bool, False))
Move = create_model("Move", id=(int, ...), to=(str, "bin"))


@pytest.mark.parametrize(
    ("annotation", "sent", "wanted"),
    [
        (Delete | Archive, {"id": 1}, '"kind": "delete" or "kind": "archive"'),
        (Delete | Archive | str, {"id": "1"}, '"kind": "delete" or "kind": "archive"'),
        (list[Delete] | list[Archive], [{"id": 1}], '"kind": "delete" or "kind": "archive"'),
        (Purge | Move, {"id": 1}, '"hard" or "to"'),
    ],
)
def test_an_object_that_fits_two_models_equally_is_refused(send, annotation, sent, wanted):
    (problem,) = refusal(send, annotation, sent).problems
    assert (problem.code, problem.expected) == ("ambiguous", f"an object that also has {wanted}")


def test_one_key_settles_a_tie(send):
    assert send(Delete | Archive, {"id": 1, "kind": "archive"}) == Archive(id=1)
    assert send(Delete | Archive, Archive(id=1)) == Archive(id=1)
    assert send(Purge | Move, {"id": 1, "to": "a"}) == Move(id=1, to="a")
    assert send(list[Delete] | list[Archive], []) == []


def test_a_tie_is_refused_only_where_the_model_could_choose():
    by_id = create_model("ById", id=(UUID, ...), hard=(bool, False))
    by_name = create_model("ByName", id=(str, ...), to=(str, "bin"))
    assert tool_for(by_id | by_name)({"id": "a"}) == by_name(id="a")
    aliased = create_model("Aliased", id=(int, Field(validation_alias=AliasChoices("id", "key"))))
    assert tool_for(aliased | Move)({"id": 1}) == aliased(id=1)
    for union in (Bare | Twin, Bare | Purge | Move):
        assert tool_for(union)({"id": 1}) == Bare(id=1)
    assert tool_for(Annotated[Archive | Delete, Field(union_mode="left_to_right")])({"id": 1}) == Archive(id=1)


def test_one_tools_order_of_members_is_not_anothers():
    shared = Field(description="what to act on")
    for first, second in ((Bare, Twin), (Twin, Bare)):

        def tool(x: first | second, y: first | second = shared, z: list[first | second] = ()):
            return x, y, *z

        entry = typing.TypedDict("entry", {"x": first | second})  # noqa: UP013
        sent = {"id": 1}
        built = [
            *coerced(tool)(sent, sent, [sent]),
            coerce_args({"x": sent}, {"x": first | second})["x"],
            *coerce_args({"x": [sent]}, {"x": list[first | second]})["x"],
            coerce_args({"x": sent}, entry)["x"],
            coerce_value(sent, first | second).value,
        ]
        assert {type(each) for each in built} == {first}


def test_a_field_that_a_dataclass_sets_itself_cannot_be_sent():
    @dataclasses.dataclass
    class Job:
        size: int = 0
        cost: Any = dataclasses.field(default=5, init=False)

    assert list(Coercer(Job).schema["properties"]) == ["size"]
    assert tool_for(Job)({"size": 1}) == Job(1)
    assert problems(tool_for(list[Job]), [{"size": 1, "cost": 2}]) == [("x[0].cost", "unknown_key")]
    assert problems(coerce_args, {"size": 1, "cost": 2}, Job) == [("cost", "unknown_key")]


def test_negative_days_with_a_time_have_two_readings():
    for sent in ("-1 day, 23:00:00", "-2 days, 0:00:00.5", "-1d 01:00:00"):
        assert problems(tool_for(timedelta), sent) == [("x", "type")]
    for sent, hours in (("-1 day, 00:00:00", -24), ("-01:00:00", -1), ("-P1DT1H", -25), ("1 day, 01:00:00", 25)):
        assert tool_for(timedelta)(sent) == timedelta(hours=hours)


def test_a_member_that_has_no_rival_for_the_value_is_built_once():
    built = []

    class Mail(BaseModel):
        address: str

        def model_post_init(self, context):
            built.append(self.address)

    class Sms(BaseModel):
        phone: str

    TypeAdapter(Annotated[list[Mail | Sms | None], Coerce()]).validate_python([{"address": "a"}, {"phone": "1"}])
    assert built == ["a"]
