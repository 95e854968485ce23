"""Whether the clock agrees with itself and with NVIDIA's tools."""

import math
import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import torch

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import ACCEPTED, CAUSAL, FAST, PLAIN, PLAIN_SOLVE, grade, timing
from judge.challenge.catalogue import load_manifest
from judge.forms.cuda.driver import checked, cuda
from judge.forms.messages import Invoke, Mode
from judge.forms.submission import Submission
from judge.grading.session import Session
from judge.runner.cards import find_card
from judge.runner.gpu.child.timer import Timer
from judge.runner.gpu.cold import ColdCache

_MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1}


def clock(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        for path in (FAST, PLAIN_SOLVE):
            yield from _ten_gradings(session, path)
        for path in (PLAIN, ACCEPTED / "2_tiled.cu", FAST):
            yield from _against_tools(session, path)


def _ten_gradings(session: Session, path: Path) -> Iterator[Figure]:
    """Each on a seed of its own."""
    reports = [grade(session, path, seed=None) for _ in range(10)]
    times = [timing(report).median_ms for report in reports]
    name = f"{path.stem}: ten gradings, {min(times):.4f} to {max(times):.4f} ms: range / median"
    yield Figure(name, (max(times) - min(times)) / statistics.median(times), at_most=0.02)
    if reports[0].form == "solve":
        methods = "\n".join(timing(report).method for report in reports)
        slacks = [float(slack) for slack in re.findall(r"confirmed .* ([\d.]+) ms", methods)]
        yield Figure(f"{path.stem}: confirmed by the judge's clock", len(slacks), at_least=10)
        yield Figure(f"{path.stem}: the widest slack (ms)", max(slacks, default=math.nan))


def _against_tools(session: Session, path: Path) -> Iterator[Figure]:
    """The goal is on CUPTI's figure, which starts from the same cache as the judge's."""
    report = grade(session, path, profile=True)
    ours, cupti = timing(report).median_ms, _cupti_milliseconds(session, path)
    name = f"{path.stem}: the judge's {ours:.4f} ms, from"
    goal = max(0.003, 0.03 * ours)
    yield Figure(f"{name} CUPTI's {cupti:.4f} (ms)", abs(ours - cupti), at_most=goal)
    if found := re.findall(r"Duration +(.s) +([\d.]+)", report.tool_output.get("profile", "")):
        nsight = sum(float(number) * _MILLISECONDS[unit] for unit, number in found)
        yield Figure(f"{name} Nsight's {nsight:.4f} (ms)", abs(ours - nsight))


def _cupti_milliseconds(session: Session, path: Path) -> float:
    """From a plan's first kernel's start to its last one's end, here, after the same flush."""
    bank = session.bank(load_manifest(CAUSAL), seed=1)
    call, program = bank.call(bank.suite.performance), session.compile(Submission.read(path), bank)
    work = program.form.work(program, bank.manifest, call.scalars)
    buffers = {
        name: torch.empty(size, dtype=torch.uint8, device="cuda")
        for name, size in work.scratch.items()
    }
    buffers |= {name: t for name, t in call.arguments().items() if isinstance(t, torch.Tensor)}
    places = {name: (tensor.data_ptr(), tensor.nbytes) for name, tensor in buffers.items()}
    cache, loader = ColdCache(find_card(0)), resolve_name(program.form.loader)([], 0, sys.exit)
    loader.load("plain", program.binary)
    timer = Timer(checked(cuda.cuCtxGetCurrent()))
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities, acc_events=True) as profile:
        for _ in range(25):
            cache.flush()
            loader.call(Invoke("plain", Mode.TIMED, {}, work.entries), places, timer)
    names = tuple(kernel.name for kernel in program.resources)
    spans = sorted(
        (event.time_range.start, event.time_range.end)
        for event in profile.events() or ()
        if event.name.removeprefix("void ").startswith(names)
    )
    count = len(work.entries)
    calls = [spans[first : first + count] for first in range(0, len(spans), count)]
    return statistics.median(kernels[-1][1] - kernels[0][0] for kernels in calls) / 1e3
