"""Tools, types and hooks: parsing must not launder a value."""

import datetime
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictBool

from tests.support import array, obj, problems, same, to_cents
from tests.text.samples import VERBATIM, WRITERS, call, outcome
from tool_arg_coerce import Coercer, SchemaError, Toolbox, coerced, parse_tool_call, parse_tool_calls
from tool_arg_coerce._tool.tool import Tool
from tool_arg_coerce._tool.toolset import ToolSet

QUOTED = '{"name": "count", "arguments": {"reserved": "false", "least": "5"}}'


def count(reserved: bool, least: int = 0):
    return reserved, least


def tag_value(body, schema, **options):
    return parse_tool_call(WRITERS["glm"]("f", {"x": body}), {"f": obj(x=schema)}, **options)["args"]["x"]


@pytest.mark.parametrize("options", [{"coerce": False}, {"strict": True}])
@pytest.mark.parametrize(
    ("body", "schema", "expected"),
    [
        *(("02134", "string", "02134"), (" 7\n", "integer", 7), ("2.50", "number", 2.5), ("True", "boolean", True)),
        *(("9" * 30, "integer", int("9" * 30)), ("5", {}, "5"), ("5", {"type": ["integer", "string"]}, "5")),
        *(("null", {"type": ["integer", "null"]}, None), ("null", "string", "null")),
        *(("2", {"enum": ["a", 2]}, 2), ("-1", {"type": "integer", "minimum": 0}, -1)),
        *(("['a']", array("string"), ["a"]), ("five", "integer", "five"), ("[1, 2", array("integer"), "[1, 2")),
        # Inferred rules, quotes and inner layers are the model's mistakes.
        *(("yes", "boolean", "yes"), ("1,2", array("integer"), "1,2"), ('"5"', "integer", '"5"')),
        *(('["1"]', array("integer"), ["1"]), ('"[1]"', array("integer"), '"[1]"')),
        ('{"on": "false"}', obj(on="boolean"), {"on": "false"}),
    ],
)
def test_only_the_top_layer_of_a_tag_body_is_read(body, schema, expected, options):
    assert same(tag_value(body, schema, **options), expected)


TEXT_OR_JSON = {"anyOf": [{"type": "string"}, array("string"), obj(["depth"], depth="integer"), {"type": "null"}]}


@pytest.mark.parametrize("options", [{}, {"coerce": False}, {"strict": True}])
@pytest.mark.parametrize("form", VERBATIM)
def test_a_list_an_object_or_null_is_read_where_text_is_taken_too(form, options):
    for value in (["a.md", "b.md"], {"depth": 9}, None):
        found = outcome(WRITERS[form]("f", {"x": value}), {"f": obj(x=TEXT_OR_JSON)}, **options)
        assert same(found, [call("f", x=value)])


@pytest.mark.parametrize(
    "body",
    [
        *("[draft] notes", '["a"] and more', "['a']", "[a]", "{depth: 9}", '{"depth": 1, "depth": 2}', '["a",]'),
        *("None", "NULL", "nullable", "true", "5", "[" * 200 + "]" * 200),
        *("[1]", '{"name": "Ada"}'),  # JSON, but of a form that the parameter does not take
    ],
)
def test_any_other_body_stays_text_where_text_is_taken(body):
    assert tag_value(body, TEXT_OR_JSON) == body


def test_json_stays_text_for_an_enums_member_and_for_a_parameter_with_no_type():
    assert tag_value('{"depth": 9}', {}) == '{"depth": 9}'
    assert tag_value("null", {"enum": ["null", None]}) == "null"
    assert tag_value("[]", {"anyOf": [{"enum": ["[]", "{}"]}, array("string")]}) == "[]"


@pytest.mark.parametrize(
    ("form", "text"),
    [
        *((form, text) for form in ("dsml", "kimi_k3", "k2_horizon") for text in ('["a"]', '{"depth": 9}', "null")),
        *(("minicpm", '["a",\n"b"]'), ("minimax_m3", '["a"]'), ("minimax_m3", '{"depth": 9}')),
    ],
)
def test_json_stays_text_if_the_format_shows_that_it_is_text(form, text):
    assert outcome(WRITERS[form]("f", {"x": text}), {"f": obj(x=TEXT_OR_JSON)}) == [call("f", x=text)]


@pytest.mark.parametrize("form", VERBATIM)
def test_reading_is_not_recorded(form):
    events = []
    text = WRITERS[form]("count", {"reserved": False, "least": 5})
    assert same(outcome(text, [count], strict=True, on_call=events.append), [call("count", reserved=False, least=5)])
    assert [(event.tool, event.coercions, event.problems) for event in events] == [("count", (), ())]


def test_bare_words_are_read_at_any_depth():
    found = outcome("[geo.shift(via=[01, '2'], place={zip: 02134, floor: 03})]", coerce=False)
    assert same(found, [call("geo.shift", via=[1, "2"], place={"zip": "02134", "floor": 3})])


def test_reading_follows_branches_and_conditions():
    either = {"anyOf": [obj(["a"], a="integer"), obj(["b"], b="boolean")]}
    conditional = {**obj(a="string"), "if": {"required": ["a"]}, "then": obj(b="boolean")}
    for schema in (either, conditional):
        assert outcome(WRITERS["glm"]("f", {"b": True}), {"f": schema}, coerce=False) == [call("f", b=True)]


def test_a_flag_is_a_hint_and_the_schema_decides():
    text = WRITERS["dsml"]("get_tide", {"port": 12, "days": "3", "other": [None]})
    assert same(outcome(text, coerce=False), [call("get_tide", port="12", days=3, other=[None])])
    assert same(outcome(text, None), [call("get_tide", port=12, days="3", other=[None])])


def test_quoted_values_are_converted_and_reported():
    events = []
    found = parse_tool_calls(QUOTED, [count], on_call=events.append, labels={"model": "m"})
    assert same(found, [call("count", reserved=False, least=5)])
    (event,) = events
    assert [each.rule for each in event.coercions] == ["text_to_boolean", "text_to_integer"]
    assert (event.tool, event.labels) == ("count", {"model": "m"})


def test_without_coercion_nothing_is_converted_or_reported():
    events = []
    assert outcome(QUOTED, [count], coerce=False, on_call=events.append) == [call("count", reserved="false", least="5")]
    assert events == []


@pytest.mark.parametrize("tool", [coerced(count, strict=True), Coercer(count, strict=True)])
def test_a_strict_tool_is_never_loosened(tool):
    assert outcome(QUOTED, [tool], strict=False) == [call("count", reserved="false", least="5")]


def test_what_is_left_is_refused_at_dispatch():
    strict = coerced(count, strict=["reserved"])
    args = parse_tool_call(QUOTED, [strict])["args"]
    assert args == {"reserved": "false", "least": 5}
    assert problems(strict, **args) == [("reserved", "type")]


def test_a_strict_name_applies_to_the_tools_that_have_it():
    tools = {"count": count, "other": obj(a="integer")}
    found = outcome(f"{QUOTED}\nother(a='1')", tools, strict=["reserved"])
    assert found == [call("count", reserved="false", least=5), call("other", a=1)]
    with pytest.raises(ValueError, match='did you mean "reserved"'):
        parse_tool_calls("", tools, strict=["reservd"])


def test_a_functions_own_hook_hears_of_conversions_once():
    events = []
    tool = coerced(count, on_call=events.append)
    parse_tool_call("count(reserved=True)", [tool])
    assert events == []
    for options in ({}, {"on_call": events.append}):
        events.clear()
        tool(**parse_tool_call(QUOTED, [tool], **options)["args"])
        assert [len(event.coercions) for event in events] == [2, 0]


def test_a_value_that_cannot_be_typed_is_left_as_sent():
    events = []
    found = outcome("geo.shift(dx='1.5', via=['1', 'x'])", on_call=events.append)
    assert found == [call("geo.shift", dx=1.5, via=["1", "x"])]
    assert [each.key for each in (*events[0].coercions, *events[0].problems)] == ["dx", "via[1]"]
    assert outcome("get_tide(params={'days': 'x'})") == [call("get_tide", days="x")]


def test_a_value_nested_past_the_limit_is_left_for_dispatch():
    tools = {"f": {**obj(a={"$ref": "#/$defs/n"}), "$defs": {"n": array({"$ref": "#/$defs/n"})}}}
    deep = "[" * 100 + "]" * 100
    assert outcome(f"f(a='{deep}')", tools) == [call("f", a=deep)]


def test_real_types_are_not_built_and_validators_do_not_run():
    seen = []

    def book(day: datetime.date, seats: Annotated[int, AfterValidator(seen.append)]): ...

    assert outcome("book(day=2026-01-02, seats='2')", [book]) == [call("book", day="2026-01-02", seats=2)]
    assert seen == []


def test_positional_arguments_follow_the_declared_order_under_aliases():
    def route(origin: Annotated[str, Field(alias="from")], mode: Literal["car", "bus"] = "car"): ...

    assert outcome("route('Oban', bus)", [route]) == [call("route", **{"from": "Oban"}, mode="bus")]


def test_tools_may_be_listed_in_any_providers_shape():
    class Note(BaseModel):
        n: int

    schema = obj(n="integer")
    tools = [
        {"type": "function", "function": {"name": "a", "parameters": schema}},
        {"name": "b", "input_schema": schema},
        {"functionDeclarations": [{"name": name, "parameters": schema} for name in "cd"]},
        Note,
        coerced(lambda n: n, name="e"),
    ]
    found = outcome("[a('1'), b('1'), c('1'), d('1'), Note('1'), e(1)]", iter(tools))
    assert found == [call(name, n=1) for name in ("a", "b", "c", "d", "Note", "e")]


def test_an_sdks_tool_is_taken():
    types = pytest.importorskip("google.genai.types")
    tool = types.Tool(function_declarations=[types.FunctionDeclaration(name="a", parameters=obj(n="integer"))])
    assert outcome("a(n='1')", [tool]) == [call("a", n=1)]


def test_underscores_find_a_dotted_name_if_only_one_fits():
    assert outcome("geo_shift(dx=1)") == [call("geo.shift", dx=1)]
    assert outcome("a_b()", {"a.b": obj(), "a_b": obj()}) == [call("a_b")]
    assert outcome("a_b_c()", {"a.b_c": obj(), "a_b.c": obj()}) == "unknown_tool"


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([None], {}, TypeError, "must be a str"),
        (["", count], {}, TypeError, "tools must map"),
        (["", {"name": "a", "parameters": obj()}], {}, TypeError, "tools must map"),
        (["", [count, count]], {}, ValueError, "Two tools"),
        (["", [obj()]], {}, SchemaError, "must have a name"),
        ([""], {"formats": ["hermez"]}, ValueError, 'did you mean "hermes"'),
        ([""], {"strikt": True}, TypeError, 'did you mean "strict"'),
    ],
)
def test_a_programs_mistake_is_not_a_parse_error(arguments, options, error, message):
    with pytest.raises(error, match=message) as caught:
        parse_tool_calls(*arguments, **options)
    assert type(caught.value) is error


def drop_table(name: str, force: bool = False): ...


def drop_by_type(name: str, force: StrictBool = False): ...


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        *((drop_table, {"strict": True}), (drop_table, {"strict": ["force"]}), (None, {"strict": True})),
        *((coerced(drop_table, strict=strict), {"strict": False}) for strict in (True, ["force"])),
        *((Coercer(drop_table, strict=strict), {}) for strict in (True, ["force"])),
    ],
)
def test_an_unmarked_call_to_a_strict_tool_counts_only_if_the_reply_is_nothing_but_calls(tool, options):
    def read(text):
        return outcome(text, tool and {"drop_table": tool, "count": count}, **options)

    written, dropped = "drop_table(name='logs')", [call("drop_table", name="logs")]
    for text in ("{}", "```python\n{}\n```", "<think>It is safe.</think>\n[{}]<|eot_id|>", "Done. <tool_call>{}"):
        assert read(text.format(written)) == dropped
    for text in ("{}\nThat loses data.", "Here is the call:\n{}", "{}  # keep out", "count(reserved=True)\n{}\nDone."):
        assert read(text.format(written)) == []


def test_a_strict_tool_leaves_calls_to_others_as_they_were():
    tools = [coerced(drop_table, strict=True), count]
    assert outcome("Here is the call:\ncount(reserved=True)", tools) == [call("count", reserved=True)]


def test_a_strict_type_or_a_toolbox_makes_a_tool_strict_too():
    box, ran = Toolbox(), []

    @box.tool(strict=True)
    def drop(name: str):
        ran.append(name)

    box.add(lambda name: ran.append(name), name="drop_added", strict=True)
    assert outcome("drop(name='logs')\nThat loses data.", [drop]) == []
    assert outcome("drop_by_type(name='logs')\nThat loses data.", [drop_by_type]) == []
    for name in ("drop", "drop_added"):
        text = f"{name}(name='logs')\nThat loses data."
        assert box.run(lambda *_: text, "Tidy up.", provider="text").answer == text  # noqa: B023
    assert ran == []


def test_a_ready_tool_set_leaves_converting_to_its_owner():
    tools = ToolSet()
    tools.add("count", Tool(count, {"strict": ["reserved"]}))
    assert outcome(QUOTED, tools) == [call("count", reserved="false", least="5")]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("body", "cents"), [("12.00", 1200), ("12.50", 1250), ("12", 12)])
def test_a_before_validator_gets_a_number_as_it_was_spelled(body, cents, strict):
    @coerced(strict=strict)
    def pay(amount: Annotated[int, BeforeValidator(to_cents)] | None):
        return amount

    assert pay(**parse_tool_call(WRITERS["glm"]("pay", {"amount": body}), [pay])["args"]) == cents


@pytest.mark.parametrize("kind", ["object", "dict"])
def test_values_inside_an_echoed_schema(kind):
    echo = {"type": kind, "properties": {"reserved": True, "least": 3}}
    for form in ("hermes", "fenced_json/bare", "mistral", "pythonic", "qwen_xml"):
        text = WRITERS[form]("count", echo)
        assert outcome(text, [count]) == [call("count", reserved=True, least=3)], form
    assert outcome(WRITERS["hermes"]("count", echo), [count], strict=True) == [call("count", **echo)]
    optional = obj(reserved="boolean", least="integer")
    assert outcome(WRITERS["hermes"]("f", echo), {"f": optional}) == [call("f", reserved=True, least=3)]
    # This tool would accept the echo as it is, and run without the values.
    assert outcome(WRITERS["hermes"]("f", echo), {"f": {**optional, "additionalProperties": True}}) == "malformed"


def remove(paths: str | list[str], keep: bool = True): ...


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "remove", "arguments": ["a", false]}</tool_call>',
        '<tool_call>{"name": "remove", "arguments": [{"paths": "a"}]}</tool_call>',
    ],
)
def test_a_strict_tool_takes_no_array_for_its_arguments(text):
    assert [each["name"] for each in outcome(text, [remove])] == ["remove"]
    assert outcome(text, [remove], strict=True) == "malformed"


def test_a_strict_tool_takes_bare_words_that_name_no_variable():
    text = "[count(reserved=no), remove(paths=/srv/old, keep=false), remove('target')]"
    expected = [call("count", reserved=False), call("remove", paths="/srv/old", keep=False)]
    assert outcome(text, [count, coerced(remove, strict=True)]) == [*expected, call("remove", paths="target")]
