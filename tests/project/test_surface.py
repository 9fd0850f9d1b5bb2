"""The public names, signatures and flags. `surface.txt` may gain lines, but a release must not lose or change one."""

import argparse
import importlib
import inspect
import re
from pathlib import Path

import pytest

import tool_arg_coerce
from tool_arg_coerce._cli.flags import build_parser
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


def extends(current, released):
    """Whether a signature is the released one with optional parameters added, where no older call can notice them."""
    (name, _, now), (old_name, _, then) = current.partition("("), released.partition("(")
    if name != old_name or not now or not then:
        return False
    now, then = (re.split(r", (?![^()\[\]]*[)\]])", each[:-1]) for each in (now, then))
    keywords = now[now.index("*") :] if "*" in now else []
    return [each for each in now if each in then or each not in keywords or not {"=", "*"} & {*each}] == then


def assert_pinned(lines, prefix):
    assert [line for line in lines if line not in PINNED] == [], "new: run this file to add them to surface.txt"
    lost = [old for old in pinned(prefix) if old not in lines and not any(extends(line, old) for line in lines)]
    assert lost == []


def test_a_signature_may_gain_only_optional_keywords():
    assert extends("f(a, *, b=1, **options)", "f(a, **options)")
    assert not extends("f(a, *, b, **options)", "f(a, **options)")
    assert not extends("f(b=1, a=1)", "f(a=1)")
    assert not extends("f(a=2)", "f(a=1)")


def test_the_package():
    assert_pinned(surface_of(tool_arg_coerce, "package"), "package")
    assert {name for name in dir(tool_arg_coerce) if name[0] != "_"} - {"integrations"} == {*tool_arg_coerce.__all__}
    assert not hasattr(tool_arg_coerce, "Pipeline")


@pytest.mark.parametrize("name", INTEGRATIONS)
def test_an_integration(name):
    module = pytest.importorskip(f"tool_arg_coerce.integrations.{name}", exc_type=ImportError)
    assert_pinned(surface_of(module, name), name)


def test_the_command_line_and_the_rules():
    assert_pinned(command_line(), "command")
    assert_pinned([f"rule {name}" for name in sorted(RULES)], "rule")


if __name__ == "__main__":  # adds what is new to surface.txt
    modules = {name: importlib.import_module(f"tool_arg_coerce.integrations.{name}") for name in INTEGRATIONS}
    lines = [line for name, each in {"package": tool_arg_coerce, **modules}.items() for line in surface_of(each, name)]
    lines = dict.fromkeys([*PINNED, *lines, *command_line(), *(f"rule {name}" for name in sorted(RULES))])
    Path(__file__).with_name("surface.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
