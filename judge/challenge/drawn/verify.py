"""`judge.verify`: a kernel against a torch function, on many inputs from the caller's generator."""

import copy
import secrets
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from judge.budget.caller import FLOAT32_PRODUCTS, default_settings, modules_put_back
from judge.budget.generators import seeded
from judge.budget.library import Result, compare
from judge.challenge.patterns import Pattern, patterns, varying
from judge.records.errors import BadInput

PLAIN_DRAWS = 4
ROUNDS = 4
"""Of all the draws, if their shapes vary."""


def verify(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    draw_inputs: Callable[[], Any],
    *,
    precision: str = "float32",
    seed: int | None = None,
) -> None:
    """As `assert_close`, on plain draws and then on draws that follow each general pattern.

    Of the draws that fail, it reports the smallest.
    """
    __tracebackhide__ = True
    if not all(map(callable, (kernel, reference, draw_inputs))):
        raise BadInput(
            "verify takes three functions: a kernel, a reference, and one that draws inputs"
        )
    if seed is not None and not (isinstance(seed, int) and seed >= 0):
        raise BadInput(f"the seed must be a whole number from 0 up, not {seed!r}")
    seed = secrets.randbelow(2**32) if seed is None else seed
    shapes = [_shapes(_drawn(draw_inputs, seed, 0, None))]
    draws = [*[None] * PLAIN_DRAWS, *patterns(len(shapes[0]), any_scale=False)]
    smallest: tuple[int, str] | None = None
    for number, pattern in enumerate(draws * ROUNDS):
        if number == len(draws) and all(each == shapes[0] for each in shapes):
            break
        try:
            inputs = _drawn(draw_inputs, seed, number, pattern)
        except Exception:
            if not pattern:
                raise
            continue
        shapes.append(_shapes(inputs))
        size = sum(shape.numel() for shape in shapes[-1])
        if (smallest and size >= smallest[0]) or (pattern and not _finite(reference, inputs)):
            continue
        which = f"Draw {number + 1}, which seed={seed} repeats. {pattern.reason if pattern else ''}"
        try:
            got = kernel(*_copied(inputs))
        except Exception as error:
            error.add_note(which)
            raise
        result = compare(got, reference, *inputs, precision=precision)
        if not result and (not pattern or _is_fair(result, reference, inputs, precision)):
            smallest = size, f"{result}\n{which}".rstrip()
        for warning in result.warnings if not number else ():
            warnings.warn(warning, stacklevel=2)
    if smallest:
        raise AssertionError(smallest[1])


def _shapes(inputs: tuple[Any, ...]) -> list[torch.Size]:
    return [leaf.shape for leaf in tree_leaves(inputs) if isinstance(leaf, torch.Tensor)]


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


def _own_result(reference: Callable[..., Any], inputs: tuple[Any, ...]) -> Any:
    without_tf32 = torch.backends.cudnn.flags(enabled=False)
    with seeded(0), default_settings(), modules_put_back(reference), FLOAT32_PRODUCTS, without_tf32:
        return reference(*_copied(inputs))


def _finite(reference: Callable[..., Any], inputs: tuple[Any, ...]) -> bool:
    try:
        leaves = tree_leaves(_own_result(reference, inputs))
    except Exception:  # As at a matrix that the pattern has made singular.
        return False
    tensors = (leaf.detach() for leaf in leaves if isinstance(leaf, torch.Tensor))
    return all((x.float() if x.itemsize == 1 else x).isfinite().all() for x in tensors)


def _is_fair(
    failure: Result, reference: Callable[..., Any], inputs: tuple[Any, ...], precision: str
) -> bool:
    """Not if near-ties leave it open, or if torch's own result fails on these inputs too."""
    return failure.decided and bool(
        compare(_own_result(reference, inputs), reference, *inputs, precision=precision)
    )
