"""A tool gets the same value under a framework as in a direct call, whatever happens on the way."""

import asyncio
import copy
import functools
import gc
import inspect
import json
import logging
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AnyUrl,
    Base64Str,
    BaseModel,
    BeforeValidator,
    Field,
    Json,
    PlainSerializer,
    SecretStr,
    Strict,
    StringConstraints,
    WrapValidator,
    model_validator,
    validate_call,
)

from tests.frameworks.drivers import SHOW_THE_WHOLE_CALL, has_hint, is_installed
from tests.integrations import drivers
from tests.support import in_a_thread, to_cents, twice, with_copies
from tool_arg_coerce import CoercionError, coerced
from tool_arg_coerce._python.states import state_of

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
each_spelling = pytest.mark.parametrize("decorate", [coerced, coerced(framework=True)], ids=["plain", "framework"])


class Colour(Enum):
    RED = "red"


class Login(BaseModel):
    host: str = Field(alias="hostName")
    port: int = 22
    token: str = Field("", exclude=True)


class Fee(BaseModel):
    amount: int

    @model_validator(mode="after")
    def in_cents(self):
        self.amount *= 100
        return self


@dataclass
class Span:
    days: Cents


def doubled(span):
    span.days *= 2
    return span


def pop_dollars(entries):
    return {"cents": entries.pop("dollars") * 100} if "dollars" in entries else entries


NUMBERS = [0, 7, "7", "7.0", [7], True, "seven", None]
DAYS = ["2030-01-02", ["2030-01-02"], "2030-02-31", 5]
# Each type, with what a model may send for it, and a default.
TYPES = [
    (int, NUMBERS, 7),
    (int, NUMBERS, None),
    (float, [7, 7.5, "7", None], 7),
    (bool, [True, "yes", 0, "maybe"], False),
    (str | None, ["a", 7, "[1]", ["a"]], "b"),
    (Literal["a", "b"], ["a", '"b"', "c"], "a"),
    (list[int], [[7], "[7]", "1,2", 7, []], [7]),
    (set[int], [[7], ["7", 8], [7, 7]], {7}),
    (tuple[int, str], [[7, "a"], ["7", 8], [7]], (7, "a")),
    (dict[int, float], [{"7": 1}, '{"7": "1"}', {"x": 1}], {7: 1}),
    (date, DAYS, date(2030, 1, 2)),
    (Annotated[date, Strict()], DAYS, date(2030, 1, 2)),
    (Decimal, ["1.50", 2, "x"], Decimal("1.50")),
    (Path, ["a/b", 7, ""], Path("a")),
    (AnyUrl, ["https://a.test", "a"], "https://b.test"),
    (Colour, ["red", ["red"], "blue"], Colour.RED),
    (SecretStr, ["hunter2", 7], None),
    (Json[list[int]], ["[7]"], None),
    (Base64Str, ["WVE9PQ==", "YQ=="], None),
    (Login, [{"hostName": "h"}, {"hostName": "h", "port": "1", "token": "t"}, {}], Login(hostName="d")),
    (Fee, [{"amount": 7}, '{"amount": "7"}'], Fee(amount=7)),
    (list[Fee], [[{"amount": 7}], {"amount": "7"}], [Fee(amount=7)]),
    (Cents, NUMBERS, 7),
    (Cents | None, NUMBERS, 7),
    (list[Cents], [[7], ["7"], "7,8", []], [7]),
    (Annotated[Cents, PlainSerializer(lambda cents: cents / 100)], NUMBERS, 7),
    (Annotated[int, BeforeValidator(to_cents)], [7, "7", "7.50", "seven"], 7),
    (Annotated[int, WrapValidator(lambda value, build: build(value) + 1)], NUMBERS, 7),
    (Annotated[bool, AfterValidator(lambda on: not on)], [True, False, "no"], False),
    (Annotated[list[int] | None, AfterValidator(lambda ids: ids or [0])], [None, [7], "7"], None),
    (Annotated[str, AfterValidator(str.upper)], ["a", "A", 7], "a"),
    (Annotated[str, StringConstraints(strip_whitespace=True, max_length=3)], [" abc ", "abcd"], " a"),
    (Annotated[date, AfterValidator(lambda day: day + timedelta(1))], DAYS, date(2030, 1, 2)),
    (Annotated[Span, AfterValidator(doubled)], [{"days": 7}, {"days": "7"}], Span(7)),
    (Annotated[dict[str, int], BeforeValidator(pop_dollars)], [{"dollars": 7}, {"cents": "7"}], {"dollars": 7}),
]


def function_of(parameters, received):
    """A function of a number and these `(type, default)`s, which notes the state of its arguments under the number."""
    names = [f"p{index}" for index in range(len(parameters))]

    def tool(number, **arguments):
        defaults = {name: default for name, (_, default) in zip(names, parameters, strict=True)}
        received[number] = state_of([arguments.get(name, defaults[name]) for name in names])
        return "done"

    declared = [("number", (int, inspect.Parameter.empty)), *zip(names, parameters, strict=True)]
    tool.__annotations__ = {name: annotation for name, (annotation, _) in declared}
    tool.__signature__ = inspect.Signature(
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in declared
    )
    return tool


def assert_as_direct(run, parameters, calls, **options):
    calls = [{"number": number, **each} for number, each in enumerate(calls)]
    direct, hosted = {}, {}
    function = coerced(function_of(parameters, direct), **options)
    for each in calls:
        with suppress(CoercionError):
            function(**copy.deepcopy(each))
    run(coerced(function_of(parameters, hosted), **options), *copy.deepcopy(calls))
    assert hosted == direct


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
@pytest.mark.parametrize("row", range(len(TYPES)), ids=lambda row: str(row))
def test_each_type_comes_out_as_in_a_direct_call(run, framework, row):
    annotation, values, default = TYPES[row]
    if framework == "OpenAI Agents" and "dict[" in str(annotation):
        pytest.skip("its strict schemas have no maps")
    assert_as_direct(run, [(annotation, default)], [{}, *({"p0": each} for each in sendable(framework, values))])


def sendable(framework, values):
    """Agno may have made null of a word, so there null is refused where the word could be meant."""
    return [each for each in values if each is not None or framework != "Agno"]


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
@settings(max_examples=15, deadline=None)
@given(data=st.data(), strict=st.booleans())
def test_any_signature_comes_out_as_in_a_direct_call(run, framework, data, strict):
    usable = [row for row in TYPES if framework != "OpenAI Agents" or "dict[" not in str(row[0])]
    rows = data.draw(st.lists(st.sampled_from(usable), min_size=1, max_size=4))
    is_required = data.draw(st.lists(st.booleans(), min_size=len(rows), max_size=len(rows)))
    parameters = [
        (row[0], inspect.Parameter.empty if each else row[2]) for row, each in zip(rows, is_required, strict=True)
    ]
    values = {f"p{index}": st.sampled_from(sendable(framework, row[1])) for index, row in enumerate(rows)}
    required = {key: each for (key, each), needed in zip(values.items(), is_required, strict=True) if needed}
    call = st.fixed_dictionaries(required, optional={key: values[key] for key in values if key not in required})
    assert_as_direct(run, parameters, data.draw(st.lists(call, min_size=1, max_size=4)), strict=strict)


def with_own_signature(function):
    wrapper = with_copies(function)
    signature = inspect.signature(function)
    wrapper.__signature__ = signature.replace(parameters=[each.replace() for each in signature.parameters.values()])
    return wrapper


@each_spelling
@pytest.mark.parametrize("between", [twice, with_copies, in_a_thread, with_own_signature, validate_call])
def test_a_decorator_in_between_changes_nothing(run, decorate, between):
    got = set()

    @between
    @decorate
    def pay(amount: Cents, parts: list[Cents], fee: Fee, tip: Cents = 7) -> str:
        got.add(f"{amount} {parts} {fee.amount} {tip}")
        return "paid"

    sent = {"amount": "3", "parts": [1], "fee": {"amount": 2}}
    assert run(pay, sent, {**sent, "tip": 7}) == ["paid"] * 2
    assert got == {"300 [100] 200 7", "300 [100] 200 700"}


def test_a_decorator_in_between_sees_real_types_and_defaults_that_it_can_use(run):
    seen = []

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            given = inspect.signature(function).bind(*args, **kwargs).arguments
            seen.append((given["day"].year, given["seconds"] + 1, json.dumps([given["seconds"], given["page"]])))
            return function(*args, **kwargs)

        return wrapper

    @logged
    @coerced(strict=True)
    def wait(day: date, seconds: float = 30, page: int = None) -> str:  # noqa: RUF013
        return f"{seconds!r} {type(seconds).__name__} {page}"

    assert run(wait, {"day": "2030-01-02"}) == ["30 int None"] and seen == [(2030, 31, "[30, null]")]


def test_a_direct_call_is_the_same_once_a_framework_has_the_function(run):
    @coerced
    def pay(fee: Cents = 7, seconds: float = 30) -> str:
        return f"{fee} {seconds}"

    def directly():
        return [pay(), pay(7), pay(fee=7), pay(seconds=30), pay(fee="7")]

    before = directly() + directly()  # The second time takes the shortcuts.
    assert run(pay, {}, {}, {"fee": 7, "seconds": 30}) == ["7 30", "7 30", "700 30.0"]
    assert directly() + directly() == before == ["7 30", "700 30", "700 30", "7 30.0", "700 30"] * 2


def test_a_cache_in_between_tells_a_default_from_the_same_value_sent(run):
    @functools.cache
    @coerced
    def pay(fee: Cents = 7, off: Annotated[bool, AfterValidator(lambda on: not on)] = False) -> str:
        return f"{fee} {off}"

    tool = with_copies(pay)
    assert [run(tool, each)[0] for each in ({"fee": 7}, {}, {"off": False})] == ["700 False", "7 False", "7 True"]


def test_a_default_that_its_validator_leaves_alone_is_passed_as_it_is(run):
    seen = []

    @coerced(defaults={"dry_run": True})
    def book(
        day: Annotated[date, AfterValidator(lambda day: day)] = date(2030, 1, 2),
        sure: Annotated[bool, AfterValidator(bool)] = True,
        dry_run: bool = False,
    ) -> str:
        return f"{day} {sure} {dry_run}"

    def noting(*args, **kwargs):
        seen.extend(map(type, (*args, *kwargs.values())))
        return book(*args, **kwargs)

    assert run(functools.wraps(book)(noting), {}) == ["2030-01-02 True True"] and seen == [date, bool, bool]


def test_a_default_is_validated_if_its_field_asks_for_that(run, framework):
    if framework == "Strands":
        pytest.skip("Strands allows no Field in Annotated")
    validated = Field(validate_default=True)

    @coerced
    def book(day: Annotated[date, validated] = "2030-01-02", fee: Annotated[Cents, validated] = 7) -> str:
        return f"{day!r} {fee}"

    assert run(book, {}, {"fee": 7}) == [book(), book(fee=7)] == ["datetime.date(2030, 1, 2) 700"] * 2


def test_no_shortcut_takes_a_default_for_a_sent_value(run):
    @coerced
    def wait(page: int, seconds: float = 30) -> str:
        return f"{seconds!r} {type(seconds).__name__}"

    @coerced(defaults={"page": 2})
    def find(page: int = 1) -> str:
        return f"{page} {type(page).__name__}"

    assert run(wait, *[{"page": 1}] * 3) == ["30 int"] * 3 and run(find, {}, {}, {}) == ["2 int"] * 3


def test_no_two_calls_share_a_default_and_none_edits_what_was_sent(run):
    @coerced
    def tag(name: str, tags: list[str] = [], fees: list[Cents] = [1]) -> str:  # noqa: B006
        tags.append(name)
        fees.append(2)
        return f"{tags} {fees}"

    calls = {"name": "a"}, {"name": "b"}, {"name": "c", "tags": ["x"]}
    assert run(tag, *calls) == ["['a'] [1, 2]", "['b'] [1, 2]", "['x', 'c'] [1, 2]"] and calls[2]["tags"] == ["x"]


def test_a_validator_reads_the_earlier_arguments_as_built(run, framework):
    def at_most_the_amount(tip, info):
        return min(tip, info.data["amount"] + info.data["fee"])

    @coerced
    def pay(amount: Cents, fee: Cents = 7, tip: Annotated[Cents, AfterValidator(at_most_the_amount)] = 1) -> str:
        return f"{amount} {tip}"

    assert [pay(5, tip=2), pay(amount=5, tip=9), pay(5)] == ["500 200", "500 507", "500 1"]
    if framework not in {*SHOW_THE_WHOLE_CALL, "Pydantic AI"}:
        pytest.skip("it shows a validator no earlier arguments")
    assert run(pay, {"amount": 5, "tip": 2}, {"amount": 5, "tip": "9"}, {"amount": 5}) == [
        "500 200",
        "500 507",
        "500 1",
    ]


def test_a_validators_refusal_takes_the_frameworks_route(run, framework):
    def at_most_ten(dollars):
        assert dollars <= 10, "Pay ten dollars at most"
        return dollars * 100

    events = []

    @coerced(on_call=events.append)
    def pay(amount: Annotated[int, AfterValidator(at_most_ten)]) -> str:
        return f"paid {amount}"

    refused, done = run(pay, {"amount": 11}, {"amount": "5"})
    assert has_hint(framework, refused, "ten dollars") and done == "paid 500"
    assert {(len(each.coercions), len(each.problems)) for each in events} == {(0, 1), (1, 0)}


def test_a_validator_that_needs_the_validation_context_never_runs_without_it():
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent

    from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability

    def converted(amount, info):
        return amount * (info.context or {"rate": 1})["rate"]

    def signed(name, info):
        return name + (info.context or {"suffix": "?"})["suffix"]

    def reply(annotation, sent, capabilities=()):
        @coerced
        def tool(value: annotation, page: int = 1) -> str:
            return str(value)

        model = drivers.pydantic_ai_model([("tool", {"value": sent})])
        agent = Agent(model, tools=[tool], validation_context={"rate": 3, "suffix": "!"}, capabilities=capabilities)
        return drivers.pydantic_ai_replies(agent.run_sync("go"))[0].text

    assert reply(Annotated[int, AfterValidator(converted)], "5", [CoercionCapability()]) == "15"
    assert reply(Annotated[str, AfterValidator(signed)], "a", [CoercionCapability()]) == "a!"
    for annotation, sent in (
        (Annotated[int, AfterValidator(converted)], 5),
        (Annotated[str, AfterValidator(signed)], "a"),
    ):
        with pytest.raises(TypeError, match="reads the validation context cannot work on tool under Pydantic AI"):
            reply(annotation, sent)


@pytest.fixture(params=["MCP SDK", "MCP SDK 1", "FastMCP", "FastMCP 2"])
def serve(request):
    """Makes a tool of a function, and gives a coroutine function that calls it and swallows a refusal."""
    if not is_installed(request.param):
        pytest.skip(f"needs {request.param}")

    def serve(function):
        if request.param.startswith("FastMCP"):
            from fastmcp.tools import Tool
        elif request.param == "MCP SDK":
            from mcp.server.mcpserver.tools import Tool
        else:
            from mcp.server.fastmcp.tools import Tool
        tool = Tool.from_function(function)

        async def call(arguments):
            with suppress(Exception):
                await (tool.run(arguments, None) if request.param == "MCP SDK" else tool.run(arguments))

        return call

    return serve


def all_at_once(call, calls):
    async def burst():
        await asyncio.gather(*map(call, calls))

    asyncio.run(burst())


@each_spelling
def test_a_burst_of_calls(serve, decorate):
    got = {}

    @decorate
    def pay(ref: int, amount: Cents) -> str:
        got[ref] = amount
        return "paid"

    all_at_once(serve(pay), ({"ref": ref, "amount": ref + 3} for ref in range(1500)))
    assert got == {ref: (ref + 3) * 100 for ref in range(1500)}


def test_the_event_has_the_warnings(run):
    events = []

    @coerced(on_call=events.append)
    def save(note: str, depth: int = 0) -> str:
        return "saved"

    assert run(save, {"note": "done<|im_end|>"}) == ["saved"]
    assert [[(each.key, each.code) for each in event.warnings] for event in events] == [[("note", "markup")]]


def test_each_call_of_a_burst_is_one_event_with_its_own_records(serve):
    events = []

    @coerced(on_call=events.append)
    def pay(ref: int, amount: Cents) -> str:
        return "paid"

    all_at_once(serve(pay), ({"ref": str(ref), "amount": str(ref + 3)} for ref in range(1000)))
    converted = sorted([each.coerced for each in event.coercions] for event in events)
    assert converted == [[ref, ref + 3] for ref in range(1000)]


@each_spelling
def test_nothing_of_a_refused_call_reaches_a_later_one(serve, decorate):
    got, events = [], []

    @coerced(on_call=events.append)
    @decorate
    def connect(login: Login, attempts: int = 1, retries: int = 1) -> str:
        got.append(login.token)
        return "connected"

    call = serve(connect)
    asyncio.run(call({"login": '{"hostName": "h", "token": "ann"}', "attempts": "2", "retries": "many"}))
    asyncio.run(call({"login": {"hostName": "h"}, "attempts": 2}))
    connect(login={"hostName": "h"})
    assert got == ["", ""] and [each.coercions for each in events[1:]] == [(), ()]


def test_a_refused_call_is_reported_once(serve, caplog):
    def connect(attempts: int, retries: int) -> str:
        return "connected"

    events, sent = [], {"attempts": "2", "retries": "many"}
    asyncio.run(serve(coerced(connect, on_call=events.append))(sent))
    assert [[problem.key for problem in each.problems] for each in events] == [["retries"]]
    with caplog.at_level(logging.DEBUG, "tool_arg_coerce"):
        asyncio.run(serve(coerced(connect))(sent))
    assert sum("attempts" in each.getMessage() for each in caplog.records if each.name == "tool_arg_coerce") == 1


@pytest.mark.parametrize("is_strict", [False, True])
def test_fastmcp_reports_once_whichever_way_it_validates(is_strict):
    if not is_installed("FastMCP"):
        pytest.skip("needs FastMCP")
    from fastmcp import FastMCP

    events, server = [], FastMCP("test", strict_input_validation=is_strict)

    @server.tool
    @coerced(on_call=events.append)
    def wait(seconds: int) -> str:
        return "waited"

    for seconds in ("2", "many"):
        with suppress(Exception):
            asyncio.run(server.call_tool("wait", {"seconds": seconds}))
    assert [(len(each.coercions), len(each.problems)) for each in events] == [(1, 0), (0, 1)]


@pytest.mark.parametrize("options", [{}, {"on_call": lambda event: None}], ids=["alone", "with a hook"])
def test_refused_calls_keep_little_memory(serve, options):
    @coerced(**options)
    async def write(lines: list[str], page: int) -> str:
        return "written"

    async def kept(call):
        tracemalloc.start()
        try:
            for index in range(200):
                await call({"lines": [index, "x" * 200_000], "page": "five"})
                await call({"lines": json.dumps([f"{index}" + "x" * 200_000]), "page": "five"})
            gc.collect()
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    assert asyncio.run(kept(serve(write))) < 15e6
