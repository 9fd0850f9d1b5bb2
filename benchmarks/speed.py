"""The cost of recorded and made-up calls beside their peers, of compiling and importing, and of growing input.

TOOL_ARG_COERCE_CORPUS=... python -m benchmarks.speed [recorded] [calls] [files] [decorator] [start-up] [growth]
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections import Counter
from contextlib import suppress
from typing import Annotated, Literal

import json_repair
import jsonschema
import jsonschema_rs
import msgspec
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, validate_call
from typing_extensions import TypedDict

from benchmarks import accuracy
from benchmarks.scoring import corpus_rows
from benchmarks.speed_files import files
from benchmarks.timing import best_times, describe_setup
from tool_arg_coerce import Coercer, CoercionError, Toolbox, coerce_args, coerced


class Flat(TypedDict):
    limit: int
    ratio: float
    enabled: bool


class Tagged(TypedDict):
    limit: int
    enabled: bool
    tags: list[str]


class Circle(BaseModel):
    kind: Literal["circle"]
    radius: float


class Square(BaseModel):
    kind: Literal["square"]
    side: float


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


# Recorded calls are timed a few at a time, so that the processor's cache stays warm and an interruption spoils little.
BATCH = 20

FLAT = record(limit="integer", ratio="number", enabled="boolean")
ROW = record(id="integer", name="string", price="number", qty="integer", active="boolean")
NESTED = record(rows={"type": "array", "items": ROW})
TAGS = record(limit="integer", enabled="boolean", tags={"type": "array", "items": {"type": "string"}})
CLEAN = {"limit": 20, "ratio": 0.5, "enabled": True}
DIRTY = {"limit": "20", "ratio": "0.5", "enabled": "true"}
COMMAS = {"limit": "20", "enabled": "true", "tags": "ops,infra"}


def rows(count, qty=lambda index: index):
    made = ({"id": n, "name": f"item {n}", "price": 2.5, "qty": qty(n), "active": True} for n in range(count))
    return {"rows": list(made)}


def every_other_quoted(index):
    return str(index) if index % 2 else index


def recorded_calls(rows, label):
    """Each call that we accept, with its own coercer and adapter, as we are sent it and as pydantic is."""
    compiled = {}
    for row in rows:
        if row["label"] != label:
            continue
        key = json.dumps(row["schema"])
        if key not in compiled:
            compiled[key] = Coercer(row["schema"]), TypeAdapter(accuracy.annotation(accuracy.standard(row["schema"])))
        coercer, adapter = compiled[key]
        with suppress(CoercionError):
            result = coercer(row["args"])
            if bool(result.coercions) == (label == "mistyped"):
                yield coercer, row["args"], adapter, taken_by(adapter, row["args"], result.args)


def taken_by(adapter, sent, coerced):
    """Pydantic is timed on the coerced call where it would refuse the one that was sent."""
    try:
        adapter.validate_python(sent)
    except ValidationError:
        return coerced
    return sent


def print_recorded():
    if not os.environ.get("TOOL_ARG_COERCE_CORPUS"):
        print("The recorded calls are left out, since TOOL_ARG_COERCE_CORPUS is not set.")
        return
    rows = corpus_rows("recorded_calls.jsonl")
    print("| Recorded calls | Calls | pydantic | Coercer | Multiple |\n|---|---|---|---|---|")
    for title, label in [("Clean", "correct"), ("Mistyped", "mistyped")]:
        calls = list(recorded_calls(rows, label))
        for form, write, method in [("a dict", dict, "validate_python"), ("JSON text", json.dumps, "validate_json")]:
            seconds = Counter()
            for start in range(0, len(calls), BATCH):
                batch = calls[start : start + BATCH]
                names = {
                    "ours": [(coercer, write(sent)) for coercer, sent, _, _ in batch],
                    "theirs": [(getattr(adapter, method), write(taken)) for _, _, adapter, taken in batch],
                }
                statements = {name: f"for call, sent in {name}: call(sent)" for name in names}
                seconds.update(best_times(statements, names, rounds=30, seconds_a_turn=0.0003))
            ours, theirs = (seconds[name] / len(calls) * 1e6 for name in ("ours", "theirs"))
            print(f"| {title}, as {form} | {len(calls)} | {theirs:.2f} µs | {ours:.2f} µs | {ours / theirs:.2f} |")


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
        names["taken"] = taken_by(names["adapter"], sent, meant)
        statements["pydantic"] = "adapter.validate_python(taken)"
        if names["taken"] is sent:
            statements["msgspec"] = "msgspec.convert(sent, annotation, strict=False)"
    assert all(eval(statement, names) == meant for statement in statements.values())
    statements["Coercer, records read"] = "coercer(sent).coercions"
    if sent == meant:
        statements["jsonschema"] = "python_validator.is_valid(sent)"
        statements["jsonschema-rs"] = "rust_validator.is_valid(sent)"
    return best_times(statements, names, rounds=300, seconds_a_turn=0.0005)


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
        (f"`{json.dumps(COMMAS)}`", TAGS, Tagged, COMMAS, {"limit": 20, "enabled": True, "tags": ["ops", "infra"]}),
        ("20 objects of 5 fields, clean", NESTED, Nested, rows(20), rows(20)),
        ("The same, a tenth of the leaves quoted", NESTED, Nested, rows(20, every_other_quoted), rows(20)),
        ("JSON text, three clean arguments", FLAT, Flat, json.dumps(CLEAN), CLEAN),
        ("JSON text, all three converted", FLAT, Flat, json.dumps(DIRTY), CLEAN),
        ("JSON text, 20 clean objects", NESTED, Nested, json.dumps(rows(20)), rows(20)),
    ]:
        times = peers(*work)
        cells = [f"{times[name] / times['pydantic']:.2f}" if name in times else "" for name in columns]
        print(f"| {label} | {times['pydantic'] * 1e6:.2f} µs | {' | '.join(cells)} |")


def print_files():
    write = Coercer(record(path="string", content="string"))
    print(
        "| A clean 20 kB file, in `json.loads` of its call | json.loads | As a dict | As JSON text |\n|---|---|---|---|"
    )
    for kind, content in files().items():
        sent = {"path": "notes", "content": content}
        names = {"write": write, "sent": sent, "text": json.dumps(sent), "json": json}
        assert write(sent) == write(names["text"]) == sent
        statements = {"loads": "json.loads(text)", "dict": "write(sent)", "text": "write(text)"}
        loads, as_dict, as_text = best_times(statements, names, 100, 0.0005).values()
        print(f"| {kind} | {loads * 1e6:.0f} µs | {as_dict / loads:.2f} | {as_text / loads:.2f} |")


def print_decorator():
    def tool(limit: int, ratio: float, enabled: bool):
        return limit

    def draw(shape: Annotated[Circle | Square, Field(discriminator="kind")], layer: int = 0):
        return layer

    print("| Multiple of `validate_call` | validate_call | @coerced |\n|---|---|---|")
    for label, function, call, sent in [
        ("Clean, by keyword", tool, "(**sent)", CLEAN),
        ("Clean, by position", tool, "(20, 0.5, True)", None),
        ("All three converted", tool, "(**sent)", DIRTY),
        ("Clean, with a tagged union", draw, "(**sent)", {"shape": {"kind": "square", "side": 2.5}, "layer": 1}),
    ]:
        names = {"ours": coerced(function), "theirs": validate_call(function), "sent": sent}
        times = best_times({name: name + call for name in ("ours", "theirs")}, names, 300, 0.0005)
        print(f"| {label} | {times['theirs'] * 1e6:.2f} µs | {times['ours'] / times['theirs']:.2f} |")


def fresh_tool(source, number):
    """A function from one of the sources below, and a mistyped call to it. Its names are new, so no cache helps."""
    names = {"BaseModel": BaseModel}
    exec(source.replace("_N", f"_{number}"), names)
    return names[f"tool_{number}"], names["sent"]


FLAT_TOOL = """
def tool_N(limit_N: int, ratio: float, enabled: bool):
    return limit_N

sent = {"limit_N": "20", "ratio": "0.5", "enabled": "true"}
"""
NESTED_TOOL = """
class Line_N(BaseModel):
    sku: str
    qty_N: int

class Order_N(BaseModel):
    lines: list[Line_N]
    note: str = ""

def tool_N(order: Order_N, urgent: bool = False):
    return order.lines[0].qty_N

sent = {"order": {"lines": [{"sku": "a", "qty_N": "20"}]}, "urgent": "true"}
"""
WIDE_TOOL = "".join(
    [
        *(
            f"class Part{part}_N(BaseModel):\n" + "".join(f"    f{n}: int = 0\n" for n in range(10))
            for part in range(5)
        ),
        f"def tool_N({', '.join(f'p{part}: Part{part}_N' for part in range(5))}):\n    return p0.f0\n",
        'sent = {"p0": {"f0": "20"}, "p1": {}, "p2": {}, "p3": {}, "p4": {}}',
    ]
)


def print_declaring():
    def through_toolbox(function, sent):
        box = Toolbox()
        box.add(function)
        return box.dispatch({"name": function.__name__, "args": sent}).value

    ways = {
        "validate_call": lambda function, sent: validate_call(function)(**sent),
        "@coerced": lambda function, sent: coerced(function)(**sent),
        "Toolbox": through_toolbox,
    }
    numbers, rounds = itertools.count(), 100
    print("| Declaring and a first converted call, as a multiple | validate_call | @coerced | Toolbox |")
    print("|---|---|---|---|")
    sources = {"Three flat arguments": FLAT_TOOL, "A nested model": NESTED_TOOL, "Five models of ten fields": WIDE_TOOL}
    for label, source in sources.items():
        assert all(way(*fresh_tool(source, next(numbers))) == 20 for way in ways.values())
        # Defining the functions and their models is not timed. `best_times` takes three more to warm up.
        tools = [fresh_tool(source, next(numbers)) for _ in range((rounds + 3) * len(ways))]
        statements = {name: f"ways[{name!r}](*next(tools))" for name in ways}
        peer, decorator, toolbox = best_times(statements, {"ways": ways, "tools": iter(tools)}, rounds, 0).values()
        print(f"| {label} | {peer * 1e3:.2f} ms | {decorator / peer:.1f} | {toolbox / peer:.1f} |")


def print_start_up():
    print_declaring()
    print()
    counter = itertools.count()

    def compile_and_convert():
        unseen = f"key{next(counter)}"
        schema = record(**{f"{unseen}_{n}": ("integer", "string", "boolean")[n % 3] for n in range(10)})
        Coercer(schema)(dict.fromkeys(schema["required"], "1"))

    seconds = best_times({"compile": "run()"}, {"run": compile_and_convert}, 300, 0)["compile"]
    print("| Start-up | Time |\n|---|---|")
    print(f"| Compiling ten properties, and converting a first call | {seconds * 1e3:.2f} ms |")

    programs = {
        "ours": "from tool_arg_coerce import Coercer; Coercer({'n': 'integer'})({'n': 1})",
        "pydantic": "from pydantic import TypeAdapter; TypeAdapter(int).validate_python(1)",
    }
    best = dict.fromkeys(programs, float("inf"))
    with tempfile.TemporaryDirectory() as folder:  # for bytecode, which an installed package has
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for _, (name, program) in itertools.product(range(25), programs.items()):
            timed = f"import time; start = time.process_time(); {program}; print(time.process_time() - start)"
            best[name] = min(best[name], float(subprocess.check_output([sys.executable, "-c", timed], env=environment)))
    ratio = best["ours"] / best["pydantic"]
    print(f"| Importing and a first call | {best['ours'] * 1e3:.0f} ms, {ratio:.2f} times that of pydantic alone |")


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

    print("| Time and peak memory for each object | 20 objects | 200 | 2,000 |\n|---|---|---|---|")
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
    print()
    print_enum_growth()


def print_enum_growth():
    sent = {"x": [f"Member_{index % 50}" for index in range(200)]}
    coercers = {}
    for count in (50, 500, 5000):
        items = {"enum": [f"member_{index}" for index in range(count)]}
        coercers[count] = Coercer(record(x={"type": "array", "items": items}), fuzzy_enums=True)
    statements = {count: f"coercers[{count}](sent)" for count in coercers}
    small, medium, large = best_times(statements, {"coercers": coercers, "sent": sent}, 30).values()
    print("| Time for each value | 50 members | 500, as a multiple | 5,000 |\n|---|---|---|---|")
    each = small / len(sent["x"])
    print(f"| Matched by `fuzzy_enums` | {each * 1e6:.1f} µs | {medium / small:.2f} | {large / small:.2f} |")


PARTS = {
    "recorded": print_recorded,
    "calls": print_calls,
    "files": print_files,
    "decorator": print_decorator,
    "start-up": print_start_up,
    "growth": print_growth,
}

if __name__ == "__main__":
    chosen = [PARTS.get(name) or sys.exit(f"The parts are {', '.join(PARTS)}.") for name in sys.argv[1:] or PARTS]
    print(describe_setup("pydantic", "msgspec", "jsonschema", "jsonschema-rs", "json-repair"))
    for part in chosen:
        print()
        part()
