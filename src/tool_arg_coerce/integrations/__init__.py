"""Adapters for frameworks and for OpenTelemetry. Each module needs its own extra.

To add an adapter, use these private parts of the package:

1. Find the framework's last extension point before it validates, and before any approval.
2. Keep the user's options in a `ToolSet`. On each call, give its `hosted` the name and schema that the model sees, the
   function (None if there is no way to it), and a `Host`, which says how the framework treats the tool.
3. Make a `HostedCall` of the result, which checks the arguments. Its `run` or `arun` reports the call, and then calls
   either the framework's dispatch or your way of refusing.
4. Import the framework inside `requires(...)`, give it an extra, and add a driver to `tests/integrations/drivers.py`,
   so that the tests which all adapters share run through it.

For a framework that keeps its tools in a dict and validates nothing:

>>> from tool_arg_coerce import coerced
>>> from tool_arg_coerce._tool.descriptions import Host
>>> from tool_arg_coerce._tool.hosted import HostedCall
>>> from tool_arg_coerce._tool.toolset import ToolSet
>>> toolset = ToolSet({"fuzzy_enums": True})
>>> def dispatch(tool, sent):
...     function = tool["function"]
...     hosting = toolset.hosted(tool["name"], tool["schema"], function, Host(types=(function,), builds=False))
...     return HostedCall(hosting, sent).run(lambda arguments: function(**arguments), refuse=lambda feedback: feedback)
>>> @coerced(strict={"force"})
... def delete(count: int, force: bool):
...     return count
>>> schema = {"type": "object", "properties": {"count": {"type": "integer"}, "force": {"type": "boolean"}}}
>>> tool = {"name": "delete", "function": delete, "schema": schema}
>>> dispatch(tool, {"count": "2", "force": False})
2
>>> "Send true, without quotes." in dispatch(tool, {"count": 2, "force": "true"})
True

`anthropic.py` is such an adapter, with one extension point around a call. If the framework:

- approves between two extension points, follow `pydantic_ai.py`. In the first, `report()` a `HostedCall`, and pass on
  its `arguments` or its `feedback()`. In the second, run `HostedCall(hosting, arguments, Verdict(arguments))`, which
  only hands off. Wrap the framework's validation in `open()` too, so that the early checks stand aside.
- shows one call to several hooks, pass `reports=False` in all but the first, as in `strands.py`.
- shows a reply before anything judges its calls, put mangled names right with `_names.py`, as in `google_adk.py`.
- shows why the reply ended, pass `problem=stop_problem(reason)`, as in `langchain.py`.
- has tools that come and go, show them all to `ToolSet.survey`, as in `mcp.py`.
- does not document an attribute, read it with `read_private`. If that gives `ABSENT` for the function, pass it on to
  `hosted`, which makes the tool strict.
"""
