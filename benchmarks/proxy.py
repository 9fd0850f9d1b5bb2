"""What the MCP proxy adds to a call's round trip: `python -m benchmarks.proxy`."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

# It answers at once, so that the proxy's share is not lost in the server's.
SERVER = """
import json, sys
types = {"query": "string", "limit": "integer", "exact": "boolean", "tags": "array"}
schema = {"type": "object", "properties": {key: {"type": each} for key, each in types.items()}, "required": ["query"]}
for line in sys.stdin.buffer:
    request = json.loads(line)
    if request["method"] == "tools/list":
        result = {"tools": [{"name": "search", "inputSchema": schema}], "ttlMs": int(sys.argv[1])}
    else:
        result = {"content": [{"type": "text", "text": repr(request["params"]["arguments"]["limit"])}]}
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\\n")
    sys.stdout.buffer.flush()
"""
CLEAN = {"query": "canals of Ghent", "limit": 20, "exact": False, "tags": ["travel", "maps"]}
QUOTED = {"query": "canals of Ghent", "limit": "20", "exact": "false", "tags": '["travel", "maps"]'}
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
ROUNDS = 20


def round_trip(process, data):
    start = time.perf_counter()
    process.stdin.write(data)
    process.stdin.flush()
    answer = process.stdout.readline()
    return time.perf_counter() - start, answer


def measure(arguments, *, options=(), meta=None, ttl=60_000, expect=b'"text": "20"', calls=100):
    """Milliseconds for each call, direct and through the proxy, taken in alternating rounds."""
    params = {"name": "search", "arguments": arguments, **({"_meta": meta} if meta else {})}
    data = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n"
    server = [sys.executable, "-c", SERVER, str(ttl)]
    commands = server, [sys.executable, "-m", "tool_arg_coerce", "proxy", *options, "--", *server]
    times = [], []
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        _, (_, answer) = (round_trip(process, data) for process in processes)
        if expect not in answer:
            raise SystemExit(f"Unexpected answer from the proxy: {answer!r}")
        for _ in range(ROUNDS):
            for process, taken in zip(processes, times, strict=True):
                taken += [1000 * round_trip(process, data)[0] for _ in range(calls)]
    return times


def main():
    print("| Call | Direct | Through the proxy | Added | Ratio | Through the proxy, 95th percentile |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        cases = {
            "Clean": (CLEAN, {}),
            "Three values converted": (QUOTED, {}),
            "Converted, with `--log`": (QUOTED, {"options": ["--log", str(Path(folder) / "calls.jsonl")]}),
            "Refused": ({**CLEAN, "limit": "many"}, {"expect": b'"isError": true'}),
            "Converted, 2026-07-28, list still fresh": (QUOTED, {"meta": ENVELOPE}),
            "Converted, 2026-07-28, `ttlMs` of 0": (QUOTED, {"meta": ENVELOPE, "ttl": 0}),
            "Clean, 5 MB of text": ({**CLEAN, "query": "x" * 5_000_000}, {"calls": 2}),
        }
        for label, (arguments, settings) in cases.items():
            direct, proxied = measure(arguments, **settings)
            alone, through = statistics.median(direct), statistics.median(proxied)
            slow = statistics.quantiles(proxied, n=20)[-1]
            cells = [f"{each:.{2 if through < 10 else 0}f} ms" for each in (alone, through, through - alone, slow)]
            print(f"| {label} | {' | '.join(cells[:3])} | {through / alone:.1f} | {cells[3]} |")


if __name__ == "__main__":
    main()
