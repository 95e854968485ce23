"""Runs torch itself at a precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from judge.records.precision import Precision

AUTOCAST = {Precision.FLOAT16: torch.float16, Precision.BFLOAT16: torch.bfloat16}


@contextmanager
def torch_at(precision: Precision, device: str) -> Iterator[None]:
    """As a user would ask torch for it. What autocast leaves in float32 may still use TF32."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    # Only the newer settings can always be read, and only the older ones set both alike.
    kinds: list[Any] = [matmul, *(getattr(cudnn, kind) for kind in ("conv", "rnn"))]
    before = [kind.fp32_precision for kind in kinds]
    dtype = AUTOCAST.get(precision)
    try:
        matmul.allow_tf32 = cudnn.allow_tf32 = precision is not Precision.FLOAT32
        with torch.autocast(torch.device(device).type, dtype, bool(dtype), cache_enabled=False):
            yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = (setting == "tf32" for setting in before[:2])
        for kind, setting in zip(kinds, before, strict=True):
            kind.fp32_precision = setting
