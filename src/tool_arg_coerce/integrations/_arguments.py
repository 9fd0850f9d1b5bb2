"""Finishing the arguments that a framework passes to a `@coerced` function, whose own check is being skipped."""

from typing import Any

from .._base.errors import CoercionError
from .._decorator.guard import Guard


def ready_in_place(
    guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any], defaults: dict[str, Any], is_built: bool
) -> bool:
    """Adds `defaults` to `kwargs`, and builds what the framework has not. Raises CoercionError.

    False if the wrapper must do that itself, since positional arguments cannot be replaced from here.
    """
    pipeline = guard.boundary().pipeline
    blueprint = pipeline.blueprint
    unbuilt = defaults
    if is_built:
        # The MCP SDK passes aliases to a function that seems to take any keyword, as a wrapper does.
        for name, keys in blueprint.aliases.items():
            if name not in kwargs and keys[0] in kwargs and keys[0] not in blueprint.aliases:
                kwargs[name] = kwargs.pop(keys[0])
        if not unbuilt:
            return True
    else:
        named = dict(zip(guard.signature.parameters, args, strict=False)) | kwargs | defaults
        unbuilt = {key: value for key, value in named.items() if key not in blueprint.hidden}
        is_clean = pipeline.is_clean(unbuilt)
        if not blueprint.hidden.issuperset(list(named)[: len(args)]):
            return is_clean and blueprint.build is None and not defaults
        for key in unbuilt:
            kwargs.pop(key, None)
        if not is_clean:
            run = pipeline.mend(unbuilt, None)
            if run.problems:
                raise CoercionError(run.problems)
            unbuilt = run.value
    for name, value in pipeline.build(unbuilt, []).items():
        if name not in kwargs or name in defaults:
            kwargs[name] = value
    return True
