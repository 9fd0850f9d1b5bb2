import copy
import dataclasses
import enum
import io
import re
import typing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, get_origin
from uuid import UUID

import pytest
from pydantic import (
    VERSION,
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Json,
    PlainValidator,
    RootModel,
    StringConstraints,
    Tag,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from tests.support import obj, problems, refusal, same
from tool_arg_coerce import Coercer, SchemaError, Toolbox, coerce_args, coerce_value, coerced, parse_tool_call

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    LOW = 1


class Line(BaseModel):
    qty: int = Field(ge=1)
    due: date | None = None
    parts: list["Line"] = []


class StrictLine(BaseModel):
    model_config = ConfigDict(strict=True)
    qty: int
    due: date
    colour: Colour = Colour.RED


@dataclasses.dataclass
class Span:
    start: int
    day: date = date(2030, 1, 1)


class Filter(typing.TypedDict):
    ratio: float


class Dated(typing.TypedDict):
    day: date


class ById(BaseModel):
    id: int = 0


class ByName(BaseModel):
    name: str = ""


class ByIdAndPage(ById):
    page: int


def tool_for(annotation, **options):
    def tool(value):
        return value

    tool.__annotations__ = {"value": annotation}
    return coerced(tool, **options)


@pytest.mark.parametrize(
    ("annotation", "spelling", "real"),
    [
        (Colour, "red", Colour.RED),
        (Level, 1, Level.LOW),
        (date | None, "2030-01-02", date(2030, 1, 2)),
        (datetime, "2030-01-02T03:04:05", datetime(2030, 1, 2, 3, 4, 5)),
        (time, "03:04", time(3, 4)),
        (timedelta, "PT1H", timedelta(hours=1)),
        (UUID, ID, UUID(ID)),
        (Decimal, "1.10", Decimal("1.10")),
        (Decimal, 0.1, Decimal("0.1")),
        (Path, "a/b", Path("a/b")),
        (bytes, "ab", b"ab"),
        (set[int], [1, 2], {1, 2}),
        (tuple[int, Colour], [1, "red"], (1, Colour.RED)),
        (dict[int, date], {"1": "2030-01-02"}, {1: date(2030, 1, 2)}),
        (dict[Colour, int], {"red": 1}, {Colour.RED: 1}),
        (list[Line], [{"qty": 1, "parts": [{"qty": 2}]}], [Line(qty=1, parts=[Line(qty=2)])]),
        (StrictLine, {"qty": 1, "due": "2030-01-02", "colour": "red"}, StrictLine(qty=1, due=date(2030, 1, 2))),
        (Span | Line, {"start": 1}, Span(1)),
        (Filter, {"other": "1", "ratio": 1}, {"other": "1", "ratio": 1.0}),
        (list[Dated], [{"other": 1, "day": "2030-01-02"}], [{"other": 1, "day": date(2030, 1, 2)}]),
        (dict[str, list[float | None]], {"a": [1, None]}, {"a": [1.0, None]}),
        (float | str, 1, 1.0),
        (float | int, 1, 1),
        (Annotated[int | str, Field(union_mode="left_to_right")], "5", "5"),
        (Annotated[str, StringConstraints(to_lower=True)], "A", "a"),
        (Annotated[str, Field(pattern=re.compile("^a$", re.IGNORECASE))], "A", "A"),
    ],
)
def test_building_a_real_type_is_no_coercion(annotation, spelling, real):
    events = []
    tool = tool_for(annotation, strict=True, on_call=events.append)
    assert repr(tool(spelling)) == repr(real)
    assert repr(tool(real)) == repr(real)
    assert not any(event.coercions for event in events)


def test_a_real_object_is_passed_as_it_is():
    line, shared = Line(qty=1), [1]
    assert tool_for(Line | None)(line) is line
    assert tool_for(list[int])(shared) is shared
    assert tool_for(typing.Sequence[int])((1, 2)) == (1, 2)
    assert tool_for(re.RegexFlag)(re.I | re.M) == re.I | re.M
    assert tool_for(list[Line] | None)([line, {"qty": "2"}]) == [line, Line(qty=2)]
    assert problems(tool_for(Line), Span(1)) == [("value", "invalid")]
    assert problems(tool_for(int), Path("5")) == [("value", "type")]


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        *[(kind, sent) for kind in (date, datetime, time, timedelta) for sent in ("1577923200", 1577923200, 90)],
        (datetime, "2030-01-02"),
        (date, "2030-02-30"),
        (set[int], [1, 1]),
        (set[int], ["1", 1]),
        (dict[int, str], {"1": "a", "01": "b"}),
        (dict[float, str], {"1": "a", "1.0": "b"}),
        (dict[UUID, str], {ID: "a", ID.upper(): "b"}),
        (dict[date, str], {"1577923200": "a"}),
        (dict[bool, str], {"t": "a"}),
        (Decimal, "1_000"),
        (Decimal, True),
        (Path, ""),
        (float, 2**53 + 1),
        (float, 10**400),
        (Level, True),
        (Line, {"qty": True}),
        (StrictLine, {"qty": "1", "due": "2030-01-02"}),
        (ById | ByName, {"id": True}),
        (Annotated[int, Field(strict=True)] | None, "5"),
        (Annotated[int, Field(gt=0)], "0"),
        (Annotated[str, Field(pattern=re.compile("^a$", re.IGNORECASE))], "b"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_building_never_converts_silently(annotation, sent):
    assert refusal(tool_for(annotation), sent).problems[0].path[0] == "value"


def test_a_union_of_models_goes_to_the_one_that_declares_the_keys():
    assert tool_for(ByName | ById)({"id": "5"}) == ById(id=5)
    assert tool_for(ById | ByIdAndPage)({"id": 1, "page": "2"}) == ByIdAndPage(id=1, page=2)


def test_a_discriminated_union():
    class Cat(BaseModel):
        kind: Literal["cat"]
        lives: int

    class Dog(BaseModel):
        kind: Literal["dog"]
        lives: str

    tool = tool_for(Annotated[Cat | Dog, Field(discriminator="kind")])
    assert tool('{"kind": "cat", "lives": "9"}') == Cat(kind="cat", lives=9)
    assert tool({"kind": "dog", "lives": "9"}) == Dog(kind="dog", lives="9")


@pytest.mark.parametrize(
    ("target", "sent", "meant"),
    [
        (Line, {"due": "2030-01-02", "qty": "2"}, {"due": date(2030, 1, 2), "qty": 2}),
        (Line, {"qty": 1, "parts": '[{"qty": "2"}]'}, {"qty": 1, "parts": [Line(qty=2)]}),
        (Span, {"start": "1"}, {"start": 1}),
        (Filter, {"ratio": "1"}, {"ratio": 1.0}),
        (RootModel[dict[str, Level]], {"a": "1"}, {"a": Level.LOW}),
    ],
)
def test_a_class_as_the_target(target, sent, meant):
    assert repr(coerce_args(sent, target).args) == repr(meant)
    assert Coercer(target).schema["type"] == "object"


def test_a_class_that_no_json_can_fill():
    class Holder(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True)
        lock: Path | None = None
        handle: re.Match

    with pytest.raises(SchemaError, match="Cannot use Holder"):
        Coercer(Holder)
    with pytest.raises(SchemaError, match="no JSON Schema"):
        coerce_value(1, re.Match)


def test_validators_run_once_and_cannot_touch_the_input():
    runs = []

    class Order(BaseModel):
        cents: int
        notes: list = []

        @model_validator(mode="before")
        @classmethod
        def meddle(cls, data):
            runs.append("model")
            data["notes"].append("seen")
            return data

        @field_validator("cents")
        @classmethod
        def scale(cls, value):
            runs.append("field")
            return value * 100

    sent = {"cents": "5", "notes": []}
    original = copy.deepcopy(sent)
    assert tool_for(Order | None)(sent).cents == 500
    assert coerce_args(sent, Order) == {"cents": 500, "notes": ["seen"]}
    assert (runs, sent) == (["model", "field"] * 2, original)


def test_a_before_validator_may_take_more_than_the_schema_shows():
    size = Annotated[int, BeforeValidator(lambda v: int(v[:-1]) * 1000 if str(v).endswith("k") else v)]
    names = Annotated[list[str], BeforeValidator(lambda v: v.split(";") if isinstance(v, str) else v)]
    assert [tool_for(size | None)(sent) for sent in ("2k", "2", None)] == [2000, 2, None]
    assert tool_for(names)("a;b") == ["a", "b"]
    assert tool_for(Annotated[Literal["A"], BeforeValidator(str.upper)])("a") == "A"
    assert tool_for(Annotated[complex, PlainValidator(complex)])("1j") == 1j
    for sent in (True, "1_000", "two"):
        refusal(tool_for(size | None), sent)
    assert tool_for(size, strict=True)("2k") == 2000
    refusal(tool_for(Annotated[date, BeforeValidator(lambda v: v)]), 1577923200)
    refusal(tool_for(Annotated[set[int], BeforeValidator(lambda v: v)]), [1, 1])


def test_a_validator_that_refuses_or_crashes_is_a_problem():
    def even(number):
        if number % 2:
            raise ValueError("Must be even")
        return 1 // number

    tool = tool_for(list[Annotated[int, AfterValidator(even)]])
    (problem,) = refusal(tool, [2, "3"]).problems
    assert (problem.key, problem.code, problem.hint) == ("value[1]", "invalid", "Must be even.")
    assert isinstance(refusal(tool, [0]).__cause__, ZeroDivisionError)


def test_every_alias_is_coerced():
    class Query(BaseModel):
        model_config = ConfigDict(populate_by_name=True)
        page_size: int = Field(validation_alias=AliasChoices("pageSize", "limit", AliasPath("paging", 1)))

    tool = tool_for(Query)
    for sent in ({"pageSize": "5"}, {"limit": "5"}, {"page_size": "5"}, {"paging": [None, "5"]}):
        assert tool(sent).page_size == 5
    for sent in ({"limit": True}, {"paging": [None, True]}, {"limit": 1, "pageSize": 2}, {}):
        refusal(tool, sent)
    assert coerce_args({"limit": "5"}, Query) == {"limit": 5}
    refusal(coerce_args, {"limit": "5"}, Query, strict={"page_size"})


def test_defaults_come_from_the_signature_as_they_are():
    def tool(
        line: Line,
        n: Annotated[int, AfterValidator(lambda n: n * 100)] = 5,
        span: tuple = (1,),
        x: int = None,  # noqa: RUF013
    ): ...

    result = coerce_args({"line": {"qty": 1}}, fn=tool, defaults=True)
    assert result == {"line": Line(qty=1), "n": 5, "span": (1,)}
    assert result["line"].model_fields_set == {"qty"}
    assert coerce_args({"start": 1}, Span, defaults=True) == {"start": 1, "day": date(2030, 1, 1)}
    assert coerce_args({"start": 1}, Span, defaults={"day": "2031-01-01"})["day"] == date(2031, 1, 1)


def test_without_validation_constraints_are_skipped_where_a_value_can_still_be_built():
    assert tool_for(Annotated[float, Field(ge=0)], validate=False)("-1") == -1.0
    assert tool_for(list[Literal["a"]], validate=False)(["b"]) == ["b"]
    assert coerce_args({"qty": "0", "due": "2030-01-02"}, Line, validate=False) == {"qty": 0, "due": date(2030, 1, 2)}
    refusal(tool_for(Colour, validate=False), "blue")


class Soft(BaseModel):
    kind: Literal["soft"] = "soft"
    days: int = 30


class Hard(BaseModel):
    kind: Literal["hard"] = "hard"


class Everything(BaseModel): ...


def test_a_model_with_a_default_tag_or_no_fields_does_not_swallow_a_siblings_keys():
    by_key = Discriminator(lambda value: "soft" if "days" in value else "hard")
    chosen = Annotated[Annotated[Hard, Tag("hard")] | Annotated[Soft, Tag("soft")], by_key]
    for union in (Hard | Soft, Everything | Soft, chosen):
        assert tool_for(union)({"days": "7"}) == tool_for(union)({"days": 7}) == Soft(days=7)
        assert problems(tool_for(union), {"days": True}) == [("value.days", "type")]
        assert problems(tool_for(union, strict=True), {"days": "7"}) == [("value.days", "type")]
    assert problems(tool_for(Hard | Soft), {"kind": "hard", "days": 7}) == [("value.days", "unknown_key")]
    assert "choose between" in str(refusal(tool_for(ById | ByName, validate=False), {"id": 5, "name": "a"}))
    assert problems(tool_for(Annotated[Hard | Soft, Field(discriminator="kind")]), {}) == [("value.kind", "missing")]


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (Path, ""),
        (datetime, "2030-01-02"),
        (dict[int, str], {"1": "a", "01": "b"}),
        (dict[bool, str], {"y": "a"}),
        (Decimal, "1_000"),
        (Decimal, 1.123456789012345678),
        (ById | ByName, {"id": 5, "name": "a"}),
    ],
)
def test_a_before_validator_does_not_switch_the_guards_off(annotation, sent):
    for each in (annotation, Annotated[annotation, BeforeValidator(lambda value: value)]):
        assert refusal(tool_for(each), sent).problems


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (dict[int | None, int], {"1": 1, "01": 2}),
        (dict[Annotated[int, AfterValidator(abs)], int], {"1": 1, "01": 2}),
        (dict[Path, int], {"a": 1, "./a": 2}),
        (list[set[UUID]], [[ID, ID.upper()]]),
        (create_model("Prices", prices=(set[Decimal], ...)), {"prices": ["1.0", "1.00"]}),
        (set[int], [1, 1]),
    ],
)
def test_two_spellings_never_merge_into_one_entry(annotation, sent):
    assert refusal(tool_for(annotation, validate=False), sent).problems


def test_a_strict_field_stays_strict_behind_a_validator():
    class Legacy(BaseModel):
        force: Annotated[bool, Field(strict=True)]

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            return {"force": data["old"]}

    assert tool_for(Legacy)({"old": True}).force is True
    refusal(tool_for(Legacy), {"old": "yes"})
    refusal(tool_for(Json[list[int]]), "[true]")


def test_an_instance_is_not_validated_again():
    class Price(BaseModel):
        cents: int

        @model_validator(mode="after")
        def scale(self):
            self.cents *= 100
            return self

    assert tool_for(Price | None)(Price(cents=1)).cents == 100
    assert tool_for(Annotated[ById, AfterValidator(lambda model: model.id)])(ById(id=3)) == 3


class Sum(BaseModel):
    op: Literal["sum"]
    terms: "list[Sum | Product | int]"


class Product(BaseModel):
    op: Literal["product"]
    terms: "list[Sum | Product | int]"
    since: date | None = None


class Left(TypedDict):
    left: "Left | Right | int"


class Right(TypedDict):
    left: "Left | Right | int"
    right: int


def test_a_deep_recursive_union_of_models_is_not_exponential():
    sent, plain = "1", 1
    for _ in range(40):
        sent, plain = {"op": "product", "terms": [sent], "since": "2030-01-02"}, {"left": plain, "right": 1}
    built = tool_for(Sum | Product)(sent)
    for _ in range(40):
        assert (type(built), built.since) == (Product, date(2030, 1, 2))
        built = built.terms[0]
    assert built == 1
    assert tool_for(Left | Right)(plain) == plain
    sent["terms"][0]["since"] = "2030-02-30"
    assert problems(tool_for(Sum | Product), sent) == [("value.terms[0].since", "invalid")]


def test_idioms_that_the_schema_does_not_show():
    @dataclasses.dataclass
    class Job:
        day: dataclasses.InitVar[date] = date.min

    stream = io.StringIO()
    assert coerce_args({"day": "2030-01-02"}, Job) == {"day": date(2030, 1, 2)}
    assert tool_for(int | SkipJsonSchema[None], strict=True)(None) is None
    assert tool_for(list[str | io.StringIO])([stream, 1]) == [stream, "1"]
    assert tool_for(Annotated[str, StringConstraints(strip_whitespace=True, pattern="^a$")])(" a ") == "a"
    refusal(tool_for(Annotated[str, StringConstraints(strip_whitespace=True, pattern="^a$")]), " b ")


def test_less_usual_annotations():
    class Stamped(BaseModel):
        model_config = ConfigDict(revalidate_instances="always")
        n: int = Field(gt=0)
        day: date = Field("2030-01-02", validate_default=True)

    class Renaming(BaseModel):
        n: int

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            return {"n": data["old"]} if "old" in data else data

    assert coerce_args({"n": 1}, Stamped, defaults=True) == {"n": 1, "day": date(2030, 1, 2)}
    assert problems(tool_for(Stamped), Stamped.model_construct(n=0)) == [("value", "invalid")]
    assert problems(tool_for(Renaming), {}) == [("value.n", "missing")]
    assert tool_for(dict[str, float] | None)(None) is None
    assert tool_for(list[date] | str)("\ud800") == "\ud800"
    assert Coercer({"a": re.Match | io.StringIO}).schema["properties"] == {}


def paged(
    query: str,
    limit: int = Field(10, le=50),
    tags: list[str] = Field(default_factory=list),  # noqa: B008
    day: date = Field("2030-01-02", validate_default=True),  # noqa: B008
    token: SkipJsonSchema[str] = Field("none"),  # noqa: B008
    stream: io.StringIO | None = Field(None),  # noqa: B008
    *,
    page: Annotated[int, Field(default=1)],
    plain: int = 3,
):
    return query, limit, tags, day, token, stream, page, plain


def test_no_field_reaches_a_function_in_place_of_its_default():
    meant = ("q", 10, [], date(2030, 1, 2), "none", None, 1, 3)
    result = coerce_args({"query": "q"}, fn=paged)
    assert paged(**result) == coerced(paged)("q") == meant
    assert paged(**coerce_args({"query": "q", "limit": None}, fn=paged, defaults=True)) == meant
    assert "plain" not in result and not result.coercions
    assert result["tags"] is not coerce_args({"query": "q"}, fn=paged)["tags"]
    assert coerced(paged)("q", token="mine")[4] == "mine"


@pytest.mark.skipif(tuple(map(int, VERSION.split(".")[:2])) < (2, 10), reason="such factories came with pydantic 2.10")
def test_a_default_factory_is_given_the_arguments_before_it():
    def book(
        start: date,
        nights: int = 2,
        end: date = Field(default_factory=lambda data: data["start"] + timedelta(data["nights"])),  # noqa: B008
        label: str = Field(default_factory=lambda data: f"until {data['end']}"),
    ):
        return label

    assert coerced(book)("2030-01-02") == "until 2030-01-04"
    assert coerced(book)(start="2030-01-02", end="2030-02-01") == "until 2030-02-01"
    for options in ({}, {"defaults": True}):
        assert book(**coerce_args({"start": "2030-01-02", "nights": "1"}, fn=book, **options)) == "until 2030-01-03"


ROUNDED = ["1.000000000000000001", "0.99999999999999999999", "1000000000000000001e-18", "1234567890123456.01"]


@pytest.mark.parametrize("annotation", [Decimal, int, Literal[1], Annotated[Decimal, BeforeValidator(lambda v: v)]])
@pytest.mark.parametrize("number", ROUNDED)
def test_a_number_in_text_that_a_float_would_round_is_no_decimal_and_no_integer(number, annotation):
    def tool(one: annotation = 1, many: list[annotation] = ()): ...

    for sent in (f'{{"one": {number}}}', f"{{'one': {number},}}", {"many": f"[{number}]"}, f'{{"many": {number}}}'):
        assert refusal(coerce_args, sent, fn=tool).problems[0].code == "type"
    assert number in str(refusal(coerce_args, f'{{"one": {number}}}', fn=tool, strict=True))
    for reply in (f'{{"name": "tool", "arguments": {{"one": {number}}}}}', f"[tool(one={number})]"):
        refusal(coerce_args, parse_tool_call(reply, [tool])["args"], fn=tool)
    has_validator = get_origin(annotation) is Annotated  # which cannot stand behind a schema
    for schema in (None, None if has_validator else obj(one={"type": ["number", "string"]}, many="array")):
        box = Toolbox()
        box.add(tool, schema=schema)
        call = {"name": "tool", "arguments": f'{{"one": {number}}}'}
        assert box.dispatch({"type": "function", "function": call}).refused


@pytest.mark.parametrize("number", ROUNDED)
def test_a_float_may_be_rounded(number):
    for target in ({"x": float, "rest": list}, {"x": "number", "rest": "array"}):
        for sent in (f'{{"x": {number}, "rest": [{number}]}}', {"x": number, "rest": f"[{number}]"}):
            assert same(coerce_args(sent, target).args, {"x": float(number), "rest": [float(number)]})


def test_a_long_number_that_loses_nothing_is_kept():
    sent = '{"a": 1.500000000000000000, "b": 2.000000000000000000, "c": "1.000000000000000001"}'
    meant = {"a": Decimal("1.5"), "b": 2, "c": Decimal("1.000000000000000001")}
    assert same(coerce_args(sent, {"a": Decimal, "b": int, "c": Decimal}).args, meant)
