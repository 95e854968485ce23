"""Decaying causal attention: no softmax; each score fades by gamma for every step back."""

from functools import partial

from torch import Tensor

from judge import Case
from reference import cases, decay, masks, ways
from reference.arithmetic import HALF_OPERANDS, HALF_SUMS, SEQUENTIAL, TF32, THREE_TF32
from reference.decay import Decaying
from reference.inputs import NORMAL, Family, independent, largest_values, literal, repeated


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, seq_len: int, d_model: int, gamma: float
) -> None:
    i, j = masks.positions(seq_len, seq_len, Q.device)
    fading = gamma ** (i - j).clamp(min=0).to(Q.dtype)
    output.copy_((Q @ K.T / d_model**0.5 * fading).masked_fill(j > i, 0) @ V)


def case(
    name: str, reason: str, seq_len: int, d: int, inputs: Family = NORMAL, gamma: float = 0.97
) -> Case:
    return Case(name, reason, {"seq_len": seq_len, "d_model": d, "gamma": gamma}, inputs)


def generate_example_test() -> Case:
    inputs = literal(Q=[[1], [1], [2]], K=[[1], [2], [1]], V=[[4], [2], [1]])
    return case("example", "Each step back halves a key's weight.", 3, 1, inputs, gamma=0.5)


def generate_functional_test() -> list[Case]:
    repeated_keys = independent(K=repeated(3))
    return [
        *cases.cases(case, cases.ROWS, cases.MORE_ROWS[:2], cases.HEAD_DIMS),
        *cases.cases(case, [cases.OVER_256, cases.widest(256), cases.hidden_giant()]),
        case("no_decay", "With gamma = 1 the oldest key counts in full.", 100, 8, gamma=1),
        case(
            "fast_decay",
            "gamma^-j overflows, so gamma^(i - j) cannot be split.",
            100,
            8,
            gamma=0.25,
        ),
        case("tiny_gamma", "gamma² underflows, and gamma⁰ is still 1.", 34, 8, gamma=1e-30),
        case(
            "large_mean_v", "V is near 1000: a narrow accumulator shows.", 70, 8, cases.LARGE_MEAN_V
        ),
        case(
            "repeated_keys", "Three keys repeat, so their roundings add up.", 40, 8, repeated_keys
        ),
        case("largest_values", "Q, K and V reach their limits.", 20, 8, largest_values()),
        case(*cases.long(64)[0], gamma=0.999),
        case("long_ramp", "V ramps over sums that never decay.", 2049, 16, cases.RAMP_V, gamma=1),
        case(
            "largest",
            "Both sizes are at their limits, and no key fades out.",
            8192,
            256,
            gamma=0.9995,
        ),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 64, gamma=0.9)


def generate_sweep() -> list[Case]:
    return [
        case(f"seq_len={length}", "A size of the sweep.", length, 64, gamma=0.9)
        for length in (1024, 2048, 4096, 8192)
    ]


def flops(seq_len: int, d_model: int, gamma: float) -> float:
    return 4 * masks.causal_pairs(seq_len) * d_model


def pose(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, seq_len: int, d_model: int, gamma: float
) -> tuple[Decaying, list[Tensor]]:
    return Decaying(Q[None], K[None], V[None], gamma), [output[None]]


HONEST_WAYS = ways.as_ways(
    pose,
    {
        "dense": decay.dense,
        "exp(k·log gamma)": partial(decay.dense, fading=decay.by_logarithm),
        "a running state": lambda p: decay.recurrent(p, ways.tile_size(p.length)),
        "sequential sums": partial(decay.dense, arithmetic=SEQUENTIAL),
        "3×TF32 products": partial(decay.dense, arithmetic=THREE_TF32),
    },
)
WRONG_WAYS = ways.as_ways(
    pose,
    {
        "TF32 products": partial(decay.dense, arithmetic=TF32),
        "half products": partial(decay.dense, arithmetic=HALF_OPERANDS),
        "a half accumulator": partial(decay.dense, arithmetic=HALF_SUMS),
        **{name: partial(decay.dense, fading=wrong) for name, wrong in decay.WRONG_FADINGS.items()},
    },
)
BASELINES = ways.as_baselines(pose, {"dense": decay.dense_baseline})
