"""Sending a request on to the one upstream, and reading what comes back."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

import httpx2
from starlette.requests import Request

from .settings import MEGABYTE, GatewayError, Settings, warn_once

RawHeaders = list[tuple[bytes, bytes]]

# These are about one connection, and so are not passed on.
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade host expect".split()
)
_CONNECT_TIMEOUT = 10


class Upstream:
    """It has a transport and no client, since a client would keep cookies, and take credentials from the machine."""

    def __init__(self, settings: Settings) -> None:
        try:
            self._url = httpx2.URL(settings.upstream)
        except httpx2.InvalidURL as error:
            raise OSError(f"--upstream: {error}") from None
        self._prefix = self._url.raw_path.rstrip(b"/")
        self._timeout = httpx2.Timeout(settings.timeout, connect=min(settings.timeout, _CONNECT_TIMEOUT)).as_dict()
        # An idle connection is dropped before a server would drop it, which many do after 5 s.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=2)
        self._transport = httpx2.AsyncHTTPTransport(limits=limits)

    @asynccontextmanager
    async def send(
        self, request: Request, body: bytes, is_read: bool = True, dropped: Collection[bytes] = ()
    ) -> AsyncIterator[httpx2.Response]:
        """The client's request with this body, and without the `dropped` headers. Leaving cancels it."""
        scope = request.scope
        if not scope["path"].startswith("/") or ".." in scope["path"].replace("\\", "/").replace(";", "/").split("/"):
            raise GatewayError(400, "the path must begin with a slash, and must not climb with ..")
        if self._prefix.endswith(b"/v1") and scope["path"].startswith("/v1/"):
            warn_once("a request went to /v1/v1; leave /v1 out of --upstream")
        query = b"?" + scope["query_string"] if scope["query_string"] else b""
        # The client may take encodings that we cannot read.
        own = {b"accept-encoding": b"identity"} if is_read else {}
        headers = [*passed_on(scope["headers"], (b"content-length", *own, *dropped)), *own.items()]
        # The path is only ever the request's target, and so has no say in where the request goes.
        extensions = {"target": self._prefix + scope["raw_path"] + query, "timeout": self._timeout}
        outgoing = httpx2.Request(request.method, self._url, headers=headers, content=body, extensions=extensions)
        response = await self._transport.handle_async_request(outgoing)
        response.request = outgoing
        try:
            if response.has_redirect_location:  # The client would follow it, past the gateway and with its key.
                raise GatewayError(
                    502, f"the upstream redirects ({response.status_code}); give --upstream the final URL"
                )
            yield response
        finally:
            await response.aclose()


def passed_on(headers: Iterable[tuple[bytes, bytes]], dropped: Collection[bytes] = ()) -> RawHeaders:
    lowered = [(name.lower(), value) for name, value in headers]
    named = {each.strip().lower() for name, value in lowered if name == b"connection" for each in value.split(b",")}
    if any(name == b"transfer-encoding" for name, _ in lowered):
        named.add(b"content-length")  # which then does not count
    return [(name, value) for name, value in lowered if not (name in _HOP_BY_HOP or name in named or name in dropped)]


async def read_up_to(chunks: AsyncIterator[bytes], limit: int, status: int) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        require_at_most(len(body), limit, status)
    return bytes(body)


def require_at_most(size: int, limit: int, status: int) -> None:
    if size > limit:
        raise GatewayError(status, f"the {'request' if status < 500 else 'reply'} is over {limit // MEGABYTE} MB")


def as_gateway_error(error: Exception) -> GatewayError:
    """Only an exception's class is named, since its text may quote a header or a value."""
    if isinstance(error, GatewayError):
        return error
    if isinstance(error, httpx2.TimeoutException):
        return GatewayError(504, f"the upstream did not answer in time ({type(error).__name__})")
    if isinstance(error, httpx2.ConnectError):  # Nothing has been sent yet, so its text is safe.
        return GatewayError(502, f"the connection to the upstream failed ({error})")
    if isinstance(error, httpx2.TransportError):
        return GatewayError(502, f"the connection to the upstream failed ({type(error).__name__})")
    return GatewayError(502, f"the upstream's reply cannot be read ({type(error).__name__})")
