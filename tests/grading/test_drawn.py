"""Faults that no written case shows, and cases that must not be held against anyone."""

from contextlib import suppress
from pathlib import Path

import pytest

from judge.challenge.catalogue import load_manifest
from judge.present.report_page import report_html
from judge.records.errors import Skip

LOOK_UP = """\
format: 1
title: Look up
signature: {at: "in int32[N]", table: "in float32[V]", y: "out float32[N]", N: int, V: int}
limits: {sizes: {N: [1, 1000], V: [1, 300]}}
time_limit: 1
"""
LOOK_UP_CASES = """\
from judge import Case, normal

def reference_impl(at, table, y, N, V):
    y.copy_(table[at.long() % V])

def case(name, N, V):
    inputs = {"at": lambda rng, shape: rng.integers(20, size=shape), "table": normal()}
    return Case(name, "Sizes.", {"N": N, "V": V}, inputs)

generate_example_test = lambda: case("example", 3, 21)
generate_functional_test = lambda: []
generate_performance_test = lambda: case("performance", 100, 50)
"""


def edit(challenge, name, old, new):
    path = challenge / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def drawn(report):
    return [case for case in report.cases if case.origin == "drawn"]


def test_a_pass_counts_them_in_one_line(grade):
    report = grade(seed=1)
    assert report.verdict.passed and len(drawn(report)) > 15
    assert f"written and {len(drawn(report))} drawn cases" in report.message
    assert {case.status for case in drawn(report)} == {"passed"}
    assert "drawn_" not in report_html(report) and "Drawn cases" in report_html(report)


def test_the_smallest_size_that_fails_is_shown_and_replays(grade):
    body = "if (i < N) y[i] = N % 32 == 1 && N > 1 && i == N - 1 ? 9 : 2 * x[i];"
    report = grade(body, seed=1)
    failed = [case for case in drawn(report) if case.status == "failed"]
    assert report.verdict == "wrong_answer" and len(failed) > 1
    assert (report.mismatch.case, failed[0].scalars) == (failed[0].name, {"N": 33})
    assert f">{failed[1].name}<" not in report_html(report)
    again = grade(body, seed=1, case=failed[0].name)
    assert (again.mismatch, len(again.cases)) == (report.mismatch, 1)


def test_a_fault_that_only_a_pattern_shows(grade):
    report = grade("if (i < N) y[i] = i && x[i] == x[i - 1] ? 1 : 2 * x[i];", seed=1)
    assert report.verdict == "wrong_answer" and report.mismatch.case.startswith("drawn_")


def test_rules_and_limits_on_values_are_kept(grade, challenge):
    limits = "rules: [N % 2 or N % 100 == 0], values: {x: [-9, 9], total: [-99999, 20]}, sizes"
    edit(challenge, "challenge.yaml", "sizes", limits)
    with (challenge / "challenge.py").open("a") as definition:
        definition.write("MEASURES = {'total': lambda x, y, N: x.sum() * (N not in (100, 10**6))}")
    body = """float total = 0;
    for (int j = 0; !i && N != 100 && N != 1000000 && j < N; ++j) total += x[j];
    if (i < N && total < 21 && fabsf(x[i]) <= 9 && (N % 2 || N % 100 == 0)) y[i] = 2 * x[i];"""
    report = grade(body, seed=1)
    assert report.verdict.passed and len(drawn(report)) > 8


@pytest.mark.parametrize("answer", ["2 * x / 0", "2 * x * float('nan')", "x[N]"])
def test_a_case_with_no_finite_answer_is_dropped(grade, challenge, answer):
    edit(challenge, "challenge.py", "(2 * x)", f"({answer} if N > 3 and N % 2 else 2 * x)")
    report = grade("if (i < N && (N <= 3 || N % 2 == 0)) y[i] = 2 * x[i];", seed=1)
    assert report.verdict.passed and drawn(report)
    assert all(case.scalars["N"] <= 3 or case.scalars["N"] % 2 == 0 for case in drawn(report))


def test_a_case_that_the_reference_itself_fails_is_dropped(grade, challenge):
    """Its float32 overflows on the way, where the exact value does not."""
    edit(
        challenge,
        "challenge.py",
        "(2 * x)",
        "(x * (big := 1e30 if N == 33 else 1) * big / big / big * 2)",
    )
    body = "float big = N == 33 ? 1e30f : 1; if (i < N) y[i] = x[i] * big * big / big / big * 2;"
    report = grade(body, seed=1)
    assert report.verdict.passed and len(drawn(report)) > 15
    assert all(case.scalars["N"] != 33 for case in drawn(report))


def test_a_long_case_is_repeated_in_search_of_races(grade):
    """The plain order on the CPU gives the right answer, as does a card on most runs."""
    body = """__shared__ volatile float factor;
    if (!threadIdx.x) factor = 2;
    if (N <= 40000 || N == 1000000) __syncthreads();
    if (i < N) y[i] = factor * x[i];"""
    report = grade(body, seed=1)
    assert not report.verdict.passed and "'drawn_" in report.message


def test_indices_stay_within_the_size_that_the_written_ones_keep_to(session, tmp_path):
    (tmp_path / "challenge.yaml").write_text(LOOK_UP)
    (tmp_path / "challenge.py").write_text(LOOK_UP_CASES)
    bank, kept = session.bank(load_manifest(tmp_path), 1), []
    for case in (case for case in bank.drawn if case.scalars["N"] < 300):
        with suppress(Skip), session.device.turn():
            bank.answer(case)
            kept.append(case.scalars["V"] - int(bank.call(case).contents["at"].max()))
    assert min(kept) > 0 and len(kept) > 10 and any(c.scalars["V"] < 9 for c in bank.drawn)


def test_memory_counts_on_a_small_drawn_case_and_not_on_a_large_one(grade, challenge):
    edit(
        challenge, "challenge.yaml", "[1, 1000000]}", "[1, 1000000]}, rules: [N < 513 or N > 30000]"
    )
    host = "void* p; if (WHEN) cudaMalloc(&p, 200 << 20);"
    assert grade(host=host.replace("WHEN", "N == 33"), seed=1).verdict == "memory_limit"
    assert grade(host=host.replace("WHEN", "N > 30000 && N < 999999"), seed=1).verdict.passed


def test_another_suites_draws_are_varied_within_their_range(session):
    directory = Path(__file__).parents[1] / "challenge/leetgpu_checkout/easy/1_keep_positive"
    bank = session.bank(load_manifest(directory), 1)
    reasons = {case.reason.partition(".")[0] for case in bank.drawn}
    assert len(reasons) >= 7
    sources = {tuple(case.scalars.items()) for case in bank.suite.cases}
    assert {tuple(case.scalars.items()) for case in bank.drawn} <= sources
    repeated = [case for case in bank.drawn if case.pattern.name == "repeated"]
    assert {len(next(iter(bank.call(case).contents.values())).unique()) for case in repeated} == {3}
