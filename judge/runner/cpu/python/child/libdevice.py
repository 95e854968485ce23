"""CUDA's mathematical library, for Triton's interpreter. Operands come as float64."""

import re
from collections.abc import Callable

import torch

Function = Callable[..., torch.Tensor]

_AS_IN_TORCH = """sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 expm1
    log log2 log10 log1p sqrt rsqrt pow erf erfc erfinv lgamma floor ceil trunc hypot fmod fmax fmin
    copysign isnan isinf signbit ldexp"""
_FUNCTIONS: dict[str, Function] = {name: getattr(torch, name) for name in _AS_IN_TORCH.split()} | {
    "fabs": torch.abs,
    "abs": torch.abs,
    "powi": torch.pow,
    "finite": torch.isfinite,
    "isfinite": torch.isfinite,
    "rint": torch.round,
    "llrint": torch.round,
    "nearbyint": torch.round,
    "round": lambda x: (x.abs() + 0.5).floor().copysign(x),
    "llround": lambda x: (x.abs() + 0.5).floor().copysign(x),
    "exp10": lambda x: 10**x,
    "cbrt": lambda x: (x.abs() ** (1 / 3)).copysign(x),
    "sinpi": lambda x: (torch.pi * x.fmod(2)).sin(),
    "cospi": lambda x: (torch.pi * x.fmod(2)).cos(),
    "normcdf": torch.special.ndtr,
    "erfcx": torch.special.erfcx,
    "saturate": lambda x: x.nan_to_num(0).clamp(0, 1),
    "fma": lambda x, y, z: x * y + z,
    "fdivide": torch.div,
    "fdiv": torch.div,
    "fadd": torch.add,
    "fsub": torch.sub,
    "fmul": torch.mul,
    "fsqrt": torch.sqrt,
    "frsqrt": torch.rsqrt,
    "frcp": torch.reciprocal,
    "float2int": torch.round,
    "int2float": torch.clone,
}
_SYMBOL = re.compile(r"__nv_(?:fast_)?(\w+?)(?:_rn)?")


def libdevice_function(symbol: str) -> Function:
    """For __nv_tanhf, __nv_tanh and __nv_fast_tanhf alike."""
    name = found[1] if (found := _SYMBOL.fullmatch(symbol)) else ""
    if function := _FUNCTIONS.get(name) or _FUNCTIONS.get(re.sub("[fd]$", "", name)):
        return function
    raise NotImplementedError(f"it lacks libdevice's {symbol}")
