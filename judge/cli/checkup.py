"""What this machine has and lacks. Each tool is tried, not only looked for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from judge.challenge.catalogue import challenge_names, load_manifest
from judge.forms.cache import cache_root
from judge.forms.cuda.toolchain import find_toolkit, host_compiler
from judge.forms.form import Build, Form
from judge.forms.probes import probe_scalars
from judge.forms.submission import Submission
from judge.forms.table import FORMS
from judge.grading.startup import load_torch
from judge.records.errors import JudgeError, Skip, Stop
from judge.runner.cards import card_count, find_card
from judge.runner.gpu.process import Process
from judge.runner.gpu.tools import tool_command
from judge.sandbox import layers


class Health(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    """The judge works without it."""
    BROKEN = "broken"


@dataclass(frozen=True)
class Symptom:
    part: str
    health: Health
    detail: str


def examine() -> Iterator[Symptom]:
    checks: dict[str, Callable[[], str]] = {
        "C++ compiler": lambda: str(host_compiler()),
        "CUDA compiler": lambda: str(find_toolkit().nvcc),
        **{f"{name} form": partial(_builds, form) for name, form in FORMS.items()},
        "GPU": _cards,
        "torch": _torch,
        "GPU runner": _runner,
        "compute-sanitizer": lambda: tool_command("memcheck")[0],
        "Nsight Compute": lambda: tool_command("profile")[0],
    }
    for part, check in checks.items():
        try:
            yield Symptom(part, Health.OK, check())
        except Skip as skip:
            yield Symptom(part, Health.ABSENT, str(skip))
        except Stop as stop:
            yield Symptom(part, Health.BROKEN, stop.message)
    for layer in layers():
        health, detail = (Health.OK, "") if layer.present else (Health.ABSENT, layer.fix)
        yield Symptom(f"containment: {layer.name}", health, detail)


def _builds(form: Form) -> str:
    manifest = load_manifest(challenge_names()[0])
    submission = Submission.from_bytes(form.starter(manifest).encode(), f"starter{form.suffix}")
    form.compile(Build(submission, manifest, probe_scalars(manifest)))
    return f"builds, into {cache_root()}"


def _cards() -> str:
    if not (cards := [find_card(ordinal) for ordinal in range(card_count())]):
        raise Skip("none, so kernels run on the CPU and a pass is provisional")
    return ", ".join(f"{card.name} ({card.target.architecture})" for card in cards)


def _torch() -> str:
    torch = load_torch()
    if card_count() and not torch.cuda.is_available():
        raise JudgeError(f"{torch.__version__} cannot use the GPU; install a build for CUDA 13")
    return torch.__version__


def _runner() -> str:
    if not card_count():
        raise Skip("not needed without a GPU")
    with closing(Process(find_card(0))) as process:
        process.wait_ready()
    return "starts, contained"
