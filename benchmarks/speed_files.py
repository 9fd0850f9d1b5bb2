"""The files that `speed` sends to a tool that writes them."""

from pathlib import Path


def files():
    """20 kB of each kind of text that holds tags, tabs or backslashes."""
    project = Path(__file__).parent.parent
    html = '<li class="port"><a href="/ports/oban">Oban</a> <b>56.41</b></li>\n'
    xml = '\t<parameter name="depth">3</parameter>\n\t<port id="7">Oban</port>\n'
    latex = "So $\\theta \\neq \\frac{1}{4}$, and \\textbf{every} tide $t \\to 0$ turns.\n"
    python = "".join(each.read_text(encoding="utf-8") for each in sorted(project.glob("benchmarks/*.py")))
    markdown = "".join(each.read_text(encoding="utf-8") for each in sorted(project.glob("docs/t*.md")))
    made = {"Python": python, "Markdown": markdown, "HTML": html * 400, "XML": xml * 400, "LaTeX": latex * 400}
    return {kind: text[:20_000] for kind, text in made.items()}
