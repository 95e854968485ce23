import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.records.text import budget_share, byte_size, duration, figure, one_line, visible


@given(st.text(st.characters(categories=["Cc", "Cf", "Cs", "Zl", "Zp", "Ll"])))
def test_no_control_survives(text):
    for shown, kept in ((one_line(text), "\u200c\u200d"), (visible(text), "\u200c\u200d\n")):
        categories = {unicodedata.category(c) for c in shown if c not in kept}
        assert not categories & {"Cc", "Cf", "Cs", "Zl", "Zp"}
        shown.encode()


def test_other_scripts_and_layout_are_kept():
    assert one_line("核 می\u200cخواهم é\u00a0") == "核 می\u200cخواهم é\u00a0"
    assert visible("a\tb\r\nc\rd\x1b[2J\u202e") == "a   b\nc\\rd\\x1b[2J\\u202e"


@given(st.floats(min_value=0, allow_infinity=False))
def test_a_share_reads_as_a_percentage_exactly_when_it_passes(used):
    assert budget_share(used).endswith("%") == (used <= 1)
    assert budget_share(used) != "1×"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (figure(1.2345e-6), "1.23e-6"),
        (figure(1e10), "1e10"),
        (figure(None), "not finite"),
        (budget_share(0), "0%"),
        (budget_share(0.001), "<1%"),
        (budget_share(999.9), "1000×"),
        (budget_share(5.3e5), "530,000×"),
        (budget_share(1.27e30), ">1e9×"),
        (duration(0.0123), "12.3 µs"),
        (duration(1500), "1.500 s"),
        (byte_size(1023), "1023 B"),
        (byte_size(2**29), "512 MiB"),
    ],
)
def test_figures(shown, expected):
    assert shown == expected
