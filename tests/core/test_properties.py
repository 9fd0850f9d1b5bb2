import copy
import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tests.core.strategies import CASES, OPTIONS, TYPED_VALUES, VALUES
from tests.support import passes, replay, same
from tool_arg_coerce import Coercer, CoercionError, SchemaError, coerce_args, coerce_value
from tool_arg_coerce._engine.cache import compile_cached
from tool_arg_coerce._engine.shapes.run import Faults, Run
from tool_arg_coerce._engine.warnings import _is_unremarkable, _Search
from tool_arg_coerce._rules.literal import LiteralReader, ReadError

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def is_valid(value, schema):
    return Draft202012Validator(schema).is_valid(value)


def outcome(function, *args, **options):
    try:
        return function(*args, **options)
    except CoercionError as error:
        assert error.problems
        assert len(error.feedback().encode()) < 4000
        return None


def quoted(value):
    if isinstance(value, dict):
        return {key: quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [quoted(item) for item in value]
    return value if isinstance(value, str) else json.dumps(value)


@given(CASES)
def test_strict_verdicts_are_those_of_json_schema(case):
    schema, value = case
    assert passes(value, schema, strict=True) == is_valid(value, schema)


@given(CASES)
def test_valid_input_is_kept_and_every_result_is_valid(case):
    schema, value = case
    result = outcome(coerce_value, value, schema)
    if is_valid(value, schema):
        assert json.dumps(replay(value, [each for each in result.coercions if each.rule == "whole_float"])) == (
            json.dumps(result.value)
        )
    elif result is not None:
        assert result.coercions
        assert is_valid(result.value, schema)


@given(CASES, OPTIONS)
def test_records_replay_and_the_input_is_untouched(case, options):
    schema, value = case
    sent = copy.deepcopy(value)
    result = outcome(coerce_value, sent, schema, **options)
    assert json.dumps(sent) == json.dumps(value)
    if result is not None:
        assert json.dumps(replay(value, result.coercions)) == json.dumps(result.value)
        assert is_valid(result.value, schema) or not options.get("validate", True)


@given(CASES, st.sampled_from([{}, {"fuzzy_enums": True}, {"strict": True}, {"rules": {"stringify": True}}]))
def test_coercing_a_result_changes_nothing(case, options):
    schema, value = case
    result = outcome(coerce_value, value, schema, **options)
    if result is not None:
        assert coerce_value(result.value, schema, **options).coercions == []


@given(CASES, OPTIONS)
def test_whole_calls_are_mended_or_refused(case, options):
    schema, value = case
    try:
        result = outcome(coerce_args, value, {"name": "tool", "parameters": {"allOf": [schema]}}, **options)
    except SchemaError as error:
        assume("must allow an object" not in str(error))
        raise
    if result is not None:
        assert isinstance(result.warnings, list)
        assert is_valid(result.args, {"allOf": [schema]}) or not options.get("validate", True)


@given(CASES, OPTIONS)
def test_the_fast_path_and_the_reasons_agree_with_the_tree(case, options):
    schema, value = case
    pipeline = compile_cached(schema, options, "value").pipeline
    run, faults = Run(), Faults()
    pipeline.plan.root.find_faults(value, (), run, faults)
    if pipeline.is_clean(value):
        assert pipeline.plan.root.coerce(value, (), run) is value
        assert (run.records, faults) == ([], [])
    if "validate" not in options and "extra" not in options:
        assert bool(faults) != is_valid(value, schema)


@given(TYPED_VALUES, st.data())
def test_quoting_the_scalars_of_a_valid_value_is_undone(typed, data):
    annotation, values = typed
    sent = {"value": data.draw(values)}
    schema = Coercer({"value": annotation}).schema
    assert same(coerce_args(quoted(sent), schema).args, sent)
    assert same(coerce_args(json.dumps(quoted(sent)), schema).args, sent)


@given(TYPED_VALUES, st.data(), st.booleans())
def test_a_signature_and_its_schema_behave_alike(typed, data, strict):
    annotation, values = typed

    def tool(value): ...

    tool.__annotations__ = {"value": annotation}
    sent = {"value": data.draw(values | values.map(quoted) | VALUES)}
    assume("9007199254740993" not in repr(sent) and "0" * 30 not in repr(sent))  # a `float` cannot hold these
    from_signature = outcome(coerce_args, sent, fn=tool, strict=strict)
    from_schema = outcome(coerce_args, sent, Coercer(tool).schema, strict=strict)
    assert from_signature == from_schema
    assert from_signature is None or from_signature.coercions == from_schema.coercions


@given(JSON, st.sampled_from([json.dumps, repr, ascii, lambda value: json.dumps(value, indent=1, ensure_ascii=False)]))
def test_the_reader_reads_json_and_python_alike(value, write):
    assert same(LiteralReader(write(value)).read_value(), value)


@given(st.dictionaries(st.text(max_size=3), JSON, max_size=2), st.sampled_from([json.dumps, repr]))
def test_every_cut_is_reported_as_truncated(value, write):
    text = write(value)
    for end in range(1, len(text)):
        with pytest.raises(ReadError) as caught:
            LiteralReader(text[:end]).read_value()
        assert caught.value.code == "truncated"


@given(st.text("{}[]()\"'\\,:au01.e-` \n\ufeff") | st.binary())
def test_any_text_is_read_or_refused(text):
    result = outcome(coerce_args, text, {"a": "array"})
    assert result is None or isinstance(result.args, dict)


SUSPECT_TEXT = st.sampled_from(["null", "None", "", "{}", "(1, 2)", "x<|im_end|>", 'x", "a": 1', "a\bb", "word"])


@given(CASES, SUSPECT_TEXT)
def test_a_value_that_skips_the_search_for_warnings_has_none(case, text):
    def with_text(value):
        if isinstance(value, dict):
            return {key: with_text(item) for key, item in value.items()}
        return list(map(with_text, value)) if isinstance(value, list) else text

    schema, value = case
    root = compile_cached(schema, {}, "value").pipeline.plan.root
    for each in (value, with_text(value)):
        assert not (_is_unremarkable(root, each, 0) and list(_Search(wants_all=True).everywhere(root, each)))
