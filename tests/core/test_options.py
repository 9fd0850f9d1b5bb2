import cProfile

import pytest

from tests.support import array, obj, problems, refusal, replay, same
from tool_arg_coerce import ABSENT, Coercer, coerce_args, coerce_value, coerced

MODE = {"type": "string", "enum": ["read_only", "safe"], "default": "safe"}
TOOL = obj(["rate_limit"], rate_limit="integer", mode=MODE, tags={**array("string"), "default": []})


def test_rename_defaults_coerce_and_validate_in_one_call():
    sent = {"rateLimit": "5", "mode": " Read-Only"}
    result = coerce_args(sent, TOOL, rename=True, defaults=True, fuzzy_enums=True)
    assert list(result.items()) == [("rate_limit", 5), ("mode", "read_only"), ("tags", [])]
    assert [(each.key, each.rule, each.original, each.coerced) for each in result.coercions] == [
        ("rate_limit", "rename", "rateLimit", "rate_limit"),
        ("rate_limit", "text_to_integer", "5", 5),
        ("mode", "fuzzy_enums", " Read-Only", "read_only"),
        ("tags", "defaults", ABSENT, []),
    ]
    assert replay(sent, result.coercions) == result


@pytest.mark.parametrize("key", ["rateLimit", "rate-limit", "RATE_LIMIT"])
def test_rename_works_at_every_depth(key):
    assert coerce_args({"o": [{key: 1}]}, obj(o=array(TOOL)), rename=True) == {"o": [{"rate_limit": 1}]}


def test_rename_never_overwrites_or_guesses():
    both = {"rateLimit": 1, "rate_limit": 2}
    for rename in (True, {"rateLimit": "rate_limit"}):
        assert coerce_args(both, TOOL, rename=rename, extra="allow") == both
    refusal(coerce_args, {"rateLimit": 1, "RATE_LIMIT": 2}, TOOL, rename=True)
    refusal(coerce_args, {"AB": 1}, obj(a_b="integer", aB="integer"), rename=True)


def test_strict_keeps_only_the_options_that_guess_nothing():
    everything = {"rename": True, "fuzzy_enums": True, "rules": {"stringify": True}}
    for strict in (True, {"rate_limit", "mode"}):
        found = problems(coerce_args, {"rateLimit": 1, "mode": "SAFE"}, TOOL, strict=strict, **everything)
        assert found == [("mode", "enum"), ("rate_limit", "missing"), ("rateLimit", "near_key")]
    result = coerce_args({"input": 1}, TOOL, strict=True, rename={"input": "rate_limit"}, defaults={"mode": "safe"})
    assert result == {"rate_limit": 1, "mode": "safe"}


def test_strict_names_reach_all_the_way_down_and_no_further():
    schema = obj(a=array(obj(b="integer")), b="integer")
    assert problems(coerce_args, {"a": [{"b": "1"}], "b": "2"}, schema, strict=["a"]) == [("a[0].b", "type")]
    assert problems(coerce_args, {"a": [{"b": "1"}], "b": "2"}, schema, strict="b") == [("b", "type")]


def test_defaults_are_fresh_valid_and_fill_a_dropped_key():
    coercer = Coercer(TOOL, defaults=True)
    coercer({"rate_limit": 1})["tags"].append("x")
    assert coercer({"rate_limit": 1, "mode": None}) == {"rate_limit": 1, "mode": "safe", "tags": []}
    assert coerce_args({}, obj(a={"type": "integer", "default": None}), defaults=True) == {}
    assert coerce_args({}, obj(a="integer"), defaults={"a": "x"}) == {}
    nested = {"$defs": {"n": {"type": "integer", "default": 3}}, **obj(o=obj(n={"$ref": "#/$defs/n"}))}
    assert coerce_args({"o": {}}, nested, defaults=True) == {"o": {"n": 3}}


@pytest.mark.parametrize(
    ("members", "sent"),
    [
        (["safe"], "unsafe"),
        (["safe"], "saf"),
        (["a_b", "a-b"], "AB"),
        (["-date"], "date"),
        (["A-"], "A"),
        (["12"], "1-2"),
        (["_"], "-"),
    ],
)
def test_fuzzy_enums_take_only_a_unique_respelling(members, sent):
    refusal(coerce_value, sent, {"enum": members}, fuzzy_enums=True)


def test_fuzzy_enums_match_one_member_beside_others_that_are_ambiguous():
    schema = {"enum": ["a_b", "a-b", "c_d", "c_d", "_", 1]}
    assert coerce_value("C-D", schema, fuzzy_enums=True).value == "c_d"
    for sent in ("A B", "__"):
        refusal(coerce_value, sent, schema, fuzzy_enums=True)


@pytest.mark.parametrize("others", [[], [None]])
def test_fuzzy_enums_do_the_same_work_for_a_value_however_many_members_there_are(others):
    def calls_made(members):
        items = {"enum": [*(f"member_{index}" for index in range(members)), *others]}
        coercer = Coercer({"x": {"type": "array", "items": items}}, fuzzy_enums=True)
        coercer({"x": ["Member_1"]})
        with cProfile.Profile() as profile:
            coercer({"x": [f"Member_{index}" for index in range(20)]})
        return sum(entry.callcount for entry in profile.getstats())

    assert calls_made(2000) < 1.5 * calls_made(20)


@pytest.mark.parametrize(
    ("sent", "meant"), [(3.1, "3.1"), (True, "true"), ({"é": [1]}, '{"é": [1]}'), ([1, 2], "[1, 2]")]
)
def test_stringify(sent, meant):
    assert coerce_value(sent, "string", rules={"stringify": True}).value == meant


@pytest.mark.parametrize(
    ("sent", "meant"), [('["1"]', [1]), ("null", None), ("", ""), ('["x"]', '["x"]'), ("{}", "{}"), ("5", "5")]
)
def test_prefer_json(sent, meant):
    schema = {"anyOf": [{"type": "string"}, array("integer"), {"type": "null"}]}
    assert same(coerce_value(sent, schema, rules={"prefer_json": True}).value, meant)
    assert coerce_value(sent, schema, rules={"prefer_json": True}, strict=True).value == sent


@pytest.mark.parametrize(
    "sent", [{"b": "yes"}, {"s": 1}, {"v": "a"}, {"v": "a,b"}, {"b": None}, {"s": ["a"]}, [{"s": "a"}]]
)
def test_the_inferred_rules_are_switched_off_together(sent):
    schema = obj(b="boolean", s="string", v=array("string"))
    assert coerce_args(sent, schema, rules={"inferred": True}).coercions
    refusal(coerce_args, sent, schema, rules={"inferred": False})
    assert coerce_args({"b": "true", "v": '["a"]'}, schema, rules={"inferred": False}) == {"b": True, "v": ["a"]}


def test_a_rule_by_name_wins_over_the_switch_for_inferred_ones():
    def tool(tags: list[str], force: bool = False):
        return tags

    off, on = {"inferred": False}, {"comma_list": True}
    for first, second in ((off, on), (on, off), ({**on, **off}, {}), ({**off, **on}, {})):
        layered = coerced(coerced(tool, rules=first), rules=second)
        assert layered("a,b") == ["a", "b"]
        refusal(layered, [], force="yes")
    refusal(coerce_value, "a,b", array("string"), rules={"comma_list": False, "inferred": True})
    refusal(coerce_value, 1.5, "string", rules={"inferred": True})
    assert coerce_args({"rateLimit": 1}, TOOL, rename=True, rules=off) == {"rate_limit": 1}


def test_extra_applies_to_records_of_fields_and_not_to_maps():
    schema = obj(o={**obj(a="integer"), "additionalProperties": False}, free="object", m={"additionalProperties": MODE})
    sent = {"o": {"a": 1, "x": 2}, "free": {"x": 1}, "m": {"x": "safe"}, "y": 3}
    result = coerce_args(sent, schema, extra="drop")
    assert result == {"o": {"a": 1}, "free": {"x": 1}, "m": {"x": "safe"}}
    assert [(each.key, each.coerced) for each in result.coercions] == [("o.x", ABSENT), ("y", ABSENT)]
    assert problems(coerce_args, sent, schema, extra="forbid") == [("o.x", "unknown_key"), ("y", "unknown_key")]


def test_extra_keeps_a_key_that_any_branch_declares():
    schema = {"allOf": [obj(a="integer")], "anyOf": [obj(["b"], b="integer"), obj(["c"], c="integer")]}
    assert coerce_args({"a": 1, "b": "2", "z": 3}, schema, extra="drop") == {"a": 1, "b": 2}


def test_without_validation_types_and_required_keys_still_hold():
    small = {"type": "integer", "maximum": 9}
    schema = obj(["n"], n=small, mode=MODE, ns=array(small), maybe={"anyOf": [small, {"type": "null"}]})
    sent = {"n": "50", "mode": '"other"', "ns": "50", "maybe": "50"}
    assert coerce_args(sent, schema, validate=False) == {"n": 50, "mode": '"other"', "ns": [50], "maybe": 50}
    assert problems(coerce_args, {"ns": [None]}, schema, validate=False) == [("ns[0]", "type"), ("n", "missing")]
    steered = {"anyOf": [{"type": "integer", "minimum": 5}, {"type": "boolean"}]}
    assert coerce_value("0", steered, validate=False).value is False


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"strcit": True}, TypeError, 'Unknown option "strcit"; did you mean "strict"'),
        ({"rules": {"coma_list": False}}, ValueError, 'did you mean "comma_list"'),
        ({"strict": {"rate_limt"}}, ValueError, 'did you mean "rate_limit"'),
        ({"refuse": {"nearkey"}}, ValueError, 'did you mean "near_key"'),
        ({"refuse": 1}, TypeError, "takes a boolean or warning codes"),
        ({"strict": 1}, TypeError, "takes a boolean or the names"),
        ({"validate": "no"}, TypeError, "takes a boolean"),
        ({"rules": {"comma_list": "no"}}, TypeError, "True or False"),
        ({"rename": {"a": 1}}, TypeError, "mapping of names"),
        ({"extra": "ignore"}, ValueError, '"drop"'),
        ({"on_call": ["log"]}, TypeError, "callable"),
    ],
)
def test_a_wrong_option_is_an_error_at_once(options, error, message):
    def tool(rate_limit: int): ...
    def unresolved(rate_limit: "Later"): ...  # noqa: F821

    for attempt in (
        lambda: Coercer(TOOL, **options),
        lambda: coerce_value({}, TOOL, **options),
        lambda: coerced(**options)(tool),
        lambda: coerced(unresolved, **options),
    ):
        with pytest.raises(error, match=message):
            attempt()
