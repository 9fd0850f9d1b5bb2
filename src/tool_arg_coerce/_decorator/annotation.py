"""`Coerce`, which puts the pipeline in front of one of pydantic's own validators."""

import inspect
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, ErrorDetails, InitErrorDetails, PydanticCustomError, ValidationError, core_schema
from typing_extensions import Unpack

from .._base.display import is_named
from .._base.errors import CoercionError
from .._base.lazy import lazy
from .._base.private import read_private
from .._base.records import Problem, Verdict
from .._base.values import with_plain_floats
from .._options import Options, check_options
from .._python.core import is_users_validator, walk
from .._python.trials import HOST_INFO
from .._tool.tool import Tool
from .frameworks import reading_framework

_BOUND_KEYWORDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}
# By the type of a core schema: a spelling of a valid value that pydantic takes only when it is lax. For other types,
# such as a set or a date, the JSON value is one.
_LAX_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("int", "float", "bool"), json.dumps),
    **dict.fromkeys(("dict", "typed-dict", "model"), MappingProxyType),
    "str": str.encode,
    "list": tuple,
}


class Coerce:
    """A pydantic annotation that coerces one value, and all inside it, under these `Options`.

    Under plain pydantic it converts before the type validates, reports to `on_call`, and refuses with a hint in a
    `ValidationError`. This package's own entry points take it as options for the value. It leaves the JSON Schema as
    it was, and loosens nothing that is strict. Raises TypeError or ValueError for a wrong option.

    Write it last in `Annotated`, after any constraint, and around a union rather than on one of its members.

    >>> from typing import Annotated
    >>> from pydantic import BaseModel
    >>> class Issue(BaseModel):
    ...     labels: Annotated[list[str], Coerce()]
    >>> Issue(labels="bug,ui")
    Issue(labels=['bug', 'ui'])
    """

    __slots__ = ("_options",)

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        self._options = options

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        validator = _Validator(self._options, source, schema, handler)
        text = _description_before(handler)
        metadata = {"pydantic_js_updates": {"description": text}} if text else None
        return core_schema.with_info_wrap_validator_function(validator, schema, metadata=metadata)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        # Pydantic writes a bound that follows a validator under its own name, which JSON Schema would ignore.
        shown = handler(schema)
        return {
            _BOUND_KEYWORDS.get(key, key) if type(each) in (int, float) else key: each for key, each in shown.items()
        }

    def __repr__(self) -> str:
        return f"Coerce({', '.join(f'{name}={value!r}' for name, value in self._options.items())})"


class _Validator:
    """Compiled on first use, since a model that refers to itself is not finished when its annotations are read."""

    def __init__(self, options: Options, source: Any, schema: CoreSchema, handler: GetCoreSchemaHandler) -> None:
        self.coerce_options = options  # `annotated_options` tells this from a user's validator by the attribute
        self.__name__ = "Coerce"
        self._source, self._schema, self._resolve = source, schema, handler.resolve_ref_schema
        self._name = options.get("name") or handler.field_name
        self._tools: dict[tuple[bool, bool], Tool] = {}

    def __call__(self, value: Any, handler: Callable[[Any], Any], info: core_schema.ValidationInfo) -> Any:
        config = info.config or {}
        # A model that strips or recases its strings judges their length afterwards, which only pydantic can do.
        edits_text = any(config.get(each) for each in ("str_strip_whitespace", "str_to_lower", "str_to_upper"))
        tool = self._tool(bool(config.get("strict")), edits_text)
        verdict = _check_for_host(tool, value, info)
        if verdict.raw_records and not verdict.problems and verdict.value is not None:
            # A validator is not told of a later `Strict()` or of `model_validate(strict=True)`. So the type is given a
            # spelling that only lax mode takes, such as "5". If it refuses that, the value is checked again as strict.
            is_union = self._spelled_type == "union"
            try:
                built = handler(self._spell_laxly(with_plain_floats(verdict.value)))
            except ValidationError as error:
                if any(_is_about_type(each) and len(each["loc"]) <= is_union for each in error.errors()):
                    verdict = _check_for_host(self._tool(True, edits_text), value, info)
            else:
                tool.report(verdict)
                # In a union the lax spelling may have fitted another member, so the value itself is built.
                return handler(with_plain_floats(verdict.value)) if is_union else built
        tool.report(verdict)
        if verdict.problems:
            raise validation_error(
                verdict.problems, hides_input=bool(config.get("hide_input_in_errors"))
            ) from verdict.cause
        if info.mode == "json":
            return _handed_on(verdict.value, handler, lambda: tool.build(verdict))
        return handler(with_plain_floats(verdict.value))

    def _tool(self, is_strict: bool, edits_text: bool) -> Tool:
        if (is_strict, edits_text) not in self._tools:
            options = {
                **self.coerce_options,
                **({"strict": True} if is_strict else {}),
                **({"validate": False} if edits_text else {}),
            }
            self._tools[is_strict, edits_text] = Tool(
                self._target, options, name=self._name, purpose="value", is_hosted=True
            )
        return self._tools[is_strict, edits_text]

    @lazy
    def _definitions(self) -> dict[str, Any]:
        definitions: dict[str, Any] = {}
        pending = [self._schema]
        for schema in pending:
            for step in walk(schema, {}):
                if step["type"] == "definition-ref" and step["schema_ref"] not in definitions:
                    definitions[step["schema_ref"]] = self._resolve(step)
                    pending.append(definitions[step["schema_ref"]])
        return definitions

    @lazy
    def _target(self) -> Any:
        """The type with the constraints and validators that are written before the annotation."""
        whole = core_schema.definitions_schema(self._schema, list(self._definitions.values()))

        class Whole:
            @classmethod
            def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
                return _copied(whole)

        return Annotated[Whole, tuple[self._source]]  # type: ignore[name-defined]  # A `Secret[T]` shows only there.

    def _spell_laxly(self, value: Any) -> Any:
        spell = _LAX_SPELLINGS.get(type(value).__name__ if self._spelled_type == "union" else self._spelled_type)
        return spell(value) if spell else value

    @lazy
    def _spelled_type(self) -> str:
        """The type of the core schema that would get a lax spelling. Empty if a user's code would be handed that."""
        schema: Any = self._schema
        while schema["type"] in ("nullable", "function-after", "definition-ref"):
            schema = self._resolve(schema) if schema["type"] == "definition-ref" else schema["schema"]
        if schema["type"].endswith("union"):
            return "" if any(map(_runs_users_code, walk(self._schema, self._definitions))) else "union"
        is_seen = schema["type"] == "model" and (
            schema.get("custom_init") or schema["schema"]["type"] != "model-fields"
        )
        return "" if is_seen else schema["type"]


def _description_before(handler: GetCoreSchemaHandler) -> str | None:
    """The text of `Annotated[T, "text", Coerce()]`, for a framework that takes it only if nothing comes after it."""
    framework = reading_framework()
    if framework is None or not framework.describes_by_text:
        return None
    # Pydantic shows an annotation none of the others.
    inner = read_private(handler, "_handler", "a description that stands before Coerce() is not advertised")
    before = inspect.getclosurevars(inner).nonlocals.get("annotation") if inspect.isfunction(inner) else None
    return before if isinstance(before, str) else None


def _runs_users_code(step: Any) -> bool:
    return (
        is_users_validator(step)
        or any(map(step.get, ("custom_init", "post_init")))
        or callable(step.get("discriminator"))
    )


def _check_for_host(tool: Tool, value: Any, info: core_schema.ValidationInfo) -> Verdict:
    """A user's validator that the check tries gets the data and the context that pydantic would give it."""
    token = HOST_INFO.set(info)
    try:
        return tool.foresee(tool.check(value))
    finally:
        HOST_INFO.reset(token)


def _handed_on(value: Any, handler: Callable[[Any], Any], build: Callable[[], Any]) -> Any:
    """What the type behind a validator makes of a checked value.

    Behind a validator pydantic is in Python mode, where a strict date refuses its own JSON spelling. If the only errors
    are of that kind, `build` makes the value instead.
    """
    try:
        return handler(with_plain_floats(value))
    except ValidationError as error:
        if all(map(_is_about_type, error.errors())):
            with suppress(CoercionError):
                return build()
        raise


def _is_about_type(error: ErrorDetails) -> bool:
    return error["type"].endswith("_type") or error["type"] == "is_instance_of"


def _copied(schema: Any) -> Any:
    """Pydantic edits the schemas that it is handed, and these belong to the user's model."""
    if type(schema) is dict:
        return {key: item if key == "default" else _copied(item) for key, item in schema.items()}
    return type(schema)(map(_copied, schema)) if type(schema) in (list, tuple) else schema


def validation_error(problems: Iterable[Problem], depth: int = 0, hides_input: bool = False) -> ValidationError:
    """The problems as pydantic's own errors, located from `depth` steps down their paths."""
    details = []
    for each in problems:
        said = f"Expected {each.expected}" + ("." if hides_input else f", got {each.received}. {each.hint}")
        location = tuple(step if is_named(step) or isinstance(step, int) else repr(step) for step in each.path[depth:])
        # The input is given as its description, since pydantic would show the value itself even if it is a secret.
        error = PydanticCustomError(each.code, "{said}", {"said": said})
        details.append(InitErrorDetails(type=error, loc=location, input=each.received))
    return ValidationError.from_exception_data("Coerce", details)
