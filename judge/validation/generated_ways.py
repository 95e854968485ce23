"""Ways that the judge derives from any `reference_impl`, by changing how it adds and multiplies."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from judge.budget.precision import unit_of
from judge.challenge.model import Way
from judge.challenge.signature import ElementType, Signature
from judge.grading.operations import Interception, factors
from judge.records.precision import Precision
from judge.validation.meter import Profile

# A running sum takes its terms in pieces: 16 at a time, as a tensor core does. The bounds on their
# number keep a short sum from being one piece, and a long one from being a long Python loop.
PIECE = 16
FEWEST_PIECES = 8
MOST_PIECES = 2048

LONG_SUM = 64 * PIECE
"""k roundings of a running sum deviate √k times as far as one. Where the reference declares one to
the same type, its tolerance of 8 deviations hides the fault below k = 64 pieces."""

_TF32_DROPPED_BITS = 13


def honest_ways(reference: Way, profile: Profile, precision: Precision) -> dict[str, Way]:
    """Those besides the reference itself in float32."""
    ways: dict[str, Way] = {}
    if profile.longest_sum >= 2:
        ways["forward_sums"] = _under(reference, lambda: RunningSums(torch.float32))
        ways["backward_sums"] = _under(reference, lambda: RunningSums(torch.float32, backward=True))
    if profile.multiplies_matrices and precision is not Precision.FLOAT32:
        ways[f"{precision}_operands"] = _under(reference, lambda: RoundedProducts(precision))
    return ways


def wrong_ways(reference: Way, signature: Signature, profile: Profile) -> dict[str, Way]:
    """A declared allowance makes TF32 honest: no narrow type has more bits of fraction."""
    ways: dict[str, Way] = {}
    if not any(output.type.floating for output in signature.outputs):
        return ways
    wide = [
        position
        for position, parameter in enumerate(signature.parameters)
        if parameter in signature.inputs and parameter.type is ElementType.FLOAT32
    ]
    narrow = {t.type for t in signature.inputs if t.type.size < 4} - {ElementType.BOOL}
    if not profile.narrow_unit and profile.multiplies_matrices:
        # Beside narrow inputs, a wide one may be only a scale or a bias.
        always = bool(wide) and not narrow
        ways["tf32_operands"] = _under(reference, lambda: RoundedProducts(Precision.TF32, always))
    elif not profile.narrow_unit and wide:
        ways["tf32_operands"] = _on_tf32_inputs(reference, wide)
    if _can_show(torch.float16, profile):
        ways["half_sums"] = _under(reference, lambda: RunningSums(torch.float16))
    at_hand = ElementType.BFLOAT16 in narrow or profile.narrow_unit > unit_of(torch.float16)
    if at_hand and _can_show(torch.bfloat16, profile):
        ways["bfloat16_sums"] = _under(reference, lambda: RunningSums(torch.bfloat16))
    return ways


def _can_show(accumulator: torch.dtype, profile: Profile) -> bool:
    """Whether the sums are long enough for some inputs to expose this accumulator.

    Where only a product's result is rounded, its type does not matter: an element whose terms
    cancel has almost no tolerance, but keeps the errors of its partial sums.
    """
    if not profile.narrow_unit:
        return profile.longest_sum >= 2
    coarser = max(1, profile.narrow_unit / unit_of(accumulator))
    return profile.longest_sum >= LONG_SUM * coarser**2 or profile.longest_clean_product >= LONG_SUM


def to_tf32(values: torch.Tensor) -> torch.Tensor:
    """Rounds float32 to 10 bits of fraction, ties away from zero, as `cvt.rna.tf32` does."""
    bits = values.view(torch.int32) + (1 << _TF32_DROPPED_BITS - 1)
    return bits.bitwise_and_(-1 << _TF32_DROPPED_BITS).view(torch.float32)


class Rewriting(Interception):
    applied = False
    """Whether the run held any operation that this changes."""


class RoundedProducts(Rewriting):
    """Narrow inputs may be exact at the precision: unless `always`, it applies where it rounds."""

    def __init__(self, precision: Precision, always: bool = False) -> None:
        super().__init__()
        self._precision, self._always = precision, always

    def _rounded(self, factor: torch.Tensor) -> torch.Tensor:
        if self._precision is Precision.TF32:
            return to_tf32(factor)
        return factor.to(getattr(torch, self._precision)).float()

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        where = slice(0, 2) if name == "convolution" else factors(name)
        if where and args[where][0].dtype == torch.float32:
            rounded = [self._rounded(factor) for factor in args[where]]
            self.applied |= self._always or not all(map(torch.equal, rounded, args[where]))
            args[where] = rounded
        return func(*args, **kwargs)


class RunningSums(Rewriting):
    """Makes products, sums, means and softmax add piece after piece into one accumulator."""

    def __init__(self, accumulator: torch.dtype, backward: bool = False) -> None:
        super().__init__()
        self._accumulator, self._backward = accumulator, backward

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        where = factors(name)
        if not where and name not in ("sum", "mean", "_softmax"):
            return func(*args, **kwargs)
        operands = args[where] if where else args[:1]
        dtype = kwargs.get("dtype") or operands[0].dtype
        types = (dtype, *(x.dtype for x in operands))
        summed_in_float32 = all(t.is_floating_point and t.itemsize <= 4 for t in types)
        if not summed_in_float32 or any(x.numel() < 2 for x in operands):
            return func(*args, **kwargs)
        self.applied = True
        values = operands[0].float()
        if name == "_scaled_mm":
            bias, _, out_dtype = [*args, None, None, None][4:7]
            result = self._product(values, operands[1].float())
            result *= args[2].reshape(-1, 1) * args[3].reshape(1, -1)
            result, dtype = result if bias is None else result + bias, out_dtype or dtype
        elif where:
            result = self._product(values, operands[1].float()).mul_(kwargs.get("alpha", 1))
            if where.start and (beta := kwargs.get("beta", 1)):
                result += beta * args[0]
        elif name == "_softmax":
            weights = (values - values.amax(args[1], keepdim=True)).exp_()
            result = weights.div_(self._sum(weights, [args[1]], True))
            dtype = torch.float32 if args[2] else dtype
        else:
            result = self._sum(values, *args[1:])
            result = result / (values.numel() // result.numel()) if name == "mean" else result
        if (out := kwargs.get("out")) is not None:
            return out.resize_(result.shape).copy_(result)
        return result.to(dtype).contiguous()

    def _product(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        lefts, rights = self._pieces(left, -1), self._pieces(right, -min(right.dim(), 2))
        return self._total(map(torch.matmul, lefts, rights))

    def _sum(self, values: torch.Tensor, dims: Any = None, keepdim: bool = False) -> torch.Tensor:
        summed = sorted(dim % values.dim() for dim in dims or range(values.dim()))
        terms = values.movedim(summed, list(range(len(summed)))).flatten(0, len(summed) - 1)
        total = self._total(piece.sum(0) for piece in self._pieces(terms, 0))
        kept = [1 if dim in summed else size for dim, size in enumerate(values.shape)]
        return total.reshape(kept) if keepdim else total

    def _pieces(self, values: torch.Tensor, dim: int) -> Iterable[torch.Tensor]:
        count = min(max(values.shape[dim] // PIECE, FEWEST_PIECES), MOST_PIECES)
        pieces = values.chunk(count, dim)
        return reversed(pieces) if self._backward else pieces

    def _total(self, parts: Iterable[torch.Tensor]) -> torch.Tensor:
        remaining = iter(parts)
        total = next(remaining).to(self._accumulator)
        for part in remaining:
            total += part
        return total.float()


def _under(reference: Way, make: Callable[[], Rewriting]) -> Way:
    def way(*arguments: Any) -> Any:
        rewriting = make()
        with rewriting:
            reference(*arguments)
        return None if rewriting.applied else NotImplemented

    return way


def _on_tf32_inputs(reference: Way, positions: list[int]) -> Way:
    def way(*arguments: Any) -> None:
        for position in positions:
            arguments[position].copy_(to_tf32(arguments[position]))
        reference(*arguments)

    return way
