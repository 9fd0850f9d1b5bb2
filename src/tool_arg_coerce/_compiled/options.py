"""The options of every entry point, checked and settled."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast

from typing_extensions import TypedDict

from .._base.display import nearest, show
from .._base.records import Hook
from .._base.values import plain_copy
from .._rules.table import RULES


class Options(TypedDict, total=False):
    """The keyword options that every entry point takes."""

    strict: bool | Collection[str]
    """Convert nothing: in any parameter, or in the named ones."""
    validate: bool
    """Off skips constraints such as ranges, enums and patterns, but not types or required keys."""
    rename: bool | Mapping[str, str]
    """Rename keys that differ from a declared one in case and separators, or by `{sent: declared}`."""
    defaults: bool | Mapping[str, Any]
    """Fill absent keys from the target, or from `{key: value}`."""
    fuzzy_enums: bool
    """Match an enum member ignoring case, padding and separators."""
    extra: Literal["allow", "drop", "forbid"]
    """What to do with undeclared keys. `allow` leaves it to the schema."""
    rules: Mapping[str, bool]
    """Switch rules on or off by name."""
    name: str | None
    """The tool's name in messages and events, if not the function's or the definition's."""
    on_call: Hook | Sequence[Hook] | None
    """Called with a `CallEvent` for every call, clean and refused ones included."""
    labels: Mapping[str, str] | None
    """Handed on in each event, such as the model's name."""


# These do not affect what is compiled.
REPORTING_OPTIONS = frozenset({"name", "on_call", "labels"})
# Set on a `@coerced` function, and copied by `functools.wraps` to any wrapper around it.
OPTIONS_ATTRIBUTE = "__tool_arg_coerce_options__"

_TYPES: dict[str, tuple[Any, str]] = {
    "strict": (bool | Collection, "a boolean or the names of parameters"),
    "validate": (bool, "a boolean"),
    "rename": (bool | Mapping, "a boolean or a mapping of names"),
    "defaults": (bool | Mapping, "a boolean or a mapping of values"),
    "fuzzy_enums": (bool, "a boolean"),
    "extra": (str, '"allow", "drop" or "forbid"'),
    "rules": (Mapping, "a mapping of rule names to booleans"),
    "name": (str | None, "a string"),
    "on_call": (object, ""),
    "labels": (Mapping | None, "a mapping of strings"),
}


class Settings(NamedTuple):
    """What the options say about coercion itself."""

    strict: bool
    strict_names: frozenset[str]
    validate: bool
    rules: frozenset[str]
    renames: Mapping[str, str] | None  # with the rule `rename` on, None means to match by spelling
    defaults: Mapping[str, Any] | None  # with the rule `defaults` on, None means the target's own
    extra: str

    @property
    def touches_valid_input(self) -> bool:
        return self.extra != "allow" or not self.rules.isdisjoint(("rename", "defaults", "prefer_json"))


def check_options(options: Mapping[str, Any]) -> None:
    """Raises TypeError or ValueError for a misspelt option or rule, or a value that an option cannot take."""
    for option, value in options.items():
        if option not in _TYPES:
            raise TypeError(unknown_name("option", option, _TYPES))
        allowed, description = _TYPES[option]
        if not isinstance(value, allowed):
            raise TypeError(f"The option {option} takes {description}, not {show(value)}")
    if options.get("extra", "allow") not in ("allow", "drop", "forbid"):
        raise ValueError(f"The option extra takes {_TYPES['extra'][1]}, not {show(options['extra'])}")
    for rule, enabled in options.get("rules", {}).items():
        if rule not in RULES:
            raise ValueError(unknown_name("rule", rule, RULES))
        if not isinstance(enabled, bool):
            raise TypeError(f"The rule {rule} is switched with True or False, not {show(enabled)}")
    renames = options.get("rename")
    if isinstance(renames, Mapping) and not all(isinstance(name, str) for pair in renames.items() for name in pair):
        raise TypeError(f"The option rename takes {_TYPES['rename'][1]}, not {show(renames)}")
    hooks_of(options)


def settle(options: Mapping[str, Any]) -> Settings:
    check_options(options)
    rename, defaults = options.get("rename", False), options.get("defaults", False)
    switches = {name: rule.default for name, rule in RULES.items()}
    switches.update(rename=bool(rename), defaults=bool(defaults), fuzzy_enums=options.get("fuzzy_enums", False))
    switches.update(options.get("rules", {}))
    return Settings(
        options.get("strict") is True,
        strict_names(options),
        options.get("validate", True),
        frozenset(name for name, enabled in switches.items() if enabled),
        dict(rename) if isinstance(rename, Mapping) else None,
        plain_copy(defaults) if isinstance(defaults, Mapping) else None,
        options.get("extra", "allow"),
    )


def strict_names(options: Mapping[str, Any]) -> frozenset[str]:
    strict = options.get("strict", False)
    return frozenset(() if isinstance(strict, bool) else [strict] if isinstance(strict, str) else strict)


def hooks_of(options: Mapping[str, Any]) -> tuple[Hook, ...]:
    given = options.get("on_call")
    hooks = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(map(callable, hooks)):
        raise TypeError(f"The option on_call takes a callable or a list of them, not {show(given)}")
    return hooks


def options_of(function: object) -> Options | None:
    """The options of a `@coerced` function, or of an object or class that is called through one; else None."""
    while not hasattr(function, OPTIONS_ATTRIBUTE) and type(function).__module__ == "functools":
        function = getattr(function, "func", None)
    method = "__init__" if isinstance(function, type) else "__call__"
    for candidate in (function, getattr(function, method, None)):
        if isinstance(found := getattr(candidate, OPTIONS_ATTRIBUTE, None), dict):
            return cast(Options, found)
    return None


def merge_options(base: Mapping[str, Any], over: Mapping[str, Any]) -> Options:
    """`over` wins, except that strictness is never loosened, and that hooks, labels and rules add up."""
    merged = {**base, **over}
    if "strict" in base and "strict" in over:
        everything = base["strict"] is True or over["strict"] is True
        merged["strict"] = everything or strict_names(base) | strict_names(over)
    for option in ("labels", "rules"):
        if base.get(option) and option in over:
            merged[option] = {**base[option], **(over[option] or {})}
    if first := hooks_of(base):
        merged["on_call"] = (*first, *(hook for hook in hooks_of(over) if hook not in first))
    return cast(Options, merged)


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    close = nearest(name, known)
    advice = f"did you mean {show(close[0])}?" if close else f"there are {show(known, 600)}"
    return f"Unknown {what} {show(name)}; {advice}"
