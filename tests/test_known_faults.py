"""Faults known from real attention kernels, each beside the twin that lacks only the fault."""

from pathlib import Path

import pytest

import judge
from judge.challenge.catalogue import load_manifest
from judge.forms.submission import Submission
from judge.grading.races import output_hash
from judge.grading.session import Session

pytestmark = pytest.mark.gpu
SUBMISSIONS = Path(__file__).parents[1] / "submissions"


def graded(file, case):
    return judge.grade(file.partition("/")[0], SUBMISSIONS / file, case=case, seed=1)


def test_a_half_accumulator_shows_on_a_large_mean():
    nmse = {}
    for file in ("wrong_answer/half_accumulator", "accepted/1_naive"):
        for case in ("longest_large_mean_v", "performance"):
            (output,) = graded(f"banded_attention/{file}.cu", case).cases[0].outputs
            nmse[file[:5], case[:4]] = output.gates[0].value
            print(file, case, output)
    assert nmse["wrong", "long"] > 0.5 > 10 * nmse["wrong", "perf"]
    assert max(nmse["accep", "long"], nmse["accep", "perf"]) <= 2e-6


def test_merging_in_shared_memory_gives_one_hash_where_global_scratch_races():
    report = graded("decode_attention/race/scratch_without_block_offset.cu", "performance")
    assert report.verdict == "race" and len({run.hash for run in report.race.runs}) > 1

    twin = Submission.read(SUBMISSIONS / "decode_attention/accepted/1_naive.cu")
    with Session("gpu") as session:
        bank = session.bank(load_manifest("decode_attention"), seed=1)
        call = bank.call(bank.suite.performance)
        with session.device.open(session.compile(twin, bank), bank.manifest) as runner:
            assert len({output_hash(runner.run(call).outputs) for _ in range(8)}) == 1
