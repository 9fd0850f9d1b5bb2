"""The options of every entry point: checking them, layering them, and sharing them out over tools."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast

from typing_extensions import TypedDict

from ._base.display import Path, nearest, path_key, read_field_path, show
from ._base.records import Hook
from ._base.wording.warnings import WARNING_CODES
from ._rules.table import RULES, Rule


class Options(TypedDict, total=False):
    """The keyword options that every entry point takes."""

    strict: bool | Collection[str]
    """Convert nothing: True for the whole call, or the names of the parameters (not tools) that are strict."""
    validate: bool
    """False skips constraints such as ranges, enums and patterns, but not types or required keys."""
    rename: bool | Mapping[str, str]
    """Rename keys that differ from a declared one in case and separators, or by `{sent: declared}`."""
    defaults: bool | Mapping[str, Any]
    """Fill absent keys from the target, or from `{key: value}`."""
    fuzzy_enums: bool
    """Match an enum member ignoring case, padding and separators."""
    extra: Literal["allow", "drop", "forbid"]
    """What to do with undeclared keys. Without it, those that would be lost are refused; `allow` passes them on."""
    rules: Mapping[str, bool] | Mapping[Rule, bool] | Mapping[str | Rule, bool]
    """Switch rules on or off: a `Rule`, a built-in one by name, or with `"inferred"` all inferred ones not named."""
    refuse: bool | Collection[str]
    """Also refuse input that would get a warning: any, or those with these codes. False refuses no valid input."""
    fields: Mapping[str, "Options"]
    """Any of the options above for one field and all inside it, by a path as in `rates`: `"rows[].amount"`."""
    name: str | None
    """The tool's name in messages and events, if not the function's or the definition's."""
    on_call: Hook | Sequence[Hook] | None
    """Called with a `CallEvent` for every call, clean and refused ones included."""
    labels: Mapping[str, str] | None
    """Handed on in each event, such as the model's name."""


# These do not affect what is compiled.
REPORTING_OPTIONS = frozenset({"name", "on_call", "labels"})

_TYPES: dict[str, tuple[Any, str]] = {
    "strict": (bool | Collection, "a boolean or the names of parameters"),
    "validate": (bool, "a boolean"),
    "rename": (bool | Mapping, "a boolean or a mapping of names"),
    "defaults": (bool | Mapping, "a boolean or a mapping of values"),
    "fuzzy_enums": (bool, "a boolean"),
    "extra": (str, '"allow", "drop" or "forbid"'),
    "rules": (Mapping, "a mapping of rule names to booleans"),
    "refuse": (bool | Collection, "a boolean or warning codes"),
    "fields": (Mapping, "a mapping of paths to options"),
    "name": (str | None, "a string"),
    "on_call": (object, ""),
    "labels": (Mapping | None, "a mapping of strings"),
}


# Whether a target has a field at this path.
Knows = Callable[[Path], bool]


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
        if not isinstance(rule, Rule) and rule not in (*RULES, "inferred"):
            raise ValueError(unknown_name("rule", rule, [*RULES, "inferred"]))
        if not isinstance(enabled, bool):
            raise TypeError(
                f"The rule {getattr(rule, 'name', rule)} is switched with True or False, not {show(enabled)}"
            )
    for code in refused_codes(options) - WARNING_CODES:
        raise ValueError(unknown_name("warning code", code, sorted(WARNING_CODES)))
    renames = options.get("rename")
    if isinstance(renames, Mapping) and not all(isinstance(name, str) for pair in renames.items() for name in pair):
        raise TypeError(f"The option rename takes {_TYPES['rename'][1]}, not {show(renames)}")
    for _, each in field_options(options):
        if not isinstance(each, Mapping):
            raise TypeError(f"The option fields takes {_TYPES['fields'][1]}, not {show(options['fields'])}")
        for option in REPORTING_OPTIONS.intersection(each):
            raise TypeError(f"The option {option} is for a whole call, and not for one field")
        check_options(each)
    hooks_of(options)


def field_options(options: Mapping[str, Any]) -> list[tuple[Path, Mapping[str, Any]]]:
    """The option `fields`, with its paths read."""
    return [(_path_of(text), each) for text, each in options.get("fields", {}).items()]


def _path_of(text: object) -> Path:
    path = read_field_path(text) if isinstance(text, str) else None
    if path is None:
        raise ValueError(f'The option fields takes paths such as "rows[].amount", not {show(text)}')
    return path


def readings_of_rename(sent: str, name: str) -> list[tuple[Path, str, str]]:
    """What one entry of `rename` may mean: the path of an object, a key sent in it, and the name that this key gets.

    A key may have a dot in it, so `{"where.q": "query"}` is read both as it stands and as a path. The name may be
    written as a path too: `{"where.q": "where.query"}`.
    """
    readings: list[tuple[Path, str, str]] = [((), sent, name)]
    old, new = read_field_path(sent) or (), read_field_path(name) or (name,)
    if len(old) > 1 and new[:-1] in ((), old[:-1]) and isinstance(old[-1], str) and isinstance(new[-1], str):
        readings.append((old[:-1], old[-1], new[-1]))
    return readings


def strictness(options: Mapping[str, Any]) -> bool | frozenset[str]:
    """True if a whole call is strict; else the parameters that are strict, or have a strict field."""
    with_strict_field = (str(path[0]) for path, each in field_options(options) if strictness(each))
    return options.get("strict") is True or strict_names(options).union(with_strict_field)


def refused_codes(options: Mapping[str, Any]) -> frozenset[str]:
    return WARNING_CODES if options.get("refuse") is True else _names_in(options.get("refuse", False))


def strict_names(options: Mapping[str, Any]) -> frozenset[str]:
    return _names_in(options.get("strict", False))


def _names_in(option: bool | Collection[str]) -> frozenset[str]:
    return frozenset(() if isinstance(option, bool) else [option] if isinstance(option, str) else option)


def hooks_of(options: Mapping[str, Any]) -> tuple[Hook, ...]:
    given = options.get("on_call")
    hooks = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(map(callable, hooks)):
        raise TypeError(f"The option on_call takes a callable or a list of them, not {show(given)}")
    return hooks


def merge_options(base: Mapping[str, Any], over: Mapping[str, Any]) -> Options:
    """`over` wins, except that `strict` and `refuse` are never loosened, and hooks, labels, rules and fields add up."""
    merged = {**base, **over}
    for option in ("strict", "refuse"):
        if option in base and option in over:
            merged[option] = _stricter(base[option], over[option])
    for option in ("labels", "rules"):
        if base.get(option) and option in over:
            merged[option] = {**base[option], **(over[option] or {})}
    if (fields := base.get("fields")) and "fields" in over:
        layered = {path: merge_options(fields.get(path, {}), each) for path, each in over["fields"].items()}
        merged["fields"] = {**fields, **layered}
    if first := hooks_of(base):
        merged["on_call"] = (*first, *(hook for hook in hooks_of(over) if hook not in first))
    return cast(Options, merged)


def _stricter(one: bool | Collection[str], other: bool | Collection[str]) -> bool | frozenset[str]:
    if one is False and other is False:
        return False
    return one is True or other is True or _names_in(one) | _names_in(other)


def narrow_options(options: Mapping[str, Any], knows: Knows, place: Path = ()) -> dict[str, Any]:
    """Options that are meant for many tools, without what they say of fields that this one does not have."""
    narrowed = dict(options)
    if names := strict_names(options):
        narrowed["strict"] = frozenset(name for name in names if knows((*place, name)))
    if isinstance(defaults := options.get("defaults"), Mapping):
        narrowed["defaults"] = {key: value for key, value in defaults.items() if knows((*place, key))}
    if isinstance(renames := options.get("rename"), Mapping):
        narrowed["rename"] = {
            sent: name
            for sent, name in renames.items()
            for path, old, new in readings_of_rename(sent, name)
            if knows((*place, *path, new)) and not knows((*place, *path, old))
        }
    if "fields" in options:
        inner = ((text, place + _path_of(text), each) for text, each in options["fields"].items())
        narrowed["fields"] = {text: narrow_options(each, knows, path) for text, path, each in inner if knows(path)}
    return narrowed


def checking_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options for a second check, which refuses what these would refuse, and changes no value.

    It may still take null for "not given", since under a schema that requires every key there is no other way.
    """
    kept = {option: options[option] for option in ("strict", "validate", "refuse", "extra") if option in options}
    harmless = ("omit_null", "whole_float")
    rules = {rule: is_on for rule, is_on in options.get("rules", {}).items() if rule in (*harmless, "inferred")}
    return {
        **kept,
        **({"extra": "forbid"} if kept.get("extra") == "drop" else {}),
        "rules": {**{rule: False for rule in RULES if rule not in harmless}, **rules},
        "fields": {text: checking_options(each) for text, each in options.get("fields", {}).items()},
    }


def check_names(options: Mapping[str, Any], knows: Knows, known: Iterable[str], place: Path = ()) -> None:
    """Raises ValueError for a field that the target lacks, since a misspelt name would leave the real one lax."""
    for name in strict_names(options):
        if not knows((*place, name)):
            raise ValueError(unknown_name("strict parameter", path_key((*place, name), fold=True), known))
    for path, each in field_options(options):
        if not knows(place + path):
            raise ValueError(unknown_name("field", path_key(place + path, fold=True), known))
        check_names(each, knows, known, place + path)


class OptionName(NamedTuple):
    """What an option names: a tool, or a field. A field has a path for each way in which its text can be read."""

    option: str
    text: str
    paths: tuple[Path, ...] = ()

    @property
    def unknown(self) -> str:
        return f"In the option {self.option}: Unknown {'parameter' if self.paths else 'tool'} {show(self.text)}"


def option_names(options: Mapping[str, Any], place: Path = ()) -> Iterator[OptionName]:
    """Each parameter or field that the options name."""

    def named(option: str, *paths: Path) -> OptionName:
        return OptionName(option, path_key(place + paths[-1], fold=True), tuple(place + path for path in paths))

    yield from (named("strict", (name,)) for name in sorted(strict_names(options)))
    if isinstance(defaults := options.get("defaults"), Mapping):
        yield from (named("defaults", (key,)) for key in defaults)
    if isinstance(renames := options.get("rename"), Mapping):
        for sent, name in renames.items():
            yield named("rename", *((*path, new) for path, _, new in readings_of_rename(sent, name)))
    for path, each in field_options(options):
        yield named("fields", path)
        yield from option_names(each, place + path)


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    close = nearest(name, known)
    advice = f"did you mean {show(close[0])}?" if close else f"there are {show(known, 600)}"
    return f"Unknown {what} {show(name)}; {advice}"
