from importlib.util import find_spec

import pytest

from tests.gateway.wire import CHAT, MESSAGES

NEEDED = ("anthropic", "anyio", "httpx2", "openai", "sse_starlette", "starlette", "uvicorn")
collect_ignore_glob = [] if all(map(find_spec, NEEDED)) else ["test_*.py"]


@pytest.fixture(scope="session")
def upstream():
    from tests.gateway.rig import Upstream

    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def gateway(upstream):
    from tests.gateway.rig import Gateway

    shared = Gateway(upstream.url, "--strict", "delete_file")
    yield shared
    said = shared.stop()
    assert "Traceback" not in said and "sk-secret" not in said, said


@pytest.fixture
def start(upstream):
    """Starts a gateway with flags of its own."""
    from tests.gateway.rig import Gateway

    started = []
    yield lambda *flags, url=upstream.url, **popen: started.append(Gateway(url, *flags, **popen)) or started[-1]
    for each in started:
        assert "Traceback" not in each.stop()


@pytest.fixture(params=[CHAT, MESSAGES], ids=["openai", "anthropic"])
def path(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def ask(gateway, upstream, path, stream):
    """Has the model say these things in turn, and returns what the SDK got."""

    def asking(*replies, **more):
        upstream.say(*replies)
        got = gateway.ask(path, stream, **more)
        assert len(upstream.received) == len(replies)
        return got

    return asking
