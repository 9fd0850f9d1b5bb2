"""The immutable records of what happened to a call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from .display import SECRET, Path, SecretKey, path_key, shorten, show
from .values import ABSENT


class Coercion(NamedTuple):
    """One change to the input.

    A filled key has `ABSENT` as its `original`, and a dropped key as its `coerced`. For a rename these are the two
    names, and `path` ends in the declared one. `secret` says that the values must not be shown. In a `CallEvent`
    they are then the text `(secret)`, while `from_type` and `to_type` still name their types.
    """

    path: Path
    rule: str
    original: Any
    coerced: Any
    secret: bool = False

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    @property
    def from_type(self) -> str:
        return _type_name(self.original)

    @property
    def to_type(self) -> str:
        return _type_name(self.coerced)

    def __str__(self) -> str:
        return f"{_place(self.path)}: {self._shown(self.original)} -> {self._shown(self.coerced)} ({self.rule})"

    def __repr__(self) -> str:
        return f"<Coercion {self}>"

    def _shown(self, value: object) -> str:
        return "(absent)" if value is ABSENT else SECRET if self.secret else show(value)


# The same fields as a plain tuple, which is much cheaper to make.
RawCoercion = tuple[Path, str, Any, Any, bool]


class Problem(NamedTuple):
    """One reason for a refusal. `expected`, `received` and `hint` are short text, and never hold a secret."""

    path: Path
    code: str
    expected: str
    received: str
    hint: str

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    def __str__(self) -> str:
        return f"{_place(self.path)}: expected {self.expected}, got {self.received}. {self.hint}".rstrip()


class Verdict:
    """What checking one value came to: the value as plain JSON, what was changed, and any reasons to refuse it."""

    __slots__ = ("built", "cause", "problems", "raw_records", "unbuilt", "value")

    def __init__(
        self,
        value: Any,
        records: Sequence[RawCoercion] = (),
        problems: Sequence[Problem] = (),
        built: Any = ABSENT,
        cause: BaseException | None = None,
        unbuilt: Any = ABSENT,
    ) -> None:
        self.value = value
        # What a function's types are built from. It is the value, unless a model that is the schema has built it first.
        self.unbuilt = value if unbuilt is ABSENT else unbuilt
        self.built = built  # the real types, if the check had to build them
        self.raw_records = records
        self.problems = problems
        self.cause = cause  # what a user's rule raised

    @property
    def records(self) -> list[Coercion]:
        return [tuple.__new__(Coercion, each) for each in self.raw_records]


class CoercionWarning(NamedTuple):
    """Valid input that was kept, but may not be what the model meant. The option `refuse` takes its `code`."""

    path: Path
    code: str
    message: str

    @property
    def key(self) -> str:
        """The path as text, such as `lines[1].qty`."""
        return path_key(self.path)

    def __str__(self) -> str:
        return f"{_place(self.path)}: {self.message}"


@dataclass(frozen=True, slots=True)
class CallEvent:
    """What an `on_call` hook receives for each call.

    It has the `tool`'s name, the `coercions` that were made, and the `labels` of the options. The call was refused if
    it has `problems`. Its `warnings` are about valid values that look like mistakes. An event holds no secret, and no
    key from inside one.
    """

    tool: str | None
    coercions: tuple[Coercion, ...]
    problems: tuple[Problem, ...]
    labels: Mapping[str, str]
    warnings: tuple[CoercionWarning, ...] = ()

    def __post_init__(self) -> None:
        if type(self.labels) is not MappingProxyType:
            object.__setattr__(self, "labels", MappingProxyType(dict(self.labels)))
        # Done here, so that no route to a hook can skip it.
        if self.coercions:
            object.__setattr__(self, "coercions", tuple(map(_without_secret, self.coercions)))
        if self.problems:
            object.__setattr__(self, "problems", tuple(map(_without_secret_keys, self.problems)))
        if self.warnings:
            object.__setattr__(self, "warnings", tuple(map(_without_secret_keys, self.warnings)))

    def __reduce__(self) -> tuple[Any, ...]:
        return CallEvent, (self.tool, self.coercions, self.problems, dict(self.labels), self.warnings)


Hook = Callable[[CallEvent], object]


class _Withheld(str):
    """Stands for a secret value, of which it keeps only the type's name."""

    type_name: str


_Located = TypeVar("_Located", Coercion, Problem, CoercionWarning)


def _without_secret(record: Coercion) -> Coercion:
    if record.secret:
        record = record._replace(original=_withheld(record.original), coerced=_withheld(record.coerced))
    return _without_secret_keys(record)


def _without_secret_keys(entry: _Located) -> _Located:
    if SecretKey not in map(type, entry.path):
        return entry
    return entry._replace(path=tuple(SecretKey(SECRET) if type(step) is SecretKey else step for step in entry.path))


def _withheld(value: object) -> object:
    if value is ABSENT:
        return value
    stand_in = _Withheld(SECRET)
    stand_in.type_name = _type_name(value)
    return stand_in


def _type_name(value: object) -> str:
    if type(value) is _Withheld:
        return value.type_name
    return "absent" if value is ABSENT else type(value).__name__


def _place(path: Path) -> str:
    return shorten(path_key(path), 160) or "(top level)"
