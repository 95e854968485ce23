"""A run's folder, as KernelBench's generation writes it."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli import cli
from tests.problems import problem_source, solution

SUITE = {
    f"checkout/KernelBench/level{level}/{number}_Problem_{level}.py": problem_source("return 2 * x")
    for level, number in [(1, 1), (1, 2), (1, 3), (1, 10), (2, 1)]
}
OPTIONS = "--challenges checkout --eval-results eval.json"


def sample(problem, number=0, level=1):
    return f"run/level_{level}_problem_{problem}_sample_{number}_kernel.py"


def command(*options):
    words = ["batch", "run", *OPTIONS.split(), "--out", "out", "--device", "cpu", *options]
    return CliRunner().invoke(cli, words, catch_exceptions=False)


def test_results_and_scores_are_as_the_suites_analysis_reads_them(write, batch):
    files = {
        sample(1): "accepted 3 0.4",
        sample(1, 1): "wrong_answer 1",
        sample(2): "nonsense",
        sample(2, 1): "accepted 3 0.1",
        sample(10): "accepted 3 2.0",
        "run/generation_config.yaml": "",
    }
    write(SUITE | files)
    result = command("--json")
    entries = json.loads(Path("eval.json").read_text())
    assert {
        problem: [(e["sample_id"], e["compiled"], e["correctness"], e["runtime"]) for e in samples]
        for problem, samples in entries.items()
    } == {
        "1": [(0, True, True, 0.4), (1, True, False, -1)],
        "2": [(0, False, False, -1), (1, True, True, 0.1)],
        "10": [(0, True, True, 2.0)],
    }
    assert entries["1"][0]["runtime_stats"]["mean"] == 0.4
    # Only sample 0 counts, and problem 3, which has none, is a failure.
    (score,) = json.loads(result.stdout)["scores"]
    assert (score["level"], score["problems"], score["fast_p"]["0.0"]) == (1, 4, 0.5)
    assert (score["fast_p"]["0.8"], score["fast_p"]["1.0"]) == (0.5, 0)


def test_a_resumed_batch_scores_what_it_had_graded_before(write, batch):
    write(SUITE | {sample(1): "accepted 3 0.4"})
    command()
    write({sample(2): "accepted 3 0.4"})
    said = command().stdout
    assert "1 graded now" in said
    assert "level 1, of 4 problems: fast_0 0.500" in said


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({sample(1): "a", sample(1, level=2): "b"}, "one level of one run"),
        ({"run/1_Problem_1.py": "class ModelNew: pass"}, "named as in level_1_problem_19"),
    ],
)
def test_results_that_the_file_cannot_hold_are_refused(write, batch, files, said):
    write(SUITE | files)
    result = command()
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_a_sample_of_an_unknown_problem_is_an_error_of_its_own(write, batch):
    write(SUITE | {sample(1): "accepted", sample(77): "accepted"})
    lines = batch("run", OPTIONS, "").lines
    assert "problem 77 of level 1" in lines[Path(sample(77)).name]["error"]
    assert lines[Path(sample(1)).name]["verdict"] == "accepted"


def test_a_solution_that_repeats_its_problem_is_never_taken_for_a_challenge(write, batch):
    repeated = problem_source("return x")
    write({"checkout/a.py": repeated + solution("return x"), sample(1): "accepted"})
    write({"checkout/level_1_problem_1_sample_0_kernel.py": repeated})
    assert "holds no challenge" in command().stderr
