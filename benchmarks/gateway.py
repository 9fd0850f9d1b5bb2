"""What the gateway adds to a request, and how it bears many streams: `python -m benchmarks.gateway`. Linux only."""

import asyncio
import json
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx2
import uvicorn
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from tests.gateway import wire
from tests.gateway.wire import CHAT, MESSAGES, Said, call

ROUNDS, REQUESTS = 20, 50
STREAMS, SECONDS, TOKENS_PER_SECOND = 200, 60, 10
WORDS = [f" word{number}" for number in range(100)]
REPLIES = {
    "clean": call("tail", {"path": "a.log", "lines": 20}, split=lambda text: [text] if text else []),
    "mistyped": call("tail", {"path": "a.log", "lines": "20"}, split=lambda text: [text] if text else []),
    "answer": Said("Hello there.", split=lambda text: [text] if text else []),
    "long": call("tail", {"path": "a.log", "lines": "20"}, "".join(WORDS), split=lambda text: _words(text)),
}
FIRST_TOKEN = b"Hello"


def _words(text):
    return [f" {word}" for word in text.split()] if text.startswith(" ") else [text] if text else []


async def upstream(scope, receive, send):
    """Answers at once with the reply that the model's name stands for. Only the long one takes its time."""
    body = await Request(scope, receive).json()
    said, path = REPLIES[body["model"]], scope["path"]

    async def events():
        for event in wire.events(path, said):
            yield event
            if body["model"] == "long":
                await asyncio.sleep(1 / TOKENS_PER_SECOND)

    streamed = body.get("stream")
    response = (
        StreamingResponse(events(), media_type="text/event-stream") if streamed else Response(wire.whole(path, said))
    )
    await response(scope, receive, send)


def relay_to(url):
    """The least that these libraries must do: it reads nothing."""
    transport = httpx2.AsyncHTTPTransport()

    async def relay(scope, receive, send):
        request = Request(scope, receive)
        outgoing = httpx2.Request(
            "POST", url + scope["path"], headers=request.headers.raw, content=await request.body()
        )
        reply = await transport.handle_async_request(outgoing)
        headers = {name: value for name, value in reply.headers.items() if name.startswith("content-")}
        response = StreamingResponse(
            reply.aiter_raw(), reply.status_code, headers, background=BackgroundTask(reply.aclose)
        )
        await response(scope, receive, send)

    return relay


def serve(app):
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", timeout_keep_alive=75)).run([listener])


@contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1], process.pid
        finally:
            process.terminate()


def time_one(connection, path, body, until):
    """Seconds until these bytes have come, or the whole reply if there are none."""
    start = time.perf_counter()
    connection.request("POST", path, body)
    response = connection.getresponse()
    while until and until not in (line := response.readline()):
        assert line, "the reply ended early"
    taken = time.perf_counter() - start
    response.read()
    assert response.status == 200
    return taken if until else time.perf_counter() - start


def compare(urls):
    print("| Request | Direct | A plain relay adds | The gateway adds | Ratio |\n|---|---|---|---|---|")
    many = {f"tool_{number}": wire.SCHEMAS["tail"] for number in range(48)} | wire.SCHEMAS
    cases = {
        "A clean call": (CHAT, {"model": "clean"}, None),
        "A converted call": (CHAT, {"model": "mistyped"}, None),
        "A converted call, of 50 tools": (CHAT, {"model": "mistyped", "schemas": many}, None),
        "A converted call, streamed": (CHAT, {"model": "mistyped", "stream": True}, None),
        "The first token": (CHAT, {"model": "answer", "stream": True}, FIRST_TOKEN),
        "Anthropic: a converted call": (MESSAGES, {"model": "mistyped"}, None),
        "Anthropic: the first token": (MESSAGES, {"model": "answer", "stream": True}, FIRST_TOKEN),
    }
    connections = [HTTPConnection(url.removeprefix("http://")) for url in urls]
    for label, (path, fields, until) in cases.items():
        body, times = json.dumps(wire.request(path, **fields)).encode(), ([], [], [])
        for _ in range(ROUNDS):
            for connection, taken in zip(connections, times, strict=True):
                taken += [1000 * time_one(connection, path, body, until) for _ in range(REQUESTS)]
        direct, relayed, through = map(statistics.median, times)
        cells = " | ".join(f"{each:.2f} ms" for each in (direct, relayed - direct, through - direct))
        print(f"| {label} | {cells} | {(through - direct) / (relayed - direct):.1f} |")


def megabytes(pid):
    """Resident in the gateway, and in each of its child processes."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(Path(f"/proc/{each}/statm").read_text().split()[1]) // 256 for each in (pid, *children)]


async def hold_streams(url, pid):
    outcomes, end = [], time.monotonic() + SECONDS

    async def keep_streaming(client, path):
        while time.monotonic() < end:
            text = arguments = ""
            async with client.stream(
                "POST", url + path, json=wire.request(path, model="long", stream=True)
            ) as response:
                async for event in httpx2.EventSource(response):
                    data = {} if event.data == "[DONE]" else event.json()
                    delta = data["choices"][0]["delta"] if data.get("choices") else data.get("delta", {})
                    text += delta.get("content") or delta.get("text", "")
                    arguments += delta.get("partial_json", "")
                    arguments += "".join(each["function"]["arguments"] for each in delta.get("tool_calls", ()))
            outcomes.append((text, arguments) == ("".join(WORDS), '{"path": "a.log", "lines": 20}'))

    async def watch_memory():
        for second in range(10, SECONDS + 1, 10):
            await asyncio.sleep(10)
            own, *children = megabytes(pid)
            print(f"After {second} s: {own} MB, and {sum(children)} MB in {len(children)} child processes")

    async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=60, trust_env=False) as client:
        paths = [CHAT, MESSAGES] * (STREAMS // 2)
        await asyncio.gather(watch_memory(), *(keep_streaming(client, path) for path in paths))
    print(f"{sum(outcomes):,} of {len(outcomes):,} replies were whole and right, in {STREAMS} streams at a time")


def main():
    with ExitStack() as stack:
        direct, _ = stack.enter_context(started("benchmarks.gateway", "upstream"))
        relay, _ = stack.enter_context(started("benchmarks.gateway", "relay", direct))
        gateway, pid = stack.enter_context(started("tool_arg_coerce", "gateway", "--upstream", direct, "--port", "0"))
        compare([direct, relay, gateway])
        print()
        asyncio.run(hold_streams(gateway, pid))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["upstream"]:
            serve(upstream)
        case ["relay", url]:
            serve(relay_to(url))
        case _:
            main()
