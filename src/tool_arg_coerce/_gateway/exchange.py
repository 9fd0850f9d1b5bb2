"""One request that offers tools, from the upstream's first reply to the one that the client gets."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio
import httpx2
from httpx2 import ServerSentEvent as Event
from starlette.requests import Request

from .._base.values import to_json
from .._providers.wire import Json, as_list
from .._text.parsing import Parser
from .judging import Judgement, judge
from .offer import Offer
from .replies import Reply, UpstreamError
from .settings import MAX_REPLY, GatewayError, Settings, warn, warn_once
from .upstream import Upstream, as_gateway_error, read_up_to, require_at_most
from .workers import Workers

# A repair is a new request, which must not be answered from a cache of the first.
_NOT_IN_REPAIR = (b"idempotency-key", b"x-idempotency-key", b"content-digest", b"content-md5")


@dataclass
class Exchange:
    request: Request
    body: bytes
    offer: Offer
    kind: type[Reply]
    settings: Settings
    upstream: Upstream
    workers: Workers

    async def whole(self, response: httpx2.Response) -> bytes:
        try:
            reply, sent = await self._read_whole(response)
        except UpstreamError as error:
            return error.body.encode()
        return reply.as_text().encode() if await self._settle(reply) else sent

    async def events(self, response: httpx2.Response) -> AsyncIterator[list[Event]]:
        parser = Parser(self.offer.outline(), False, None, {}) if self.offer.reads_text else None
        reply = self.kind(parser, is_live=True)
        try:
            async for events in _follow(response, reply):
                yield events
            rest = reply.as_events() if await self._settle(reply) else reply.rest_as_sent()
        except UpstreamError as error:
            rest = [Event(self.kind.error_event, error.body)]
        except Exception as error:
            rest = [Event(self.kind.error_event, error_body(as_gateway_error(error)))]
        yield rest

    async def observe(self, response: httpx2.Response) -> None:
        """Record what would have become of a reply that the client already has."""
        try:
            for note in (await self._judge(await self._read(response))).observations:
                warn(note)
        except Exception as error:
            warn(f"a reply was not recorded: {as_gateway_error(error)}")

    async def _settle(self, reply: Reply) -> bool:
        """Mend the reply, and ask again while its calls are refused. Returns False if it may go on as it came.

        The client has the first reply's text already, if that was streamed. Of the repairs it gets only the one that
        passes, so they are not streamed to it.
        """
        judgement = await self._judge(reply)
        if not judgement.refusal and reply.is_regular and reply.calls() == list(judgement.calls):
            return False
        reply.mend(judgement)
        feedback: list[Json] = []
        refusal = judgement.refusal
        for _ in range(self.settings.repairs):
            if not judgement.feedback:
                break
            feedback += judgement.feedback
            try:
                repair = await self._ask_again(feedback)
                reply.add_usage(repair)
                judgement = await self._judge(repair)
            except Exception as error:
                warn(f"asking again failed: {as_gateway_error(error)}")
                refusal += f"\nAsking the model again failed: {as_gateway_error(error)}."
                break
            if not judgement.refusal and (judgement.calls or judgement.is_answer):
                repair.mend(judgement)
                reply.go_on_with(repair)
                return True
            refusal = judgement.refusal or refusal
        if refusal:
            reply.add_text(refusal)
        return True

    async def _ask_again(self, feedback: list[Json]) -> Reply:
        body = await self.workers.run(_with_messages, self.body, feedback)
        async with self.upstream.send(self.request, body, dropped=_NOT_IN_REPAIR) as response:
            if not response.is_success:
                raise GatewayError(502, f"the upstream answered with the status {response.status_code}")
            return await self._read(response)

    async def _read(self, response: httpx2.Response) -> Reply:
        if not is_stream(response):
            return (await self._read_whole(response))[0]
        reply = self.kind(None, is_live=False)
        async for _ in _follow(response, reply):
            pass
        return reply

    async def _read_whole(self, response: httpx2.Response) -> tuple[Reply, bytes]:
        reply, sent = self.kind(None, is_live=False), await read_up_to(response.aiter_bytes(), MAX_REPLY, 502)
        reply.read(sent.decode("utf-8-sig", errors="replace"))
        return reply, sent

    async def _judge(self, reply: Reply) -> Judgement:
        judgement = await self.workers.run(judge, reply.data, reply.provider, self.offer, self.settings)
        for warning in judgement.warnings:
            warn_once(warning)
        return judgement


def _with_messages(body: bytes, messages: list[Json]) -> bytes:
    request = json.loads(body)
    return to_json({**request, "messages": as_list(request.get("messages")) + messages}).encode()


async def _follow(response: httpx2.Response, reply: Reply) -> AsyncIterator[list[Event]]:
    response.encoding = "utf-8-sig"
    events, size = aiter(httpx2.EventSource(response, max_event_size=MAX_REPLY)), 0
    async for event in events:
        require_at_most(size := size + len(event.data), MAX_REPLY, 502)
        if event.data.strip() and (released := reply.feed(event)):
            yield released
        if reply.has_ended:
            with anyio.move_on_after(0.1):  # A connection can be used again only once it has been read to its end.
                await anext(events, None)
            break
    await response.aclose()
    if not reply.end() and not reply.has_ended:
        raise GatewayError(502, "the upstream's stream ended before the reply did")


def is_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("text/event-stream")


def error_body(error: GatewayError) -> str:
    """Says what went wrong on standard error, and returns it in a shape that both protocols' clients read."""
    warn(f"answered {error.status}: {error}")
    kind = {400: "invalid_request_error", 413: "request_too_large", 504: "timeout_error"}.get(error.status, "api_error")
    return to_json({"type": "error", "error": {"type": kind, "message": f"tool-arg-coerce gateway: {error}"}})
