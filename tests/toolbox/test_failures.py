"""What the model hears when a tool raises."""

import asyncio
import logging
import sys
from functools import partial

import pytest
from pydantic import Field, TypeAdapter

from tool_arg_coerce import Toolbox, ToolError, coerce_value, coerced

SECRET = "postgresql://app:hunter2@db/prod"


class SoldOut(ToolError):
    pass


def throw(error, cause=None):
    raise error from cause


def plain(fail):
    return lambda: fail()


def decorated(fail):
    return coerced(lambda: fail())


def awaited(fail):
    async def tool():
        fail()

    return tool


def generator(fail):
    def tool():
        yield 1
        fail()

    return tool


def async_generator(fail):
    async def tool():
        yield 1
        fail()

    return tool


def factory(fail):
    def tool(key: str = Field(default_factory=lambda: fail())): ...

    return tool


@pytest.fixture(params=[plain, decorated, awaited, generator, async_generator, factory])
def runs(request):
    """A sync and an async conversation, in each of which a tool that fails is called twice."""

    def runs(fail):
        box = Toolbox()
        box.add(request.param(fail), name="query")
        replies = iter(["query()", "query()", "Sorry."] * 2)
        arguments = (lambda *_: next(replies), "Go.")
        return box.run(*arguments, provider="text"), asyncio.run(box.arun(*arguments, provider="text"))

    return runs


FAILURES = {
    "ConnectionError": lambda: throw(ConnectionError(SECRET)),
    "ValidationError": lambda: TypeAdapter(int).validate_python(SECRET),
    "CoercionError": lambda: coerce_value(SECRET, int),
    "OSError": lambda: throw(OSError(SECRET), ToolError("hunter2")),
    "ToolError": lambda: throw(type("ToolError", (Exception,), {})(SECRET)),  # another library's
}
if sys.version_info >= (3, 11):
    FAILURES["ExceptionGroup"] = lambda: throw(ExceptionGroup(SECRET, [ToolError("No."), OSError(SECRET)]))  # noqa: F821


@pytest.mark.parametrize("kind", FAILURES)
def test_the_model_hears_only_the_class_and_the_log_has_the_rest(runs, kind, caplog):
    for run in runs(FAILURES[kind]):
        error = run.outcomes[0].error
        assert kind in (type(error).__name__, type(error.__cause__).__name__)
        told = f"The call to query failed with {type(error).__name__}."
        assert [each.message["content"] for each in run.outcomes] == [told] * 2
        assert "hunter2" not in str(run.messages)
        assert not any(each.refused or each.ok for each in run.outcomes)
    assert "hunter2" in caplog.text and {record.levelno for record in caplog.records} == {logging.ERROR}


@pytest.mark.parametrize("kind", [ToolError, SoldOut])
def test_a_tool_error_gives_its_own_text_and_not_its_causes(runs, kind, caplog):
    for run in runs(lambda: throw(kind("Sold out.\nTry size M."), OSError(SECRET))):
        outcome = run.outcomes[0]
        assert outcome.message["content"] == "The call to query failed: Sold out.\nTry size M."
        assert (type(outcome.error), outcome.ok, outcome.refused) == (kind, False, False)
        assert "hunter2" not in str(run.messages)
    assert not caplog.records


def test_a_tool_error_without_text_gives_its_class():
    class Unprintable(ToolError):
        def __str__(self):
            raise ValueError

    for error in (SoldOut(), Unprintable()):
        box = Toolbox()
        box.add(partial(throw, error=error, cause=None), name="f")
        told = box.dispatch({"name": "f", "args": {}}).message["content"]
        assert told == f"The call to f failed with {type(error).__name__}."
