"""A slice of `make mutants`, on faults whose outcomes are known."""

from pathlib import Path

import pytest

from benchmarks.mutants.ledger import Entry, Ledger, Outcome
from benchmarks.mutants.rules import RULES, mutants
from benchmarks.mutants.steps import Settings
from benchmarks.mutants.trial import Trial
from judge.grading.session import Session
from judge.records.errors import CompileError

FILE = Path(__file__).parents[1] / "submissions/vector_add/accepted/1_naive.cu"
SUM = "A[i] + B[i]"
EDITS = {
    "original": SUM,
    "same code": f"({SUM})",
    "stillborn": "A[i] + D[i]",
    "equivalent": "B[i] - -A[i] * (N > 0)",
    "wrong": "A[i] - B[i]",
    "wrong at a few sizes": f"N > 8 && N < 15 && N != 11 && N != 13 && N != 9 ? 0 : {SUM}",
}


def test_every_kind_is_made_and_no_comment_is_changed():
    source = (FILE.parents[2] / "softmax/accepted/1_online.cu").read_text()
    made = mutants(source)
    assert {mutant.kind for mutant in made} == set(RULES)
    assert not any(source.split("\n")[mutant.line - 1].startswith("//") for mutant in made)


def test_mutants_that_share_a_build_keep_their_own_outcomes():
    keys = {name: f"{number:016x}" for number, name in enumerate(EDITS)}
    sources = {keys[name]: FILE.read_text().replace(SUM, edit) for name, edit in EDITS.items()}
    with Session("cpu") as session:
        trial = Trial(session, "vector_add", seed=1, search_length=60)
        builds = trial.build(FILE, sources)
        original, same, stillborn, equivalent, wrong, rare = map(builds.get, keys.values())
        assert isinstance(stillborn, CompileError)
        assert original.code == same.code and len({same.code, equivalent.code, wrong.code}) == 3
        assert trial.grade(wrong.program).verdict == "wrong_answer"
        assert trial.search(FILE, original.program, equivalent.program) is None
        assert trial.search(FILE, original.program, rare.program).verdict == "wrong_answer"
        assert not trial.doubts


def test_the_search_leaves_out_sizes_that_an_authors_draw_does_not_suit():
    file = FILE.parents[2] / "decaying_causal_attention/accepted/1_naive.cu"
    with Session("cpu") as session:
        # One of these cases has a single column, and its draw writes to the second.
        trial = Trial(session, "decaying_causal_attention", seed=1, search_length=30)
        (original,) = trial.build(file, {"0" * 16: file.read_text()}).values()
        assert trial.search(file, original.program, original.program) is None
        assert 0 < len(trial.originals[file]) < 30


@pytest.mark.parametrize(
    ("outcome", "message", "step", "step_again"),
    [
        (Outcome.FAILS, "case 'example'", None, None),
        (Outcome.FAILS, "case 'drawn_3'", None, "grading with seed 1 mended"),
        (Outcome.PASSES, "", "search of 9", "grading with seed 1 mended"),
        (Outcome.SAME_CODE, "", None, None),
    ],
)
def test_a_run_goes_on_from_the_ledger(tmp_path, outcome, message, step, step_again):
    path, mutant = tmp_path / "ledger.jsonl", mutants(FILE.read_text())[0]
    first, again = Settings(path, 1, 9, ""), Settings(path, 1, 9, "mended")
    Ledger(path).add(Entry(mutant.key, first.next_step(Ledger(path), mutant), outcome, message))
    assert [each.next_step(Ledger(path), mutant) for each in (first, again)] == [step, step_again]
