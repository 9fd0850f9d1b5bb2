"""Imports flow one way, and a program pays only for the parts that it uses."""

import ast
import subprocess
import sys
from contextlib import nullcontext
from importlib import metadata

import pytest

from tests.support import ROOT
from tool_arg_coerce.integrations._frameworks import requires

PACKAGE = ROOT / "src" / "tool_arg_coerce"
LAYERS = [
    {"_base"},
    {"_rules"},
    {"_schema", "_options"},
    {"_python", "_events"},
    {"_engine"},
    {"_providers"},
    {"_tool"},
    {"_api"},
    {"_decorator", "_text", "_monitoring"},
    {"_calls"},
    {"_toolbox"},
    {"integrations", "_proxy", "_gateway"},
    {"_cli"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = sorted(
    path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem in LEVELS
)


def imports_of(module):
    """The dotted name of everything that a module imports, wherever in the file."""
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ["tool_arg_coerce", *module.parts][: -node.level] if node.level else []
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_a_module_imports_only_from_below(module):
    layer = module.parts[0].removesuffix(".py")
    allowed = {*sys.stdlib_module_names, "annotationlib", "typing_extensions"}
    if LEVELS[layer] >= LEVELS["_schema"]:
        allowed |= {"pydantic", "pydantic_core"}
    if layer == "_gateway":
        allowed |= {"anyio", "httpx2", "sse_starlette", "starlette", "uvicorn"}
    for package, *rest in imports_of(module):
        if package == "tool_arg_coerce":
            assert rest[0] in (layer, "__version__") or LEVELS[rest[0]] < LEVELS[layer]
        else:
            assert package in allowed or layer == "integrations"
            assert package in sys.stdlib_module_names or not any(name[0] == "_" != name[-1] for name in rest)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_only_the_tool_and_the_api_know_the_engine(module):
    imported = {rest[0] for package, *rest in imports_of(module) if package == "tool_arg_coerce"}
    assert "_engine" not in imported or module.parts[0] in ("_engine", "_tool", "_api.py")


def test_coercing_to_a_schema_loads_only_the_core():
    program = "import sys, tool_arg_coerce as t; t.coerce_args({'n': '1'}, {'n': 'integer'}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    parts = {name.split(".")[1] for name in loaded if name.startswith("tool_arg_coerce.")}
    assert parts == {"_base", "_rules", "_schema", "_options", "_events", "_engine", "_tool", "_api"}


def test_logging_that_is_set_up_after_a_coercer_is_made_still_hears_of_it():
    program = """
import tool_arg_coerce
coercer = tool_arg_coerce.Coercer({"n": "integer"}, name="count")
coercer({"n": "1"})
import logging, sys
logging.basicConfig(level=logging.DEBUG, stream=sys.stdout, format="%(message)s")
coercer({"n": "2"})
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "count: n: str to int (text_to_integer)\n"


@pytest.mark.parametrize(
    ("installed", "is_too_old"),
    [("2.9.11", True), ("2.10rc1", True), ("2.10", False), ("2.10.0+local", False), ("3.0b1", False)],
)
def test_a_frameworks_version_is_ordered_as_pip_orders_it(installed, is_too_old, monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda name: ["host<3,>=2.10.0; extra == 'host'", "host-cli>=9"])
    monkeypatch.setattr(metadata, "version", lambda name: installed)
    expected = pytest.raises(ImportError, match=r"needs host 2\.10\.0 or later") if is_too_old else nullcontext()
    with expected, requires("host"):
        pass
