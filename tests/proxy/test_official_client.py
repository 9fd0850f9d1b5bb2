"""The official client, through the proxy, to the reference servers and to others."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

mcp = pytest.importorskip("mcp")
anyio = pytest.importorskip("anyio")

HERE = Path(__file__).parent

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def npm_server(name, *arguments):
    script = HERE / "node_modules" / "@modelcontextprotocol" / f"server-{name}" / "dist" / "index.js"
    if not shutil.which("node"):
        pytest.skip("needs Node.js to run the reference servers")
    if not script.exists():
        pytest.skip("needs the reference servers: run `npm install --no-package-lock` in tests/proxy")
    return ["node", str(script), *arguments]


def connect(command, env=None, **options):
    server = mcp.StdioServerParameters(command=command[0], args=command[1:], env={**os.environ, **(env or {})})
    return mcp.Client(server, read_timeout_seconds=60, **options)


def proxied(server, *options):
    return [sys.executable, "-m", "tool_arg_coerce", "proxy", *options, "--", *server]


async def outcome(client, name, arguments=None, **options):
    result = await client.call_tool(name, arguments, **options)
    return "error" if result.is_error else "ok", result.content[0].text


async def test_everything_server():
    server, quoted = npm_server("everything", "stdio"), {"a": "2", "b": "3.5"}
    progress = []

    async def sample(context, params):
        content = mcp.types.TextContent(text=f"sampled with {params.max_tokens}")
        return mcp.types.CreateMessageResult(role="assistant", content=content, model="scripted")

    async def on_progress(done, total, message):
        progress.append(done)

    async with connect(server, sampling_callback=sample) as client:
        assert (await outcome(client, "get-sum", quoted))[0] == "error"
        tools, prompts = await client.list_tools(), await client.list_prompts()
    async with connect(proxied(server), sampling_callback=sample) as client:
        assert await outcome(client, "get-sum", quoted) == ("ok", "The sum of 2 and 3.5 is 5.5.")
        assert (await client.list_tools(), await client.list_prompts()) == (tools, prompts)
        status, text = await outcome(client, "get-sum", {"a": "two", "b": 3})
        assert (status, text.splitlines()[0]) == ("error", "The call to get-sum was not run:")
        _, text = await outcome(client, "trigger-sampling-request", {"prompt": "hi", "maxTokens": "7"})
        assert "sampled with 7" in text
        arguments = {"duration": "0.1", "steps": "2"}
        await client.call_tool("trigger-long-running-operation", arguments, progress_callback=on_progress)
        assert progress[0] == 1


async def test_filesystem_server_with_a_strict_tool(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("one\ntwo\nthree\n")
    edit = {"path": str(path), "edits": [{"oldText": "two", "newText": "2"}]}
    async with connect(proxied(npm_server("filesystem", str(tmp_path)), "--strict", "edit_file")) as client:
        assert await outcome(client, "read_text_file", {"path": str(path), "head": "1"}) == ("ok", "one")
        status, text = await outcome(client, "edit_file", {**edit, "dryRun": "false"})
        assert (status, path.read_text()) == ("error", "one\ntwo\nthree\n")
        assert "Send false, without quotes." in text
        await client.call_tool("edit_file", {**edit, "dryRun": False})
        assert path.read_text() == "one\n2\nthree\n"


@pytest.mark.parametrize(("options", "stored"), [([], True), (["--observe"], False)])
async def test_memory_server(tmp_path, options, stored):
    entities = [{"name": "Ghent", "entityType": "city", "observations": ["has canals"]}]
    log, env = tmp_path / "calls.jsonl", {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    async with connect(proxied(npm_server("memory"), "--log", str(log), *options), env) as client:
        await client.call_tool("create_entities", {"entities": json.dumps(entities)})
        graph = await client.call_tool("read_graph", {})
    assert graph.structured_content["entities"] == (entities if stored else [])
    assert json.loads(log.read_text().splitlines()[0])["coercions"][0]["rule"] == "text_to_container"


async def test_git_server_in_the_stateless_era(tmp_path):
    server = shutil.which(
        "mcp-server-git", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    )
    if not (server and shutil.which("git")):
        pytest.skip("needs git, and the reference server: install the `dev` extra")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for name in ("a.txt", "b.txt", "c.txt"):
        (tmp_path / name).touch()
    async with connect(proxied([server])) as client:
        assert client.protocol_version == "2026-07-28"
        await client.call_tool("git_add", {"repo_path": str(tmp_path), "files": "['a.txt', 'b.txt']"})
        status, text = await outcome(client, "git_log", {"repo_path": str(tmp_path), "max_count": True})
        assert (status, text.splitlines()[0]) == ("error", "The call to git_log was not run:")
    assert subprocess.check_output(["git", "ls-files"], cwd=tmp_path) == b"a.txt\nb.txt\n"


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_sdk_server_refusal_cancellation_and_a_changed_schema(mode):
    async with connect(proxied([sys.executable, str(HERE / "sdk_server.py")]), mode=mode) as client:
        assert await outcome(client, "lookup", {"code": "007"}) == ("ok", "7")
        assert "code: expected an integer" in (await outcome(client, "lookup", {"code": True}))[1]
        await client.call_tool("retype")
        assert await outcome(client, "lookup", {"code": "007"}) == ("ok", "'007'")

        async def cancel(done, total, message):
            scope.cancel()

        with anyio.CancelScope() as scope:
            await client.call_tool("wait", {"seconds": "50"}, progress_callback=cancel)
        assert await outcome(client, "first_cancelled") == ("ok", "50")


async def test_a_server_that_pages_its_list_changes_a_schema_and_dies_mid_call():
    async def received(arguments):
        return json.loads((await outcome(client, "echo", arguments))[1])["params"]["arguments"]

    server = [sys.executable, str(HERE / "scripted_server.py")]
    unchecked = {"validate_tool_results": False} if hasattr(mcp.Client, "validate_tool_results") else {}
    async with connect(proxied(server), mode="legacy", **unchecked) as client:
        assert await received({"limit": "007"}) == {"limit": 7}
        await client.call_tool("retype")
        assert await received({"limit": "007"}) == {"limit": "007"}
        with pytest.raises(mcp.MCPError, match="closed"):
            await client.call_tool("die")


async def test_a_call_of_two_rounds_keeps_its_sealed_state_and_is_logged_once(tmp_path):
    log = tmp_path / "calls.jsonl"
    async with connect(proxied([sys.executable, str(HERE / "sdk_server.py")], "--log", str(log))) as client:
        assert await outcome(client, "in_two_rounds", {"count": "2"}) == ("ok", "asked 2")
    assert len(log.read_text().splitlines()) == 1
