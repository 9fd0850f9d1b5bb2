"""Checking without running, approving, and the context."""

import asyncio
import dataclasses
import datetime
import functools
import logging
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, PrivateAttr, Secret
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict, Unpack

from tests.support import obj
from tests.toolbox.shapes import CHAT_PROVIDERS, Script, call, faults, results, turn
from tool_arg_coerce import CoercionError, Toolbox, coerced

GOOD, OTHER, BAD = (("multiply", {"a": a, "b": 3}) for a in (2, 4, "two"))


class Database:
    pass


@pytest.fixture(params=["run", "arun"])
def run(request, box):
    def run(*turns, provider="openai", **keywords):
        model = Script(*(each if isinstance(each, str) else turn(provider, *each) for each in turns))
        result = getattr(box, request.param)(model, "Go.", provider=provider, **keywords)
        return asyncio.run(result) if request.param == "arun" else result

    return run


def test_a_checked_call_is_validated_and_counted_once(box, ran, events):
    validated = []

    @box.tool
    @coerced
    def pay(cents: Annotated[int, AfterValidator(lambda n: validated.append(n) or n * 100)], day: datetime.date):
        ran.append((cents, day))

    checked = box.check(call("openai", "pay", {"cents": "5", "day": "2027-01-04"}))
    assert (checked.tool, checked.refused, checked.error, ran) == ("pay", False, None, [])
    assert checked.args == {"cents": 500, "day": datetime.date(2027, 1, 4)}
    assert [each.key for each in checked.coercions] == ["cents"]
    outcome = box.dispatch(checked)
    assert (ran, validated, len(events)) == ([(500, datetime.date(2027, 1, 4))], [5], 1)
    assert (outcome.coercions, outcome.message["tool_call_id"]) == (checked.coercions, "c1")


@pytest.mark.parametrize("sent", [BAD, ("nothing", {})])
def test_a_refused_call_dispatches_to_its_refusal_in_any_shape(box, ran, events, sent):
    checked = box.check(call("openai", *sent))
    assert (checked.refused, type(checked.error), checked.args) == (True, CoercionError, {})
    assert box.dispatch(checked).message["content"] == checked.error.feedback()
    assert asyncio.run(box.adispatch(checked, provider="anthropic")).message["is_error"]
    assert (ran, len(events)) == ([], 1)


class Line(BaseModel, extra="allow"):
    tags: list[str]


@dataclasses.dataclass(frozen=True, slots=True)
class Place:
    path: list[str]


class Pair(NamedTuple):
    left: list[int]


def test_nothing_done_to_a_checked_call_reaches_the_tool(box):
    @box.tool
    def f(ids: list[int], line: Line, place: Place, pair: Pair, names: set[str], free: dict):
        seen = repr((ids, line, place, pair, names, free))
        ids.clear()
        return seen

    args = {"ids": "1,2", "line": {"tags": ["a"], "more": [1]}, "place": {"path": ["a"]}, "pair": [[1]], "names": ["a"]}
    sent = call("anthropic", "f", {**args, "free": {"a": [1]}})
    expected, checked = box.dispatch(sent).value, box.check(sent)
    shown = checked.args
    for items in (shown["ids"], shown["line"].tags, shown["line"].more, shown["place"].path, shown["pair"].left):
        items.append("slipped")
    shown["names"].add("slipped")
    shown["free"]["a"].append("slipped")
    shown["ids"] = "slipped"
    checked.coercions[0].coerced.append("slipped")
    sent["input"]["free"]["a"].append("slipped")
    with pytest.raises(AttributeError):
        checked.args = {}
    assert box.dispatch(checked).value == box.dispatch(checked).value == expected


class Tracked(BaseModel):
    _seen: list[int] = PrivateAttr(default_factory=list)


def test_an_approver_neither_uses_up_an_iterable_nor_reaches_private_values(box, run):
    @box.tool
    def f(ids: Iterable[int], pins: Secret[list[int]], tracked: Tracked):
        return list(ids), pins.get_secret_value(), tracked._seen

    def approve(checked):
        checked.args["pins"].get_secret_value().append(0)
        checked.args["tracked"]._seen.append(0)
        return list(checked.args["ids"]) == list(checked.args["ids"]) == [1, 2]

    sent, expected = ("f", {"ids": [1, 2], "pins": [3], "tracked": {}}), ([1, 2], [3], [])
    assert run([sent], "Done.", approve=approve).outcomes[0].value == expected
    checked = box.check(call("openai", *sent))
    assert approve(checked)
    assert box.dispatch(checked).value == box.dispatch(checked).value == expected


def test_what_a_validator_looked_up_is_not_copied(box):
    row = Database()

    @box.tool
    def f(user: Annotated[int, AfterValidator(lambda n: row)]):
        return user

    assert box.dispatch(box.check({"name": "f", "args": {"user": 1}})).value is row


def test_a_checked_call_runs_only_where_its_tool_is(box, ran):
    checked, other = box.check(call("text", *GOOD)), Toolbox()
    other.add(lambda a, b: None, name="multiply")
    box.remove("multiply")
    for place in (box, other):
        with pytest.raises(ValueError, match="does not have"):
            place.dispatch(checked)
    assert not ran


def test_a_removed_tool_is_unknown_and_its_name_is_free(box):
    box.add(lambda: 1, name="files.read")
    box.remove("files.read")
    assert faults(box.dispatch({"name": "files_read"})) == [("", "unknown_tool")]
    assert len(box.definitions("openai")) == 3
    box.add(lambda: 2, name="files_read")
    with pytest.raises(KeyError, match='did you mean "multiply"'):
        box.remove("mutliply")


@pytest.mark.parametrize("approve", [None, lambda checked: True])
def test_a_tool_that_an_earlier_call_of_the_turn_removed_does_not_run(box, run, ran, approve):
    box.add(lambda: box.remove("multiply"), name="lock")
    outcome = run([("lock", {}), GOOD], "Done.", approve=approve).outcomes[1]
    assert (outcome.refused, outcome.denied, ran) == (not approve, bool(approve), [])


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
def test_the_approver_sees_each_call_that_would_run_and_decides(run, ran, events, provider):
    asked = []

    def approve(checked):
        asked.append((checked.args["a"], list(ran)))
        return checked.args["a"] == 2 or "Too much."

    result = run([("multiply", {"a": "2", "b": 3}), BAD, OTHER], "Done.", provider=provider, approve=approve)
    assert (asked, ran, len(events), result.stop) == ([(2, []), (4, [])], [(2, 3)], 3, "answered")
    denial = result.outcomes[2]
    assert (denial.denied, denial.ok, denial.refused, denial.error) == (True, False, False, None)
    assert "was denied, and was not run. The reason: Too much." in str(results(provider, result.messages)[2])


@pytest.mark.parametrize("answer", [False, None, "", "yes", 1, [True], iter([True])], ids=lambda each: type(each))
def test_only_true_approves(run, ran, answer):
    assert (run([GOOD], "Done.", approve=lambda checked: answer).outcomes[0].denied, ran) == (True, [])


@pytest.mark.parametrize("answer", [True, False])
def test_an_approver_may_be_async(run, answer):
    async def approve(checked):
        await asyncio.sleep(0)
        return answer

    assert run([GOOD], "Done.", approve=approve).outcomes[0].ok is answer


def test_an_async_approver_inside_a_loop_needs_the_async_form(box, ran):
    async def approve(checked):
        return True

    async def main():
        box.respond(turn("openai", GOOD), provider="openai", approve=approve)

    with pytest.raises(RuntimeError, match="arespond"):
        asyncio.run(main())
    assert not ran


def test_a_denial_is_no_repair_and_no_crash(run, caplog):
    turns = [GOOD], [OTHER], [("delete_account", {"account_id": 7})], "Done."
    assert run(*turns, approve=lambda checked: False, max_repair_attempts=0).stop == "answered"
    assert not caplog.records


def test_a_denied_call_that_comes_again_is_not_asked_about_and_ends_the_run(box, run, ran):
    box.add(lambda to, copies=1: ran.append(to), name="post")
    answers = iter(["No.", True])
    first, again = ("post", {"to": "Ada"}), ("post", {"copies": 1, "to": "Ada"})
    result = run([first, first], [GOOD], [again], approve=lambda checked: next(answers))
    assert (result.stop, ran) == ("repeated", [(2, 3)])
    assert [outcome.denied for outcome in result.outcomes] == [True, True, False, True]
    assert result.messages[-1]["content"] == result.messages[2]["content"]


def test_an_approved_call_is_asked_about_each_time_unless_it_is_only_sent_again(run, ran):
    asked = []
    run([GOOD, OTHER], [GOOD], [GOOD], "Done.", approve=lambda checked: asked.append(1) or checked.args["a"] == 2)
    assert (len(asked), ran) == (3, [(2, 3), (2, 3)])


def test_if_the_approver_raises_no_call_of_the_turn_runs(run, ran):
    answers = iter([True, True])

    def approve(checked):
        return next(answers, None) or 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        run([GOOD], [GOOD, OTHER], approve=approve)
    assert (ran, len(raised.value.toolbox_messages)) == ([(2, 3)], 3)


def notes(query: str, db: Database, user: SkipJsonSchema[str], tenant: SkipJsonSchema[str] = "ours", **filters: str):
    return query, db, user, tenant, filters


async def async_notes(db: Database, /, query: str, *, user: SkipJsonSchema[str], tenant: SkipJsonSchema[str] = "ours"):
    return query, db, user, tenant, {}


@pytest.mark.parametrize("function", [notes, coerced(notes), coerced(notes, strict=True), async_notes])
@pytest.mark.parametrize("keywords", [{}, {"schema": obj(query="string")}, {"rename": True}])
def test_the_context_fills_what_the_model_cannot_send(function, keywords):
    box, db = Toolbox(), Database()
    box.add(function, name="f", **keywords)
    context = {"db": db, "user": "me", "unused": 1, "filters": 2}
    assert list(box.definitions("mcp")[0]["inputSchema"]["properties"]) == ["query"]
    sent = call("openai", "f", {"query": "a"})
    for outcome in (box.dispatch(sent, context=context), asyncio.run(box.adispatch(sent, context=context))):
        assert outcome.value == ("a", db, "me", "ours", {})
    assert box.dispatch(sent, context={**context, "tenant": "theirs"}).value[3] == "theirs"
    for key in ("db", "user", "tenant"):
        for args in ({"query": "a", key: "x"}, {"arguments": {"query": "a", key: "x"}}):
            assert box.dispatch(call("openai", "f", args), context=context).refused


def test_each_run_has_its_own_context_which_nobody_else_sees(box, run, events, caplog):
    caplog.set_level(logging.DEBUG)
    asked = []

    @box.tool
    def login(tries: int, token: SkipJsonSchema[str]):
        return len(token)

    def approve(checked):
        return not asked.append((checked, checked.args, checked.coercions))

    for token in ("hunter2", "hunter22"):
        turns = [("login", {"tries": "1"}), ("login", {"tries": 1, "token": "x"})], "Done."
        result = run(*turns, approve=approve, context={"token": token})
        assert result.outcomes[0].value == len(token)
        assert "hunter" not in repr((result, events, asked)) + caplog.text
    with pytest.raises(TypeError) as raised:
        box.dispatch({"name": "login"}, context=[("token", "hunter2")])
    assert "hunter" not in str(raised.value)


def test_a_value_that_is_missing_is_named_before_any_tool_runs(box, run, ran):
    box.add(notes)
    with pytest.raises(TypeError, match="notes needs 'db', 'user'"):
        run([GOOD, ("notes", {"query": "a"})])
    assert not ran
    checked = box.check(call("text", "notes", {"query": "a"}))
    with pytest.raises(TypeError, match="needs 'user',"):
        box.dispatch(checked, context={"db": None})
    assert box.dispatch(checked, context={"db": None, "user": "me"}).ok


def test_a_hidden_field_without_a_default_is_needed(box):
    @box.tool
    def f(user: SkipJsonSchema[str] = Field(description="Who."), n: SkipJsonSchema[int] = Field(5)):  # noqa: B008
        return user, n

    with pytest.raises(TypeError, match="'user'"):
        box.dispatch({"name": "f"})
    assert box.dispatch({"name": "f"}, context={"user": "me"}).value == ("me", 5)


def test_the_context_fills_what_a_schema_leaves_out_and_not_what_is_bound(box):
    box.add(functools.partial(lambda n, admin=False, user="": (admin, user), user="me"), name="f", schema={"n": "int"})
    assert box.dispatch({"name": "f", "args": {"n": 1}}, context={"admin": True, "user": "x"}).value == (True, "me")


def test_a_context_value_for_a_parameter_of_the_models_is_an_error_before_any_tool_runs(box, run, ran):
    for _ in range(2):
        with pytest.raises(TypeError, match=r"context has 'a'.*multiply.*SkipJsonSchema") as raised:
            run([("fail", {}), GOOD], context={"a": 777})
        assert "777" not in str(raised.value)
    with pytest.raises(TypeError, match="context has 'a'"):
        asyncio.run(box.adispatch(box.check(call("text", *GOOD)), context={"a": 777}))
    assert not ran


def aliased(user_id: str = Field("", validation_alias=AliasChoices("userId", "uid"))): ...


class Aliased(BaseModel):
    user_id: str = Field("", validation_alias=AliasChoices("userId", "uid"))


@pytest.mark.parametrize("key", ["user_id", "userId", "uid"])
@pytest.mark.parametrize(("function", "schema"), [(aliased, None), (aliased, obj(userId="string")), (Aliased, None)])
def test_so_is_one_under_any_alias(box, function, schema, key):
    box.add(function, name="f", schema=schema)
    with pytest.raises(TypeError, match=f"context has '{key}'"):
        box.dispatch(call("text", "f", {}), context={key: "ann"})


def test_a_key_of_the_programs_is_not_taken_for_its_opposite(box):
    def door(lock: bool, db: "Missing", unlock=False):  # noqa: F821
        return lock

    box.add(door, schema=obj(lock="boolean"))
    (problem,) = box.dispatch(call("text", "door", {"lock": True, "unlock": True}), context={"db": 1}).error.problems
    assert problem.key == "unlock" and "Did you mean" not in problem.hint


def test_an_annotation_that_cannot_be_resolved_gives_the_model_no_parameter_of_the_programs(box):
    def f(n: int, db: "Missing", admin=False, user=""):  # noqa: F821
        return n, db, admin, user

    box.add(functools.partial(f, user="me"), schema=obj(n="integer"))
    assert box.dispatch(call("text", "f", {"n": "1"}), context={"db": "ours"}).value == (1, "ours", False, "me")
    for key in ("db", "admin", "user"):
        outcome = box.dispatch(call("text", "f", {"n": 1, key: "x"}), context={"db": "ours"})
        assert faults(outcome) == [(key, "unknown_key")]
    with pytest.raises(TypeError, match="needs 'db'"):
        box.dispatch(call("text", "f", {"n": 1}))


class Search(TypedDict):
    query: str
    user: SkipJsonSchema[str]


def test_the_context_fills_a_key_of_unpacked_keywords(box):
    @box.tool
    def f(**search: Unpack[Search]):
        return search

    sent = call("text", "f", {"query": "a"})
    assert box.dispatch(sent, context={"user": "me"}).value == {"query": "a", "user": "me"}
    with pytest.raises(TypeError, match="needs 'user'"):
        box.dispatch(sent)
