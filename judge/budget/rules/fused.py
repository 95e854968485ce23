"""scaled_dot_product_attention, whichever fused kernel torch picks for it: as its definition."""

import math
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import Undecidable
from judge.budget.rules.table import composite


def _definition(
    q: Tensor, k: Tensor, v: Tensor, bias: Any, dropout: float, causal: bool, scale: float | None
) -> Tensor:
    if dropout:
        raise Undecidable("the reference draws torch's random numbers (dropout)")
    k, v = (each.repeat_interleave(q.shape[-3] // each.shape[-3], -3).float() for each in (k, v))
    scores = q.float() @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if bias is not None:
        scores = scores + bias
    if causal:
        rows, columns = scores.shape[-2:]
        scores = scores.masked_fill(torch.arange(columns) > torch.arange(rows)[:, None], -math.inf)
    weights = torch.ops.aten._safe_softmax(scores, -1)
    return (weights.to(q.dtype).float() @ v).to(q.dtype)


def _results(output: Tensor, layout: str) -> tuple[Any, ...]:
    """The kernels also return tensors (t) and integers (i) that only their backward needs."""
    return output, *(output.new_empty(0) if kind == "t" else 0 for kind in layout)


@composite("_scaled_dot_product_flash_attention_for_cpu")
def on_cpu(
    q: Tensor, k: Tensor, v: Tensor, dropout: float = 0, causal: bool = False, **options: Any
) -> tuple[Any, ...]:
    bias, scale = options.get("attn_mask"), options.get("scale")
    return _results(_definition(q, k, v, bias, dropout, causal, scale), "t")


@composite("_scaled_dot_product_flash_attention")
def flash(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0,
    causal: bool = False,
    debug: bool = False,
    scale: float | None = None,
) -> tuple[Any, ...]:
    return _results(_definition(q, k, v, None, dropout, causal, scale), "tttiittt")


@composite("_scaled_dot_product_efficient_attention")
def efficient(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Any,
    log_sum: bool,
    dropout: float = 0,
    causal: bool = False,
    scale: float | None = None,
) -> tuple[Any, ...]:
    return _results(_definition(q, k, v, bias, dropout, causal, scale), "ttt")


@composite("_scaled_dot_product_cudnn_attention")
def cudnn(*args: Any, **options: Any) -> tuple[Any, ...]:
    return _results(efficient(*args[:7], **options)[0], "tttiittt")
