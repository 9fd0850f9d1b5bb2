from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Protocol

import pytest
from pydantic import AfterValidator, BaseModel, Field, StrictBool
from typing_extensions import NotRequired, Self, TypedDict, Unpack

from tests.support import problems, refusal
from tool_arg_coerce import Coercer, SchemaError, coerce_args, coerced


@coerced
def set_rate_limit(limit: int, enabled: bool = True, *, burst: float = 1.0):
    """Set the limit."""
    return limit, enabled, burst


@coerced
def uses_a_later_class(point: Point):
    return point


class Point(BaseModel):
    x: int


def test_positional_and_keyword_arguments():
    assert set_rate_limit("20", "false", burst="2.5") == (20, False, 2.5)
    assert set_rate_limit(limit=20) == set_rate_limit(20) == set_rate_limit("20", None) == (20, True, 1.0)
    assert type(set_rate_limit(1, burst=2)[2]) is float


def test_the_function_is_still_itself():
    assert (set_rate_limit.__name__, set_rate_limit.__doc__) == ("set_rate_limit", "Set the limit.")
    assert list(inspect.signature(set_rate_limit).parameters) == ["limit", "enabled", "burst"]


def test_a_refused_call_does_not_run():
    calls = []

    @coerced(strict=True)
    def delete_account(account_id: int, confirm: bool):
        calls.append((account_id, confirm))

    error = refusal(delete_account, account_id=7, confirm="false")
    assert 'confirm: expected a boolean, got the string "false". Send false, without quotes.' in str(error)
    assert error.tool == "delete_account"
    delete_account(7.0, confirm=False)
    assert calls == [(7, False)] and type(calls[0][0]) is int


def test_an_undeclared_key_has_nowhere_to_go():
    assert problems(set_rate_limit, limt=1) == [("limt", "unknown_key"), ("limit", "missing")]
    assert 'Did you mean "enabled"?' in str(refusal(set_rate_limit, 1, enable=True))
    assert coerced(extra="drop")(set_rate_limit)(1, other=2) == (1, True, 1.0)
    assert coerced(lambda a=0: a)(arguments={"a": 1}) == 1


def test_a_programming_mistake_is_still_a_type_error():
    for args, kwargs in (((1, True, 3), {}), ((1,), {"limit": 2})):
        with pytest.raises(TypeError):
            set_rate_limit(*args, **kwargs)


def test_variadic_and_positional_only_parameters():
    @coerced
    def tool(a: int, b: int = 2, /, *days: date, **flags: bool):
        return a, b, days, flags

    assert tool("1", None, "2030-01-02", a="yes", x=0) == (1, 2, (date(2030, 1, 2),), {"a": True, "x": False})
    assert tool(a="1") == (1, 2, (), {})
    assert problems(tool, 1, 2, "soon", x="maybe") == [("days[0]", "type"), ("x", "type")]
    assert Coercer(tool).schema["additionalProperties"] == {"type": "boolean"}

    @coerced(strict={"ids"})
    def careful(note: str, *ids: int, **weights: float):
        return note, ids, weights

    assert repr(careful(1, w="2")) == "('1', (), {'w': 2.0})"
    assert problems(careful, 1, "2") == [("ids[0]", "type")]


class Paging(TypedDict):
    page: int
    size: NotRequired[int]


def test_unpacked_keywords():
    @coerced
    def tool(**paging: Unpack[Paging]):
        return paging

    assert tool(page="1") == {"page": 1}
    assert problems(tool, size="2", other=1) == [("other", "unknown_key"), ("page", "missing")]


def test_methods_of_every_kind():
    class Service:
        @coerced
        def plain(self: Service, n: int, day: date | None = None):
            return self, n

        @coerced
        @classmethod
        def outer(cls, n: int):
            return cls, n

        @classmethod
        @coerced
        def inner(cls: type[Service], n: int):
            return cls, n

        @coerced
        @staticmethod
        def static(cls: int):
            return None, cls

        def date(self): ...

        async def __call__(self, n: int):
            return n

    service = Service()
    assert service.plain("1") == service.plain(n=1) == (service, 1)
    assert Service.outer("1") == service.inner("1") == (Service, 1)
    assert service.static("1") == (None, 1)
    assert list(Coercer(service.plain).schema["properties"]) == ["n", "day"]
    assert asyncio.run(coerced(service)("1")) == 1
    assert coerced(functools.partial(Service.plain.__wrapped__, service))("1") == (service, 1)


def test_coroutines_and_generators_keep_their_kind():
    seen = []

    @coerced
    async def coroutine(n: int):
        return n

    @coerced
    def generator(n: int):
        return (yield n)

    @coerced
    async def stream(n: int):
        try:
            seen.append((yield n))
            yield n + 1
        except KeyError:
            yield "caught"
        finally:
            seen.append("closed")

    async def drive():
        first, second = stream("1"), stream("1")
        steps = [await first.asend(None), await first.asend("sent"), await first.athrow(KeyError())]
        await first.aclose()
        return steps, [each async for each in second]

    assert inspect.iscoroutinefunction(coroutine) and asyncio.run(coroutine("1")) == 1
    assert inspect.isgeneratorfunction(generator) and list(generator("1")) == [1]
    assert inspect.isasyncgenfunction(stream) and asyncio.run(drive()) == ([1, 2, "caught"], [1, 2])
    assert seen == ["sent", "closed", None, "closed"]
    refusal(asyncio.run, coroutine("x"))


def test_forward_references_and_local_classes():
    def make():
        class Early(BaseModel):
            n: int

        @coerced
        def tool(early: Early, late: list[Late]):
            return early.n, late[0].n

        class Late(Early): ...

        return tool

    assert uses_a_later_class({"x": "1"}) == Point(x=1)
    assert make()({"n": "1"}, [{"n": "2"}]) == (1, 2)
    assert coerce_args({"early": {"n": "1"}, "late": []}, fn=make())["early"].n == 1


def test_an_annotation_that_cannot_be_used_names_its_parameter():
    @coerced
    def unresolved(thing: Nowhere) -> AlsoNowhere: ...  # noqa: F821

    with pytest.raises(SchemaError, match=r"parameter 'thing' of unresolved.*Nowhere"):
        unresolved(1)
    with pytest.raises(SchemaError, match="parameter 'thing' of broken"):

        @coerced
        def broken(n: list[int], thing: Annotated[int, Field(discriminator="kind")]): ...


class Connection: ...


def test_what_a_model_cannot_send_passes_through():
    class Clock(Protocol):
        def now(self): ...

    @dataclass
    class Dependencies:
        connection: Connection

    @coerced
    def tool(a: Connection | None, b: list[Connection], c: Clock, d: Callable, e: Dependencies, f, n: int):
        return a, b, c, d, e, f, n

    things = [object() for _ in range(6)]
    assert tool(*things, "1") == tool(*things, n=1) == (*things, 1)
    assert Coercer(tool).schema["properties"] == {"f": {}, "n": {"type": "integer"}}


def test_fields_as_defaults_and_aliases():
    @coerced
    def tool(start: int = Field(alias="from", ge=0), tags: list[str] = Field(default_factory=list)):  # noqa: B008
        return start, tags

    assert tool(**{"from": "1"}) == tool(start="1") == tool(1) == (1, [])
    assert problems(tool, -1) == [("start", "range")]
    assert problems(tool) == [("", "missing")]
    refusal(tool, start=1, **{"from": 2})
    assert Coercer(tool).schema["required"] == ["from"]
    assert coerce_args({"from": "1"}, fn=tool) == {"start": 1}
    assert problems(coerce_args, {"from": "1"}, fn=tool, strict={"start"}) == [("from", "type")]


def test_strictness_is_never_loosened():
    @coerced(strict={"confirm"})
    def tool(n: int, confirm: bool, force: StrictBool | None = None):
        return n

    assert tool("1", True) == 1
    assert problems(tool, "1", "true", "null") == [("confirm", "type"), ("force", "type")]
    sent = {"n": "1", "confirm": "true"}
    assert problems(coerce_args, sent, fn=tool, strict=False) == [("confirm", "type")]
    assert problems(coerce_args, sent, fn=functools.partial(tool)) == [("confirm", "type")]
    assert problems(coerced(strict={"n"})(tool), **sent) == [("n", "type"), ("confirm", "type")]


@pytest.mark.parametrize("thing", [True, Point])
def test_only_functions_are_decorated(thing):
    with pytest.raises(TypeError, match="goes on a function"):
        coerced(thing)


LIMIT = 1000


def test_a_local_name_in_a_constraint_wins_over_a_global():
    def make(LIMIT, max):
        @coerced
        def tool(n: Annotated[int, Field(le=LIMIT)], m: Annotated[int, Field(le=max)]): ...

        return tool

    assert problems(make(5, 5), 6, 6) == [("n", "range"), ("m", "range")]


def test_coercing_twice_builds_once_and_stays_strict():
    class Till:
        @coerced(strict={"sure"})
        def __call__(
            self, cents: Annotated[int, AfterValidator(lambda n: n * 100)], sure: bool, like: Self | None = None
        ):
            return cents

    till = Till()
    passing = functools.wraps(till.__call__)(lambda *args, **kwargs: till(*args, **kwargs))
    for inner in (till, till.__call__, passing):
        assert coerced(inner)("5", True, till) == 500
        assert problems(coerced(inner), 5, "true") == [("sure", "type")]
        assert problems(coerce_args, {"cents": 5, "sure": "true"}, fn=inner) == [("sure", "type")]


def test_a_hidden_parameter_that_is_left_out_is_a_type_error():
    @coerced
    def tool(connection: Connection, n: int, /): ...

    with pytest.raises(TypeError, match="connection"):
        tool(n=1)


def test_a_callable_without_a_signature():
    def tool(): ...

    tool.__signature__ = 5
    with pytest.raises(SchemaError, match="signature of tool"):
        Coercer(tool)
