"""Reductions and scans by any function, a whole block at a time.

The interpreter's own go element by element, unless the function is one of a few that it knows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import ReduceOps, ScanOps, TensorHandle

from judge.runner.cpu.python.child.builder import HELD_AS_BITS

Arrays = Sequence[np.ndarray]
_KNOWN_REDUCTIONS = (
    *("_sum_combine", "_elementwise_max", "_elementwise_min"),
    *("_argmax_combine_tie_break_left", "_argmin_combine_tie_break_left"),
)


class BranchOnBlock(Exception):
    pass


def reduce(
    resolve: Any, input: Any, axis: int | None, combine_fn: Any, keep_dims: bool = False, **_: Any
) -> Any:
    tensors = _each(input)
    if _is_known(combine_fn, _KNOWN_REDUCTIONS, tensors):
        return ReduceOps(axis, combine_fn, keep_dims).apply(input)
    combine, shape = _on_arrays(resolve(combine_fn), tensors), tensors[0].handle.data.shape
    blocks = [
        t.handle.data.ravel() if axis is None else np.moveaxis(t.handle.data, axis, 0)
        for t in tensors
    ]
    while len(blocks[0]) > 1:  # Every extent is a power of two.
        blocks = combine([block[::2] for block in blocks], [block[1::2] for block in blocks])
    if axis is None:
        blocks = [block.reshape((1,) * len(shape) if keep_dims else ()) for block in blocks]
    else:
        blocks = [np.moveaxis(block, 0, axis) if keep_dims else block[0, ...] for block in blocks]
    return _like(input, blocks)


def scan(
    resolve: Any, input: Any, axis: int, combine_fn: Any, reverse: bool = False, **_: Any
) -> Any:
    tensors, direction = _each(input), -1 if reverse else 1
    if _is_known(combine_fn, ("_prod_combine",), tensors):
        return ScanOps(axis, combine_fn, reverse).apply(input)
    combine = _on_arrays(resolve(combine_fn), tensors)
    blocks, reach = [np.moveaxis(t.handle.data, axis, 0)[::direction] for t in tensors], 1
    while reach < len(blocks[0]):
        # Rolled, so that the extent stays a power of two. What came round is dropped.
        joined = combine([np.roll(block, reach, 0) for block in blocks], blocks)
        blocks = [
            np.concatenate([b[:reach], j[reach:]]) for b, j in zip(blocks, joined, strict=True)
        ]
        reach *= 2
    return _like(input, [np.moveaxis(block[::direction], 0, axis) for block in blocks])


def _is_known(function: Any, names: Sequence[str], tensors: Sequence[Any]) -> bool:
    own = function.fn.__module__ == tl.standard.__name__ and function.fn.__name__ in names
    return own and tensors[0].dtype.name not in HELD_AS_BITS


def _on_arrays(function: Any, tensors: Sequence[Any]) -> Callable[[Arrays, Arrays], list[Any]]:
    def at_once(left: Arrays, right: Arrays) -> list[np.ndarray]:
        operands = (
            _tensor(*pair) for side in (left, right) for pair in zip(side, tensors, strict=True)
        )
        results = (
            getattr(getattr(r, "handle", None), "data", r) for r in _each(function(*operands))
        )
        return [
            np.resize(np.asarray(r, a.dtype), a.shape) for r, a in zip(results, left, strict=True)
        ]

    def combine(left: Arrays, right: Arrays) -> list[np.ndarray]:
        try:
            return at_once(left, right)
        except BranchOnBlock:  # The function is written for scalars, and may use `if`.
            results = [np.empty_like(block) for block in left]
            for at in np.ndindex(left[0].shape):
                one = at_once([b[*at, ...] for b in left], [b[*at, ...] for b in right])
                for result, value in zip(results, one, strict=True):
                    result[at] = value
            return results

    return combine


def _each(value: Any) -> Sequence[Any]:
    return tuple(value) if isinstance(value, tuple | list | tl.tuple) else (value,)


def _tensor(data: np.ndarray, like: Any) -> tl.tensor:
    kind = tl.block_type(like.dtype, list(data.shape)) if data.ndim else like.dtype
    return tl.tensor(TensorHandle(np.array(data, ndmin=1), like.dtype), kind)


def _like(input: Any, blocks: Arrays) -> Any:
    results = tuple(_tensor(*pair) for pair in zip(blocks, _each(input), strict=True))
    return results[0] if isinstance(input, tl.tensor) else results
