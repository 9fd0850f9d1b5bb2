"""Running a check in another process. A caller's pattern can take for ever, and would stop every thread meanwhile."""

import faulthandler
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from .settings import GatewayError

T = TypeVar("T")

_DEADLINE = 5
_MAX_WORKERS = 8
_PATIENCE = 0.05


class Workers:
    """A check takes less time than a library's pool spends on handing it over, so the event loop simply waits for it.

    Only one that outlasts `_PATIENCE` is left to a thread, and the checks after it then go to another worker.
    """

    def __init__(self) -> None:
        os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import modules from the working directory
        self._idle: list[Connection] = []
        self._places = anyio.Semaphore(_MAX_WORKERS, fast_acquire=True)

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        async with self._places:
            try:
                if self._idle:
                    worker = self._idle.pop()
                    worker.send((job, arguments))
                else:
                    worker = await anyio.to_thread.run_sync(_start, job, arguments)
                    await _wait_for(worker)
                if not worker.poll(_PATIENCE):
                    await _wait_for(worker)
                outcome: T | GatewayError = worker.recv()
            except (EOFError, OSError):
                advice = "a pattern in the tool's schema may be too slow"
                raise GatewayError(504, f"the check did not end within {_DEADLINE} s; {advice}") from None
            self._idle.append(worker)
        if isinstance(outcome, GatewayError):
            raise outcome
        return outcome

    def close(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()


async def _wait_for(worker: Connection) -> None:
    await anyio.to_thread.run_sync(worker.poll, None)


def _start(job: Callable[..., Any], arguments: tuple[Any, ...]) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        multiprocessing.get_context("spawn").Process(target=_work, args=[theirs]).start()
    ours.send((job, arguments))
    return ours


def _work(gateway: Connection) -> None:
    """The worker keeps its own time, so that it ends even if the gateway was killed."""
    for number in (signal.SIGINT, signal.SIGTERM):  # These reach the whole group, while requests are still finishing.
        signal.signal(number, signal.SIG_IGN)
    with open(os.devnull, "w") as nowhere, suppress(EOFError, OSError):
        while True:
            job, arguments = gateway.recv()
            faulthandler.dump_traceback_later(_DEADLINE, exit=True, file=nowhere)
            try:
                gateway.send(job(*arguments))
            except Exception as error:
                gateway.send(GatewayError(502, f"the reply cannot be checked ({type(error).__name__})"))
            faulthandler.cancel_dump_traceback_later()
