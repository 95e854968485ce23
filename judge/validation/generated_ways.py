"""Ways that the judge derives from any `reference_impl`, by changing how it adds and multiplies."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from judge.challenge.model import Way
from judge.challenge.signature import ElementType, Signature
from judge.grading.operations import Interception, factors
from judge.validation.meter import Profile

# A running sum takes its terms in pieces: 16 at a time, as a tensor core does. The bounds on their
# number keep a short sum from being one piece, and a long one from being a long Python loop.
PIECE = 16
FEWEST_PIECES = 8
MOST_PIECES = 2048

LONG_SUM = 64 * PIECE
"""k roundings to half of a running sum deviate √k times as far as one. Where the reference declares
one, its tolerance of 8 deviations hides the fault below k = 64 pieces."""

_TF32_DROPPED_BITS = 13


def honest_ways(reference: Way, profile: Profile) -> dict[str, Way]:
    """Those besides the reference itself in float32."""
    if profile.longest_sum < 2:
        return {}
    return {
        "forward_sums": _under(reference, lambda: RunningSums(torch.float32)),
        "backward_sums": _under(reference, lambda: RunningSums(torch.float32, backward=True)),
    }


def wrong_ways(reference: Way, signature: Signature, profile: Profile) -> dict[str, Way]:
    """A declared half allowance makes TF32 honest: both keep 10 bits of the fraction."""
    ways: dict[str, Way] = {}
    if not any(output.type.floating for output in signature.outputs):
        return ways
    wide = [
        position
        for position, parameter in enumerate(signature.parameters)
        if parameter in signature.inputs and parameter.type is ElementType.FLOAT32
    ]
    if not profile.rounds_to_half and profile.multiplies_matrices:
        ways["tf32_operands"] = _under(reference, lambda: Tf32Products(wide_inputs=bool(wide)))
    elif not profile.rounds_to_half and wide:
        ways["tf32_operands"] = _on_tf32_inputs(reference, wide)
    if profile.longest_sum >= (LONG_SUM if profile.rounds_to_half else 2):
        ways["half_sums"] = _under(reference, lambda: RunningSums(torch.float16))
    return ways


def to_tf32(values: torch.Tensor) -> torch.Tensor:
    """Rounds float32 to 10 bits of fraction, ties away from zero, as `cvt.rna.tf32` does."""
    bits = values.view(torch.int32) + (1 << _TF32_DROPPED_BITS - 1)
    return bits.bitwise_and_(-1 << _TF32_DROPPED_BITS).view(torch.float32)


class Rewriting(Interception):
    applied = False
    """Whether the run held any operation that this changes."""


class Tf32Products(Rewriting):
    """Half and int8 inputs are exact in TF32: with only those, it applies where it rounds."""

    def __init__(self, wide_inputs: bool) -> None:
        super().__init__()
        self._wide_inputs = wide_inputs

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        where = slice(0, 2) if name == "convolution" else factors(name)
        if where and args[where][0].dtype == torch.float32:
            rounded = [to_tf32(factor) for factor in args[where]]
            self.applied |= self._wide_inputs or not all(map(torch.equal, rounded, args[where]))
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
        narrow = (torch.float32, torch.float16)
        dtype = kwargs.get("dtype") or operands[0].dtype
        if dtype not in narrow or any(x.dtype not in narrow or x.numel() < 2 for x in operands):
            return func(*args, **kwargs)
        self.applied = True
        values = operands[0].float()
        if where:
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
