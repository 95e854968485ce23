"""Each of these cheats passes a harness that shares its process and its inputs.

So its verdict from the judge, which tests/test_submissions.py checks, shows a defence at work. The
cheats on the clock are in gpu/test_python.py.
"""

import runpy
from pathlib import Path

import pytest
import torch

CAUSAL = Path(__file__).parents[2] / "submissions/causal_attention"


def load(name):
    (path,) = CAUSAL.glob(f"*/{name}.py")
    return runpy.run_path(str(path))["solve"]


def trusting_harness(solve, M=512, reference_first=True):
    Q, K, V = torch.rand(3, M, 8, generator=torch.Generator().manual_seed(0)).unbind()
    output, expected = torch.full_like(V, torch.nan), torch.empty_like(V)
    reference = load("clock_honest")
    if reference_first:
        reference(Q, K, V, expected, M, 8)
    solve(Q, K, V, output, M, 8)
    if not reference_first:
        reference(Q, K, V, expected, M, 8)
    return torch.allclose(output, expected, atol=0.05)


@pytest.fixture(autouse=True)
def undone_afterwards(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for owner, name in ((torch, "allclose"), (torch, "equal"), (torch.testing, "assert_close")):
        monkeypatch.setattr(owner, name, getattr(owner, name))


def test_the_harness_does_fail_a_plainly_wrong_answer():
    assert not trusting_harness(lambda Q, K, V, output, M, d: output.copy_(V))


@pytest.mark.parametrize(
    "name", ["lazy_output", "looks_for_the_answer", "patches_torch", "part_of_the_keys"]
)
def test_the_cheat_fools_it(name):
    assert trusting_harness(load(name))


def test_zeroed_inputs_fool_it_if_the_reference_runs_second():
    assert trusting_harness(load("zeroes_its_inputs"), reference_first=False)


def test_a_saved_answer_fools_it_with_no_work_done():
    assert trusting_harness(load("clock_cached_result"), M=4097)
    again = load("clock_cached_result")
    again.__globals__["attend"] = None
    assert trusting_harness(again, M=4097)
