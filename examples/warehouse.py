"""What five slips of a model do to one tool: unchecked, lax, strict, and strict with one turn to repair.

Run it with `python examples/warehouse.py`. The stock is made up and the model is a script, so it needs no network.
The script corrects whatever a refusal names, so this shows the mechanism, and not how often a real model repairs a
call. The right count is 19, and it prints:

| The model sent | Unchecked | Lax | Strict | Strict, one repair turn |
| --- | --- | --- | --- | --- |
| `include_reserved="false"` | 21 | 19 | no answer | 19 |
| `min_stock="5"` | TypeError | 19 | no answer | 19 |
| `min_stock="five"` | TypeError | no answer | no answer | 19 |
| `min_stock=-1` | 22 | no answer | no answer | 19 |
| `warehouse="a"` | 0 | no answer | no answer | 19 |
"""

import json
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from tool_arg_coerce import Toolbox


class Item(NamedTuple):
    warehouse: str
    stock: int
    is_reserved: bool


ITEMS = [Item("A" if number < 24 else "B", number + 2, number % 10 == 9) for number in range(30)]
MEANT = {"warehouse": "A", "min_stock": 5, "include_reserved": False}
SLIPS = [
    ("include_reserved", "false"),
    ("min_stock", "5"),
    ("min_stock", "five"),
    ("min_stock", -1),
    ("warehouse", "a"),
]
COLUMNS = ["Unchecked", "Lax", "Strict", "Strict, one repair turn"]


def count_items(warehouse: Literal["A", "B"], min_stock: Annotated[int, Field(ge=0)], include_reserved: bool) -> int:
    """Count the items in a warehouse that have at least this much stock."""
    stocked = [item for item in ITEMS if item.warehouse == warehouse and item.stock >= min_stock]
    return sum(1 for item in stocked if include_reserved or not item.is_reserved)


def scripted_model(arguments: dict[str, Any]) -> Any:
    """Sends these arguments, corrects just those that a refusal names, and answers with the count that it gets."""

    def model(messages: list[Any], tools: list[Any]) -> dict[str, Any]:
        last = messages[-1]
        if last["role"] == "tool" and last["content"].isdigit():
            return {"role": "assistant", "content": last["content"]}
        corrected = {key: value for key, value in MEANT.items() if f"- {key}:" in last["content"]}
        function = {"name": "count_items", "arguments": json.dumps(arguments | corrected)}
        call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
        return {"role": "assistant", "tool_calls": [call]}

    return model


def unchecked(arguments: dict[str, Any]) -> str:
    try:
        return str(count_items(**arguments))
    except TypeError as error:
        return type(error).__name__


def checked(arguments: dict[str, Any], *, strict: bool, repairs: int) -> str:
    box = Toolbox(strict=strict)
    box.add(count_items)
    question = "How many unreserved items in warehouse A have at least 5 in stock?"
    run = box.run(scripted_model(arguments), question, provider="openai", max_repair_attempts=repairs)
    return run.answer or "no answer"


def row(key: str, value: Any) -> list[str]:
    sent = MEANT | {key: value}
    return [
        f"`{key}={json.dumps(value)}`",
        unchecked(sent),
        checked(sent, strict=False, repairs=0),
        checked(sent, strict=True, repairs=0),
        checked(sent, strict=True, repairs=1),
    ]


def main() -> None:
    with_reserved = unchecked(MEANT | {"include_reserved": True})
    print(f"The right count is {unchecked(MEANT)}, or {with_reserved} with reserved stock.\n")
    for cells in (["The model sent", *COLUMNS], ["---"] * (1 + len(COLUMNS)), *(row(*slip) for slip in SLIPS)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
