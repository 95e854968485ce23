"""A challenge's arguments: their order, types, roles and shapes."""

from dataclasses import dataclass
from enum import StrEnum

from judge.challenge.expressions import Expression, Scalars

Shape = tuple[int, ...]


class ElementType(StrEnum):
    """Each value is also the name of the numpy and the torch dtype."""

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
        return self.startswith("float")

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.lstrip("floatuin")) // 8

    @property
    def c_name(self) -> str:
        familiar = {"float16": "half", "float32": "float", "float64": "double", "int32": "int"}
        return familiar.get(self, f"{self}_t")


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
