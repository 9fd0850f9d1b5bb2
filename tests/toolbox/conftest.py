import pytest

from tool_arg_coerce import Toolbox


@pytest.fixture
def events():
    return []


@pytest.fixture
def ran():
    return []


@pytest.fixture
def box(events, ran):
    box = Toolbox(on_call=events.append)

    @box.tool
    def multiply(a: int, b: int) -> int:
        """Multiply two numbers."""
        ran.append((a, b))
        return a * b

    @box.tool(strict=True, repairable=False)
    def delete_account(account_id: int):
        ran.append(account_id)

    @box.tool
    def fail():
        ran.append("fail")
        raise LookupError("no such city")

    return box
