"""Running a check in another process. A caller's pattern can take for ever, and would stop every thread meanwhile."""

import faulthandler
import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

import anyio
import anyio.to_process

from .settings import GatewayError

T = TypeVar("T")

_DEADLINE = 5
_MAX_WORKERS = 8
_PATIENCE = 0.1


class Workers:
    def __init__(self) -> None:
        os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import modules from the working directory
        self._limiter = anyio.CapacityLimiter(_MAX_WORKERS)
        self._turn = anyio.Semaphore(1, fast_acquire=True)

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """Starting a worker takes as long as a thousand checks, so another is used only if the first stays busy."""
        has_turn = False
        try:
            with anyio.move_on_after(_PATIENCE):
                await self._turn.acquire()
                has_turn = True
            return await anyio.to_process.run_sync(_within_deadline, job, arguments, limiter=self._limiter)
        except anyio.BrokenWorkerProcess:
            message = f"the check did not end within {_DEADLINE} s; a pattern in the tool's schema may be too slow"
            raise GatewayError(504, message) from None
        finally:
            if has_turn:
                self._turn.release()


def _within_deadline(job: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    """The worker keeps its own time, so that it ends even if the gateway was killed."""
    for number in (signal.SIGINT, signal.SIGTERM):  # These reach the whole group, while requests are still finishing.
        signal.signal(number, signal.SIG_IGN)
    faulthandler.dump_traceback_later(_DEADLINE, exit=True)
    try:
        return job(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
