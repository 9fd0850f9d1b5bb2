import pytest

from tests.integrations.drivers import SETUPS


@pytest.fixture(params=SETUPS)
def setup(request):
    pytest.importorskip(SETUPS[request.param][0])
    return request.param


@pytest.fixture
def run(setup):
    """Calls one tool, advertised as `tool` whatever its function's name, with each of the arguments in one turn."""

    def run(function, *calls, **options):
        replies = SETUPS[setup][1]({"tool": function}, [("tool", args) for args in calls], options).replies
        assert all(reply.is_error in (None, "was not run" in reply.text) for reply in replies), replies
        return [reply.text for reply in replies]

    return run
