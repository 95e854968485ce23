"""Measures a tree against its caps."""

# ruff: noqa: PTH115, PTH116, PTH208
import os
import stat

from . import kernel, mounts
from .orders import FILE_SIZE, MEMORY, MOUNTS, NETWORK, PROCESSES, Orders

# Bytes by device and inode, so that a file counts once however many ways lead to it.
Files = dict[tuple[int, int], int]
_BLOCK = 512


def exceeded(orders: Orders, pids: list[int]) -> str | None:
    if len(pids) > orders.processes:
        return PROCESSES
    tasks = [task for pid in pids if (task := _live_task(pid))]
    if sum(status["Threads"] for _, status in tasks) > orders.threads:
        return PROCESSES

    written = files_under(orders.workdir, orders.files)
    if written is None:
        return FILE_SIZE
    memfds: Files = {}
    for path, _ in tasks:
        _add_nameless(path, memfds, written)
    if sum(written.values()) >= orders.disk_bytes:
        return FILE_SIZE

    files = memfds | written
    held = sum(files.values())
    for mount in mounts.private_directories(orders) if MOUNTS in orders.layers else []:
        held += max((_used(f"{path}/root{mount}") for path, _ in tasks), default=0)
    held += _system_v() if NETWORK in orders.layers else 0
    held += sum(status.get("VmSwap", 0) for _, status in tasks)
    # This counts a shared page once per process, and again in its file: cheap, and never too low.
    resident = sum(status["RssAnon"] + status["RssShmem"] for _, status in tasks)
    if held + resident <= orders.memory_bytes:
        return None
    resident = sum(_proportional(path, status, files) for path, status in tasks)
    return MEMORY if held + resident > orders.memory_bytes else None


def files_under(top: str, most: int) -> Files | None:
    """None if there are too many, or some cannot be seen."""
    files: Files = {}
    pending, count = [top], 0
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if (count := count + 1) > most:
                        return None
                    try:
                        facts = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    files[facts.st_dev, facts.st_ino] = max(facts.st_blocks * _BLOCK, facts.st_size)
                    if stat.S_ISDIR(facts.st_mode):
                        pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return None
    return files


def _listed(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except OSError:
        return []


def _lines(path: str) -> list[list[bytes]]:
    """Nothing, if the process has ended meanwhile."""
    try:
        return [line.split() for line in kernel.read(path).split(b"\n") if line]
    except OSError:
        return []


def _status(task: str) -> dict[str, int]:
    return {
        words[0][:-1].decode(): int(words[1]) * (1024 if words[-1] == b"kB" else 1)
        for words in _lines(f"{task}/status")
        if words[0] in (b"Threads:", b"VmRSS:", b"RssAnon:", b"RssShmem:", b"VmSwap:")
    }


def _live_task(pid: int) -> tuple[str, dict[str, int]] | None:
    """Once the first thread has ended, only another one shows the memory and descriptors."""
    task = f"/proc/{pid}"
    if "VmRSS" not in (status := _status(task)):
        for thread in _listed(f"/proc/{pid}/task"):
            task = f"/proc/{pid}/task/{thread}"
            if "VmRSS" in (status := _status(task)):
                break
        else:
            return None
    # gVisor gives only the total.
    return task, {"RssAnon": status["VmRSS"], "RssShmem": 0, **status}


def _add_nameless(task: str, memfds: Files, deleted: Files) -> None:
    for descriptor in _listed(f"{task}/fd"):
        path = f"{task}/fd/{descriptor}"
        try:
            facts = os.stat(path)
            if stat.S_ISREG(facts.st_mode) and facts.st_nlink == 0:
                files = memfds if os.readlink(path).startswith("/memfd:") else deleted
                files[facts.st_dev, facts.st_ino] = facts.st_blocks * _BLOCK
        except OSError:
            continue


def _used(mount: str) -> int:
    try:
        facts = os.statvfs(mount)
    except OSError:
        return 0
    return (facts.f_blocks - facts.f_bfree) * facts.f_frsize


def _system_v() -> int:
    """The warden shares the tree's IPC namespace."""
    lines = _lines("/proc/sysvipc/shm")
    return sum(int(segment[lines[0].index(b"rss")]) for segment in lines[1:])


def _proportional(task: str, status: dict[str, int], counted: Files) -> int:
    """A process's share of its anonymous pages, and of shared memory that is not yet counted."""
    try:
        lines = kernel.read(f"{task}/smaps").split(b"\n")
    except PermissionError:
        # It has executed a file that it may not read, which closes its maps to the same user.
        return status["RssAnon"] + status["RssShmem"]
    except OSError:
        return 0
    total, share, whole = 0, 0, False
    for words in filter(None, map(bytes.split, lines)):
        if not words[0].endswith(b":"):
            major, minor = (int(part, 16) for part in words[3].split(b":"))
            nameless = words[-1] == b"(deleted)" and not words[5].startswith(b"/SYSV")
            new = (os.makedev(major, minor), int(words[4])) not in counted
            whole = nameless and new
        elif words[0] == b"Pss:":
            share = int(words[1]) * 1024
        elif words[0] == b"Anonymous:":
            total += share if whole else min(share, int(words[1]) * 1024)
    return total
