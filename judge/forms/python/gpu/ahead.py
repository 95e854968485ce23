"""Compiles side by side the kernels that a grading will need.

Triton compiles a kernel anew for each constant and each kind of size, one at a time as calls meet
them. So a process that is then thrown away goes through the cases first, launching nothing, and
fills Triton's cache. Whatever fails here fails again in a real call, which reports it.
"""

import functools
import gc
import os
import threading
from collections.abc import Callable
from typing import Any

from triton.runtime import driver

from judge.forms.python.gpu.paused import paused_cubin

MOST_WORKERS = 16
_MOST_KERNELS = 2048
_NUMBER_BYTES = 2


class Backlog:
    def __init__(self) -> None:
        self._jobs: dict[str, Callable[[], Any]] = {}

    def add(self, compile_: Callable[..., Any], source: Any, **arguments: Any) -> None:
        if len(self._jobs) < _MOST_KERNELS:
            job = functools.partial(compile_, source, **arguments)
            self._jobs[f"{source.hash()} {arguments}"] = job

    def compile(self) -> None:
        """In forks, since half of Triton's compiler is Python. None of them touches the card."""
        jobs, launcher = list(self._jobs.values()), driver.active.launcher_cls
        queue, feed = os.pipe()
        os.write(feed, b"".join(number.to_bytes(_NUMBER_BYTES) for number in range(len(jobs))))
        os.close(feed)
        workers = []
        for _ in range(min(len(jobs), len(os.sched_getaffinity(0)), MOST_WORKERS)):
            if worker := os.fork():
                workers.append(worker)
                continue
            try:
                gc.disable()  # To free a tensor is to call CUDA.
                while number := os.read(queue, _NUMBER_BYTES):
                    _build(jobs[int.from_bytes(number)], launcher)
            finally:
                os._exit(0)
        os.close(queue)
        for worker in workers:
            os.waitpid(worker, 0)


def _build(compile_: Callable[[], Any], launcher: Callable[[Any, Any], object]) -> None:
    try:
        kernel = compile_()
        gcc = threading.Thread(target=launcher, args=(kernel.src, kernel.metadata))
        gcc.start()
        paused_cubin(kernel)
        gcc.join()
    except Exception:
        return
