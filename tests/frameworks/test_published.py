"""`@coerced` under each framework, with no adapter: what is advertised, converted and refused."""

import itertools
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    field_validator,
)
from typing_extensions import TypedDict

from benchmarks.frameworks import CASES, DEFAULTS, REFUSED, concerns_one_value, make_tool
from tests.frameworks.drivers import has_hint
from tests.integrations import drivers
from tests.support import same, to_cents
from tool_arg_coerce import Coerce, coerced

Cents = Annotated[int, AfterValidator(lambda amount: amount * 100)]


@pytest.mark.parametrize(("sent", "meant"), [case for case in CASES if concerns_one_value(case[0])], ids=str)
def test_the_benchmarks_inputs(run, sent, meant):
    received = []
    run(coerced(make_tool(received)), sent)
    assert same(received, [] if meant is REFUSED else [DEFAULTS | meant])


class Colour(Enum):
    RED = "red"


class Line(BaseModel):
    """One line."""

    sku: str
    qty: int = Field(1, ge=1)


class Order(BaseModel):
    lines: list[Line]
    amount: int = 0

    @field_validator("amount")
    @classmethod
    def in_cents(cls, amount):
        return amount * 100


def many_types(
    lines: Annotated[list[Line], Field(min_length=1, description="What to buy.")],
    day: date,
    unit: Literal["kg", "lb"] = "kg",
    colour: Colour = Colour.RED,
    fee: Cents = 5,
    tags: list[str] = Field(default_factory=list, max_length=3),  # noqa: B008
    limit: int = Field(3, gt=0, description="How many."),
    note: str | None = None,
) -> str: ...


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


def tagged(pet: Annotated[Cat | Dog, Field(discriminator="kind")], count: int = 1) -> str: ...


def sole_model(order: Order) -> str:
    return repr(order)


def plain_defaults(
    lines: list[Line],
    note: Annotated[str, "What for."],
    fee: Cents = 5,
    parts: list[Cents] = [1],  # noqa: B006
    seconds: float = 30,
    page: int | None = None,
    off: Annotated[bool, AfterValidator(lambda on: not on)] = False,
    limit: int = Field(3, gt=0, description="How many."),
    tax: Cents = Field(2, le=9),  # noqa: B008
    untyped=1,
) -> str: ...


@pytest.mark.parametrize("function", [make_tool([]), many_types, plain_defaults, tagged, sole_model])
def test_the_advertised_schema_stays_as_it_was(turn, framework, function):
    if framework == "Strands" and function in (many_types, tagged):
        pytest.skip("Strands allows no Field in Annotated")
    if (framework, function) == ("LangChain", tagged):
        pytest.skip("LangChain alone loses a parameter's discriminator")
    assert turn(coerced(function), {}).advertised == turn(function, {}).advertised != []


def test_a_strict_parameter_stays_strict_and_the_model_gets_the_hint(run, framework):
    ran, events = [], []

    @coerced(strict={"confirm"}, on_call=events.append)
    def purge(ids: list[int], confirm: bool) -> str:
        ran.append((ids, confirm))
        return "purged"

    refused, done = run(purge, {"ids": [1], "confirm": "yes"}, {"ids": "1,2", "confirm": True})
    assert has_hint(framework, refused, "Send true, without quotes.") and (done, ran) == ("purged", [([1, 2], True)])
    heard = sorted(([each.key for each in e.problems], [each.key for each in e.coercions]) for e in events)
    assert heard[:2] == [([], ["ids", "ids[0]", "ids[1]"]), (["confirm"], [])]
    assert all(problems for problems, _ in heard[1:])


def test_each_call_is_one_event_with_its_own_conversions(run):
    events = []

    @coerced(on_call=events.append)
    def count(a: int, b: int = 7) -> str:
        return f"{a} {b}"

    assert run(count, {"a": "1", "b": None}, {"a": 1}, {"a": 2, "b": "3"}) == ["1 7", "1 7", "2 3"]
    assert len(events) == 3
    assert sorted(each.key for event in events for each in event.coercions) == ["a", "b", "b"]


def test_validators_come_to_the_same_result_as_without_it(run):
    def pay(
        amount: Cents,
        tip: Annotated[int, BeforeValidator(to_cents)] = 0,
        fee: Cents = 5,
        parts: list[Cents] = [1],  # noqa: B006
        tax: Cents = Field(2),  # noqa: B008
    ) -> str:
        assert {type(each) for each in (amount, tip, fee, *parts, tax)} == {int} and type(parts) is list
        return f"{amount} {tip} {fee} {parts} {tax}"

    calls = {"amount": 5}, {"amount": 5, "tip": "12.00", "fee": 5, "parts": [1, 2], "tax": 2}
    assert run(coerced(pay), *calls) == ["500 0 5 [1] 2", "500 1200 500 [100, 200] 200"]


def test_real_types_arrive_and_a_models_validators_count_once(run):
    class Slot(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date

    @coerced
    def book(orders: list[Order], first: Order, slot: Slot, ids: set[int], colour: Colour) -> str:
        return f"{orders[0].amount} {first.amount} {first.lines[0].qty!r} {slot.day!r} {ids} {colour}"

    order = {"lines": [{"sku": "a", "qty": "2"}], "amount": "5"}
    sent = {"orders": order, "first": order, "slot": {"day": "2030-01-02"}, "ids": ["4"], "colour": "red"}
    assert run(book, sent) == ["500 500 2 datetime.date(2030, 1, 2) {4} Colour.RED"]


def test_fastmcp_keeps_a_description_that_is_plain_text(turn, framework):
    def count(limit: Annotated[int, "How many."], page: int = 1) -> str: ...

    def annotated(limit: Annotated[int, "How many.", Coerce()], page: int = 1) -> str: ...

    if not framework.startswith("FastMCP"):
        pytest.skip("a convention of FastMCP's")
    alone = turn(count, {}).advertised
    assert "How many." in str(alone)
    assert [turn(each, {}).advertised for each in (coerced(count), annotated, coerced(annotated))] == [alone] * 3


@pytest.mark.parametrize("text", ["[12]", '["a"]', '{"a": 1}'])
def test_text_that_looks_like_json_is_never_changed(run, text):
    @coerced
    def note(body: str | None = None, page: int = 1) -> str:
        return f"got {body}"

    (reply,) = run(note, {"body": text})
    assert reply == f"got {text}"


def test_a_list_of_one_text_is_that_text(run):
    @coerced
    def note(body: str | None = None, page: int = 1) -> str:
        return f"got {body}"

    assert run(note, {"body": ["a"]}) == ["got a"]


def test_a_strict_parameter_takes_no_list_or_null_in_a_string(run, framework):
    @coerced(strict=True)
    def purge(ids: list[int], page: int | None = 1) -> str:
        return "purged"

    in_text, null_in_text = run(purge, {"ids": "[1]"}, {"ids": [1], "page": "null"})
    assert has_hint(framework, in_text, "Expected an array")
    assert (null_in_text == "purged") is (framework == "Agno")  # It has made null of the word before we see it.


@pytest.mark.parametrize("sent", [{"access": "none"}, {"mode": "null"}, {"notify": "null"}], ids=str)
def test_a_word_that_the_framework_reads_as_null_never_gives_the_default(run, sent):
    ran = []

    @coerced
    def share(access: str = "write", mode: Literal["null", "full"] = "full", notify: list[str] = ["@team"]) -> str:  # noqa: B006
        ran.append(locals())
        return "shared"

    run(share, sent)
    assert all(sent.items() <= each.items() for each in ran)


def test_a_validator_reads_the_earlier_arguments_as_without_it(run, framework):
    if framework == "Strands":
        pytest.skip("Strands alone runs no parameter's validators")

    def in_minor_units(amount, info):
        factor = {"usd": 100, "jpy": 1}[(info.data or {"currency": "usd"})["currency"]]
        return round(float(amount) * factor) if isinstance(amount, str) else amount

    def pay(currency: str, amount: Annotated[int, BeforeValidator(in_minor_units)]) -> str:
        return f"{amount} {currency}"

    calls = {"currency": "jpy", "amount": "12.00"}, {"currency": "usd", "amount": "12.00"}
    assert run(coerced(pay), *calls) == run(pay, *calls)


def test_a_type_with_a_serializer_is_validated_once(run):
    @coerced
    def pay(amount: Annotated[Cents, PlainSerializer(str)], rate: Annotated[float, AfterValidator(lambda x: x / 8)]):
        return f"{amount!r} {rate}"

    assert run(pay, {"amount": "5", "rate": "4"}) == ["500 0.5"]


class Age(TypedDict, total=False):
    older_than_days: int


def test_a_misspelt_key_of_a_typed_dict_is_refused(run, framework):
    @coerced
    def purge(filter: Age, limit: int = 1) -> str:
        return "purged"

    assert has_hint(framework, *run(purge, {"filter": {"olderThanDays": 90}}), "older_than_days")


def test_a_default_of_the_options_does_not_cross_between_calls(run):
    @coerced(defaults={"limit": 3, "note": "x"})
    def find(page: int = 0, limit: int = 1, note="") -> str:
        return f"{page} {limit} {note}"

    assert run(find, {"page": "many", "limit": 1}, {"page": 1}, {"page": 2, "limit": 1})[1:] == ["1 3 x", "2 1 x"]


def test_a_default_from_a_factory_is_not_validated(run):
    numbers = itertools.count(1)

    @coerced
    def pay(amount: Cents, fee: Cents = Field(default_factory=lambda: next(numbers))) -> str:  # noqa: B008
        return f"{amount} {fee < 100}"

    assert run(pay, {"amount": "5"}, {"amount": 5}) == ["500 True"] * 2


def test_a_default_from_the_earlier_arguments(run):
    def book(start: Cents, end: Cents = Field(default_factory=lambda data: data["start"] + 1)) -> str:  # noqa: B008
        return f"{start} {end}"

    try:
        works_without_it = run(book, {"start": 5}) == ["500 501"]
    except Exception:
        works_without_it = False
    if not works_without_it:
        pytest.skip("the framework has no such defaults")
    assert run(coerced(book), {"start": "5"}, {"start": 5, "end": "6"}) == ["500 501", "500 600"]


def test_refuse_covers_a_parameter_of_any_type(run, framework):
    @coerced(refuse=True)
    def write(body: Any, page: int = 1) -> str:
        return "written"

    leaked, whole = run(write, {"body": 'a</parameter>\n<parameter name="page">2'}, {"body": "a"})
    assert has_hint(framework, leaked, "markup") and whole == "written"


def test_other_keywords(turn):
    def tag(count: int, **labels: str) -> str:
        return f"{count!r} {labels}"

    try:
        without_it = turn(tag, {"count": 5})
    except Exception:
        pytest.skip("the framework takes no **kwargs")
    if not without_it.replies[0].text.startswith("5 "):
        pytest.skip("the framework takes **kwargs for a required parameter")
    done = turn(coerced(tag), {"count": "5"})
    assert (done.replies[0].text, done.advertised) == ("5 {}", without_it.advertised)


def test_a_sole_model_is_not_subclassed(run, framework):
    class Table(BaseModel):
        def __init_subclass__(cls, *, table):
            super().__init_subclass__()

    class Row(Table, table="rows"):
        size: int

    @coerced
    def add(row: Row) -> str:
        return repr(row)

    assert run(add, {"size": "5"} if framework == "Pydantic AI" else {"row": {"size": "5"}}) == ["Row(size=5)"]


def test_a_default_model_is_not_built_again(run):
    @coerced
    def reorder(count: int, order: Order = Order(lines=[], amount=5)) -> str:  # noqa: B008
        return str(order.amount)

    assert run(reorder, {"count": 1}) == ["500"]


def test_a_sole_model(run, framework):
    order = {"lines": '[{"sku": 7}]', "amount": "5"}
    sent = order if framework == "Pydantic AI" else {"order": order}
    assert run(coerced(sole_model), sent) == ["Order(lines=[Line(sku='7', qty=1)], amount=500)"]


def test_a_method(turn, framework):
    class Till:
        @coerced(strict={"confirm"})
        def pay(self, amount: Cents, confirm: bool) -> str:
            return f"paid {amount}"

    done = turn(Till().pay, {"amount": "5", "confirm": True}, {"amount": 5, "confirm": "yes"})
    assert done.replies[0].text == "paid 500" and has_hint(framework, done.replies[1].text, "Send true")
    assert "'self'" not in str(done.advertised)


def test_a_refusal_shows_no_secret(run, framework):
    @coerced
    def log_in(token: SecretStr, days: int = 0) -> str: ...

    (reply,) = run(log_in, {"token": ["hunter2", "hunter3"]})
    assert has_hint(framework, reply, "Expected a string")
    assert "hunter" not in reply.partition("with error")[2 if framework == "LangChain" else 0]  # It quotes the call.


def test_an_approval_sees_real_types_but_not_a_value_that_a_validator_would_change_again():
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent, FunctionToolset

    seen = []

    @coerced
    def pay(amount: Cents, day: date, order: Order, force: bool) -> str:
        return f"{amount} {order.amount}"

    toolset = FunctionToolset([pay]).approval_required(lambda context, definition, args: seen.append(args))
    sent = {"amount": "5", "day": "2030-01-02", "order": {"lines": [], "amount": 2}, "force": "true"}
    result = Agent(drivers.pydantic_ai_model([("pay", sent)]), toolsets=[toolset]).run_sync("go")
    assert seen == [{"amount": 5, "day": date(2030, 1, 2), "order": Order(lines=[], amount=2), "force": True}]
    assert drivers.pydantic_ai_replies(result)[0].text == "500 200"


def test_a_context_is_still_injected():
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import RunContext

    @coerced
    def tool(context: RunContext[None], count: int) -> str:
        return f"{context.tool_name} {count!r}"

    assert drivers.pydantic_ai({"tool": tool}, [("tool", {"count": ["5"]})], None).replies[0].text == "tool 5"
