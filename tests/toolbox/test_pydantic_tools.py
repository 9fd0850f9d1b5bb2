"""Tools that run pydantic's validators themselves: classes, and `@coerced` functions."""

import asyncio
import dataclasses
import datetime
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, validate_call
from pydantic.json_schema import SkipJsonSchema

from tests.support import in_a_thread, obj, twice, with_copies
from tests.toolbox.shapes import Script, call, faults, send, turn
from tool_arg_coerce import SchemaError, Toolbox, coerced

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class Database:
    pass


class Fee(BaseModel):
    cents: Cents


def boxed(function):
    box = Toolbox()
    box.add(function, name="pay")
    return box


def test_a_partial_of_a_class_is_validated_once_and_keeps_its_bound_value():
    class Pay(BaseModel):
        cents: Cents
        user: str
        zip: str = ""

        @field_validator("zip")
        @classmethod
        def five_digits(cls, text):
            assert len(text) == 5
            return text

    box = boxed(partial(Pay, user="u1"))
    assert send(box, "pay", {"cents": "5"}).value.model_dump() == {"cents": 500, "user": "u1", "zip": ""}
    assert faults(send(box, "pay", {"cents": 5, "user": "u2"})) == [("user", "unknown_key")]
    assert send(box, "pay", {"cents": 5, "zip": "1"}).refused


@pytest.mark.parametrize("strict", [False, True])
def test_a_class_takes_context(strict):
    class Pay(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True, strict=strict)
        cents: Cents
        day: datetime.date
        user: SkipJsonSchema[str]
        database: Database | None = None

    box, database, sent = boxed(Pay), Database(), {"cents": 5, "day": "2027-01-04"}
    made = box.dispatch(call("text", "pay", sent), context={"user": "u1", "database": database}).value
    assert dict(made) == {"cents": 500, "day": datetime.date(2027, 1, 4), "user": "u1", "database": database}
    assert box.dispatch(call("text", "pay", {**sent, "user": "u2"}), context={"user": "u1"}).refused
    with pytest.raises(TypeError, match="'user'"):
        send(box, "pay", sent)


class Order(BaseModel, extra="allow"):
    n: int
    user: SkipJsonSchema[str] = Field("nobody", alias="userId")


@dataclasses.dataclass
class PlainOrder:
    n: int
    user: SkipJsonSchema[str]


@pytest.mark.parametrize("tool", [Order, PlainOrder])
def test_the_model_neither_sees_nor_sets_a_field_that_the_context_fills(tool):
    calls = [("pay", {"n": 1, **more}) for more in ({}, {"user": "x"}, {"userId": "x"})]
    model = Script(turn("openai", *calls), turn("openai", calls[0]), "Done.")
    run = boxed(tool).run(model, "Go.", provider="openai", context={"user": "hunter2"})
    assert [outcome.refused for outcome in run.outcomes] == [False, True, True, False]
    assert (run.outcomes[0].value.user, run.outcomes[0].message["content"]) == ("hunter2", '{"n": 1}')
    assert "hunter2" not in repr(run.messages)


class Login(BaseModel):
    pin: SkipJsonSchema[int]


@coerced
def login(pin: int = 0):
    return pin


@pytest.mark.parametrize("between", [in_a_thread, with_copies, twice])
def test_a_decorator_above_coerced_does_not_make_a_validator_apply_twice(between):
    received, approved = [], []

    @between
    @coerced
    def pay(
        amount: Annotated[int, AfterValidator(lambda amount: amount * 100)],
        day: datetime.date,
        user: SkipJsonSchema[str],
    ):
        received.append((amount, day, user))

    reply, box = 'pay(amount="5", day="2030-01-02")', boxed(pay)
    keywords = {"provider": "text", "context": {"user": "ann"}, "approve": lambda call: not approved.append(call.args)}
    box.respond(reply, **keywords)
    asyncio.run(box.arespond(reply, **keywords))
    assert set(received) == {(500, datetime.date(2030, 1, 2), "ann")} and [args["amount"] for args in approved] == [
        500,
        500,
    ]


@pytest.mark.parametrize(("tool", "schema"), [(Login, None), (login, obj())])
def test_a_context_value_that_fails_validation_is_not_quoted_to_the_model(tool, schema):
    box = Toolbox()
    box.add(tool, name="pay", schema=schema)
    told = box.dispatch(call("text", "pay", {}), context={"pin": "hunter2"}).message["content"]
    assert "failed with" in told and "hunter2" not in told


@pytest.mark.parametrize("wrap", [lambda function: function, partial, coerced])
def test_validate_call_is_refused_since_it_would_make_cents_of_cents(wrap):
    @validate_call
    def pay(cents: Cents): ...

    with pytest.raises(SchemaError, match="Take @validate_call off pay"):
        boxed(wrap(pay))
