"""Measures each function as `--use_fast_math` compiles it, on every float32 of each range.

The constants in judge/budget/rules/functions.py rest on these figures. Errors are in units of
u = 2⁻²⁴; `bias` is the mean relative error, which a long sum does not average out. `budget` is
the largest share of the error budget used, on a sample of each range.

    python -m benchmarks.intrinsics [NAME...]
"""

import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from judge.budget.compare import compare
from judge.budget.derive import derive_returned
from judge.budget.precision import UNIT
from judge.forms.cuda.toolchain import find_toolkit

SOURCE = Path(__file__).with_suffix(".cu")
CHUNK = 2**26
SAMPLE = 2**20
THREADS = 256

TINY, HUGE = 2.0**-126, 2.0**126
SMALL = (TINY, 2**-20, 2**-10, 2**-6, 2**-4, 2**-3, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 16)
EXPONENTS = (TINY, 2**-10, 2**-4, 1, 4, 16, 37)
ANGLES = (TINY, 2**-10, 2**-4, 0.5, 1.5, math.pi, 2 * math.pi, 32, 256, 4096, 2**17)
AROUND_ONE = (TINY, 2**-16, 2**-4, 0.5, 0.9, 0.99, 0.9999, 1, 1.0001, 1.01, 1.1, 2, 16, 2**16, HUGE)
SCALES = (TINY, 1, 4, HUGE)
NARROW = (2**-10, 2**-4, 1, 4, 8)


@dataclass(frozen=True)
class Function:
    kernel: str
    exact: Callable[[Tensor], Tensor]
    edges: tuple[float, ...]
    """Of the ranges of |x|."""
    signs: tuple[int, ...] = (1,)
    y: float = 0.0
    """The second argument, if there is one."""
    dtype: torch.dtype = torch.float32

    @property
    def name(self) -> str:
        return f"{self.kernel}({self.y:g})" if self.y else self.kernel


def _power(k: float, edges: tuple[float, ...]) -> Function:
    return Function("power", lambda x: x**k, edges, y=k)


def _power_of(base: float, largest: float) -> Function:
    base = float(np.float32(base))
    edges = (2**-10, 1, largest)
    return Function("power_of", lambda x: base**x, edges, y=base)


BOTH = (1, -1)
FUNCTIONS = [
    Function("exp", torch.exp, (*EXPONENTS, 87), BOTH),
    Function("exp2", torch.exp2, (*EXPONENTS, 126), BOTH),
    Function("exp10", lambda x: 10**x, EXPONENTS, BOTH),
    Function("expm1", torch.expm1, EXPONENTS, BOTH),
    Function("log", torch.log, AROUND_ONE),
    Function("log2", torch.log2, AROUND_ONE),
    Function("log10", torch.log10, AROUND_ONE),
    Function("log1p", torch.log1p, EXPONENTS),
    Function("sin", torch.sin, ANGLES, BOTH),
    Function("cos", torch.cos, ANGLES),
    Function("tan", torch.tan, ANGLES[:5]),
    Function("atan", torch.atan, EXPONENTS),
    Function("tanh", torch.tanh, SMALL, BOTH),
    Function("erf", torch.erf, EXPONENTS),
    Function("reciprocal", torch.reciprocal, (*SCALES, 2.0**127)),
    Function("divide", lambda x: 3 / x, (4 * TINY, 1, 4, HUGE), y=3),
    Function("sqrt", torch.sqrt, SCALES),
    Function("rsqrt", torch.rsqrt, SCALES),
    _power(3, AROUND_ONE[1:-1]),
    _power(1000, (0.95, 0.99, 0.9999, 1, 1 + 2**-23, 1.0001, 1.01)),
    *(_power_of(*pair) for pair in ((0.5, 120), (0.9, 800), (0.999, 8192), (10000, 8))),
    # Subnormal operands, and then subnormal results: both are flushed to zero.
    Function("multiply", lambda x: x * 2**20, (2.0**-149, TINY, 2 * TINY), y=2**20),
    Function("multiply", lambda x: x / 4, (TINY, 4 * TINY, 8 * TINY), y=0.25),
    Function("sigmoid", torch.sigmoid, EXPONENTS, BOTH),
    Function("sigmoid_by_tanh", torch.sigmoid, SMALL[3:], BOTH),
    Function("gelu", functional.gelu, SMALL[3:], BOTH),
    Function("gelu_tanh", lambda x: functional.gelu(x, approximate="tanh"), SMALL[3:], BOTH),
    Function("softplus", functional.softplus, EXPONENTS[:-1], BOTH),
    Function("mish", functional.mish, EXPONENTS[1:-1], BOTH),
    *(
        Function(f"{prefix}_{name}", getattr(torch, name), NARROW, dtype=dtype)
        for prefix, dtype in (("half", torch.float16), ("bfloat", torch.bfloat16))
        for name in ("exp", "exp2", "log", "rsqrt", "tanh")
    ),
]


def compile_cubin(architecture: str, folder: Path) -> Path:
    cubin = folder / "intrinsics.cubin"
    flags = ["-cubin", "--use_fast_math", f"-arch={architecture}"]
    subprocess.run([find_toolkit().nvcc, *flags, "-o", cubin, SOURCE], check=True)
    return cubin


def every_float(low: float, high: float, device: str) -> Iterator[Tensor]:
    """Those in [low, high), a chunk at a time. Positive floats are ordered as their bits are."""
    first, last = np.array([low, high], np.float32).view(np.int32).tolist()
    for start in range(first, last, CHUNK):
        bits = torch.arange(start, min(start + CHUNK, last), dtype=torch.int32, device=device)
        yield bits.view(torch.float32)


def measure(
    function: Function, run: Callable[[Tensor], Tensor], low: float, high: float, device: str
) -> str:
    """One row of the table, for the x from `low` to `high`, which have the same sign."""
    rows, used = [], 0.0
    for magnitudes in every_float(abs(low), abs(high), device):
        x = (magnitudes * math.copysign(1, low)).to(function.dtype).float()
        exact = function.exact(x.double())
        got = run(x)
        error = (got - exact) / UNIT
        sample = slice(None, None, len(x) // SAMPLE | 1)
        budget = derive_returned(function.exact, [x[sample].to(function.dtype)])
        used = max(used, compare(got[sample], budget).budget_used)
        relative = (error / exact).masked_fill_(exact == 0, 0)
        largest = [error.abs().max(), relative.abs().max()]
        sums = [relative.square().sum(), relative.sum(), error.sum(), exact.new_tensor(len(x))]
        rows.append(torch.stack(largest + sums))
    table = torch.stack(rows)
    absolute, relative = table[:, :2].amax(0).tolist()
    square, bias, offset = (table[:, 2:5].sum(0) / table[:, 5].sum()).tolist()
    figures = (absolute, offset, relative, math.sqrt(square), bias, used)
    return f"{function.name:18}{low:>11.5g} {high:>10.5g}" + "".join(f"{f:>11.3g}" for f in figures)


def launcher(module: Any, function: Function) -> Callable[[Tensor], Tensor]:
    kernel = module.get_function(f"fast_{function.kernel}")

    def run(x: Tensor) -> Tensor:
        out = torch.empty_like(x)
        pointers = np.uint64(x.data_ptr()), np.uint64(out.data_ptr())
        arguments = pointers[0], np.float32(function.y), pointers[1], np.int32(len(x))
        kernel((-(-len(x) // THREADS),), (THREADS,), arguments)
        return out

    return run


@click.command()
@click.argument("names", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    import cupy

    click.echo(torch.cuda.get_device_name())
    titles = ("from", "to", "absolute", "offset", "relative", "rms", "bias", "budget")
    click.echo(f"{'function':18}" + "".join(f"{title:>11}" for title in titles))
    with tempfile.TemporaryDirectory() as folder:
        architecture = "sm_{}{}".format(*torch.cuda.get_device_capability())
        module = cupy.RawModule(path=str(compile_cubin(architecture, Path(folder))))
        for function in FUNCTIONS:
            if names and function.kernel not in names:
                continue
            run = launcher(module, function)
            for sign in function.signs:
                for low, high in pairwise(function.edges):
                    click.echo(measure(function, run, sign * low, sign * high, "cuda"))


if __name__ == "__main__":
    main()
