"""What reaches a tool in each framework: alone, with `@coerced`, and with the adapter.

Run with `python -m benchmarks.frameworks`; it shows the frameworks that are installed. The inputs and the right answers
are model-labelled.
"""

import logging
import os
import platform
import time
from contextlib import suppress
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel

from tests.frameworks.drivers import FRAMEWORKS, WITH_ADAPTERS, is_installed
from tests.support import same
from tool_arg_coerce import CoercionError, coerced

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
        """Search."""
        values = query, limit, exact, tags, span.model_dump() if isinstance(span, Span) else span, page, order
        received.append(dict(zip(DEFAULTS, values, strict=True)))
        return "found"

    return search


def concerns_one_value(sent):
    """An annotation sees one parameter's value, and not an envelope around all of them."""
    return sent.keys() <= DEFAULTS.keys()


def score(driver, decorate, options):
    """How many calls ended as they should, and how many ran the tool with a wrong value."""
    right = wrong = 0
    for sent, meant in CASES:
        received = []
        with suppress(CoercionError):  # Under ADK alone, a refusal by the function ends the run.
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
    print("| Framework | Alone | `@coerced` | With the adapter | Its time for a clean turn |")
    print("|---|---|---|---|---|")
    for title in filter(is_installed, FRAMEWORKS):
        package, _, driver = FRAMEWORKS[title]
        cells = [score(driver, decorate, None) for decorate in (lambda tool: tool, coerced)]
        cells += [score(driver, lambda tool: tool, {}), slowdown(driver)] if title in WITH_ADAPTERS else ["", ""]
        print(f"| {title.rstrip(' 12')} {version(package)} | {' | '.join(cells)} |")
    print(f"\n{len(CASES)} calls; Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
