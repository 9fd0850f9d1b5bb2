import subprocess
import sys

import pytest

from tests.support import ROOT


def test_a_type_checker_sees_the_original_function():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "tests/project/typed_sample.py"]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
