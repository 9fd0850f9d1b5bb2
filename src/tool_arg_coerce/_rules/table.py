"""The table of rules, in the order in which they are tried, and `Rule`, with which users add to it."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from .._base.display import shorten, show
from .._base.values import ABSENT, KIND_OF_TYPE, NUMBER_KINDS, SCALAR_KINDS, kind_of, plain_copy
from . import Target, commas, containers, envelopes, scalars

# How sure a rule is, surest first. Where the branches of a union read a value differently, the surest reading wins.
EXPLICIT, CUSTOM, INFERRED, WRAPPED = range(4)


class Row(NamedTuple):
    """One rule. If it has no `convert`, it works on keys or on a whole call, and an object or a union applies it."""

    name: str
    rank: int
    convert: Callable[[Any, Target], Any] | None = None
    sources: str = ""  # the kinds that it reads, with spaces between them
    targets: str = ""  # the kinds for which it is tried
    onward: bool = False  # its result is coerced further
    tentative: bool = False  # it is undone unless the final result is valid
    default: bool = True  # it is on unless switched off


_SCALARS = " ".join(sorted(SCALAR_KINDS))

RULES = {
    rule.name: rule
    for rule in (
        Row("text_to_integer", EXPLICIT, scalars.text_to_integer, "string", "integer"),
        Row("text_to_number", EXPLICIT, scalars.text_to_number, "string", "number"),
        Row("text_to_boolean", EXPLICIT, scalars.text_to_boolean, "string", "boolean"),
        Row("text_to_container", EXPLICIT, containers.text_to_container, "string", "array object", onward=True),
        Row("null_word", EXPLICIT, scalars.null_word, "string", "null"),
        Row("quoted_value", EXPLICIT, scalars.quoted_value, "string", _SCALARS, onward=True, tentative=True),
        Row("whole_float", EXPLICIT, scalars.whole_float, "number", "integer"),
        Row("boolean_word", INFERRED, scalars.boolean_word, "string integer", "boolean"),
        Row("integer_to_text", INFERRED, scalars.integer_to_text, "integer", "string"),
        Row("omit_null", INFERRED),
        Row("comma_list", INFERRED, commas.comma_list, "string", "array", onward=True),
        Row("only_item", INFERRED, scalars.only_item, "array", _SCALARS + " object", onward=True, tentative=True),
        Row("object_to_list", INFERRED, containers.object_to_list, "object", "array", onward=True),
        Row(
            "wrap_in_list",
            WRAPPED,
            containers.wrap_in_list,
            "string integer number boolean object",
            "array",
            onward=True,
            tentative=True,
        ),
        # This row unwraps a scalar. Objects unwrap their own envelopes, and record that under the same name.
        Row("unwrap_envelope", INFERRED, envelopes.unwrap_item, "object", _SCALARS, onward=True, tentative=True),
        Row("add_wrapper", INFERRED),
        Row("nest_keys", INFERRED),
        Row("tool_name", INFERRED),  # applied where a tool is looked up
        # Unless it is switched on by name, this one is only for a string that holds JSON.
        Row("stringify", INFERRED, scalars.stringify, "number boolean array object", "string"),
        Row("omit_blank", INFERRED, default=False),
        Row("prefer_json", EXPLICIT, default=False),
        Row("fuzzy_enums", INFERRED, scalars.fuzzy_enums, "string", "string", default=False),
        Row("rename", INFERRED, default=False),
        Row("defaults", INFERRED, default=False),
    )
}


@dataclass(frozen=True)
class Rule:
    """A conversion of your own. Switch it on with `rules={rule: True}`, for a whole call or for one field.

    Your rules are tried in the order given, after the explicit rules and before the inferred ones. A union ranks its
    branches' results in the same way. A rule is tried only on a value that the schema rejects, never on a call's
    arguments as a whole, and never in strict mode. It may be shared between threads, and pickles if its function does.

    Args:
        name: What records, statistics and logs call it. It must not be the name of a built-in rule.
        function: Takes the value, and returns the new one or `ABSENT` if the rule does not apply. The result is coerced
            further and checked like any other value. If it raises, the call is refused with that error as its cause.
            The model hears the text of a `ValueError` or a `ToolError`, and only the class of any other error.
            It may be called more than once for one value.
        reads: The values that it is given: `str`, `int`, `float` (any number), `bool`, `list`, `dict` or `None`, or a
            union of these.
        gives: What it returns, in the same terms. It is tried where the schema wants that.

    Raises:
        TypeError: `function` cannot be called, or `reads` or `gives` is not one of JSON's types.
        ValueError: The name is empty or taken.

    >>> from tool_arg_coerce import ABSENT, Rule, coerce_args
    >>> pixels = Rule("pixels", lambda text: int(text[:-2]) if text.endswith("px") else ABSENT, reads=str, gives=int)
    >>> coerce_args({"width": "20px"}, {"width": int}, rules={pixels: True}).coercions
    [<Coercion width: "20px" -> 20 (pixels)>]
    """

    name: str
    function: Callable[[Any], Any]
    _: KW_ONLY
    reads: Any
    gives: Any

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.function):
            raise TypeError("A Rule takes a name, and a function of one value")
        if not (self.name and self.name.isprintable()) or self.name in (*RULES, "inferred", "extra"):
            raise ValueError(f"A Rule needs a printable name that no built-in rule has, not {show(self.name)}")
        _row_of(self)

    def __hash__(self) -> int:  # The function may be an object that has no hash.
        return hash(self.name)


def table_with(custom: Iterable[Rule]) -> list[Row]:
    """The built-in rules, with the user's between the explicit and the inferred ones."""
    explicit = [row for row in RULES.values() if row.rank == EXPLICIT]
    return [*explicit, *map(_row_of, custom), *(row for row in RULES.values() if row.rank != EXPLICIT)]


def rank_of(name: str) -> int:
    return RULES[name].rank if name in RULES else CUSTOM


def _row_of(rule: Rule) -> Row:
    given = _kinds_of(rule.gives)
    if given & NUMBER_KINDS:  # 20 is a number, and 20.0 an integer.
        given |= NUMBER_KINDS

    def convert(value: Any, target: Target) -> Any:
        result = rule.function(plain_copy(value))  # The input is never changed, whatever the function does.
        if result is not ABSENT and kind_of(result) not in given:
            raise TypeError(f"The rule {rule.name} returned a {type(result).__name__}, which is not what it gives")
        return result

    return Row(rule.name, CUSTOM, convert, " ".join(_kinds_of(rule.reads)), " ".join(given), onward=True)


def _kinds_of(python_type: Any) -> set[str]:
    """The JSON kinds of a type such as `str`, `list[str]` or `int | None`."""
    origin = type(None) if python_type is None else get_origin(python_type) or python_type
    if origin is float:
        return set(NUMBER_KINDS)
    if isinstance(origin, type) and origin in KIND_OF_TYPE:
        return {KIND_OF_TYPE[origin]}
    if origin not in (Union, UnionType):
        raise TypeError(
            f"A Rule reads and gives str, int, float, bool, list, dict or None, not {shorten(repr(origin))}"
        )
    return set().union(*map(_kinds_of, get_args(python_type)))
