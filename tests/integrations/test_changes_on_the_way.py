"""A value that reaches a `@coerced` function without having been checked is checked there."""

import functools
import inspect
import itertools
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator, Base64Str, BaseModel, Field

from tests.integrations.drivers import SETUPS, langchain_model
from tests.support import in_a_thread, obj, twice, with_copies
from tool_arg_coerce import Toolbox, coerced

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
SEVEN = Field(7)


def editing(edit):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **given):
            given = dict(zip(inspect.signature(function).parameters, args, strict=False)) | given
            return function(**(edit(given) or given))

        return wrapper

    return decorate


@pytest.fixture(params=["Toolbox", *SETUPS])
def send(request):
    def send(function, sent):
        if request.param == "Toolbox":
            box = Toolbox()
            box.add(function, name="tool")
            return box.dispatch({"name": "tool", "args": sent}).message
        module, drive = SETUPS[request.param]
        pytest.importorskip(module)
        return drive({"tool": function}, [("tool", sent)], {})

    return send


@pytest.mark.parametrize("framework", [None, False])
def test_what_a_decorator_adds_is_converted(send, framework):
    received = []

    @editing(lambda given: given | {"second": "false"})
    @coerced(framework=framework)
    def clean(first: str, second: bool = True) -> str:
        received.append(second)
        return "ran"

    send(clean, {"first": "a"})
    assert received == [False]


@pytest.mark.parametrize("framework", [None, False])
def test_what_a_decorator_adds_may_be_refused_and_is_not_quoted_to_the_model(send, framework):
    received = []

    @editing(lambda given: given | {"second": "4711"})
    @coerced(strict=True, framework=framework)
    def log_in(first: str, second: int = 0) -> str:
        received.append(second)
        return "ran"

    try:
        told = send(log_in, {"first": "a"})
    except TypeError as error:  # Some frameworks end the run on any exception of a tool.
        told = error
    assert not received and "4711" not in str(told)


def test_what_a_decorator_changes_in_place_is_checked(send):
    received = []

    @editing(lambda given: given["first"].append("2030-01-03"))
    @coerced
    def book(first: list[date], second: int = 1) -> str:
        received.append(first)
        return "ran"

    send(book, {"first": ["2030-01-02"]})
    assert received == [[date(2030, 1, 2), date(2030, 1, 3)]]


def test_a_decorator_edits_a_value_before_its_validator(send):
    received = []

    @editing(lambda given: given | {"first": min(given["first"], 3)})
    @coerced
    def pay(first: Cents, second: int = 1) -> str:
        received.append(first)
        return "ran"

    send(pay, {"first": "5"})
    assert received == [300]


@pytest.mark.parametrize("between", [in_a_thread, with_copies])
def test_in_a_toolbox_nothing_is_built_twice_behind_a_decorator(between):
    @between
    @coerced
    def pay(note: Base64Str, amount: Annotated[Cents, Field(alias="sum")], fee: Cents = SEVEN):
        return note, amount, fee

    box = Toolbox()
    box.add(pay)
    assert box.dispatch({"name": "pay", "args": {"note": "YUdrPQ==", "sum": "5"}}).value == ("aGk=", 500, 7)


def boxed(function, sent):
    box = Toolbox()
    box.add(function, name="tool")
    return box.dispatch({"name": "tool", "args": sent}).value


def test_a_validator_that_reads_a_changed_argument_runs_again():
    def after_start(length, info):
        assert length + info.data["start"] < 200
        return length + info.data["start"]

    @editing(lambda given: given | {"start": 100})
    @coerced
    def span(start: int, end: Annotated[int, AfterValidator(after_start)]):
        return start, end

    assert boxed(span, {"start": 1, "end": 2}) == (100, 102)
    assert boxed(span, {"start": 1, "end": 150}) is None


def test_a_decorator_may_spell_out_the_defaults():
    @coerced
    def pay(amount: Cents, fee: Cents = SEVEN, tip: Cents = 3):
        return amount, fee, tip

    def with_defaults(given):
        bound = inspect.signature(pay).bind(**given)
        bound.apply_defaults()
        return bound.arguments

    assert boxed(editing(with_defaults)(pay), {"amount": 5}) == (500, 7, 3)


def test_each_try_of_a_retrying_decorator_starts_afresh():
    @twice
    @coerced
    def extend(amounts: list[Cents]):
        amounts.append(9)
        return amounts

    assert boxed(extend, {"amounts": [1]}) == [100, 9]


def test_what_a_partial_binds_is_checked_as_in_a_direct_call():
    @coerced
    def clean(folder: str, dry_run: bool = True):
        return dry_run

    bound = functools.partial(clean, dry_run="false")
    assert boxed(bound, {"folder": "a"}) is bound("a") is False


def test_behind_an_args_schema_the_functions_own_types_are_built():
    pytest.importorskip("langchain")
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool

    from tool_arg_coerce.integrations.langchain import CoercionMiddleware

    class Booking(BaseModel):
        day: str
        amount: int
        fee: Cents

    @coerced
    def book(day: date, amount: Cents, fee: Cents) -> str:
        return repr((day, amount, fee))

    tool = StructuredTool.from_function(book, description="Book.", args_schema=Booking)
    model = langchain_model([("book", {"day": "2030-01-02", "amount": "5", "fee": 1})])
    state = create_agent(model, [tool], middleware=[CoercionMiddleware()]).invoke({"messages": "Go."})
    assert state["messages"][-2].content == "(datetime.date(2030, 1, 2), 500, 100)"


def test_behind_a_decorator_the_tool_gets_the_value_that_was_approved():
    numbers = itertools.count()

    @with_copies
    @coerced
    def issue(ticket: Annotated[str, AfterValidator(lambda prefix: f"{prefix}{next(numbers)}")]):
        return ticket

    box = Toolbox()
    box.add(issue)
    checked = box.check({"name": "issue", "args": {"ticket": "T"}})
    assert box.dispatch(checked).value == checked.args["ticket"] == "T0"


def test_a_value_of_the_context_is_checked_and_its_conversion_recorded():
    events = []

    @coerced(on_call=events.append)
    def clean(folder: str, dry_run: bool = True):
        return dry_run

    box = Toolbox()
    box.add(clean, schema=obj(folder="string"))
    assert box.dispatch({"name": "clean", "args": {"folder": "a"}}, context={"dry_run": "false"}).value is False
    assert [each.key for event in events for each in event.coercions] == ["dry_run"]


@pytest.mark.parametrize(("change", "expected"), [({"live": "false"}, [(500, False)]), ({"amount": 400}, [])])
def test_what_a_later_capability_changes_is_checked_and_no_validator_applies_twice(change, expected):
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.tool_manager import ToolManager

    from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability

    if "complete execution lifecycle" not in inspect.getsource(ToolManager):
        pytest.skip("this release runs before_tool_execute ahead of the adapter's hook")

    class Editing(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | change

    received = []

    @coerced
    def pay(amount: Annotated[Cents, Field(examples=[5])], live: bool = True) -> None:
        received.append((amount, live))

    agent = Agent(TestModel(), tools=[pay], capabilities=[CoercionCapability(), Editing()])
    if expected:
        agent.run_sync("Go.")
    else:
        with pytest.raises(TypeError, match="'amount' was changed on its way to pay"):
            agent.run_sync("Go.")
    assert received == expected
