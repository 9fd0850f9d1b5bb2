import copy
import json

import pytest

from tests.support import DATA, read_jsonl, refusal, replay, same
from tool_arg_coerce import CoercionError, Toolbox, coerce_args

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


UNSAFE = read_jsonl(DATA / "unsafe_arguments.jsonl")
NEEDLESS = read_jsonl(DATA / "needless_refusals.jsonl")


@pytest.mark.parametrize("case", UNSAFE + NEEDLESS, ids=lambda case: case["id"])
def test_a_case_that_was_once_unsafe_or_needlessly_refused_gives_one_of_its_answers(case):
    options, box = case.get("options", {}), Toolbox()
    try:
        answer = {"args": coerce_args(case["args"], case["schema"], **options).args}
    except CoercionError:
        answer = {"error": True}
    assert answer in [case["expect"], *case.get("also", [])]
    check(case, answer, **options)

    name = case["schema"].get("name", "tool")
    box.add(lambda **arguments: arguments, schema=case["schema"], name=name, **options)
    outcome = box.dispatch({"name": name, "args": case["args"]})
    assert ({"error": True} if outcome.refused else {"args": outcome.value}) == answer


@pytest.mark.parametrize("case", UNSAFE, ids=lambda case: case["id"])
def test_the_three_options_lift_every_default_refusal(case):
    if case["id"] != "near-damaged-and-clean-key":  # Its schema forbids the key.
        assert (
            coerce_args(case["args"], case["schema"], refuse=False, extra="allow", rules={"inferred": True}) is not None
        )
