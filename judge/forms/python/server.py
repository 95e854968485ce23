"""The fork server of Python submissions, which has imported torch and Triton."""

import ctypes
import os
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from judge.forms.cache import cache_root, cached
from judge.forms.cuda.toolchain import host_compiler, run_compiler
from judge.forms.python.gpu import kept
from judge.records.errors import JudgeError
from judge.sandbox import ForkServer, SharedServer

PRELOADED = (
    "torch",
    "triton.runtime.interpreter",
    "triton.backends.nvidia.compiler",
    "judge.forms.python.gpu.loader",
)
"""None may start CUDA as it is imported, as torch.utils.cpp_extension does."""
_DETOUR = Path(__file__).with_name("gpu") / "detour.c"
_SERVER = SharedServer(f"{__name__}:preload")


def torch_server() -> ForkServer:
    """Starts it if need be, and does not wait for its imports."""
    return _SERVER(str(build_detour()) if _torch_has_cuda() else "", str(cache_root() / "triton"))


def build_detour() -> Path:
    command: list[str | Path] = [
        *(host_compiler(), "-x", "c", "-O1", "-shared", "-fPIC", "-Wl,--as-needed"),
        *(_DETOUR, "-ldl", "-o", "detour.so"),
    ]

    def make(workdir: Path) -> None:
        finished = run_compiler(command, workdir, [_DETOUR])
        if finished.returncode:
            raise JudgeError(f"the judge's own C does not build: {finished.output}")

    return cached(["detour", _DETOUR.read_bytes()], make) / "detour.so"


def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    library = (
        Path(spec.origin).with_name("lib") / "libc10_cuda.so" if spec and spec.origin else None
    )
    return bool(library and library.exists())


def preload(detour: str, triton_cache: str) -> None:
    """Runs in the server. Without a `detour`, torch cannot use a card."""
    if detour:
        ctypes.CDLL(detour, ctypes.RTLD_GLOBAL)
    builder = _build_triton_helper(triton_cache) if detour else None
    # Triton's cache is keyed by a hash of hundreds of megabytes, which needs no interpreter lock.
    hashing = threading.Thread(target=import_module("triton.runtime.cache").triton_key)
    hashing.start()
    for module in PRELOADED:
        import_module(module)
    hashing.join()
    if builder:
        os.waitpid(builder, 0)
        for helper in Path(triton_cache).glob("*/cuda_utils*.so"):
            kept.PREBUILT[kept.TRITON / helper.relative_to(triton_cache)] = helper.read_bytes()


def _build_triton_helper(cache: str) -> int:
    """gcc takes a second over it, so a fork does it while torch is imported."""
    import_module("triton.runtime.build").platform_key()  # Part of its name. Children inherit it.
    if builder := os.fork():
        return builder
    try:
        os.environ["TRITON_CACHE_DIR"] = cache
        import_module("triton.backends.nvidia.driver").CudaUtils()
    finally:  # If it fails, the machine has no card, or else a child will meet it again.
        os._exit(0)
