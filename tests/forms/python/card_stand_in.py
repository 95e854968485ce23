"""What a child does with its compilers, run in the sandbox with a stand-in for the card."""

import ctypes
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.tools.disasm import get_sass

from judge.forms.python.compiling import GAUGE
from judge.forms.python.gpu.ahead import Backlog
from judge.forms.python.gpu.kept import Kept
from judge.forms.python.gpu.kernels import TritonKernels
from judge.forms.python.gpu.own_share import kernel_names, own_libraries
from judge.forms.python.gpu.torch_builds import watch_torch_builds

EXTENSION = """
namespace mine { template <int N> __global__ void fill(float* y) { *y = N; } }
extern "C" int answer(float* y) { if (y) mine::fill<3><<<1, 1>>>(y); return 42; }
"""


class Card:
    def __init__(self):
        self.launched, self.codes = [], []
        self.utils = SimpleNamespace(
            load_binary=self.load_binary, get_device_properties=lambda _: {"max_shared_mem": 2**17}
        )

    def load_binary(self, name, code, shared, device):
        self.codes.append(code)
        return 1, len(self.codes), 32, 0, 1024

    def launcher_cls(self, source, metadata):
        return lambda x, y, z, stream, function, *_: self.launched.append(self.codes[function - 1])

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def define():
    @triton.jit
    def total(x, y, N, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(y, tl.sum(tl.load(x + at, at < N, 0.0)))

    return total


def start():
    triton.runtime.driver.set_active(card := Card())
    return card, TritonKernels(), Kept(Path.cwd())


def compile_ahead(archive):
    card, kernels, kept = start()
    undefined, kernels.backlog = not kernels.defined, Backlog()
    configs = [triton.Config({"BLOCK": block}) for block in (256, 512)]
    tuned = triton.autotune(configs, ["N"])(define())
    for size in (17, 19):
        tuned[(1,)](torch.zeros(size), torch.zeros(1), size)
    kernels.backlog.compile()
    kept.pack(archive)
    built = sorted(path.name for path in kept.folder.rglob("*.cubin"))
    print(json.dumps([undefined, kernels.defined, len(card.launched), built]))


def launch(archive):
    card, kernels, kept = start()
    kept.unpack(archive)
    total = define()
    triton.runtime.cache.FileCacheManager.put = None  # So to compile anything is to fail.
    for kernels.paused in (False, True, False):
        if kernels.paused:
            kernels.allow_pauses()
        total[(1,)](torch.zeros(17), torch.zeros(1), 17, 512)
    kept.pack(again := os.memfd_create("again"))
    sleeps = ["NANOSLEEP" in get_sass(code) for code in card.launched]
    print(json.dumps([sleeps, sorted(kernels.names), os.fstat(again).st_size]))


def build_extension(archive, again):
    kept = Kept(Path.cwd())
    if again:
        kept.unpack(archive)
        os.environ["PATH"] = ""
    watch_torch_builds()
    from torch.utils.cpp_extension import load_inline

    GAUGE.reset()  # The import counts too.
    library = load_inline("mine", "", no_implicit_headers=True, is_python_module=False)
    kept.pack(archive)
    print(json.dumps([Path(library).name, GAUGE.seconds > 0]))


def wrap_in_torch_compile():
    watch_torch_builds()
    import torch._dynamo

    GAUGE.reset()
    torch.compile(lambda x: x)  # This imports more of torch, and compiles nothing yet.
    print(json.dumps(GAUGE.seconds > 0))


def run_nvcc():
    Path("mine.cu").write_text(EXTENSION)
    options = ["-arch=sm_90", "-shared", "-Xcompiler=-fPIC", "--cudart=none", "-lcudart"]
    found = f"-Xlinker=-rpath,{os.environ['CUDA_HOME']}/lib:{os.environ['CUDA_HOME']}/lib64"
    subprocess.run(["nvcc", *options, found, "mine.cu", "-o", "mine.so"], check=True)
    answer = ctypes.CDLL("./mine.so").answer(None)
    names = kernel_names(own_libraries(Path.cwd()))
    print(json.dumps([answer, "void mine::fill<3>(float*)" in names]))
