"""A card as a Device. All that can be started before torch has loaded, is."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from judge.challenge.manifest import Manifest
from judge.challenge.signature import POISON
from judge.forms.cuda.driver import DriverError, checked, cuda
from judge.forms.form import Program, Runtime, Target
from judge.records.errors import JudgeError, Skip
from judge.runner.cards import Card
from judge.runner.gpu.runtimes import NEEDS
from judge.runner.gpu.spares import Spares
from judge.runner.gpu.turns import OWN_CONTEXTS, Turns
from judge.runner.gpu.usage import Usage
from judge.runner.interface import Runner

_AWAKE_FOR_PLANS, _AWAKE_FOR_HOST_CODE, _ASLEEP = 2, 3, 2
"""The children that a warm device keeps for the next grading. Host code is timed in a child of its
own, and Triton's kernels are compiled in another. One that is awake holds a CUDA context, which
takes 0.5 GiB and which the driver makes one at a time, so none is kept before a form is met."""


class GpuDevice:
    emulated, work_limit = False, None

    def __init__(self, card: Card, warm: bool) -> None:
        self.name: str = card.name
        self.target: Target = card.target
        self.tensor_device = f"cuda:{card.ordinal}"
        self._card = card
        self._warm = warm
        self._opened: set[Runtime] = set()
        self._usage = Usage(card)
        self._turns = Turns(card.uuid, self._drain)
        self._spares = {runtime: Spares(card, self._turns, runtime) for runtime in Runtime}
        NEEDS[Runtime.NATIVE].server()
        # torch will find this context already made.
        device = cuda.CUdevice(card.ordinal)
        self._turns.in_background(lambda: cuda.cuDevicePrimaryCtxRetain(device))
        OWN_CONTEXTS.add(card.uuid)

    @property
    def memory_bytes(self) -> int:
        return checked(cuda.cuDeviceTotalMem(cuda.CUdevice(self._card.ordinal)))

    def turn(self) -> AbstractContextManager[None]:
        return self._turns.sharing()

    def warm_up(self) -> None:
        from judge.runner.gpu.libraries import load_kernels

        with suppress(RuntimeError):  # It has been closed, as after a compile error.
            self._turns.in_background(lambda: load_kernels(self.tensor_device))

    def prepare(self, program: Program, manifest: Manifest) -> None:
        form = program.form
        NEEDS[form.runtime].server()
        form.support()
        if form.runtime not in self._opened:
            self._spares[form.runtime].fill(1)
        with suppress(Skip):  # The runner reports it.
            form.paused(program, POISON)

    @contextmanager
    def open(self, program: Program, manifest: Manifest) -> Iterator[Runner]:
        import torch

        from judge.runner.gpu.runner import GpuRunner

        if not torch.cuda.is_available():
            raise JudgeError(
                f"torch {torch.__version__} cannot use the GPU; install a CUDA build of torch, "
                "or use --device cpu"
            )
        runtime = program.form.runtime
        NEEDS[runtime].server().wait_ready()  # Before the turn, which others may be waiting for.
        self._opened.add(runtime)
        spares = self._spares[runtime]
        runner = GpuRunner(self._card, spares, self._turns, self._usage, program, manifest)
        try:
            with self.turn(), torch.cuda.device(self._card.ordinal), closing(runner):
                yield runner
        except (DriverError, torch.OutOfMemoryError, torch.AcceleratorError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise JudgeError(f"the judge cannot use the card: {cause}") from error
        finally:
            if self._warm:
                awake = _AWAKE_FOR_HOST_CODE if program.form.runs_host_code else _AWAKE_FOR_PLANS
                spares.fill_soon(awake, _ASLEEP)

    def close(self) -> None:
        for spares in self._spares.values():
            spares.close()
        self._turns.close()

    def _drain(self) -> None:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            with suppress(RuntimeError):  # The work that caused it has reported it.
                torch.cuda.synchronize(self._card.ordinal)
