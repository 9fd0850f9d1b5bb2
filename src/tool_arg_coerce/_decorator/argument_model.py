"""The pydantic model that a framework makes of a function's parameters, and how a check gets in front of it."""

import dataclasses
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, GetCoreSchemaHandler, model_validator
from pydantic.fields import FieldInfo

from .._base.private import read_private
from .._base.values import ABSENT
from .._python.parameters import VARIADIC

_VALIDATOR = "tool_arg_coerce_check"
_LOSS = "only an adapter can refuse a key that the framework would discard"


class _Template(BaseModel, defer_build=True):
    """Has the record that pydantic keeps of a before-validator, for which there is no public constructor."""

    @model_validator(mode="before")
    @classmethod
    def tool_arg_coerce_check(cls, sent: Any) -> Any: ...


class ArgumentModel:
    """`names` has the parameter behind each of the model's fields that has a check of ours."""

    def __init__(self, model: type[BaseModel], check: Callable[["ArgumentModel", Any], Any]) -> None:
        self._model, self._check = model, check
        self.names: dict[str, str] = {}

    @staticmethod
    def being_made(
        handler: GetCoreSchemaHandler, check: Callable[["ArgumentModel", Any], Any]
    ) -> "ArgumentModel | None":
        """The model for whose field pydantic is asking, which will now pass each call to `check` first.

        None if there is no model, or no way to it. Pydantic shows an annotation only its own field.
        """
        get_model = read_private(handler, "_generate_schema.model_type_stack.get", _LOSS)
        model = None if get_model is ABSENT else get_model()
        if not (isinstance(model, type) and issubclass(model, BaseModel) and handler.field_name in model.model_fields):
            return None
        if _VALIDATOR not in vars(model):
            validators = read_private(model, "__pydantic_decorators__.model_validators", _LOSS)
            if validators is ABSENT:
                return None
            validate = ArgumentModel(model, check)._validate
            template = _Template.__pydantic_decorators__.model_validators[_VALIDATOR]
            validators[_VALIDATOR] = dataclasses.replace(template, func=validate)
            setattr(model, _VALIDATOR, validate)  # Pydantic looks it up by name for a subclass.
        made: ArgumentModel = vars(model)[_VALIDATOR].__self__
        return made

    def _validate(self, sent: Any) -> Any:
        return self._check(self, sent)

    def keys_of(self, parameters: Mapping[str, Parameter]) -> tuple[dict[str, str], set[str]]:
        """The key that the model reads each of these parameters from, and the keys of all its other fields.

        A parameter that it reads from deeper down, or has made a list or a dict of, counts among the others.
        """
        keys: dict[str, str] = {}
        others: set[str] = set()
        for field_name, field in self._model.model_fields.items():
            paths = _paths_of(field_name, field)
            parameter = parameters.get(self.names.get(field_name, field_name))
            is_ours = parameter and (field_name in self.names or parameter.annotation is Parameter.empty)
            if parameter and is_ours and parameter.kind not in VARIADIC and all(len(path) == 1 for path in paths):
                keys[parameter.name] = str(paths[0][0])
            else:
                others.update(str(path[0]) for path in paths)
        return keys, others


def _paths_of(name: str, field: FieldInfo) -> list[list[str | int]]:
    alias = field.validation_alias or name
    if isinstance(alias, AliasChoices):
        return alias.convert_to_aliases()
    return [alias.convert_to_aliases() if isinstance(alias, AliasPath) else [alias]]
