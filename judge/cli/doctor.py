"""`judge doctor`: what this machine has and lacks. Each tool is tried, not only looked for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import click

from judge.challenge.catalogue import challenge_names, load_manifest
from judge.forms.cache import cache_root
from judge.forms.cuda.toolchain import find_toolkit, host_compiler
from judge.forms.form import Build, Starter
from judge.forms.probes import probe_scalars
from judge.forms.submission import Submission
from judge.forms.table import STARTERS, compile_submission
from judge.grading.startup import load_torch
from judge.records.errors import JudgeError, Skip, Stop
from judge.records.text import one_line
from judge.runner.cards import card_count, find_card
from judge.runner.gpu.process import Process
from judge.runner.gpu.tickets import Ticket
from judge.runner.gpu.tools import tool_command
from judge.sandbox import layers

_COLOURS = {"ok": "green", "absent": "yellow", "broken": "red"}


@click.command("doctor")
def command() -> None:
    """Say what this machine has and lacks, with the fix.

    The exit code is 1 if something that grading needs is broken.
    """
    broken = False
    for part, health, detail in _findings():
        shown = click.style(f"{health:<7}", fg=_COLOURS[health])
        click.echo(f"{shown} {part:<31} {one_line(detail)}".rstrip())
        broken |= health == "broken"
    raise SystemExit(int(broken))


def _findings() -> Iterator[tuple[str, str, str]]:
    """The judge works without what is only absent."""
    checks: dict[str, Callable[[], str]] = {
        "C++ compiler": lambda: str(host_compiler()),
        "CUDA compiler": lambda: str(find_toolkit().nvcc),
        **{f"{name} form": partial(_builds, starter) for name, starter in STARTERS.items()},
        "GPU": _cards,
        "torch": _torch,
        "Triton": _triton,
        "GPU runner": _runner,
        "compute-sanitizer": lambda: tool_command("memcheck")[0],
        "Nsight Compute": lambda: tool_command("profile")[0],
    }
    for part, check in checks.items():
        try:
            yield part, "ok", check()
        except Skip as skip:
            yield part, "absent", str(skip)
        except Stop as stop:
            yield part, "broken", stop.message
    for layer in layers():
        health, detail = ("ok", "") if layer.present else ("absent", layer.fix)
        yield f"containment: {layer.name}", health, detail


def _builds(starter: Starter) -> str:
    manifest = load_manifest(challenge_names()[0])
    submission = Submission.from_bytes(
        starter.render(manifest).encode(), starter.file_name("starter")
    )
    compile_submission(Build(submission, manifest, probe_scalars(manifest)))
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


def _triton() -> str:
    if not find_spec("triton"):
        raise JudgeError("Python submissions need it: pip install triton")
    return import_module("triton").__version__


def _runner() -> str:
    if not card_count():
        raise Skip("not needed without a GPU")
    card = find_card(0)
    with closing(Ticket(card.uuid, alone=False)), closing(Process(card)) as process:
        process.wait_ready()
    return "starts, contained"
