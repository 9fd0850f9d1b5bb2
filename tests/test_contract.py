"""Strictness, secrets, aliases, bound values and options for all tools mean the same at every entry point.

Each test runs for every entry point and every kind of callable, but for those that a framework itself does not take.
"""

import functools
import inspect
import json
from datetime import date
from typing import Annotated, NamedTuple

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from tests.integrations.drivers import SETUPS
from tests.support import obj, to_cents
from tool_arg_coerce import (
    Coerce,
    Coercer,
    CoercionError,
    JsonlLog,
    Rule,
    SchemaError,
    Toolbox,
    coerce_args,
    coerced,
    parse_tool_calls,
)


def as_method(function, name):
    """A method with the function's parameters."""

    def method(self, *args, **kwargs):
        result = function(*args, **kwargs)
        return None if name == "__init__" else result

    def shown(): ...

    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    shown.__signature__ = inspect.Signature([receiver, *inspect.signature(function).parameters.values()])
    method.__wrapped__ = shown  # Its own `__signature__` would be copied, with `self`, to wrappers of the bound method.
    method.__annotations__, method.__name__ = dict(function.__annotations__), name
    return method


def holder(name, function, decorate):
    members = {name: decorate(as_method(function, name)), "__repr__": lambda self: "ran"}
    return type("Holder", (), members)


def wrapped(function):
    """A decorator that copies none of the function's attributes, and so none of ours."""

    @functools.wraps(function, updated=())
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


# Each makes a callable of a function, with `decorate` applied where a user would write `@coerced`.
KINDS = {
    "function": lambda function, decorate: decorate(function),
    "wrapped": lambda function, decorate: wrapped(decorate(function)),
    "partial": lambda function, decorate: functools.partial(decorate(function)),
    "wrapped partial": lambda function, decorate: wrapped(functools.partial(decorate(function))),
    "method": lambda function, decorate: holder("run", function, decorate)().run,
    "class": lambda function, decorate: holder("__init__", function, decorate),
    "callable object": lambda function, decorate: holder("__call__", function, decorate)(),
}


def attempt(run):
    try:
        run()
    except CoercionError as error:
        return error.feedback()
    return ""


def inline(tool, sent, options):
    return attempt(lambda: tool(**coerce_args(sent, fn=tool, **options)))


def compiled(tool, sent, options):
    return attempt(lambda: tool(**Coercer(tool, **options)(sent)))


def decorator(tool, sent, options):
    if isinstance(tool, type):
        pytest.skip("@coerced does not go on a class")
    return attempt(lambda: coerced(tool, **options)(**sent))


def toolbox(tool, sent, options, schema=None):
    box = Toolbox(**options)
    box.add(tool, name="tool", schema=schema)
    return box.dispatch({"name": "tool", "args": sent}).message["content"]


def toolbox_with_schema(tool, sent, options):
    """The schema is the signature's, but says nothing of secrets, as one that is written by hand would not."""
    schema = json.loads(json.dumps(Coercer(tool).schema).replace("writeOnly", "x-unsaid"))
    return toolbox(tool, sent, options, schema)


def text(tool, sent, options):
    """The parser refuses nothing itself, but reports the problems, and must leave them for dispatch to find."""
    events = []
    hooks = [*options.get("on_call", ()), events.append]
    reply = json.dumps({"name": "tool", "arguments": sent})
    (call,) = parse_tool_calls(reply, {"tool": tool}, **{**options, "on_call": hooks})
    if problems := events[0].problems:
        return CoercionError(problems).feedback()
    return inline(tool, call["args"], {"strict": True, "extra": options.get("extra", "allow")})


def adapter(setup):
    def run(tool, sent, options):
        module, drive = SETUPS[setup]
        pytest.importorskip(module)
        try:
            return drive({"tool": tool}, [("tool", sent)], options).replies[0].text
        except Exception:
            try:
                drive({"tool": tool}, [("tool", {})], None)
            except Exception:
                pytest.skip(f"{setup} does not take this kind of callable")
            raise

    return run


FOR_ONE_TOOL = {"coerce_args": inline, "Coercer": compiled, "@coerced": decorator}
FOR_MANY_TOOLS = {
    "Toolbox": toolbox,
    "Toolbox with a schema": toolbox_with_schema,
    "parse_tool_calls": text,
    **{setup: adapter(setup) for setup in SETUPS if not setup.endswith(("-async", "-renamed", "-twice", "-node"))},
}
ENTRY_POINTS = FOR_ONE_TOOL | FOR_MANY_TOOLS


class Result(NamedTuple):
    received: dict | None  # None if the tool did not run
    reply: str
    refused: list[str]
    converted: list[str]


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture(params=ENTRY_POINTS)
def entry_point(request):
    return request.param


@pytest.fixture
def send(entry_point, kind):
    """Sends one call to a tool with the parameters of `declared`, which is `@coerced(**own)` if that is given."""

    def send(declared, sent, *, own=None, bind=None, hooks=(), **options):
        received, events = [], []

        def function(*args, **kwargs):
            call = inspect.signature(declared).bind(*args, **kwargs)
            call.apply_defaults()
            received.append(call.arguments)
            return "ran"

        functools.update_wrapper(function, declared)
        decorate = (lambda each: each) if own is None else coerced(**own)
        tool = kind(function, decorate)
        if bind:
            tool = functools.partial(tool, **bind)
        reply = ENTRY_POINTS[entry_point](tool, sent, {**options, "on_call": [*hooks, events.append]})
        (event,) = events
        assert bool(event.problems) != bool(received), reply
        keys = ([each.key for each in found] for found in (event.problems, event.coercions))
        return Result(received[0] if received else None, reply, *keys)

    return send


def delete(depth: int = 0, force: bool = False): ...


def test_a_mistyped_call_is_converted_and_recorded(send):
    result = send(delete, {"depth": "2", "force": "false"})
    assert (result.received, result.converted) == ({"depth": 2, "force": False}, ["depth", "force"])


def test_the_event_has_the_warnings(send):
    def assign(note: str, depth: int = 0): ...

    events = []
    assert send(assign, {"note": "done<|im_end|>"}, hooks=[events.append]).received
    assert [(each.key, each.code) for each in events[0].warnings] == [("note", "markup")]


def test_nothing_loosens_a_strict_function(send):
    result = send(delete, {"depth": 2, "force": "true"}, own={"strict": True}, strict=False)
    assert result.refused == ["force"] and "Send true, without quotes." in result.reply


def test_strict_parameters_add_up(send):
    assert send(delete, {"depth": "2", "force": True}, own={"strict": {"force"}}).received["depth"] == 2
    sent = {"depth": "2", "force": "true"}
    assert send(delete, sent, own={"strict": {"force"}}, strict={"depth"}).refused == ["depth", "force"]


class Scope(BaseModel):
    depth: int = 0
    force: StrictBool = False


# A schema of the program's own converts by itself. What that means for a function's types is tested further down.
BY_TYPES = pytest.mark.parametrize("entry_point", [each for each in ENTRY_POINTS if each != "Toolbox with a schema"])


@BY_TYPES
def test_a_strict_type_is_strict_at_any_depth_and_its_neighbours_are_not(send):
    def purge(scope: Scope, note: str = ""): ...

    assert send(purge, {"scope": {"force": "true"}}).refused == ["scope.force"]
    assert send(purge, {"scope": {"depth": "2", "force": True}}).received["scope"] == Scope(depth=2, force=True)


@pytest.mark.parametrize(("token", "is_refused"), [(7654321, False), (["7654321", "7654321"], True)])
def test_a_secret_reaches_neither_the_model_nor_the_log(send, tmp_path, token, is_refused):
    def log_in(token: SecretStr, days: int = 0): ...

    log = tmp_path / "calls.jsonl"
    result = send(log_in, {"arguments": {"token": token}}, hooks=[JsonlLog(log, values=True)])
    assert "7654321" not in result.reply + log.read_text()
    assert result.refused == ["token"] if is_refused else result.received["token"].get_secret_value() == "7654321"


class Page(BaseModel):
    size: int = Field(10, validation_alias=AliasChoices("size", "perPage"))


Owner = Annotated[str, Field(validation_alias=AliasChoices("owner", "user"))]


@BY_TYPES
@pytest.mark.parametrize("extra", ["allow", "drop"])
def test_every_alias_is_accepted(send, extra):
    def find(page: Page, owner: Owner = "nobody"): ...

    result = send(find, {"user": 7, "page": {"perPage": "5"}}, extra=extra)
    assert result.received == {"owner": "7", "page": Page(size=5)}
    assert send(find, {"user": 7, "page": {}}, own={"strict": {"owner"}}).refused == ["user"]


@BY_TYPES
def test_a_before_validator_gets_the_value_as_sent(send):
    def pay(cents: Annotated[int, BeforeValidator(to_cents)], note: str = ""): ...

    assert send(pay, {"cents": "12.00"}).received["cents"] == 1200


def list_orders(limit: int, user_id: str): ...


@pytest.mark.parametrize("own", [None, {}])
def test_a_model_cannot_send_a_bound_value(send, own):
    bind = {"user_id": "u1"}
    assert send(list_orders, {"limit": "5"}, bind=bind, own=own).received == {"limit": 5, "user_id": "u1"}
    assert send(list_orders, {"limit": 5, "user_id": "u2"}, bind=bind, own=own).refused == ["user_id"]


def test_a_bound_value_is_not_advertised(kind):
    tool = functools.partial(kind(list_orders, coerced), user_id="u1")
    for each in (tool, wrapped(tool), coerced(tool)):
        assert list(Coercer(each).schema["properties"]) == ["limit"]


@pytest.mark.parametrize("entry_point", FOR_MANY_TOOLS)
def test_options_for_all_tools_apply_only_where_the_parameter_exists(send):
    def has_q(q: int, force: bool = False): ...

    def has_query(query: str, limit: int = 10): ...

    options = {"rename": {"q": "query"}, "defaults": {"limit": 3}}
    assert send(has_q, {"q": "1"}, **options).received == {"q": 1, "force": False}
    assert send(has_query, {"q": 7}, **options).received == {"query": "7", "limit": 3}


@pytest.mark.parametrize("entry_point", FOR_MANY_TOOLS)
def test_a_functions_own_options_win_over_those_for_all_tools(send):
    assert send(delete, {"DEPTH": 2}, own={"rename": True}, rename=False).received["depth"] == 2


class Order(BaseModel):
    amount: int = 0
    width: int = 0
    notify: list[str] = Field(default_factory=lambda: ["@team"])


def place(order: Order, note: str = ""): ...


def test_options_for_a_field_and_a_users_rule_hold(send):
    pixels = Rule("pixels", lambda text: int(text.removesuffix("px")), reads=str, gives=int)
    options = {"fields": {"order.amount": {"strict": True}, "order.width": {"rules": {pixels: True}}}}
    assert send(place, {"order": {"width": "20px"}}, **options).received["order"].width == 20
    assert send(place, {"order": {"amount": "5"}}, own=options).refused == ["order.amount"]
    assert send(place, {"order": {"width": "wide"}}, **options).refused == ["order.width"]


def test_what_is_valid_but_not_meant_is_refused(send):
    assert send(place, {"order": {}, "note": "a</parameter>"}, own={"refuse": True}, refuse=False).refused == ["note"]
    assert send(place, {"order": {"amont": 5}}).refused == ["order.amont"]
    assert send(place, {"order": {"amount": 5, "notify": ""}}).refused == ["order.notify"]
    assert send(place, {"order": {"amount": 5, "why": "x"}}).refused == ["order.why"]
    assert send(place, {"order": {"amount": 5, "why": "x"}}, own={"extra": "allow"}).converted == ["order.why"]
    assert send(place, {"order": {"amount": 5, "notify": None}}).refused == ["order.notify"]
    for damaged in ("a</parameter></invoke>", "C:\temp"):
        assert send(place, {"order": {}, "note": damaged}).refused == ["note"]
        assert send(place, {"order": {}, "note": damaged}, own={"refuse": False}).received["note"] == damaged


class Entries(TypedDict, total=False):
    older_than_days: int


class Migrated(BaseModel):
    older_than_days: int = 0

    @model_validator(mode="before")
    @classmethod
    def from_age(cls, sent):
        return {**sent, "older_than_days": sent["age"]} if isinstance(sent, dict) and "age" in sent else sent


@BY_TYPES
@pytest.mark.parametrize("kind", [KINDS["function"]])
def test_no_nested_key_is_lost_in_silence(send):
    def purge(entries: Entries, note: str = ""): ...

    def migrate(filter: Migrated, note: str = ""): ...

    sent = {"entries": {"olderThanDays": 90}}
    result = send(purge, sent)
    assert result.refused == ["entries.olderThanDays"] or result.received["entries"] == sent["entries"]
    result = send(migrate, {"filter": {"age": 90, "why": "tidy"}}, extra="drop")
    assert (result.received["filter"].older_than_days, result.converted) == (90, ["filter.why"])


class Folder(BaseModel):
    name: str


class OldMail(Folder):
    before: date


@pytest.mark.parametrize("entry_point", sorted(ENTRY_POINTS.keys() - {"parse_tool_calls"}))  # which builds nothing
@pytest.mark.parametrize("kind", [KINDS["function"]])
@pytest.mark.parametrize("own", [None, {}])
def test_a_wrong_filter_is_not_lost_to_another_member_of_a_union(send, own):
    def purge(mail: OldMail | Folder, note: str = ""): ...

    assert send(purge, {"mail": {"name": "inbox", "before": "2024-02-30"}}, own=own).refused == ["mail.before"]
    assert not send(purge, {"mail": {"name": "inbox", "before": "2024-02-03"}}, own=own).refused


@pytest.mark.parametrize(("entry_point", "kind"), [("pydantic-ai", KINDS["function"])])
def test_nor_is_a_key_of_a_model_whose_fields_are_shown_as_the_tools_own(send):
    def configure(order: Order): ...

    assert send(configure, {"amont": 5}).refused == ["amont"]
    assert send(configure, {"amount": 5, "why": "x"}).refused == ["why"]


class TestAFunctionBesideASchema:
    def test_strict_keywords_stay_strict(self):
        def set_flags(**flags: StrictBool): ...

        assert "Send true, without quotes." in toolbox(set_flags, {"live": "true"}, {}, obj(live="boolean"))

    @pytest.mark.parametrize("schema", [None, obj(force="boolean")])
    @pytest.mark.parametrize("wrap", [lambda cls: cls, functools.partial])
    def test_a_strict_model_as_the_tool_stays_strict(self, schema, wrap):
        class Deletion(BaseModel):
            model_config = ConfigDict(strict=True)
            force: bool

        assert "Send true, without quotes." in toolbox(wrap(Deletion), {"force": "true"}, {}, schema)
        assert toolbox(wrap(Deletion), {"force": True}, {}, schema) == '{"force": true}'

    def test_a_default_for_all_tools_skips_a_parameter_that_the_schema_leaves_out(self):
        def find(query: str, limit: int = 1):
            return limit

        assert toolbox(find, {"query": "a"}, {"defaults": {"limit": 3}}, obj(query="string")) == "1"

    def test_each_keeps_the_others_secrets(self):
        def log_in(password: SecretStr, pin: Annotated[str, Field(max_length=4)]): ...

        schema = obj(password={"type": "string", "minLength": 20}, pin={"type": "string", "writeOnly": True})
        for sent in ({"password": "hunter2", "pin": "1"}, {"password": "x" * 20, "pin": "hunter2"}):
            reply = toolbox(log_in, sent, {}, schema)
            assert "was not run" in reply and "hunter2" not in reply

    def test_a_parameter_with_a_strict_part_is_strict_and_its_limits_hold(self):
        def purge(scope: Scope, count: int):
            return count

        schema = obj(scope=obj(depth={"type": "integer", "maximum": 5}, force="boolean"), count="integer")
        assert toolbox(purge, {"scope": {"force": True}, "count": "5"}, {}, schema) == "5"
        assert "Send true, without quotes." in toolbox(purge, {"scope": {"force": "true"}, "count": 5}, {}, schema)
        assert "at most 5" in toolbox(purge, {"scope": {"depth": 500}, "count": 5}, {}, schema)

    def test_strict_keywords_stay_strict_under_a_map(self):
        def set_flags(**flags: StrictBool): ...

        schema = {"type": "object", "additionalProperties": {"type": "boolean"}}
        assert "Send true, without quotes." in toolbox(set_flags, {"live": "true"}, {}, schema)

    @pytest.mark.parametrize("extra", [{}, {"extra": "allow"}, {"refuse": False}])
    def test_another_alias_does_not_get_round_a_limit(self, extra):
        def find(page: Page, owner: Owner = "nobody"):
            return page.size, owner

        schema = obj(page=obj(size={"type": "integer", "maximum": 50}), owner={"enum": ["ann"]})
        assert toolbox(find, {"page": {"size": "20"}, "owner": "ann"}, extra, schema) == '[20, "ann"]'
        for sent in ({"page": {"perPage": 5000}}, {"page": {}, "user": "root"}):
            assert "was not run" in toolbox(find, sent, extra, schema)

    def test_the_types_convert_nothing_that_the_schema_has_passed(self):
        def take(n: int):
            return n

        schema = obj(n={"type": ["integer", "string"], "maximum": 10})
        assert "n: expected an integer" in toolbox(take, {"n": "500"}, {}, schema)
        assert "at most 10" in toolbox(take, {"n": 500}, {}, schema)

    def test_null_for_a_key_that_the_schema_requires_means_the_default(self):
        def find(limit: int = 5):
            return limit

        schema = obj(["limit"], limit={"type": ["integer", "null"]})
        assert toolbox(find, {"limit": None}, {}, schema) == "5"
        assert "was not run" in toolbox(find, {"limit": None}, {"strict": True}, schema)

    def test_no_validator_applies_twice_with_a_model_as_the_schema(self):
        in_cents = AfterValidator(lambda dollars: dollars * 100)

        class Payment(BaseModel):
            cents: Annotated[int, in_cents]

        class Refund(Payment): ...

        def pay(cents: Annotated[int, in_cents]): ...

        def book(cents: int):
            return cents

        assert toolbox(Payment, {"cents": "5"}, {}, Payment) == '{"cents": 500}'
        assert toolbox(book, {"cents": "5"}, {}, Payment) == "500"
        for tool in (pay, Refund):
            with pytest.raises(SchemaError, match="keep them in one"):
                toolbox(tool, {}, {}, Payment)

    def test_a_limit_holds_inside_an_envelope(self):
        def find(order: Order):
            return order.amount

        schema = obj(["order"], order=obj(amount={"type": "integer", "maximum": 100}))
        assert toolbox(find, {"order": {"amount": "50"}}, {}, schema) == "50"
        assert "at most 100" in toolbox(find, {"order": {"order": {"amount": 5000}}}, {}, schema)

    def test_a_class_loses_no_value_and_shows_no_hidden_field_by_its_alias(self):
        class Query(BaseModel):
            limit: int = 10
            user: SkipJsonSchema[str] = Field("anon", alias="userId")

        schema = obj(limit={"type": "integer", "maximum": 100})
        assert json.loads(toolbox(Query, {"arguments": {"limit": 50}}, {}, schema))["limit"] == 50
        for options in ({}, {"refuse": False}, {"extra": "allow"}):
            assert "was not run" in toolbox(Query, {"limit": 1, "userId": "root"}, options, schema)

    @pytest.mark.parametrize(
        ("annotation", "options", "advice"),
        [
            (Annotated[int, BeforeValidator(to_cents)], {}, "Leave out schema="),
            (Annotated[int, Coerce(rules={"text_to_integer": False})], {}, "Give them in the option fields"),
            (int | Order, {"fields": {"a.amount": {"strict": True}}}, "Name that field as the schema does"),
            (list[int], {}, "make them agree"),
        ],
    )
    def test_what_cannot_go_together_is_an_error_that_says_what_to_write(self, annotation, options, advice):
        def pay(a: annotation): ...

        with pytest.raises(SchemaError, match=f'"a".*pay.*{advice}'):
            toolbox(pay, {}, options, obj(a="integer"))
