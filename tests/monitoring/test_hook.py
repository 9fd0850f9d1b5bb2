import asyncio
import dataclasses
import logging
import pickle
from contextlib import suppress

import pytest
from pydantic import SecretStr

from tests.support import array, obj
from tool_arg_coerce import (
    Coercer,
    CoercionError,
    CoercionResult,
    Toolbox,
    coerce_args,
    coerce_value,
    coerced,
    parse_tool_call,
)

SCHEMA = obj(limit="integer")


def search(limit: int):
    return limit


async def asearch(limit: int):
    return limit


def dispatch(args, **options):
    box = Toolbox(on_call=options["on_call"], labels=options["labels"])
    box.add(search)
    box.dispatch({"name": "search", "args": args})


ENTRY_POINTS = {
    "coerce_args": lambda args, **options: coerce_args(args, SCHEMA, **options),
    "coerce_args with fn": lambda args, **options: coerce_args(args, fn=search, **options),
    "coerce_value": lambda args, **options: coerce_value(args, SCHEMA, **options),
    "Coercer": lambda args, **options: Coercer(SCHEMA, **options)(args),
    "coerced": lambda args, **options: coerced(**options)(search)(**args),
    "coerced async": lambda args, **options: asyncio.run(coerced(**options)(asearch)(**args)),
    "Toolbox": dispatch,
    "parse_tool_call": lambda args, **options: parse_tool_call(
        f"[search(limit={args['limit']!r})]", {"search": SCHEMA}, **options
    ),
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_one_event_for_each_call(entry_point):
    events = []
    for limit in (5, "5", "five"):
        with suppress(CoercionError):
            ENTRY_POINTS[entry_point]({"limit": limit}, on_call=events.append, name="search", labels={"model": "m"})
    assert [(each.tool, dict(each.labels)) for each in events] == [("search", {"model": "m"})] * 3
    assert [[record.rule for record in each.coercions] for each in events] == [[], ["text_to_integer"], []]
    assert [[problem.code for problem in each.problems] for each in events] == [[], [], ["type"]]


def test_an_event_is_immutable_and_can_be_pickled():
    events, labels = [], {"model": "m"}
    result = coerce_args({"limit": "5"}, SCHEMA, on_call=events.append, labels=labels)
    labels["model"] = "changed"
    result.coercions.clear()
    [event] = events
    with pytest.raises(dataclasses.FrozenInstanceError):
        event.tool = "other"
    with pytest.raises(TypeError):
        event.labels["model"] = "other"
    assert event.labels == {"model": "m"} and len(event.coercions) == 1
    assert pickle.loads(pickle.dumps(event)) == event


def test_a_hook_that_raises_is_logged_and_the_others_still_run(caplog):
    events = []
    coercer = Coercer(SCHEMA, on_call=[lambda event: 1 / 0, events.append])
    assert coercer({"limit": "5"}) == {"limit": 5}
    with pytest.raises(CoercionError):
        coercer({"limit": "five"})
    assert len(events) == 2
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 2


def test_conversions_are_logged_at_debug_level_without_values(caplog):
    def login(pin: SecretStr, tries: int): ...

    with caplog.at_level(logging.DEBUG, "tool_arg_coerce"):
        coerce_args({"pin": 4321, "tries": "987"}, fn=login)
    assert caplog.messages == ["login: pin: int to str (integer_to_text)", "login: tries: str to int (text_to_integer)"]
    assert {record.levelno for record in caplog.records} == {logging.DEBUG}


def test_rates_of_results_count_a_field_once_in_a_call():
    coercer = Coercer(obj(limit="integer", items=array(obj(qty="integer"))))
    calls = [{"limit": "1", "items": [{"qty": "1"}, {"qty": "2"}]}, {"limit": "1"}, {"limit": 1}, {}]
    assert CoercionResult.rates(map(coercer, calls)) == {"limit": 0.5, "items[].qty": 0.25}
    assert CoercionResult.rates([]) == {}
