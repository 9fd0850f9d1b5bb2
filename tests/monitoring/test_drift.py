import random
from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.drift import delay, first_alarm
from tests.monitoring.events import event, fed, traffic
from tool_arg_coerce import CoercionStats
from tool_arg_coerce._monitoring.drift import Table, fisher_p_value


def exactly(calls, one_in, kind="converted"):
    return [event(**{kind: ["limit"]}) if index % one_in == 0 else event() for index in range(calls)]


@pytest.mark.parametrize("past", [300, 1000])
def test_a_move_from_5_to_40_percent_shows_within_100_calls(past):
    assert max(delay(seed, past, 0.05, 0.4) for seed in range(30)) <= 100


@pytest.mark.parametrize("rate", [0, 0.05, 0.5, 1])
def test_a_steady_rate_raises_no_alarm_in_thousands_of_calls(rate):
    assert first_alarm(CoercionStats(), random.Random(rate), rate, 5000) is None


@pytest.mark.parametrize("kind", ["converted", "refused"])
def test_a_drift_gives_both_rates(kind):
    stats = fed(CoercionStats(), exactly(1000, 20, kind) + exactly(100, 2, kind) + [event("quiet")] * 500)
    [drift] = stats.drift()
    assert (drift.tool, drift.key, drift.kind) == ("search", "limit", kind)
    assert (drift.earlier_rate, drift.recent_rate, drift.earlier_calls, drift.recent_calls) == (0.05, 0.5, 1000, 100)
    assert str(drift) == f"search: limit was {kind} in 50% of the last 100 calls, and in 5% of the 1,000 before"
    assert stats.drift("search") == [drift] and stats.drift("quiet") == []
    assert stats.drift(significance=drift.p_value / 2) == []


def test_a_fall_is_drift_and_so_is_a_field_never_seen_before():
    [fall] = fed(CoercionStats(), exactly(500, 2) + [event()] * 1200).drift()
    [rise] = fed(CoercionStats(), [event()] * 500 + exactly(50, 2)).drift()
    assert (fall.recent_rate, rise.earlier_rate, rise.recent_rate) == (0, 0, 0.5)


def test_too_short_a_past_and_too_small_a_change_are_not_drift():
    assert fed(CoercionStats(), [event()] * 30 + exactly(30, 1)).drift() == []
    assert fed(CoercionStats(), [event()] * 20_000 + exactly(1000, 250)).drift() == []


def test_a_field_that_was_forgotten_raises_no_false_alarm():
    stats = CoercionStats(max_fields=4)
    for index, each in enumerate(traffic(random.Random(0), 5000, 0.1)):
        stats(event(converted=[*(record.path for record in each.coercions), "a", "b", "c", f"made{index}"]))
    fed(stats, [event(converted=["a", "b", "c"] + ["limit"] * (index % 10 == 0)) for index in range(300)])
    assert stats.rates()["limit"] < 0.02 and stats.drift() == []


def test_drift_shows_through_a_flood_of_made_up_keys():
    stats = CoercionStats()
    for index in range(3100):
        stats(event(converted=["limit"] * (index >= 3000 and index % 2), refused=[f"made{index}"]))
    assert [drift.key for drift in stats.drift()] == ["limit"]


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).filter(lambda c: sum(c[:2]) and sum(c[2:])))
def test_the_p_value_is_fishers(cells):
    table = Table(cells[0], cells[0] + cells[1], cells[2], cells[2] + cells[3])
    hits = table.earlier_hits + table.recent_hits
    tail = range(table.recent_hits + 1) if table.change < 0 else range(table.recent_hits, hits + 1)
    ways = sum(comb(table.recent_calls, k) * comb(table.earlier_calls, hits - k) for k in tail)
    assert fisher_p_value(table) == pytest.approx(
        float(min(1, 2 * Fraction(ways, comb(sum(cells), hits)))), abs=0, rel=1e-9
    )
