"""The precision that a kernel's answers need, and what to tell its author."""

from collections.abc import Callable

from judge.records.precision import Precision

_NARROW = (
    "rounded to {}. Multiply in float32 instead, or split each operand into high and low parts"
)
_CAUSES = {
    Precision.TF32: (
        "rounded to TF32, or to half, which keeps as many bits. Multiply in float32 instead: "
        'input_precision="ieee" or "tf32x3" in Triton\'s tl.dot, allow_tf32 = False in torch, or '
        "on tensor cores three products of each operand's high and low parts (3×TF32)"
    ),
    Precision.FLOAT16: _NARROW.format("half"),
    Precision.BFLOAT16: _NARROW.format("bfloat16"),
}


def precision_needed(passes: Callable[[Precision], bool]) -> Precision | None:
    """The strictest precision at which the answers pass."""
    return next(filter(passes, Precision), None)


def precision_advice(needed: Precision, option: str) -> str:
    """For answers that failed at a stricter one. `option` is how the user would allow it."""
    return (
        f"The answers are right only at {needed} precision, as when the operands of matrix "
        f"products or convolutions are {_CAUSES[needed]}. Or allow it with {option}."
    )
