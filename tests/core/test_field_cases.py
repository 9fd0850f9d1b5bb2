import copy
import json

import pytest

from tests.support import DATA, read_jsonl, refusal, replay, same
from tool_arg_coerce import coerce_args

CASES = read_jsonl(DATA / "field_cases.jsonl")


def check(case, expect, **options):
    sent = copy.deepcopy(case["args"])
    if "error" in expect:
        assert refusal(coerce_args, sent, case["schema"], **options).problems
    else:
        result = coerce_args(sent, case["schema"], **options)
        assert same(result.args, expect["args"])
        is_read_as_json = isinstance(sent, str) and not any(each.original == sent for each in result.coercions)
        assert same(replay(json.loads(sent or "{}") if is_read_as_json else sent, result.coercions), result.args)
        assert coerce_args(result, case["schema"], **options).coercions == []
    assert same(sent, case["args"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_case_from_the_field_gives_its_answer(case):
    check(case, case["expect"])
    if "option" in case:
        check(case, case["with_option"], **{case["option"]: True})


@pytest.mark.parametrize("case", read_jsonl(DATA / "misread_arguments.jsonl"), ids=lambda case: case["id"])
def test_a_case_that_was_once_misread_gives_its_answer(case):
    check(case, case["expect"], **case.get("options", {}))
