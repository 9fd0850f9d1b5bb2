"""An agent loop in Vercel's AI SDK. `npm install` in this folder fetches it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.gateway.wire import CHAT, SCHEMAS, Said, call

HERE = Path(__file__).parent
pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (HERE / "node_modules").is_dir()), reason="needs Node.js, and npm install"
)


def test_an_agent_runs_its_tool_on_what_was_meant(gateway, upstream, path, stream):
    upstream.say(
        call("functions.tail", "{'path': 'a', 'lines': '20',}", "First.", reasoning="Hm."),
        Said('Next.\n<tool_call>{"name": "tail", "arguments": {"path": "b"}}</tool_call>'),
        call("tail", {"path": "c", "lines": "many"}),
        call("tail", {"path": "c", "lines": 3}),
        Said("Done."),
    )
    settings = {"baseURL": f"{gateway.url}/v1", "isOpenAI": path == CHAT, "stream": stream, "schema": SCHEMAS["tail"]}
    printed = subprocess.check_output(["node", HERE / "agent.mjs", json.dumps(settings)], text=True, timeout=60)
    ran = [{"path": "a", "lines": 20}, {"path": "b"}, {"path": "c", "lines": 3}]
    assert json.loads(printed.splitlines()[-1]) == {"ran": ran, "text": "Done."}
    assert "many" not in upstream.received[-1].body.decode()
