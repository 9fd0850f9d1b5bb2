"""The compiled form, its results and the cache."""

import copy
import gc
import json
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import TypeAdapter

from tests.support import array, obj, passes, refusal, same
from tool_arg_coerce import Coercer, CoercionResult, coerce_args, coerced
from tool_arg_coerce._engine import cache


def set_rate_limit(limit: int, enabled: bool = True):
    return limit, enabled


@pytest.mark.parametrize("sent", [{"limit": 20, "tags": "a"}, {"limit": "20", "tags": "a"}])
def test_a_result_is_a_new_dict(sent, capsys):
    result = coerce_args(sent, fn=set_rate_limit)
    print(result)
    assert capsys.readouterr().out == "{'limit': 20, 'tags': 'a'}\n"
    assert json.dumps(result) == '{"limit": 20, "tags": "a"}'
    assert type(result.args) is dict and result.args == result
    result.clear()
    assert len(sent) == 2


def test_a_result_can_be_pickled_and_copied():
    result = coerce_args({"limit": "20", "enabld": 1, "enabled": None}, fn=set_rate_limit)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert (twin, twin.coercions, twin.warnings) == (result, result.coercions, result.warnings)
    assert len(result.warnings) == 1
    assert (CoercionResult().coercions, CoercionResult().warnings) == ([], [])


def test_coerce_args_wants_exactly_one_target():
    for targets in ({}, {"schema": {}, "fn": set_rate_limit}):
        with pytest.raises(TypeError, match="either a schema or fn"):
            coerce_args({}, **targets)


@pytest.mark.parametrize("target", [obj(limit="integer"), {"limit": int}, set_rate_limit])
def test_a_coercer_can_be_pickled(target):
    twin = pickle.loads(pickle.dumps(Coercer(target, strict={"limit"}, name="limiter")))
    assert twin({"limit": 1.0}) == {"limit": 1}
    assert refusal(twin, {"limit": "1"}).tool == "limiter"
    assert repr(twin) == "<Coercer for limiter>"


def test_a_coercer_is_not_changed_through_its_schema():
    schema = obj(n="integer")
    coercer = Coercer(schema)
    schema["properties"]["n"]["type"] = coercer.schema["properties"]["n"]["type"] = "string"
    for each in (coercer, pickle.loads(pickle.dumps(coercer))):
        assert (each({"n": "1"}), each.schema) == ({"n": 1}, obj(n="integer"))


def test_threads_keep_their_records_apart():
    coercer = Coercer(obj(rows=array({"anyOf": [obj(["n"], n="integer"), {"type": "null"}]})))

    def originals(number):
        return [each.original for each in coercer({"rows": [{"n": str(number)}] * 50}).coercions]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(originals, range(200))) == [[str(number)] * 50 for number in range(200)]


@pytest.mark.parametrize("options", [{}, {"validate": True}, {"labels": {}}])
def test_an_edited_schema_is_noticed(options):
    schema = obj(n="integer")
    assert coerce_args({"n": "1"}, schema, **options) == {"n": 1}
    schema["properties"]["n"]["type"] = "string"
    assert coerce_args({"n": "1"}, schema, **options) == {"n": "1"}
    for member in (1, True, 1.0):
        schema["properties"]["n"] = {"enum": [member]}
        assert same(coerce_args({"n": json.dumps(member)}, schema, **options)["n"], member)


def test_edited_options_are_noticed():
    schema, defaults, strict = obj(n={}, m="integer"), {}, set()
    for default in (1, True, 1.0):
        defaults["n"] = default
        assert same(coerce_args({"m": "1"}, schema, defaults=defaults, strict=strict)["n"], default)
    strict.add("m")
    refusal(coerce_args, {"m": "1"}, schema, defaults=defaults, strict=strict)
    assert [refusal(coerce_args, {"m": "x"}, schema, name=name).tool for name in "ab"] == ["a", "b"]
    coerce_args({}, schema, strict=True)
    with pytest.raises(TypeError):
        coerce_args({}, schema, strict=1)


def test_an_equal_schema_is_compiled_once_and_the_cache_is_bounded():
    assert cache.compile_cached(obj(n="null"), {}, "value") is cache.compile_cached(obj(n="null"), {}, "value")
    for index in range(cache.MAX_ENTRIES + 50):
        assert passes(index, {"const": index})
    assert sum(map(len, cache._entries.values())) <= cache.MAX_ENTRIES


@pytest.mark.parametrize("wrap", [lambda function: function, coerced])
def test_the_cache_keeps_no_function_alive(wrap):
    def tool(n: list[int]): ...

    assert coerce_args({"n": "1"}, fn=wrap(tool)) == {"n": [1]}
    reference = weakref.ref(tool)
    del tool
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("options", [{}, {"labels": {}}])
def test_the_cache_tells_a_boolean_keyword_from_a_number(options):
    for bound, is_valid in ((False, True), (0, False), (False, True)):
        assert passes(0, {"type": "integer", "minimum": 0, "exclusiveMinimum": bound}, **options) == is_valid
    schema = {"type": "integer", "maximum": 5}
    for bound, is_valid in ((True, True), (1, False)):
        schema["exclusiveMaximum"] = bound
        assert passes(3, schema, **options) == is_valid


FORKING = """
import os, signal, threading
from tool_arg_coerce import coerce_value

def compile_forever():
    for index in range(10**9):
        coerce_value(index, {"const": index})

coerce_value(0, {"const": 0})
threading.Thread(target=compile_forever, daemon=True).start()
for index in range(40):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(coerce_value("0", {"type": "integer", "maximum": index}).value)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.skipif(
    hasattr(vars(TypeAdapter).get("validator"), "lock"), reason="this pydantic takes a lock of its own, on this Python"
)
def test_a_child_that_is_forked_while_a_thread_compiles_can_compile():
    assert subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True).returncode == 0
