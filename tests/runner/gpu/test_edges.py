"""Probes at the edge of unmapped pages. The card is played here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.records.errors import Skip, Stop
from judge.records.verdict import Verdict
from judge.runner.gpu.buffers import ALIGNMENT, GUARD
from judge.runner.gpu.edges import START_PROBES, TIGHT_ALIGNMENT, Edges, Placement

ROOM = 16 * 2**20
SIZES = {"x": 400, "y": 1024, "partial": 36}


class Card:
    """Its kernel reads one byte of one buffer, and needs its pointers aligned."""

    def __init__(self, name="x", byte=0, alignment=4, misaligned=Verdict.MEMORY_ERROR):
        self.name, self.byte, self.alignment, self.misaligned = name, byte, alignment, misaligned
        self.calls = self.faults = 0

    def __call__(self, placement):
        self.calls += 1
        starts = {name: placement.offset(name, size, ROOM) for name, size in SIZES.items()}
        if any(start % self.alignment for start in starts.values()):
            fault = Stop(self.misaligned, "misaligned")
        elif not 0 <= starts[self.name] + self.byte < ROOM:
            fault = Stop(Verdict.MEMORY_ERROR, "illegal address")
        else:
            return None
        self.faults += 1
        return fault


@given(st.integers(0, 2**24), st.sampled_from([TIGHT_ALIGNMENT, ALIGNMENT]))
def test_the_slack_is_less_than_the_alignment(size, alignment):
    room = -(-Placement.room(size) // 2**21) * 2**21
    at_edge, away = (Placement(t, alignment, True).offset("x", size, room) for t in ("x", ""))
    assert at_edge % alignment == 0 and 0 <= room - at_edge - size < alignment
    assert at_edge - away == GUARD and away >= GUARD


@pytest.mark.parametrize(
    ("name", "byte", "words"),
    [
        ("x", 400, "read past the end of 'x', which has 400 bytes"),
        ("partial", 48, "read past the end of 'partial'"),
        ("y", -1, "read before the start of 'y'"),
        ("y", 2**30, "between unmapped pages, illegal address"),
    ],
)
def test_a_stray_read_is_named(name, byte, words):
    with pytest.raises(Stop, match=words) as stop:
        Edges().probe(Card(name, byte), SIZES)
    assert stop.value.verdict is Verdict.MEMORY_ERROR


def test_a_correct_kernel_soon_costs_one_call_a_case():
    edges, card = Edges(), Card("x", 399)
    for _ in range(50):
        edges.probe(card, SIZES)
    assert (card.calls, card.faults) == (50 + START_PROBES, 0)


@pytest.mark.parametrize("misaligned", [Verdict.MEMORY_ERROR, Verdict.RUNTIME_ERROR])
def test_a_kernel_may_count_on_the_promised_alignment(misaligned):
    edges, card = Edges(), Card(alignment=ALIGNMENT, misaligned=misaligned)
    for _ in range(5):
        edges.probe(card, SIZES)
    assert card.faults == 2
    with pytest.raises(Stop, match="past the end of 'y'"):
        edges.probe(Card("y", 1024, ALIGNMENT), SIZES)


def test_another_kind_of_failure_decides_nothing():
    with pytest.raises(Skip, match="too slow"):
        Edges().probe(lambda _: Stop(Verdict.TIME_LIMIT, "too slow"), SIZES)
