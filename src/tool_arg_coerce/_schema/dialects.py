"""Older drafts and providers' dialects, rewritten as the keywords of 2020-12.

- Draft 4 and OpenAPI 3.0: `nullable`, a boolean `exclusiveMinimum`, `id`, `definitions`, `dependencies`, a list for
  `items`. Unlike in other validators, `nullable` allows null and 4.0 is an integer under every draft.
- Gemini: upper-case types, `any_of`, `min_items` and the like, `ref` and `defs`, quoted counts and enum members.
- Ollama: `"type": "integer, string"`.
- Hand-written: the names in `_TYPE_NAMES`, and `"required": true` on a property.
"""

import re
from typing import Any

from .._base.display import show
from .._base.values import ABSENT, KIND_ORDER
from .._rules.literal import read_json

# A draft is its number or its year. A schema that declares none may use any dialect's keywords.
Draft = int | None

_DRAFT = re.compile(r"json-schema\.org/draft(?:-0(\d)|/(\d{4}))")
_INTRODUCED = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains", "$recursiveRef"), 2019),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties"), 2019),
    **dict.fromkeys(("prefixItems", "$dynamicRef"), 2020),
}
_GEMINI_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_GEMINI_KEYWORDS = {
    re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), keyword): keyword
    for keyword in (*_GEMINI_COUNTS, "anyOf", "additionalProperties")
}
_TYPE_NAMES: dict[str, tuple[str, ...] | None] = {
    **{kind: (kind,) for kind in KIND_ORDER},
    **dict.fromkeys(("number", "float", "double"), ("number", "integer")),
    **dict.fromkeys(("int", "long"), ("integer",)),
    **dict.fromkeys(("list", "tuple"), ("array",)),
    **dict.fromkeys(("none", "nonetype"), ("null",)),
    **dict.fromkeys(("any", "type_unspecified"), None),
    "str": ("string",),
    "bool": ("boolean",),
    "dict": ("object",),
}


def declared_draft(schema: dict[str, Any], inherited: Draft) -> Draft:
    declared = schema.get("$schema")
    match = _DRAFT.search(declared) if isinstance(declared, str) else None
    return int(match[1] or match[2]) if match else inherited


def ignores_ref_siblings(schema: dict[str, Any], draft: Draft) -> bool:
    return draft is not None and draft <= 7 and "$ref" in schema


def read_kinds(declared: Any) -> frozenset[str] | None:
    """The kinds that a `type` allows, or None for all. Raises ValueError for a name that is no type."""
    names = re.split("[,|]", declared) if isinstance(declared, str) else declared
    if not isinstance(names, list):
        raise ValueError("must be a type name or an array of them")
    kinds: set[str] = set()
    for name in names:
        # An unquoted `null` in YAML arrives as None.
        folded = "null" if name is None else name.strip().lower() if isinstance(name, str) else ""
        if folded not in _TYPE_NAMES:
            raise ValueError(f"{show(name)} is not a type; use {', '.join(KIND_ORDER)}")
        allowed = _TYPE_NAMES[folded]
        if allowed is None:
            return None
        kinds.update(allowed)
    return frozenset(kinds)


def is_type_name(text: object) -> bool:
    return isinstance(text, str) and all(name.strip().lower() in _TYPE_NAMES for name in re.split("[,|]", text))


def modernise(schema: dict[str, Any], draft: Draft) -> dict[str, Any]:
    """One schema object in the keywords of 2020-12. Its subschemas are left as they are."""
    # SDKs write an unset keyword as null.
    keywords = {key: value for key, value in schema.items() if value is not None or key in ("const", "default")}
    if draft is None:
        _from_gemini(keywords)
    elif ignores_ref_siblings(schema, draft):
        return {key: keywords[key] for key in ("$ref", "default", "nullable", "writeOnly", "format") if key in keywords}
    else:
        keywords = {key: value for key, value in keywords.items() if _INTRODUCED.get(key, 0) <= draft}
    for keyword in ("minimum", "maximum"):
        exclusive = "exclusive" + keyword.title()
        if isinstance(keywords.get(exclusive), bool) and keywords.pop(exclusive) and keyword in keywords:
            keywords[exclusive] = keywords.pop(keyword)
    if isinstance(keywords.get("items"), list):
        keywords["prefixItems"] = keywords.pop("items")
        if "additionalItems" in keywords:
            keywords["items"] = keywords["additionalItems"]
    if draft is not None and draft > 7:
        keywords.pop("dependencies", None)
    if keywords.get("properties") == []:  # PHP's empty object
        keywords["properties"] = {}
    _lift_required_flags(keywords)
    return keywords


def _from_gemini(keywords: dict[str, Any]) -> None:
    for spelling in _GEMINI_KEYWORDS.keys() & keywords.keys():
        keywords.setdefault(_GEMINI_KEYWORDS[spelling], keywords.pop(spelling))
    if isinstance(keywords.get("ref"), str) and keywords["ref"].startswith("#"):
        keywords.setdefault("$ref", keywords["ref"])
    # Gemini's wire format quotes 64-bit counts, and the members of every enum.
    for keyword in _GEMINI_COUNTS:
        if isinstance(keywords.get(keyword), str):
            keywords[keyword] = _unquoted(keywords[keyword])
    declared = keywords.get("type")
    quotes_members = declared in ("INTEGER", "NUMBER", "BOOLEAN") or (
        declared in ("integer", "number") and keywords.get("format") == "enum"
    )
    if quotes_members and isinstance(keywords.get("enum"), list):
        keywords["enum"] = [_unquoted(member) for member in keywords["enum"]]


def _unquoted(value: Any) -> Any:
    read = read_json(value) if isinstance(value, str) and len(value) < 100 else ABSENT
    return value if read is ABSENT else read


def _lift_required_flags(keywords: dict[str, Any]) -> None:
    """Hand-written tools say `required: true` on the property itself, as draft 3 did."""
    if isinstance(keywords.get("required"), bool):
        del keywords["required"]
    properties = keywords.get("properties")
    if isinstance(properties, dict) and isinstance(keywords.get("required", []), list):
        flagged = [key for key, each in properties.items() if isinstance(each, dict) and each.get("required") is True]
        if flagged:
            keywords["required"] = [*keywords.get("required", []), *flagged]
