"""How narrow the operands of a kernel's matrix products and convolutions may be."""

from enum import StrEnum


class Precision(StrEnum):
    """From the strictest down. Sums stay float32 at each."""

    FLOAT32 = "float32"
    TF32 = "tf32"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
