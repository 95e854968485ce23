import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reference import flash, masks


def picture(mask, rows=5):
    seen = mask(*masks.positions(rows, rows, torch.device("cpu"))).expand(rows, rows)
    return " ".join("".join("#" if x else "." for x in row) for row in seen)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (masks.causal, "#.... ##... ###.. ####. #####"),
        (masks.key_padding(3), "###.. ###.. ###.. ###.. ###.."),
        (masks.window(2), "#.... ##... .##.. ..##. ...##"),
        (masks.window(2, sinks=1), "#.... ##... ###.. #.##. #..##"),
        (masks.neighbours(1), "##... ###.. .###. ..### ...##"),
    ],
)
def test_masks_match_their_pictures(mask, expected):
    assert picture(mask) == expected


def test_biases_go_by_distance():
    i, j = torch.tensor(3), torch.arange(4)
    assert masks.linear_bias(0.5)(i, j).tolist() == [1.5, 1, 0.5, 0]
    assert masks.distance_bias(torch.tensor([7.0, 8.0]))(i, j).tolist() == [0, 0, 8, 7]


@given(st.integers(1, 12), st.integers(1, 14), st.integers(0, 5))
def test_pairs_are_counted_as_the_mask_shows_them(rows, size, sinks):
    assert masks.causal_pairs(rows, size + sinks) == picture(masks.window(size, sinks), rows).count(
        "#"
    )


@pytest.mark.parametrize(("kind", "extent"), [(0, 6), (1, 6), (2, 4), (3, 2)])
def test_flash_counts_the_pairs_that_it_leaves_visible(kind, extent):
    visible = flash.hide(torch.zeros(6, 6), kind, extent).isfinite().sum()
    assert flash.visible_pairs(6, 6, kind, extent) == visible
