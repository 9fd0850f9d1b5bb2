"""Only a framework is shown the checks. Everybody else reads the function as it was written."""

import copy
import functools
import inspect
import pydoc
import sys
import types
from typing import Annotated, get_type_hints

import pytest
from pydantic import AfterValidator, TypeAdapter, ValidationError, create_model, validate_call

from tests.frameworks.drivers import has_hint
from tool_arg_coerce import coerced

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


def top(limit: int, fee: Cents = 7, *, exact: bool = False) -> str:
    """The top rows."""
    return f"{limit!r} {fee} {exact}"


def postponed(limit: "int", fee: "Cents" = 7, *, exact: "bool" = False) -> "str":
    return f"{limit!r} {fee} {exact}"


class Table:
    def top(self, limit: int, fee: Cents = 7, *, exact: bool = False) -> str:
        return f"{limit!r} {fee} {exact}"


def passing(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def as_read(function):
    """All that a reader may see of a function's parameters."""
    signatures = inspect.signature(function), inspect.signature(function, eval_str=True)
    parameters = [[(p.name, p.kind, p.annotation, type(p.default)) for p in s.parameters.values()] for s in signatures]
    hints = function.__annotations__, dict(function.__annotations__), get_type_hints(function, include_extras=True)
    return signatures, str(signatures[0]), parameters, hints, inspect.getfullargspec(inspect.unwrap(function))


@pytest.mark.parametrize("function", [top, postponed, Table.top])
@pytest.mark.parametrize("wrap", [lambda function: function, passing], ids=["itself", "decorated"])
def test_a_reader_sees_what_was_written(function, wrap):
    wrapper = wrap(coerced(function, strict=True))
    validate_call(wrapper)
    assert as_read(wrapper) == as_read(function)
    assert (
        copy.deepcopy(inspect.signature(wrapper)).parameters["limit"] == inspect.signature(function).parameters["limit"]
    )


def test_also_after_a_framework_has_read_it(run, framework):
    wrapper = coerced(top, strict=True)
    done, refused = run(wrapper, {"limit": 5}, {"limit": "5"})
    assert done == "5 7 False" and has_hint(framework, refused, "without quotes")
    assert as_read(wrapper) == as_read(top) and wrapper.__wrapped__ is top


def test_also_after_fastmcp_has_rewritten_the_signature():
    fastmcp = pytest.importorskip("fastmcp")

    @coerced
    def look(limit: int, context: fastmcp.Context) -> str: ...

    fastmcp.FastMCP("test").tool(look)
    assert inspect.signature(look).parameters["limit"].annotation is int


def test_help_shows_it_as_written():
    def find(limit: int, seconds: float = 30) -> str:
        """Find rows."""

    assert pydoc.render_doc(validate_call(coerced(find))) == pydoc.render_doc(find)


def test_a_decorator_around_a_bound_method_sees_no_self():
    class Coerced:
        top = coerced(Table.top)

    assert inspect.signature(passing(Coerced().top)) == inspect.signature(Table().top)


def test_a_cache_beneath_a_method_can_still_be_cleared():
    method = coerced(functools.cache(Table.top))
    assert method(None, "5") == "5 7 False" and method.__wrapped__.cache_info().currsize == 1


@pytest.mark.parametrize("snapshots", [False, True])
def test_a_framework_gets_postponed_annotations_resolved(run, framework, snapshots):
    function = coerced(postponed, strict={"exact"})
    if snapshots:
        function = passing(function)
        function.__signature__ = inspect.signature(function)
    done, refused = run(function, {"limit": ["5"], "fee": 7}, {"limit": 5, "exact": "yes"})
    assert done == "5 700 False" and has_hint(framework, refused, "Send true")


def test_a_class_that_is_defined_between_the_function_and_the_tool(run, monkeypatch):
    @coerced
    def pay(amount: "Later") -> str:  # noqa: F821
        return f"paid {amount}"

    monkeypatch.setitem(globals(), "Later", Cents)
    assert run(pay, {"amount": "5"}) == ["paid 500"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs annotations that are evaluated late")
def test_the_same_without_quotes(run, monkeypatch):
    @passing
    @coerced
    def pay(amount: Later) -> str:  # noqa: F821
        return f"paid {amount}"

    monkeypatch.setitem(globals(), "Later", Cents)
    assert run(pay, {"amount": "5"}) == ["paid 500"] and pay.__annotations__["amount"] is Cents


def test_false_shows_no_framework_the_checks(run):
    assert "5 7" not in run(coerced(top, framework=False), {"limit": ["5"]})[0]


def test_true_shows_them_to_a_framework_that_is_not_listed():
    def as_tool(function):
        fields = {
            name: (each.annotation, each.default) for name, each in inspect.signature(function).parameters.items()
        }
        model = create_model("Arguments", **fields | {"limit": (fields["limit"][0], ...)})
        return lambda **sent: function(**model(**sent).model_dump())

    tool = as_tool(coerced(top, framework=True, strict={"exact"}))
    assert [tool(limit=["5"]), tool(limit=5, fee=7)] == ["5 7 False", "5 700 False"]
    for sent in ({"exact": "yes"}, {"Exact": True}):
        with pytest.raises(ValidationError):
            tool(limit=5, **sent)


def test_a_programs_own_package_called_agents_is_no_framework(monkeypatch):
    monkeypatch.delitem(sys.modules, "agents.function_schema", raising=False)
    read = types.FunctionType(as_read.__code__, {**globals(), "__name__": "agents.tools"})
    assert read(coerced(top)) == as_read(top)


def test_a_schema_made_by_pydantic_is_the_same():
    assert TypeAdapter(coerced(top)).json_schema() == TypeAdapter(top).json_schema()


@pytest.mark.parametrize("function", [top, postponed])
def test_fastapi_converts_a_query_for_a_strict_function(function):
    fastapi, client = pytest.importorskip("fastapi"), pytest.importorskip("fastapi.testclient")
    app = fastapi.FastAPI()
    app.get("/")(coerced(function, strict=True))
    assert client.TestClient(app).get("/?limit=5&exact=true").json().startswith("5 ")


def test_typer_converts_a_command_line_for_a_strict_function():
    typer, testing = pytest.importorskip("typer"), pytest.importorskip("typer.testing")
    app = typer.Typer()

    @app.command()
    @coerced(strict=True)
    def show(limit: int, exact: bool = False):
        print(repr(limit), exact)

    assert testing.CliRunner().invoke(app, ["5", "--exact"]).output == "5 True\n"


def test_google_genai_declares_it_as_written():
    genai = pytest.importorskip("google.genai")

    def find(limit: int, tags: list[str]) -> str: ...

    declare = genai.types.FunctionDeclaration.from_callable_with_api_option
    assert declare(callable=coerced(find)) == declare(callable=find)
