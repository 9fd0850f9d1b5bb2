"""The Python type decides. Of the schema that is advertised for it, only the limits and the secrets are kept."""

import dataclasses
import re
from collections import deque
from datetime import date
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AnyUrl,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ImportString,
    Json,
    PlainValidator,
    RootModel,
    SecretStr,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    create_model,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from tests.integrations import drivers
from tests.support import array, obj, problems, refusal
from tool_arg_coerce import Coerce, Coercer, SchemaError, Toolbox, coerce_args, coerce_value, coerced

WIDE = {"type": ["boolean", "string"]}
SECRET = "hunter2"


def shown(annotation, **schema):
    return Annotated[annotation, WithJsonSchema(schema)]


def extra(annotation, **keywords):
    return Annotated[annotation, Field(json_schema_extra=keywords)]


def tool_of(annotation):
    def tool(value):
        return value

    tool.__annotations__ = {"value": annotation}
    return tool


def call(annotation, sent, **options):
    """What a tool gets, and the rules recorded."""
    events = []
    got = coerced(tool_of(annotation), on_call=events.append, **options)(sent)
    return got, [each.rule for each in events[0].coercions]


def widen_in_place(core, handler):
    schema = handler(core)
    handler.resolve_ref_schema(schema)["properties"]["on"] = dict(WIDE)
    return schema


Flag = shown(bool, **WIDE)


class Switch(BaseModel):
    on: bool


class WideByHook(Switch):
    @classmethod
    def __get_pydantic_json_schema__(cls, core, handler):
        return widen_in_place(core, handler)


class WideByConfig(Switch):
    model_config = ConfigDict(json_schema_extra={"properties": {"on": WIDE}})


@dataclasses.dataclass
class WideDataclass:
    __pydantic_config__ = ConfigDict(json_schema_extra={"properties": {"on": WIDE}})
    on: bool


class WideTypedDict(TypedDict):
    __pydantic_config__ = ConfigDict(json_schema_extra={"properties": {"on": WIDE}})
    on: bool


class Nested(BaseModel):
    on: Flag = False
    parts: list["Nested"] = []


class Order(BaseModel):
    qty: int = Field(1, validation_alias=AliasChoices("qty", "n"))
    paid: SkipJsonSchema[bool] = False


class Handle:
    pass


class Job(Order):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    handle: Annotated[Handle, BeforeValidator(lambda name: Handle())]


FLAGS = [
    Flag,
    shown(bool, type="string", enum=["true", "false"]),
    shown(bool, type="string", enum=["yes", "no"]),
    shown(bool, anyOf=[{"type": "boolean"}, {"type": "string", "maxLength": 5}]),
    shown(bool),
    shown(bool | None, **WIDE),
    extra(bool, **WIDE),
    Annotated[bool, AfterValidator(bool), WithJsonSchema(WIDE)],
    Annotated[bool, GetPydanticSchema(get_pydantic_json_schema=lambda core, handler: dict(WIDE))],
]
if "json_schema_input_type" in BeforeValidator.__annotations__:
    FLAGS.append(Annotated[bool, BeforeValidator(lambda value: value, json_schema_input_type=bool | str)])


@pytest.mark.parametrize("flag", FLAGS)
def test_a_widened_boolean_is_converted_by_our_rules_and_strict_mode_holds(flag):
    assert call(flag, "false") == (False, ["text_to_boolean"])
    assert call(flag, True, strict=True) == (True, [])
    for sent in ("yes", "false"):
        assert problems(call, flag, sent, strict=True) == [("value", "type")]
    refusal(call, flag, "t")


def test_the_advertised_schema_is_still_the_one_that_is_shown():
    assert Coercer(tool_of(Flag)).schema["properties"]["value"] == WIDE
    assert Coercer(WideByConfig).schema["properties"]["on"] == WIDE


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (list[Flag], ["false"]),
        (dict[str, Flag | None], {"a": "false"}),
        (shown(list[bool], **array(WIDE)), ["false"]),
        *[(each, {"on": "false"}) for each in (WideByHook, WideByConfig, WideDataclass, WideTypedDict)],
        (shown(Switch, type=["object", "string"]), {"on": "false"}),
        (shown(Switch, **obj(["on"], on="string")), {"on": "false"}),
        (Annotated[Switch, GetPydanticSchema(get_pydantic_json_schema=widen_in_place)], {"on": "false"}),
        (tuple[Switch, Annotated[Switch, GetPydanticSchema(None, widen_in_place)]], [{"on": "false"}, {"on": True}]),
        (RootModel[Nested], {"parts": [{"on": "false"}]}),
        (shown(Nested, type="object"), {"parts": [{"on": "false"}]}),
    ],
)
def test_the_type_decides_at_every_depth(annotation, sent):
    assert call(annotation, sent) == (TypeAdapter(annotation).validate_python(sent), ["text_to_boolean"])
    assert refusal(call, annotation, sent, strict=True).problems[0].code == "type"


def test_the_type_decides_at_every_entry_point():
    assert coerce_args({"on": "false"}, WideByConfig).coercions[0].rule == "text_to_boolean"
    assert coerce_args({"on": "false"}, {"on": Flag}).coercions[0].rule == "text_to_boolean"
    assert coerce_value("false", Flag).coercions[0].rule == "text_to_boolean"
    with pytest.raises(ValidationError):
        TypeAdapter(Annotated[Flag, Coerce(strict=True)]).validate_python("yes")
    box = Toolbox()
    box.add(tool_of(Flag), name="lax")
    box.add(tool_of(Flag), name="strict", strict=True)
    assert box.dispatch({"name": "lax", "args": {"value": "false"}}).value is False
    assert box.dispatch({"name": "strict", "args": {"value": "yes"}}).refused


@pytest.mark.parametrize("adapter_options", [None, {}])
def test_an_mcp_server_advertises_the_wide_schema_and_its_tool_gets_a_boolean(adapter_options):
    pytest.importorskip("mcp.server.mcpserver")

    @coerced
    def delete(dry_run: Flag):
        return repr(dry_run)

    calls = [("delete", {"dry_run": "false"}), ("delete", {"dry_run": "t"})]
    (ran, refused), (schema,) = drivers.mcp({"delete": delete}, calls, adapter_options)
    assert (ran.text, refused.is_error) == ("False", True)
    assert schema["properties"]["dry_run"]["type"] == WIDE["type"]


class Capped(BaseModel):
    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})
    a: int = 0
    b: int = 0


def cap_in_place(core, handler):
    schema = handler(core)
    handler.resolve_ref_schema(schema)["properties"]["qty"]["maximum"] = 10
    return schema


AT_MOST_10 = {"type": "integer", "maximum": 10}


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (extra(int, maximum=10), "10", "11"),
        (extra(int | None, maximum=10), None, 11),
        (shown(int, **AT_MOST_10), "10", "11"),
        (shown(int | None, **AT_MOST_10), None, 11),
        (shown(int | None, anyOf=[AT_MOST_10, {"type": "string"}, {"type": "null"}]), None, "11"),
        (shown(int | str, **AT_MOST_10), 10, "500"),
        (shown(int, type=["integer", "string"], maximum=10), "10", "500"),
        (shown(int, anyOf=[AT_MOST_10, {"type": "string"}]), "10", "500"),
        (shown(Annotated[int, Field(le=10)], type="integer"), "10", 11),
        (shown(int, type="string", enum=["1", "2"]), "2", "3"),
        (shown(float, type="integer"), 2, 2.5),
        (shown(str, type="string", enum=["a", "b"]), "a", "c"),
        (shown(Literal["a", "b"], type="string"), "a", "c"),
        (extra(str, pattern="^a"), "ab", "b"),
        (shown(Path, type="string"), "a", ""),
        (shown(date, type="string"), "2030-01-02", "1577923200"),
        (shown(list[int], **array({"type": ["integer", "string"], "maximum": 10})), ["10"], ["11"]),
        (shown(list[int], type="array", maxItems=1), [1], [1, 2]),
        (shown(tuple[int, int], prefixItems=[AT_MOST_10]), [1, 11], [11, 1]),
        (shown(dict[str, int], additionalProperties=AT_MOST_10), {"a": "10"}, {"a": 11}),
        (shown(dict[str, Any], **obj(["a"], a=AT_MOST_10)), {"a": 10}, {"a": "many"}),
        (shown(dict[str, int], **obj(a="integer"), additionalProperties=False), {"a": 1}, {"b": 1}),
        (shown(Order, **obj(qty=AT_MOST_10)), {"n": 10}, {"n": 11}),
        (shown(Order, **obj(["qty"], qty="integer")), {"qty": 1}, {}),
        (Capped, {"a": "1"}, {"a": 1, "b": 1}),
        (tuple[Order, Annotated[Order, GetPydanticSchema(None, cap_in_place)]], [{}, {"qty": 1}], [{}, {"qty": 11}]),
        (extra(shown(int, **AT_MOST_10), minimum=5), 5, 11),
    ],
)
def test_a_limit_holds_whichever_of_the_two_states_it(annotation, good, bad):
    assert call(annotation, good)[0] == TypeAdapter(annotation).validate_python(good)
    refusal(call, annotation, bad)


def test_a_hook_is_given_what_an_earlier_one_advertised():
    flag = shown(str, type="string", enum=["a"])
    model = create_model("Pick", pick=(flag, Field(json_schema_extra=lambda schema: schema["enum"].sort())))
    assert problems(coerce_args, {"pick": "b"}, model) == [("pick", "enum")]


@pytest.mark.parametrize(
    ("annotation", "sent", "rules"),
    [
        (shown(Any, type="integer"), "5", ["text_to_integer"]),
        (shown(Annotated[Handle, BeforeValidator(lambda number: Handle())], type="integer"), 5, []),
        (shown(Annotated[int, PlainValidator(abs)], type="integer"), "-5", ["text_to_integer"]),
        (SkipValidation[int], "5", ["text_to_integer"]),
        (ImportString[float], "math.pi", []),
        (AnyUrl, "https://example.com", []),
        (Path, "a", []),
        (SecretStr, 5, ["integer_to_text"]),
        (Base64Str, "YQ==", []),
        (IPv4Address, "192.0.2.1", []),
        (re.Pattern, "a", []),
        (ByteSize, "1kb", []),
        (Decimal, "1.5", []),
        (deque[int], ["1"], ["text_to_integer"]),
        (Json[list[int]], "[1]", []),
    ],
)
def test_a_type_with_no_other_description_is_checked_by_the_advertised_one(annotation, sent, rules):
    assert call(annotation, sent)[1] == rules


@pytest.mark.parametrize(
    "annotation",
    [
        shown(int, type="integer", writeOnly=True),
        shown(int, type="string", format="password"),
        shown(int | None, anyOf=[{"type": "integer"}, {"type": "string", "writeOnly": True}]),
        extra(int | None, writeOnly=True),
        shown(dict[str, int], **obj(pin={"type": "string", "writeOnly": True})),
        shown(Switch, **obj(pin={"writeOnly": True})),
    ],
)
def test_a_secret_that_is_only_advertised_stays_secret(annotation):
    sent = {"pin": SECRET, "on": SECRET} if "pin" in repr(annotation) else SECRET
    assert SECRET not in "".join(
        str(each) for each in refusal(call, annotation, sent).problems if each.key != "value.on"
    )


def test_an_optional_secret_may_still_be_null():
    assert call(shown(str | None, type="string", writeOnly=True), None) == (None, [])


@pytest.mark.parametrize("model", [Order, Job])
@pytest.mark.parametrize("schema", [{"type": "object"}, obj(qty=AT_MOST_10, paid="boolean", dry_run="boolean")])
@pytest.mark.parametrize("uses", [1, 2])
def test_a_model_behind_an_advertised_schema_loses_no_key_and_keeps_its_fields_hidden(model, schema, uses):
    annotation = tuple[(shown(model, **schema),) * uses]
    sent = {"handle": "a"} if model is Job else {"qty": 1}
    assert call(annotation, [{**sent, "qty": "2"}] * uses)[0][0].qty == 2
    for key in ("paid", "dry_run"):
        assert problems(call, annotation, [{**sent, key: True}] * uses)[0] == (f"value[0].{key}", "unknown_key")


@pytest.mark.parametrize("annotation", [SkipJsonSchema[Flag], Annotated[str, WithJsonSchema(None)]])
def test_a_skipped_parameter_stays_hidden(annotation):
    assert Coercer(tool_of(annotation)).schema["properties"] == {}


@pytest.mark.parametrize(
    "annotation", [Json[Order], list[Json[list[Order]]], create_model("Holder", x=(Json[Order], ...))]
)
def test_a_model_inside_json_text_is_refused_when_it_is_declared(annotation):
    with pytest.raises(SchemaError, match="Annotate the class itself"):
        coerced(tool_of(annotation))("{}")
    assert Coercer(tool_of(SkipJsonSchema[annotation])).schema["properties"] == {}


@pytest.mark.parametrize("extra", ["forbid", "ignore"])
def test_a_field_that_a_hook_takes_out_of_the_schema_cannot_be_sent(extra):
    class Order(BaseModel, extra=extra, json_schema_extra=lambda schema: schema["properties"].pop("paid")):
        count: int
        paid: bool = False

    def place(order: Order): ...

    assert coerce_args({"order": {"count": "1"}}, fn=place)["order"] == Order(count=1)
    assert problems(coerce_args, {"order": {"count": 1, "paid": True}}, fn=place) == [("order.paid", "unknown_key")]


def test_nor_can_one_that_an_advertised_object_leaves_out():
    class User(BaseModel):
        age: int = 1
        admin: bool = False

    target = {"user": Annotated[User, WithJsonSchema({"type": "object", "properties": {"age": {"type": "integer"}}})]}
    assert coerce_args({"user": {"age": "2"}}, target) == {"user": User(age=2)}
    assert [key for key, _ in problems(coerce_args, {"user": {"admin": True}}, target)] == ["user.admin"]


@pytest.mark.parametrize("schema", [{"enum": [1.0, 2.0]}, {"type": "string", "enum": ["1", "2", "all"]}])
def test_an_advertised_enum_limits_an_integer_however_it_is_spelt(schema):
    target = {"n": Annotated[int, WithJsonSchema(schema)]}
    assert coerce_args({"n": "2"}, target) == {"n": 2}
    assert problems(coerce_args, {"n": 500}, target) == [("n", "enum")]
