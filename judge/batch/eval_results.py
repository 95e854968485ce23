"""A batch's results as KernelBench's scripts want them: eval_results.json, and the score fast_p."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from judge.batch.challenges import Challenges
from judge.batch.jobs import Job
from judge.batch.kernelbench_runs import Sample
from judge.batch.results import Line
from judge.records.errors import BadInput
from judge.records.report import Status
from judge.records.text import listed
from judge.records.verdict import Verdict
from judge.runner.cpu.device import CpuDevice

SPEED_UPS = (0.0, 0.5, 0.8, 1.0, 1.5, 2.0)
"""The values of p that KernelBench's analysis prints."""
_NO_TIME = -1.0

_Run = tuple[str, int]
"""A folder of samples, and a level."""


@dataclass(frozen=True)
class Score:
    run: str
    level: int
    problems: int
    """All of the level's, as KernelBench counts: one without a sample 0 is a failure."""
    fast_p: Mapping[float, float | None]
    """None where a correct sample has no time, as on the CPU."""

    def __str__(self) -> str:
        known = {p: share for p, share in self.fast_p.items() if share is not None}
        shares = "  ".join(f"fast_{p:g} {share:.3f}" for p, share in known.items())
        lacking = "" if len(known) == len(self.fast_p) else "; the others need a GPU"
        run = f"{self.run}, " if self.run else ""
        return f"{run}level {self.level}, of {self.problems} problems: {shares}{lacking}"


def check_one_run(jobs: Sequence[Job]) -> None:
    """The file names a problem by its id alone."""
    runs = sorted({_run(job, sample) for job in jobs if (sample := Sample.named(job.label))})
    if not runs:
        example = "level_1_problem_19_sample_0_kernel.py"
        raise BadInput(f"--eval-results needs files that are named as in {example}")
    if len(runs) > 1:
        found = listed([f"level {level}" + (f" in {run}" if run else "") for run, level in runs])
        raise BadInput(f"--eval-results holds one level of one run, and this batch has {found}")


def write_eval_results(lines: Iterable[tuple[Job, Line]], path: Path) -> None:
    entries = [(s, _entry(s, line)) for job, line in lines if (s := Sample.named(job.label))]
    by_problem = defaultdict(list)
    for sample, entry in sorted(entries, key=lambda each: (each[0].problem, each[0].sample)):
        by_problem[str(sample.problem)].append(entry)
    try:
        path.write_text(json.dumps(by_problem, indent=4, allow_nan=False) + "\n")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def scores(lines: Iterable[tuple[Job, Line]], challenges: Challenges) -> list[Score]:
    speed_ups: dict[_Run, dict[int, float | None]] = defaultdict(dict)
    for job, line in lines:
        if (sample := Sample.named(job.label)) and challenges.problems_of(sample.level):
            correct = speed_ups[_run(job, sample)]
            if sample.sample == 0 and _is_correct(line):
                correct[sample.problem] = (line["timing"] or {}).get("speedup")
    return [
        Score(run, level, total, {p: _share([*correct.values()], p, total) for p in SPEED_UPS})
        for (run, level), correct in sorted(speed_ups.items())
        for total in [challenges.problems_of(level)]
    ]


def _share(speed_ups: Sequence[float | None], p: float, problems: int) -> float | None:
    if p and None in speed_ups:
        return None
    return sum(each is None or each > p for each in speed_ups) / problems


def _run(job: Job, sample: Sample) -> _Run:
    return "/".join(PurePosixPath(job.label).parts[:-1]), sample.level


def _is_correct(line: Line) -> bool:
    """The CPU never says `accepted`. There, every case must have run and passed."""
    if line.get("verdict") == Verdict.PROVISIONAL and line["device"] == CpuDevice.name:
        return all(case["status"] == Status.PASSED for case in line["cases"])
    return line.get("verdict") == Verdict.ACCEPTED


def _entry(sample: Sample, line: Line) -> dict[str, Any]:
    timing, verdict = line.get("timing") or {}, line.get("verdict", "error")
    metadata = {
        "verdict": verdict,
        "message": line.get("message", line.get("error")),
        "hardware": line.get("device"),
        "precision": line.get("precision"),
        "kernelbench_check": (line.get("suite_check") or {}).get("passed"),
    }
    statistics = {"median": timing["median_ms"], "num_trials": timing["calls"]} if timing else {}
    return {
        "sample_id": sample.sample,
        "compiled": verdict not in ("error", Verdict.COMPILE_ERROR),
        "correctness": _is_correct(line),
        "metadata": metadata,
        "runtime": timing.get("median_ms", _NO_TIME),
        # KernelBench's scripts read the mean. The median stands in: one slow call cannot move it.
        "runtime_stats": statistics | ({"mean": timing["median_ms"]} if timing else {}),
        "ref_runtime": timing.get("baseline_ms", _NO_TIME),
    }
