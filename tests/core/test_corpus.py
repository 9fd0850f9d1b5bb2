"""Real calls, real schemas and the official JSON Schema tests, all from outside the project."""

import json

import pytest

from benchmarks.accuracy import score
from tests.support import corpus, passes, read_jsonl
from tool_arg_coerce import Coercer, SchemaError, coerce_args, coerce_value

DIALECTS = {
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}
REMOTE = ("json-schema.org/draft", "tree.json", "extendible-dynamic-ref.json", "detached-dynamicref.json")


def test_recorded_calls_are_mended_and_never_made_wrong():
    rows = read_jsonl(corpus("recorded_calls.jsonl"))
    counts = score(rows, coerce_args)
    for label in ("mistyped", "correct"):
        assert counts[label, "accepted"] >= 0.99 * sum(row["label"] == label for row in rows)
    assert counts["correct", "wrong"] == 0


def test_real_tool_schemas_compile():
    rows = read_jsonl(corpus("tool_schemas.jsonl"))
    assert [Coercer(row["schema"]).schema for row in rows] == [row["schema"] for row in rows]


@pytest.mark.parametrize("draft", DIALECTS)
def test_the_official_suite(draft):
    wrong, ran = [], 0
    for file in sorted(corpus(f"json-schema-test-suite/{draft}").glob("*.json")):
        for group in json.loads(file.read_text(encoding="utf-8")):
            schema = group["schema"]
            schema = {"$schema": DIALECTS[draft], **schema} if isinstance(schema, dict) else schema
            for test in group["tests"]:
                try:
                    verdict = passes(test["data"], schema, strict=True)
                except SchemaError as error:
                    assert "never fetched" in str(error) and any(name in str(error) for name in REMOTE)
                    continue
                ran += 1
                if verdict != test["valid"] or (verdict and coerce_value(test["data"], schema).value != test["data"]):
                    wrong.append((file.name, group["description"], test["description"]))
    assert wrong == []
    assert ran > 850
