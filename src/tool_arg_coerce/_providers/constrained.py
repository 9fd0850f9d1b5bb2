"""Constrained decoding, which providers call strict mode: the schema that it takes, and the nulls that it causes."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from .._base.display import Path, path_key
from .._base.errors import SchemaError
from .._base.records import Problem, RawCoercion, Verdict
from .._base.values import ABSENT, CONTAINER_KINDS, kind_of
from .._base.wording import dispatch as words
from .schemas import (
    any_of,
    as_one_object,
    inlined,
    is_python_pattern,
    merged,
    noted,
    rewritten,
    with_items,
    with_object_root,
)
from .wire import Json, as_list, without

_STRUCTURE = ("type", "description", "enum", "const", "anyOf", "items", "properties", "required", "$ref")
_ABOUT_THE_WHOLE = ("description", "default", "examples", "deprecated", "$defs")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")


class Grammar(NamedTuple):
    """What one provider's constrained decoding can express."""

    keywords: Collection[str]  # beside those that give a value its structure
    formats: Collection[str]
    has_optional_keys: bool  # if not, every key is required, and null stands for one that is not given
    has_recursion: bool


class Constrained:
    """One tool's `schema` in a grammar. Raises SchemaError for a part that the grammar cannot express."""

    def __init__(self, schema: Json, grammar: Grammar) -> None:
        self._grammar = grammar
        whole = inlined(with_object_root(schema))
        self._definitions = whole.pop("$defs", {})
        if self._definitions and not grammar.has_recursion:
            raise SchemaError("its schema is recursive")
        # `_root` still says which keys are optional, which `schema` may not. That tells what each null means.
        self._root = rewritten(whole, self._with_plain_union)
        self._definitions = {name: rewritten(each, self._with_plain_union) for name, each in self._definitions.items()}
        self.schema = self._closed(self._root, ())
        if self._definitions:
            self.schema["$defs"] = {name: self._closed(each, (name,)) for name, each in self._definitions.items()}

    def without_placeholders(self, arguments: Json) -> Verdict:
        """The arguments without the nulls that stand for "not given"."""
        records: list[RawCoercion] = []
        problems: list[Problem] = []

        def visit(value: Any, schemas: list[Any], path: Path) -> Any:
            if isinstance(value, list):
                items = [form["items"] for form in self._forms(schemas) if "items" in form]
                return [visit(item, items, (*path, index)) for index, item in enumerate(value)]
            forms = (
                [form for form in self._forms(schemas) if self._fits(value, form)] if isinstance(value, dict) else []
            )
            if not forms:
                return value
            kept = {}
            for key, item in value.items():
                if item is None and all(self._is_placeholder(form, key) for form in forms):
                    records.append(((*path, key), "omit_null", None, ABSENT, False))
                else:
                    kept[key] = visit(item, [form["properties"].get(key) for form in forms], (*path, key))
            # With no defaults to fill it, `{"where": {"owner": null}}` would become a filter that matches everything.
            if path and value and not kept and not any("default" in forms[0]["properties"][key] for key in value):
                problems.append(words.only_nulls(path))
            return kept

        return Verdict(visit(arguments, [self._root], ()), records, problems)

    def _with_plain_union(self, schema: Json) -> Json:
        """One schema object as either a single form, or an `anyOf` with nothing beside it that limits a value."""
        schema = with_items(without(schema, "title", "discriminator", "$comment"))
        if "anyOf" in schema or "oneOf" in schema:
            if "properties" in schema:
                return as_one_object(schema, self._definitions)
            keyword = "anyOf" if "anyOf" in schema else "oneOf"
            shared = without(schema, keyword, *_ABOUT_THE_WHOLE)
            branches = [merged(shared, branch) for branch in schema[keyword] if branch is not False]
        elif allowed := [schema["const"]] if "const" in schema else schema.get("enum"):
            # Both providers want the members of an enum to be of its one declared type.
            kinds = dict.fromkeys(map(kind_of, allowed))
            if len(kinds) == 1:
                return {**schema, "type": kind_of(allowed[0])}
            branches = [{"enum": [each for each in allowed if kind_of(each) == kind]} for kind in kinds]
        else:
            implied = "object" if "properties" in schema else "array" if "items" in schema else None
            return {"type": implied, **schema} if implied else schema
        return {"anyOf": branches, **{key: schema[key] for key in _ABOUT_THE_WHOLE if key in schema}}

    def _closed(self, schema: Any, path: Path) -> Json:
        """One part of the schema in the grammar. Keywords that the grammar lacks go into its description."""
        if not isinstance(schema, dict) or not any(map(schema.get, ("type", "anyOf", "$ref"))):
            raise SchemaError(f"{_place(path)} has no type")
        kinds, schema = as_list(schema.get("type")), dict(schema)
        if not CONTAINER_KINDS.isdisjoint(kinds) and ("enum" in schema or "const" in schema):
            raise SchemaError(f"{_place(path)} is one of several fixed arrays or objects")
        if "anyOf" in schema:
            schema["anyOf"] = [self._closed(branch, path) for branch in schema["anyOf"]]
        if "items" in schema:
            schema["items"] = self._closed(schema["items"], (*path, 0))
        if "object" in kinds:
            schema = self._with_closed_keys(schema, path)
        unsupported = [key for key, value in schema.items() if not self._is_supported(key, value)]
        schema = noted(schema, unsupported)
        if "$ref" in schema and len(schema) > 1:  # nothing may stand beside a reference
            return {"anyOf": [{"$ref": schema["$ref"]}], "description": schema.get("description", "")}
        return {**schema, "additionalProperties": False} if "object" in kinds else schema

    def _with_closed_keys(self, schema: Json, path: Path) -> Json:
        declared = {key: child for key, child in schema.get("properties", {}).items() if child is not False}
        required, others = schema.get("required", []), schema.get("additionalProperties", True if path else None)
        takes_only_others = not declared and others not in (False, None)
        if (
            takes_only_others
            or (others and others is not True)
            or "patternProperties" in schema
            or {*required} - {*declared}
        ):
            raise SchemaError(f"{_place(path)} takes keys that it does not list")
        properties = {}
        for key, child in declared.items():
            # A default of null says no more than that the key is optional.
            child = without(child, "default") if isinstance(child, dict) and child.get("default") is None else child
            closed = properties[key] = self._closed(child, (*path, key))
            if not (self._grammar.has_optional_keys or key in required or self._takes_null(child)):
                branches = closed.get("anyOf", [without(closed, "description")])
                description = {"description": closed["description"]} if "description" in closed else {}
                properties[key] = {**any_of([*branches, {"type": "null"}]), **description}
        required = required if self._grammar.has_optional_keys else list(properties)
        return {**without(schema, "additionalProperties"), "properties": properties, "required": required}

    def _is_supported(self, keyword: str, value: Any) -> bool:
        if keyword == "format":
            return value in self._grammar.formats
        if keyword == "pattern" and (_LOOKAROUND.search(value) or not is_python_pattern(value)):
            return False
        return keyword in _STRUCTURE or keyword in self._grammar.keywords or (keyword == "minItems" and value <= 1)

    def _forms(self, schemas: list[Any]) -> Iterator[Json]:
        """Each single form that these schemas allow, once."""
        pending, seen = list(schemas), set()
        while pending:
            schema = pending.pop()
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                if "$ref" in schema:
                    pending.append(self._definitions[schema["$ref"].rpartition("/")[2]])
                elif "anyOf" in schema:
                    pending += schema["anyOf"]
                else:
                    yield schema

    def _fits(self, value: Json, form: Json) -> bool:
        """Whether an object may be of this form, going by its keys and its tags."""
        properties = form.get("properties")
        if properties is None or not properties.keys() >= value.keys() >= set(form.get("required", ())):
            return False
        children = ((item, properties[key] or {}) for key, item in value.items() if item is not None)
        return all(
            item in ([child["const"]] if "const" in child else child.get("enum", [item])) for item, child in children
        )

    def _is_placeholder(self, form: Json, key: str) -> bool:
        """Whether null means "not given". It does not for a required key, or a nullable one with another default."""
        child = form["properties"][key] or {}
        return key not in form.get("required", ()) and (child.get("default") is None or not self._takes_null(child))

    def _takes_null(self, schema: Any) -> bool:
        return any("null" in as_list(form.get("type")) for form in self._forms([schema]))


def _place(path: Path) -> str:
    return f"the parameter {path_key(path, fold=True)}" if path else "it"
