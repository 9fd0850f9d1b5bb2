"""How soon drift shows, and how often it is a false alarm: python -m benchmarks.drift [RUNS]

Every call is converted at random, at the stated rate, and `drift()` is asked after each one. Seeded.
"""

import random
import statistics
import sys

from tool_arg_coerce import CallEvent, Coercion, CoercionStats

CLEAN = CallEvent("search", (), (), {})
CONVERTED = CallEvent("search", (Coercion(("limit",), "text_to_integer", "5", 5),), (), {})
CHANGES = [(100, 0.05, 0.4), (200, 0.05, 0.4), (1000, 0.05, 0.4), (1000, 0.05, 0.2), (1000, 0, 0.1), (1000, 0.4, 0.05)]
STEADY = [0.05, 0.4]
STEADY_CALLS = 5000
PATIENCE = 1000


def first_alarm(stats, rng, rate, calls):
    """The number of the first of these calls after which there is drift, or None."""
    for call in range(1, calls + 1):
        stats(CONVERTED if rng.random() < rate else CLEAN)
        if stats.drift():
            return call
    return None


def delay(seed, past, before, after):
    rng, stats = random.Random(seed), CoercionStats()
    for _ in range(past):
        stats(CONVERTED if rng.random() < before else CLEAN)
    return first_alarm(stats, rng, after, PATIENCE) or float("inf")


def main(runs):
    print("| Change | Earlier calls | Runs | Shown within 100 calls | Median delay, in calls |\n|---|---|---|---|---|")
    for past, before, after in CHANGES:
        delays = [delay(seed, past, before, after) for seed in range(runs)]
        share = sum(each <= 100 for each in delays) / runs
        print(f"| {before:.0%} to {after:.0%} | {past:,} | {runs:,} | {share:.1%} | {statistics.median(delays):.0f} |")
    print("\n| Steady rate | Calls in a run | Runs | Runs with any alarm |\n|---|---|---|---|")
    steady_runs = max(1, runs // 5)
    for rate in STEADY:
        alarms = [first_alarm(CoercionStats(), random.Random(seed), rate, STEADY_CALLS) for seed in range(steady_runs)]
        print(f"| {rate:.0%} | {STEADY_CALLS:,} | {steady_runs:,} | {sum(map(bool, alarms))} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
