"""Every name and flag that the docs show exists, and every public one is in the docs."""

import inspect
import re
from pathlib import Path

import pytest

import tool_arg_coerce
from tests.support import ROOT
from tool_arg_coerce._cli.main import main

PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(text for name, text in PAGES.items() if name != "architecture.md")
CLASSES = [name for name in tool_arg_coerce.__all__ if inspect.isclass(getattr(tool_arg_coerce, name))]
INTEGRATIONS = sorted(path.stem for path in Path(tool_arg_coerce.__file__).parent.glob("integrations/[a-z]*.py"))
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def rows_under(heading):
    """The cells of each row that begins with code, in one section of the API page."""
    section = PAGES["api.md"].split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split(" | ") for line in section.splitlines() if line.startswith("| `")]


def names_in(cell):
    """The name that each piece of code begins with, such as `coerced` for `@coerced(**options)`."""
    return {name for code in re.findall("`(.+?)`", cell) for name in re.findall(r"^@?(\w+)(?:\(|$)", code)}


def members_of(name):
    public = getattr(tool_arg_coerce, name)
    return {each for each in (*inspect.get_annotations(public), *vars(public)) if not each.startswith("_")}


def test_the_package_exports_the_names_on_the_api_page():
    rows = [row for heading in ("Coercing", "Results and errors", "The rest") for row in rows_under(heading)]
    shown = {name for row in rows for name in names_in(row[0])} - {"dict", "report", "gateway", "proxy"}
    assert shown | {"Options"} == {*tool_arg_coerce.__all__}
    assert {name for name in dir(tool_arg_coerce) if name[0] != "_"} - {"integrations"} == {*tool_arg_coerce.__all__}


def test_the_options_are_those_on_the_api_page():
    assert {name for row in rows_under("Options") for name in names_in(row[0])} == members_of("Options")


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_the_members_that_the_docs_show(name):
    shown = set(re.findall(rf"`{name}\.(\w+)", MANUAL))
    if name != "CoercionError":  # Its attributes are set on the instance.
        shown.update(*(names_in(row[1]) for row in rows_under("Results and errors") if name in names_in(row[0])))
    assert shown <= members_of(name)
    assert [each for each in members_of(name) if not re.search(rf"[`.]{each}\b|\b{each}=", MANUAL)] == []


@pytest.mark.parametrize("name", INTEGRATIONS)
def test_an_integration_exports_the_names_that_the_docs_show(name):
    module = pytest.importorskip(f"tool_arg_coerce.integrations.{name}", exc_type=ImportError)
    imported = re.findall(rf"\bintegrations\.{name}(?: import |\.)(\w+)", MANUAL)
    assert {*imported} <= {*module.__all__}
    assert [each for each in module.__all__ if not re.search(rf"\b{each}\(", MANUAL)] == []


def test_the_commands_take_the_flags_that_the_docs_show(capsys):
    for command in ([], ["check"], ["report"], ["proxy"], ["gateway"]):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
    taken = set(FLAG.findall(capsys.readouterr().out))
    shown = set(FLAG.findall(PAGES["command-line.md"] + PAGES["proxy.md"] + PAGES["gateway.md"]))
    assert shown | {"--help", "--version"} == taken
