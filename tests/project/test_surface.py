"""The public names, signatures and flags. `surface.txt` may gain lines, but a release must not lose or change one."""

import argparse
import importlib
import inspect
from pathlib import Path

import pytest

import tool_arg_coerce
from tool_arg_coerce._cli.main import build_parser
from tool_arg_coerce._rules.table import RULES

PINNED = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()
INTEGRATIONS = sorted(path.stem for path in Path(tool_arg_coerce.__file__).parent.glob("integrations/[a-z]*.py"))


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def describe(name, thing):
    if inspect.isfunction(thing):
        yield f"{name}{signature(thing)}"
        return
    yield name
    if inspect.isclass(thing):
        members = {**dict.fromkeys(inspect.get_annotations(thing)), **vars(thing)}
        for member in sorted(members):
            is_special = member in ("__init__", "__call__") and not hasattr(thing, "__dataclass_fields__")
            if is_special or not member.startswith("_"):
                yield from describe(f"{name}.{member}", getattr(thing, member, None))


def surface_of(module, prefix):
    return [line for name in sorted(module.__all__) for line in describe(f"{prefix} {name}", getattr(module, name))]


def command_line():
    (commands,) = (each for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return [
        f"command {name} {' '.join(action.option_strings) or action.dest}"
        for name, parser in sorted(commands.choices.items())
        for action in parser._actions
    ]


def pinned(prefix):
    return [line for line in PINNED if line.startswith(prefix + " ")]


def test_the_package():
    assert surface_of(tool_arg_coerce, "package") == pinned("package")
    assert {name for name in dir(tool_arg_coerce) if name[0] != "_"} - {"integrations"} == {*tool_arg_coerce.__all__}
    assert not hasattr(tool_arg_coerce, "Pipeline")


@pytest.mark.parametrize("name", INTEGRATIONS)
def test_an_integration(name):
    module = pytest.importorskip(f"tool_arg_coerce.integrations.{name}", exc_type=ImportError)
    assert surface_of(module, name) == pinned(name)


def test_the_command_line_and_the_rules():
    assert command_line() == pinned("command")
    assert [f"rule {name}" for name in sorted(RULES)] == pinned("rule")


if __name__ == "__main__":  # prints a new surface.txt
    modules = {name: importlib.import_module(f"tool_arg_coerce.integrations.{name}") for name in INTEGRATIONS}
    lines = [line for name, each in {"package": tool_arg_coerce, **modules}.items() for line in surface_of(each, name)]
    print(*lines, *command_line(), *(f"rule {name}" for name in sorted(RULES)), sep="\n")
