"""Builds kept on disk by their content, shared between threads and processes."""

import fcntl
import functools
import hashlib
import json
import os
import shutil
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from judge.records.errors import JudgeError
from judge.records.version import VERSION

MAX_ENTRIES = 2000
_IN_USE_SECONDS = 3600
_SEAL = ".seal"
"""In each entry: the fingerprint of every file, as it was built."""
_LARGE_BYTES = 2**20


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("JUDGE_CACHE") or Path(home) / "kernel-judge").resolve()


def cached(key: Sequence[str | bytes], make: Callable[[Path], None]) -> Path:
    """The directory that `make` filled for this key, now or earlier.

    One whose files have changed since is made again. A failure leaves nothing.
    """
    digest = hashlib.sha256(VERSION.encode())
    for part in key:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    entry = cache_root() / digest.hexdigest()[:32]
    partial = entry.with_suffix(".partial")
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_intact(entry):
            with _claimed(partial):
                if not _is_intact(entry):
                    make(partial)
                    _seal(partial)
                    shutil.rmtree(entry, ignore_errors=True)
                    entry.unlink(missing_ok=True)
                    partial.rename(entry)
            _prune(entry.parent)
        os.utime(entry)
    except OSError as error:
        raise JudgeError(f"cannot build in {entry.parent}: {error.strerror or error}") from error
    return entry


def _seal(entry: Path) -> None:
    files = (path for path in entry.rglob("*") if path.is_file())
    seal = {str(path.relative_to(entry)): _fingerprint(path) for path in files}
    (entry / _SEAL).write_text(json.dumps(seal))


def _is_intact(entry: Path) -> bool:
    try:
        seal = json.loads((entry / _SEAL).read_bytes())
        return all(_fingerprint(entry / name) == sealed for name, sealed in seal.items())
    except (OSError, ValueError, AttributeError):
        return False


def _fingerprint(path: Path) -> str:
    """A process reads a large file, such as a precompiled header, only when it has been touched."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        checksum = zlib.crc32(path.read_bytes())
    else:
        checksum = _large_checksum(path, status.st_ino, status.st_ctime_ns)
    return f"{status.st_size} {checksum} {bool(status.st_mode & stat.S_IXUSR)}"


@functools.lru_cache(maxsize=256)
def _large_checksum(path: Path, *version: int) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(8 * _LARGE_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


@contextmanager
def _claimed(partial: Path, wait: bool = True) -> Iterator[None]:
    """Holds `partial`, empty, against other builders; removes it unless it has been renamed."""
    while True:
        # Not exist_ok, which fails if another builder renames it between its two system calls.
        with suppress(FileExistsError):
            partial.mkdir()
        with suppress(FileNotFoundError), _opened(partial) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if _is_at(descriptor, partial):
                held = os.dup(descriptor)
                if not any(partial.iterdir()):
                    break
                shutil.rmtree(partial)  # What a killed builder left.
                os.close(held)
    try:
        yield
    finally:
        if _is_at(held, partial):
            shutil.rmtree(partial, ignore_errors=True)
        fcntl.flock(held, fcntl.LOCK_UN)  # Closing is not enough if the caller has forked since.
        os.close(held)


@contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _prune(root: Path) -> None:
    """Drops abandoned builds, and the least recently used entries beyond the cap."""
    for partial in root.glob("*.partial"):
        with suppress(BlockingIOError), _claimed(partial, wait=False):
            pass
    entries = list(root.glob("[0-9a-f]" * 32))
    if len(entries) > MAX_ENTRIES:
        with suppress(FileNotFoundError):  # Another process is pruning too.
            by_age = sorted((entry.stat().st_mtime, entry) for entry in entries)
            for used, entry in by_age[: len(entries) - MAX_ENTRIES * 9 // 10]:
                if used < time.time() - _IN_USE_SECONDS:
                    shutil.rmtree(entry, ignore_errors=True)
