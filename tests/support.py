"""Helpers that several test modules share."""

import copy
import functools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tool_arg_coerce import ABSENT, CoercionError, coerce_value

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def read_jsonl(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def corpus(name):
    """A file or folder of the outside corpus. Skips the test if there is none."""
    folder = os.environ.get("TOOL_ARG_COERCE_CORPUS")
    if not folder:
        pytest.skip("needs the outside corpus: set TOOL_ARG_COERCE_CORPUS to its folder")
    return Path(folder) / name


def same(a, b):
    """Equal in value and in type, so that 1, 1.0 and True all differ."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(item, b[key]) for key, item in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return type(a) is type(b) and a == b


def obj(required=(), **properties):
    """An object schema. A property given as a string is a type name."""
    schemas = {key: {"type": each} if isinstance(each, str) else each for key, each in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def array(items):
    return {"type": "array", "items": {"type": items} if isinstance(items, str) else items}


def refusal(function, *args, **kwargs):
    with pytest.raises(CoercionError) as caught:
        function(*args, **kwargs)
    return caught.value


def problems(function, *args, **kwargs):
    return [(problem.key, problem.code) for problem in refusal(function, *args, **kwargs).problems]


def passes(value, schema, **options):
    try:
        coerce_value(value, schema, **options)
    except CoercionError:
        return False
    return True


def replay(value, coercions):
    """Apply records to the input, checking that each starts from what is there."""
    holder = {"root": copy.deepcopy(value)}
    for record in coercions:
        *steps, last = ("root", *record.path)
        parent = holder
        for step in steps:
            parent = parent[step]
        if record.rule == "rename":
            entries = [(last if key == record.original else key, item) for key, item in parent.items()]
            parent.clear()
            parent.update(entries)
            continue
        assert last not in parent if record.original is ABSENT else same(parent[last], record.original)
        if record.coerced is ABSENT:
            del parent[last]
        else:
            parent[last] = copy.deepcopy(record.coerced)
    return holder["root"]


def to_cents(amount):
    """A before-validator that gives text a meaning of its own: "12.00" is dollars, and 12 is cents."""
    return round(float(amount) * 100) if isinstance(amount, str) else amount


# Decorators that may stand between a framework and `@coerced`.
def twice(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs) and function(*args, **kwargs))


def with_copies(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*copy.deepcopy(args), **copy.deepcopy(kwargs)))


def in_a_thread(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        with ThreadPoolExecutor() as pool:
            return pool.submit(function, *args, **kwargs).result()

    return wrapper
