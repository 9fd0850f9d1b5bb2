"""Taking requests: each is relayed, refused, or handed to an `Exchange`."""

import asyncio
import logging
import re
import signal
import socket
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, closing

import anyio
import httpx2
import uvicorn
from sse_starlette import ServerSentEvent
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from .anthropic import Message
from .exchange import Exchange, error_body, is_stream
from .judging import judge
from .offer import Offer, Unread, read_request
from .openai import ChatCompletion
from .settings import MAX_REPLY, MAX_REQUEST, GatewayError, Settings, warn, warn_once
from .upstream import Upstream, as_gateway_error, passed_on, read_up_to, require_at_most
from .workers import Workers

_KEEP_ALIVE = 2  # seconds between a stream's comments
_COMMENT = ServerSentEvent(comment="keep-alive", sep="\n").encode()
_SMALL = 256 * 1024  # A larger request is read by a worker, since that may take seconds.
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[{\[]")
# These take tools, and no model runs.
_COUNTING_PATHS = ("/count_tokens", "/input_tokens", ":counttokens", "/count-tokens", "/tokenize", "/apply-template")
# These describe the body as it came, and it may have been changed or decoded since.
_ABOUT_BODY = (b"content-length", b"content-encoding", b"content-digest", b"content-md5")


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT, and then let the requests finish. Raises OSError if it cannot listen."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each token may wait 40 ms
    with closing(Workers()) as workers:
        anyio.run(_serve, Gateway(settings, workers), listener)


async def _serve(gateway: "Gateway", listener: socket.socket) -> None:
    config = uvicorn.Config(
        gateway,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,  # A query may hold a key.
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than clients and load balancers keep a connection
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises the signal again when it is done.
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    await gateway.warm_up()
    host, port = listener.getsockname()[:2]
    warn(f"listening on http://{f'[{host}]' if ':' in host else host}:{port}")
    await server.serve([listener])
    logging.disable()  # A second Ctrl-C cancels the requests, and Uvicorn would print a traceback for each.


class Gateway:
    """An ASGI application."""

    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._settings, self._upstream, self._workers = settings, Upstream(settings), workers

    async def warm_up(self) -> None:
        """Start a worker, so that the first request need not wait for one."""
        await self._workers.run(judge, {"content": "Hello."}, Message.provider, Offer({}), self._settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            require_at_most(int(request.headers.get("content-length", 0)), MAX_REQUEST, 413)
            with anyio.fail_after(self._settings.timeout):
                body = await read_up_to(request.stream(), MAX_REQUEST, 413)
        except TimeoutError:
            return await _failure(GatewayError(408, "the request's body did not arrive in time"))(scope, receive, send)
        except GatewayError as error:
            return await _failure(error)(scope, receive, send)
        except ClientDisconnect:
            return
        with anyio.CancelScope() as cancelled:
            client_leaves = asyncio.ensure_future(receive())  # After the body, nothing else can come.
            client_leaves.add_done_callback(lambda _: cancelled.cancel())
            async with AsyncExitStack() as stack:
                stack.callback(client_leaves.cancel)
                try:
                    response = await self._respond(request, body, send, stack)
                except Exception as error:
                    response = _failure(as_gateway_error(error))
                if not isinstance(response, StreamingResponse):
                    return await response(scope, receive, send)
                try:
                    await response.stream_response(send)
                except httpx2.TransportError as error:  # The client sees its connection break too.
                    warn(f"a relayed reply broke off: {as_gateway_error(error)}")

    async def _respond(self, request: Request, body: bytes, send: Send, stack: AsyncExitStack) -> Response:
        exchange = await self._exchange_for(request, body)
        reply = await stack.enter_async_context(self._upstream.send(request, body, is_read=exchange is not None))
        if reply.status_code == 404 and request.scope["path"] == "/chat/completions":
            warn_once("the upstream has no /chat/completions; the client's base URL may need to end in /v1")
        response: Response
        if exchange is None or not reply.is_success or self._settings.observe:
            chunks = _observed(reply, exchange, stack) if exchange and reply.is_success else reply.aiter_raw()
            response = StreamingResponse(chunks, reply.status_code)
            response.raw_headers = passed_on(reply.headers.raw)
            return response
        if is_stream(reply):
            written = await stack.enter_async_context(aclosing(_written(exchange.events(reply), send)))
            response = StreamingResponse(written, reply.status_code)
        else:
            response = Response(await exchange.whole(reply), reply.status_code)
        response.raw_headers += passed_on(reply.headers.raw, _ABOUT_BODY)
        return response

    async def _exchange_for(self, request: Request, body: bytes) -> Exchange | None:
        """None for a request that is only relayed. Raises GatewayError if a strict tool might then go unchecked."""
        settings, path = self._settings, re.split("[#;]", request.scope["path"])[0].lower().rstrip("/")
        kind = next((each for each in (ChatCompletion, Message) if path.endswith(each.path)), None)
        may_have_tools = kind or "content-encoding" in request.headers or _JSON_START.match(body)
        if not (body and may_have_tools) or path.endswith(_COUNTING_PATHS):
            return None
        arguments = body, kind is not None, settings.strict
        found = await self._workers.run(read_request, *arguments) if len(body) > _SMALL else read_request(*arguments)
        if isinstance(found, Offer) and kind:
            if found.has_one_choice:
                return Exchange(request, body, found, kind, settings, self._upstream, self._workers)
            found = Unread("n must be 1, since only one choice can be repaired", is_refused=True)
        if isinstance(found, Unread):
            if found.is_refused and not settings.observe:
                raise GatewayError(400, found.reason)
            warn_once(f"a request was relayed unchecked: {found.reason}")
        return None


def _observed(reply: httpx2.Response, exchange: Exchange, stack: AsyncExitStack) -> AsyncIterator[bytes]:
    """The reply as it comes. A copy is judged afterwards, even if the client has left by then."""
    copy = bytearray()

    async def chunks() -> AsyncIterator[bytes]:
        async for chunk in reply.aiter_raw():
            copy.extend(chunk[: MAX_REPLY - len(copy)])
            yield chunk

    @stack.push_async_callback
    async def record() -> None:
        with anyio.CancelScope(shield=True):
            await reply.aclose()
            stream = httpx2.ByteStream(bytes(copy))
            await exchange.observe(httpx2.Response(200, headers=reply.headers, stream=stream, request=reply.request))

    return chunks()


async def _written(batches: AsyncIterator[list[httpx2.ServerSentEvent]], send: Send) -> AsyncGenerator[bytes]:
    """The events as bytes. Comments go between them, so that nothing times out while a call is held."""

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE)
            await send({"type": "http.response.body", "body": _COMMENT, "more_body": True})

    comments = asyncio.create_task(keep_alive())
    try:
        async for events in batches:
            yield b"".join(map(_encoded, events))
    finally:
        comments.cancel()


def _encoded(event: httpx2.ServerSentEvent) -> bytes:
    name = None if event.event == "message" else event.event
    return ServerSentEvent(event.data, event=name, id=event.id or None, sep="\n").encode()


def _failure(error: GatewayError) -> Response:
    return Response(error_body(error), error.status, media_type="application/json")
