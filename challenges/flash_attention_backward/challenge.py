"""FlashAttention's backward pass: the gradients, from the forward pass's O, l and m."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import torch
from numpy.random import Generator
from torch import Tensor

from judge import Case
from reference import backward_ways, cases, faults, flash, ways
from reference.backward_ways import Backward
from reference.flash import Kind, case
from reference.forward import dense
from reference.inputs import STANDARD, Arrays, Family, Shapes, adding, literal
from reference.problem import Result


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    O: Tensor,
    dO: Tensor,
    l: Tensor,
    m: Tensor,
    dQ: Tensor,
    dK: Tensor,
    dV: Tensor,
    H: int,
    M: int,
    N: int,
    d: int,
    scale: float,
    mask: int,
    extent: int,
) -> None:
    scores = flash.hide(Q @ K.transpose(-1, -2) * scale, mask, extent)
    # The true gradients. O, l and m are recomputed, so a kernel may read them or do the same.
    m = scores.amax(dim=-1)
    weights = torch.exp(scores - m.unsqueeze(-1))
    l = weights.sum(dim=-1)
    P = weights / l.unsqueeze(-1)
    O = P @ V
    dS = P * (dO @ V.transpose(-1, -2) - (dO * O).sum(dim=-1, keepdim=True))
    dQ.copy_(dS @ K * scale)
    dK.copy_(dS.transpose(-1, -2) @ Q * scale)
    dV.copy_(P.transpose(-1, -2) @ dO)


def with_forward_pass(forward: Case) -> Case:
    """Adds dO, and O, l and m: in float64 on the host, so that they are the same on any device."""
    family = adding(cast(Family, forward.inputs), dO=STANDARD)

    def draw(rng: Generator, shapes: Shapes, scalars: Mapping[str, Any]) -> Arrays:
        scale, mask, extent = scalars["scale"], scalars["mask"], scalars["extent"]
        arrays = family(rng, shapes)
        Q, K, V = (torch.tensor(arrays[name], dtype=torch.float64) for name in "QKV")
        O, l, m = dense(flash.problem(Q, K, V, scale, mask, extent), rows=64)
        # l is relative to m as it is stored, so that exp(s − m) / l sums to 1.
        l *= torch.exp(m - m.float())
        return arrays | {"O": O.float().numpy(), "l": l.float().numpy(), "m": m.float().numpy()}

    return replace(forward, inputs=draw)


def generate_example_test() -> Case:
    identity = [[[1, 0], [0, 1]]]
    inputs = literal(Q=identity, K=identity, V=[[[1, 2], [3, 4]]], dO=identity)
    reason = "With dO the identity, dV is the transpose of P."
    return with_forward_pass(case("example", reason, 2, 2, inputs, Kind.NONE, H=1, scale=1))


def generate_functional_test() -> list[Case]:
    return list(map(with_forward_pass, [*flash.functional_cases(), case(*cases.LARGEST_GRADIENT)]))


def generate_performance_test() -> Case:
    return with_forward_pass(case("performance", "The timed case.", 1024, 64, H=16))


def generate_sweep() -> list[Case]:
    return [
        with_forward_pass(case(f"N={N}", "A size of the sweep.", N, 64, H=16))
        for N in (256, 512, 1024, 2048)
    ]


def flops(H: int, M: int, N: int, d: int, scale: float, mask: int, extent: int) -> float:
    """Five products: the scores, dP, dQ, dK and dV."""
    return 10 * H * flash.visible_pairs(M, N, mask, extent) * d


def pose(*arguments: Any) -> tuple[Backward, list[Tensor]]:
    Q, K, V, O, dO, l, m, dQ, dK, dV, *_, scale, mask, extent = arguments
    return Backward(flash.problem(Q, K, V, scale, mask, extent), dO, Result(O, l, m)), [dQ, dK, dV]


def nearly_zero_in_padding(*arguments: Any) -> Any:
    """An epsilon that guards a division or a logarithm leaves a trace where there must be none."""
    *_, mask, extent = arguments
    if mask != Kind.KEY_PADDING:
        return NotImplemented
    HONEST_WAYS["tiled"](*arguments)
    for gradient in pose(*arguments)[1][1:]:
        gradient[:, extent:] = 1e-20
    return None


HONEST_WAYS = ways.as_ways(pose, backward_ways.HONEST)
WRONG_WAYS = {
    **ways.as_ways(pose, backward_ways.WRONG),
    **ways.as_ways(
        pose,
        backward_ways.misread(faults.MASK_MISREADINGS | {"a mask of -10000": faults.finite_mask}),
    ),
    "padded keys' gradients nearly zero": nearly_zero_in_padding,
}
BASELINES = backward_ways.baselines(pose)
MEASURES = backward_ways.measures(pose)
