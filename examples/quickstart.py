"""Mend a call, show the records, and show a strict refusal."""

from tool_arg_coerce import CoercionError, coerce_args, coerced


def set_rate_limit(limit: int, enabled: bool = True, tags: list[str] | None = None) -> str:
    return f"limit {limit}, {'on' if enabled else 'off'}, for {' and '.join(tags or ['everyone'])}"


@coerced(strict=True)
def delete_account(account_id: int, confirm: bool) -> str:
    return f"deleted {account_id}" if confirm else "kept"


sent = {"limit": "20", "enabled": "false", "tags": "ops,infra"}
result = coerce_args(sent, fn=set_rate_limit)
print("The model sent:", sent)
print("The tool gets: ", result)
for coercion in result.coercions:
    print("   ", coercion)
print("It answers:    ", set_rate_limit(**result))

print("\nA strict tool converts nothing, and tells the model what to send:\n")
try:
    delete_account(account_id=7, confirm="false")
except CoercionError as error:
    print(error.feedback())
