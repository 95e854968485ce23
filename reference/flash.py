"""What the forward and backward FlashAttention challenges share: their masks and their cases."""

from enum import IntEnum
from functools import partial

from torch import Tensor

from judge import Case, normal
from reference import cases, masks
from reference.inputs import NORMAL, Family, huge_last_keys, independent
from reference.problem import Attention


class Kind(IntEnum):
    """The values of the argument `mask`."""

    NONE = 0
    CAUSAL = 1
    KEY_PADDING = 2
    WINDOW = 3


def mask_of(kind: int, extent: int) -> masks.Mask | None:
    return (None, masks.causal, masks.key_padding(extent), masks.window(extent))[kind]


def hide(scores: Tensor, kind: int, extent: int) -> Tensor:
    """Puts −∞ in place of the scores that the mask hides."""
    if (sees := mask_of(kind, extent)) is None:
        return scores
    i, j = masks.positions(scores.shape[-2], scores.shape[-1], scores.device)
    return scores.masked_fill(~sees(i, j), -float("inf"))


def problem(Q: Tensor, K: Tensor, V: Tensor, scale: float, kind: int, extent: int) -> Attention:
    return Attention(Q, K, V, mask_of(kind, extent), stated_scale=scale)


def visible_pairs(M: int, N: int, kind: int, extent: int) -> int:
    return masks.causal_pairs(M, extent) if kind in (Kind.CAUSAL, Kind.WINDOW) else M * extent


def case(
    name: str,
    reason: str,
    N: int,
    d: int,
    inputs: Family = NORMAL,
    mask: Kind = Kind.CAUSAL,
    extent: int | None = None,
    M: int | None = None,
    H: int | None = None,
    scale: float | None = None,
) -> Case:
    partial_view = mask in (Kind.KEY_PADDING, Kind.WINDOW)
    scalars = {
        "H": H or (2 if 1 < N < 35 or N > 1000 else 1),
        "M": M or N,
        "N": N,
        "d": d,
        "scale": scale or d**-0.5,
        "mask": int(mask),
        "extent": extent or (N * 2 // 3 + 1 if partial_view else N),
    }
    return Case(name, reason, scalars, inputs)


def functional_cases() -> list[Case]:
    padded, windowed = partial(case, mask=Kind.KEY_PADDING), partial(case, mask=Kind.WINDOW)
    unmasked = partial(case, mask=Kind.NONE)
    return [
        *cases.cases(case, cases.ROWS, [cases.OVER_256]),
        *cases.cases(windowed, cases.HEAD_DIMS),
        *cases.cases(unmasked, [cases.widest(128)]),
        padded(
            "garbage_in_padding",
            "The padded keys, from mid-tile on, hold the largest values.",
            70,
            8,
            huge_last_keys(33, seen_by=0),
            extent=37,
            M=21,
        ),
        windowed(
            "narrow_window",
            "Whole tiles lie before a window of 5, and the scale is at its upper limit.",
            100,
            4,
            extent=5,
            scale=2,
        ),
        unmasked(
            "many_heads",
            "64 heads with more queries than keys, and the scale at its lower limit.",
            3,
            4,
            independent(Q=normal(std=32)),
            M=5,
            H=64,
            scale=1 / 64,
        ),
        *cases.cases(case, cases.VALUES, cases.EXTREMES, cases.long(64)),
        padded(
            "most_keys",
            "8192 keys, of which the last few are padding.",
            8192,
            128,
            extent=8100,
            M=70,
        ),
        unmasked(
            "most_queries", "Over 65,535 rows in all: too many for grid.y.", 40, 16, M=8192, H=9
        ),
    ]
