"""Each short cut gives what the full route gives."""

import json
from datetime import date
from types import SimpleNamespace
from typing import Annotated
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import AfterValidator, Field

from tests.core.strategies import CASES, OPTIONS, SCALARS, TYPED_CASES
from tests.support import array, corpus, obj, passes, problems, read_jsonl, refusal
from tool_arg_coerce import Coercer, CoercionError, coerced
from tool_arg_coerce._engine.cache import compile_cached
from tool_arg_coerce._engine.plain_json import read_plain_object
from tool_arg_coerce._rules.commas import comma_list
from tool_arg_coerce._rules.literal import LiteralReader, ReadError, read_json, read_literal


def written_out(verdict):
    """As text, so that 1, 1.0 and True differ, and so does the order of keys."""
    return repr((verdict.value, verdict.records, list(verdict.problems)))


def mistyped(value, random):
    """The value as models misspell it: any part as JSON text or a Python literal, and lists with commas."""
    if isinstance(value, dict):
        value = {key: mistyped(item, random) for key, item in value.items()}
    elif isinstance(value, list):
        value = [mistyped(item, random) for item in value]
        if random.random() < 0.25:
            return ",".join(map(str, value))
    return value if isinstance(value, str) else random.choice([value, json.dumps(value), repr(value)])


@given(CASES | TYPED_CASES, st.just({}) | OPTIONS, st.booleans(), st.randoms(use_true_random=True))
def test_a_call_comes_out_as_it_does_without_the_short_cuts(case, options, as_text, random):
    schema, value = case
    target = {"properties": {"a": schema, "b": {"type": "integer"}}}
    sent = {"a": mistyped(value, random), "b": mistyped(1, random)}
    sent = json.dumps(sent) if as_text else sent
    pipeline = compile_cached(target, options, "arguments").pipeline
    full = pipeline.check_fully(sent, None)
    assert written_out(pipeline.check(sent, None)) == written_out(full)
    try:
        result = Coercer(target, **options)(sent)
    except CoercionError as error:
        assert error.problems == full.problems
    else:
        assert repr((result.args, result.coercions, [])) == written_out(full)


def test_the_recorded_calls_come_out_as_they_do_without_the_short_cuts():
    for row in read_jsonl(corpus("recorded_calls.jsonl")):
        pipeline = compile_cached(row["schema"], {}, "arguments").pipeline
        for sent in (row["args"], json.dumps(row["args"])):
            assert written_out(pipeline.check(sent, None)) == written_out(pipeline.check_fully(sent, None))


KEYS = st.sampled_from(['"a"', '"b"', '"\\u0061"', '":"', '"\\u003a"', '"\\u003A"', '"a\\":"', '"\\\\"'])
ODD_LEAVES = st.sampled_from(
    [
        *["1", "-0", "0.1", "-0.0", "01", "1.", "1e2", "1E999", "1e-999", "NaN", "-Infinity", "true", "null", "None"],
        *["1.000000000000000001", "123456789012345.6", "9" * 30, "0." + "0" * 400 + "1", '"\\ud800"', '"\ud800"'],
        *['"\\ud83d\\ude00"', '"\n"', '"\\x"', '"1e999"', "'a'", "'a\"'", "'\\n'", "'''a'''", "''", "\xa01"],
    ]
)


def objects_of(inner):
    pairs = st.tuples(KEYS, st.sampled_from([":", " : "]), inner).map("".join)
    return st.lists(pairs, max_size=3).map(lambda found: "{" + ", ".join(found) + "}")


TEXTS = st.recursive(
    KEYS | ODD_LEAVES | st.floats(-1e6, 1e6).map("{:.5f}".format),
    lambda inner: objects_of(inner) | st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]"),
    max_leaves=4,
)


@given(objects_of(TEXTS))
@example('{"a": 1, "a": "\\u003a"}')
@example('{"a": {"b": 1, "b": 2}}')
def test_what_rust_reads_is_what_the_literal_reader_reads(text):
    if (value := read_plain_object(text)) is not None:
        assert repr(value) == repr(read_json(text))


@given(TEXTS)
def test_a_literal_is_read_alike_as_json(text):
    def by_hand(text):
        reader = LiteralReader(text)
        value = reader.read_value()
        return reader.fail("text after the value") if reader.peek() else value

    def outcome(read):
        try:
            return repr(read(text))
        except ReadError as error:
            return error.args

    assert outcome(read_literal) == outcome(by_hand)


@pytest.mark.parametrize(
    "text", ['{"a": 1, "a": 2}', '{"a": [{"b": ":", "b": 2}]}', '{"a": 1e999}', '{"a": [1e-999]}', '{"a": NaN}']
)
def test_repeated_keys_and_overflowing_numbers_are_refused(text):
    assert problems(Coercer({"type": "object"}), text) == [("", "malformed")]


def test_text_past_the_depth_limit_is_refused():
    assert problems(Coercer({"type": "object"}), '{"a":' + "[" * 120 + "]" * 120 + "}") == [("", "too_large")]


@given(st.lists(st.from_regex(r"[a-z][\w-]{0,4}|none|nan|www|tel", fullmatch=True), min_size=2, max_size=4))
def test_plain_words_are_split_as_the_long_way_would(words):
    shape = compile_cached(array("string"), {}, "value").pipeline.plan.root
    assert comma_list(",".join(words), shape) == words
    with mock.patch.object(shape, "takes_any_words", False):
        assert comma_list(",".join(words), shape) == words


def tagged(tags, schema, required):
    return obj(["kind"] * required, kind={"enum": tags}, a=schema)


TAGS = st.lists(st.sampled_from(["x", "y", "z", 1]), min_size=1, max_size=2, unique=True)
FIELDS = st.sampled_from(["integer", "string", {}, array("integer"), {"multipleOf": 2}])
BRANCHES = st.builds(tagged, TAGS, FIELDS, st.integers(0, 4).map(bool))


@given(
    st.sampled_from(["anyOf", "oneOf"]),
    st.lists(BRANCHES, min_size=2, max_size=3),
    st.fixed_dictionaries({}, optional={"kind": st.sampled_from(["x", "y", "z"]) | SCALARS, "a": SCALARS}),
)
def test_a_union_of_objects_has_the_verdict_of_json_schema(keyword, branches, value):
    schema = {keyword: branches}
    assert passes(value, schema, strict=True) == Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_tagged_union_is_checked_in_rust(keyword):
    branches = [tagged(["x"], "integer", True), tagged(["y", "z"], "string", True), {"type": "null"}]
    pipeline = compile_cached(obj(shape={keyword: branches}), {}, "arguments").pipeline
    assert "is_clean" not in repr(pipeline.strict_schema)
    assert pipeline.is_clean({"shape": {"kind": "z", "a": "1"}})
    for odd in ({"kind": "\ud800"}, {"kind": [1]}, {"kind": 10**5000}, {}, SimpleNamespace(kind="x")):
        assert pipeline.check({"shape": odd}, None).problems


def test_a_decorated_call_comes_out_the_same_once_it_has_a_short_cut():
    class Desk:
        @coerced
        def book(self, room: int, day: date, fee: Annotated[int, AfterValidator(lambda fee: 100 // fee)] = 0):
            return room, day, fee

    @coerced
    def plan(day: date, stops: list[str] = Field(default_factory=list)):  # noqa: B008
        return day, stops

    book, day = Desk().book, date(2030, 1, 2)
    for _ in range(2):
        assert book(room=1, day="2030-01-02", fee=5) == book(1, day="2030-01-02", fee=5) == (1, day, 20)
        assert book(1, "2030-01-02", fee=5) == coerced(book)(1, day="2030-01-02", fee=5) == (1, day, 20)
        assert plan(day="2030-01-02") == plan("2030-01-02") == (day, [])
        assert problems(book, room=1, day="2030-02-30") == [("day", "invalid")]
        error = refusal(book, room=1, day="2030-01-02", fee=0)
        assert (error.tool, type(error.__cause__)) == ("book", ZeroDivisionError)
