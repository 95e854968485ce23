"""A challenge's arguments: their order, types, roles and shapes."""

import re
from dataclasses import dataclass
from enum import StrEnum

from judge.challenge.expressions import Expression, Scalars

Shape = tuple[int, ...]

POISON = 0xFF
"""Fills every byte of outputs, scratch and shared memory. As a float of any width it is a NaN, and
not the one that arithmetic yields, so 'never written' can be told from 'computed NaN'. As a bool it
is neither true nor false."""


class ElementType(StrEnum):
    """Each value is also the name of the torch dtype."""

    BOOL = "bool"
    FLOAT8_E4M3FN = "float8_e4m3fn"
    FLOAT8_E5M2 = "float8_e5m2"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"

    @property
    def floating(self) -> bool:
        return "float" in self

    @property
    def size(self) -> int:
        """In bytes."""
        bits = re.search(r"\d+", self)
        return int(bits[0]) // 8 if bits else 1

    @property
    def narrow(self) -> bool:
        """A float with fewer bits than float32."""
        return self.floating and self.size < 4

    @property
    def c_name(self) -> str:
        return _IN_C[self][0] if self in _IN_C else f"{self}_t"

    @property
    def c_header(self) -> str:
        """The header that defines `c_name`; empty where the language does."""
        return _IN_C[self][1] if self in _IN_C else "cstdint"


_IN_C = {
    ElementType.BOOL: ("bool", ""),
    ElementType.FLOAT8_E4M3FN: ("__nv_fp8_e4m3", "cuda_fp8.h"),
    ElementType.FLOAT8_E5M2: ("__nv_fp8_e5m2", "cuda_fp8.h"),
    ElementType.BFLOAT16: ("__nv_bfloat16", "cuda_bf16.h"),
    ElementType.FLOAT16: ("half", "cuda_fp16.h"),
    ElementType.FLOAT32: ("float", ""),
    ElementType.FLOAT64: ("double", ""),
    ElementType.INT32: ("int", ""),
}


class Role(StrEnum):
    IN = "in"
    OUT = "out"
    INOUT = "inout"


@dataclass(frozen=True)
class ScalarParameter:
    name: str
    type: ElementType

    @property
    def declaration(self) -> str:
        return f"{self.type.c_name} {self.name}"


@dataclass(frozen=True)
class TensorParameter:
    name: str
    type: ElementType
    role: Role
    dimensions: tuple[Expression, ...] | None
    """None where only the cases know the shape, as in LeetGPU's format."""

    @property
    def declaration(self) -> str:
        return f"{'const ' if self.role is Role.IN else ''}{self.type.c_name}* {self.name}"

    def shape(self, scalars: Scalars) -> Shape:
        assert self.dimensions is not None
        return tuple(dimension.integer(scalars) for dimension in self.dimensions)


Parameter = ScalarParameter | TensorParameter


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]

    @property
    def scalars(self) -> tuple[ScalarParameter, ...]:
        return tuple(p for p in self.parameters if isinstance(p, ScalarParameter))

    @property
    def tensors(self) -> tuple[TensorParameter, ...]:
        return tuple(p for p in self.parameters if isinstance(p, TensorParameter))

    @property
    def inputs(self) -> tuple[TensorParameter, ...]:
        return tuple(p for p in self.tensors if p.role is not Role.OUT)

    @property
    def outputs(self) -> tuple[TensorParameter, ...]:
        return tuple(p for p in self.tensors if p.role is not Role.IN)

    @property
    def declaration(self) -> str:
        return f'extern "C" void solve({", ".join(p.declaration for p in self.parameters)})'
