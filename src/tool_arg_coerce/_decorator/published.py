"""One parameter under `framework=True`: the validator that a framework runs on it, and the notes that this keeps."""

import inspect
import itertools
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from inspect import Parameter
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
)
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, PydanticUseDefault, core_schema
from typing_extensions import is_typeddict

from .._base.lazy import lazy
from .._base.records import RawCoercion
from .._base.values import ABSENT, are_same
from .._python.annotations import metadata_of
from .._python.callables import mark
from .._python.parameters import VARIADIC
from .._tool.runnable import CURRENT_CALL
from .._tool.tool import Tool
from .annotation import check_for_host, handed_on, validation_error
from .arguments import Arguments

# A note stays behind if its call is refused or denied. This many allow for the calls that may be under way at once.
_MAX_NOTES = 1024


class Note(NamedTuple):
    built: Any  # ABSENT if the value stood for "not given"
    plain: Any  # the coerced JSON value that `built` was made from
    records: Sequence[RawCoercion]


class Published:
    """One parameter, and the validator that a framework runs on it."""

    def __init__(self, parameter: Parameter, owner: Arguments) -> None:
        self.__name__ = "coerced"
        self.written, self._owner = parameter, owner
        self._notes: dict[int, Note] = {}
        self._numbers = itertools.count()
        self._tools: dict[frozenset[str], Tool] = {}
        self.is_in_use = False  # whether a framework has built a validator that includes this one

    def parameter(self, is_sole: bool) -> Parameter:
        shown, annotation = self._with_default_of_options(), self.written.annotation
        if annotation is Parameter.empty:  # Frameworks advertise such a parameter differently from an `Any`.
            return shown
        if is_sole and _has_fields(annotation):
            return shown.replace(annotation=self._stand_in(annotation))
        # Pydantic would apply a field's discriminator last, to our validator in place of the union.
        tags = (each.discriminator for each in metadata_of(annotation) if isinstance(each, FieldInfo))
        for tag in filter(None, tags):
            annotation = Annotated[
                annotation, Discriminator(tag) if isinstance(tag, str) else tag, Field(discriminator=None)
            ]
        return shown.replace(annotation=Annotated[annotation, _Annotation(self)])  # type: ignore[arg-type]

    def around(self, schema: CoreSchema) -> CoreSchema:
        self.is_in_use = True
        return core_schema.with_info_wrap_validator_function(self, schema)

    def __call__(self, value: Any, handler: Callable[[Any], Any], info: core_schema.ValidationInfo) -> Any:
        call = CURRENT_CALL.get()
        if call is not None and call.is_built and call.awaits(self._owner.marker):
            return handler(value)  # An adapter has checked the call already.
        key, name = self._key, self.written.name
        tool = self._tool(self._unsafe_rules(value, info))
        verdict = check_for_host(tool, {key: value}, info)
        if verdict.problems:
            self._owner.tool().report(verdict)
            raise validation_error(verdict.problems, depth=1) from verdict.cause
        plain = built = verdict.value.get(key, ABSENT)
        if plain is not ABSENT:
            # If the check had to try the user's validators, it has built the value, and they must not run again.
            is_built = verdict.built is not ABSENT
            built = verdict.built[name] if is_built else handed_on(plain, handler, lambda: tool.build(verdict)[name])
        number = next(self._numbers)
        self._notes[number] = Note(built, plain, verdict.raw_records)
        self._notes.pop(number - _MAX_NOTES, None)
        if plain is ABSENT:
            raise PydanticUseDefault
        return built

    def _unsafe_rules(self, value: Any, info: core_schema.ValidationInfo) -> frozenset[str]:
        """The rules that must not touch a value, because the framework may have made it out of a string.

        Before they validate, the MCP SDK reads JSON out of a string, and Agno makes null of "none" and "null". To drop
        that null, or to take the only item of that list, could turn the model's answer into something else.
        """
        if value is not None and type(value) is not list:
            return frozenset()
        title = (info.config or {}).get("title", "")  # The MCP SDK's is "<name>Arguments"; Agno's ends in the name.
        reads_json = title.endswith("Arguments") and "mcp.server" in sys.modules and self.written.annotation is not str
        if value is not None:
            return frozenset({"only_item"} if reads_json and self._takes("[1]") else ())
        is_agno = title.endswith(self._owner.marker.wrapper.__name__) and "agno" in sys.modules
        keeps_null_word = self._key in self._tool().check({self._key: "null"}).value
        is_unsure = ((reads_json or is_agno) and keeps_null_word) or (is_agno and self._takes("none"))
        return frozenset({"omit_null"} if is_unsure else ())

    def _takes(self, text: str) -> bool:
        return self._tool().is_clean({self._key: text})

    def note_for(self, received: Any) -> Note | None:
        """What is known of a value that the wrapper received. None if the framework's validation did not give it."""
        if self.written.annotation is Parameter.empty:
            verdict = self._tool().check({self._key: received})
            return None if verdict.problems or verdict.raw_records else Note(received, received, ())
        if note := self._take(lambda each: each.built is received):
            return note
        if note := self._take(lambda each: self._is_copy(received, each.built)):
            return note
        # A framework passes a default without validating it.
        if self.is_in_use and (are_same(received, self._default) or self._is_copy(received, self._default)):
            return self.note_for_default()
        return None

    def note_for_default(self) -> Note:
        return self._take(lambda each: each.built is ABSENT) or Note(ABSENT, ABSENT, ())

    def may_be_made(self, received: Any) -> bool:
        """Whether a value may come from the parameter's `default_factory`, which need not give the same one twice."""
        fields = (self.written.default, *metadata_of(self.written.annotation))
        has_factory = any(isinstance(each, FieldInfo) and each.default_factory for each in fields)
        return has_factory and self._tool().is_clean({self._key: received})

    def filled(self, received: Any) -> tuple[Any, Sequence[RawCoercion]]:
        """The value of a parameter that was not sent. `received` is what the framework passed for it, or ABSENT."""
        if self._default_of_options:
            built, verdict = self._filling_tool.accept({})
            return built[self.written.name], verdict.raw_records
        is_dump = type(received) is not type(self._default) and self._is_copy(received, self._default)
        return (self._default if is_dump else received), ()

    def _is_copy(self, received: Any, built: Any) -> bool:
        """Some frameworks pass a copy of what they have validated, and CrewAI passes its dump.

        No framework copies a number or a string. One that is equal but not identical is thus from a direct call, and
        has yet to be validated.
        """
        if built is ABSENT:
            return False
        with suppress(Exception):  # from a user's `__eq__` or serializer
            if are_same(received, built):
                return not isinstance(built, str | int | float)
            return are_same(received, self._serializer.dump_python([built], warnings=False)[0])
        return False

    @lazy
    def _serializer(self) -> TypeAdapter[Any]:
        """For a list of values, since pydantic takes no config for a bare model."""
        items: Any = list[self.written.annotation]  # type: ignore[name-defined]
        return TypeAdapter(items, config={"arbitrary_types_allowed": True})

    def _take(self, matches: Callable[[Note], bool]) -> Note | None:
        """The newest note that matches, since an older one may be left from a call that never ran."""
        for number, note in reversed(self._notes.copy().items()):
            if matches(note) and self._notes.pop(number, None) is not None:
                return note
        return None

    def _stand_in(self, cls: type) -> type:
        """Pydantic AI shows a sole model's fields as the tool's own, but only if the annotation is a bare class."""

        def core_schema_of(stand_in: type, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
            return self.around(handler.generate_schema(cls))

        members: dict[str, Any] = {
            "__get_pydantic_core_schema__": classmethod(core_schema_of),
            "__get_pydantic_json_schema__": None,
            "__module__": cls.__module__,
            "__doc__": cls.__doc__,
        }
        # A model may register its subclasses, or demand keywords of them.
        base = BaseModel if issubclass(cls, BaseModel) else cls
        stand_in: Any = types.new_class(cls.__name__, (base,), exec_body=lambda body: body.update(members))
        stand_in.written_parameter = self.written
        return stand_in  # type: ignore[no-any-return]

    def _with_default_of_options(self) -> Parameter:
        """A framework passes the signature's default, and the wrapper could not tell that from a sent value."""
        if not self._default_of_options or self.written.default is Parameter.empty:
            return self.written
        if isinstance(self.written.default, FieldInfo):
            raise TypeError(f"With framework=True, give the default of {self.written.name!r} in its Field")
        return self.written.replace(default=self._default)

    @lazy
    def _target(self) -> Callable[..., Any]:
        """A function with the same options, and this parameter alone."""

        def alone() -> None: ...

        default = Parameter.empty if self.written.kind in VARIADIC else self.written.default
        parameter = self.written.replace(kind=Parameter.KEYWORD_ONLY, default=default)
        alone.__signature__ = inspect.Signature([parameter])  # type: ignore[attr-defined]
        mark(alone, self._owner.marker)
        return alone

    def _tool(self, without_rules: frozenset[str] = frozenset()) -> Tool:
        if without_rules not in self._tools:
            options = {"defaults": False, "rules": dict.fromkeys(without_rules, False)}
            self._tools[without_rules] = Tool(self._target, options, is_hosted=True)
        return self._tools[without_rules]

    @lazy
    def _key(self) -> str:
        return self._tool().parameters[0]

    @lazy
    def _default_of_options(self) -> dict[str, Any]:
        """The entry of the option `defaults` for this parameter, which takes the place of the signature's."""
        defaults = (self._owner.marker.options or {}).get("defaults")
        entries = defaults.items() if isinstance(defaults, Mapping) else ()
        return {key: each for key, each in entries if self._tool().declares(key)}

    @lazy
    def _filling_tool(self) -> Tool:
        return Tool(self._target, {"defaults": self._default_of_options or False}, purpose="call")

    @lazy
    def _default(self) -> Any:
        with suppress(Exception):  # It has none, or its factory needs the other arguments.
            return self._filling_tool.accept({})[0].get(self.written.name, self.written.default)
        return ABSENT


class _Annotation(AfterValidator):
    """Puts a `Published` in `Annotated`.

    It subclasses `AfterValidator`, since any other annotation makes the MCP SDK read JSON out of a string first.
    """

    func: Published  # type: ignore[assignment]

    @property
    def written_parameter(self) -> Parameter:
        return self.func.written

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return self.func.around(handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        # FastMCP takes the text of `Annotated[T, "text"]` as the description, but only if it stands alone.
        metadata = metadata_of(self.func.written.annotation)
        is_described = len(metadata) == 1 and isinstance(metadata[0], str) and "fastmcp" in sys.modules
        return {**handler(schema), "description": metadata[0]} if is_described else handler(schema)


def _has_fields(annotation: Any) -> bool:
    is_class = isinstance(annotation, type) and not isinstance(annotation, types.GenericAlias)
    return is_class and (issubclass(annotation, BaseModel) or is_dataclass(annotation) or is_typeddict(annotation))
