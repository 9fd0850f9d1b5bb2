"""Timing several contenders in turn, so that noise on the machine falls on all of them alike."""

import platform
import timeit
from importlib.metadata import version


def best_times(statements, names, rounds=150, seconds_a_turn=0.002):
    """The best time of each statement in seconds, over interleaved rounds."""
    timers = {label: timeit.Timer(statement, globals=names) for label, statement in statements.items()}
    repeats = {label: max(1, int(seconds_a_turn / min(timer.repeat(3, 1)))) for label, timer in timers.items()}
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(rounds):
        for label, timer in timers.items():
            best[label] = min(best[label], timer.timeit(repeats[label]) / repeats[label])
    return best


def describe_setup(*packages):
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"Python {platform.python_version()} on {platform.machine()}; {versions}"
