"""Definitions that each provider takes, while all of the schema is still enforced."""

import copy
import datetime
import json
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from tests.support import corpus, obj, read_jsonl
from tests.toolbox.shapes import CHAT_PROVIDERS, PROVIDERS, Script, call, faults, turn
from tool_arg_coerce import ABSENT, SchemaError, Toolbox

CONSTRAINED = ["openai", "openai-responses", "anthropic", "bedrock"]
INTEGER, STRING, NULL = ({"type": each} for each in ("integer", "string", "null"))


def boxed(target, **keywords):
    box = Toolbox()
    if isinstance(target, dict | type):
        box.add(lambda **fields: fields, schema=target, name="f", **keywords)
    else:
        box.add(target, name="f", **keywords)
    return box


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def schema_of(box, provider, **keywords):
    schema = next(each for each in objects_in(box.definitions(provider, **keywords)) if each.get("type") == "object")
    Draft202012Validator.check_schema({key: each for key, each in schema.items() if key != "$schema"})
    return schema


def takes(schema, value):
    return Draft202012Validator(schema).is_valid(value)


class Tree(BaseModel):
    name: str
    depth: int = 0
    children: list["Tree"] = []


class Card(BaseModel):
    kind: Literal["card"]
    number: str
    note: str = "none given"


class Cash(BaseModel):
    kind: Literal["cash"]
    note: str | None


Payment = Annotated[Card | Cash, Field(discriminator="kind")]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_array_has_items_and_a_tuple_is_still_enforced(provider):
    def f(pair: tuple[int, str], anything: list, maybe: tuple[int, int] | None = None): ...

    box = boxed(f)
    schema = schema_of(box, provider)
    arrays = [each for each in objects_in(schema) if "array" in each.get("type", ())]
    assert len(arrays) == 3 and all(isinstance(each["items"], dict) for each in arrays)
    assert takes(schema, {"pair": [1, "a"], "anything": [None], "maybe": [1, 2]})
    assert box.dispatch(call(provider, "f", {"pair": ["a", "a"], "anything": []})).refused


@pytest.mark.parametrize(
    ("array", "accepted"),
    [
        ({"items": [INTEGER, STRING], "additionalItems": False}, [1, "a"]),
        ({"items": [INTEGER], "additionalItems": STRING}, [1, "a", "b"]),
        ({"items": [INTEGER]}, [1, None]),
        ({"items": True}, [None]),
    ],
)
def test_older_spellings_of_items(array, accepted):
    given = {"$schema": "http://json-schema.org/draft-07/schema#", **obj(a={"type": "array", **array})}
    schema = schema_of(boxed(given), "openai")["properties"]["a"]
    assert isinstance(schema["items"], dict) and takes(schema, accepted)


BY_ID, BY_NAME = obj(["id"], id="integer"), obj(["name"], name="string")


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
@pytest.mark.parametrize(
    ("given", "good", "bad"),
    [
        ({"oneOf": [BY_ID, BY_NAME]}, [{"id": 1}, {"name": "a"}], {"id": 1, "name": "a"}),
        ({"allOf": [BY_ID, BY_NAME]}, [{"id": 1, "name": "a"}], {"id": 1}),
        ({"$ref": "#/$defs/A", "$defs": {"A": BY_ID}}, [{"id": 1}], {}),
        ({"anyOf": [BY_ID, obj(["id"], id="string"), NULL]}, [{"id": 1}, {"id": "a"}], {}),
        ({**obj(a="integer", b="integer"), "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, [{"b": 1}], {}),
        ({**obj(a="integer", b="integer"), "not": {"required": ["a", "b"]}}, [{"b": 1}], {"a": 1, "b": 1}),
        ({"anyOf": [BY_ID, obj(["to"], to={"$ref": "#/anyOf/0/properties/id"})]}, [{"to": 1}], {"to": "a"}),
    ],
)
def test_the_root_is_one_object_and_the_union_is_still_enforced(provider, given, good, bad):
    box = boxed(given)
    schema = schema_of(box, provider)
    assert schema.keys().isdisjoint(("anyOf", "oneOf", "allOf", "$ref", "not"))
    for args in good:
        assert takes(schema, args) and args.keys() <= schema["properties"].keys()
        assert box.dispatch(call(provider, "f", args)).value == args
    assert box.dispatch(call(provider, "f", bad)).refused


def test_a_union_at_the_root_is_described_and_mcp_gets_it_whole():
    box = boxed({"oneOf": [Card.model_json_schema(), Cash.model_json_schema()]})
    schema = schema_of(box, "anthropic")
    assert schema["required"] == ["kind"]
    assert schema["description"] == 'Send one of these forms: {kind: "card", number, note?}; {kind: "cash", note}.'
    assert "oneOf" in schema_of(box, "mcp")


def test_a_recursive_root_keeps_its_references():
    schema = schema_of(boxed(Tree), "anthropic")
    assert "$ref" not in schema and list(schema["properties"]) == ["name", "depth", "children"]
    assert takes(schema, {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]})
    assert not takes(schema, {"name": "a", "children": [{"name": "b", "children": [{}]}]})


def test_ollamas_client_keeps_what_each_parameter_is():
    ollama = pytest.importorskip("ollama")

    def f(card: Card | None, cards: list[Card], pay: Payment, n: int | None, mode: Literal["a"] | None, x: Any): ...

    (definition,) = boxed(f).definitions("ollama")
    assert "$ref" not in json.dumps(definition) and "$defs" not in json.dumps(definition)
    kept = ollama.Tool.model_validate(definition).model_dump(exclude_none=True)["function"]["parameters"]["properties"]
    assert kept["n"] == {"type": ["integer", "null"]}
    assert kept["mode"] == {"type": ["string", "null"], "enum": ["a", None]}
    assert (kept["card"]["type"], kept["pay"]["type"]) == (["object", "null"], "object")
    assert "number" in kept["card"]["description"] and "cash" in kept["pay"]["description"]
    assert "number" in kept["cards"]["items"]["properties"]


def test_what_a_provider_cannot_take_is_said_when_its_definitions_are_asked_for():
    box = boxed(Tree)
    with pytest.raises(SchemaError, match=r'"f" can have no definition for ollama: .* recursive'):
        box.definitions("ollama")
    assert box.definitions("openai") and box.dispatch(call("ollama", "f", {"name": "a"})).ok


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("key", ["$filter", "page[size]", "first name", "größe", "k" * 65, "k\n"])
def test_a_parameter_name_that_anthropic_rejects_is_named(key, constrained):
    for target in (obj(**{key: STRING}), {"anyOf": [BY_ID, obj(**{key: STRING})]}):
        with pytest.raises(SchemaError, match=r'"f" can have no .* for anthropic: .* rename') as raised:
            boxed(target).definitions("anthropic", constrained=constrained)
        assert str(raised.value).endswith(json.dumps(key, ensure_ascii=False))
        assert key in schema_of(boxed(target), "openai")["properties"]
    nested = boxed(obj(**{"a.b-c": obj(**{key: STRING})}))
    assert key in schema_of(nested, "anthropic", constrained=constrained)["properties"]["a.b-c"]["properties"]


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_a_pattern_that_openai_cannot_compile_is_described_and_still_enforced(provider, constrained):
    def f(names: list[Annotated[str, Field(pattern=r"^\p{L}+$")]], pattern: Annotated[str, Field(pattern="^a")]): ...

    box = boxed(f)
    names, pattern = schema_of(box, provider, constrained=constrained)["properties"].values()
    assert names["items"] == {**STRING, "description": json.dumps({"pattern": r"^\p{L}+$"})}
    assert pattern["pattern"] == "^a"
    outcomes = [box.dispatch(call(provider, "f", {"names": [name], "pattern": "a"})) for name in ("Zoë", "4")]
    assert [outcome.ok for outcome in outcomes] == [True, False]


@pytest.mark.filterwarnings("error")
def test_trying_a_pattern_for_openai_warns_of_nothing():
    given = obj(a={**STRING, "pattern": "^[[:alpha:]]+$"})
    (tool,) = boxed(given).definitions("openai")
    assert tool["function"]["parameters"]["properties"] == given["properties"]


def test_junk_in_a_definition_that_nothing_uses_is_no_pattern():
    assert boxed({**BY_ID, "$defs": {"Unused": {"pattern": [5], "patternProperties": 5}}}).definitions("openai")


def test_keys_of_a_pattern_that_openai_cannot_compile_stay_allowed():
    box = boxed(obj(n={"type": "object", "patternProperties": {r"^\p{L}+$": INTEGER}, "additionalProperties": False}))
    schema = schema_of(box, "openai")
    assert takes(schema, {"n": {"é": 1}}) and "p{L}" in schema["properties"]["n"]["description"]
    assert box.dispatch(call("openai", "f", {"n": {"4": 1}})).refused


def test_references_that_multiply_are_refused_quickly():
    levels = {f"L{n}": obj(**{key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcd"}) for n in range(12)}
    box = boxed({**obj(a={"$ref": "#/$defs/L0"}), "$defs": {**levels, "L12": INTEGER}})
    with pytest.raises(SchemaError, match="too large"):
        box.definitions("ollama")


HEAD, CLOSED = {"name": "f", "description": "F."}, {**BY_ID, "additionalProperties": False}
SUPPLIED = {
    "openai": {"type": "function", "function": {**HEAD, "parameters": CLOSED, "strict": True}, "cache_control": {}},
    "openai-responses": {"type": "function", **HEAD, "parameters": CLOSED, "strict": True, "defer_loading": True},
    "anthropic": {**HEAD, "input_schema": CLOSED, "strict": True, "cache_control": {"type": "ephemeral"}},
    "gemini": {"function_declarations": [{**HEAD, "parameters_json_schema": CLOSED, "behavior": "BLOCKING"}]},
    "bedrock": {"toolSpec": {**HEAD, "inputSchema": {"json": CLOSED}, "strict": True}},
    "mcp": {**HEAD, "inputSchema": CLOSED, "annotations": {"readOnlyHint": True}},
}


@pytest.mark.parametrize("source", SUPPLIED)
def test_a_supplied_definition_keeps_its_own_keys_for_its_own_provider(source):
    box, plain = boxed(SUPPLIED[source]), boxed(CLOSED, description="F.")
    assert box.definitions(source) == [SUPPLIED[source]]
    for other in SUPPLIED.keys() - {source}:
        is_strict = source.startswith("openai") and other.startswith("openai")
        assert box.definitions(other) == plain.definitions(other, constrained=is_strict)


def order(
    item: str,
    payments: list[Payment],
    qty: Annotated[int, Field(ge=1)] = 1,
    day: datetime.date | None = None,
    limit: int | None = 10,
    size: Literal["s", 2] = "s",
    price: Decimal = Decimal(1),
    corner: tuple[int, int] = (0, 0),
):
    return item, payments, qty, day, limit, size, price, corner


def check_constrained(schema, provider):
    allowed = {"type", "description", "enum", "const", "anyOf", "items", "format", "minItems", "$ref", "$defs"}
    allowed |= {"properties", "required", "additionalProperties"}
    if provider.startswith("openai"):
        allowed |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems", "pattern"}
    assert schema.keys() <= allowed and schema.keys() & {"type", "anyOf", "$ref"}
    assert "$ref" not in schema or len(schema) == 1
    if "object" in schema.get("type", ()):
        assert schema["additionalProperties"] is False
        assert not provider.startswith("openai") or schema["required"] == list(schema["properties"])
    named = (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values())
    for inner in (*named, *schema.get("anyOf", ()), *([schema["items"]] if "array" in schema.get("type", ()) else ())):
        check_constrained(inner, provider)


@pytest.mark.parametrize("provider", CONSTRAINED)
def test_the_constrained_form(provider):
    box = boxed(order)
    assert [each["strict"] for each in objects_in(box.definitions(provider, constrained=True)) if "strict" in each] == [
        True
    ]
    schema = schema_of(box, provider, constrained=True)
    check_constrained(schema, provider)
    assert '"default": 10' in schema["properties"]["limit"]["description"]
    assert provider.startswith("openai") or schema["required"] == ["item", "payments"]
    assert faults(box.dispatch(call(provider, "f", {"item": "a", "payments": [], "qty": 0}))) == [("qty", "range")]


def test_botocore_takes_the_constrained_form():
    session, validate = map(pytest.importorskip, ("botocore.session", "botocore.validate"))
    shape = session.get_session().get_service_model("bedrock-runtime").shape_for("ToolSpecification")
    if "strict" not in shape.members:
        pytest.skip("this botocore has no strict tools")
    (tool,) = boxed(order).definitions("bedrock", constrained=True)
    assert validate.ParamValidator().validate(tool["toolSpec"], shape).generate_report() == ""


def test_the_sdks_find_nothing_to_add_or_take_away():
    strict = pytest.importorskip("agents.strict_schema").ensure_strict_json_schema
    transform = pytest.importorskip("anthropic").transform_schema
    for target in (order, Tree):
        schema = schema_of(boxed(target), "openai", constrained=True)
        assert strict(copy.deepcopy(schema)) == schema
    schema = schema_of(boxed(order), "anthropic", constrained=True)
    ours, theirs = (
        [each.get("description") for each in objects_in(s) if "description" in each]
        for s in (schema, transform(schema))
    )
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_null_stands_for_not_given(provider, strict):
    payments = [{"kind": "card", "number": "4", "note": None}, {"kind": "cash", "note": None}]
    args = {"item": "a", "payments": payments, **dict.fromkeys(("qty", "day", "limit", "size", "price", "corner"))}
    box = boxed(order, strict=strict, rules={"inferred": False})
    assert box.dispatch(call(provider, "f", args)).refused
    assert takes(schema_of(box, provider, constrained=True), args)
    outcome = box.dispatch(call(provider, "f", args))
    assert outcome.value == ("a", [Card(kind="card", number="4"), Cash(**payments[1])], 1, None, None, "s", 1, (0, 0))
    assert [each.key for each in outcome.coercions] == ["payments[0].note", "qty", "day", "size", "price", "corner"]
    assert {(each.rule, each.coerced) for each in outcome.coercions} == {("omit_null", ABSENT)}
    assert box.dispatch(call("gemini", "f", args)).refused
    assert faults(box.dispatch(call(provider, "f", {**args, "item": None}))) == [("item", "type")]


def test_a_constrained_run_keeps_a_strict_tool_strict_and_follows_recursion():
    def f(tree: Tree, force: bool = False):
        return tree

    leaf = {"name": "b", "depth": None, "children": None}
    tree = {**leaf, "children": [{**leaf, "children": [leaf]}]}
    model = Script(*(turn("openai", ("f", {"tree": tree, "force": each})) for each in ("true", None)), "Done.")
    run = boxed(f, strict=True).run(model, "Go.", provider="openai", constrained=True)
    assert faults(run.outcomes[0]) == [("force", "type")]
    assert run.outcomes[1].value.children[0].children == [Tree(name="b")]
    assert model.seen[0][1][0]["function"]["strict"] is True


def test_a_forced_null_neither_clears_a_field_nor_empties_a_filter():
    box = boxed(obj(title={"type": ["string", "null"]}, where=obj(owner="string", age="integer")))
    box.definitions("openai", constrained=True)

    def sent(where):
        return box.dispatch(call("openai", "f", {"title": None, "where": where}))

    assert (sent(None).value, sent({"owner": "a", "age": None}).value) == ({}, {"where": {"owner": "a"}})
    assert faults(sent({"owner": None, "age": None})) == [("where", "constraint")]


@pytest.mark.parametrize(
    ("target", "provider", "reason"),
    [
        (lambda x: 1, "openai", "the parameter x has no type"),
        (obj(rows={"type": "array"}), "openai", r"the parameter rows\[\] has no type"),
        (obj(labels="object"), "anthropic", "the parameter labels takes keys that it does not list"),
        (obj(labels={"type": "object", "additionalProperties": STRING}), "openai", "labels takes keys"),
        (lambda **fields: 1, "openai", "it takes keys"),
        (Tree, "anthropic", "recursive"),
    ],
)
def test_what_cannot_be_constrained_is_named(target, provider, reason):
    with pytest.raises(SchemaError, match=f'"f" can have no constrained definition for {provider}: .*{reason}'):
        boxed(target).definitions(provider, constrained=True)


def test_only_some_providers_have_a_constrained_form(box):
    with pytest.raises(ValueError, match="not for gemini"):
        box.definitions("gemini", constrained=True)


def test_real_servers_schemas_can_be_written_for_every_provider():
    impossible = []
    for row in read_jsonl(corpus("tool_schemas.jsonl")):
        box = boxed(row.get("schema") or row["inputSchema"])
        assert "$ref" not in json.dumps(schema_of(box, "ollama"))
        for provider in ("openai", "anthropic"):
            try:
                check_constrained(schema_of(box, provider, constrained=True), provider)
            except SchemaError as error:
                impossible.append(str(error))
    assert len(impossible) < 20
    assert all("has no type" in each or "does not list" in each for each in impossible)
