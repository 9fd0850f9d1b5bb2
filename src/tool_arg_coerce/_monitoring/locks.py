"""A lock that a hook can keep across a fork."""

import os
import threading
from weakref import WeakSet


class Locking:
    """Has a `_lock`, which is replaced in a forked child: the thread that held it does not exist there."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _holders.add(self)


_holders: WeakSet[Locking] = WeakSet()


def _replace_locks() -> None:
    for holder in _holders:
        holder._lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # pragma: no branch
    os.register_at_fork(after_in_child=_replace_locks)
