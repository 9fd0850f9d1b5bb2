"""The cost of a call beside its peers, of compiling and importing, and of growing input.

python -m benchmarks.speed
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import tracemalloc

import json_repair
import jsonschema
import jsonschema_rs
import msgspec
from pydantic import TypeAdapter, validate_call
from typing_extensions import TypedDict

from benchmarks.timing import best_times, describe_setup
from tool_arg_coerce import Coercer, CoercionError, coerce_args, coerced


class Flat(TypedDict):
    limit: int
    ratio: float
    enabled: bool


class Row(TypedDict):
    id: int
    name: str
    price: float
    qty: int
    active: bool


class Nested(TypedDict):
    rows: list[Row]


def record(**types):
    properties = {key: {"type": each} if isinstance(each, str) else each for key, each in types.items()}
    return {"type": "object", "properties": properties, "required": list(types)}


FLAT = record(limit="integer", ratio="number", enabled="boolean")
ROW = record(id="integer", name="string", price="number", qty="integer", active="boolean")
NESTED = record(rows={"type": "array", "items": ROW})
CLEAN = {"limit": 20, "ratio": 0.5, "enabled": True}
DIRTY = {"limit": "20", "ratio": "0.5", "enabled": "true"}


def rows(count, qty=lambda index: index):
    made = ({"id": n, "name": f"item {n}", "price": 2.5, "qty": qty(n), "active": True} for n in range(count))
    return {"rows": list(made)}


def every_other_quoted(index):
    return str(index) if index % 2 else index


def peers(schema, annotation, sent, meant):
    """Each peer on the work that it can do: the two validators convert nothing, and json-repair reads only text."""
    names = {
        "sent": sent,
        "schema": schema,
        "annotation": annotation,
        "adapter": TypeAdapter(annotation),
        "coercer": Coercer(schema),
        "coerce_args": coerce_args,
        "msgspec": msgspec,
        "decoder": msgspec.json.Decoder(annotation, strict=False),
        "json_repair": json_repair,
        "python_validator": jsonschema.Draft202012Validator(schema),
        "rust_validator": jsonschema_rs.validator_for(schema),
    }
    statements = {"Coercer": "coercer(sent)", "coerce_args": "coerce_args(sent, schema)"}
    if isinstance(sent, str):
        statements["pydantic"] = "adapter.validate_json(sent)"
        statements["msgspec"] = "decoder.decode(sent)"
        statements["json-repair"] = "json_repair.loads(sent, schema=schema)"
    else:
        statements["pydantic"] = "adapter.validate_python(sent)"
        statements["msgspec"] = "msgspec.convert(sent, annotation, strict=False)"
    assert all(eval(statement, names) == meant for statement in statements.values())
    statements["Coercer, records read"] = "coercer(sent).coercions"
    if sent == meant:
        statements["jsonschema"] = "python_validator.is_valid(sent)"
        statements["jsonschema-rs"] = "rust_validator.is_valid(sent)"
    return best_times(statements, names)


def print_calls():
    columns = [
        "Coercer",
        "Coercer, records read",
        "coerce_args",
        "msgspec",
        "jsonschema",
        "jsonschema-rs",
        "json-repair",
    ]
    print(f"| Multiple of bare pydantic | pydantic | {' | '.join(columns)} |\n|---|---|{'---|' * len(columns)}")
    for label, *work in [
        ("Three arguments, clean", FLAT, Flat, CLEAN, CLEAN),
        ("Three arguments, all converted", FLAT, Flat, DIRTY, CLEAN),
        ("20 objects of 5 fields, clean", NESTED, Nested, rows(20), rows(20)),
        ("The same, a tenth of the leaves quoted", NESTED, Nested, rows(20, every_other_quoted), rows(20)),
        ("JSON text, three clean arguments", FLAT, Flat, json.dumps(CLEAN), CLEAN),
        ("JSON text, all three converted", FLAT, Flat, json.dumps(DIRTY), CLEAN),
        ("JSON text, 20 clean objects", NESTED, Nested, json.dumps(rows(20)), rows(20)),
    ]:
        times = peers(*work)
        cells = [f"{times[name] / times['pydantic']:.2f}" if name in times else "" for name in columns]
        print(f"| {label} | {times['pydantic'] * 1e6:.2f} µs | {' | '.join(cells)} |")


def print_decorator():
    def tool(limit: int, ratio: float, enabled: bool):
        return limit

    names = {"ours": coerced(tool), "theirs": validate_call(tool), "CLEAN": CLEAN, "DIRTY": DIRTY}
    print("\n| Multiple of `validate_call` | validate_call | @coerced |\n|---|---|---|")
    for label, call in [
        ("Clean, by keyword", "(**CLEAN)"),
        ("Clean, by position", "(20, 0.5, True)"),
        ("All three converted", "(**DIRTY)"),
    ]:
        times = best_times({name: name + call for name in ("ours", "theirs")}, names)
        print(f"| {label} | {times['theirs'] * 1e6:.2f} µs | {times['ours'] / times['theirs']:.2f} |")


def print_start_up():
    counter = itertools.count()

    def compile_and_convert():
        unseen = f"key{next(counter)}"
        schema = record(**{f"{unseen}_{n}": ("integer", "string", "boolean")[n % 3] for n in range(10)})
        Coercer(schema)(dict.fromkeys(schema["required"], "1"))

    seconds = best_times({"compile": "run()"}, {"run": compile_and_convert})["compile"]
    print(f"\nCompiling ten properties, and converting a first call: {seconds * 1e3:.2f} ms")

    programs = {
        "ours": "from tool_arg_coerce import Coercer; Coercer({'n': 'integer'})({'n': 1})",
        "pydantic": "from pydantic import TypeAdapter; TypeAdapter(int).validate_python(1)",
    }
    best = dict.fromkeys(programs, float("inf"))
    with tempfile.TemporaryDirectory() as folder:  # for bytecode, which an installed package has
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for _, (name, program) in itertools.product(range(60), programs.items()):
            timed = f"import time; start = time.perf_counter(); {program}; print(time.perf_counter() - start)"
            best[name] = min(best[name], float(subprocess.check_output([sys.executable, "-c", timed], env=environment)))
    ratio = best["ours"] / best["pydantic"]
    print(f"Importing and a first call: {best['ours'] * 1e3:.0f} ms, {ratio:.2f} times pydantic and its first adapter")


def print_growth():
    coercer = Coercer(NESTED)

    def call(sent):
        try:
            return coercer(sent)
        except CoercionError as error:
            return error

    def peak_bytes(sent):
        tracemalloc.start()
        call(sent)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    print("\n| Time and peak memory for each object | 20 objects | 200 | 2,000 |\n|---|---|---|---|")
    for label, make in [
        ("Clean", rows),
        ("A tenth of the leaves quoted", lambda count: rows(count, every_other_quoted)),
        ("A Python literal, as text", lambda count: repr(rows(count))),
        ("Every object refused", lambda count: rows(count, lambda index: "many")),
    ]:
        inputs = {count: make(count) for count in (20, 200, 2000)}
        times = best_times({count: f"call(inputs[{count}])" for count in inputs}, {"call": call, "inputs": inputs}, 15)
        cells = [f"{times[n] / n * 1e6:.1f} µs, {peak_bytes(sent) / n:,.0f} B" for n, sent in inputs.items()]
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    print(describe_setup("pydantic", "msgspec", "jsonschema", "jsonschema-rs", "json-repair"), end="\n\n")
    print_calls()
    print_decorator()
    print_start_up()
    print_growth()
