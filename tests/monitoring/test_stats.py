import copy
import itertools
import multiprocessing
import os
import pickle
import random
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.monitoring.events import event, fed, traffic
from tests.support import array, obj
from tool_arg_coerce import Coercer, CoercionError, CoercionResult, CoercionStats
from tool_arg_coerce._monitoring import stats as stats_module

SCHEMA = obj(limit="integer", enabled="boolean", items=array(obj(qty="integer")))


@pytest.fixture
def ticking_clock(monkeypatch):
    monkeypatch.setattr(stats_module, "time", SimpleNamespace(time=itertools.count().__next__))


def test_live_rates_are_those_of_the_results():
    stats = CoercionStats()
    coercer = Coercer(SCHEMA, name="order", on_call=stats)
    calls = [{"limit": "1", "items": [{"qty": "1"}, {"qty": "2"}]}, {"limit": "1"}, {"enabled": "true"}, {}]
    assert CoercionResult.rates(map(coercer, calls)) == stats.rates("order")
    assert stats.rates("order") == {"limit": 0.5, "items[].qty": 0.25, "enabled": 0.25}
    assert stats.rule_counts("order") == {"text_to_integer": 2, "text_to_boolean": 1}


def test_refusals_are_counted_by_call_and_by_field():
    stats = CoercionStats()
    coercer = Coercer(SCHEMA, name="order", on_call=stats)
    for args in [{"limit": "x", "enabled": "x"}, {"limit": "x", "enabled": "true"}, '{"limit": ', {}]:
        with suppress(CoercionError):
            coercer(args)
    assert (stats.calls("order"), stats.refusal_rate("order")) == (4, 0.75)
    assert stats.refusal_rates("order") == {"limit": 0.5, "enabled": 0.25, "": 0.25}
    assert stats.rates("order") == {"enabled": 0.25}


def test_one_tool_all_tools_and_the_unnamed_one():
    stats = fed(CoercionStats(), [event("a", ["x"]), event("b", ["x"]), event("b"), event(None, ["y"])])
    assert stats.tools() == ["b", None, "a"]
    assert (stats.rates(), stats.rates("b"), stats.rates(None)) == ({"x": 0.5, "y": 0.25}, {"x": 0.5}, {"y": 1})
    assert (stats.calls("c"), stats.rates("c"), stats.refusal_rate("c"), stats.drift("c")) == (0, {}, 0, [])
    assert repr(stats) == "<CoercionStats calls=4 tools=3>"


def test_threads_lose_no_call():
    stats = CoercionStats()

    def work(worker):
        for index in range(1500):
            stats(event(converted=["limit", f"key{worker}-{index}"]) if index % 2 else event())
            if index % 500 == 0:
                CoercionStats().merge(stats).rates()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert (stats.calls(), stats.rates()["limit"]) == (6000, 0.5)


def test_stats_from_other_processes_merge():
    batches = [[event(converted=["limit"])] * 3, [event(refused=["limit"])]]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        total = CoercionStats().merge(*pool.map(fed, [CoercionStats()] * 2, batches))
    assert (total.calls(), total.rates(), total.refusal_rates()) == (4, {"limit": 0.75}, {"limit": 0.25})


@pytest.mark.parametrize("seed", range(3))
def test_merged_stats_are_what_one_would_have_seen(seed, ticking_clock):
    rng = random.Random(seed)
    whole, parts = CoercionStats(), [CoercionStats() for _ in range(3)]
    for each in traffic(rng, 3000, 0.05) + traffic(rng, 150, 0.4) + traffic(rng, 40, 0.5, "refused"):
        whole(each)
        rng.choices(parts, [6, 3, 1])[0](each)
    before = pickle.dumps(parts[1])
    merged = copy.copy(parts[0]).merge(parts[1], parts[2])
    for stats in (whole, merged):
        fed(stats, [event()] * 10)
    assert len(whole.drift()) == 2 and merged.drift() == whole.drift()
    assert (merged.rates(), merged.rule_counts()) == (whole.rates(), whole.rule_counts())
    assert pickle.dumps(parts[1]) == before and parts[0].calls() < 3000


def test_made_up_names_are_bounded_and_do_not_crowd_out_real_ones():
    stats = CoercionStats()
    for index in range(4000):
        stats(event(f"tool{index}" + "x" * 1000, refused=[()], code="unknown_tool"))
        stats(event(refused=[f"key{index}" + "y" * 1000], code=f"code{index}"))
        if index >= 2000 and index % 4 == 0:
            stats(event("late", ["limit"]))
            stats(event(converted=["limit"]))
    assert len(pickle.dumps(stats)) < 500_000
    assert len(stats.tools()) <= 500 and len(stats.refusal_rates("search")) <= 200
    assert (stats.calls(), stats.calls("late"), stats.calls("search")) == (9000, 500, 4500)
    assert stats.rates("search") == {"limit": 500 / 4500}
    assert stats.refusal_rate("(other)") == 1


def test_limits_hold_after_a_merge():
    parts = [fed(CoercionStats(), [event(f"t{n}", ["a"]), event(converted=[f"k{n}"])]) for n in range(20)]
    total = CoercionStats(max_tools=4, max_fields=4).merge(*parts)
    assert total.calls() == 40 and len(total.tools()) <= 4 and len(total.rates("search")) <= 4


def test_names_are_short_and_printable():
    name = "\x1b[2J\ud800" + "x" * 10**6
    stats = fed(CoercionStats(), [event(name, [name])] * 2)
    [tool], [key] = stats.tools(), stats.rates(name)
    assert all(each.isprintable() and len(each) <= 200 for each in (tool, key))
    assert stats.calls(tool) == stats.calls(name) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_counts_is_not_stuck():
    stats, held, release = CoercionStats(), threading.Event(), threading.Event()

    def hold():
        with stats._lock:
            held.set()
            release.wait()

    threading.Thread(target=hold).start()
    held.wait()
    child = multiprocessing.get_context("fork").Process(target=stats, args=[event()], daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child.start()
    release.set()
    child.join(20)
    assert child.exitcode == 0


def test_wrong_arguments():
    with pytest.raises(ValueError, match="max_fields takes a whole number from 1 up, not 0"):
        CoercionStats(max_fields=0)
    with pytest.raises(TypeError, match="merge takes CoercionStats"):
        CoercionStats().merge([CoercionStats()])
    with pytest.raises(ValueError, match="significance takes a number between 0 and 1, not 5"):
        CoercionStats().drift(significance=5)
