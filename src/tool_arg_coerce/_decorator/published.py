"""The signature that a framework is shown, from which it builds a validator with our checks in front.

A framework validates a call before the function runs, so the wrapper alone would come too late.
"""

import copy
import functools
import types
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any, cast, get_args

from pydantic import BaseModel, Discriminator, Field, GetCoreSchemaHandler, GetPydanticSchema
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema
from typing_extensions import NotRequired, Required, TypedDict, Unpack

from .._base.values import ABSENT
from .._python.annotations import has_fields, metadata_of
from .._python.parameters import VARIADIC, Declared, read_parameters, resolved_signature
from .adk import AdkCheck
from .annotation import Coerce
from .binder import Binder
from .early import EarlyChecks
from .frameworks import Framework
from .unsent import Unsent, unsent


def publish(owner: Binder, framework: Framework) -> Signature:
    """Raises SchemaError for an annotation that cannot be resolved yet, as the framework would fail on it too."""
    return _Publisher(owner, framework).signature()


class _Publisher:
    def __init__(self, owner: Binder, framework: Framework) -> None:
        self._owner, self._framework, self._tool = owner, framework, owner.tool()
        self._written = resolved_signature(owner.marker.wrapper)
        self._declared = {each.name: each for each in read_parameters(owner.marker.wrapper)}
        # A framework knows what it injects by the annotation, so such a parameter is left as it is.
        fields = [each for each in self._declared.values() if not each.hidden]
        sendable = [each for each in fields if each.name not in self._tool.hidden]
        barred = {each.name for each in fields if framework.is_called_by_model and self._is_barred(each)}
        self._is_flattened = framework.flattens_sole_model and _is_sole_model(fields)
        parameters = {each.name: self._written.parameters.get(each.name) or _keyword(each) for each in sendable}
        self._checks = EarlyChecks(owner, framework, parameters, barred, self._is_flattened)

    def signature(self) -> Signature:
        kept = [each for name, each in self._written.parameters.items() if name not in self._owner.bound]
        if not self._framework.validates:  # It drops a key that the signature lacks.
            self._owner.check_first(AdkCheck(self._owner, self._checks))
            return self._written.replace(parameters=[each for each in kept if each.name not in self._checks.barred])
        return self._written.replace(parameters=map(self._published, kept))  # type: ignore[arg-type]

    def _is_barred(self, declared: Declared) -> bool:
        """Whether an annotation such as `SkipJsonSchema` hides it. A framework would take it from the model anyway."""
        return declared.name in self._tool.hidden and bool(metadata_of(declared.annotation))

    def _published(self, written: Parameter) -> Parameter:
        name = written.name
        if name not in self._declared:
            return written.replace(annotation=self._unpacked())
        if written.kind is Parameter.VAR_KEYWORD and name in self._checks.parameters and self._checks.has_no_null(name):
            self._owner.expect_null_default(name)  # LangChain takes `**labels` for one optional parameter.
        shown = self._with_unsent_default(written) if name in self._checks.parameters else written
        is_checked = name in self._checks.parameters or name in self._checks.barred
        if self._framework.strips_annotated and written.kind not in VARIADIC:
            # Once one parameter has a default, all that follow it need one.
            return self._with_check_in_default(shown) if is_checked else shown.replace(default=_as_field(shown.default))
        if not is_checked:
            return shown
        if written.annotation is Parameter.empty:  # Frameworks advertise such a parameter differently from an `Any`.
            may_be_lost = self._framework.discards_keys and written.default is not Parameter.empty
            return self._with_check_in_default(shown) if may_be_lost else shown
        if self._is_flattened and name in self._checks.parameters:
            return shown.replace(annotation=self._stand_in(written))
        return shown.replace(annotation=self._with_check(shown.annotation, written))

    def _with_check(self, annotation: Any, written: Parameter) -> Any:
        metadata = metadata_of(annotation)
        bare = get_args(annotation)[0] if metadata else annotation
        added: list[Any] = []
        # Pydantic would apply a field's discriminator last, to our validator in place of the union.
        fields = (each for each in (*metadata, written.default) if isinstance(each, FieldInfo))
        for tag in filter(None, (each.discriminator for each in fields)):
            added += [Discriminator(tag) if isinstance(tag, str) else tag, Field(discriminator=None)]
        others = [each for each in metadata if not isinstance(each, Coerce)]
        if self._framework.describes_by_text and len(others) == 1 and isinstance(others[0], str):
            added.append(Field(description=others[0]))
        shown = [bare]
        if self._framework.reads_json and bare is not str:  # Shown a `str`, it leaves the model's text alone.
            constraints = written.default.metadata if isinstance(written.default, FieldInfo) else ()
            shown = [str, GetPydanticSchema(lambda source, handler: handler.generate_schema(source)), *constraints]
        return Annotated[(*shown, *metadata, *added, _Check(self._checks, written, bare))]

    def _with_check_in_default(self, shown: Parameter) -> Parameter:
        field = _as_field(shown.default)
        field.metadata.append(_Check(self._checks, shown))
        return shown.replace(default=field)

    def _unpacked(self) -> Any:
        """The annotation for `**keywords: Unpack[...]`."""
        fields = {
            name: (Required if self._declared[name].required else NotRequired)[self._with_check(each.annotation, each)]
            for name, each in self._checks.parameters.items()
            if name not in self._written.parameters
        }
        return Unpack[cast(Any, TypedDict)("Keywords", fields)]

    def _stand_in(self, written: Parameter) -> type:
        """A class in place of a sole model, whose fields are shown as the tool's own only if it is not `Annotated`."""
        cls, checks = written.annotation, self._checks

        def core_schema_of(stand_in: type, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
            return checks.around(written.name, handler.generate_schema(cls), handler)

        members: dict[str, Any] = {
            "__get_pydantic_core_schema__": classmethod(core_schema_of),
            "__get_pydantic_json_schema__": None,
            "__module__": cls.__module__,
            "__doc__": cls.__doc__,
        }
        # A model may register its subclasses, or demand keywords of them.
        base = BaseModel if issubclass(cls, BaseModel) else cls
        stand_in: Any = types.new_class(cls.__name__, (base,), exec_body=lambda body: body.update(members))
        stand_in.written_parameter = written
        return stand_in  # type: ignore[no-any-return]

    def _with_unsent_default(self, written: Parameter) -> Parameter:
        """The parameter, with an `Unsent` for a default that would change if it were taken for a sent value."""

        def replaced(given: Any) -> Any:
            return self._field_with_unsent_default(written.name, given) if isinstance(given, FieldInfo) else given

        if any(isinstance(each, FieldInfo) for each in metadata_of(written.annotation)):
            written = written.replace(annotation=Annotated[tuple(map(replaced, get_args(written.annotation)))])
        if written.default is Parameter.empty or isinstance(written.default, FieldInfo):
            return written.replace(default=replaced(written.default))
        return written.replace(default=self._passed_for(written.name, written.default))

    def _field_with_unsent_default(self, name: str, field: FieldInfo) -> FieldInfo:
        if field.default_factory is None:
            default = field.default if field.is_required() else self._passed_for(name, field.default)
            return field if default is field.default else FieldInfo.merge_field_infos(field, Field(default))
        self._owner.expect_unsent(name)
        # The earlier arguments may not be built yet, so a factory that reads them is left to the wrapper.
        if getattr(field, "default_factory_takes_validated_data", None):  # from pydantic 2.10
            factory: Callable[[], Any] = functools.partial(unsent, None)
        else:
            factory = lambda: self._passed_for(name, cast(Any, field.default_factory)())  # noqa: E731
        return FieldInfo.merge_field_infos(field, Field(default_factory=factory))

    def _passed_for(self, name: str, default: Any) -> Any:
        """What the framework is to pass for a parameter that was not sent."""
        checks = self._checks
        if name in checks.defaults_of_options:
            default = checks.defaults_of_options[name]
            # The wrapper records that it has filled it. For True or None, that is not worth a stand-in.
            if isinstance(default, bool | None) and checks.lasts(name, default):
                return default
            return self._unsent(name, default, is_distinct=False)
        if default is None and checks.has_no_null(name):
            self._owner.expect_null_default(name)
            return None
        if checks.reads_info(name):
            return self._unsent(name, default, is_distinct=True)
        try:
            copies = copy.deepcopy(default), copy.deepcopy(default)  # A validator may edit what it is tried on.
        except TypeError:
            return self._unsent(name, default, is_distinct=True)
        if checks.lasts(name, copies[0]):
            return default
        return self._unsent(name, default, is_distinct=checks.changes(name, copies[1]))

    def _unsent(self, name: str, default: Any, is_distinct: bool) -> Unsent:
        made = unsent(default, is_distinct)
        made = made if self._checks.survives_dump(made) else unsent(default, is_distinct, as_proxy=True)
        self._owner.expect_unsent(name, made)
        return made


class _Check:
    """Puts a parameter's early check in `Annotated`, around all that is written there, which is given `source`."""

    def __init__(self, checks: EarlyChecks, written: Parameter, source: Any = ABSENT) -> None:
        self._checks, self.written_parameter, self._source = checks, written, source

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source if self._source is ABSENT else self._source)
        return self._checks.around(self.written_parameter.name, schema, handler)

    def __repr__(self) -> str:
        return "coerced"


def _is_sole_model(parameters: list[Declared]) -> bool:
    return len(parameters) == 1 and parameters[0].kind not in VARIADIC and has_fields(parameters[0].annotation)


def _keyword(declared: Declared) -> Parameter:
    """A field of `**keywords: Unpack[...]`."""
    return Parameter(declared.name, Parameter.KEYWORD_ONLY, annotation=declared.annotation)


def _as_field(default: Any) -> FieldInfo:
    """A new `Field` for a parameter's default."""
    if isinstance(default, FieldInfo):
        return FieldInfo.merge_field_infos(default, Field())
    return Field() if default is Parameter.empty else Field(default)  # type: ignore[no-any-return]
