"""A name in an adapter's options that is nearly a tool's or a parameter's."""

import threading

import pytest

from tests.integrations.drivers import SETUPS
from tests.support import obj
from tool_arg_coerce._tool.descriptions import Host
from tool_arg_coerce._tool.hosted import HostedCall
from tool_arg_coerce._tool.toolset import ToolSet

STRICT = {"strict": True}
KNOW_ALL_TOOLS = ("anthropic", "openai-agents")


def one(user_id: int) -> str:
    return f"ran {user_id}"


def many(user_ids: list[int]) -> str:
    return f"ran {user_ids}"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("wipe", {"tools": {"wipee": STRICT}}, 'Unknown tool "wipee"'),
        ("files_wipe", {"tools": {"wipe": STRICT}}, 'Unknown tool "wipe"'),
        ("wipe", {"tools": {"files_wipe": STRICT}}, 'Unknown tool "files_wipe"'),
        ("wipe", {"strict": {"confrim"}}, 'strict: Unknown parameter "confrim"; did you mean "confirm"?'),
        ("wipe", {"fields": {"Confirm": STRICT}}, 'fields: Unknown parameter "Confirm"; did you mean "confirm"?'),
    ],
)
def test_a_tool_that_is_nearly_named_does_not_run(setup, name, options, message, caplog):
    ran, events = [], []

    def wipe(confirm: bool) -> str:
        ran.append(confirm)

    calls = [(name, {"confirm": "yes"}), (name, {"confirm": True}), ("one", {"user_id": "5"})]
    turn = (({name: wipe, "one": one}), calls, {**options, "on_call": events.append})
    if setup in KNOW_ALL_TOOLS:
        with pytest.raises(ValueError) as raised:
            SETUPS[setup][1](*turn)
        assert message in str(raised.value)
        return
    *refused, other = SETUPS[setup][1](*turn).replies
    assert all(message in each.text and "may not be corrected" in each.text for each in refused)
    assert (ran, other.text) == ([], "ran 5")
    assert sorted(problem.code for event in events for problem in event.problems) == ["unchecked"] * 2
    assert caplog.text.count(f"{name} does not run. In the option") == 2


@pytest.mark.parametrize("options", [{"strict": {"user_id"}}, {"tools": {"delete": STRICT}}])
def test_a_name_that_is_right_for_a_tool_never_called_does_not_stop_another(setup, options, caplog):
    turn = SETUPS[setup][1]({"delete_all": many, "delete": one}, [("delete_all", {"user_ids": "[5]"})], options)
    assert turn.replies[0].text == "ran [5]" and "In the option" not in caplog.text


def test_a_name_like_nothing_is_warned_of_once(run, caplog):
    assert run(one, {"user_id": "5"}, {"user_id": 6}, strict={"elsewhere"}) == ["ran 5", "ran 6"]
    assert caplog.text.count('Unknown parameter "elsewhere"') == 1


def is_refused(toolset, schemas, name):
    def hosted(name):
        return toolset.hosted(name, schemas[name], None, Host(builds=False))

    toolset.survey(schemas, hosted)
    return HostedCall(hosted(name).exact, {}).is_refused


def test_tools_come_and_go():
    toolset = ToolSet({}, {"delete": STRICT})
    listings = [["delete_all"], ["delete_all"], ["delete_all", "delete"], ["delete_all"]]
    refused = [is_refused(toolset, dict.fromkeys(names, obj()), "delete_all") for names in listings]
    assert refused == [True, True, False, False]


def test_a_tool_that_gains_the_parameter_clears_the_doubt():
    toolset, schemas = ToolSet({"strict": {"user_id"}}), {"many": obj(user_ids="array"), "one": obj()}
    assert is_refused(toolset, schemas, "many")
    assert not is_refused(toolset, {**schemas, "one": obj(user_id="integer")}, "many")


def test_an_entry_of_its_own_lets_a_tool_run_before_its_namesake_comes():
    assert not is_refused(ToolSet({}, {"delete": STRICT, "delete_all": {}}), {"delete_all": obj()}, "delete_all")


def test_first_calls_in_many_threads_agree():
    schemas = {"many": obj(user_ids="array"), "wipe": obj(confirm="boolean"), "one": obj(user_id="integer")}
    toolset, start, results = ToolSet({"strict": {"user_id", "confrim"}}), threading.Barrier(8), []

    def work():
        start.wait()
        results.append([is_refused(toolset, schemas, name) for name in schemas])

    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [[False, True, False]] * 8
