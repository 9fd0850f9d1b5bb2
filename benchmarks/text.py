"""Reading calls out of text: accuracy on recorded replies, the cost of a reply, and how time grows with length.

TOOL_ARG_COERCE_CORPUS=... python -m benchmarks.text

Without the corpus the first table is left out. `agent-tool-parser` is scored beside it if it is installed.
"""

import json
import os
import time
import timeit
from collections import Counter
from importlib.util import find_spec

from benchmarks.scoring import corpus_rows, is_accepted
from tests.text.samples import HOSTILE, TOOLS, WRITERS, outcome

ARGS = {"port": "Brest", "days": 2, "metric": True}
PROSE = "High water at Brest is at 06:42 and 19:05 today, and the range is about six metres.\n" * 5
TYPICAL = ("hermes", "fenced_json/bare", "pythonic", "qwen_xml", "harmony", "gemma")


def pair_off(calls, truth):
    """Whether the calls are the leaderboard's, in any order."""
    if not calls or not truth:
        return not calls and not truth
    name, args = calls[0]["name"].replace(".", "_"), calls[0]["args"]
    return len(calls) == len(truth) and any(
        name == answer["name"].replace(".", "_")
        and is_accepted(args, answer["args"])
        and pair_off(calls[1:], truth[:index] + truth[index + 1 :])
        for index, answer in enumerate(truth)
    )


def peer(text, tools):
    from agent_tool_parser import try_parse_tool_calls

    try:
        return [{"name": each.name, "args": each.args} for each in try_parse_tool_calls(text) or ()]
    except KeyboardInterrupt:
        raise
    except BaseException:  # Its Rust core panics on some replies, and a panic is no Exception.
        return "error"


def verdict(found, row):
    if isinstance(found, str):
        return "error"
    if pair_off(found, [] if row["label"] == "no_call" else row["truth"]):
        return "accepted"
    return "other calls" if found else "no call"


def print_accuracy():
    rows = corpus_rows("recorded_text.jsonl")
    readers = {"tool-arg-coerce": outcome} | ({"agent-tool-parser": peer} if find_spec("agent_tool_parser") else {})
    print("| Label | Replies | Reader | Accepted answer | Other calls | Error | No call found |\n" + "|---" * 7 + "|")
    for label in ("correct", "mistyped", "undecoded", "no_call"):
        chosen = [row for row in rows if row["label"] == label]
        for name, read in readers.items():
            counts = Counter(verdict(read(row["text"], row["tools"]), row) for row in chosen)
            accepted = f"{counts['accepted']} ({counts['accepted'] / len(chosen):.0%})"
            others = " | ".join(str(counts[each]) for each in ("other calls", "error", "no call"))
            print(f"| `{label}` | {len(chosen)} | {name} | {accepted} | {others} |")
    print()


def best(function, number, repeat):
    return min(timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)) / number


def print_cost():
    encoded = json.dumps({"name": "get_tide", "arguments": ARGS})
    unit = best(lambda: json.loads(encoded), 5000, 7)
    replies = {f"`{form.partition('/')[0]}`": WRITERS[form]("get_tide", ARGS) for form in TYPICAL}
    print("| Reply | Without tools | With six tools | The latter, in `json.loads` of the call |\n|---|---|---|---|")
    for name, text in {**replies, f"{len(PROSE)} characters of prose": PROSE}.items():
        bare, typed = (best(lambda: outcome(text, tools), 300, 7) for tools in (None, TOOLS))  # noqa: B023
        print(f"| {name} | {bare * 1e6:.0f} µs | {typed * 1e6:.0f} µs | {typed / unit:.0f}× |")
    print()


def print_growth(shown=4):
    def seconds(start, piece, size):
        text = start + piece * (size // len(piece))
        return best(lambda: outcome(text), 1, 2)

    times = {name: [seconds(*parts, size) for size in (2**18, 2**20)] for name, parts in HOSTILE.items()}
    slowest = sorted(times, key=lambda name: -times[name][1])[:shown]
    print("| Text | 256 kB | 1 MB | Ratio (4 is linear) |\n|---|---|---|---|")
    for name in dict.fromkeys([*slowest, "unclosed markers", "unclosed brackets", "prose"]):
        small, large = times[name]
        print(f"| {name} | {small * 1e3:.1f} ms | {large * 1e3:.1f} ms | {large / small:.1f} |")


def main():
    if os.environ.get("TOOL_ARG_COERCE_CORPUS"):
        print_accuracy()
    print_cost()
    print_growth()


if __name__ == "__main__":
    main()
