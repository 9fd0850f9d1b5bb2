"""Keys that are data are marked on every route, and a build that refuses no call logs nothing."""

import logging
import pickle
from contextlib import suppress
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import BeforeValidator, Field, SecretStr, ValidationError, validate_call

from tests.monitoring.test_privacy import ANN, COUNTS, event_of
from tests.support import obj, refusal
from tool_arg_coerce import CoercionError, JsonlLog, Toolbox, ToolError, coerce_args, coerced


def invite(**people: UUID): ...


def pay(owed: dict[str, int]): ...


@pytest.mark.parametrize(
    ("sent", "target", "options"),
    [
        ({ANN: "x"}, None, {"fn": invite}),
        ({"owed": {8675309: "5"}}, {"owed": dict[int, int]}, {}),
        ({"owed": {8675309: "x"}}, {"owed": dict[int, UUID]}, {}),
        ({f"owed.{ANN}": 5}, obj(owed=COUNTS), {"refuse": True}),
        ({f"owed[{ANN}]": 5}, obj(owed=COUNTS), {"extra": "forbid"}),
        ({ANN: 5}, obj(owed=COUNTS), {"extra": "drop"}),
    ],
)
def test_data_in_a_key_is_not_logged(sent, target, options, tmp_path, caplog):
    with suppress(CoercionError), caplog.at_level(logging.DEBUG, "tool_arg_coerce"):
        coerce_args(sent, target, on_call=JsonlLog(tmp_path / "log"), **options)
    written = (tmp_path / "log").read_text() + caplog.text
    assert '"path"' in written and "ann@" not in written and "8675309" not in written


def test_a_key_that_only_the_function_refuses_is_not_logged(tmp_path):
    box = Toolbox(on_call=JsonlLog(tmp_path / "log"))
    box.add(pay, schema=obj(owed=COUNTS))
    assert box.dispatch({"name": "pay", "args": {"owed": {}, ANN: 5}}).refused
    assert "ann@" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("sent", "options"),
    [
        ({"tokens.hunter2": 5}, {"refuse": True}),
        ({"tokens</arg_key><arg_value>hunter2": 5}, {"refuse": True}),
        ({"tokens": {"hunter2": 5}}, {"rename": {"tokens.hunter2": "main"}}),
    ],
)
def test_a_key_that_may_hold_a_secret_is_not_in_an_event(sent, options):
    found = event_of(sent, obj(tokens={**COUNTS, "writeOnly": True}), **options)
    assert (found.coercions or found.problems) and b"hunter2" not in pickle.dumps(found)


def test_an_item_that_is_secret_in_one_branch_is_so_in_all():
    target = {"pins": list[int] | list[Annotated[SecretStr, Field(min_length=10)]]}
    assert "hunter2" not in refusal(coerce_args, {"pins": ["hunter2"]}, target).feedback()


def test_a_framework_is_given_a_maps_key_as_it_was_sent():
    with pytest.raises(ValidationError) as caught:
        validate_call(coerced(pay))(owed={ANN: "five"})
    assert caught.value.errors()[0]["loc"] == ("owed", ANN)


def test_a_validator_that_cannot_take_its_own_result_logs_nothing(caplog):
    @validate_call
    @coerced
    def tag(tags: Annotated[list[str], BeforeValidator(lambda text: text.split(";"))]):
        return tags

    assert (tag(tags="a;b"), caplog.text) == (["a", "b"], "")


def test_a_tool_error_refuses_a_value_as_a_value_error_does():
    def cents(amount):
        if isinstance(amount, str) and float(amount) > 100:
            raise ToolError("Too much")
        return int(amount) * 100 if isinstance(amount, str) else amount

    error = refusal(coerce_args, {"n": "500"}, {"n": Annotated[int, BeforeValidator(cents)]})
    assert "Too much" in error.feedback()
