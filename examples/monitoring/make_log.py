"""Writes the sample log.jsonl: made-up traffic in which `limit` starts to arrive as text after a change of model."""

import json
import random
import sys
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from tool_arg_coerce import CoercionError, JsonlLog, coerce_args

HERE = Path(__file__).parent
CALLS = 500
CHANGE = 340


def made_up_call(rng, is_new_model):
    def sometimes(share, wrong, right):
        return wrong if rng.random() < share else right

    if rng.random() < 0.25:
        return "create_order", {"customer_id": 7, "items": [{"sku": "A-1", "qty": sometimes(0.1, "2", 2)}]}
    return "search_orders", {
        "query": "lamp",
        "limit": sometimes(0.02, "all", sometimes(0.4 if is_new_model else 0.05, "10", 10)),
        "statuses": sometimes(0.5, "open", ["open"]),
    }


def make_log():
    tools = {tool["name"]: tool for tool in json.loads((HERE / "tools.json").read_text())}
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        log = JsonlLog(path, values=True)
        for index in range(CALLS):
            name, args = made_up_call(rng, index >= CHANGE)
            with suppress(CoercionError):
                coerce_args(args, tools[name], on_call=log, labels={"model": "new" if index >= CHANGE else "old"})
        lines = [json.loads(line) for line in path.read_text().splitlines()]
    for index, line in enumerate(lines):  # Spread over a week, so that the charts have something to show.
        line["time"] = f"{datetime(2026, 3, 2) + index * timedelta(minutes=20):%Y-%m-%dT%H:%M:%S}.000Z"
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


if __name__ == "__main__":
    sys.stdout.write(make_log())
