from itertools import chain, cycle, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.runner.gpu.overhead import ROUND, WARM_UPS, measure_overhead


def test_a_quiet_host_takes_one_round_and_gets_the_least_slack():
    samples = iter([9.0] * WARM_UPS + [0.40] + [0.41] * (ROUND - 1))
    overhead = measure_overhead(samples.__next__)
    assert (overhead.milliseconds, overhead.slack(5.0)) == pytest.approx((0.41, 0.10))


def test_a_disturbed_round_is_repeated():
    samples = chain((3.0 + n for n in range(WARM_UPS + ROUND)), repeat(0.4))
    assert measure_overhead(samples.__next__).milliseconds == 0.4


@given(st.lists(st.floats(0, 20), max_size=ROUND - 1))
def test_no_delays_hide_more_than_the_stated_most(delays):
    overhead = measure_overhead(cycle(0.4 + delay for delay in [0, *delays]).__next__)
    assert 0.05 <= overhead.milliseconds - 0.4 + overhead.slack(0) <= 0.15 + 1e-9
