"""Honest ways to compute attention's gradients."""

import torch
from torch import Tensor

from reference.arithmetic import PLAIN, Arithmetic, Product
from reference.problem import Attention, Gradients, Result, tiles


def _gradients(
    problem: Attention, P: Tensor, dS: Tensor, dO: Tensor, product: Product
) -> Gradients:
    stacked = problem.by_kv_head
    return Gradients(
        dQ=problem.times(dS, problem.K, product) * problem.scale,
        dK=product(stacked(dS).mT, stacked(problem.Q)) * problem.scale,
        dV=product(stacked(P).mT, stacked(dO)),
    )


def dense_backward(problem: Attention, dO: Tensor, arithmetic: Arithmetic = PLAIN) -> Gradients:
    """The chain rule through softmax: dS = P ∘ (dP − Σ P ∘ dP)."""
    blocks = []
    for rows in tiles(problem.M, problem.rows_at_once()):
        block = problem.rows(rows)
        P = torch.softmax(block.scores(arithmetic.product), dim=-1)
        dP = block.times(dO[:, rows], block.V.mT, arithmetic.product)
        dS = P * (dP - arithmetic.row_sums(P * dP)[..., None])
        blocks.append(_gradients(block, P, dS, dO[:, rows], arithmetic.product))
    dQ, dK, dV = zip(*blocks, strict=True)
    return Gradients(torch.cat(dQ, dim=1), torch.stack(dK).sum(0), torch.stack(dV).sum(0))


def tiled_backward(
    problem: Attention,
    dO: Tensor,
    saved: Result,
    keys: int | None = None,
    rows: int | None = None,
    arithmetic: Arithmetic = PLAIN,
) -> Gradients:
    """Rebuilds each tile of P from l and m. A row's Σ P ∘ dP is dO·O, so no tile needs another."""
    dQ, dK, dV = map(torch.zeros_like, (problem.Q, problem.K, problem.V))
    l, m, delta = (x[..., None] for x in (saved.l, saved.m, arithmetic.row_sums(dO * saved.O)))
    for i in tiles(problem.M, rows or problem.rows_at_once(keys)):
        for j in tiles(problem.N, keys or problem.N):
            tile = problem.rows(i).keys(j)
            P = torch.exp(tile.scores(arithmetic.product) - m[:, i]) / l[:, i]
            dS = P * (tile.times(dO[:, i], tile.V.mT, arithmetic.product) - delta[:, i])
            part = _gradients(tile, P, dS, dO[:, i], arithmetic.product)
            dQ[:, i] += part.dQ
            dK[:, j] += part.dK
            dV[:, j] += part.dV
    return Gradients(dQ, dK, dV)
