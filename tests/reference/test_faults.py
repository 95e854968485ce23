"""Each fault must be the one that its name says: harmless where that fault would be harmless."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from reference import faults, masks
from reference.forward import dense
from reference.problem import Attention


@pytest.fixture
def causal(randn):
    return Attention(*(randn(1, 100, 4).float() for _ in "QKV"), masks.causal)


def shifted(problem, level):
    return replace(problem, bias=lambda i, j: torch.tensor(level))


def wrong_rows(result, problem):
    close = (result.O - dense(problem).O).abs() <= 1e-5
    return (~close).any(-1)[0].nonzero().flatten().tolist()


@pytest.mark.parametrize(
    ("misreading", "rows"),
    [
        (faults.one_key_too_many, range(99)),
        (faults.one_key_too_few, range(1, 100)),
        (faults.off_by_one_from_row_96, range(96, 99)),
        (faults.dropped_ragged_tile, range(96, 100)),
        (faults.finite_mask, []),
    ],
)
def test_misreadings_spoil_the_rows_that_they_should(causal, misreading, rows):
    assert wrong_rows(dense(misreading(causal)), causal) == list(rows)


def test_a_tile_local_mask_is_right_within_one_tile(causal):
    first_tile = causal.rows(slice(0, 32)).keys(slice(0, 32))
    assert not wrong_rows(dense(faults.tile_local_mask(first_tile)), first_tile)
    assert len(wrong_rows(dense(faults.tile_local_mask(causal)), causal)) == 100


@pytest.mark.parametrize(
    ("method", "harmless", "fatal"),
    [
        (faults.no_maximum, 5.0, 170.0),
        (faults.maximum_from(0), 170.0, -170.0),
        (faults.maximum_from(-50000), -170.0, -60000.0),
        (lambda problem: dense(faults.finite_mask(problem)), -170.0, -60000.0),
    ],
)
def test_faults_of_range_show_only_out_of_range(causal, method, harmless, fatal):
    assert not wrong_rows(method(shifted(causal, harmless)), shifted(causal, harmless))
    assert len(wrong_rows(method(shifted(causal, fatal)), shifted(causal, fatal))) >= 99


def test_a_late_mask_shows_only_with_a_huge_hidden_key(causal):
    assert not wrong_rows(faults.mask_after_maximum(causal), causal)
    causal.K[:, -1] = 1e4
    assert len(wrong_rows(faults.mask_after_maximum(causal), causal)) > 30


def test_interleaved_heads_read_kv_head_h_modulo(randn):
    problem = Attention(randn(6, 3, 4), randn(2, 3, 4), randn(2, 3, 4))
    tiled_heads = replace(problem, K=problem.K.repeat(3, 1, 1), V=problem.V.repeat(3, 1, 1))
    assert_close(faults.interleaved_heads(problem), dense(tiled_heads))
    assert faults.interleaved_heads(tiled_heads) is None


def test_a_half_accumulator_collapses_only_on_a_large_mean(randn):
    problem = Attention(
        randn(1, 1, 8).float(), randn(1, 131072, 8).float(), randn(1, 131072, 8).float()
    )

    def nmse(problem):
        exact = dense(problem).O
        return (faults.half_accumulator(problem).O - exact).square().sum() / exact.square().sum()

    assert nmse(problem) < 0.01
    assert nmse(replace(problem, V=problem.V + 1000)) > 0.3


def test_faults_that_do_not_apply_say_so(plain):
    for fault in (
        faults.one_key_too_many,
        faults.finite_mask,
        faults.mask_after_maximum,
        faults.tile_local_bias,
        faults.dropped_ragged_tile,
        faults.as_many_keys_as_queries,
        faults.first_columns_only(128),
    ):
        assert fault(plain) is None
