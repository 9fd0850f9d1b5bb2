"""`framework=True`: a signature from which a framework builds a validator that has our rules in front.

A framework validates a call before the function runs, so the wrapper alone would come too late. Each parameter is
therefore published as `Annotated[T, ...]` with a validator of ours:

1. While the framework validates, that validator coerces the one value, or refuses it as a `ValidationError`.
2. The framework builds the real type, as it would without us. A note is kept of the result and of the conversions.
3. The wrapper finds each argument among the notes, so it builds nothing again, and reports the call once.

A call whose arguments have no notes is a direct one, or comes from a framework that validates nothing. It is coerced
like any other. Notes are kept here because no context variable reaches the function in every framework.
"""

import functools
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from .._base.errors import CoercionError
from .._base.records import Verdict
from .._base.values import ABSENT
from .._python.parameters import VARIADIC, read_parameters, resolved_signature
from .._tool.tool import Tool
from .arguments import Arguments
from .published import Note, Published
from .watch import warn_of_framework


class FrameworkArguments(Arguments):
    """The arguments of a function whose parameters are published."""

    def publish(self, wrapper: Any) -> None:
        """Raises SchemaError for an annotation that cannot be resolved yet, as a framework would fail on it too."""
        tool, signature = self.tool(), resolved_signature(wrapper)
        variadic = {each.name for each in read_parameters(wrapper) if each.kind in VARIADIC} - tool.hidden
        # A framework knows what it injects by the annotation, so a hidden parameter is left as it is.
        self._published = {
            name: Published(each, self)
            for name, each in signature.parameters.items()
            if name in tool.aliases or name in variadic
        }
        self._keywords = next((name for name in variadic if name != self._positions.surplus), "")
        self._names = {key: name for name, keys in tool.aliases.items() for key in keys}
        parameters = [
            self._published[name].parameter(is_sole=len(tool.aliases) == 1) if name in self._published else each
            for name, each in signature.parameters.items()
            if name not in self._bound
        ]
        holder = wrapper
        if next(iter(signature.parameters), None) in ("self", "cls"):
            # A framework that wraps the bound method would copy the wrapper's own signature, with `self` in it.
            function = wrapper.__wrapped__
            holder = wrapper.__wrapped__ = functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
        holder.__signature__ = signature.replace(parameters=parameters)
        hints = {each.name: each.annotation for each in parameters} | {"return": signature.return_annotation}
        wrapper.__annotations__ = {name: each for name, each in hints.items() if each is not Parameter.empty}

    def warn(self) -> None:
        if not any(each.is_in_use for each in self._published.values()):
            warn_of_framework(self.tool().name, is_published=True)

    def shortcut_for(self, count: int) -> None:
        return None  # The notes of a clean call must be collected too.

    def accept(self, sent: dict[str, Any], tool: Tool, reports: bool) -> dict[str, Any]:
        notes = {key: self._note_for(key, value) for key, value in sent.items()}
        if any(note and note.built is not ABSENT for note in notes.values()):  # A framework has validated this call.
            unnoted = ((key, self._published.get(self._names.get(key, ""))) for key in sent if not notes[key])
            notes |= {key: each.note_for_default() for key, each in unnoted if each and each.may_be_made(sent[key])}
        verdict = Verdict(sent, [record for note in notes.values() if note for record in note.records])
        try:
            if all(notes.values()) and any(each.is_in_use for each in self._published.values()):
                return self._as_validated(sent, notes, verdict)
            plain = {key: note.plain if note and note.built is not ABSENT else sent[key] for key, note in notes.items()}
            built, own = tool.accept(plain, builds=self._builds, reports=False)
            verdict.raw_records = [*verdict.raw_records, *own.raw_records]
            return built  # type: ignore[no-any-return]
        except CoercionError as error:
            verdict.problems = error.problems
            raise
        finally:
            if reports:
                tool.report(verdict)

    def _note_for(self, key: str, value: Any) -> Note | None:
        name = key if key == self._positions.surplus else self._names.get(key, self._keywords)
        published = self._published.get(name)
        if published is None:
            return None
        if key == self._keywords and value is None and published.is_in_use:
            return Note(None, None, ())  # LangChain takes `**labels` for one optional parameter.
        if key != self._positions.surplus:
            return published.note_for(value)
        notes = list(filter(None, map(published.note_for, value)))
        records = [record for note in notes for record in note.records]
        return Note(value, [note.plain for note in notes], records) if len(notes) == len(value) else None

    def _as_validated(self, sent: dict[str, Any], notes: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
        """The arguments under their names in Python, with the defaults that the framework has not filled."""
        received = {self._names.get(key, key): value for key, value in sent.items()}
        built = {self._names.get(key, key): note.built for key, note in notes.items() if note.built is not ABSENT}
        for name, published in self._published.items():
            if name not in built and published.written.kind not in VARIADIC:
                dropped = () if name in received else published.note_for_default().records
                value, records = published.filled(received.get(name, ABSENT))
                verdict.raw_records = [*verdict.raw_records, *dropped, *records]
                if value is not ABSENT:
                    built[name] = value
        return self.tool().with_defaults(built)
