"""What reaches a tool in each framework: alone, with `@coerced` only, and with the adapter.

Run with `python -m benchmarks.frameworks`, with the extra `dev` installed. The inputs and the right answers are
model-labelled.
"""

import logging
import os
import platform
import time
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel

from tests.integrations.drivers import SETUPS
from tests.support import same
from tool_arg_coerce import coerced

FRAMEWORKS = {
    "MCP SDK": ("mcp", "mcp"),
    "FastMCP": ("fastmcp", "fastmcp"),
    "LangChain": ("langchain", "langchain"),
    "Pydantic AI": ("pydantic-ai", "pydantic-ai-slim"),
    "OpenAI Agents": ("openai-agents", "openai-agents"),
    "Anthropic": ("anthropic", "anthropic"),
}
REFUSED = None
# What is sent, and what the tool should receive.
CASES = [
    ({"limit": "20"}, {"limit": 20}),
    ({"exact": "false"}, {"exact": False}),
    ({"tags": '["a", "b"]'}, {"tags": ["a", "b"]}),
    ({"tags": "['a', 'b']"}, {"tags": ["a", "b"]}),
    ({"tags": "solo"}, {"tags": ["solo"]}),
    ({"tags": "ops,infra"}, {"tags": ["ops", "infra"]}),
    ({"span": '{"start": "1", "end": 2}'}, {"span": {"start": 1, "end": 2}}),
    ({"query": 14}, {"query": "14"}),
    ({"page": "null"}, {"page": None}),
    ({"limit": None}, {}),
    ({"order": '"new"'}, {"order": "new"}),
    ({"arguments": {"limit": 5}}, {"limit": 5}),
    ({"query": '["kept"]'}, {"query": '["kept"]'}),
    ({"limit": True}, REFUSED),
    ({"limit": "2.5"}, REFUSED),
    ({"tags": '["a", "b'}, REFUSED),
]
DEFAULTS = {"query": "", "limit": 10, "exact": False, "tags": [], "span": None, "page": 1, "order": "old"}
CLEAN_CALLS, REPEATS = 100, 5


class Span(BaseModel):
    start: int
    end: int


def make_tool(received):
    def search(
        query: str = "",
        limit: int = 10,
        exact: bool = False,
        tags: list[str] = [],  # noqa: B006
        span: Span | None = None,
        page: int | None = 1,
        order: Literal["old", "new"] = "old",
    ) -> str:
        values = query, limit, exact, tags, span and span.model_dump(), page, order
        received.append(dict(zip(DEFAULTS, values, strict=True)))
        return "found"

    return search


def score(driver, decorate, options):
    """How many calls ended as they should, and how many ran the tool with a wrong value."""
    right = wrong = 0
    for sent, meant in CASES:
        received = []
        driver({"search": decorate(make_tool(received))}, [("search", sent)], options)
        is_right = not received if meant is REFUSED else same(received, [DEFAULTS | meant])
        right += is_right
        wrong += bool(received) and not is_right
    return f"{right} right, {wrong} wrong"


def slowdown(driver):
    """A whole turn of clean calls with the adapter, compiling included, over the same without. Best of several."""
    calls = [("search", {"query": "a", "limit": 5, "tags": ["x"]})] * CLEAN_CALLS
    alone, adapted = [], []
    for _ in range(REPEATS):
        for times, options in ((alone, None), (adapted, {})):
            started = time.process_time()
            driver({"search": make_tool([])}, calls, options)
            times.append(time.process_time() - started)
    return f"{min(adapted) / min(alone):.2f}×"


def main():
    logging.disable()
    print("| Framework | Alone | With `@coerced` only | With the adapter | Time of a clean turn |")
    print("|---|---|---|---|---|")
    for title, (setup, package) in FRAMEWORKS.items():
        driver = SETUPS[setup][1]
        scores = (
            score(driver, lambda tool: tool, None),
            score(driver, coerced, None),
            score(driver, lambda tool: tool, {}),
        )
        print(f"| {title} {version(package)} | {' | '.join(scores)} | {slowdown(driver)} |")
    print(f"\n{len(CASES)} calls; Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
