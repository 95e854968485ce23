"""A card as a Device. All that can be started before torch has loaded, is."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from judge.challenge.manifest import Manifest
from judge.challenge.signature import POISON
from judge.forms.cuda.driver import DriverError, cuda
from judge.forms.form import Program, Target
from judge.records.errors import JudgeError, Skip
from judge.runner.cards import Card
from judge.runner.gpu.spares import Spares
from judge.runner.gpu.turns import OWN_CONTEXTS, Turns
from judge.runner.gpu.usage import Usage
from judge.runner.interface import Runner

_SOLVE_PROCESSES = 2
"""A `solve` is timed in a process of its own."""
_WARM_AWAKE = _SOLVE_PROCESSES + 1
"""So that one is ready when a grading ends, whatever that grading took."""
_WARM_ASLEEP = _SOLVE_PROCESSES


class GpuDevice:
    emulated, work_limit = False, None

    def __init__(self, card: Card, warm: bool) -> None:
        self.name: str = card.name
        self.target: Target = card.target
        self.tensor_device = f"cuda:{card.ordinal}"
        self._card = card
        self._warm = warm
        self._usage = Usage(card)
        self._turns = Turns(card.uuid, self._drain)
        self._spares = Spares(card, self._turns)
        self._spares.fill(1)
        self._restock()
        # torch will find this context already made.
        device = cuda.CUdevice(card.ordinal)
        self._turns.in_background(lambda: cuda.cuDevicePrimaryCtxRetain(device))
        OWN_CONTEXTS.add(card.uuid)

    def turn(self) -> AbstractContextManager[None]:
        return self._turns.sharing()

    def prepare(self, program: Program, manifest: Manifest) -> None:
        if program.form.runs_host_code and not self._warm:
            self._spares.fill(_SOLVE_PROCESSES)
        program.form.support()
        with suppress(Skip):  # The runner reports it.
            program.form.paused(program, POISON)

    @contextmanager
    def open(self, program: Program, manifest: Manifest) -> Iterator[Runner]:
        import torch

        from judge.runner.gpu.runner import GpuRunner

        if not torch.cuda.is_available():
            raise JudgeError(
                f"torch {torch.__version__} cannot use the GPU; install a CUDA build of torch, "
                "or use --device cpu"
            )
        runner = GpuRunner(self._card, self._spares, self._turns, self._usage, program, manifest)
        try:
            with self.turn(), torch.cuda.device(self._card.ordinal), closing(runner):
                yield runner
        except (DriverError, torch.OutOfMemoryError, torch.AcceleratorError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise JudgeError(f"the judge cannot use the card: {cause}") from error
        finally:
            self._restock()

    def close(self) -> None:
        self._spares.close()
        self._turns.close()

    def _drain(self) -> None:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            with suppress(RuntimeError):  # The work that caused it has reported it.
                torch.cuda.synchronize(self._card.ordinal)

    def _restock(self) -> None:
        if self._warm:
            self._spares.fill_soon(_WARM_AWAKE, _WARM_ASLEEP)
