"""The operations of Triton's interpreter, with checked addresses and a card's arithmetic.

Left alone, it multiplies in float32 where a card uses TF32, computes on the bits of bfloat16 and
fp8 as if they were integers, and has none of libdevice.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from judge.forms.python.blame import current_line
from judge.runner.cpu.python.child.libdevice import libdevice_function
from judge.runner.cpu.python.child.memory import Memory
from judge.runner.cpu.python.child.meter import Meter

HELD_AS_BITS = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}
_TF32_BITS = np.uint32(0xFFFF_E000)
"""Triton hands the tensor cores float32 words, and they ignore the last 13 bits."""
_PRODUCTS_AN_ELEMENT = 16
"""numpy does about so many multiplications of a product in the time of one other operation."""
_numpy_type_of = interpreter._get_np_dtype


@cache
def _numpy_type_named(name: str) -> np.dtype:
    return _numpy_type_of(tl.dtype(name))


def numpy_type(kind: Any) -> np.dtype:
    """The interpreter's own builds its whole table at each call."""
    kind = kind.scalar
    return np.dtype(np.uint64) if kind.is_ptr() else _numpy_type_named(kind.name)


def numbers(handle: TensorHandle) -> np.ndarray:
    if narrow := HELD_AS_BITS.get(handle.dtype.scalar.name):
        return torch.from_numpy(handle.data.copy()).view(narrow).float().numpy()
    return handle.data


def handle_of(values: np.ndarray, kind: Any) -> TensorHandle:
    """Rounds to nearest, and saturates where a card's conversion does."""
    kind, stored = kind.scalar, numpy_type(kind)
    if narrow := HELD_AS_BITS.get(kind.name):
        wide = torch.from_numpy(np.array(values, np.float32))
        if narrow.itemsize == 1:
            wide = wide.clamp(torch.finfo(narrow).min, torch.finfo(narrow).max)
        return TensorHandle(wide.to(narrow).view(getattr(torch, stored.name)).numpy(), kind)
    if stored.kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(stored)
        whole = np.nan_to_num(values.astype(np.longdouble)).clip(limits.min, limits.max)
        return TensorHandle(whole.astype(stored), kind)
    return TensorHandle(values.astype(stored, copy=False), kind)


class Builder(InterpreterBuilder):
    def __init__(self, meter: Meter, memory: Memory) -> None:
        super().__init__()
        self._meter, self._memory = meter, memory
        precisions = (*self.options.allowed_dot_input_precisions, "bf16x3", "bf16x6")
        # As on a card, where integers wrap and device_assert does nothing unless asked.
        self.options: Any = dataclasses.replace(
            self.options, sanitize_overflow=False, allowed_dot_input_precisions=precisions
        )
        self.has_tf32 = True
        self.tf32_lines: set[int] = set()
        self._undone: list[tuple[np.ndarray, ...]] | None = None
        interpreter._get_np_dtype = numpy_type

    def constant(self, value: object, kind: Any) -> tl.tensor:
        return tl.tensor(handle_of(np.array([value]), kind), kind)

    def get_bf16(self, value: float) -> TensorHandle:
        return handle_of(np.array([value]), tl.bfloat16)

    # Memory

    def _checked(self, pointers: TensorHandle, mask: Any, verb: str, plain: bool = True) -> Any:
        width = numpy_type(pointers.dtype.scalar.element_ty).itemsize
        addresses = self._memory.access(pointers.data, mask, width, verb, plain)
        return TensorHandle(addresses, pointers.dtype)

    def create_masked_load(self, ptrs: Any, mask: Any, *args: Any, **options: Any) -> Any:
        mask = mask if isinstance(mask, TensorHandle) else TensorHandle(mask, tl.int1)
        pointers = self._checked(ptrs, mask.data, "read")
        return super().create_masked_load(pointers, mask, *args, **options)

    def create_masked_store(self, ptrs: Any, value: Any, mask: Any, *args: Any) -> None:
        mask = mask if isinstance(mask, TensorHandle) else TensorHandle(mask, tl.int1)
        pointers = self._checked(ptrs, mask.data, "wrote")
        if self._undone is not None:
            old = interpreter._interpreter.load(
                pointers.data, mask.data, value.data, value.data.dtype
            )
            self._undone.append((pointers.data, old, value.data, mask.data))
        super().create_masked_store(pointers, value, mask, *args)

    def create_atomic_cas(self, ptr: Any, *args: Any) -> Any:
        everywhere = np.ones(ptr.data.shape, bool)
        return super().create_atomic_cas(self._checked(ptr, everywhere, "updated", False), *args)

    def create_atomic_rmw(self, operation: Any, ptr: Any, value: Any, mask: Any, *args: Any) -> Any:
        if value.dtype.scalar.name in HELD_AS_BITS:
            raise NotImplementedError(f"it has no atomics on {value.dtype.scalar}")
        pointers = self._checked(ptr, mask.data, "updated", plain=False)
        return super().create_atomic_rmw(operation, pointers, value, mask, *args)

    @contextmanager
    def isolating(self, isolate: bool) -> Iterator[Callable[[], None]]:
        """Yields what to call at each program's end. Its stores are taken back then, and made
        again when all have ended, as if the programs had run side by side."""
        store, postponed = interpreter._interpreter.store, []

        def end_program() -> None:
            if self._undone:
                for addresses, old, _, mask in reversed(self._undone):
                    store(addresses, old, mask)
                postponed.extend(self._undone)
                self._undone.clear()

        self._undone = [] if isolate else None
        yield end_program
        for addresses, _, new, mask in postponed:
            store(addresses, new, mask)

    # Arithmetic

    def cast_impl(self, source: TensorHandle, kind: Any) -> TensorHandle:
        self._meter.operation(source.data.size)
        return handle_of(numbers(source), kind)

    def create_fp_to_fp(self, source: TensorHandle, kind: Any, rounding: Any) -> TensorHandle:
        if rounding is not None and rounding.name == "RTZ":
            return super().create_fp_to_fp(source, kind, rounding)
        return self.cast_impl(source, kind)

    def binary_op(self, left: TensorHandle, right: TensorHandle, operation: Any) -> TensorHandle:
        result = operation(numbers(left), numbers(right))
        self._meter.operation(result.size)
        return handle_of(result, tl.int1 if result.dtype == bool else left.dtype)

    def unary_op(self, operand: TensorHandle, operation: Any) -> TensorHandle:
        self._meter.operation(operand.data.size)
        return handle_of(operation(numbers(operand)), operand.dtype)

    def create_maxnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmax)

    def create_minnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmin)

    def create_clampf(self, operand: Any, low: Any, high: Any, nan: Any) -> TensorHandle:
        above, below = (np.maximum, np.minimum) if nan.name == "ALL" else (np.fmax, np.fmin)
        return self.binary_op(self.binary_op(operand, low, above), high, below)

    def create_fma(self, x: TensorHandle, y: TensorHandle, z: TensorHandle) -> TensorHandle:
        return handle_of(numbers(x).astype(np.float64) * numbers(y) + numbers(z), z.dtype)

    def create_dot(self, a: Any, b: Any, sums: Any, precision: Any, *_: Any) -> TensorHandle:
        left, right = numbers(a), numbers(b)
        if a.dtype.scalar.is_fp32() and precision.name == "TF32" and self.has_tf32:
            left, right = ((x.view(np.uint32) & _TF32_BITS).view(np.float32) for x in (left, right))
            self.tf32_lines.add(current_line(sys._getframe()))
        self._meter.operation(sums.data.size * left.shape[-1] // _PRODUCTS_AN_ELEMENT)
        wide = np.promote_types(sums.data.dtype, np.float32)
        products = np.matmul(left.astype(wide), right.astype(wide))
        return handle_of(products + sums.data, sums.dtype)

    def create_histogram(self, values: Any, bins: int, mask: Any) -> TensorHandle:
        counted = (values.data >= 0) & (values.data < bins) & (True if mask is None else mask.data)
        return handle_of(np.bincount(values.data[counted], minlength=bins), tl.int32)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: Any, kind: Any, pure: bool
    ) -> TensorHandle:
        wide = [torch.from_numpy(np.array(numbers(operand), np.float64)) for operand in operands]
        self._meter.operation(wide[0].numel())
        return handle_of(libdevice_function(symbol)(*wide).numpy(), kind)
