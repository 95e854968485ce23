"""Each mode asserts what Triton and torch do on a card. The interpreter must do the same."""

import ctypes

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

SCALE = tl.constexpr(3)


def on_card(values, dtype=None):
    return torch.tensor(values, dtype=dtype, device="cuda")


@triton.jit
def python_kernel(x, y, n, count):
    at = tl.arange(0, 8)
    tl.store(y + at, tl.load(x + at) * SCALE, mask=at >= 2 and at < n)
    total = 0
    for i in range(-3, count):
        total += (i // 2).to(tl.int32)
    tl.store(y, total)
    tl.store(y + 1, min(n, count) if not count > n else -1)
    tl.store(y + 7, n * 2**29)
    assert n < 0


def python_constructs():
    """`and` joins masks, division truncates, integers wrap, and `assert` is off."""
    y = on_card([9] * 8, torch.int32)
    python_kernel[(1,)](torch.arange(8, dtype=torch.int32).cuda(), y, 5, 0)
    assert y.tolist() == [-2, 0, 6, 9, 12, 9, 9, 5 * 2**29 - 2**32], y


@triton.jit
def narrow_kernel(x, y, z):
    at = tl.arange(0, 4)
    values = tl.load(x + at)
    tl.store(y + at, values.to(tl.bfloat16) + 1)
    tl.store(z + at, tl.maximum(libdevice.tanh(values), float("nan")).abs())


def narrow_types_and_libdevice():
    x = on_card([0.5, -2.0, 1.006, 100.0])
    y, z = torch.empty_like(x, dtype=torch.bfloat16), torch.empty_like(x)
    narrow_kernel[(1,)](x, y, z)
    assert torch.equal(y, x.bfloat16() + 1), y
    assert torch.allclose(z, x.tanh().abs(), rtol=1e-6, atol=0), z


@triton.jit
def chain(a, x, b, y):
    return a * b, x * b + y


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit
def scan_kernel(x, y):
    at = tl.arange(0, 4)
    values = tl.load(x + at)
    _, running = tl.associative_scan((values * 0 + 2, values), 0, chain)
    tl.store(y + at, running)
    tl.store(y + 4 + at, tl.cumsum(values, 0, reverse=True))
    tl.store(y + 8, tl.reduce(values, 0, larger))
    tl.store(y + 9, tl.argmax(values, 0))
    tl.store(y + 10 + at, tl.sort(values))


def scans_and_reductions():
    y = torch.empty(14, device="cuda")
    scan_kernel[(1,)](on_card([1.0, 7.0, 7.0, 2.0]), y)
    assert y.tolist() == [1, 9, 25, 52, 17, 16, 9, 2, 7, 1, 1, 2, 7, 7], y


@triton.jit
def dot_kernel(x, y):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    tile = tl.load(x + at)
    tl.store(y + at, tl.dot(tile, tile))  # TF32
    tl.store(y + 256 + at, tl.dot(tile, tile, input_precision="ieee"))


def products():
    """By default the last 13 bits of each operand are cut off, not rounded."""
    y = torch.empty(2, 16, 16, device="cuda")
    dot_kernel[(1,)](torch.eye(16, device="cuda") * (1 + 3 * 2**-12), y)
    assert y[:, 0, 0].tolist() == [1, float(torch.tensor(1 + 3 * 2**-12) ** 2)], y[:, 0, 0]


@triton.autotune([triton.Config({"BLOCK": block}) for block in (8, 16)], [], reset_to_zero=["y"])
@triton.jit
def tuned_kernel(x, y, n, BLOCK: tl.constexpr):
    tile = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * BLOCK,), (BLOCK,), (0,))
    tl.atomic_add(y, tl.sum(tl.load(tile, boundary_check=(0,), padding_option="zero")))


def autotuning():
    y = on_card([0.0])
    tuned_kernel[lambda meta: (triton.cdiv(21, meta["BLOCK"]),)](on_card([2.0] * 21), y, 21)
    assert y.item() == 42, y


def naming_the_device():
    x = torch.ones(3).to("cuda:0") + torch.ones(3, device=torch.device("cuda", 0))
    with torch.cuda.device(x.device):
        layer = torch.nn.Linear(3, 2).to(x.device)
    torch.cuda.synchronize()
    assert x.is_cuda and x.device.type == "cuda" and layer(x).shape == (2,)
    assert torch.cuda.is_available() and torch.cuda.get_device_properties(0).multi_processor_count
    assert not torch.backends.cuda.matmul.allow_tf32 and not torch.backends.cudnn.allow_tf32


def poison():
    assert torch.empty(5, device="cuda").isnan().all()
    assert on_card([1]).new_empty(2).tolist() == [-1, -1]


@triton.jit
def address_kernel(address):
    words = address.to(tl.pointer_type(tl.int32))
    tl.store(words, tl.load(words + 1) + 7)


def raw_addresses():
    """As in LeetGPU's older files. The last word is never written."""
    cudart, scratch, words = ctypes.CDLL("libcudart.so"), ctypes.c_void_p(), (ctypes.c_int * 3)()
    cudart.cudaMalloc.argtypes = [ctypes.POINTER(ctypes.c_void_p), ctypes.c_size_t]
    assert cudart.cudaMalloc(ctypes.byref(scratch), 12) == 0
    assert cudart.cudaMemset(scratch, 0, ctypes.c_size_t(8)) == 0
    address_kernel[(1,)](scratch.value)
    assert cudart.cudaMemcpy(words, scratch, ctypes.c_size_t(12), 2) == 0
    assert cudart.cudaFree(scratch) == 0 and list(words) == [7, 0, -1], list(words)


MODES = (
    python_constructs,
    narrow_types_and_libdevice,
    scans_and_reductions,
    products,
    autotuning,
    naming_the_device,
    poison,
    raw_addresses,
)


def solve(X, Y, N, mode):
    MODES[mode]()
    Y.fill_(1000 + mode)
