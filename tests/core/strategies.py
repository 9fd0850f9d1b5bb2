"""Generated schemas and values. Their small alphabets make a value likely to meet the keywords of a schema."""

import json
from typing import get_args, get_origin

from hypothesis import strategies as st
from pydantic import TypeAdapter
from typing_extensions import TypedDict, is_typeddict

KEYS = st.sampled_from(["a", "b", "A", "item", "0", "input"])
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
TEXTS = st.sampled_from(
    [
        *["", " ", "a", "A", "ab", "a,b", "a, B", "1", "0", "2", "-3", "1.5", "2.0", "1e2", "1,2", "007", "yes"],
        *["true", "False", "null", "none", "[]", "[1]", "['a']", "[1", "{}", '{"a": "1"}', '"a"', '"1"', "é", "\ud800"],
    ]
)
NUMBERS = st.integers(-3, 4) | st.sampled_from([0.5, 1.0, 2.0, -1.5, 0.0, 2**53 + 1, 10**30])
SCALARS = st.none() | st.booleans() | NUMBERS | TEXTS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=6,
)
COUNTS = st.integers(0, 3)
BOUNDS = st.integers(-2, 3) | st.sampled_from([0.5, 2.0, 2**53])


def _merged(*parts):
    return st.tuples(*parts).map(lambda found: {key: value for part in found for key, value in part.items()})


def _some_of(keywords, most):
    pairs = st.one_of([strategy.map(lambda value, key=key: (key, value)) for key, strategy in keywords.items()])
    return st.lists(pairs, max_size=most).map(dict)


_TYPED = st.one_of(
    TYPES.map(lambda name: {"type": name}),
    TYPES.map(lambda name: {"type": name}),
    st.lists(TYPES, min_size=1, max_size=3, unique=True).map(lambda names: {"type": names}),
    st.just({}),
)
_LEAF_KEYWORDS = {
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], BOUNDS),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"], COUNTS),
    "multipleOf": st.sampled_from([1, 2, 0.5]),
    "pattern": st.sampled_from(["^a", "[0-9]", "^(?!a)", "(?<=a)b"]),
    "uniqueItems": st.booleans(),
    "enum": st.lists(SCALARS, min_size=1, max_size=3),
    "const": VALUES,
    "default": VALUES,
    "required": st.lists(KEYS, max_size=2, unique=True),
}


def _extend(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    below = inner | st.just({"$ref": "#"})
    fields = st.dictionaries(KEYS, below, min_size=1, max_size=3)
    keywords = {
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
        **dict.fromkeys(["not", "if", "then", "else", "propertyNames"], inner),
        **dict.fromkeys(["items", "contains", "additionalProperties"], below),
        **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], inner),
        **dict.fromkeys(["minContains", "maxContains"], COUNTS),
        "properties": fields,
        "patternProperties": st.dictionaries(st.sampled_from(["^a", "t"]), below, max_size=2),
        "dependentSchemas": st.dictionaries(KEYS, inner, max_size=1),
        "dependentRequired": st.dictionaries(KEYS, st.lists(KEYS, max_size=2, unique=True), max_size=1),
    }
    usual = st.one_of(
        fields.map(lambda properties: {"type": "object", "properties": properties}),
        below.map(lambda items: {"type": "array", "items": items}),
        several.map(lambda branches: {"anyOf": branches}),
        st.fixed_dictionaries({"if": inner, "then": inner, "else": inner}),
        _TYPED,
    )
    return _merged(usual, _some_of(keywords, 2), _some_of(_LEAF_KEYWORDS, 1))


_LEAVES = _merged(_TYPED, _some_of(_LEAF_KEYWORDS, 2))
SCHEMAS = st.recursive(st.one_of(_TYPED, _LEAVES, _LEAVES, st.booleans()), _extend, max_leaves=8)


def _near(schema, depth=0):
    """Values of roughly the right build, so that what is deep in the schema gets tried."""
    if not isinstance(schema, dict) or depth > 3:
        return VALUES
    choices = [VALUES]
    if fields := schema.get("properties"):
        choices += [st.fixed_dictionaries({}, optional={k: _near(each, depth + 1) for k, each in fields.items()})] * 3
    if "items" in schema:
        choices += [st.lists(_near(schema["items"], depth + 1), max_size=3)] * 2
    branches = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ()), schema.get("then")]
    choices += [_near(each, depth + 1) for each in branches if each is not None]
    if "enum" in schema:
        choices.append(st.sampled_from(schema["enum"]))
    return st.sampled_from(choices).flatmap(lambda chosen: chosen)


CASES = SCHEMAS.flatmap(lambda schema: st.tuples(st.just(schema), _near(schema)))

OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "validate": st.just(False),
        "rename": st.just(True),
        "defaults": st.just(True),
        "fuzzy_enums": st.just(True),
        "extra": st.sampled_from(["drop", "forbid"]),
        "rules": st.sampled_from([{"stringify": True}, {"prefer_json": True}, {"text_to_container": False}]),
    },
)


def _extend_types(inner):
    def record(fields):
        annotation = TypedDict("Record", {key: each[0] for key, each in fields.items()})
        return annotation, st.fixed_dictionaries({key: each[1] for key, each in fields.items()})

    return st.one_of(
        inner.map(lambda each: (list[each[0]], st.lists(each[1], max_size=3))),
        inner.map(lambda each: (dict[str, each[0]], st.dictionaries(KEYS, each[1], max_size=2))),
        st.dictionaries(KEYS, inner, min_size=1, max_size=3).map(record),
    )


_FLOATS = st.floats(allow_nan=False, allow_infinity=False)
# An annotation in which a quoted scalar has one reading, with a strategy for its values.
TYPED_VALUES = st.recursive(
    st.sampled_from(
        [
            (int, st.integers()),
            (float, _FLOATS),
            (bool, st.booleans()),
            (str, st.text()),
            (int | None, st.integers() | st.none()),
            (int | bool, st.integers() | st.booleans()),
            (int | float, st.integers() | _FLOATS.filter(lambda number: abs(number) < 2**53)),
        ]
    ),
    _extend_types,
    max_leaves=5,
)


def _as_json_schema(annotation):
    """Without references, so that it can stand inside another schema."""
    if is_typeddict(annotation):
        fields = {key: _as_json_schema(each) for key, each in annotation.__annotations__.items()}
        return {"type": "object", "properties": fields}
    if get_origin(annotation) is list:
        return {"type": "array", "items": _as_json_schema(get_args(annotation)[0])}
    if get_origin(annotation) is dict:
        return {"type": "object", "additionalProperties": _as_json_schema(get_args(annotation)[1])}
    return TypeAdapter(annotation).json_schema()


TYPED_CASES = TYPED_VALUES.flatmap(lambda typed: st.tuples(st.just(_as_json_schema(typed[0])), typed[1]))
