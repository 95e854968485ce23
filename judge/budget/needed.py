"""The precision that a kernel's answers need, and what to tell its author."""

from collections.abc import Callable
from dataclasses import replace

from judge.budget.symptoms import EVERY
from judge.records.precision import Precision
from judge.records.report import Mismatch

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


def like_rounded_operands(mismatch: Mismatch) -> bool:
    """A looser precision may also allow a wrong factor, or a narrow result."""
    return not mismatch.suggests.startswith(EVERY)


def with_cause(mismatch: Mismatch, needed: Precision) -> Mismatch:
    cause = (
        f"precision: it needs {needed}. If it rounds no operand, look for a sum in a narrow type, "
        "a lost term, or a constant that is slightly off"
    )
    return replace(mismatch, suggests=cause)
