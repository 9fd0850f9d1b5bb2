"""Every rule, by its public name, in the order in which rules are tried."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._base.values import SCALAR_KINDS
from . import containers, scalars
from .target import Target

# A union takes the reading of the lowest rank.
SPELLED, INFERRED, WRAPPED = range(3)


class Rule(NamedTuple):
    """A rule turns a value of a `sources` kind into one for a `targets` kind.

    One without `convert` works on keys or on a whole call, and is applied by the object or union that it concerns.
    The result of an `onward` rule is coerced further. A `tentative` one is undone unless that ends in a valid value.
    """

    name: str
    rank: int
    convert: Callable[[Any, Target], Any] | None = None
    sources: str = ""
    targets: str = ""
    onward: bool = False
    tentative: bool = False
    default: bool = True


_SCALARS = " ".join(sorted(SCALAR_KINDS))

RULES = {
    rule.name: rule
    for rule in (
        Rule("text_to_integer", SPELLED, scalars.text_to_integer, "string", "integer"),
        Rule("text_to_number", SPELLED, scalars.text_to_number, "string", "number"),
        Rule("text_to_boolean", SPELLED, scalars.text_to_boolean, "string", "boolean"),
        Rule("text_to_container", SPELLED, containers.text_to_container, "string", "array object", onward=True),
        Rule("null_word", SPELLED, scalars.null_word, "string", "null"),
        Rule("quoted_value", SPELLED, scalars.quoted_value, "string", _SCALARS, onward=True, tentative=True),
        Rule("whole_float", SPELLED, scalars.whole_float, "number", "integer"),
        Rule("boolean_word", INFERRED, scalars.boolean_word, "string integer", "boolean"),
        Rule("integer_to_text", INFERRED, scalars.integer_to_text, "integer", "string"),
        Rule("omit_null", INFERRED),
        Rule("comma_list", INFERRED, containers.comma_list, "string", "array", onward=True),
        Rule("only_item", INFERRED, scalars.only_item, "array", _SCALARS, onward=True, tentative=True),
        Rule("object_to_list", INFERRED, containers.object_to_list, "object", "array", onward=True),
        Rule(
            "wrap_in_list",
            WRAPPED,
            containers.wrap_in_list,
            "string integer number boolean object",
            "array",
            onward=True,
            tentative=True,
        ),
        Rule("unwrap_envelope", INFERRED),
        Rule("add_wrapper", INFERRED),
        Rule("stringify", INFERRED, scalars.stringify, "number boolean array object", "string", default=False),
        Rule("prefer_json", SPELLED, default=False),
        Rule("fuzzy_enums", INFERRED, scalars.fuzzy_enums, "string", "string", default=False),
        Rule("rename", INFERRED, default=False),
        Rule("defaults", INFERRED, default=False),
    )
}
