"""`judge.verify`: a kernel against a torch function, on many inputs from the caller's generator."""

import copy
import secrets
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from judge.budget.caller import default_settings, modules_put_back
from judge.budget.generators import seeded
from judge.budget.library import compare
from judge.challenge.patterns import Pattern, patterns, varying
from judge.records.errors import BadInput

PLAIN_DRAWS = 4


def verify(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    draw_inputs: Callable[[], Any],
    *,
    precision: str = "float32",
    seed: int | None = None,
) -> None:
    """As `assert_close`, on plain draws and then on draws that follow each general pattern."""
    __tracebackhide__ = True
    if not all(map(callable, (kernel, reference, draw_inputs))):
        raise BadInput(
            "verify takes three functions: a kernel, a reference, and one that draws inputs"
        )
    if seed is not None and not (isinstance(seed, int) and seed >= 0):
        raise BadInput(f"the seed must be a whole number from 0 up, not {seed!r}")
    seed = secrets.randbelow(2**32) if seed is None else seed
    first = _drawn(draw_inputs, seed, 0, None)
    count = sum(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(first))
    for number, pattern in enumerate([*[None] * PLAIN_DRAWS, *patterns(count, any_scale=False)]):
        try:
            inputs = _drawn(draw_inputs, seed, number, pattern) if number else first
            if pattern and not _answerable(reference, inputs):
                continue
        except Exception:
            if not pattern:
                raise
            continue
        which = f"Draw {number + 1}, which seed={seed} repeats. {pattern.reason if pattern else ''}"
        try:
            got = kernel(*_copied(inputs))
        except Exception as error:
            error.add_note(which)
            raise
        result = compare(got, reference, *inputs, precision=precision)
        if not result and (result.decided or not pattern):
            raise AssertionError(f"{result}\n{which}".rstrip())
        for warning in result.warnings if not number else ():
            warnings.warn(warning, stacklevel=2)


def _drawn(
    draw_inputs: Callable[[], Any], seed: int, number: int, pattern: Pattern | None
) -> tuple[Any, ...]:
    rng = np.random.default_rng([seed, number])
    with seeded(int(rng.integers(2**63))), varying(rng, pattern):
        inputs = draw_inputs()
    return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)


def _copied(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """With their strides and offsets, which a kernel may get wrong. Each is a leaf of autograd."""
    shared: dict[int, Any] = {}

    def copied(x: torch.Tensor) -> torch.Tensor:
        return copy.deepcopy(x.detach(), shared).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copied, inputs)


def _answerable(reference: Callable[..., Any], inputs: tuple[Any, ...]) -> bool:
    with seeded(0), default_settings(), modules_put_back(reference):
        leaves = tree_leaves(reference(*_copied(inputs)))
    tensors = (leaf.detach() for leaf in leaves if isinstance(leaf, torch.Tensor))
    return all((x.float() if x.itemsize == 1 else x).isfinite().all() for x in tensors)
