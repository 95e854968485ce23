"""Whether processes have ended. A zombie has."""

import time

import psutil


def is_living(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes, seconds=20):
    deadline = time.monotonic() + seconds
    while living := [process for process in processes if is_living(process)]:
        assert time.monotonic() < deadline, living
        time.sleep(0.01)
