"""The frameworks that `@coerced` knows, and which of them is reading a function's signature.

Only these are shown the early checks. FastAPI and Typer would refuse text for a strict function, and hand-made schema
generators misread `Annotated`.

This is the one place that decides anything by the call stack. It is asked when a signature is read, and never about
a call.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple


class Framework(NamedTuple):
    """How a framework treats a function that is made a tool."""

    name: str
    validates: bool = True  # with pydantic, so that it runs a validator which we put in the signature
    discards_keys: bool = False  # its model of the arguments ignores an undeclared key
    dumps: bool = False  # the function gets the dump of that model, with dicts for the models in it
    reads_json: bool = False  # it first reads JSON out of a string, unless the parameter is a `str`
    reads_null_words: bool = False  # it first makes null of "none" and "null"
    strips_annotated: bool = False  # it ignores a validator in `Annotated`
    flattens_sole_model: bool = False  # the fields of a sole model are shown as the tool's own
    describes_by_text: bool = False  # `Annotated[T, "text"]` is a description, but only with nothing after it
    tries_twice: bool = False  # it validates a call that has failed once more, as JSON
    is_called_by_model: bool = True


_BY_PACKAGE = {
    "mcp.server": Framework("the MCP SDK", discards_keys=True, reads_json=True),
    "fastmcp": Framework("FastMCP", describes_by_text=True, tries_twice=True),
    "langchain_core": Framework("LangChain", discards_keys=True),
    "pydantic_ai": Framework("Pydantic AI", flattens_sole_model=True),
    "agents": Framework("OpenAI Agents", discards_keys=True),
    "anthropic": Framework("Anthropic's tool runner"),
    "google.adk": Framework("Google ADK", validates=False),
    "strands": Framework("Strands", discards_keys=True, dumps=True, strips_annotated=True),
    "agno": Framework("Agno", reads_null_words=True),
    "crewai": Framework("CrewAI", discards_keys=True, dumps=True),
}
# It converts and builds before the function runs, as a framework does.
VALIDATE_CALL = Framework("validate_call", is_called_by_model=False)
# With `framework=True`, any reader that is not listed above.
UNLISTED = Framework("this framework", dumps=True, flattens_sole_model=True)

_PACKAGE = __name__.partition(".")[0]
# These read a signature only on behalf of their caller.
_HELPERS = sys.stdlib_module_names | {"pydantic", "typing_extensions", "typing_inspection"}
_OWN_HELPERS = {__name__, f"{__package__}.signature", f"{__package__}.annotation"}


def reading_framework(unlisted: Framework | None = None) -> Framework | None:
    """The framework on whose behalf the caller is reading. `unlisted` stands for any other reader but this package."""
    is_validate_call = False
    for frame in _frames():
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package in _HELPERS or module in _OWN_HELPERS:
            is_validate_call |= module == "pydantic.validate_call_decorator"
            continue
        if package == _PACKAGE:
            return None
        return _framework_of(module) or unlisted or (VALIDATE_CALL if is_validate_call else None)
    return unlisted


def reader_wants_evaluated() -> bool:
    """Whether the caller is inside `inspect.signature(..., eval_str=True)`."""
    return any(frame.f_globals.get("__name__") == "inspect" and frame.f_locals.get("eval_str") for frame in _frames())


def _framework_of(module: str) -> Framework | None:
    package = next((each for each in _BY_PACKAGE if f"{module}.".startswith(f"{each}.")), "")
    # Many programs have a package of their own that is called `agents`.
    is_namesake = package == "agents" and "agents.function_schema" not in sys.modules
    return None if is_namesake else _BY_PACKAGE.get(package)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
