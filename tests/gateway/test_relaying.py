"""What is passed on as it is, what is not, and what happens when either side fails."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import anthropic
import httpx2
import openai
import pytest

from tests.gateway import wire
from tests.gateway.rig import WAIT, Raw, Upstream, wait_until
from tests.gateway.wire import CHAT, Said, call

JSON = {"content-type": "application/json"}
SDK_ERRORS = (openai.APIError, anthropic.APIError)
ERROR = wire.event({"type": "error", "error": {"message": "Overloaded"}})
GOOD = call("tail", {"path": "a.log"})
BAD = call("tail", {"lines": 2})


def hang_up(handler):
    handler.connection.shutdown(socket.SHUT_RDWR)


def send_raw(gateway, head):
    """The first bytes of the answer to a request that no client would send."""
    with socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port), WAIT) as connection:
        connection.sendall(head.encode() + b"\r\n\r\n")
        return connection.recv(1000)


def test_another_path_is_relayed_with_its_query_headers_and_bytes(start, upstream):
    body = gzip.compress(b"{}")
    headers = {"content-encoding": "gzip", "set-cookie": ["a=1", "b=2"], "connection": "x-hop", "x-hop": "1"}
    upstream.say(Raw([body], 201, headers), Raw([b""]))
    gateway = start(url=f"{upstream.url}/base/")
    with gateway.http.stream("DELETE", "/v1/a%2Fb?key=1&key=%20", headers={"authorization": "Bearer k"}) as response:
        assert (response.status_code, b"".join(response.iter_raw())) == (201, body)
    assert response.headers.get_list("set-cookie") == ["a=1", "b=2"] and "x-hop" not in response.headers
    httpx2.get(f"{gateway.url}/v1/models", trust_env=False)
    first, second = upstream.received
    assert (first.method, first.path, first.headers["authorization"]) == (
        "DELETE",
        "/base/v1/a%2Fb?key=1&key=%20",
        "Bearer k",
    )
    assert "cookie" not in second.headers and "authorization" not in second.headers


def test_a_request_without_tools_is_not_read(ask):
    marked = '<tool_call>{"name": "tail", "arguments": {"path": "a"}}</tool_call>'
    assert ask(Said(marked), schemas={})[:2] == (marked, [])


def test_the_upstreams_errors_are_relayed(gateway, upstream, path, stream):
    upstream.say(Raw([b'{"error": {"message": "Slow down"}}'], 429, {**JSON, "retry-after": "3"}))
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow down") as raised:
        gateway.ask(path, stream)
    assert raised.value.response.headers["retry-after"] == "3"


def test_a_compressed_reply_is_read(gateway, upstream, path):
    body = gzip.compress(wire.whole(path, call("functions.tail", {"path": "a"})).encode())
    upstream.say(Raw([body], headers={**JSON, "content-encoding": "gzip"}))
    assert gateway.ask(path, False).calls == [("tail", {"path": "a"})]


@pytest.mark.parametrize("spelled", [f"{CHAT}/", "/v1/Chat/Completions", "/v1/chat/%63ompletions", f"/d/x{CHAT}?v=1"])
def test_any_spelling_of_the_path_is_read(gateway, upstream, spelled):
    upstream.say(Raw([wire.whole(CHAT, call("functions.tail", {"path": "a"})).encode()], headers=JSON))
    assert "functions.tail" not in gateway.http.post(spelled, json=wire.request(CHAT)).text


def unread_requests(name):
    return [
        ("/v1/responses", {"tools": [{"type": "function", "name": name}]}),
        ("/api/chat", {"tools": [{"type": "function", "function": {"name": name}}]}),
        ("/v1beta/models/m:generateContent", {"tools": [{"functionDeclarations": [{"name": name}]}]}),
        ("/model/m/converse", {"toolConfig": {"tools": [{"toolSpec": {"name": name}}]}}),
        ("/v1/messages/batches", {"requests": [{"params": {"tools": [{"name": name}]}}]}),
        ("/v1beta/models/m:generateContent", {"tools": {"functionDeclarations": [{"name": name}]}}),
        ("/v1/responses", {"tools": [{"type": "mcp", "allowed_tools": [name]}], "input": "x" * 300_000}),
        (CHAT, {"chat_template_kwargs": {"Tools": [{"name": name}]}}),
        (CHAT, {"functions": [{"name": name}]}),
    ]


@pytest.mark.parametrize(("where", "body"), unread_requests("delete_file") + unread_requests("fs__delete_file")[:1])
def test_a_strict_tool_in_a_protocol_that_is_not_read_is_refused(gateway, upstream, where, body):
    upstream.say()
    response = gateway.http.post(where, json=body)
    assert (response.status_code, upstream.received) == (400, []) and "is strict" in response.json()["error"]["message"]


def test_other_tools_there_are_relayed_and_that_is_said_once(start, upstream):
    gateway, requests = start("--strict", "delete_file"), unread_requests("tail") * 2
    upstream.say(*[Raw([b"as it was"])] * len(requests))
    assert {gateway.http.post(where, json=body).text for where, body in requests} == {"as it was"}
    assert gateway.stop().count("relayed unchecked") == 1


def test_a_request_that_cannot_be_read_is_refused_if_any_tool_is_strict(gateway, start, upstream):
    sent = {"content": gzip.compress(json.dumps(wire.request(CHAT)).encode()), "headers": {"content-encoding": "gzip"}}
    upstream.say(Raw([b"relayed"]))
    assert gateway.http.post(CHAT, **sent).status_code == 400
    assert gateway.http.post("/v1/responses", content=b'{"tools": [], "input": "caf\xe9"}').status_code == 400
    assert start().http.post(CHAT, **sent).text == "relayed"


def test_nothing_sends_a_request_elsewhere(start, upstream, monkeypatch):
    with Upstream() as other:
        place = other.url.removeprefix("http://")
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        gateway = start(url=f"{upstream.url}/base")
        upstream.say(*[Raw([b""])] * 3, Raw([b""], 307, {"location": f"{other.url}/v1"}))
        for target in (f"{other.url}/x", f"@{place}/x", "/../x", "/a/%2e%2e/%2E%2E/x", "/..%5cx", "/..;/x"):
            assert b" 400 " in send_raw(gateway, f"GET {target} HTTP/1.1\r\nhost: x")
        for target in (f"//{place}/x", f"/@{place}", "/x"):
            assert b" 200 " in send_raw(gateway, f"GET {target} HTTP/1.1\r\nhost: {place}\r\nx-forwarded-host: {place}")
        with pytest.raises(openai.InternalServerError, match="redirects"):
            gateway.ask(CHAT, False)
        other.shutdown()
    assert other.received == []
    assert {(each.path[:6], each.headers["host"]) for each in upstream.received} == {("/base/", upstream.url[7:])}


def test_a_large_body_is_refused_before_it_is_sent(gateway):
    assert b" 413 " in send_raw(gateway, f"POST {CHAT} HTTP/1.1\r\nhost: x\r\ncontent-length: {32 * 2**20 + 1}")


def test_a_large_body_of_unknown_length_is_refused(gateway, upstream):
    upstream.say()
    response = gateway.http.post(CHAT, content=(b" " * 2**20 for _ in range(33)))
    assert (response.status_code, upstream.received) == (413, []) and "32 MB" in response.text


def test_a_body_that_never_comes_is_given_up(start):
    assert b" 408 " in send_raw(start("--timeout", "0.1"), f"POST {CHAT} HTTP/1.1\r\nhost: x\r\ncontent-length: 9")


def test_a_dead_upstream_is_an_error(start, path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SDK_ERRORS, match=r"502.*connection to the upstream failed"):
            start(url=f"http://127.0.0.1:{closed.getsockname()[1]}").ask(path, True)


def test_a_slow_upstream_is_an_error(start, upstream, path):
    gateway, over = start("--timeout", "0.3"), threading.Event()
    upstream.say(lambda _: over.wait(WAIT) and GOOD, Raw([*wire.events(path, GOOD)[:4], lambda _: over.wait(WAIT)]))
    for _ in range(2):
        with pytest.raises(SDK_ERRORS, match="did not answer in time"):
            gateway.ask(path, True)
    over.set()


@pytest.mark.parametrize(
    "end",
    [[], [hang_up], [b"data: {broken\n\n"], [ERROR]],
    ids=["early end", "hang-up", "not JSON", "error event"],
)
@pytest.mark.parametrize("said", [GOOD, Said('So. <tool_call>{"name": "tail", "arguments": {"path": "a.log"}}')])
def test_a_broken_stream_gives_an_error_and_no_part_of_a_call(gateway, upstream, path, said, end):
    upstream.say(*[Raw(wire.events(path, said)[:-3] + end)] * 2)
    sent = gateway.post(path, True).text
    assert "tail" not in sent and "tool_" not in sent
    with pytest.raises(SDK_ERRORS, match=r"Overloaded|tool-arg-coerce gateway"):
        gateway.ask(path, True)


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"choices": [1], "content": [1]}', b'{"choices": [{"mess'])
def test_a_reply_in_another_shape_is_an_error(gateway, upstream, path, body):
    upstream.say(Raw([body], headers=JSON))
    with pytest.raises(SDK_ERRORS, match=r"502.*cannot be read"):
        gateway.ask(path, False)


def test_a_relayed_reply_that_breaks_off_is_seen_to(gateway, upstream):
    upstream.say(Raw([b"half", hang_up]))
    with pytest.raises(httpx2.RemoteProtocolError):
        gateway.http.get("/v1/models")


@pytest.mark.parametrize("failure", [Raw([b"{}"], 500, JSON), Raw([hang_up]), Raw([ERROR])])
def test_if_asking_again_fails_the_text_says_so(ask, upstream, failure):
    got = ask(BAD, failure, extra_headers={"idempotency-key": "k1"})
    assert got.calls == [] and "was not run" in got.text and "Asking the model again failed" in got.text
    assert [each.headers["idempotency-key"] for each in upstream.received] == ["k1", None]


def test_text_comes_at_once_and_the_connection_is_kept_alive_while_a_call_is_held(gateway, upstream, path):
    events = wire.events(
        path, call("tail", {"path": "a.log"}, "One moment.", reasoning="Hm.", split=lambda text: [text])
    )
    go_on = threading.Event()
    upstream.say(Raw([*events[:-3], lambda _: go_on.wait(WAIT), *events[-3:]]))
    with gateway.http.stream("POST", path, json=wire.request(path, stream=True)) as response:
        lines = response.iter_lines()
        before = "".join(iter(lambda: "" if (line := next(lines)).startswith(":") else f"{line}\n", ""))
        go_on.set()
        assert "Hm." in before and "One moment." in before and "tail" not in before
        assert "tail" in "".join(lines)


@pytest.mark.parametrize("stage", ["before the reply", "in a stream", "in a repair", "in a relayed reply"])
def test_the_upstreams_request_is_cancelled_when_the_client_leaves(gateway, upstream, stage):
    waiting, ended = threading.Event(), []

    def await_hang_up(handler):
        waiting.set()
        handler.connection.settimeout(WAIT)
        ended.append(handler.connection.recv(1))
        return Raw([])

    started = Raw([wire.events(CHAT, GOOD)[0], await_hang_up])
    upstream.say(*{"before the reply": [await_hang_up], "in a repair": [BAD, await_hang_up]}.get(stage, [started]))
    body = json.dumps(
        wire.request(CHAT, {} if "relayed" in stage else wire.SCHEMAS, stream=stage != "before the reply")
    )
    with socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port)) as connection:
        connection.sendall(f"POST {CHAT} HTTP/1.1\r\nhost: x\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        assert waiting.wait(WAIT)
    wait_until(lambda: ended)
    assert ended == [b""]


def test_requests_at_the_same_time_do_not_mix(gateway, upstream):
    def answer(handler):
        return call("tail", {"path": handler.headers["x-n"], "lines": handler.headers["x-n"]})

    def ask(number):
        schemas = {
            "tail": {
                "type": "object",
                "properties": {"lines": {"type": "integer" if number % 3 else "string"}, "path": {}},
            }
        }
        got = gateway.ask(
            [CHAT, wire.MESSAGES][number % 2], number % 4 < 2, schemas, extra_headers={"x-n": str(number)}
        )
        return got.calls == [("tail", {"path": str(number), "lines": number if number % 3 else str(number)})]

    upstream.say(*[answer] * 60)
    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(ask, range(60)))


def test_a_slow_pattern_stalls_no_other_request(start, upstream):
    gateway, has_answered = start(), threading.Event()
    slow = {"tail": {"type": "object", "properties": {"path": {"type": "string", "pattern": r"^(a+)+\1b$"}}}}
    upstream.say(lambda _: has_answered.set() or call("tail", {"path": "a" * 60}), *[GOOD] * 11)
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(gateway.post, CHAT, False, slow)
        has_answered.wait(WAIT)
        assert all(gateway.ask(CHAT, False).calls for _ in range(10)) and not stalled.done()
        assert stalled.result().status_code == 504 and "pattern" in stalled.result().text
    assert gateway.ask(CHAT, False).calls


def test_a_long_conversation_is_checked_and_repaired(ask, upstream):
    messages = [{"role": "user", "content": "x" * 1_000_000}]
    assert ask(BAD, GOOD, messages=messages).calls == [("tail", {"path": "a.log"})]
    assert upstream.received[1].json["messages"][:1] == messages


def test_a_schema_too_deep_to_compile_stops_no_other_tool(gateway, upstream):
    deep = json.loads('{"properties": {"a": ' * 300 + "{}" + "}}" * 300)
    upstream.say(GOOD)
    assert "a.log" in gateway.post(CHAT, False, {**wire.SCHEMAS, "deep": deep}).text
