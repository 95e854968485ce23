"""PyTorch's own attention: an outside check among the honest ways, and the baselines to beat."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from reference.masks import causal
from reference.problem import Attention, tiles

Timed = Callable[[], Any]


def additive_table(problem: Attention, dtype: torch.dtype) -> Tensor | None:
    """The bias and the mask as one M × N matrix."""
    if not (problem.mask or problem.bias):
        return None
    table = problem.Q.new_zeros((problem.M, problem.N), dtype=dtype)
    for rows in tiles(problem.M, problem.rows_at_once()):
        i, j = problem.rows(rows).positions()
        if problem.bias:
            table[rows] = problem.bias(i, j)
        if problem.mask:
            table[rows].masked_fill_(~problem.mask(i, j), -torch.inf)
    return table


def sdpa_operands(problem: Attention, dtype: torch.dtype) -> list[Tensor]:
    """The fused kernels want four dimensions, and are faster with a KV head for each head."""
    group = len(problem.Q) // len(problem.K)
    K, V = (x.to(dtype).repeat_interleave(group, dim=0) for x in (problem.K, problem.V))
    return [x.contiguous()[None] for x in (problem.Q.to(dtype), K, V)]


def sdpa_function(problem: Attention, dtype: torch.dtype) -> Callable[..., Tensor]:
    """Of the operands. A plain causal mask needs no table, and lets SDPA skip hidden tiles."""
    plain = problem.mask is causal and not problem.bias and problem.first_query == 0
    table = None if plain else additive_table(problem, dtype)
    return partial(
        scaled_dot_product_attention, attn_mask=table, is_causal=plain, scale=problem.scale
    )


def sdpa(problem: Attention, dtype: torch.dtype = torch.float32) -> Tensor:
    """O alone, in blocks of rows, since some shapes fall back on a kernel that stores scores."""
    Q, K, V = sdpa_operands(problem, dtype)
    blocks = [
        sdpa_function(problem.rows(rows), dtype)(Q[:, :, rows].contiguous(), K, V)[0]
        for rows in tiles(problem.M, problem.rows_at_once())
    ]
    return torch.cat(blocks, dim=1)


def sdpa_baseline(problem: Attention, dtype: torch.dtype = torch.float32) -> Timed:
    return partial(sdpa_function(problem, dtype), *sdpa_operands(problem, dtype))


def stacked_sdpa_baseline(problem: Attention) -> Timed:
    """For grouped heads with no mask: a group's queries become rows, so K and V are read once."""
    return sdpa_baseline(replace(problem, Q=problem.by_kv_head(problem.Q)))


def _probabilities(problem: Attention) -> Callable[[], Tensor]:
    """P, with the rows of a group stacked. One kernel scales the product and adds the table."""
    table = additive_table(problem, problem.Q.dtype)
    Q, K = problem.by_kv_head(problem.Q).contiguous(), problem.K.contiguous()
    added = Q.new_zeros(()) if table is None else table.repeat(len(problem.Q) // len(K), 1)
    beta = int(table is not None)
    return lambda: torch.baddbmm(added, Q, K.mT, beta=beta, alpha=problem.scale).softmax(dim=-1)


def dense_baseline(problem: Attention) -> Timed:
    probabilities, V = _probabilities(problem), problem.V.contiguous()
    return lambda: probabilities() @ V


def dense_backward_baseline(problem: Attention, dO: Tensor) -> Timed:
    probabilities = _probabilities(problem)
    Q, dO = problem.by_kv_head(problem.Q), problem.by_kv_head(dO)

    def gradients() -> tuple[Tensor, ...]:
        P = probabilities()
        dS = (dO @ problem.V.mT).mul_(P)
        dS.addcmul_(P, dS.sum(-1, keepdim=True), value=-1)
        return dS @ problem.K * problem.scale, dS.mT @ Q * problem.scale, P.mT @ dO

    return gradients


def sdpa_backward_baseline(problem: Attention, dO: Tensor, forward_is_timed: bool) -> Timed:
    """Where the challenge gives no forward results, PyTorch must compute them on the clock too."""
    function = torch.enable_grad()(sdpa_function(problem, torch.float32))
    operands = [x.detach().requires_grad_() for x in sdpa_operands(problem, torch.float32)]
    if forward_is_timed:
        return lambda: torch.autograd.grad(function(*operands), operands, dO[None])
    O = function(*operands)
    return lambda: torch.autograd.grad(O, operands, dO[None], retain_graph=True)
