"""Users' before, wrap and plain validators see a value before any rule does."""

import copy
import json
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictInt,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    dataclasses,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault
from typing_extensions import TypedDict

from tests.support import problems, refusal
from tool_arg_coerce import coerce_args, coerce_value, coerced
from tool_arg_coerce._engine.cache import compile_cached


def to_cents(value):
    return round(Decimal(str(value).lstrip("$")) * 100) if isinstance(value, str | float) else value


def before(annotation, function=lambda value: value):
    return Annotated[annotation, BeforeValidator(function)]


def or_zero(value, handler):
    try:
        return handler(value)
    except ValidationError:
        return 0


def split(value):
    return value.split(",") if isinstance(value, str) else value


def only(kind):
    def check(value):
        if not isinstance(value, kind):
            raise ValueError(f"Must be of type {kind.__name__}")
        return value

    return check


Cents = before(int, to_cents)
Zip = before(str, lambda value: f"{value:05}" if isinstance(value, int) else value)


class Payment(BaseModel):
    amount: int
    qty: int = 1
    tags: list[str] = []
    force: bool = False

    @field_validator("amount", mode="before")
    @classmethod
    def dollars(cls, value):
        return to_cents(value)


class Invoice(BaseModel):
    amount: int
    qty: int = 1
    tags: list[str] = []
    force: bool = False

    @model_validator(mode="before")
    @classmethod
    def dollars(cls, data):
        data["amount"] = to_cents(data["amount"])
        if "hard" in data:
            data["force"] = data.pop("hard")
        return data


class Wrapped(BaseModel):
    amount: int
    qty: int = 1
    tags: list[str] = []
    force: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def dollars(cls, data, handler):
        return handler({**data, "amount": to_cents(data["amount"])})


@dataclasses.dataclass
class Fee:
    amount: Cents
    qty: int = 1
    tags: list[str] = Field(default_factory=list)
    force: bool = False


class Tip(TypedDict):
    amount: Cents


class Priced(BaseModel):
    currency: str
    amount: int

    @field_validator("amount", mode="before")
    @classmethod
    def minor_units(cls, value, info):
        return to_cents(value) if info.data["currency"] == "USD" else value


class Tree(BaseModel):
    amount: Cents
    parts: list["Tree"] = []


class Other(BaseModel):
    kind: Literal["other"]
    amount: int


def call(annotation, sent, **options):
    """What a tool gets and the rules recorded. A framework must build the same from what the check hands it."""

    def tool(value):
        return value

    tool.__annotations__ = {"value": annotation}
    events, original = [], copy.deepcopy(sent)
    got = coerced(tool, on_call=events.append, **options)(sent)
    verdict = compile_cached(tool, options, "arguments").pipeline.check({"value": sent}, None, for_host=True)
    assert repr(TypeAdapter(annotation).validate_python(copy.deepcopy(verdict.value["value"]))) == repr(got)
    assert repr(sent) == repr(original)
    return got, [(each.key.removeprefix("value"), each.rule) for each in events[0].coercions]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        *[(Cents, sent) for sent in ("12.50", "12.00", "12", "$12", 12.0, 12.5, 12)],
        (Zip, 2134),
        (Cents | None, "12.00"),
        (Cents | bool, "1"),
        (Cents | list[Cents], ["12.00", "3"]),
        (dict[str, Cents], {"a": "12.00"}),
        (tuple[Cents, Zip], ["12.00", 2134]),
        (before(list[Cents], lambda text: text.split(";")), "1.00;2.00"),
        (before(list[int], lambda text: text.split(",")), "1,2"),
        (before(list[str], split), "[a],[b]"),
        (before(list[int], lambda text: list(range(*json.loads(text)))), "[1, 4]"),
        (before(int, lambda text: text.replace(",", "")), "1,200"),
        (before(Cents, str.strip), " 12.00 "),
        (before(bool, lambda word: word == "false"), "false"),
        (before(int | None, lambda value: value or 0), ""),
        (before(int, len), ["a"]),
        (before(float, lambda value: float(value) / 100 if isinstance(value, str) else value), "50"),
        (Annotated[Cents, AfterValidator(lambda cents: cents + 1), Field(gt=100)], "12.00"),
        (Annotated[Cents, WithJsonSchema({"type": "integer"})], "12.00"),
        (Annotated[int, WrapValidator(lambda value, handler: handler(to_cents(value)))], "12.00"),
        (Annotated[int, WrapValidator(or_zero)], "many"),
        (Annotated[int, PlainValidator(to_cents)], "12.00"),
        *[(model, {"amount": "12.00"}) for model in (Payment, Invoice, Wrapped, Fee, Tip, Other | Payment)],
        (list[Invoice] | None, [{"amount": "12.00"}, {"amount": 12}, {"amount": "12.00", "hard": True}]),
        (Priced, {"amount": "12.00", "currency": "USD"}),
        (Tree, {"amount": "1.00", "parts": [{"amount": "2.00", "parts": [{"amount": 3}]}]}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_a_validator_can_take_is_built_as_pydantic_would(annotation, sent, strict):
    expected = TypeAdapter(annotation).validate_python(copy.deepcopy(sent))
    assert repr(call(annotation, sent, strict=strict)) == repr((expected, []))


HELPED = [
    (before(int), "5", 5, ["text_to_integer"]),
    (before(bool), "false", False, ["text_to_boolean"]),
    (before(bool), 1, True, ["boolean_word"]),
    (before(int), "1e3", 1000, ["text_to_integer"]),
    (before(str), 14, "14", ["integer_to_text"]),
    (before(int), ["5"], 5, ["only_item", "text_to_integer"]),
    (before(int | None), "null", None, ["null_word"]),
    (before(list[str]), '["a", "b"]', ["a", "b"], ["text_to_container"]),
    (before(list[str]), "ops,infra", ["ops", "infra"], ["comma_list"]),
    (before(list[str], split), '["a", "b"]', ["a", "b"], ["text_to_container"]),
    (before(list[int], split), "[1, 2]", [1, 2], ["text_to_container"]),
    (before(list[Cents]), '["12.00"]', [1200], ["text_to_container"]),
    (before(list[int], only(list)), '[1, "2"]', [1, 2], ["text_to_container", "text_to_integer"]),
    (before(int, only(int)), "5", 5, ["text_to_integer"]),
    (before(int, abs), "-5", 5, ["text_to_integer"]),
    (before(int, abs) | bool, "-5", 5, ["text_to_integer"]),
    (before(int, lambda text: text.replace(",", "")), "5", 5, ["text_to_integer"]),
    (before(int, lambda value: value if isinstance(value, str) else value * 100), "5", 5, ["text_to_integer"]),
    (before(list[bool], lambda value: value if isinstance(value, list) else [value]), "no", [False], ["boolean_word"]),
    (Annotated[bool, WrapValidator(lambda value, handler: handler(value))], "false", False, ["text_to_boolean"]),
    (Annotated[list[int], WrapValidator(lambda value, handler: handler(value))], "[1]", [1], ["text_to_container"]),
]


@pytest.mark.parametrize(("annotation", "sent", "meant", "rules"), HELPED, ids=lambda value: repr(value)[:30])
def test_the_rules_help_where_a_validator_does_not_and_strict_mode_refuses(annotation, sent, meant, rules):
    got, records = call(annotation, sent)
    assert (repr(got), [rule for _, rule in records]) == (repr(meant), rules)
    refusal(call, annotation, sent, strict=True)


@pytest.mark.parametrize("model", [Payment, Invoice, Wrapped, Fee])
def test_only_the_fields_that_a_validator_leaves_alone_are_converted(model):
    sent = {"qty": "2", "amount": "12.00", "tags": '["a"]', "force": "false"}
    meant = model(amount=1200, qty=2, tags=["a"])
    records = [(".qty", "text_to_integer"), (".tags", "text_to_container"), (".force", "text_to_boolean")]
    assert call(model, sent) == (meant, records)
    assert call(model, repr(sent)) == (meant, [("", "text_to_container"), *records])
    assert call(model, {"amount": "12.00", "qty": None}) == (model(amount=1200), [(".qty", "omit_null")])
    assert problems(call, model, sent, strict=True) == [(f"value{key}", "type") for key, _ in records]
    assert coerce_args(sent, model) == {"qty": 2, "amount": 1200, "tags": ["a"], "force": False}
    assert coerce_args({"arguments": {"amount": "12.00"}}, model) == {"amount": 1200}
    assert coerce_args({"Amount": "12.00"}, model, rename=True, defaults=True)["amount"] == 1200
    assert coerce_value({"amount": "12.00"}, model, strict=True).value == model(amount=1200)


def test_a_value_that_a_validator_only_moves_is_still_judged():
    sent = {"amount": 1, "hard": "false"}
    assert call(Invoice, sent) == (Invoice(amount=1), [(".force", "text_to_boolean")])
    assert problems(call, Invoice, sent, strict=True) == [("value.force", "type")]


def test_equal_values_may_fare_differently():
    sent = [{"currency": "USD", "amount": "12"}, {"currency": "JPY", "amount": "12"}]
    got, records = call(list[Priced], sent)
    assert ([each.amount for each in got], records) == ([1200, 12], [("[1].amount", "text_to_integer")])


def test_a_validator_that_fails_on_one_field_gets_the_others_as_they_were_sent():
    class Order(BaseModel):
        amount: int
        qty: int

        @model_validator(mode="before")
        @classmethod
        def total(cls, data):
            return {"amount": to_cents(data["amount"]), "qty": max(data["qty"], 1)}

    got, records = call(Order, {"amount": "12.00", "qty": "2"})
    assert ((got.amount, got.qty), records) == ((1200, 2), [(".qty", "text_to_integer")])


def test_a_rule_does_not_get_round_a_refusal():
    def at_most_100_dollars(value):
        if isinstance(value, str) and float(value) > 100:
            raise ValueError("At most 100 dollars")
        return to_cents(value)

    for strict in (False, True):
        for kind, sent in ((int, "500.00"), (int, "500"), (float, "500.5")):
            (problem,) = refusal(call, before(kind, at_most_100_dollars), sent, strict=strict).problems
            assert (problem.code, problem.hint) == ("invalid", "At most 100 dollars.")
        for sent in ("12.00", "12"):
            assert problems(call, Annotated[Cents, Field(le=1000)], sent, strict=strict) == [("value", "invalid")]


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [(int, True), (int, "1_000"), (bool, "t"), (float, "nan"), (date, 0), (StrictInt, "5"), (list[bool], ["y"])],
)
def test_pydantic_converts_nothing_silently_behind_a_validator(annotation, sent):
    assert refusal(call, before(annotation), sent).problems[0].code == "type"


def test_what_pydantic_would_take_otherwise_is_converted_first():
    @coerced
    def tool(folder: before(Path) = Path("out"), count: before(StrictInt) = 0):
        return folder, count

    assert tool(folder=None, count=4.0) == (Path("out"), 4)


def test_a_validator_may_ask_for_the_default():
    def blank_is_default(value):
        if value == "-":
            raise PydanticUseDefault
        return value

    class Page(BaseModel):
        size: before(int, blank_is_default) = 20

    assert call(Page, {"size": "-"}, strict=True) == (Page(), [])


def test_a_validator_runs_again_only_for_a_converted_value_and_never_on_its_own_output():
    seen = []

    def note(value):
        seen.append(copy.deepcopy(value))
        if isinstance(value, list):
            value.append(0)
        return value

    @coerced
    def tool(ids: before(list[int], note)):
        return ids

    for sent, inputs in [([1], [[1]]), (["1"], [["1"]]), ([1.0], [[1.0]]), ("[1]", ["[1]", [1]])]:
        seen.clear()
        assert (tool(sent), seen) == ([1, 0], inputs)


def test_a_validator_may_call_something_that_is_coerced():
    @coerced
    def double(n: before(int)):
        return 2 * n

    assert call(before(int, double), "4", strict=True) == (8, [])


def test_a_crash_that_no_conversion_avoids_is_the_cause_of_the_refusal():
    assert isinstance(refusal(call, before(int, abs), "many").__cause__, TypeError)


def test_a_framework_is_handed_the_converted_value_where_its_validators_make_the_same_of_it():
    def tool(invoice: Invoice, count: before(int, lambda text: text.replace(",", "")) = 0): ...

    check = compile_cached(tool, {}, "arguments").pipeline.check
    sent = {"invoice": {"amount": "12.00", "force": "true"}}
    assert check(sent, None, for_host=True).value == {"invoice": {"amount": "12.00", "force": True}}
    assert check({**sent, "count": "5"}, None, for_host=True).value["count"] == "5"


def test_only_a_validator_that_takes_no_text_is_given_the_number():
    class Order(BaseModel):
        count: int
        cents: int

        @model_validator(mode="before")
        @classmethod
        def read(cls, sent):
            if not isinstance(sent["count"], int):
                raise ValueError(f"the count must be an integer, not {sent['count']!r}")
            if isinstance(sent["cents"], str) and float(sent["cents"]) > 100:
                raise ValueError("at most 100 dollars")
            return {**sent, "cents": to_cents(sent["cents"])}

    assert call(Order, {"count": "2", "cents": "50"})[0].model_dump() == {"count": 2, "cents": 5000}
    assert "at most 100 dollars" in refusal(call, Order, {"count": "2", "cents": "500"}).feedback()
