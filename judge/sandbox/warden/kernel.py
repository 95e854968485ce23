"""System calls that Python's os module lacks."""

# ruff: noqa: PTH123
import ctypes
import os

LIBC = ctypes.CDLL(None, use_errno=True)

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

# glibc has no wrappers for these. Numbers from 424 on are the same on every architecture.
_NUMBERS = {
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}


def call(name: str, *args: int | str | bytes | None) -> int:
    """Raises OSError, naming the call and its paths."""
    values = [
        ctypes.c_long(arg) if isinstance(arg, int) else arg and os.fsencode(arg) for arg in args
    ]
    if name in _NUMBERS:
        result: int = LIBC.syscall(ctypes.c_long(_NUMBERS[name]), *values)
    else:
        result = getattr(LIBC, name)(*values)
    if result < 0:
        code = ctypes.get_errno()
        paths = ", ".join(arg for arg in args if isinstance(arg, str))
        raise OSError(code, f"{name}({paths}): {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())


def version() -> tuple[int, ...]:
    return tuple(map(int, os.uname().release.replace("-", ".").split(".")[:2]))
