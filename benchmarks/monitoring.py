"""What the hooks cost, and the commands on long files: python -m benchmarks.monitoring [LINES]

A hook's time is the best of 15 runs of 1,000 calls with two arguments. Each command runs once in a process of its own,
start-up included, beside one that only calls `json.loads` on every line. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from tool_arg_coerce import Coercer, CoercionStats, JsonlLog

SAMPLE = Path(__file__).parent.parent / "examples" / "monitoring"
# ru_maxrss would start from this process's own peak.
PEAK = "print(next(l for l in open('/proc/self/status') if 'VmHWM' in l).split()[1], file=sys.stderr)"
COMMAND = f"import sys; from tool_arg_coerce._cli.main import main; assert main(sys.argv[1:]) < 2; {PEAK}"
BASELINE = f"import json, sys\nfor line in open(sys.argv[1]): json.loads(line)\n{PEAK}"


def hook_costs(folder):
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    from tool_arg_coerce.integrations.otel import OtelMetrics

    hooks = {
        "None": None,
        "One that does nothing": lambda event: None,
        "`CoercionStats`": CoercionStats(),
        "`JsonlLog`": JsonlLog(folder / "hook.jsonl"),
        "`OtelMetrics`, with the SDK": OtelMetrics(MeterProvider([InMemoryMetricReader()])),
    }
    tool = json.loads((SAMPLE / "tools.json").read_text())[0]
    print("| Hook | Clean call | Call with one conversion |\n|---|---|---|")
    for name, hook in hooks.items():
        coercer = Coercer(tool, on_call=hook)
        costs = [
            min(timeit.repeat("coercer(args)", number=1000, repeat=15, globals={"coercer": coercer, "args": args}))
            for args in ({"query": "lamp", "limit": 5}, {"query": "lamp", "limit": "5"})
        ]
        print(f"| {name} | {costs[0] * 1000:.1f} µs | {costs[1] * 1000:.1f} µs |")


def write_log(path, lines):
    sample = [json.loads(line) for line in (SAMPLE / "log.jsonl").read_text().splitlines()]
    with open(path, "w") as file:
        for index, line in enumerate(islice(cycle(sample), lines)):
            line["time"] = f"{datetime(2026, 3, 2) + timedelta(seconds=index):%Y-%m-%dT%H:%M:%S}.000Z"
            file.write(json.dumps(line, separators=(",", ":")) + "\n")


def write_calls(path, lines):
    """The sample's five calls in providers' shapes: one clean, three converted and one refused."""
    sample = (SAMPLE / "calls.jsonl").read_text().splitlines(keepends=True)
    with open(path, "w") as file:
        file.writelines(islice(cycle(line for line in sample if line[0] == "{" and '"role"' not in line), lines))


def measure(code, *arguments):
    """CPU seconds and peak megabytes, start-up included."""
    start = sum(os.times()[2:4])
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return sum(os.times()[2:4]) - start, int(done.stderr.split()[-1]) / 1024


def command_costs(folder, most):
    commands = {
        "report --html": (write_log, ["report", "--html", folder / "report.html"]),
        "check --json": (write_calls, ["check", "--json", "--tools", SAMPLE / "tools.json"]),
    }
    print("\n| Command | Lines | CPU time | Times `json.loads` alone | Peak memory |\n|---|---|---|---|---|")
    for name, (write, arguments) in commands.items():
        for lines in (most // 10, most):
            write(folder / "input.jsonl", lines)
            baseline, _ = measure(BASELINE, folder / "input.jsonl")
            seconds, memory = measure(COMMAND, *arguments, folder / "input.jsonl")
            print(f"| `{name}` | {lines:,} | {seconds:.1f} s | {seconds / baseline:.1f} | {memory:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hook_costs(Path(scratch))
        command_costs(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
