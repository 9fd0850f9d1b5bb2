import io
import json
import sys
from typing import NamedTuple

import pytest

from tool_arg_coerce._cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in an empty folder. A keyword is a file to write first, or `stdin`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            if name == "stdin":
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
            else:
                (tmp_path / name).write_bytes(data)
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return Ran(code, *capsys.readouterr())

    return run
