"""For Pydantic AI: `Agent(capabilities=[CoercionCapability()])`."""

from functools import partial
from typing import Any, NoReturn

from typing_extensions import Unpack

from .._base.errors import SchemaError
from .._base.private import read_private
from .._base.records import Problem, Verdict
from .._base.values import ABSENT
from .._options import Options
from .._providers import stop_problem, stop_reason
from .._python.annotations import has_fields
from .._python.parameters import read_parameters
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import hints_in
from ._names import may_infer, meant_tool

with requires("pydantic-ai-slim"):
    from pydantic_ai import (
        FunctionToolset,
        ModelResponse,
        ModelRetry,
        RunContext,
        ToolCallPart,
        ToolDefinition,
        ToolsetTool,
        capabilities,
    )
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        RawToolArgs,
        ValidatedToolArgs,
        WrapToolExecuteHandler,
        WrapToolValidateHandler,
    )
    from pydantic_ai.models import ModelRequestContext

__all__ = ["CoercionCapability"]

# A key of a reply's `metadata`. It maps the id of each call whose name was put right to the name that the model sent.
_WRITTEN = "tool_arg_coerce_names"


class CoercionCapability(AbstractCapability[Any]):
    """Coerces the arguments of every tool call before they are validated.

    The call in the message history is rewritten too, since that is what an approver is shown. A refused call raises
    `ModelRetry` with the feedback, and so counts against the tool's `retries`. Output tools are not coerced.

    If a mangled name is put right, the reply's `metadata` keeps it as it was sent. Instrumentation does not prevent
    that, although it wraps requests. An unknown name is left to Pydantic AI. MCP annotations are read from an MCP
    toolset's tool, or from any tool's `ToolAnnotations`.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._tools = ToolSet(options, tools)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        known = _known(ctx)
        unknown = [call for call in response.tool_calls if call.tool_name not in known]
        if not unknown or not self._is_first_to_see_replies(ctx):
            return response
        self._tools.survey(known, lambda name: self._tool(ctx, known[name].tool_def))
        offered, written = _offered(ctx, request_context), {}
        for call in unknown:
            name = meant_tool(call.tool_name, offered, known, self._tools)
            definition = known[name].tool_def if name in known else None
            if definition and may_infer(partial(self._tool, ctx, definition), _is_from_mcp(definition)):
                written[call.tool_call_id], call.tool_name = call.tool_name, definition.name
        if written:
            response.metadata = {**(response.metadata or {}), _WRITTEN: written}
        return response

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        handler: WrapToolValidateHandler,
    ) -> ValidatedToolArgs:
        known, reply = _known(ctx), _reply_with(ctx, call)
        self._tools.survey(known, lambda name: self._tool(ctx, known[name].tool_def))
        reports = not ctx.tool_call_approved  # An approved call is being validated for the second time.
        problem = _stop_problem(reply) if reply else None
        written = reply.metadata.get(_WRITTEN, {}).get(call.tool_call_id) if reply and reply.metadata else None
        checked = HostedCall(self._tool(ctx, tool_def), args, problem=problem, written=written, reports=reports)
        checked.report()
        if checked.is_refused:
            _refuse(checked.feedback())
        arguments = checked.arguments
        if arguments is not args:
            call.args = arguments
        with HostedCall(checked.hosting, arguments, checked.verdict).open():  # so that the early checks stand aside
            return await handler(arguments)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        checked = HostedCall(self._tool(ctx, tool_def), args, Verdict(args))
        if checked.is_built and isinstance(args, dict):  # Early releases pass a sole model as it is.
            checked.watch(args)  # Another capability may yet change them.
        return await checked.arun(handler, _refuse)

    def _is_first_to_see_replies(self, ctx: RunContext[Any]) -> bool:
        """The outermost capability gets a reply last, so another one may have judged a call by its mangled name."""
        root = ctx.tool_manager.root_capability if ctx.tool_manager else None
        return root is not None and all(
            each is self or not _sees_replies(each) for each in getattr(root, "capabilities", [root])
        )

    def _tool(self, ctx: RunContext[Any], definition: ToolDefinition) -> Hosting:
        function, host = _look_up(ctx, definition.name)
        # Older releases keep an MCP tool's annotations only in its metadata.
        annotations = getattr(definition, "annotations", None) or (definition.metadata or {}).get("annotations")
        host = host._replace(annotations=hints_in(annotations))
        return self._tools.hosted(definition.name, definition.parameters_json_schema, function, host)


def _refuse(feedback: str) -> NoReturn:
    raise ModelRetry(feedback)


def _known(ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
    return (ctx.tool_manager.tools if ctx.tool_manager else None) or {}


def _offered(ctx: RunContext[Any], request: ModelRequestContext) -> set[str]:
    """The tools of a request, without those that the model has yet to find by a search."""
    is_available = getattr(ctx, "is_tool_available", lambda tool: not tool.defer_loading)
    given = request.model_request_parameters
    return {tool.name for tool in (*filter(is_available, given.function_tools), *given.output_tools)}


def _is_from_mcp(definition: ToolDefinition) -> bool:
    return (definition.metadata or {}).keys() >= {"meta", "annotations"}


def _sees_replies(capability: object) -> bool:
    if type(capability) is getattr(capabilities, "Instrumentation", None):  # It only takes notes.
        return False
    # A class like `Hooks` overrides every hook. Recent releases can tell which ones it uses.
    return any(
        getattr(type(capability), hook) is not getattr(AbstractCapability, hook)
        and read_private(capability, f"_has_{hook}", "no tool's name is put right beside it") is not False
        for hook in ("after_model_request", "wrap_model_request")
    )


def _reply_with(ctx: RunContext[Any], call: ToolCallPart) -> ModelResponse | None:
    reply = next((each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)), None)
    return reply if reply and any(each.tool_call_id == call.tool_call_id for each in reply.tool_calls) else None


def _stop_problem(reply: ModelResponse) -> Problem | None:
    """Why a call may not run, if the reply that holds it was broken off."""
    # The provider's own reason may be one that Pydantic AI has no word for, or calls "stop", as with a stop string.
    reasons = {
        "finish_reason": reply.finish_reason or getattr(reply, "state", None),
        "native_finish_reason": (reply.provider_details or {}).get("finish_reason"),
    }
    return stop_problem(stop_reason({**reasons, "tool_calls": reply.tool_calls}))


def _look_up(ctx: RunContext[Any], name: str) -> tuple[Any, Host]:
    """A tool's function, found by its validator, which stays the same however a toolset is renamed or wrapped."""
    manager = ctx.tool_manager
    if manager is None or name not in (manager.tools or ()):
        return None, Host(builds=False)
    wanted = (manager.tools or {})[name].args_validator
    toolsets: list[Any] = []
    manager.toolset.apply(toolsets.append)
    for tool in (tool for each in toolsets if isinstance(each, FunctionToolset) for tool in each.tools.values()):
        validator = read_private(tool, "function_schema.validator")
        if validator is ABSENT:
            return ABSENT, Host()
        if validator is wanted:
            sole_name = read_private(tool, "function_schema.single_arg_name", "each call takes longer")
            models = [] if sole_name is None else _sole_model(tool.function)
            return tool.function, Host((*models, tool.function), builds=_validates(validator))
    return None, Host(builds=False)


def _validates(validator: object) -> bool:
    """False for a tool from `Tool.from_schema`, which takes anything. If unsure, leave the building to `@coerced`."""
    path = "title" if hasattr(validator, "title") else "validator.title"
    return read_private(validator, path, "validators may run more than once") not in ("any", ABSENT)


def _sole_model(function: Any) -> list[Any]:
    """The class of a sole parameter, whose fields are advertised as the tool's own."""
    try:
        annotations = [each.annotation for each in read_parameters(function) if not each.hidden]
    except SchemaError:
        return []
    return annotations if len(annotations) == 1 and has_fields(annotations[0]) else []
