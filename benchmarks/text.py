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
from tests.text.samples import DENSEST, HOSTILE, TOOLS, WRITERS, cut, follow, outcome, whole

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


def print_growth(shown=5):
    texts = HOSTILE | DENSEST

    def seconds(start, piece, size):
        text = start + piece * (size // len(piece))
        return best(lambda: whole(text), 1, 1)

    # The rounds are interleaved, so that a busy spell of the machine does not fall on one text alone.
    rounds = [{name: [seconds(*parts, n) for n in (2**20, 2**22)] for name, parts in texts.items()} for _ in range(2)]
    times = {name: [min(each[name][index] for each in rounds) for index in (0, 1)] for name in texts}
    slowest = sorted(times, key=lambda name: -times[name][0])[:shown]
    print(f"| Text, of {len(texts)} | 1 MB | 4 MB | Ratio (4 is linear) |\n|---|---|---|---|")
    for name in dict.fromkeys([*slowest, "empty calls", "a broken list on each line", "unclosed markers", "prose"]):
        small, large = times[name]
        print(f"| {name} | {small * 1e3:,.0f} ms | {large * 1e3:,.0f} ms | {large / small:.1f} |")
    print()


def print_streams():
    """A file written through one call, and the same as prose, in deltas of four characters."""
    line = '    print("High water is at six, or so.")\n'
    writers = {
        "a `hermes` call": lambda body: WRITERS["hermes"]("save_note", {"body": body}),
        "a `qwen_xml` call": lambda body: WRITERS["qwen_xml"]("save_note", {"body": body}),
        "reasoning": lambda body: f"<think>{body}</think>",
        "empty calls": lambda body: "lookup()\n" * (len(body) // 9),
        "prose": lambda body: PROSE * (len(body) // len(PROSE)),
    }
    print("| Stream | 16 kB | 160 kB | 1.6 MB | Last ratio (10 is linear) | Each delta |\n" + "|---" * 6 + "|")
    for name, write in writers.items():
        times = []
        for scale in (1, 10, 100):
            deltas = cut(write(line * (16_000 * scale // len(line))), 4)
            times.append(best(lambda: follow(deltas), 1, 1 if scale == 100 else 3))  # noqa: B023
        cells = " | ".join(f"{each * 1e3:,.0f} ms" for each in times)
        print(f"| {name} | {cells} | {times[2] / times[1]:.1f} | {times[2] / len(deltas) * 1e6:.0f} µs |")


def main():
    if os.environ.get("TOOL_ARG_COERCE_CORPUS"):
        print_accuracy()
    print_cost()
    print_growth()
    print_streams()


if __name__ == "__main__":
    main()
