"""The keys of a call under each framework, with no adapter: none is lost, and no option is ignored."""

import functools
import logging
from contextlib import suppress
from typing import Annotated

import pytest
from pydantic import AliasPath, Field
from pydantic.json_schema import SkipJsonSchema

from tests.frameworks.drivers import SHOW_THE_WHOLE_CALL, has_hint
from tool_arg_coerce import coerced
from tool_arg_coerce._decorator import argument_model


def purge(folder: str, dry_run: bool = False) -> str:
    return f"purged {folder} {dry_run}"


def untyped(folder, dry_run=False) -> str:
    return f"purged {folder} {dry_run}"


@pytest.mark.parametrize("function", [purge, untyped])
def test_a_key_that_the_framework_would_discard_is_refused(run, framework, function):
    refused, done = run(coerced(function), {"folder": "old", "dryRun": True}, {"folder": "old", "dry_run": True})
    assert "purged" not in refused and done == "purged old True"
    assert framework not in SHOW_THE_WHOLE_CALL or has_hint(framework, refused, '"dry_run"?')


@pytest.mark.parametrize("tail", ['</parameter>\n<parameter name="dry_run">true', "</folder>\n<dry_run>true"])
def test_an_argument_that_another_has_swallowed_is_refused(run, tail):
    (refused,) = run(coerced(purge), {"folder": "old" + tail})
    assert "purged" not in refused


def test_a_whole_call_is_unwrapped_and_refused_as_one(run, framework):
    if framework not in SHOW_THE_WHOLE_CALL:
        pytest.skip("it shows one value at a time")
    events = []
    calls = {"arguments": {"folder": 7, "dry_run": "yes"}}, {"folder": {}, "dry_run": "maybe"}
    assert run(coerced(purge, on_call=events.append), *calls)[0] == "purged 7 True"
    assert {(len(each.coercions), len(each.problems)) for each in events} == {(3, 0), (0, 2)}


def test_aliases_are_still_read(run, framework):
    def find(limit: int = Field(1, alias="max"), page: int = Field(1, validation_alias=AliasPath("at", 0))) -> str:
        return f"{limit} {page}"

    for sent, as_text in (({"max": 5}, {"max": "5"}), ({"at": [2]}, {"at": ["2"]})):
        try:
            (alone,) = run(find, sent)
        except Exception:
            continue
        if alone in ("5 1", "1 2"):
            assert run(coerced(find), as_text) == [alone]
        else:
            assert run(coerced(find), as_text) != ["1 1"]


@pytest.mark.filterwarnings("ignore:Field name")
def test_a_parameter_may_have_the_name_of_a_models_method(run):
    @coerced
    def export(copy: int, schema: bool = False) -> str:
        return f"{copy!r} {schema}"

    assert run(export, {"copy": "2", "schema": "yes"}) == ["2 True"]


def refund(amount: int, user: SkipJsonSchema[str] = "ann") -> str:
    return f"refunded {amount} to {user}"


def test_the_model_cannot_send_a_hidden_parameter(run, framework):
    if framework.startswith(("FastMCP", "Anthropic")):
        pytest.skip("it cannot declare such a parameter")
    function = coerced(refund)
    refused, done = run(function, {"amount": 1, "user": "bob"}, {"amount": "1"})
    assert "refunded" not in refused and done == "refunded 1 to ann"
    assert function(1, user="bob") == "refunded 1 to bob"


def test_the_model_cannot_send_a_bound_parameter(turn):
    def pay(amount: int, user: str) -> str:
        return f"paid {amount} as {user}"

    bound = functools.partial(pay, user="ann")
    bound.__name__ = bound.__qualname__ = "pay"
    done = turn(coerced(bound), {"amount": "1"}, {"amount": 1, "user": "bob"})
    assert done.replies[0].text == "paid 1 as ann" and "paid" not in done.replies[1].text
    assert "user" not in str(done.advertised)


KEY_OPTIONS = [
    ({"rename": True}, {"folder": "old", "dryRun": True}),
    ({"rename": {"preview": "dry_run"}}, {"folder": "old", "preview": True}),
    ({"extra": "drop"}, {"folder": "old", "dry_run": True, "note": "x"}),
    ({"defaults": {"folder": "old"}}, {"dry_run": True}),
]


@pytest.mark.parametrize(("options", "sent"), KEY_OPTIONS, ids=str)
def test_an_option_for_keys_works_or_raises(run, framework, options, sent):
    function = coerced(purge, **options)
    if framework in SHOW_THE_WHOLE_CALL:
        assert run(function, sent) == ["purged old True"]
        return
    try:
        (reply,) = run(function, {"folder": "old"})
    except TypeError as error:
        reply = str(error)
    assert f"The option {next(iter(options))} cannot work on purge" in reply and "adapter" in reply


def test_without_a_way_to_the_frameworks_model_values_are_still_checked(run, framework, monkeypatch, caplog):
    if framework not in SHOW_THE_WHOLE_CALL:
        pytest.skip("it has no model")
    read_private = argument_model.read_private
    gone = type(f"Handler of {framework}", (), {})()
    monkeypatch.setattr(argument_model, "read_private", lambda owner, *rest: read_private(gone, *rest))
    calls = {"folder": 7, "dry_run": True}, {"folder": "old", "dry_run": "yes"}
    done, refused = run(coerced(purge, strict={"dry_run"}), *calls)
    assert done == "purged 7 True" and has_hint(framework, refused, "Send true")
    assert sum(each.name == "tool_arg_coerce" and each.levelno == logging.WARNING for each in caplog.records) == 1
    with suppress(TypeError):
        assert "purged" not in run(coerced(purge, extra="forbid"), {"folder": "old", "dryRun": True})[0]


def test_langchain_still_injects_and_its_model_can_be_subclassed():
    pytest.importorskip("langchain")
    from langchain_core.tools import InjectedToolArg, tool

    @tool
    @coerced
    def pay(amount: int, user: Annotated[str, InjectedToolArg]) -> str:
        """Pay."""
        return f"{amount!r} {user}"

    class WithNote(pay.args_schema):
        note: str = ""

    assert pay.invoke({"amount": ["5"], "user": "ann"}) == "5 ann"
    assert WithNote(amount=["5"], user="ann", note="x").model_dump() == {"amount": 5, "user": "ann", "note": "x"}
