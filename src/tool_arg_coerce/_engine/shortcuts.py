"""Telling, without leaving Rust, that a Python call needs no coercing."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import core_schema

from .._base import wording
from .._base.errors import CoercionError
from .._base.limits import DEPTH_LIMIT, TooDeep
from .pipeline import Pipeline, compile_test

Test = Callable[[Any], bool]
Keywords = dict[str, Any]
# Tests of the positional and of the keyword arguments; whether a call without keywords is ready to run; and what
# builds the real types of the keyword arguments, if they have any.
Shortcut = tuple[Test, Test, bool, Callable[[Keywords], Keywords] | None]


def shortcut_for(pipeline: Pipeline, positional: Sequence[str], tool: str | None) -> Shortcut | None:
    """The pipeline's strict schema, split for calls that pass these parameters by position."""
    hidden = pipeline.blueprint.hidden
    build: Any = pipeline.blueprint.build
    whole: Any = pipeline.strict_schema
    if whole["type"] != "typed-dict":
        return None
    anything = core_schema.typed_dict_field(core_schema.any_schema(), required=False)
    fields = {**whole["fields"], **dict.fromkeys(hidden, anything)}
    if build and build.float_keys:  # A call that has floats for these already needs nothing built.
        not_an_integer = core_schema.is_instance_schema((float, str, type(None)), cls_repr="float")
        for key in build.float_keys:
            fields[key] = {**fields[key], "schema": core_schema.chain_schema([not_an_integer, fields[key]["schema"]])}
        build = None
    elif build and not build.can_do_without({*positional, *hidden}):
        return None

    def build_keywords(keywords: Keywords) -> Any:
        try:
            return build(keywords, ())
        except CoercionError as error:
            raise CoercionError(error.problems, tool) from error.__cause__
        except (TooDeep, RecursionError):
            raise CoercionError([wording.too_large((), DEPTH_LIMIT)], tool) from None

    in_order = core_schema.tuple_schema([fields.pop(name)["schema"] for name in positional])
    keywords_are_clean = compile_test({**whole, "fields": fields})
    return compile_test(in_order), keywords_are_clean, not build and keywords_are_clean({}), build and build_keywords
