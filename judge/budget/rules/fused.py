"""scaled_dot_product_attention, whichever fused kernel torch picks for it: as its definition."""

import math
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import Undecidable
from judge.budget.rules.table import composite


def _weights(
    q: Tensor, k: Tensor, bias: Any, dropout: float, causal: bool, scale: float | None
) -> Tensor:
    if dropout:
        raise Undecidable("the reference draws torch's random numbers (dropout)")
    scores = q.float() @ _for_each_head(k, q).mT * _scale(q, scale)
    if bias is not None:
        scores = scores + bias
    if causal:
        rows, columns = scores.shape[-2:]
        scores = scores.masked_fill(torch.arange(columns) > torch.arange(rows)[:, None], -math.inf)
    return torch.ops.aten._safe_softmax(scores, -1).to(q.dtype).float()


def _for_each_head(shared: Tensor, q: Tensor) -> Tensor:
    return shared.repeat_interleave(q.shape[-3] // shared.shape[-3], -3).float()


def _scale(q: Tensor, scale: float | None) -> float:
    return q.shape[-1] ** -0.5 if scale is None else scale


def _definition(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> Tensor:
    return (_weights(q, k, *options) @ _for_each_head(v, q)).to(q.dtype)


def _gradients(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, output: Tensor, *options: Any
) -> tuple[Tensor, ...]:
    """Of the queries, keys, values and scores. As in flash attention, the weights are computed
    again, and each row's Σ p·dp is taken from the stored output."""

    def of_shared(each_head: Tensor) -> Tensor:
        return each_head.unflatten(-3, (k.shape[-3], -1)).sum(-3).to(q.dtype)

    weights, grad, scale = _weights(q, k, *options), grad.float(), _scale(q, options[-1])
    centred = grad @ _for_each_head(v, q).mT - (grad * output).sum(-1, keepdim=True)
    scores = (weights * centred).to(q.dtype)
    queries = (scores.float() @ _for_each_head(k, q) * scale).to(q.dtype)
    keys = of_shared(scores.float().mT @ q.float() * scale)
    return queries, keys, of_shared(weights.mT @ grad), scores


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


@composite("_scaled_dot_product_flash_attention_for_cpu_backward")
def on_cpu_backward(*args: Any, attn_mask: Any = None, scale: Any = None) -> tuple[Tensor, ...]:
    return _gradients(*args[:5], attn_mask, *args[6:8], scale)[:3]


@composite("_scaled_dot_product_flash_attention_backward")
def flash_backward(*args: Any, scale: Any = None) -> tuple[Tensor, ...]:
    return _gradients(*args[:5], None, *args[10:12], scale)[:3]


@composite("_scaled_dot_product_efficient_attention_backward")
def efficient_backward(*args: Any, scale: Any = None) -> tuple[Tensor | None, ...]:
    bias, output, dropout, wanted, causal = args[4], args[5], args[9], args[10], any(args[11:])
    *inputs, scores = _gradients(*args[:4], output, bias, dropout, causal, scale)
    return *inputs, scores if wanted[3] else None


@composite("_scaled_dot_product_cudnn_attention_backward")
def cudnn_backward(*args: Any, scale: Any = None) -> tuple[Tensor, ...]:
    return _gradients(*args[:5], args[8], *args[13:15], scale)[:3]
