"""Operations whose formula in `torch._decomp` is the one that kernels use.

Only names listed here are taken, since a formula may have the right value and the wrong errors.
benchmarks/operations.py holds each against torch's own kernels.
"""

from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table

from judge.budget.errors import NoRule
from judge.budget.rules.table import composite

GRADIENTS = """
    _fused_rms_norm native_layer_norm native_group_norm native_batch_norm cudnn_batch_norm
    threshold leaky_relu elu gelu glu silu softplus sigmoid tanh log_sigmoid logit _prelu_kernel
    hardtanh hardsigmoid hardswish native_dropout
    mse_loss smooth_l1_loss huber_loss soft_margin_loss binary_cross_entropy nll_loss nll_loss2d
    embedding_dense select slice diagonal unfold
"""

OPERATIONS = """
    _softmax_backward_data _log_softmax_backward_data
    smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits
    nll_loss2d_forward multi_margin_loss
    _prelu_kernel _addmm_activation _weight_norm_interface _euclidean_dist dist aminmax nansum
    col2im affine_grid_generator grid_sampler_2d _chunk_cat
    _unsafe_masked_index _unsafe_masked_index_put_accumulate
"""


def decomposed(name: str, *args: Any, **kwargs: Any) -> Any:
    """Many of them import sympy when first called, which takes a second."""
    packet = getattr(torch.ops.aten, name)
    if (formula := decomposition_table.get(packet.default)) is None:
        raise NoRule(name)
    return formula(*args, **kwargs)


for _name in (*(f"{forward}_backward" for forward in GRADIENTS.split()), *OPERATIONS.split()):
    composite(_name)(partial(decomposed, _name))
