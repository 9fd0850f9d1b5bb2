"""What one process pickles, another process of the same release can use."""

import pickle
import subprocess
import sys
from datetime import date

import pytest

from tool_arg_coerce import ABSENT, CoercionError, SchemaError

WRITER = """
import pickle, sys
from datetime import date
from pydantic import Secret
from tool_arg_coerce import *

def caught(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error

def search(limit: int):
    return limit

events = []
box = Toolbox(on_call=events.append, labels={"model": "small"})
box.add(search)
replies = iter(["search(limit='5')", "Done."])
coercer = Coercer({"day": date, "force": bool}, strict={"force"}, name="plan")
target = {"limit": int, "page": int, "pin": Secret[int]}
objects = {
    "coercer": coercer,
    "result": coerce_args({"limit": "5", "pin": "7"}, target, defaults={"page": 1}),
    "warned": coerce_args({"forse": True}, {"properties": {"force": {"type": "boolean"}}}, extra="allow"),
    "value": coerce_value("4, 15", list[int]),
    "error": caught(coercer, {"day": "2026-01-02", "force": "true"}),
    "schema_error": caught(Coercer, {"type": "object", "properties": {"a": {"$ref": "#/none"}}}),
    "parse_error": caught(parse_tool_calls, '<tool_call>{"name": "serach", "arguments": {}}</tool_call>', [search]),
    "run": box.run(lambda *given: next(replies), [], provider="text"),
    "turn": box.respond("search(limit='five')", provider="text"),
    "event": events[0],
}
pickle.dump(objects, sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def received():
    return pickle.loads(subprocess.check_output([sys.executable, "-c", WRITER]))


def test_a_coercer_keeps_its_target_and_options(received):
    assert received["coercer"]({"day": "2026-01-02", "force": True}) == {"day": date(2026, 1, 2), "force": True}
    with pytest.raises(CoercionError, match="plan: force"):
        received["coercer"]({"day": "2026-01-02", "force": "true"})


def test_results_keep_their_records_warnings_and_secrets(received):
    records = {each.key: each for each in received["result"].coercions}
    assert (received["result"]["limit"], records["limit"].original) == (5, "5")
    assert records["page"].original is ABSENT
    assert str(records["pin"]) == "pin: (secret) -> (secret) (text_to_integer)"
    assert [each.code for each in received["warned"].warnings] == ["near_key"]
    assert (received["value"].value, len(received["value"].coercions)) == ([4, 15], 3)
    assert (received["event"].tool, received["event"].labels) == ("search", {"model": "small"})


def test_errors_keep_their_details(received):
    assert (received["error"].tool, received["error"].problems[0].code) == ("plan", "type")
    assert "Send true, without quotes." in received["error"].feedback()
    assert isinstance(received["schema_error"], SchemaError)
    assert received["parse_error"].code == "unknown_tool"
    assert '"search"' in received["parse_error"].feedback()


def test_runs_and_turns_keep_their_outcomes(received):
    run, (refused,) = received["run"], received["turn"].outcomes
    assert (run.answer, run.text, run.stop, run.outcomes[0].value) == ("Done.", "Done.", "answered", 5)
    assert (refused.refused, refused.denied, refused.error.problems[0].key) == (True, False, "limit")
