"""Running a check in another process. A caller's pattern can take for ever, and would stop every thread meanwhile."""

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


class _Worker:
    def __init__(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_work, args=[theirs])
        with theirs:
            self._process.start()

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


class Workers:
    """The event loop blocks while a job runs, for up to `_PATIENCE`. Most are quicker than a pool's own overhead.

    A job that takes longer is awaited in a thread, and the jobs after it go to another worker.
    """

    def __init__(self) -> None:
        os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import modules from the working directory
        self._idle: list[_Worker] = []
        self._places = anyio.Semaphore(_MAX_WORKERS, fast_acquire=True)

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        async with self._places:
            for _ in range(_MAX_WORKERS + 1):  # Any idle worker may have been killed, as for want of memory.
                with suppress(EOFError, OSError):
                    outcome: T | GatewayError = await self._hand_over((job, arguments))
                    if isinstance(outcome, GatewayError):
                        raise outcome
                    return outcome
        raise GatewayError(500, "the processes that check calls keep dying")

    async def _hand_over(self, order: Any) -> Any:
        is_new = not self._idle
        worker = _Worker() if is_new else self._idle.pop()
        try:
            if is_new:  # It takes half a second before it reads.
                await anyio.to_thread.run_sync(worker.pipe.send, order)
            else:
                worker.pipe.send(order)
            is_quick = not is_new and worker.pipe.poll(_PATIENCE)
            if not (is_quick or await anyio.to_thread.run_sync(worker.pipe.poll, _DEADLINE)):
                advice = "a pattern in a tool's schema may be too slow"
                raise GatewayError(504, f"the check did not end within {_DEADLINE} s; {advice}")
            outcome = worker.pipe.recv()
        except BaseException:
            worker.end()
            raise
        self._idle.append(worker)
        return outcome

    def close(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()


def _work(gateway: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # These reach the whole group, while requests are still finishing.
        signal.signal(number, signal.SIG_IGN)
    # It ends a worker that is stuck after the gateway was killed. Windows has none.
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    with suppress(EOFError, OSError):
        while True:
            job, arguments = gateway.recv()
            alarm(2 * _DEADLINE)
            try:
                gateway.send(job(*arguments))
            except Exception as error:
                gateway.send(GatewayError(502, f"the reply cannot be checked ({type(error).__name__})"))
            alarm(0)
