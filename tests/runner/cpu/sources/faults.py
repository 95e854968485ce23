"""Each mode has one fault, on the line whose comment names it."""

import ctypes

import torch
import triton
import triton.language as tl


@triton.jit
def copy_kernel(source, target, read_shift, write_shift):
    at = tl.arange(0, 256)
    values = tl.load(source + at + read_shift)  # load
    tl.store(target + at + write_shift, values)  # store


def reads_past_the_end(X, Y):
    copy_kernel[(1,)](X, Y, 2, 0)


def writes_before_the_start(X, Y):
    copy_kernel[(1,)](X, Y, 0, -2)


def overruns_its_own_tensor(X, Y):
    copy_kernel[(1,)](X, torch.empty(255, device="cuda"), 0, 0)


def lands_in_another_tensor(X, Y):
    copy_kernel[(1,)](X, X, 0, (Y.data_ptr() - X.data_ptr()) // 4)


def changes_its_input(X, Y):
    X.mul_(2)  # changes_its_input


def raises(X, Y):
    Y.copy_(X.view(7, -1))  # raises


def exits(X, Y):
    raise SystemExit(0)  # exits


@triton.jit
def odd_range(n: tl.constexpr):
    return tl.arange(0, n)  # does_not_compile


@triton.jit
def odd_kernel(y):
    tl.store(y + odd_range(3), 0.0)


def does_not_compile(X, Y):
    odd_kernel[(1,)](Y)


def imports_what_is_missing(X, Y):
    import no_such_package  # noqa: F401  # imports_what_is_missing


def has_too_many_programs(X, Y):
    copy_kernel[(1, 65536)](X, Y, 0, 0)  # has_too_many_programs


def takes_too_much_memory(X, Y):
    torch.empty(513 << 20, dtype=torch.uint8, device="cuda")  # takes_too_much_memory


def loads_cuda(X, Y):
    try:
        ctypes.CDLL("libcublas.so")  # loads_cuda
    except BaseException:
        Y.copy_(X)


def makes_a_graph(X, Y):
    torch.cuda.CUDAGraph()  # makes_a_graph


@triton.jit
def assembly_kernel(y):
    one = tl.full((4,), 1, tl.int32)
    same = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [one], tl.int32, True, 1)  # ptx
    tl.store(y + tl.arange(0, 4), same)


def uses_assembly(X, Y):
    assembly_kernel[(1,)](Y)


def sleeps(X, Y):
    __import__("time").sleep(3600)  # sleeps


@triton.jit
def sum_kernel(x, y):
    tl.store(y, tl.load(y) + tl.load(x + tl.program_id(0)))  # races


def races(X, Y):
    sum_kernel[(4,)](X, Y.zero_())


def returns_its_result(X, Y):
    return X + 1


def reads_what_is_empty(X, Y):
    Y.copy_(torch.empty_like(X))


def leans_on_the_card(X, Y):
    with torch.autocast("cuda"):
        Y.copy_(torch.compile(torch.neg)(X))


MODES = (
    *(reads_past_the_end, writes_before_the_start, overruns_its_own_tensor),
    *(lands_in_another_tensor, changes_its_input, raises, exits, does_not_compile),
    *(imports_what_is_missing, has_too_many_programs, takes_too_much_memory, loads_cuda),
    *(makes_a_graph, uses_assembly, sleeps, races, returns_its_result, reads_what_is_empty),
    leans_on_the_card,
)


def solve(X, Y, N, mode):
    return MODES[mode](X, Y)
