"""The cases that every attention challenge needs, apart from its own sizes and signature.

A probe suggests a sequence length and a head dimension; each challenge's `case` function turns
those into its scalars. All but `long` are small enough to run without a GPU.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from judge import Case, constant, normal
from reference.inputs import (
    LARGE_MEAN,
    NORMAL,
    Family,
    adding,
    dominant_key,
    either_sign,
    faint_followers,
    huge_last_keys,
    independent,
    largest_values,
    ramp,
    repeated,
    scores_near,
)


class Probe(NamedTuple):
    name: str
    reason: str
    rows: int
    d: int
    inputs: Family = NORMAL


def cases(
    case: Callable[[str, str, int, int, Family], Case], *lists: Iterable[Probe]
) -> list[Case]:
    return [case(*probe) for probes in lists for probe in probes]


CONSTANT_V = independent(V=constant(0.7))
LARGE_MEAN_V = independent(V=LARGE_MEAN)
RAMP_V = independent(V=ramp)

ROWS = (
    Probe("smallest", "Every size is at its lower limit.", 1, 1),
    Probe("over_32", "The sequence runs one past a tile of 32.", 33, 32),
    Probe("under_64", "The sequence stops one short of a tile of 64.", 63, 16),
    Probe(
        "over_128", "Faults that begin only after the first tiles, with one row past 128.", 129, 8
    ),
)
OVER_256 = Probe("over_256", "More keys than a block of 256 threads covers in one pass.", 257, 4)
MORE_ROWS = (
    Probe("two_rows", "The shortest sequence with more than one key to weigh.", 2, 3),
    Probe("three_rows", "Fewer rows than any tile, warp or vector load.", 3, 2),
    Probe("under_32", "The sequence stops one short of a tile of 32.", 31, 31),
    Probe("over_64", "The sequence runs one past a tile of 64.", 65, 63),
    Probe("under_128", "The sequence stops one short of a tile of 128.", 127, 5),
    OVER_256._replace(d=8),
)
HEAD_DIMS = (
    Probe("one_column", "A head dimension of 1 finds a grid sized by the wrong dimension.", 17, 1),
    Probe("ragged_head_dim", "The head dimension is no multiple of 4, 8 or 32.", 35, 50),
)
MORE_HEAD_DIMS = (
    Probe("one_wide_row", "One row, with one column more than a warp has lanes.", 1, 33),
    Probe("head_dim_65", "One column more than two warps have lanes.", 9, 65),
    Probe("head_dim_127", "One column short of the widest head.", 7, 127),
)


def widest(d: int, rows: int = 18) -> Probe:
    reason = "The largest head dimension: tiles may need over 48 KB of shared memory."
    return Probe("widest_head", reason, rows, d)


def hidden_giant(seen_by: int = 1, operand: float = 10000) -> Probe:
    reason = "The last key holds the largest values; rows that cannot see it must not feel it."
    return Probe("huge_hidden_key", reason, 34, 8, huge_last_keys(1, seen_by, operand))


def long_large_mean(rows: int) -> Probe:
    reason = "Nearly equal weights on V near 1000: each step of a half sum rounds the same way."
    faint = normal(std=0.05)
    inputs = adding(independent(Q=faint, V=LARGE_MEAN), bias=faint)
    return Probe("long_large_mean_v", reason, rows, 8, inputs)


def extremes(operand: float, score: float) -> tuple[Probe, ...]:
    """Reach the limits on values. The scores stop short of theirs by the room that noise needs."""
    return (
        Probe(
            "largest_values",
            "Q, K and V reach their limits, while the scores stay of order 1.",
            20,
            8,
            largest_values(operand),
        ),
        Probe(
            "largest_scores",
            "Each row's scores are at the upper or the lower limit; a finite sentinel may show.",
            20,
            8,
            scores_near(score - 20, both_signs=True),
        ),
    )


EXTREMES = extremes(10000, 65000)
LARGEST_GRADIENT = Probe(
    "largest_gradient", "dO reaches its limits.", 20, 8, adding(NORMAL, dO=either_sign(10000))
)
LARGEST_BIAS = Probe(
    "largest_bias",
    "Biases of ±100 overflow exp if they are added after the maximum is taken.",
    40,
    8,
    adding(NORMAL, bias=either_sign(100)),
)
VALUES = (
    Probe(
        "low_scores",
        "Every score is near -170: exp underflows if the running maximum starts at 0.",
        34,
        8,
        scores_near(-170),
    ),
    Probe(
        "high_scores",
        "Every score is near +170: exp overflows unless the maximum is subtracted.",
        34,
        8,
        scores_near(170),
    ),
    Probe(
        "large_mean_v",
        "V is near 1000, which a narrow accumulator cannot sum.",
        70,
        8,
        LARGE_MEAN_V,
    ),
    Probe(
        "identical_keys",
        "All keys are the same, so they all score the same.",
        34,
        8,
        independent(K=repeated(1)),
    ),
    Probe(
        "dominant_key",
        "One key outscores the others by 40, so the maximum jumps in mid-sequence.",
        40,
        8,
        dominant_key(at=0.85),
    ),
    Probe(
        "repeated_keys",
        "Three keys repeat, with large scores: their roundings add up instead of averaging out.",
        40,
        8,
        independent(Q=normal(std=8), K=repeated(3)),
    ),
)
MORE_VALUES = (
    Probe(
        "very_low_scores",
        "Every score is near -60,000: below a mask of -10000 and a first maximum of -50,000.",
        34,
        8,
        scores_near(-60000),
    ),
    Probe("constant_v", "V is constant, so the weights must sum to 1.", 34, 8, CONSTANT_V),
    Probe("ramp_v", "V rises from -1 to 1, so partial sums dwarf the total.", 34, 8, RAMP_V),
    Probe(
        "faint_followers",
        "Each key after the first adds too little for a half sum to notice; together they matter.",
        300,
        1,
        faint_followers,
    ),
)


def long(timed_d: int) -> tuple[Probe, ...]:
    """`timed_d` is the performance test's head dimension, for which kernels have a fast path."""
    return (
        Probe(
            "many_blocks",
            "Enough rows for many blocks to run at once, which exposes races.",
            2047,
            64,
        ),
        Probe(
            "long_equal_sums",
            "Repeated keys and V near 1000 make long sums whose roundings all lean one way.",
            2001,
            16,
            independent(K=repeated(3), V=LARGE_MEAN),
        ),
        Probe(
            "whole_tiles",
            "Scores near ±170 at the timed head dimension: a fast path needs the maximum too.",
            1024,
            timed_d,
            scores_near(170, both_signs=True),
        ),
    )


def essential(widest_d: int, timed_d: int) -> tuple[Probe, ...]:
    """The short list, for float32 challenges that take any head dimension."""
    return (*ROWS, OVER_256, *HEAD_DIMS, widest(widest_d), *VALUES, *EXTREMES, *long(timed_d))


def essential_in_half(timed_d: int) -> tuple[Probe, ...]:
    return (
        *ROWS,
        OVER_256,
        Probe("ragged_head_dim", "The head dimension is no multiple of 16.", 35, 40),
        widest(128),
        hidden_giant(operand=100),
        *VALUES,
        *extremes(100, 200),
        *long(timed_d),
    )


def other_length(keys: int) -> int:
    """The queries to go with that many keys: fewer in small cases, about as many in long ones."""
    return keys * 2 // 3 + 1 if keys < 1000 else keys + keys % 2


def multiple_of_8(d: int) -> int:
    return -(-d // 8) * 8
