import inspect

import pytest

from tests.frameworks.drivers import FRAMEWORKS, is_installed


# Google ADK runs no validator of ours before the function, and has tests of its own.
@pytest.fixture(params=[title for title in FRAMEWORKS if title != "Google ADK"], scope="module")
def framework(request):
    if not is_installed(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param


@pytest.fixture(scope="module")
def turn(framework):
    def turn(function, *calls):
        (function.__func__ if inspect.ismethod(function) else function).__doc__ = "A tool."
        return FRAMEWORKS[framework][2]({"tool": function}, [("tool", args) for args in calls], None)

    return turn


@pytest.fixture(scope="module")
def run(turn):
    return lambda function, *calls: [reply.text for reply in turn(function, *calls).replies]
