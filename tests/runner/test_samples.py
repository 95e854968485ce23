import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.runner.samples import Median, lower_quartile


def test_the_interval_is_that_of_the_binomial_tables():
    assert Median.of(range(1, 17)) == Median(8.5, 4, 13, 16)
    assert Median.of(range(100, 0, -1)) == Median(50.5, 40, 61, 100)


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=96))
def test_it_lies_in_its_interval_and_not_under_the_call_that_is_always_checked(times):
    median = Median.of(times)
    assert median.low <= median.value <= median.high
    assert median.value >= lower_quartile(sorted(times)) * (1 - 1e-12)


@pytest.mark.parametrize("disturbed", [0.0, 6.0, 1e6])
@pytest.mark.parametrize("count", [5, 7, 16, 96])
def test_nearly_half_of_the_calls_can_be_disturbed(count, disturbed):
    few = (count - 1) // 2
    assert Median.of([5.0] * (count - few) + [disturbed] * few).value == 5.0


def test_it_does_not_leap_where_a_kernel_takes_one_of_two_times():
    rng = random.Random(0)
    gradings = [[rng.gauss(rng.choice([53.5, 55.4]), 0.3) for _ in range(96)] for _ in range(200)]
    plain = statistics.stdev(map(statistics.median, gradings))
    assert statistics.stdev(Median.of(times).value for times in gradings) < 0.6 * plain
