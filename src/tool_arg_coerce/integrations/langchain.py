"""For LangChain: `create_agent(middleware=[CoercionMiddleware()])`. The tool hooks also fit LangGraph's `ToolNode`."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from pydantic import BaseModel
from typing_extensions import Unpack

from .._base.errors import SchemaError
from .._base.private import read_private
from .._base.records import Problem
from .._base.wording.dispatch import unknown_tool
from .._options import Options
from .._providers import stop_problem, stop_reason
from .._providers.anthropic import split_at_fallback
from .._providers.wire import field
from .._python.callables import unwrap
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.tool import Tool
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import hints_in
from ._names import may_infer, meant_tool, refuse_unknown

with requires("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.tools import BaseTool
    from langchain_core.tools import Tool as SimpleTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.types import Command

__all__ = ["CoercionMiddleware"]

# A key of a message's `response_metadata`, which is saved with the message and so outlives an interrupt. It maps the id
# of each call that the model hook has checked and reported to "", or to the feedback if its arguments were unreadable.
_CHECKED = "tool_arg_coerce"
# Another such key, which maps the id of each call whose name was put right to the name as sent, and its tool's.
_WRITTEN = "tool_arg_coerce_names"

_Reply = ToolMessage | Command[Any]


class CoercionMiddleware(AgentMiddleware[Any, Any]):
    """Coerces tool calls as the model makes them, so that approvals see what will run. List it last.

    A refused call gets a `ToolMessage` with `status="error"` and the feedback, though a reviewer may be asked about it
    first. Argument text that is not JSON is repaired or refused, where LangChain would end the run. An unknown name is
    answered with the nearest ones, and gives an event with the code `unknown_tool`.

    The model's message is rewritten, and its `response_metadata` gains keys that begin with `tool_arg_coerce`. MCP
    annotations are read from a tool of `langchain.mcp`, or from the same keys in any tool's `metadata`.

    LangChain shows hidden tools only as a call is about to run. If a mangled name is refused then, its event still
    shows an accepted call. In a `ToolNode` whose runtime has no `tools`, a tool is seen only once it is called.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._tools = ToolSet(options, tools)

    def coerce_message(self, message: AIMessage, tools: Iterable[Any]) -> AIMessage:
        """A copy of a model's message with its calls to `tools` coerced, for a graph of your own that approves them.

        A call that is refused stays as it was sent, for the tool hooks to answer.
        """
        tools = list(tools)
        message = self._with_meant_names(message, tools, is_async=False)
        return self._coerce_message(message, tools, is_async=False, answers_unread=False)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._coerce_response(handler(request), request, handler, is_async=False)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return self._coerce_response(await handler(request), request, handler, is_async=True)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        if request.tool is None:
            return self._with_our_feedback(request, handler(request))
        call, request, feedback = self._begin(request, request.tool, is_async=False)
        refuse = partial(_refusal, request)
        return refuse(feedback) if feedback else call.run(lambda _: handler(request), refuse)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        if request.tool is None:
            return self._with_our_feedback(request, await handler(request))
        call, request, feedback = self._begin(request, request.tool, is_async=True)
        refuse = partial(_refusal, request)
        return refuse(feedback) if feedback else await call.arun(lambda _: handler(request), refuse)

    def _coerce_response(
        self, response: ModelResponse[Any], request: ModelRequest[Any], handler: object, is_async: bool
    ) -> ModelResponse[Any]:
        def coerce(message: AIMessage) -> AIMessage:
            # A second message answers a call for structured output, whose tool is not among those of the request.
            if len(response.result) == 1 and _calls_the_model(handler):
                message = self._with_meant_names(message, request.tools, is_async)
            return self._coerce_message(message, request.tools, is_async, answers_unread=True)

        messages = [coerce(each) if isinstance(each, AIMessage) else each for each in response.result]
        return replace(response, result=messages)

    def _with_meant_names(self, message: AIMessage, tools: Collection[Any], is_async: bool) -> AIMessage:
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        offered = {_name_of(tool): tool for tool in tools} if calls else {}
        unknown = {name for call in calls if (name := call["name"]) and name not in offered}
        # The name as sent is noted by its call's id, so no two calls may share one.
        if not unknown or _CHECKED in message.response_metadata or len({call["id"] for call in calls}) < len(calls):
            return message
        known = {name: tool for name, tool in offered.items() if isinstance(tool, BaseTool)}
        self._tools.survey(known, lambda name: self._tool(known[name], is_async))
        names = {}
        for written in unknown:
            name = meant_tool(written, offered, (), self._tools)
            if name in known and may_infer(partial(self._tool, known[name], is_async)):
                names[written] = name
        return _renamed(message, names) if names else message

    def _coerce_message(
        self, message: AIMessage, tools: Iterable[Any], is_async: bool, answers_unread: bool
    ) -> AIMessage:
        if _CHECKED in message.response_metadata or not (message.tool_calls or message.invalid_tool_calls):
            return message
        known = {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
        self._tools.survey(known, lambda name: self._tool(known[name], is_async))
        checked: dict[str, str] = {}

        def check(sent: Any) -> HostedCall | None:
            if sent["name"] not in known:
                return None
            tool = self._tool(known[sent["name"]], is_async)
            if tool.mistake():  # The tool hook may know of more tools, and must then convert nothing.
                return None
            call = HostedCall(tool, sent["args"], problem=_stop_problem(message, sent), written=_written(message, sent))
            call.report()
            checked.setdefault(str(sent["id"]), "")
            return call

        calls: list[Any] = []
        invalid = []
        for sent in message.tool_calls:
            call = check(sent)
            calls.append({**sent, "args": call.verdict.value} if call and not call.is_refused else sent)
        # LangChain sets aside argument text that is not JSON, and would end the run without a word to the model.
        for unread in message.invalid_tool_calls:
            call = check(unread) if unread["id"] and unread["args"] else None
            empty: Any = {"name": unread["name"], "args": {}, "id": unread["id"], "type": "tool_call"}
            if call and not call.is_refused and isinstance(call.verdict.value, dict):
                calls.append({**empty, "args": call.verdict.value})
            elif call and call.is_refused and answers_unread:
                calls.append(empty)
                checked[str(unread["id"])] = call.feedback()
            else:
                invalid.append(unread)
        noted = {**message.response_metadata, _CHECKED: checked}
        return message.model_copy(
            update={"tool_calls": calls, "invalid_tool_calls": invalid, "response_metadata": noted}
        )

    def _begin(
        self, request: ToolCallRequest, tool: BaseTool, is_async: bool
    ) -> tuple[HostedCall, ToolCallRequest, str | None]:
        """The call, checked again since a reviewer may have edited it; the request to go on with; and any feedback
        that the model hook left for it."""
        if self._tools.has_unmatched_names:  # A graph of your own has no model hook.
            known = {each.name: each for each in getattr(request.runtime, "tools", ())}
            self._tools.survey(known, lambda name: self._tool(known[name], is_async))
        hosted, sent = self._tool(tool, is_async), request.tool_call
        message = _message_with(sent["id"], request.state)
        checked = message and message.response_metadata.get(_CHECKED)
        noted = checked.get(str(sent["id"])) if checked else None
        if checked is not None and noted is None:
            hosted = hosted.exact  # The model hook did not know this tool, so approvals saw the call as sent.
        problem = (_stop_problem(message, sent) or self._name_problem(message, request)) if message else None
        call = HostedCall(hosted, sent["args"], problem=problem, reports=noted is None)
        if not call.is_refused and call.arguments is not call.sent:
            request = request.override(tool_call={**sent, "args": call.verdict.value})
        return call, request, None if sent["args"] else noted

    def _name_problem(self, message: AIMessage, request: ToolCallRequest) -> Problem | None:
        """Refuses an inferred name that may be meant for a hidden tool. The model hook sees only the offered ones."""
        name, written = request.tool_call["name"], _written(message, request.tool_call)
        if written is None or not (existing := _all_names(request)):
            return None
        is_meant = meant_tool(written, {name, *existing}, (), self._tools) == name
        return None if is_meant else unknown_tool(written, [name])

    def _with_our_feedback(self, request: ToolCallRequest, reply: _Reply) -> _Reply:
        """In place of the tool node's refusal of a name. Other middleware may have answered the call instead."""
        name, existing = request.tool_call["name"], _all_names(request)
        if existing and isinstance(reply, ToolMessage) and reply.text.startswith(f"Error: {name} is not a valid tool"):
            return _refusal(request, refuse_unknown(name, existing, self._tools))
        return reply

    def _tool(self, tool: BaseTool, is_async: bool) -> Hosting:
        # `_run` and `_arun` are the methods that a subclass of `BaseTool` writes.
        names = ("coroutine", "func", "_arun", "_run") if is_async else ("func", "coroutine", "_run", "_arun")
        functions = [function for name in names if (function := getattr(tool, name, None))]
        coerced = next((each for each in functions if unwrap(each).coerced), None)
        model, shown = tool.args_schema, tool.tool_call_schema
        is_typed = not isinstance(model, dict)
        keeps_undeclared = getattr(model, "model_config", {"extra": "allow"}).get("extra") == "allow"
        types = (coerced, model, shown) if is_typed else (coerced,)
        # A tool class with no `args_schema` validates nothing.
        host = Host(
            types, builds=isinstance(model, type), drops_undeclared=not keeps_undeclared, annotations=_hints(tool)
        )
        return self._tools.hosted(tool.name, _schema(tool), coerced or functions[0], host)


def _calls_the_model(handler: object) -> bool:
    """False if other middleware comes first. That may change the tools, and would judge a call by its mangled name."""
    name = read_private(handler, "__name__", "no tool's name is put right")
    return name in ("_execute_model_sync", "_execute_model_async")


def _name_of(tool: Any) -> str:
    """Of a tool, or of a definition that is given to the provider as it is."""
    if isinstance(tool, BaseTool):
        return tool.name
    return str(field(tool, "name") or field(field(tool, "function"), "name") or field(tool, "type"))


def _all_names(request: ToolCallRequest) -> list[str]:
    """Those of a tool node's tools. Early releases do not show them."""
    return [tool.name for tool in getattr(request.runtime, "tools", ())]


def _renamed(message: AIMessage, names: Mapping[str, str]) -> AIMessage:
    """A message may hold a call in several forms, and each provider sends back the one that it prefers."""

    def rename(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(rename, part))
        if not isinstance(part, dict):
            return part
        if isinstance(name := part.get("name"), str):
            return {**part, "name": names[name]} if name in names else part
        return part | {key: rename(part[key]) for key in ("tool_calls", "function", "function_call") if key in part}

    forms = ("content", "additional_kwargs", "tool_calls", "invalid_tool_calls", "tool_call_chunks")
    update = {form: rename(getattr(message, form)) for form in forms if hasattr(message, form)}
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    written = {str(call["id"]): [name, names[name]] for call in calls if (name := call["name"] or "") in names}
    return message.model_copy(update={**update, "response_metadata": {**message.response_metadata, _WRITTEN: written}})


def _written(message: AIMessage, call: Any) -> str | None:
    """The name that the model sent, if we have put it right and no reviewer has chosen another tool since."""
    written, name = message.response_metadata.get(_WRITTEN, {}).get(str(call["id"]), (None, None))
    return written if name == call["name"] else None


def _hints(tool: BaseTool) -> dict[str, bool] | None:
    """`langchain.mcp` nests a tool's annotations in its metadata. They are also read from the top of that."""
    if not tool.metadata:
        return None
    return hints_in(field(field(tool.metadata.get("mcp"), "tool"), "annotations") or tool.metadata)


def _schema(tool: BaseTool) -> Any:
    """The exact schema. LangChain's conversion for providers cuts recursive `$ref`s and drops keys named `title`."""
    model: Any = tool.args_schema
    if isinstance(model, dict):
        return model
    if isinstance(tool, SimpleTool) and not model:  # It takes one string, under a key that LangChain makes up.
        return convert_to_openai_tool(tool)["function"]["parameters"]
    shown: Any = tool.tool_call_schema
    return _schema_of_model(shown, model or shown)


@lru_cache(maxsize=512)
def _schema_of_model(shown: Any, validating: Any) -> dict[str, Any]:
    """The schema, with each alias-only field under its alias. LangChain shows it under its name, or not at all."""
    if not issubclass(shown, BaseModel):
        return dict(shown.schema())  # a model of pydantic 1
    schema: dict[str, Any] = shown.model_json_schema()
    try:
        keys = {name: each[0] for name, each in Tool(validating).aliases.items() if each and name not in each}
    except SchemaError:
        return schema
    properties = {keys.get(name, name): each for name, each in schema.get("properties", {}).items()}
    required = [keys.get(name, name) for name in schema.get("required", ())]
    return {**schema, "properties": {key: {} for key in keys.values()} | properties, "required": required}


def _stop_problem(message: AIMessage, call: Any) -> Problem | None:
    """Why a call may not run, if its reply was broken off, or its model declined and another took over."""
    blocks = message.content if isinstance(message.content, list) else []
    # LangChain's standard content keeps a block that it does not know, as a `fallback` is, under `value`.
    declined, _ = split_at_fallback([field(block, "value") or block for block in blocks])
    is_declined = any(field(block, "id") == call["id"] for block in declined)
    return stop_problem("refusal" if is_declined else stop_reason(message))


def _message_with(call_id: str | None, state: Any) -> AIMessage | None:
    """The latest message in a graph's state that holds this call."""
    fields = state if isinstance(state, dict) else getattr(state, "__dict__", {"messages": state})
    for messages in fields.values():
        for message in reversed(messages) if isinstance(messages, list) else ():
            if isinstance(message, AIMessage) and any(each["id"] == call_id for each in message.tool_calls):
                return message
    return None


def _refusal(request: ToolCallRequest, feedback: str) -> ToolMessage:
    sent = request.tool_call
    return ToolMessage(feedback, tool_call_id=sent["id"], name=sent["name"], status="error")
