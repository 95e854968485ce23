"""Importing torch takes seconds, so a first grading compiles and starts its runner meanwhile."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType

from judge.records.errors import JudgeError

_SWITCH_SECONDS = 0.0002
"""While another thread loads torch, each system call waits this long to get the interpreter back.
Python's default of 5 ms adds seconds to a build."""
OWN_PROCESS = threading.Event()


def take_over_process() -> None:
    """Tunes the interpreter, where the judge is the whole program and not a library in one."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    OWN_PROCESS.set()


def _keep_torch_to_one_thread() -> None:
    """A fork has none of its parent's OpenMP threads, and torch would wait for them for ever."""
    if set_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        set_threads(1)


os.register_at_fork(after_in_child=_keep_torch_to_one_thread)
if multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork":
    _keep_torch_to_one_thread()  # The fork came before the judge was imported.


def load_torch() -> ModuleType:
    try:
        return import_module("torch")
    except (ImportError, OSError) as error:
        raise JudgeError(f"torch does not load ({error}); pip install torch") from None


def _load_ahead(then: Callable[[], None]) -> None:
    collecting = gc.isenabled()
    gc.disable()  # An import leaves little garbage, and looking for it takes a tenth of the time.
    try:
        with suppress(JudgeError):  # The grading will meet it again, and report it.
            load_torch()
            then()
            import_module("judge.grading.pipeline")
    finally:
        if OWN_PROCESS.is_set():
            gc.freeze()  # Or the next three collections would each go through all of torch.
        if collecting:
            gc.enable()


@contextmanager
def while_torch_loads(device: str, then: Callable[[], None]) -> Iterator[None]:
    """Waits for torch at the end, unless the block raises: a compile error need not.

    `then` is called as soon as torch has loaded, in another thread.
    """
    # First, since a module that two threads import can reach one of them half made.
    import_module(f"judge.runner.{'cpu' if device == 'cpu' else 'gpu'}.device")
    loading = threading.Thread(target=_load_ahead, args=[then])
    loading.start()
    yield
    loading.join()
