"""A refund desk: the program says who the customer is, and a large refund needs approval.

The model is scripted, in Anthropic's shapes, so that this runs without a key.
"""

from pydantic.json_schema import SkipJsonSchema

from tool_arg_coerce import CheckedCall, Toolbox

box = Toolbox()


@box.tool(strict={"amount"})
def refund(order: int, amount: float, customer: SkipJsonSchema[str]) -> str:
    """Refund part of an order."""
    return f"Refunded {amount:.2f} of order {order} to {customer}."


def approve(call: CheckedCall) -> bool | str:
    print("Asked:", call.tool, call.args)
    return call.args["amount"] <= 100 or "Refunds over 100 need a manager."


def use(call_id: str, **arguments: object) -> dict[str, object]:
    block = {"type": "tool_use", "id": call_id, "name": "refund", "input": arguments}
    return {"role": "assistant", "content": [block], "stop_reason": "tool_use"}


replies = iter([use("t1", order="7", amount=250), use("t2", order=7, amount=100), "I refunded 100 of the 250."])

run = box.run(
    lambda messages, tools: next(replies),
    "Refund order 7.",
    provider="anthropic",
    approve=approve,
    context={"customer": "Ada"},
)
for outcome in run.outcomes:
    print("Told:", outcome.message["content"])
print("Answer:", run.answer)
