"""A name in the toolbox's options that is nearly a parameter's."""

import asyncio

import pytest
from pydantic import BaseModel, Field

from tests.support import obj
from tool_arg_coerce import Toolbox
from tool_arg_coerce._base.spelling import nearly_names_tool

STRICT = {"strict": True}


class Row(BaseModel):
    amount: int


def wipe(confirm: bool = False, dry_run: bool = False, rows: list[Row] | None = None):
    return "ran"


def one(user_id: int = 0):
    return user_id


def many(user_ids: list[int] | None = None):
    return user_ids


def boxed(*functions, **options):
    box = Toolbox(**options)
    for function in functions:
        box.add(function)
    return box


def send(box, name, **args):
    return box.dispatch({"name": name, "args": args})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strict": {"confrim"}}, 'strict: Unknown parameter "confrim"; did you mean "confirm"'),
        ({"strict": {"confirm", "dryRun"}}, '"dry_run"'),
        ({"strict": "konfirm"}, '"confirm"'),
        ({"strict": {"amount"}}, '"rows[].amount", in the option fields'),
        ({"strict": {"rows[].amount"}}, '"rows[].amount", in the option fields'),
        *[({"strict": {name}}, 'for the tool "wipe"') for name in ("wipe", "wipee")],
        ({"fields": {"confrim": STRICT}}, 'fields: Unknown parameter "confrim"'),
        ({"fields": {"rows.amount": STRICT}}, '"rows[].amount"'),
        ({"fields": {"rows[].amont": STRICT}}, '"rows[].amount"'),
        ({"fields": {"rows[]": {"strict": {"amont"}}}}, '"rows[].amount"'),
        ({"defaults": {"dryrun": True}}, 'defaults: Unknown parameter "dryrun"'),
        ({"rename": {"test": "dry_rnu"}}, 'rename: Unknown parameter "dry_rnu"'),
    ],
)
def test_a_near_miss_is_an_error_for_that_tool_alone(options, message):
    box, call = boxed(one, wipe, **options), {"name": "wipe", "args": {}}
    for attempt in (box.dispatch, box.check, lambda call: asyncio.run(box.adispatch(call))):
        with pytest.raises(ValueError) as raised:
            attempt(call)
        assert message in str(raised.value)
    assert send(box, "one", user_id="5").value == 5


def test_it_is_raised_before_any_tool_of_the_turn_runs():
    ran, box = [], boxed(wipe, strict={"confrim"})
    box.add(lambda: ran.append(1), name="first")
    with pytest.raises(ValueError, match="confrim"):
        box.respond("[first(), wipe()]", provider="text")
    assert not ran


@pytest.mark.parametrize("functions", [(one, many), (many, one)])
def test_the_name_of_one_tools_parameter_is_no_slip_for_anothers(functions, caplog):
    box = boxed(*functions, strict={"user_id"})
    assert send(box, "many", user_ids="[5]").value == [5] and send(box, "one", user_id="5").refused
    box.remove("one")
    assert send(box, "many").ok and not caplog.records


def test_a_later_tool_clears_the_doubt():
    def aliased(user_id: int = Field(0, alias="who")): ...

    box = boxed(many, strict={"user_id"})
    with pytest.raises(ValueError):
        send(box, "many")
    box.add(aliased)
    assert send(box, "many").ok


def test_a_name_beside_the_right_one_is_meant_for_another_tool():
    assert send(boxed(many, strict={"user_id", "user_ids"}), "many").ok


def test_a_tool_that_takes_any_key_does_not_vouch_for_a_slip():
    def count(**amounts: int): ...

    box = boxed(count, strict={"confrim"})
    box.add(count, name="wipe", schema=obj(confirm="integer"))
    with pytest.raises(ValueError, match="confrim"):
        send(box, "wipe")


def test_a_name_like_nothing_is_warned_of_once(caplog):
    box = boxed(wipe, strict={"elsewhere"})
    assert send(box, "wipe").ok and send(box, "wipe").ok
    assert caplog.text.count('Unknown parameter "elsewhere"') == 1


@pytest.mark.parametrize(
    ("written", "tool"),
    [
        *(("wipee", "wipe"), ("iwpe", "wipe"), ("ipe", "wipe"), ("WIPE-ALL", "wipeAll"), ("delete", "delete_all")),
        *(("wipe", "mcp__files__wipe"), ("files.wipe", "wipe"), ("wipee", "files_wipe"), ("wipeall", "fs_wipe_all")),
    ],
)
def test_names_that_nearly_fit(written, tool):
    assert nearly_names_tool(written, tool)


@pytest.mark.parametrize(
    ("written", "tool"),
    [("get_user", "set_user"), ("lock", "unlock"), ("step1", "step2"), ("delete_user", "delete_file"), ("", "x")],
)
def test_names_of_other_things(written, tool):
    assert not nearly_names_tool(written, tool)
