"""Lets code that names a CUDA device run on the CPU, and tells what cannot from what is wrong."""

import ctypes
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import msgspec
import torch
import torch.nn.attention
from torch.overrides import TorchFunctionMode

from judge.forms.form import H100
from judge.forms.messages import Fault, Reply, RequestFailed
from judge.forms.python.hosted import is_cuda_runtime
from judge.forms.python.module import FILE
from judge.runner.cpu.python.child.cudart import Runtime
from judge.runner.cpu.python.child.memory import Memory
from judge.runner.cpu.python.child.meter import Meter

CARD = torch.device("cuda", 0)
PROPERTIES = SimpleNamespace(
    name="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=H100.sm_count,
    total_memory=80 << 30,
    warp_size=32,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=65536,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=H100.max_shared_bytes,
    shared_memory_per_multiprocessor=228 << 10,
    L2_cache_size=50 << 20,
)
_UNWRITTEN = {
    *(torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted),
    *(torch.Tensor.new_empty, torch.Tensor.new_empty_strided),
}
_SEEN_BY_THE_USER = {"device": CARD, "is_cuda": True, "is_cpu": False}
_NEEDS_A_CARD = re.compile(
    r"cuda|cudnn|cublas|nvidia|NotImplementedError|not implemented for|\bCPU\b|dummy base class"
    r"|SimpleNamespace",
    re.IGNORECASE,
)
_OWN_WORDS = re.compile(r"\n    (raise|assert)\b")
_CUDA_LIBRARY = re.compile(r"(^|/)(lib)?(cu|nv)")


class _OnTheCpu(TorchFunctionMode):
    """Sees each call of torch's public functions, and what it returns."""

    def __init__(self, meter: Meter, memory: Memory) -> None:
        self._meter, self._memory = meter, memory

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := getattr(func, "__name__", "")) == "__get__":
            attribute = getattr(func.__self__, "__name__", "")
            if attribute in _SEEN_BY_THE_USER and _user_calls():
                return _SEEN_BY_THE_USER[attribute]
            return func(*args)
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        options = {k: v for k, v in (kwargs or {}).items() if k != "pin_memory"}
        if _is_card(options.get("device")):
            options["device"] = "cpu"
        if name in ("to", "_parse_to"):
            args = ["cpu" if _is_card(argument) else argument for argument in args]
        result = func(*args, **options)
        made = result if isinstance(result, tuple | list) else (result,)
        tensors = [t for t in made if isinstance(t, torch.Tensor) and _has_memory(t)]
        for tensor in tensors:
            self._memory.track(tensor)
        if func in _UNWRITTEN and tensors and "out" not in options:
            self._memory.poison(result)
        self._memory.notice_writes()
        self._meter.operation(sum(t.numel() for t in tensors if t._base is None))
        return result


def _has_memory(tensor: torch.Tensor) -> bool:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    return plain and tensor.is_cpu and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)


def _is_card(device: object) -> bool:
    named = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return named or type(device) is int


def _user_calls() -> bool:
    """Whether the caller's caller is the submission. torch's own code must see the truth."""
    return sys._getframe(2).f_code.co_filename == FILE


def install(meter: Meter, memory: Memory) -> None:
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "is_bf16_supported": True,
        "get_device_name": PROPERTIES.name,
        "get_device_capability": (PROPERTIES.major, PROPERTIES.minor),
        "get_device_properties": PROPERTIES,
        "current_stream": SimpleNamespace(synchronize=lambda: None, cuda_stream=0),
        **dict.fromkeys(("init", "synchronize", "set_device", "empty_cache")),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _answering(getattr(torch.cuda, name), answer))
    sleep, open_library = time.sleep, ctypes.CDLL.__init__
    begin_autocast = torch.autocast.__init__

    class RuntimeLibrary(ctypes.CDLL):
        __getitem__: Any = Runtime(meter, memory).function

    def counted_sleep(seconds: float) -> None:
        meter.spend(int(1e6 * seconds) if _user_calls() else 0)
        sleep(seconds)

    def uncompiled(function: Any = None, **_: object) -> Any:
        meter.unchecked.add("compiled")
        return uncompiled if function is None else function

    def without_autocast(scope: Any, device_type: str, *args: Any, **options: Any) -> None:
        with warnings.catch_warnings(action="ignore"):  # That there is no card.
            begin_autocast(scope, device_type, *args, **options)
        if device_type == "cuda" and options.get("enabled", True):
            meter.unchecked.add("autocast")

    def open_if_not_cuda(library: ctypes.CDLL, name: Any, *args: Any, **options: Any) -> None:
        if is_cuda_runtime(name):
            name, library.__class__ = None, RuntimeLibrary
        elif _CUDA_LIBRARY.search(str(name)):
            meter.fail(Fault.NEEDS_GPU, f"it loads {name}, which needs a card")
        open_library(library, name, *args, **options)

    for owner, name, stand_in in (
        (time, "sleep", counted_sleep),
        (ctypes.CDLL, "__init__", open_if_not_cuda),
        (torch.autocast, "__init__", without_autocast),
        (torch, "compile", uncompiled),
        (torch, "set_default_device", lambda device: None),
        (torch.cuda.device, "__enter__", lambda self: None),
        (torch.cuda.device, "__exit__", lambda self, *error: False),
        (torch.nn.attention, "sdpa_kernel", _whichever_kernel),
    ):
        setattr(owner, name, stand_in)
    _OnTheCpu(meter, memory).__enter__()


def _answering(function: Callable[..., object], answer: object) -> Callable[..., object]:
    return lambda *args, **options: answer if _user_calls() else function(*args, **options)


@contextmanager
def _whichever_kernel(*_: object, **__: object) -> Iterator[None]:
    yield


def doubted(failure: RequestFailed) -> Reply:
    """An exception that speaks of the device says nothing of what a card would do.

    Unless the submission has raised it in its own words, or it is Triton's or Python's rejection.
    """
    reply, error = failure.reply, failure.__context__
    if reply.fault not in (Fault.EXCEPTION, Fault.COMPILE) or isinstance(error, RequestFailed):
        return reply
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in reply.detail:
        place = reply.detail.partition(": ")[0]
        cause = f"{place}: it asks for more memory than this machine has"
        return msgspec.structs.replace(reply, fault=Fault.OVER_LIMIT, detail=cause)
    said = reply.detail.partition(": ")[2]
    certain = isinstance(error, ModuleNotFoundError | NameError) or said.startswith("Triton")
    if certain or _OWN_WORDS.match(reply.log, reply.log.find("\n")):
        return reply
    if not _NEEDS_A_CARD.search(said):
        return reply
    cause = f"{reply.detail.removesuffix('.')}; the CPU cannot run this"
    return msgspec.structs.replace(reply, fault=Fault.NEEDS_GPU, detail=cause)
