import asyncio
import datetime
import functools
import json
import math
from typing import Annotated

import pytest
from jsonschema import Draft202012Validator
from pydantic import AfterValidator, BaseModel, Field, StrictInt

from tests.support import corpus, obj, read_jsonl
from tests.toolbox.shapes import PROVIDERS, call, faults, send
from tool_arg_coerce import CoercionError, SchemaError, Toolbox, coerced, parse_tool_call

Cents = Annotated[int, AfterValidator(lambda value: value * 100)]


class Database:
    pass


class Line(BaseModel):
    title: str
    qty: int = Field(1, ge=1)


def boxed(function, *, box=None, **keywords):
    box = box or Toolbox()
    box.add(function, name="f", **keywords)
    return box


def shown(box):
    return box.definitions("mcp")[0]


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def test_the_decorator_returns_the_function_itself():
    def f(a: int): ...

    box = Toolbox()
    assert box.tool(f) is f
    assert box.tool(name="g")(f) is f
    assert repr(box) == '<Toolbox of ["f", "g"]>'


def test_a_schema_is_clean_and_described():
    def order(
        lines: list[Line], note: str = Field("", description="From Field."), cap: float = math.inf, db: Database = None
    ):
        """Place an order.

        Args:
            lines: What to buy.
            note: From the docstring.
            db: Not for the model.
        """

    definition = shown(boxed(order))
    assert definition["description"] == "Place an order."
    assert definition["inputSchema"] == {
        "type": "object",
        "properties": {
            "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}, "description": "What to buy."},
            "note": {"type": "string", "default": "", "description": "From Field."},
            "cap": {"type": "number"},
        },
        "required": ["lines"],
        "additionalProperties": False,
        "$defs": {"Line": obj(["title"], title="string", qty={"type": "integer", "default": 1, "minimum": 1})},
    }


@pytest.mark.parametrize(
    "docstring",
    [
        "Find.\n\nArgs:\n    q (str, optional): The words,\n        as typed: all.\n\n    n: How many.\n    oops\n\n"
        "Returns:\n    n: rows\n\nNote: slow.",
        "Find.\n\nArgs:\nq: The words, as typed: all.\nn: How many.\n\nNote: slow.",
        "Find.\n\nNote: slow.\n\nParameters\n----------\nq : str\n    The words,\n    as typed: all.\n"
        "n\n    How many.\n\nReturns\n-------\nn : list\n    rows",
        "Find.\n\n:param str q: The words,\n    as typed: all.\n:type q: str\n:param n: How many.\n:returns: rows\n\n"
        "Note: slow.",
    ],
)
def test_docstring_styles(docstring):
    def find(q: str, n: int): ...

    find.__doc__ = docstring
    definition = shown(boxed(find))
    assert definition["description"] == "Find.\n\nNote: slow."
    described = {key: each["description"] for key, each in definition["inputSchema"]["properties"].items()}
    assert described == {"q": "The words, as typed: all.", "n": "How many."}


def test_a_docstring_about_something_else_is_no_description():
    class Counter:
        def __call__(self): ...

    for function in (Line, Counter(), functools.partial(lambda: None)):
        assert "description" not in shown(boxed(function))
    assert send(boxed(Line), "f", {"title": "a", "qty": "2"}).value == Line(title="a", qty=2)


def test_definitions_are_copies(box):
    shown(box)["inputSchema"]["properties"].clear()
    assert list(shown(box)["inputSchema"]["properties"]) == ["a", "b"]
    assert Toolbox().definitions("gemini") == []


def test_forbidden_extras_are_advertised():
    def f(**rest: int): ...

    assert shown(boxed(f, extra="forbid"))["inputSchema"]["additionalProperties"] is False


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("name", ["files.read", "1st", "a b/c", "天気", "x" * 200])
def test_a_name_that_a_provider_forbids_is_respelled_and_found_again(provider, name):
    box = Toolbox()
    box.add(lambda: "ran", name=name)
    (written,) = box.definitions(provider)
    written = written.get("function") or written.get("toolSpec") or written.get("function_declarations", [written])[0]
    if provider not in ("gemini", "mcp", "text"):
        assert written["name"].replace("_", "a").isalnum() and written["name"].isascii() and len(written["name"]) <= 64
    outcome = box.dispatch(call(provider, written["name"], {}))
    assert (outcome.tool, outcome.value) == (name, "ran")


def test_names_never_clash():
    box = Toolbox()
    for name in ("a.b", "天気", "時間"):
        box.add(lambda: None, name=name)
    assert len({each["name"] for each in box.definitions("anthropic")}) == 3
    for name, reason in [("a.b", "the toolbox has"), ("a_b", "would see both"), ("a b", "would see both")]:
        with pytest.raises(ValueError, match=reason):
            box.add(lambda: None, name=name)


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (lambda: Toolbox(name="x"), TypeError, "one tool"),
        (lambda: Toolbox(strcit=True), TypeError, 'did you mean "strict"'),
        (lambda: Toolbox().tool("name"), TypeError, "by keyword"),
        (lambda: Toolbox().add(lambda: 1), ValueError, "name="),
        (lambda: boxed(lambda: 1, repairable="no"), TypeError, "boolean"),
        (lambda: boxed(lambda amount: 1, strict=["amont"]), ValueError, 'did you mean "amount"'),
        (lambda: boxed(lambda self: 1), SchemaError, "bound method"),
        (lambda: boxed(lambda a: 1, schema=obj()), SchemaError, "not in its schema"),
        (lambda: boxed(lambda: 1, schema=obj(a="integer")), SchemaError, "cannot take"),
        (lambda: Toolbox().definitions("antropic"), ValueError, 'did you mean "anthropic"'),
    ],
)
def test_a_programs_mistake_raises_at_once(mistake, error, text):
    with pytest.raises(error, match=text):
        mistake()


def test_a_model_cannot_send_what_the_program_binds():
    def notes(query: str, db: Database, user_id: str, **filters: str):
        """Search notes."""
        return user_id, filters

    with pytest.raises(TypeError, match="'db'"):
        send(boxed(notes), "f", {"query": "a", "user_id": "me"})
    box = boxed(functools.partial(notes, db=Database(), user_id="me", tenant="ours"))
    assert list(shown(box)["inputSchema"]["properties"]) == ["query"]
    assert shown(box)["description"] == "Search notes."
    assert send(box, "f", {"query": "a", "tag": "b"}).value == ("me", {"tenant": "ours", "tag": "b"})
    for key in ("db", "user_id", "tenant"):
        assert send(box, "f", {"query": "a", key: "theirs"}).refused


def test_positional_only_and_aliased_parameters():
    def f(a: int, b: int = 2, /, *rest, start: int = Field(7, alias="from")):
        return a, b, rest, start

    assert send(boxed(f), "f", {"a": "1"}).value == (1, 2, (), 7)
    assert send(boxed(f), "f", {"a": 1, "b": 3, "from": "4"}).value == (1, 3, (), 4)


def test_options_are_layered_and_strictness_only_grows():
    def f(a: int, b: int): ...

    def refused(box):
        outcome = send(box, "f", {"a": "1", "b": "2"})
        return [key for key, _ in faults(outcome)] if outcome.refused else []

    assert refused(boxed(f, box=Toolbox(strict=True), strict=False)) == ["a", "b"]
    assert refused(boxed(coerced(f, strict=True), box=Toolbox(strict=False), strict=False)) == ["a", "b"]
    assert refused(boxed(coerced(f, strict=["a"]), box=Toolbox(strict=["b", "elsewhere"]))) == ["a", "b"]
    assert refused(boxed(f, strict=["b"])) == ["b"]
    assert send(boxed(coerced(f, rename=True), box=Toolbox(rename=False)), "f", {"A": 1, "b": 2}).ok
    assert not send(boxed(coerced(f, rename=True), rename=False), "f", {"A": 1, "b": 2}).ok


def retrying(function):
    @functools.wraps(function)
    def wrapper(**kwargs):
        function(**kwargs)
        return function(**kwargs)

    return wrapper


@pytest.mark.parametrize("schema", [None, obj(amount="integer")])
@pytest.mark.parametrize(
    "kind", ["plain", "wrapped", "retried", "twice", "partial", "method", "object", "async", "generator"]
)
def test_a_coerced_function_is_coerced_and_counted_once(kind, schema):
    own, boxes = [], []
    guarded = coerced(on_call=own.append)

    @guarded
    def pay(amount: Cents):
        return [amount]

    @guarded
    async def later(amount: Cents):
        return [amount]

    @guarded
    def lazily(amount: Cents):
        yield amount

    class Till:
        @guarded
        def __call__(self, amount: Cents):
            return [amount]

    function = {
        "plain": pay,
        "wrapped": passing(pay),
        "retried": retrying(pay),
        "twice": coerced(passing(pay)),
        "partial": functools.partial(pay),
        "method": Till().__call__,
        "object": Till(),
        "async": passing(later),
        "generator": lazily,
    }[kind]
    box = boxed(function, box=Toolbox(on_call=boxes.append), schema=schema)
    sent = call("mcp", "f", {"amount": "5"})
    for outcome in (box.dispatch(sent), asyncio.run(box.adispatch(sent))):
        assert (outcome.value, len(outcome.coercions)) == ([500], 1)
    assert len(own) == len(boxes) == 2
    assert pay("1") == [100]


def test_what_a_tool_calls_in_turn_is_still_checked():
    @coerced(strict=True)
    def helper(n: int): ...

    @coerced
    def countdown(n: int):
        return countdown(str(n - 1)) if n else helper("1")

    outcome = send(boxed(countdown), "f", {"n": 2})
    assert isinstance(outcome.error, CoercionError)
    assert (outcome.error.tool, outcome.refused) == ("helper", False)


def test_a_decorator_may_fill_a_parameter():
    def inner(n: int, db: Database):
        return n, db

    assert send(boxed(functools.wraps(inner)(lambda n: inner(n, "db"))), "f", {"n": "1"}).value == (1, "db")


def test_a_given_schema_is_advertised_and_enforced_and_real_types_are_built():
    def f(day: datetime.date, n: int = 1, admin: bool = False):
        return day, n

    schema = obj(["day"], day="string", n={"type": "integer", "maximum": 5, "title": "Kept"})
    box = boxed(f, schema=schema)
    assert shown(box)["inputSchema"] == schema
    assert send(box, "f", {"day": "2026-01-02", "n": "5"}).value == (datetime.date(2026, 1, 2), 5)
    assert [key for key, _ in faults(send(box, "f", {"day": "2026-01-02", "n": 6}))] == ["n"]
    for key in ("admin", "other"):
        assert faults(send(box, "f", {"day": "2026-01-02", key: True})) == [(key, "unknown_key")]


def test_an_open_schema_reaches_keyword_arguments_but_no_unadvertised_parameter():
    box = boxed(lambda admin=False, **rest: rest, schema={"n": "integer"})
    assert send(box, "f", {"n": "1", "other": "2"}).value == {"n": 1, "other": "2"}
    assert faults(send(box, "f", {"admin": True})) == [("admin", "unknown_key")]


def test_a_given_schema_does_not_loosen_the_function():
    def plain(a: int, b: int): ...

    def typed(a: StrictInt, b: int): ...

    def refused(function):
        box = boxed(function, schema=obj(a="integer", b="integer"))
        return [key for key, _ in faults(send(box, "f", {"a": "1", "b": "2"}))]

    assert refused(coerced(plain, strict=True)) == ["a", "b"]
    assert refused(coerced(plain, strict=["b"])) == ["b"]
    assert refused(coerced(typed)) == refused(typed) == ["a"]


def test_a_schema_stands_in_for_a_signature_that_cannot_be_read():
    def f(n: "Missing"):  # noqa: F821
        return n

    assert send(boxed(f, schema=obj(n="integer")), "f", {"n": "1"}).value == 1
    with pytest.raises(SchemaError, match="Missing"):
        boxed(coerced(f), schema=obj(n="integer"))


def test_a_class_as_the_schema():
    box = boxed(lambda **fields: fields, schema=Line)
    assert "title" not in shown(box)["inputSchema"]
    assert send(box, "f", {"title": "a", "qty": "2"}).value == {"title": "a", "qty": 2}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_definition_brings_its_name_and_description(box, provider):
    source, other = Toolbox(), Toolbox()
    source.add(lambda a: a, name="echo", description="Say it again.")
    other.add(lambda **fields: fields, schema=source.definitions(provider)[0])
    assert other.definitions("mcp") == source.definitions("mcp")


def test_dialects_are_advertised_as_standard_json_schema():
    properties = {
        "a": {"type": "INTEGER", "nullable": True, "description": "A."},
        "b": {"type": "list", "items": {"ref": "#/defs/B"}, "min_items": "1"},
        "c": {"any_of": [{"type": "any"}, {"type": "integer, string"}]},
    }
    box = boxed(
        lambda **fields: fields, schema={"type": "dict", "properties": properties, "defs": {"B": {"type": "float"}}}
    )
    assert shown(box)["inputSchema"] == {
        "type": "object",
        "properties": {
            "a": {"anyOf": [{"type": "integer"}, {"type": "null"}], "description": "A."},
            "b": {"type": "array", "items": {"$ref": "#/defs/B"}, "minItems": 1},
            "c": {"anyOf": [{}, {"type": ["string", "integer"]}]},
        },
        "defs": {"B": {"type": "number"}},
    }
    Draft202012Validator.check_schema(shown(box)["inputSchema"])


def test_real_servers_schemas_are_advertised_unchanged():
    for row in read_jsonl(corpus("tool_schemas.jsonl")):
        schema = row.get("schema") or row["inputSchema"]
        advertised = shown(boxed(lambda **fields: fields, schema=schema))["inputSchema"]
        assert json.dumps(advertised) == json.dumps(schema)


def test_decorating_a_function_does_not_change_a_toolbox():
    box = Toolbox()

    @box.tool
    def delete(force: bool = False):
        return force

    with pytest.raises(TypeError, match="Write @coerced beneath"):
        coerced(delete, defaults={"force": True})
    assert coerced(delete)("true") is True
    assert send(box, "delete", {}).value is False


def test_a_function_that_was_added_may_have_a_variant():
    def delete(force: bool = False):
        return force

    box = boxed(delete)
    assert coerced(delete, defaults={"force": True})() is True
    assert send(box, "f", {}).value is False


@pytest.mark.parametrize("kind", ["function", "partial", "method"])
def test_the_parser_converts_nothing_for_a_tool_that_was_added_as_strict(kind):
    class Disk:
        def wipe(self, force: bool): ...

    def function(force: bool): ...

    wipe = {"function": function, "partial": functools.partial(function), "method": Disk().wipe}[kind]
    box = boxed(wipe, strict=True)
    assert box.dispatch(parse_tool_call('f(force="true")', {"f": wipe})).refused


@pytest.mark.parametrize("schema", [None, obj(lines={"type": "array", "items": obj(qty="integer")}, n="integer")])
@pytest.mark.parametrize("for_all", [False, True])
def test_options_for_one_field(schema, for_all):
    def order(lines: list[Line], n: int):
        return lines[0].qty, n

    fields = {"fields": {"lines[].qty": {"strict": True}}}
    box = boxed(order, box=Toolbox(**fields), schema=schema) if for_all else boxed(order, schema=schema, **fields)
    box.add(lambda n: n, name="other")
    assert send(box, "f", {"lines": [{"title": "a", "qty": 2}], "n": "1"}).value == (2, 1)
    assert faults(send(box, "f", {"lines": [{"title": "a", "qty": "2"}], "n": 1})) == [("lines[0].qty", "type")]
    with pytest.raises(ValueError, match="did you mean"):
        boxed(order, fields={"lines[].qyt": {"strict": True}})


@pytest.mark.parametrize("options", [{"extra": "drop"}, {"extra": "forbid"}, {"refuse": True}])
@pytest.mark.parametrize("function", [lambda **rest: rest, lambda limit=1, **rest: rest])
@pytest.mark.parametrize("sent", [{"limits": 2}, {"params": {"limit": 2}}])
def test_the_schema_says_which_keys_of_kwargs_are_undeclared(function, options, sent):
    box = Toolbox(**options)
    box.add(function, name="f", schema=obj(limit={"type": "integer"}, limits={"type": "integer"}, params={}))
    assert box.dispatch({"name": "f", "args": sent}).value == sent
    stray = box.dispatch({"name": "f", "args": {**sent, "limt": 3}})
    assert stray.value == sent if options == {"extra": "drop"} else stray.refused


@pytest.mark.parametrize("extra", ["drop", "forbid"])
def test_kwargs_takes_all_the_keys_of_a_schema_that_is_a_map(extra):
    box = Toolbox(extra=extra)
    box.add(lambda **counts: counts, name="f", schema={"type": "object", "additionalProperties": {"type": "integer"}})
    assert box.dispatch({"name": "f", "args": {"a": "1"}}).value == {"a": 1}
