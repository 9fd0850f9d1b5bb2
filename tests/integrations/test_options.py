"""What needs no framework."""

import importlib
import sys
from functools import partial

import pytest

from tests.support import obj
from tool_arg_coerce import coerced
from tool_arg_coerce.integrations._adapter import Adapter
from tool_arg_coerce.integrations._checker import ToolView

PACKAGES = {
    "mcp": ("mcp", "mcp"),
    "fastmcp": ("fastmcp", "fastmcp"),
    "langchain": ("langchain", "langchain"),
    "pydantic_ai": ("pydantic_ai", "pydantic-ai-slim"),
    "openai_agents": ("agents", "openai-agents"),
    "anthropic": ("anthropic", "anthropic"),
}


@pytest.mark.parametrize("adapter", PACKAGES)
def test_a_missing_framework_is_named(adapter, monkeypatch):
    module, package = PACKAGES[adapter]
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"tool_arg_coerce.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=f'pip install --upgrade "{package}"'):
        importlib.import_module(f"tool_arg_coerce.integrations.{adapter}")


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
        Adapter(tools, options)


def test_a_name_given_for_one_tool_is_used_in_its_feedback():
    checker = Adapter({"t": {"name": "Search"}}, {}).checker(ToolView("t", obj(count="integer")))
    assert checker.judge({"count": "x"}).feedback().startswith("The call to Search was not run")


def test_unchanged_arguments_are_handed_on_as_the_same_object():
    checker = Adapter(None, {}).checker(ToolView("t", obj(count="integer")))
    for sent in ({"count": 1}, '{ "count":1 }', None):
        assert checker.judge(sent).arguments is sent


def test_a_schema_that_changes_from_one_to_true_is_noticed():
    adapter = Adapter(None, {})
    verdicts = [adapter.checker(ToolView("t", obj(a={"const": each}))).judge({"a": True}) for each in (True, 1)]
    assert [bool(verdict.problems) for verdict in verdicts] == [False, True]


def test_a_partial_or_a_callable_object_keeps_its_strictness():
    class Deleter:
        @coerced(strict={"force"})
        def __call__(self, force: bool, depth: int) -> None: ...

    for function in (Deleter(), partial(Deleter().__call__, depth=1)):
        checker = Adapter(None, {}).checker(ToolView("t", obj(force="boolean", depth="integer"), function, (function,)))
        assert [each.key for each in checker.judge({"force": "true", "depth": "1"}).problems] == ["force"]
