"""Telling, without leaving Rust, that a Python call may go on to its function exactly as it came."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import core_schema

from .._compiled.boundary import Boundary
from .._compiled.pipeline import compile_test

# Tests of the positional and of the keyword arguments, and whether the call may have none of the latter.
Shortcut = tuple[Callable[[Any], bool], Callable[[Any], bool], bool]


def shortcut_for(boundary: Boundary, positional: Sequence[str]) -> Shortcut | None:
    """The pipeline's strict schema, split for calls that pass these parameters by position."""
    blueprint = boundary.pipeline.blueprint
    whole: Any = boundary.pipeline.strict_schema
    float_keys = getattr(blueprint.build, "float_keys", ())
    if boundary.reporter.hooks or whole["type"] != "typed-dict" or (blueprint.build and not float_keys):
        return None
    anything = core_schema.typed_dict_field(core_schema.any_schema(), required=False)
    fields = {**whole["fields"], **dict.fromkeys(blueprint.hidden, anything)}
    for key in float_keys:
        not_an_integer = core_schema.is_instance_schema((float, str, type(None)), cls_repr="float")
        fields[key] = {**fields[key], "schema": core_schema.chain_schema([not_an_integer, fields[key]["schema"]])}
    in_order = core_schema.tuple_schema([fields.pop(name)["schema"] for name in positional])
    keywords_are_ready = compile_test({**whole, "fields": fields})
    return compile_test(in_order), keywords_are_ready, keywords_are_ready({})
