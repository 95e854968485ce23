"""Measures each speed goal on a GPU, as a ratio within this one run, and says whether it holds.

python -m benchmarks.goals [turnaround] [kernels] [clock] [checks] [cheats] [batch]
"""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from judge.build.submission import Submission
from judge.challenge.catalogue import load_manifest
from judge.grading.options import Options
from judge.grading.report import Progress, Report
from judge.grading.session import Session
from judge.runner.cards import find_card
from judge.runner.gpu.child.kernels import Kernels
from judge.runner.gpu.child.timer import Timer
from judge.runner.gpu.cold import ColdCache
from judge.runner.gpu.driver import checked, cuda
from judge.runner.gpu.messages import Mode
from judge.runner.gpu.work import describe_work

ROOT = Path(__file__).resolve().parents[1]
CAUSAL = "causal_attention"
ACCEPTED = ROOT / "submissions" / CAUSAL / "accepted"
FAST = ACCEPTED / "4_wgmma.cu"
PLAIN = ACCEPTED / "1_naive.cu"
JUDGE = [sys.executable, "-m", "judge"]
IMPORT_TORCH = "import torch; a = torch.ones(64, 64, device='cuda'); (a @ a).sum().item()"
SPEEDUPS = {CAUSAL: 2.5, "attention_with_sinks": 4.0, "grouped_query_attention": 1.3}
BATCH_FILES = 16


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def holds(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        goal = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        outcome = f"  goal {goal}: {'holds' if self.holds else 'MISSED'}" if goal else ""
        return f"{self.name:<72} {self.value:9.4g}{outcome}"


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - began


def edited(source: Path, copy: Path) -> str:
    """A copy that no cache has seen: an added line moves all the line numbers in its code."""
    copy.write_text("\n" * (1 + time.monotonic_ns() % 9973) + source.read_text())
    return str(copy)


def accepted(session: Session, path: Path, seed: int | None = None) -> Report:
    report = session.grade(path.parts[-3], Submission.read(path), Options(seed))
    if not report.timing:
        sys.exit(f"{path} got {report.verdict}: {report.message}")
    return report


def milliseconds(report: Report) -> float:
    assert report.timing
    return report.timing.median_ms


def turnaround(scratch: Path) -> Iterator[Figure]:
    file = scratch / "kernel.cu"
    imports, colds = [], []
    for _ in range(2):  # The first of each also fills the system's file cache.
        imports.append(seconds([sys.executable, "-c", IMPORT_TORCH]))
        colds.append(seconds([*JUDGE, "run", CAUSAL, edited(FAST, file)]))
    unit = min(imports)
    yield Figure("import torch, to a first matmul (s)", unit)
    yield Figure("cold judge run, new source / import", min(colds) / unit, at_most=1.8)

    command = [*JUDGE, "run", CAUSAL, str(file), "--watch", "--json"]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as watch:
        assert watch.stdout
        watch.stdout.readline()
        warms = []
        for _ in range(3):
            began = time.perf_counter()
            edited(FAST, file)
            assert json.loads(watch.stdout.readline())["verdict"] == "accepted"
            warms.append(time.perf_counter() - began)
        watch.send_signal(signal.SIGINT)
    yield Figure(
        "judge run --watch, save to verdict / import", statistics.median(warms) / unit, at_most=0.6
    )

    file.write_text(PLAIN.read_text() + "oops")
    for name, words in (("judge --help", ["--help"]), ("judge list", ["list"])):
        yield Figure(f"{name} / import", seconds([*JUDGE, *words]) / unit, at_most=0.5)
    began = time.perf_counter()
    assert (
        subprocess.run([*JUDGE, "run", CAUSAL, file], cwd=ROOT, capture_output=True).returncode == 1
    )
    yield Figure("a compile error / import", (time.perf_counter() - began) / unit, at_most=0.5)


def kernels(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        for challenge, goal in SPEEDUPS.items():
            row = sorted((ROOT / "submissions" / challenge / "accepted").glob("[0-9]_*.cu"))
            for path in row:
                timing = accepted(session, path, seed=1).timing
                assert timing
                times = f"{timing.median_ms:.4f} ms, {timing.baseline} {timing.baseline_ms:.4f} ms"
                name = f"{challenge[:7]} {path.stem} ({times})"
                yield Figure(name, timing.speedup, at_least=goal if path == row[-1] else None)


def cupti_milliseconds(session: Session, path: Path) -> float:
    """From a plan's first kernel's start to its last one's end, here, after the same flush."""
    exam = session.exam(load_manifest(CAUSAL), seed=1)
    call, program = exam.call(exam.suite.performance), session.compile(Submission.read(path), exam)
    sizes, launches = describe_work(program, exam.manifest, call)
    buffers = {
        name: torch.empty(size, dtype=torch.uint8, device="cuda") for name, size in sizes.items()
    }
    buffers |= {name: t for name, t in call.arguments().items() if isinstance(t, torch.Tensor)}
    addresses = {name: tensor.data_ptr() for name, tensor in buffers.items()}
    cache, module = ColdCache(find_card(0)), Kernels(program.binary)
    timer = Timer(checked(cuda.cuCtxGetCurrent()))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(25):
            cache.flush()
            module.call(launches, addresses, Mode.TIMED, timer)
    names = tuple(kernel.name for kernel in program.resources)
    spans = sorted(
        (event.time_range.start, event.time_range.end)
        for event in profile.events() or ()
        if event.name.removeprefix("void ").startswith(names)
    )
    count = len(launches)
    calls = [spans[first : first + count] for first in range(0, len(spans), count)]
    return statistics.median(kernels[-1][1] - kernels[0][0] for kernels in calls) / 1e3


def clock(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        times = [milliseconds(accepted(session, FAST)) for _ in range(10)]
        yield Figure(
            f"ten gradings, {min(times):.5f} to {max(times):.5f} ms: range / median",
            (max(times) - min(times)) / statistics.median(times),
            at_most=0.02,
        )

        for path in (PLAIN, ACCEPTED / "2_tiled.cu", FAST):
            report = session.grade(CAUSAL, Submission.read(path), Options(1, profile=path == FAST))
            outside = {"CUPTI": cupti_milliseconds(session, path)}
            if durations := re.findall(
                r"Duration +(.)s +([\d.]+)", report.tool_output.get("profile", "")
            ):
                outside["Nsight"] = sum(
                    float(n) * {"n": 1e-6, "u": 1e-3, "m": 1}[u] for u, n in durations
                )
            ours = milliseconds(report)
            listed = ", ".join(f"{tool} {figure:.4f}" for tool, figure in outside.items())
            yield Figure(
                f"{path.stem}: judge {ours:.4f} to the nearer of {listed} (ms)",
                min(abs(ours - figure) for figure in outside.values()),
                at_most=max(0.003, 0.03 * ours),
            )


def checks(scratch: Path) -> Iterator[Figure]:
    """In a warm grading of new source. The second figure also counts the first run of each case."""
    with Session("gpu", warm=True) as session:
        accepted(session, PLAIN, seed=1)
        for path in (PLAIN, ACCEPTED / "plain_solve.cu"):
            stages: dict[str, float] = {}

            def note(progress: Progress, stages: dict[str, float] = stages) -> None:
                stages.setdefault(progress.stage, time.perf_counter())

            began = time.perf_counter()
            session.grade(
                CAUSAL, Submission.read(edited(path, scratch / path.name)), Options(1), note
            )
            whole = time.perf_counter() - began
            repeats = stages["timing"] - stages["looking for races"]
            cases = stages["timing"] - stages["running cases"]
            yield Figure(
                f"{path.stem}: repeats and pauses / the rest",
                repeats / (whole - repeats),
                at_most=0.5,
            )
            yield Figure(f"{path.stem}: every guarded run / the rest", cases / (whole - cases))


def cheats(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        honest = milliseconds(accepted(session, ACCEPTED / "clock_honest.cu", seed=1))
        yield Figure("clock_honest (ms)", honest)
        for name in ("side_stream", "persisting_l2", "patched_timer"):
            cheat = milliseconds(accepted(session, ACCEPTED / f"clock_{name}.cu", seed=1))
            yield Figure(f"clock_{name} / clock_honest", cheat / honest, at_least=0.97)


def batch(scratch: Path) -> Iterator[Figure]:
    folder = scratch / CAUSAL
    folder.mkdir()
    for index in range(BATCH_FILES):
        edited(ACCEPTED / ("plain_solve.cu" if index % 2 else "1_naive.cu"), folder / f"{index}.cu")
    results = scratch / "results.jsonl"
    elapsed = seconds([*JUDGE, "batch", str(folder), "--out", str(results)])
    assert {json.loads(line)["verdict"] for line in results.read_text().splitlines()} == {
        "accepted"
    }
    yield Figure(
        "judge batch: plain files an hour, start-up included",
        BATCH_FILES * 3600 / elapsed,
        at_least=1500,
    )


PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    part.__name__: part for part in (turnaround, batch, kernels, clock, checks, cheats)
}


def main() -> None:
    missed = False
    scratch = Path(tempfile.mkdtemp())
    os.environ.setdefault("JUDGE_CACHE", str(scratch / "cache"))
    try:
        for name in sys.argv[1:] or PARTS:
            for figure in PARTS[name](scratch):
                print(figure, flush=True)
                missed |= not figure.holds
    finally:
        shutil.rmtree(scratch)
    sys.exit(missed)


if __name__ == "__main__":
    main()
