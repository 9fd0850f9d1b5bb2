"""A scripted upstream on loopback, a real gateway process in front of it, and the providers' SDKs as its clients."""

import json
import re
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import anthropic
import httpx2
import openai

from tests.gateway import wire
from tests.gateway.wire import CHAT, Said

WAIT = 30
STREAM = {"content-type": "text/event-stream"}


class Raw(NamedTuple):
    """A response to the letter. A part that is a function is called with the handler, as to wait or to hang up."""

    parts: list
    status: int = 200
    headers: dict = STREAM


class Received(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        received = Received(
            self.command, self.path, self.headers, self.rfile.read(int(self.headers["content-length"] or 0))
        )
        self.server.received.append(received)
        reply = self.server.script.popleft()
        if callable(reply):
            reply = reply(self)
        if isinstance(reply, Said) and received.json.get("stream"):
            reply = Raw(wire.events(self.path, reply))
        elif isinstance(reply, Said):
            reply = Raw([wire.whole(self.path, reply).encode()], headers={"content-type": "application/json"})
        with suppress(OSError):
            self.send_response(reply.status)
            for name, values in {"transfer-encoding": "chunked", "x-request-id": "r1", **reply.headers}.items():
                for value in values if isinstance(values, list) else [values]:
                    self.send_header(name, value)
            self.end_headers()
            for part in reply.parts:
                if callable(part):
                    part(self)
                elif part:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.received = deque(), []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def say(self, *replies):
        """Each is a `Said`, a `Raw`, or a function from the handler to one of those."""
        self.script, self.received = deque(replies), []

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class Got(NamedTuple):
    """What an SDK made of a reply, in Anthropic's words. `calls` has pairs of a name and its arguments."""

    text: str
    calls: list
    reason: str
    tokens: tuple
    reasoning: str
    ids: list
    dump: dict


class Gateway:
    def __init__(self, upstream_url, *flags, **popen):
        command = [
            sys.executable,
            "-m",
            "tool_arg_coerce",
            "gateway",
            "--upstream",
            upstream_url,
            "--port",
            "0",
            *flags,
        ]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen)
        first = self.process.stderr.readline()
        assert "listening on" in first, first + self.process.stderr.read()
        self.url = re.search(r"http://\S+", first)[0]
        self.lines = []
        self._reader = threading.Thread(target=lambda: list(map(self.lines.append, self.process.stderr)), daemon=True)
        self._reader.start()
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=WAIT)
        client = {"api_key": "sk-secret", "max_retries": 0, "http_client": self.http, "timeout": WAIT}
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", **client)
        self.anthropic = anthropic.Anthropic(base_url=self.url, **client)

    def ask(self, path, stream, schemas=wire.SCHEMAS, **more):
        request = wire.request(path, schemas, **more)
        if path == CHAT:
            if not stream:
                return _got_completion(self.openai.chat.completions.create(**request))
            with self.openai.chat.completions.stream(**request) as chunks:
                return _got_completion(chunks.until_done().current_completion_snapshot)
        if not stream:
            return _got_message(
                self.anthropic.beta.messages.create(**request)
                if "betas" in more
                else self.anthropic.messages.create(**request)
            )
        with (self.anthropic.beta if "betas" in more else self.anthropic).messages.stream(**request) as events:
            return _got_message(events.get_final_message())

    def post(self, path, stream=False, schemas=wire.SCHEMAS, **more):
        return self.http.post(path, json=wire.request(path, schemas, stream=stream, **more))

    def stop(self):
        """Returns all that it has said."""
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(WAIT)
        finally:
            self.process.kill()
        self._reader.join(WAIT)
        assert not self._reader.is_alive(), "a worker has outlived the gateway"
        self.process.stderr.close()
        return "".join(self.lines)


def wait_until(condition):
    deadline = time.monotonic() + WAIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def _got_completion(completion):
    [choice], usage = completion.choices, completion.usage
    message, calls = choice.message, choice.message.tool_calls or []
    assert message.role == "assistant"
    reason = next(
        (ours for ours, each in wire.OPENAI_REASONS.items() if each == choice.finish_reason), choice.finish_reason
    )
    return Got(
        message.content or "",
        [(each.function.name, json.loads(each.function.arguments)) for each in calls],
        reason,
        usage and (usage.prompt_tokens, usage.completion_tokens),
        getattr(message, "reasoning_content", ""),
        [each.id for each in calls],
        completion.to_dict(),
    )


def _got_message(message):
    calls = [each for each in message.content if each.type == "tool_use"]
    return Got(
        "".join(each.text for each in message.content if each.type == "text"),
        [(each.name, each.input) for each in calls],
        message.stop_reason,
        (message.usage.input_tokens, message.usage.output_tokens),
        "".join(each.thinking for each in message.content if each.type == "thinking"),
        [each.id for each in calls],
        message.to_dict(warnings=False),
    )
