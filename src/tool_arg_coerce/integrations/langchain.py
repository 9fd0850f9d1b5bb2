"""For LangChain: `create_agent(middleware=[CoercionMiddleware()])`. The tool hooks also fit LangGraph's `ToolNode`."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from .._compiled.options import Options
from ._adapter import Adapter, PerTool
from ._call import Call, report
from ._checker import Checker, ToolView, Verdict, guard_behind, no_function
from ._imports import requires

with requires("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.types import Command

__all__ = ["CoercionMiddleware"]

# In a message's `response_metadata`, where it outlives an interrupt: the id of each call that has been judged and
# reported, with the feedback if its arguments could not even be read.
_JUDGED = "tool_arg_coerce"

_Reply = ToolMessage | Command[Any]


class CoercionMiddleware(AgentMiddleware[Any, Any]):
    """Coerces tool calls as the model makes them, so that approvals see what will run. List it last.

    A refused call gets a `ToolMessage` with `status="error"` and the feedback. `tools` has options for single tools,
    by name.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._adapter = Adapter(tools, options)

    def coerce_message(self, message: AIMessage, tools: Iterable[Any]) -> AIMessage:
        """A copy of a model's message with its calls coerced, for a graph of your own that approves them."""
        return self._coerce_message(message, tools, is_async=False, answers_unread=False)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._coerce_response(handler(request), request, is_async=False)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return self._coerce_response(await handler(request), request, is_async=True)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        if request.tool is None:
            return handler(request)
        call, request, feedback = self._begin(request, request.tool, is_async=False)
        if not feedback:
            with call.handing_off():
                reply = handler(request)
            if not call.is_refused:
                return reply
        return _refusal(request, feedback or call.refusal())

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        if request.tool is None:
            return await handler(request)
        call, request, feedback = self._begin(request, request.tool, is_async=True)
        if not feedback:
            with call.handing_off():
                reply = await handler(request)
            if not call.is_refused:
                return reply
        return _refusal(request, feedback or call.refusal())

    def _coerce_response(
        self, response: ModelResponse[Any], request: ModelRequest[Any], is_async: bool
    ) -> ModelResponse[Any]:
        messages = [
            self._coerce_message(each, request.tools, is_async, answers_unread=True)
            if isinstance(each, AIMessage)
            else each
            for each in response.result
        ]
        return replace(response, result=messages)

    def _coerce_message(
        self, message: AIMessage, tools: Iterable[Any], is_async: bool, answers_unread: bool
    ) -> AIMessage:
        if _JUDGED in message.response_metadata or not (message.tool_calls or message.invalid_tool_calls):
            return message
        known = {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
        self._adapter.warn_of_names(known)
        judged: dict[str, str] = {}

        def judge(sent: Any) -> Verdict | None:
            if sent["name"] not in known:
                return None
            checker = self._checker(known[sent["name"]], is_async)
            verdict = checker.judge(sent["args"])
            report(checker, verdict)
            judged.setdefault(str(sent["id"]), "")
            return verdict

        calls: list[Any] = []
        invalid = []
        for sent in message.tool_calls:
            verdict = judge(sent)
            calls.append({**sent, "args": verdict.value} if verdict and not verdict.problems else sent)
        # LangChain sets aside argument text that is not JSON, and would end the run without a word to the model.
        for unread in message.invalid_tool_calls:
            verdict = judge(unread) if unread["id"] and unread["args"] else None
            call: Any = {"name": unread["name"], "args": {}, "id": unread["id"], "type": "tool_call"}
            if verdict and not verdict.problems and isinstance(verdict.value, dict):
                calls.append({**call, "args": verdict.value})
            elif verdict and verdict.problems and answers_unread:
                calls.append(call)
                judged[str(unread["id"])] = verdict.feedback()
            else:
                invalid.append(unread)
        noted = {**message.response_metadata, _JUDGED: judged}
        return message.model_copy(
            update={"tool_calls": calls, "invalid_tool_calls": invalid, "response_metadata": noted}
        )

    def _begin(self, request: ToolCallRequest, tool: BaseTool, is_async: bool) -> tuple[Call, ToolCallRequest, str]:
        """The hand-off, the request to go on with, and the feedback if there is no going on."""
        checker, sent = self._checker(tool, is_async), request.tool_call
        judged = _judged_with(sent["id"], request.state)
        is_reported = judged is not None and str(sent["id"]) in judged
        if judged is not None and not is_reported:
            checker = checker.exact()  # The model hook did not know this tool, so approvals saw the call as sent.
        verdict = checker.judge(sent["args"])
        if not is_reported:
            report(checker, verdict)
        feedback = judged.get(str(sent["id"])) if judged and not sent["args"] else None
        if verdict.records and not verdict.problems:
            request = request.override(tool_call={**sent, "args": verdict.value})
        call = Call(checker, verdict.value, is_settled=True)
        return call, request, feedback or (verdict.feedback() if verdict.problems else "")

    def _checker(self, tool: BaseTool, is_async: bool) -> Checker:
        # `_run` and `_arun` are what a subclass of `BaseTool` writes.
        names = ("coroutine", "func", "_arun", "_run") if is_async else ("func", "coroutine", "_run", "_arun")
        functions = [function for name in names if (function := getattr(tool, name, None))]
        function = next(filter(guard_behind, functions), None)
        is_built = not isinstance(tool.args_schema, dict)
        models = (tool.args_schema, tool.tool_call_schema) if is_built else ()
        schema = convert_to_openai_tool(tool)["function"].get("parameters")
        keeps_undeclared = getattr(tool.args_schema, "model_config", {"extra": "allow"}).get("extra") == "allow"
        view = ToolView(tool.name, schema, function or no_function, (function, *models), is_built=is_built)
        return self._adapter.checker(view._replace(drops_undeclared=not keeps_undeclared))


def _judged_with(call_id: str | None, state: Any) -> dict[str, str] | None:
    """What the model hook noted on the message that holds this call, or None if it has not seen that message."""
    fields = state if isinstance(state, dict) else getattr(state, "__dict__", {"messages": state})
    for messages in fields.values():
        for message in reversed(messages) if isinstance(messages, list) else ():
            if isinstance(message, AIMessage) and any(each["id"] == call_id for each in message.tool_calls):
                return message.response_metadata.get(_JUDGED)
    return None


def _refusal(request: ToolCallRequest, feedback: str) -> ToolMessage:
    sent = request.tool_call
    return ToolMessage(feedback, tool_call_id=sent["id"], name=sent["name"], status="error")
