"""What happens to recorded model calls under this library, lax pydantic and plain validation.

TOOL_ARG_COERCE_CORPUS=... python -m benchmarks.accuracy
"""

from collections import Counter
from contextlib import suppress
from typing import Any, Literal

from jsonschema import Draft202012Validator, ValidationError
from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import NotRequired, TypedDict

from benchmarks.scoring import corpus_rows, is_accepted
from tool_arg_coerce import CoercionError, coerce_args

JSON_NAMES = {"dict": "object", "float": "number", "tuple": "array"}
PYTHON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def standard(schema):
    """The leaderboard's Python type names in JSON Schema's own words, for the peers."""
    schema = dict(schema)
    if (kind := schema.pop("type", "any")) != "any":
        schema["type"] = JSON_NAMES.get(kind, kind)
    if "properties" in schema:
        schema["properties"] = {key: standard(each) for key, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = standard(schema["items"])
    return schema


def annotation(schema):
    kind = schema.get("type")
    if kind == "array":
        return list[annotation(schema.get("items", {}))]
    if kind == "object":
        required = schema.get("required", ())
        fields = {key: annotation(each) for key, each in schema.get("properties", {}).items()}
        fields = {key: each if key in required else NotRequired[each] for key, each in fields.items()}
        return with_config(ConfigDict(extra="allow"))(TypedDict("Arguments", fields))
    # A Literal of numbers would refuse their quoted form, which undersells pydantic.
    return Literal[tuple(schema["enum"])] if kind == "string" and "enum" in schema else PYTHON_TYPES.get(kind, Any)


def plain_validation(args, schema):
    Draft202012Validator(standard(schema)).validate(args)
    return args


def lax_pydantic(args, schema):
    return TypeAdapter(annotation(standard(schema))).validate_python(args)


def score(rows, coerce):
    """Counts by label and outcome: accepted by the leaderboard, refused, or passed on though wrong."""
    counts = Counter()
    for row in rows:
        try:
            outcome = "accepted" if is_accepted(coerce(row["args"], row["schema"]), row["truth"]) else "wrong"
        except (ValueError, ValidationError):
            outcome = "refused"
        counts[row["label"], outcome] += 1
    return counts


def false_alarms(rows):
    """How often each warning is given for a call that was correct."""
    counts = Counter()
    for row in rows:
        if row["label"] == "correct":
            with suppress(CoercionError):
                counts.update(each.code for each in coerce_args(row["args"], row["schema"]).warnings)
    return counts


def main():
    rows = corpus_rows("recorded_calls.jsonl")
    totals = Counter(row["label"] for row in rows)
    print(f"{totals['mistyped']} mistyped and {totals['correct']} correct calls\n")
    print("| | Mistyped, made right | Mistyped, passed on wrong | Correct, still pass | Correct, made wrong |")
    print("|---|---|---|---|---|")
    contenders = {"tool-arg-coerce": coerce_args, "lax pydantic": lax_pydantic, "plain validation": plain_validation}
    for name, coerce in contenders.items():
        counts = score(rows, coerce)
        cells = [
            f"{counts[label, outcome]} ({counts[label, outcome] / totals[label]:.1%})"
            for label in ("mistyped", "correct")
            for outcome in ("accepted", "wrong")
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print("\nWarnings on correct calls:", dict(false_alarms(rows)) or "none")


if __name__ == "__main__":
    main()
