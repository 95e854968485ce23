"""PyTorch is timed at the grading's precision. The clock is a stand-in; the settings are real."""

from types import SimpleNamespace

import pytest
import torch

from judge.challenge.catalogue import load_manifest
from judge.grading.baselines import time_baseline
from judge.records.errors import Skip
from judge.records.precision import Precision

CLOCK = SimpleNamespace(time_torch=lambda function: function() or 50.0)


def settings():
    return torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32


@pytest.fixture
def seen_at(session, challenge):
    """The type of a product and the TF32 settings, in each call of a baseline that ends."""

    def seen_at(precision, finish=lambda y, product: None):
        bank, seen = session.bank(load_manifest(challenge), 1, Precision(precision)), set()

        def call(x, y):
            product = x[:, None] @ x[None]
            finish(y, product[0])
            seen.add((product.dtype, *settings()))

        before, arguments = settings(), bank.call(bank.suite.example)
        time_baseline(bank, lambda x, y, N: lambda: call(x, y), arguments, CLOCK)
        assert settings() == before
        return seen

    return seen_at


@pytest.mark.parametrize(
    ("precision", "dtype", "tf32"),
    [
        ("float32", torch.float32, False),
        ("tf32", torch.float32, True),
        ("float16", torch.float16, True),
        ("bfloat16", torch.bfloat16, True),
    ],
)
def test_a_baseline_runs_at_the_precision(seen_at, precision, dtype, tf32):
    assert seen_at(precision) == {(dtype, tf32, tf32)}


def test_one_that_autocast_breaks_runs_at_tf32(seen_at):
    def needs_equal_types(y, product):
        y.index_copy_(0, torch.arange(len(y), device=y.device), product)

    assert seen_at("bfloat16", needs_equal_types) == {(torch.float32, True, True)}


def test_one_that_does_not_apply_is_skipped(session, challenge):
    bank = session.bank(load_manifest(challenge), 1, Precision.FLOAT32)
    with pytest.raises(Skip, match="does not apply"):
        time_baseline(bank, lambda x, y, N: NotImplemented, bank.call(bank.suite.example), CLOCK)
