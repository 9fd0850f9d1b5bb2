import pytest

from tests.support import array, obj, problems, refusal, same
from tool_arg_coerce import coerce_args, coerce_value

INTEGER, STRING, BOOLEAN, NULL = ({"type": name} for name in ("integer", "string", "boolean", "null"))
SHAPES = {
    "oneOf": [
        obj(["kind", "r"], kind={"const": "circle"}, r="number"),
        obj(["kind", "w", "h"], kind={"const": "box"}, w="integer", h="integer"),
    ]
}


def any_of(*branches):
    return {"anyOf": list(branches)}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        (any_of(BOOLEAN, INTEGER), "1", 1),
        (any_of(array(INTEGER), INTEGER), "5", 5),
        (any_of(array(INTEGER), INTEGER), "4,5", [4, 5]),
        (any_of(array(STRING), STRING), [5], ["5"]),
        (any_of(array(STRING), NULL), "", None),
        (any_of(INTEGER, {"type": "number"}), "2.0", 2.0),
        (any_of(INTEGER, {"type": "number"}), "2", 2),
        (any_of(INTEGER, STRING), 2.0, 2),
        (any_of(any_of(array(BOOLEAN), BOOLEAN), any_of(INTEGER, NULL)), "1", 1),
        (any_of(obj(["n"], n="integer"), NULL), {"n": 4.0}, {"n": 4}),
        (any_of(obj(n="integer"), obj(n="number")), {"n": 4.0}, {"n": 4.0}),
        (any_of(array(INTEGER), NULL), (1, 2), [1, 2]),
        (SHAPES, {"kind": "box", "w": "1", "h": "2", "r": "3"}, {"kind": "box", "w": 1, "h": 2, "r": "3"}),
        ({"allOf": [{"type": ["boolean", "integer"]}, BOOLEAN]}, "1", True),
        ({"allOf": [{"type": "array"}, {"items": INTEGER}]}, "4, 5", [4, 5]),
        (
            {"type": "object", "unevaluatedProperties": INTEGER, "allOf": [obj(a="string")]},
            {"a": "1", "b": "2"},
            {"a": "1", "b": 2},
        ),
        ({"type": "array", "prefixItems": [STRING], "unevaluatedItems": INTEGER}, ["1", "2"], ["1", 2]),
    ],
)
def test_the_best_ranked_reading_is_taken(schema, sent, meant):
    assert same(coerce_value(sent, schema).value, meant)


@pytest.mark.parametrize(
    ("schema", "sent", "hint"),
    [
        (any_of(BOOLEAN, STRING), 1, 'send true or "1"'),
        (any_of(array(INTEGER), array(STRING)), "5", 'send [5] or ["5"]'),
    ],
)
def test_equally_good_readings_are_refused_and_shown(schema, sent, hint):
    for validate in (True, False):
        (problem,) = refusal(coerce_value, sent, schema, validate=validate).problems
        assert problem.code == "ambiguous"
        assert hint in problem.hint


def test_a_failed_branch_leaves_no_records():
    schema = any_of(obj(["a", "b"], a="integer", b="integer"), obj(["c"], c="boolean"))
    assert [each.key for each in coerce_value({"a": "1", "c": "true"}, schema).coercions] == ["c"]


def test_a_refusal_speaks_of_the_branch_that_was_meant():
    assert problems(coerce_value, {"kind": "box", "w": "1", "h": "x"}, SHAPES) == [("h", "type")]
    for sent in ({"kind": "ball", "r": 1}, {"r": 1}):
        (problem,) = refusal(coerce_value, sent, SHAPES).problems
        assert (problem.key, problem.expected) == ("kind", 'one of "circle", "box"')
    (problem,) = refusal(coerce_value, "c", any_of({"const": "a"}, {"const": "b"}, NULL)).problems
    assert (problem.code, problem.expected) == ("enum", 'one of "a", "b" or null')


def test_one_of_is_exclusive_after_conversion_too():
    schema = {"oneOf": [{"type": "integer", "minimum": 0}, {"type": "integer", "maximum": 9}]}
    assert coerce_value("10", schema).value == 10
    assert problems(coerce_value, "5", schema) == [("", "constraint")]


def test_a_choice_of_required_keys():
    schema = {**obj(id="integer", name="string"), "oneOf": [{"required": ["id"]}, {"required": ["name"]}]}
    assert coerce_args({"id": "1", "name": None}, schema) == {"id": 1}
    assert 'exactly one of the keys "id" or "name"' in str(refusal(coerce_args, {}, schema, validate=False))


def test_a_condition_is_tested_on_the_converted_value():
    schema = {
        **obj(numeric="boolean"),
        "if": {"properties": {"numeric": {"const": True}}},
        "then": obj(value="integer"),
        "else": obj(value="string"),
        "dependentSchemas": {"unit": obj(["scale"], scale="number")},
    }
    result = coerce_args({"value": "5", "numeric": "true"}, schema)
    assert same(result.args, {"value": 5, "numeric": True})
    assert [each.key for each in result.coercions] == ["value", "numeric"]
    assert same(coerce_args({"value": 5, "numeric": "false"}, schema).args, {"value": "5", "numeric": False})
    assert coerce_args({"unit": "m", "scale": "0.5"}, schema)["scale"] == 0.5
    assert problems(coerce_args, {"unit": "m"}, schema) == [("scale", "missing")]


@pytest.mark.parametrize("sent", [[], {}, "a"])
def test_identical_branches_of_one_of_exclude_each_other(sent):
    for kind in ("array", "object", "string"):
        refusal(coerce_value, sent, {"type": kind, "oneOf": [{}, {}]})


def test_a_recursive_tuple_does_not_wrap_for_ever():
    assert coerce_value("1", any_of({"type": "array", "prefixItems": [{"$ref": "#"}]}, INTEGER)).value == 1


def test_a_conversion_that_flips_a_condition_is_finished():
    assert same(coerce_value("2.0", {"if": STRING, "then": {"type": "number"}, "else": INTEGER}).value, 2)
