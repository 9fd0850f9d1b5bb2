"""A call whose name has a leaked token, blanks or a namespace, or lacks its server's prefix."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import StrictInt

from tests.integrations.drivers import SETUPS
from tool_arg_coerce import coerced

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/tool_names.jsonl").read_text().splitlines()]
LEAKED = "tail<|channel|>commentary"
# These never show the adapter a call whose name is no tool's, or do so only after any approval.
LEAVE_NAMES = ("openai-agents", "anthropic", "tool-node", "fastmcp-twice")


@pytest.fixture
def turn(setup):
    """Runs the calls of one reply, and returns the events."""
    if setup in LEAVE_NAMES:
        pytest.skip("puts no name right")

    def turn(functions, calls, **options):
        events = []
        SETUPS[setup][1](functions, calls, {**options, "on_call": events.append})
        return events

    return turn


def noting(ran, name):
    def tool(count: int) -> str:
        ran.append((name, count))
        return "ran"

    return tool


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_recorded_cases(turn, case):
    ran, name = [], case["expect"]
    functions = {each: noting(ran, each) for each in case["tools"]}
    events = turn(functions, [(case["name"], {"count": 5})], **case.get("options", {}))
    assert ran == ([(name, 5)] if name else [])
    records = [(event.tool, each.rule, each.original, each.coerced) for event in events for each in event.coercions]
    assert records == ([] if name in (None, case["name"]) else [(name, "tool_name", case["name"], name)])


def test_parallel_calls_have_one_event_each_with_the_name_first(turn):
    ran = []
    calls = [(LEAKED, {"count": "1"}), ("tail", {"count": 2}), (" wc", {"count": 3}), (LEAKED, {"count": "many"})]
    events = turn({"tail": coerced(noting(ran, "tail")), "wc": noting(ran, "wc")}, calls)
    assert sorted(ran) == [("tail", 1), ("tail", 2), ("wc", 3)]
    assert sorted((e.tool, [each.rule for each in e.coercions], len(e.problems)) for e in events) == [
        ("tail", [], 0),
        ("tail", ["tool_name"], 1),
        ("tail", ["tool_name", "text_to_integer"], 0),
        ("wc", ["tool_name"], 0),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"strict": {"count"}},
        {"tools": {"tail": {"strict": True}}},
        {"rules": {"tool_name": False}},
        {"rules": {"inferred": False}},
        {"tools": {"taill": {"strict": True}}},
    ],
    ids=str,
)
def test_options_keep_a_name_from_being_inferred(turn, options):
    ran = []
    turn({"tail": noting(ran, "tail")}, [(LEAKED, {"count": 5})], **options)
    assert ran == []


def test_so_do_a_functions_own_options_and_types(turn):
    ran = []

    def wc(count: StrictInt) -> str:
        ran.append(count)

    calls = [(LEAKED, {"count": 5}), ("functions.wc", {"count": 5})]
    turn({"tail": coerced(noting(ran, "tail"), strict=True), "wc": wc}, calls)
    assert ran == []


def test_a_tool_that_has_options_and_is_not_there_is_not_taken_for_another(turn):
    ran = []
    turn({"git__log": noting(ran, "git__log")}, [("log", {"count": 5})], tools={"log": {}, "git__log": {}})
    assert ran == []


@pytest.mark.filterwarnings("ignore:Tool .* not found")
@pytest.mark.parametrize("setup", LEAVE_NAMES)
def test_elsewhere_nothing_runs(setup):
    pytest.importorskip(SETUPS[setup][0])
    ran, errors = [], [pytest.importorskip("agents").ModelBehaviorError] if setup == "openai-agents" else []
    with suppress(*errors):
        SETUPS[setup][1]({"tail": noting(ran, "tail")}, [(LEAKED, {"count": 5})], {})
    assert ran == []


@pytest.mark.parametrize("setup", ["langchain", "langchain-async", "tool-node", "google-adk", "strands"])
def test_a_refusal_offers_the_tool_that_ends_in_the_name(setup):
    pytest.importorskip(SETUPS[setup][0])
    ran, events = [], []
    functions = {name: noting(ran, name) for name in ("web__fetch_page", "fetch_pages")}
    options = {"strict": True, "on_call": events.append}
    (reply,) = SETUPS[setup][1](functions, [("fetch_page", {"count": 5})], options).replies
    assert reply.is_error and 'Did you mean "web__fetch_page"?' in reply.text and ran == []
    assert [(event.tool, event.problems[0].code) for event in events] == [("fetch_page", "unknown_tool")]
