"""Saves the first failed case's tensors, for `--dump`."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from judge.grading.grading import Grading
from judge.records.report import Status

_NOT_IN_NUMPY = (torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)
"""Saved as float32, which holds them exactly."""


def dump_failed_case(grading: Grading, directory: Path) -> None:
    """NAME.npy for each input; NAME.got.npy, .exact.npy and .tolerance.npy for each output."""
    findings = grading.findings
    failed = [case for case in grading.cases if findings.cases[case.name].status is Status.FAILED]
    if not failed:
        return
    case = failed[0]
    run = grading.failed_runs.get(case.name)  # None after a fault, which leaves no output.
    draw = run.draw if run else 0
    call = grading.bank.call(case, draw)
    tensors = dict(call.contents)
    for name, budget in grading.bank.answer(case, draw).budgets.items():
        whole = budget.whole()
        tensors |= {f"{name}.exact": whole.exact, f"{name}.tolerance": whole.tolerance}
    if run:
        tensors |= {f"{name}.got": output for name, output in run.outputs.items()}
    files = {name: directory / f"{name}.npy" for name in tensors}
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for output in call.signature.outputs:
            (directory / f"{output.name}.got.npy").unlink(missing_ok=True)  # An earlier dump's.
        facts = {"case": case.name, "seed": grading.bank.seed, "scalars": call.scalars}
        facts["precision"] = grading.bank.precision
        (directory / "case.json").write_text(json.dumps(facts, indent=2))
        for name, tensor in tensors.items():
            values = tensor.float() if tensor.dtype in _NOT_IN_NUMPY else tensor
            np.save(files[name], values.cpu().numpy())
    except OSError as error:  # The verdict still counts.
        for file in (directory / "case.json", *files.values()):
            with suppress(OSError):
                file.unlink()
        outcome = f"could not be written to {directory}: {error.strerror or 'the disk is full'}"
    else:
        outcome = f"are in {directory}"
    findings.notes.append(f"The tensors of case '{case.name}' {outcome}.")
