"""How narrow the operands of a kernel's matrix products and convolutions may be."""

from enum import StrEnum

from judge.records.errors import BadInput


class Precision(StrEnum):
    """From the strictest down. Sums stay float32 at each."""

    FLOAT32 = "float32"
    TF32 = "tf32"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"

    @classmethod
    def named(cls, name: object) -> "Precision":
        """In any letter case. Raises BadInput."""
        try:
            return cls(str(name).strip().lower())
        except ValueError:
            raise BadInput(f"unknown precision {name!r}; choose from {', '.join(cls)}") from None
