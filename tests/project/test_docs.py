"""The code in the README, the docs and the examples runs, and what they show and link to is true."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

import tool_arg_coerce
from tests.support import ROOT
from tool_arg_coerce import Options
from tool_arg_coerce._rules.table import RULES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block of code, and the output that it prints if a block of text follows at once.
BLOCK = re.compile(r"(<!-- not run -->\n+)?```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
MISSING = re.compile(r"No module named '(?!tool_arg_coerce)[\w.]+'")


def text_of(page):
    return page.read_text(encoding="utf-8")


def run(script, folder):
    done = subprocess.run([sys.executable, "-X", "utf8", script], cwd=folder, capture_output=True, encoding="utf-8")
    if missing := MISSING.search(done.stderr):
        pytest.skip(f"needs an optional package: {missing[0]}")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text_of(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path):
    blocks = BLOCK.findall(text_of(page))
    for _, code, _ in blocks:
        compile(code, page.name, "exec")
    script = tmp_path / "page.py"
    script.write_text("\n".join(code for skipped, code, _ in blocks if not skipped), encoding="utf-8")
    printed = run(script, tmp_path)
    assert [shown for skipped, _, shown in blocks if not skipped and shown not in printed] == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    assert run(example, tmp_path)


def test_the_quickstart_shows_a_mended_call_its_records_and_a_refusal(tmp_path):
    printed = run(ROOT / "examples" / "quickstart.py", tmp_path)
    assert "{'limit': 20, 'enabled': False, 'tags': ['ops', 'infra']}" in printed
    assert 'limit: "20" -> 20 (text_to_integer)' in printed
    assert "Send false, without quotes." in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_manual_stays_short():
    assert sum(len(text_of(page).split()) for page in PAGES[1:]) < 20_000


def test_every_page_rule_and_option_is_listed():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of(PAGES[0])] == []
    assert [rule for rule in RULES if rule not in text_of(ROOT / "docs" / "rules.md")] == []
    assert [
        option for option in Options.__annotations__ if f"`{option}`" not in text_of(ROOT / "docs" / "api.md")
    ] == []


@pytest.mark.parametrize("name", [name for name in tool_arg_coerce.__all__ if name != "ABSENT"])
def test_help_says_something_and_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(tool_arg_coerce, name)
    assert inspect.getdoc(public) and not public.__doc__.startswith(f"{name}(")
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(public, name, globs={name: public}):
        runner.run(example)
    assert runner.failures == 0
    main_names = ("Coerce", "Coercer", "Rule", "Toolbox", "coerce_args", "coerce_value", "coerced", "parse_tool_calls")
    assert runner.tries or name not in main_names
