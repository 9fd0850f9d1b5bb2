"""Making an open file private to its owner."""

import errno
import os
import stat
import sys


def make_private(file: int, path: str) -> None:
    """Raises PermissionError if others could still read it. A pipe or a device keeps nothing, and is left as it is."""
    status = os.fstat(file)
    if stat.S_ISREG(status.st_mode) and (reason := _restrict(file, path, status)):
        raise PermissionError(errno.EACCES, f"A file with argument values must be private, but {reason}", path)


if sys.platform == "win32":  # pragma: no cover
    import ctypes
    from functools import cache

    # Full access for the owner and the system, and nothing inherited from the folder.
    _ACCESS_LIST = "D:P(A;;FA;;;OW)(A;;FA;;;SY)"
    _DACL_SECURITY_INFORMATION = 4
    _advapi = ctypes.WinDLL("advapi32", use_last_error=True)

    @cache
    def _descriptor() -> ctypes.c_void_p:
        descriptor = ctypes.c_void_p()
        convert = _advapi.ConvertStringSecurityDescriptorToSecurityDescriptorW
        if not convert(_ACCESS_LIST, 1, ctypes.byref(descriptor), None):
            raise ctypes.WinError(ctypes.get_last_error())
        return descriptor

    def _restrict(file: int, path: str, status: os.stat_result) -> str | None:
        # Mode bits say nothing of other users here, so the file's access list is replaced.
        is_set = _advapi.SetFileSecurityW(os.path.realpath(path), _DACL_SECURITY_INFORMATION, _descriptor())
        return None if is_set else "its access list cannot be changed"

else:
    from contextlib import suppress

    _OTHERS = stat.S_IRWXG | stat.S_IRWXO

    def _restrict(file: int, path: str, status: os.stat_result) -> str | None:
        if status.st_uid != os.geteuid():  # Root could change the mode, but the owner would still read the values.
            return "this file belongs to another user"
        if status.st_mode & _OTHERS:
            with suppress(OSError):
                os.fchmod(file, status.st_mode & stat.S_IRWXU)
            if os.fstat(file).st_mode & _OTHERS:  # Some file systems ignore the change in silence.
                return "its permissions cannot be changed"
        return None
