"""Bounds that JSON Schema cannot express hold on every supported pydantic."""

from datetime import date, datetime, time, timedelta
from typing import Annotated

import pytest
from pydantic import Field, create_model

from tests.support import refusal
from tool_arg_coerce import Coercer


@pytest.mark.parametrize(
    ("bound", "above", "built", "below"),
    [
        (date(2020, 1, 1), "2021-01-01", date(2021, 1, 1), "2019-01-01"),
        (datetime(2020, 1, 1), "2021-01-01T00:00:00", datetime(2021, 1, 1), "2019-01-01T00:00:00"),
        (time(9), "10:00:00", time(10), "08:00:00"),
        (timedelta(1), "P2D", timedelta(2), "PT1H"),
    ],
)
def test_a_bound_on_a_time_is_checked_but_not_advertised(bound, above, built, below):
    coercer = Coercer(create_model("Booking", when=(Annotated[type(bound), Field(gt=bound)], ...)))
    assert coercer({"when": above}) == {"when": built}
    assert refusal(coercer, {"when": below}).problems[0].key == "when"
    assert coercer.schema["properties"]["when"].keys() == {"type", "format"}
