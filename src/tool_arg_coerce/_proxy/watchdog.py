"""Ends a process group. Run as a script, it does so when the proxy dies, which a killed proxy cannot do itself."""

import os
import signal
import sys
import time

_PATIENCE = 1.0


def end_group(group: int) -> None:
    """Ask whatever is left in the group to end, and then make it."""
    deadline = time.monotonic() + _PATIENCE
    try:
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.01)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
    except OSError:
        pass  # Nothing is left.


# Only the proxy holds this script's input open, and it writes the group's number there.
if __name__ == "__main__" and (number := sys.stdin.read()):
    end_group(int(number))
