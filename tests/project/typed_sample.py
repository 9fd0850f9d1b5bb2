"""What a caller's type checker must see. It is checked, never run; each `ignore` marks an error that must be found."""

from typing import Any

from typing_extensions import assert_type

from tool_arg_coerce import Coercer, CoercionResult, Outcome, RunResult, Toolbox, coerce_args, coerced

box = Toolbox(strict=True)


@box.tool
def bare(a: float, b: float) -> float:
    return a * b


@box.tool(name="find", strict=["limit"], repairable=False)
async def with_options(query: str, *, limit: int = 5) -> list[str]:
    return [query] * limit


@coerced
def lax(limit: int) -> str:
    return "x" * limit


class Service:
    @coerced(strict=True)
    async def delete(self, account_id: int) -> bool:
        return account_id > 0

    @classmethod
    @coerced
    def make(cls, size: int) -> "Service":
        return cls()


def model(messages: list[Any], tools: list[Any]) -> str:
    return "Done."


async def use() -> None:
    assert_type(lax(1), str)
    assert_type(await Service.make(1).delete(account_id=1), bool)
    assert_type(coerce_args("{}", fn=lax, strict={"limit"}), CoercionResult)
    assert_type(Coercer(lax, extra="drop")({}).coercions[0].key, str)
    lax("1")  # type: ignore[arg-type]
    await Service().delete()  # type: ignore[call-arg]
    Coercer(lax, extra="ignore")  # type: ignore[arg-type]
    assert_type(bare(1, b=2), float)
    assert_type(await with_options("a", limit=1), list[str])
    assert_type(await box.adispatch({}), Outcome)
    assert_type(box.run(model, "Hello", provider="text").answer, str | None)
    assert_type(await box.arun(model, [], provider="gemini"), RunResult)
    bare("1", 2)  # type: ignore[arg-type]
    await with_options("a", limit="1")  # type: ignore[arg-type]
    box.definitions("opnai")  # type: ignore[arg-type]
    box.add(bare, strcit=True)  # type: ignore[call-arg]
