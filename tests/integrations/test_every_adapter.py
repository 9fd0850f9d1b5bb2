"""What every adapter promises, through each framework's own dispatch."""

import asyncio
import functools
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from importlib.metadata import version
from typing import Annotated, Literal

import pytest
from annotated_types import Ge, Le
from pydantic import (
    AfterValidator,
    AliasChoices,
    AnyUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PlainValidator,
    Secret,
    Strict,
    StrictBool,
    StringConstraints,
    WithJsonSchema,
)
from typing_extensions import TypedDict

from tests.integrations.drivers import SETUPS
from tests.support import in_a_thread, to_cents, twice, with_copies
from tool_arg_coerce import ABSENT, CoercionError, Rule, coerced

Cents = Annotated[int, AfterValidator(lambda amount: amount * 100)]


class Line(BaseModel):
    sku: str
    qty: int = 1


def is_refusal(text, key):
    return text.startswith(f"The call to tool was not run:\n- {key}: ")


def outline(events):
    return sorted(([each.key for each in e.coercions], [each.key for each in e.problems]) for e in events)


def search(tags: list[str], limit: int = 10, exact: bool = False) -> str:
    return f"{tags} {limit!r} {exact!r}"


async def search_async(tags: list[str], limit: int = 10, exact: bool = False) -> str:
    return search(tags, limit, exact)


@pytest.mark.parametrize("function", [search, search_async])
def test_converts_refuses_and_reports_each_call_once(run, function):
    events = []
    mended, clean, refused = run(
        function,
        {"tags": '["a"]', "limit": "5", "exact": "yes"},
        {"tags": []},
        {"tags": [], "limit": True},
        on_call=events.append,
        labels={"model": "scripted"},
    )
    assert (mended, clean) == ("['a'] 5 True", "[] 10 False")
    assert is_refusal(refused, "limit")
    assert outline(events) == [([], []), ([], ["limit"]), (["tags", "limit", "exact"], [])]
    assert {(event.tool, event.labels["model"]) for event in events} == {("tool", "scripted")}


def test_an_undeclared_key_never_vanishes_unasked(run):
    def find(limit: int = 10) -> str:
        return f"limit {limit}"

    misspelt, enveloped = run(find, {"limt": 5}, {"arguments": {"limit": 5}})
    assert is_refusal(misspelt, "limt") and 'Did you mean "limit"?' in misspelt and enveloped == "limit 5"
    assert run(find, {"trace": "x"}, extra="drop") == ["limit 10"]


class Age(TypedDict, total=False):
    older_than_days: int


def test_a_misspelt_key_of_a_typed_dict_does_not_vanish_either(run):
    def purge(filter: Age, limit: int = 10) -> str:
        return f"purged {filter}"

    assert is_refusal(*run(purge, {"filter": {"olderThanDays": 90}}), "filter.olderThanDays")


def test_a_validator_that_reads_the_earlier_arguments_gives_what_it_gives_without_the_adapter(setup):
    def in_minor_units(amount, info):
        return round(float(amount) * 10 ** info.data["digits"]) if isinstance(amount, str) else amount

    def pay(
        digits: Annotated[int, AfterValidator(abs)] = 2, amount: Annotated[int, BeforeValidator(in_minor_units)] = 0
    ):
        return f"paid {amount}"

    calls = [("tool", {"amount": "12.00", "digits": -3}), ("tool", {"amount": "12.00"})]
    replies = [reply.text for reply in SETUPS[setup][1]({"tool": pay}, calls, {}).replies]
    # Some frameworks give a parameter's validator no data. It then fails, unless the value is converted for it.
    with suppress(TypeError):
        alone = [reply.text for reply in SETUPS[setup][1]({"tool": pay}, calls, None).replies]
        assert replies == alone or alone != ["paid 12000", "paid 1200"]


def test_advertised_schemas_stay_as_they_were(setup):
    turn = functools.partial(SETUPS[setup][1], {"tool": search}, [("tool", {"tags": []})])
    assert turn({"strict": True}).advertised == turn(None).advertised != []


def test_real_types_are_built_by_the_framework(run):
    @coerced
    def order(lines: list[Line], day: date) -> str:
        return f"{lines} {day!r}"

    built, timestamp = run(order, {"lines": "{'sku': 7}", "day": "2030-01-02"}, {"lines": [], "day": "1577923200"})
    assert built == "[Line(sku='7', qty=1)] datetime.date(2030, 1, 2)"
    assert is_refusal(timestamp, "day")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_strict_function_is_strict_and_every_hook_hears_once(run, is_async):
    own, adapters, both, ran = [], [], [], []

    def delete(path: str, force: bool) -> str:
        ran.append(force)
        return "deleted"

    async def delete_async(path: str, force: bool) -> str:
        return delete(path, force)

    function = coerced(delete_async if is_async else delete, strict=True, on_call=[own.append, both.append])
    calls = {"path": "a", "force": "true"}, {"path": "a", "force": False}
    refused, done = run(function, *calls, on_call=[adapters.append, both.append])
    assert is_refusal(refused, "force") and "Send true, without quotes." in refused
    assert (done, ran) == ("deleted", [False])
    assert outline(own) == outline(adapters) == outline(both) == [([], []), ([], ["force"])]


@pytest.mark.parametrize("kind", ["delete", "delete_async", "delete_of_class"])
def test_a_strict_method_is_strict_and_its_validators_run_once(run, kind):
    class Files:
        @coerced(strict={"force"})
        def delete(self, force: bool, fee: Cents) -> str:
            return f"paid {fee}"

        @coerced(strict={"force"})
        async def delete_async(self, force: bool, fee: Cents) -> str:
            return f"paid {fee}"

        @classmethod
        @coerced(strict={"force"})
        def delete_of_class(cls, force: bool, fee: Cents) -> str:
            return f"paid {fee}"

    refused, done = run(getattr(Files(), kind), {"force": "true", "fee": 5}, {"force": True, "fee": "5"})
    assert is_refusal(refused, "force") and done == "paid 500"


def test_a_wrapper_that_copies_no_attributes_loosens_nothing(run):
    strict = coerced(search, strict=True)

    @functools.wraps(strict, updated=())
    def wrapper(*args, **kwargs):
        return strict(*args, **kwargs)

    assert is_refusal(run(wrapper, {"tags": [], "exact": "true"})[0], "exact")


def test_one_strict_parameter_and_validators_that_run_once(run):
    own = []

    @coerced(strict={"confirm"}, on_call=own.append)
    def pay(amount: Cents, confirm: bool) -> str:
        return f"paid {amount}"

    paid, refused = run(pay, {"amount": "5", "confirm": True}, {"amount": 5, "confirm": "true"})
    assert paid == "paid 500" and is_refusal(refused, "confirm")
    assert outline(own) == [([], ["confirm"]), (["amount"], [])]


def test_what_a_coerced_tool_calls_is_checked_on_its_own_arguments(run):
    @coerced
    def helper(count: int) -> str:
        return repr(count)

    @coerced
    def countdown(count: int) -> str:
        return f"{helper(count=str(count))} {countdown(count=str(count - 1))}" if count else "end"

    assert run(countdown, {"count": "2"}) == ["2 1 end"]


@pytest.mark.parametrize("way", ["directly", "in a thread", "in a task"])
def test_a_plain_tools_helper_is_neither_skipped_nor_judged_on_the_tools_arguments(run, way):
    own = []

    @coerced(strict=True, on_call=own.append)
    def helper(amount: Cents) -> str:
        return f"got {amount}"

    @coerced(strict=True, on_call=own.append)
    async def helper_async(amount: Cents) -> str:
        return f"got {amount}"

    def directly(amount: int) -> str:
        return helper(amount=amount)

    async def elsewhere(amount: int) -> str:
        step = asyncio.to_thread(helper, amount=amount) if way == "in a thread" else helper_async(amount=amount)
        return await asyncio.ensure_future(step)

    assert run(directly if way == "directly" else elsewhere, {"amount": "5"}) == ["got 500"]
    assert [(event.tool[:6], event.coercions) for event in own] == [("helper", ())]


def test_a_decorator_that_retries_meets_the_same_answer(run):
    ran = []

    def retrying(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            try:
                return function(*args, **kwargs)
            except Exception:
                return function(*args, **kwargs)

        return wrapper

    @retrying
    @coerced(strict=True)
    def pay(amount: Cents) -> str:
        ran.append(amount)
        return f"paid {amount // (len(ran) - 1)}"

    refused, paid = run(pay, {"amount": "7"}, {"amount": 5})
    assert is_refusal(refused, "amount")
    assert (paid, ran) == ("paid 500", [500, 500])


def test_parallel_calls_keep_their_own_arguments(run, setup):
    meeting = threading.Barrier(1 if setup in ("anthropic", "google-adk") else 3, timeout=10)  # these take turns

    def after_meeting(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            meeting.wait()
            return function(*args, **kwargs)

        return wrapper

    @after_meeting
    @coerced(strict={"b"})
    def add(a: Cents, b: int) -> str:
        return f"= {a + b}"

    assert run(add, {"a": "1", "b": 1}, {"a": 2, "b": 2}, {"a": 3, "b": 3}) == ["= 101", "= 202", "= 303"]


def test_options_for_all_tools_apply_where_the_parameter_exists(setup):
    def delete(confirm: bool, q: int = 0) -> str:
        return f"{confirm} {q}"

    def find(query: str, limit: int) -> str:
        return f"{query} {limit}"

    calls = [("tool", {"confirm": "true"}), ("tool", {"confirm": True, "q": "1"}), ("find", {"q": 7})]
    options = {"strict": {"confirm"}, "rename": {"q": "query"}, "defaults": {"limit": 3}}
    refused, *done = SETUPS[setup][1]({"tool": delete, "find": find}, calls, options).replies
    assert is_refusal(refused.text, "confirm")
    assert [each.text for each in done] == ["True 1", "7 3"]


def test_options_for_one_tool(setup):
    def unit(name: Literal["celsius", "kelvin"]) -> str:
        return name

    calls = [("tool", {"tags": "a"}), ("lax", {"tags": "a"}), ("unit", {"name": "KELVIN"})]
    events = []
    tools = {"lax": {"strict": False}, "unit": {"strict": False, "fuzzy_enums": True, "on_call": events.append}}
    turn = SETUPS[setup][1]({"tool": search, "lax": search, "unit": unit}, calls, {"strict": True, "tools": tools})
    assert is_refusal(turn.replies[0].text, "tags")
    assert [each.text for each in turn.replies[1:]] == ["['a'] 10 False", "kelvin"]
    assert [event.tool for event in events] == ["unit"]


def test_no_option_of_an_adapter_loosens_a_strict_function(run):
    (text,) = run(coerced(search, strict=True), {"tags": "a"}, strict=False, tools={"tool": {"strict": False}})
    assert is_refusal(text, "tags")


def test_a_functions_own_defaults_are_filled(run):
    assert run(coerced(search, defaults={"limit": 3}), {"tags": []}) == ["[] 3 False"]


def test_the_signatures_defaults_are_left_to_the_framework(run, setup):
    def plan(count: int, day: date = date(2030, 1, 2), fee: Cents = 5) -> str:
        return f"{count} {day!r} {fee}"

    (alone,) = SETUPS[setup][1]({"tool": plan}, [("tool", {"count": 1})], None).replies
    assert run(coerced(plan, defaults=True), {"count": "1"}, defaults=True) == [alone.text]
    assert alone.text.startswith("1 datetime.date(2030, 1, 2) 5")


def test_without_an_adapter_coerced_still_comes_first(setup):
    got = []

    @coerced(strict=True)
    def pay(amount: Cents, confirm: bool) -> str:
        got.append((amount, confirm))
        return "paid"

    for confirm in ("true", True):
        with suppress(CoercionError):  # Under ADK alone, a refusal by the function ends the run.
            SETUPS[setup][1]({"tool": pay}, [("tool", {"amount": 5, "confirm": confirm})], None)
    assert got == [(500, True)]


def test_a_functions_own_renaming_applies(run):
    assert run(coerced(search, rename=True), {"tags": [], "Exact": True}) == ["[] 10 True"]


def test_a_strict_type_stays_strict(run):
    def delete(force: StrictBool, depth: int) -> str:
        return f"deleted {depth}"

    refused, done = run(delete, {"force": "true", "depth": 1}, {"force": True, "depth": "1"})
    assert is_refusal(refused, "force") and done == "deleted 1"


def test_a_validator_may_accept_more_than_the_schema_shows(run):
    def wait(seconds: Annotated[int, BeforeValidator(lambda text: int(str(text).removesuffix("s")))]) -> str:
        return f"waited {seconds}"

    assert run(wait, {"seconds": "5s"}) == ["waited 5"]


class Payment(BaseModel):
    cents: Annotated[int, BeforeValidator(to_cents)]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
@pytest.mark.parametrize("strict", [False, True])
def test_a_before_validator_gets_the_value_as_it_was_sent(run, strict, decorate):
    def pay(fee: Annotated[int, BeforeValidator(to_cents)], payment: Payment) -> str:
        return f"{fee} {payment.cents}"

    calls = [{"fee": each, "payment": {"cents": each}} for each in ("12.50", "12.00", "12", 12)]
    assert run(decorate(pay), *calls, strict=strict) == ["1250 1250", "1200 1200", "1200 1200", "12 12"]


class Filter(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    days: int = Field(validation_alias=AliasChoices("days", "olderThan"))
    owner: str = Field("", alias="Owner")


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
@pytest.mark.parametrize("options", [{}, {"extra": "drop"}, {"extra": "forbid"}, {"defaults": True}], ids=str)
def test_the_aliases_of_a_nested_model_are_accepted(run, options, decorate):
    def purge(filters: list[Filter], depth: int = 0) -> str:
        return f"{filters[0].days} {filters[0].owner}"

    calls = [{"filters": [{"olderThan": days, "owner": "ann"}]} for days in (90, "90")]
    assert run(decorate(purge), *calls, **options) == ["90 ann", "90 ann"]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
@pytest.mark.parametrize("options", [{}, {"extra": "drop"}, {"extra": "forbid"}], ids=str)
@pytest.mark.parametrize("spelling", ["annotated", "default", "required"])
def test_a_parameters_alias_reaches_the_tool_or_is_refused(setup, spelling, options, decorate):
    if setup == "strands" and spelling != "default":
        pytest.skip("it allows no Field in Annotated")
    choices = AliasChoices("count", "max")

    def annotated(limit: Annotated[int, Field(validation_alias=choices)] = 1) -> str:
        return f"limit {limit}"

    def default(limit: int = Field(1, validation_alias=choices)) -> str:
        return f"limit {limit}"

    def required(limit: Annotated[int, Field(validation_alias=choices)]) -> str:
        return f"limit {limit}"

    function, driver = locals()[spelling], SETUPS[setup][1]
    keys = ("count", "max", "limit")
    alone = driver({"tool": function}, [("tool", {key: 5}) for key in keys], None).replies
    adapted = driver({"tool": decorate(function)}, [("tool", {key: "5"}) for key in keys], options).replies
    for key, before, after in zip(keys, alone, adapted, strict=True):
        if before.text == "limit 5":
            assert after.text == "limit 5", key
        elif options.get("extra") != "drop":
            assert after.text != "limit 1", key


def test_a_tool_without_parameters(run):
    events = []

    @coerced(on_call=events.append)
    def ping() -> str:
        return "pong"

    assert run(ping, {}, on_call=events.append) == ["pong"]
    assert len(events) == 1


def test_a_tools_own_failure_is_not_taken_for_a_refusal(setup):
    @coerced(strict=True)
    def helper(count: int) -> str:
        return "ran"

    def outcome(options):
        def fail(count: int) -> str:
            return helper(count=str(count))

        try:
            return SETUPS[setup][1]({"tool": fail}, [("tool", {"count": 1})], options).replies
        except ValueError as error:
            return str(error)

    assert outcome({}) == outcome(None)
    assert "was not run" not in str(outcome({}))


@pytest.mark.parametrize("name", ["mcp", "fastmcp", "fastmcp-mounted", "fastmcp-twice"])
def test_an_mcp_parameter_keeps_agreeing_with_its_http_header(name):
    pytest.importorskip(SETUPS[name][0])

    def query(
        shard: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Shard"})] = 0,
        live: Annotated[bool, Field(json_schema_extra={"x-mcp-header": "Live"})] = False,
    ) -> str:
        return f"{shard!r} {live}"

    events = []
    calls = [{"shard": "42", "live": "true"}, {"live": "yes"}, {"shard": [42]}, {"arguments": {"shard": 42}}]
    turn = SETUPS[name][1]({"tool": query}, [("tool", args) for args in calls], {"on_call": events.append})
    same, *changed = (reply.text for reply in turn.replies)
    assert same == "42 True" and all(map(is_refusal, changed, ["live", "shard", "shard"]))
    assert sorted(len(event.problems) for event in events) == [0, 1, 1, 1]


def test_options_for_one_field(run):
    def order(lines: list[Line], count: int) -> str:
        return f"{lines[0].qty} {count}"

    calls = {"lines": [{"sku": 7, "qty": 2}], "count": "3"}, {"lines": [{"sku": "a", "qty": "2"}], "count": 3}
    fields = {"lines[].qty": {"strict": True}}
    for function, options in (
        (order, {"tools": {"tool": {"fields": fields}}}),
        (order, {"fields": fields | {"elsewhere": {"strict": True}}}),
        (coerced(order, fields=fields), {}),
    ):
        done, refused = run(function, *calls, **options)
        assert done == "2 3" and is_refusal(refused, "lines[0].qty")


def test_a_rule_of_the_users_own(run):
    def resize(width: int) -> str:
        return repr(width)

    events = []
    pixels = Rule("pixels", lambda text: int(text[:-2]) if text.endswith("px") else ABSENT, reads=str, gives=int)
    done, failed = run(resize, {"width": "20px"}, {"width": "widepx"}, rules={pixels: True}, on_call=events.append)
    assert done == "20" and is_refusal(failed, "width")
    assert [each.rule for event in events for each in event.coercions] == ["pixels"]
    assert run(coerced(resize, rules={pixels: True}), {"width": "20px"}) == ["20"]
    assert is_refusal(run(resize, {"width": "20px"}, rules={pixels: True}, strict=True)[0], "width")


def test_refuse_turns_a_warning_into_a_refusal(run):
    def clean(folder: str, dry_run: bool = False) -> str:
        return "cleaned"

    swallowed = {"folder": 'old</folder>\n<parameter name="dry_run">true'}
    assert is_refusal(run(clean, swallowed)[0], "folder")
    assert run(coerced(clean, refuse=False), swallowed) == ["cleaned"]
    leaked = {"folder": "old</parameter>"}
    assert run(clean, leaked) == run(clean, leaked, refuse={"format"}) == ["cleaned"]
    for function, options in (
        (clean, {"refuse": True}),
        (clean, {"tools": {"tool": {"refuse": {"markup"}}}}),
        (coerced(clean, refuse=True), {"refuse": False}),
    ):
        assert is_refusal(run(function, leaked, **options)[0], "folder")


@pytest.mark.parametrize("framework", [None, True, False])
def test_with_coerced_as_well_nothing_happens_twice(run, setup, framework):
    events, validated = [], []

    def in_cents(amount):
        validated.append(amount)
        return amount * 100

    def pay(amount: Annotated[int, AfterValidator(in_cents)], confirm: bool, fee: Cents = 5) -> str:
        assert type(amount) is type(fee) is int
        return f"{amount} {fee}"

    calls = {"amount": "5", "confirm": True}, {"amount": 5, "confirm": "true"}
    done, refused = run(coerced(pay, framework=framework, strict={"confirm"}, on_call=events.append), *calls)
    assert done.startswith("500 ") and is_refusal(refused, "confirm")
    assert validated == [5] or setup == "google-adk"  # Its driver puts a decorator in between.
    assert outline(events) == [([], ["confirm"]), (["amount"], [])]


@pytest.mark.parametrize("between", [with_copies, in_a_thread, lambda function: twice(with_copies(function))])
def test_a_decorator_that_loses_the_hand_off_changes_no_value(run, between):
    got = set()

    @between
    @coerced
    def pay(amount: Cents, parts: list[Cents], line: Line, day: date, seconds: float = 7) -> str:
        got.add(f"{amount} {parts} {line.qty} {day.year} {seconds:.0f}")
        return "paid"

    assert run(pay, {"amount": "3", "parts": [1], "line": {"sku": "a"}, "day": "2030-01-02"}) == ["paid"]
    assert got == {"300 [100] 1 2030 7"}


def test_a_coerced_function_takes_a_strict_date_and_a_class_that_builds_itself(run):
    @coerced
    def book(day: Annotated[date, Strict()], site: AnyUrl, key: Secret[int]) -> str:
        return f"{day!r} {site.host} {key.get_secret_value()!r}"

    assert run(book, {"day": "2030-01-02", "site": "https://a.test", "key": "7"}) == [
        "datetime.date(2030, 1, 2) a.test 7"
    ]


@dataclass(frozen=True)
class Unset:
    token: object


UNSET = Unset(object())


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_a_sentinel_default_stays_itself(run, setup, decorate):
    def update(page: int, note: str = UNSET) -> str:
        return str(note is UNSET)

    function = decorate(update)
    if (
        function is update
        and SETUPS[setup][1]({"tool": update}, [("tool", {"page": 1})], None).replies[0].text != "True"
    ):
        pytest.skip("the framework alone passes a dump of the default")
    assert run(function, {"page": "1"}) == ["True"]


Code = Annotated[str, StringConstraints(strip_whitespace=True, max_length=3)]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_a_length_is_measured_after_stripping(setup, decorate):
    def look(code: Code, others: list[Code], page: int = 1) -> str:
        return f"{code}{others} {page!r}"

    calls = {"code": " abc ", "others": [" abc "], "page": "2"}, {"code": "abcd", "others": []}
    done, refused = SETUPS[setup][1]({"tool": decorate(look)}, [("tool", each) for each in calls], {}).replies
    assert done.text == "abc['abc'] 2" and not refused.text.startswith("abcd")


class Revalidated(BaseModel, revalidate_instances="always"):
    amount: Cents


def test_behind_a_decorator_a_model_that_validates_its_instances_is_built_once(run):
    @twice
    @coerced
    def pay(fee: Revalidated, page: int = 1) -> str:
        return str(fee.amount)

    assert run(pay, {"fee": {"amount": 5}}) == ["500"]


def test_a_union_gives_what_it_gives_in_a_direct_call(run):
    @coerced
    def book(day: date | str, page: int = 1) -> str:
        return repr(day)

    assert run(book, {"day": "2030-01-02"}) == [book("2030-01-02")] == ["datetime.date(2030, 1, 2)"]


class Branch(BaseModel):
    size: int = Field(1, ge=0, alias="leafSize")
    kind: Literal["oak", "elm"] | None = None
    twigs: list["Branch"] = []


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (int | None, None),
        (Annotated[int, Ge(0), Le(9)], "5"),
        (Annotated[str, Field(pattern="^a", max_length=3)] | None, "ab"),
        (Literal[1, "all"], "1"),
        (list[date], ["2030-01-02"]),
        (set[int], "1,2"),
        (Decimal, "1.5"),
        (Json[list[int]], "[1]"),
        (Annotated[int, PlainValidator(int)], 1),
        (Branch, {"twigs": [{"leafSize": "2"}]}),
        (list[Branch] | None, [{"kind": None}]),
        (Annotated[bool, WithJsonSchema({"type": "string", "enum": ["true", "false"]})], "false"),
    ],
)
def test_a_frameworks_own_schema_is_not_taken_for_a_second_description(setup, run, annotation, sent):
    """If it were, the schema would convert, and a parameter with a before-validator would be strict."""
    if "Branch" in repr(annotation) and setup.startswith("fastmcp") and version("fastmcp").startswith("3."):
        pytest.skip("FastMCP 3 cannot list a recursive schema")
    if "Json" in repr(annotation) and "WithJson" not in repr(annotation) and setup.startswith("mcp"):
        pytest.skip("the MCP SDK parses the text before the type can")

    def pay(cents: Annotated[int, BeforeValidator(to_cents)], other: annotation, page: int = 1) -> str:
        return str(cents)

    assert run(pay, {"cents": "12.00", "other": sent}) == ["1200"]
