"""What needs no framework."""

import importlib.metadata
import sys
from functools import partial

import pytest

from tests.support import obj
from tool_arg_coerce import Coercer, coerced
from tool_arg_coerce._tool.descriptions import Host
from tool_arg_coerce._tool.hosted import HostedCall
from tool_arg_coerce._tool.toolset import ToolSet

PACKAGES = {
    "mcp": ("mcp", "mcp"),
    "fastmcp": ("fastmcp", "fastmcp"),
    "langchain": ("langchain", "langchain"),
    "pydantic_ai": ("pydantic_ai", "pydantic-ai-slim"),
    "openai_agents": ("agents", "openai-agents"),
    "anthropic": ("anthropic", "anthropic"),
    "google_adk": ("google.adk", "google-adk"),
    "strands": ("strands", "strands-agents"),
}


@pytest.mark.parametrize("adapter", PACKAGES)
def test_a_missing_framework_is_named(adapter, monkeypatch):
    module, package = PACKAGES[adapter]
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"tool_arg_coerce.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=f'pip install --upgrade "{package}".*@coerced'):
        importlib.import_module(f"tool_arg_coerce.integrations.{adapter}")


@pytest.mark.parametrize("adapter", PACKAGES)
def test_a_framework_that_is_too_old_is_named_with_the_oldest_that_works(adapter, monkeypatch):
    package = PACKAGES[adapter][1]
    floors = [f'{package}-other>=1; extra == "dev"', f'{package}>=2.10; extra == "{adapter}"']
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: floors)
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.9.1rc1")
    monkeypatch.delitem(sys.modules, f"tool_arg_coerce.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=f"needs {package} 2.10 or later, not 2.9.1rc1.*@coerced"):
        importlib.import_module(f"tool_arg_coerce.integrations.{adapter}")


def test_agnos_context_types_stay_out_of_schemas():
    pytest.importorskip("agno")
    from agno.agent import Agent
    from agno.run import RunContext
    from agno.team import Team

    def look(count: int, run_context: RunContext, agent: Agent, team: Team | None = None) -> None: ...

    assert list(Coercer(look).schema["properties"]) == ["count"]


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        (None, {"stict": True}, 'did you mean "strict"'),
        ({"delete": {"stict": True}}, {}, 'did you mean "strict"'),
        (["delete"], {}, "takes options by the name of a tool"),
        ({"strict": True}, {}, "takes options by the name of a tool"),
        (None, {"name": "all"}, "is for one tool"),
    ],
)
def test_bad_options_are_refused_at_once(tools, options, message):
    with pytest.raises(TypeError, match=message):
        ToolSet(options, tools)


def call(toolset, schema, sent, function=None):
    return HostedCall(toolset.hosted("t", schema, function, Host((function,))), sent)


def test_a_name_given_for_one_tool_is_used_in_its_feedback():
    refused = call(ToolSet({}, {"t": {"name": "Search"}}), obj(count="integer"), {"count": "x"})
    assert refused.feedback().startswith("The call to Search was not run")


def test_unchanged_arguments_are_handed_on_as_the_same_object():
    for sent in ({"count": 1}, '{ "count":1 }', None):
        assert call(ToolSet(), obj(count="integer"), sent).arguments is sent


def test_a_schema_that_changes_from_one_to_true_is_noticed():
    toolset = ToolSet()
    assert [call(toolset, obj(a={"const": each}), {"a": True}).is_refused for each in (True, 1)] == [False, True]


def test_a_partial_or_a_callable_object_keeps_its_strictness():
    class Deleter:
        @coerced(strict={"force"})
        def __call__(self, force: bool, depth: int) -> None: ...

    for function in (Deleter(), partial(Deleter().__call__)):
        refused = call(ToolSet(), obj(force="boolean", depth="integer"), {"force": "true", "depth": "1"}, function)
        assert [each.key for each in refused.verdict.problems] == ["force"]


def test_an_adapter_without_its_extra_says_what_to_install(monkeypatch):
    pytest.importorskip("mcp")
    monkeypatch.setitem(sys.modules, "packaging.requirements", None)
    monkeypatch.delitem(sys.modules, "tool_arg_coerce.integrations.mcp", raising=False)
    with pytest.raises(ImportError, match="pip install packaging"):
        importlib.import_module("tool_arg_coerce.integrations.mcp")
