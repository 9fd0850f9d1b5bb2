"""Users' before, wrap and plain validators see a value before any rule does."""

import copy
import json
from datetime import date
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    Secret,
    StrictInt,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    create_model,
    dataclasses,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault
from typing_extensions import TypedDict

from tests.integrations import drivers
from tests.support import problems, refusal
from tool_arg_coerce import Coerce, ToolError, coerce_args, coerce_value, coerced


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
            raise TypeError(f"Expected {kind.__name__}, got {type(value).__name__}")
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
    """What a tool gets and the rules recorded. Pydantic must build the same from what `Coerce` hands it."""

    def tool(value):
        return value

    tool.__annotations__ = {"value": annotation}
    events, original = [], copy.deepcopy(sent)
    got = coerced(tool, on_call=events.append, **options)(sent)
    assert repr(sent) == repr(original)
    assert repr(TypeAdapter(Annotated[annotation, Coerce(**options)]).validate_python(original)) == repr(got)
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


def test_an_error_on_an_object_converts_a_field_only_if_no_other_could_be_meant():
    class Order(BaseModel):
        amount: int
        qty: int

        @model_validator(mode="before")
        @classmethod
        def total(cls, data):
            return {"amount": to_cents(data["amount"]), "qty": max(data["qty"], 1)}

    assert call(Order, {"amount": 1200, "qty": "2"}) == (Order(amount=1200, qty=2), [(".qty", "text_to_integer")])
    assert problems(call, Order, {"amount": "12.00", "qty": "2"}) == [("value.amount", "type"), ("value.qty", "type")]


def limited(error):
    """Reads text as dollars, and raises the error for more than 100 of them. An integer is cents."""

    def dollars(value):
        if isinstance(value, str) and Decimal(value) > 100:
            raise error("At most 100 dollars")
        return to_cents(value)

    return dollars


def with_model_validator(function, **fields):
    validate = model_validator(mode="before")(lambda data: {**data, "cents": function(data["cents"])})
    return create_model("Pay", __validators__={"validate": validate}, cents=(int, ...), **fields)


def with_own_init(function):
    class Pay(BaseModel):
        cents: before(int, function)

        def __init__(self, **fields):
            super().__init__(**fields)

    return Pay


# Each is given a validator and a text, and returns an annotation and what is sent for it.
PLACES = {
    "alone": lambda f, text: (before(int, f), text),
    "float": lambda f, text: (before(float, f), text),
    "optional": lambda f, text: (before(int, f) | None, text),
    "union": lambda f, text: (before(int, f) | float, text),
    "beside another": lambda f, text: (before(int, f) | before(float, abs), text),
    "under another": lambda f, text: (before(before(int, f), str.strip), f" {text}"),
    "wrap": lambda f, text: (Annotated[int, WrapValidator(lambda value, handler: handler(f(value)))], text),
    "list": lambda f, text: (list[before(int, f)], [text]),
    "whole list": lambda f, text: (before(list[int], lambda items: list(map(f, items))), [text]),
    "field": lambda f, text: (create_model("Pay", cents=(before(int, f), ...)), {"cents": text}),
    "model": lambda f, text: (with_model_validator(f), {"cents": text}),
    "model of two": lambda f, text: (with_model_validator(f, qty=(int, 1)), {"cents": text, "qty": "2"}),
    "models": lambda f, text: (with_model_validator(f) | create_model("Tip", cents=(int, ...)), {"cents": text}),
    "own init": lambda f, text: (with_own_init(f), {"cents": text}),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("error", [ValueError, PermissionError, ArithmeticError, ToolError, KeyError, TypeError])
def test_a_validators_refusal_is_final(place, error):
    seen = []

    def dollars(value):
        seen.append(value)
        return limited(error)(value)

    for text, strict in product(("500", "500.00"), (False, True)):
        seen.clear()
        said = refusal(call, *PLACES[place](dollars, text), strict=strict).feedback()
        assert set(seen) == {text}
        if error in (ValueError, ToolError) and not (strict and place == "own init"):
            assert "At most 100 dollars" in said


def test_a_validator_still_reads_what_it_does_not_refuse():
    assert call(before(int, limited(PermissionError)), "50.00") == (5000, [])


@pytest.mark.parametrize(
    "validator",
    [
        lambda value: Decimal(value) * 1.5 if isinstance(value, str) else value,
        lambda value: None if value == "500" else value,
    ],
    ids=["a TypeError after the text was read", "a result that the type refuses"],
)
def test_a_validator_that_fails_after_reading_the_text_is_not_given_the_number(validator):
    refusal(call, before(int, validator), "500")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("error", "hint"), [(ValueError, "At most 100 dollars."), (OSError, "Checking it failed with OSError.")]
)
def test_a_refusal_names_the_type_to_send_and_does_not_offer_the_number(strict, error, hint):
    (problem,) = refusal(call, before(int, limited(error)), "500", strict=strict).problems
    assert (problem.code, problem.expected, problem.hint) == ("invalid", "an integer", hint)


def test_the_words_of_a_refusal_do_not_quote_a_secret():
    def quote(value):
        raise ToolError(f"Wrong: {value}")

    for annotation in (before(Secret[int], quote), before(Secret[int], quote) | float):
        error = refusal(call, annotation, "4711")
        assert "4711" not in f"{error.feedback()} {error.__cause__}"


def test_a_constraint_judges_what_the_validator_made():
    for sent, strict in product(("12.00", "12"), (False, True)):
        assert problems(call, Annotated[Cents, Field(le=1000)], sent, strict=strict) == [("value", "invalid")]


def test_a_validator_behind_a_models_own_init_is_given_what_was_sent():
    assert call(with_own_init(to_cents), {"cents": "12.00"})[0].cents == 1200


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
    pytest.importorskip("mcp.server.mcpserver")
    seen = {}

    def noting(key, function):
        return lambda value: function(seen.update({key: value}) or value)

    def tool(
        cents: before(int, noting("cents", to_cents)),
        force: before(bool, noting("force", lambda value: value)),
        count: before(int, noting("count", lambda text: text.replace(",", ""))) = 0,
    ):
        return f"{cents} {force} {count}"

    def handed(**sent):
        """What the tool returned, and what each validator was given last, which was by the framework."""
        return drivers.mcp({"tool": tool}, [("tool", sent)], {}).replies[0].text, seen

    assert handed(cents="12.00", force="true") == ("1200 True 0", {"cents": "12.00", "force": True})
    assert handed(cents=1, force=True, count="5") == ("1 True 5", {"cents": 1, "force": True, "count": "5"})


def test_a_models_own_init_sees_a_value_as_it_was_sent_and_its_refusal_is_final():
    class Payment(BaseModel):
        cents: int

        def __init__(self, cents):
            if isinstance(cents, str) and float(cents) > 100:
                raise ValueError("over the limit")
            super().__init__(cents=to_cents(cents))

    @coerced
    def pay(payment: Payment):
        return payment.cents

    assert pay({"cents": "5.00"}) == 500
    assert "over the limit" in refusal(pay, {"cents": "500.00"}).feedback()
