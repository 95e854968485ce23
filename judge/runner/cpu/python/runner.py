"""The runner interface for Python submissions on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

from judge.challenge.call import Call
from judge.challenge.manifest import Manifest
from judge.challenge.signature import Role
from judge.forms.form import Program
from judge.forms.messages import Fault, Reply
from judge.records.errors import OverWorkLimit, Skip, Stop
from judge.records.report import SkippedCheck
from judge.records.text import byte_size
from judge.records.verdict import Verdict
from judge.runner.cpu.python.memory import SharedTensors
from judge.runner.cpu.python.process import Process
from judge.runner.cpu.python.protocol import STEP_LIMIT, Import, Interpret, Outcome, Overrun
from judge.runner.interface import PLAIN, Memory, Run, Schedule
from judge.runner.replies import layouts_of, observed, raise_python_fault

OVERRUNS = 3
"""Once so many calls have passed the limit, those that are no smaller get a tenth of it."""
MOST_SLOWDOWN = 4
"""Of the other order. A program that waits for an earlier one never ends in it."""
_SIDE_BY_SIDE = "programs side by side"
_MOST_PRINTED = 256 << 10
_ALWAYS_UNCHECKED = (
    SkippedCheck("races between streams", "the CPU does all work in the order of the calls"),
    SkippedCheck("where tensors are", "torch ran on the CPU, which stands for every device"),
)
_UNCHECKED = {
    "interpreted": SkippedCheck(
        "races within a program", "Triton's interpreter does each operation on a whole block"
    ),
    "variants": SkippedCheck(
        "registers of every build", "each kernel was assembled only for its first arguments"
    ),
    "autotuned": SkippedCheck("autotuning", "only the first configuration that fits was run"),
    "compiled": SkippedCheck("torch.compile", "the function ran as it is written"),
    "tf32": SkippedCheck("torch's TF32", "it is switched on, but the CPU multiplies in float32"),
    "autocast": SkippedCheck("torch.autocast", "the CPU kept each tensor's own type"),
    "order": SkippedCheck("other schedules", "the programs do not end when the last runs first"),
}


@dataclass(frozen=True)
class InterpretedRun(Run):
    conflict_line: int | None


@dataclass(frozen=True)
class _SideBySide(Schedule):
    steps: int = STEP_LIMIT


class InterpretingRunner:
    def __init__(self, program: Program, manifest: Manifest) -> None:
        self._program, self._manifest = program, manifest
        self._process: Process | None = None
        self._printed = ""
        self._unchecked: set[str] = set()
        self._overrun_sizes: list[int] = []

    @property
    def printed(self) -> str:
        return self._printed + (self._process.confined.output if self._process else "")

    @property
    def skipped_checks(self) -> Sequence[SkippedCheck]:
        met = (check for key, check in _UNCHECKED.items() if key in self._unchecked)
        return [*_ALWAYS_UNCHECKED, *met]

    def close(self) -> None:
        if self._process:
            self._printed = self.printed[:_MOST_PRINTED]
            self._process.close()
            self._process = None

    def run(self, call: Call, schedule: Schedule = PLAIN, zeroed: Memory | None = None) -> Run:
        tensors = SharedTensors(call)
        hopeless = sum(size <= len(tensors.content) for size in self._overrun_sizes) >= OVERRUNS
        steps = STEP_LIMIT // 10 if hopeless else STEP_LIMIT
        steps = schedule.steps if isinstance(schedule, _SideBySide) else steps
        (entry,) = self._program.form.work(self._program, self._manifest, call.scalars).entries
        request = Interpret(
            entry,
            tensors.places,
            layouts_of(call),
            tuple(t.name for t in call.signature.tensors if t.role is Role.IN),
            steps,
            zeroed=bool(zeroed and Memory.SCRATCH in zeroed),
            side_by_side=schedule != PLAIN,
        )
        try:
            outcome = self._loaded().call(request, tensors.content)
            self._unchecked.update(outcome.unchecked)
            self._raise_fault(outcome.reply, schedule)
        except Stop:
            self.close()
            raise
        if outcome.overrun:
            self._overrun_sizes.append(len(tensors.content))
            raise self._overrun(outcome, steps, schedule)
        if damage := tensors.damage():
            name, cause = damage
            line = outcome.input_writes.get(name)
            raise Stop(Verdict.MEMORY_ERROR, f"{self._place(line)}: {cause}" if line else cause)
        return InterpretedRun(
            tensors.outputs(),
            outcome.reply.peak_bytes,
            outcome.steps,
            outcome.conflict_line,
            repeatable=True,
            **observed(outcome.reply),
        )

    def repeats(self, first: Run, failed: bool) -> Sequence[Schedule]:
        """None where no two programs share a word, since every order then gives the same answer."""
        assert isinstance(first, InterpretedRun)
        if first.conflict_line is None:
            return []
        meaning = (
            "The programs of a launch run in any order, or all at once. At "
            f"{self._place(first.conflict_line)} one uses a word that another uses too, and one of "
            "them writes it. Use an atomic such as tl.atomic_add, or a second launch."
        )
        return [_SideBySide(_SIDE_BY_SIDE, meaning, int(MOST_SLOWDOWN * first.cost))]

    def _loaded(self) -> Process:
        if not self._process:
            self._process = Process(self._manifest)
            with self._program.binary.open("rb") as package:
                request = Import(self._manifest.device_memory_limit)
                outcome = self._process.ask(request, [package.fileno()])
            self._raise_fault(outcome.reply, PLAIN)
            if outcome.overrun:
                endless = outcome.overrun is Overrun.STUCK
                verdict = Verdict.TIME_LIMIT if endless else Verdict.NEEDS_GPU
                cause = self._out_of_steps(outcome, STEP_LIMIT)
                raise Stop(verdict, f"importing the file does not end: {cause}")
        return self._process

    def _raise_fault(self, reply: Reply, schedule: Schedule) -> None:
        raise_python_fault(reply)
        if reply.fault in (Fault.OVER_LIMIT, Fault.CARD_FULL):
            limit = byte_size(self._manifest.device_memory_limit)
            cause = f"{reply.detail[:1000]}; the limit is {limit} beyond the arguments"
            raise Stop(Verdict.MEMORY_LIMIT, cause, reply.log)
        if reply.fault is not Fault.NONE:
            verdict = Verdict.MEMORY_ERROR if reply.fault is Fault.GUARD else Verdict.RUNTIME_ERROR
            if schedule != PLAIN:
                cause = f"{reply.detail[:1000]}, in some orders only. {schedule.meaning}"
                raise Stop(Verdict.RACE, cause, reply.log)
            raise Stop(verdict, reply.detail[:1000], reply.log)

    def _overrun(self, outcome: Outcome, steps: int, schedule: Schedule) -> Skip:
        if schedule != PLAIN:
            self._unchecked.add("order")
        elif outcome.overrun is not Overrun.WIDE:
            stuck = outcome.overrun is Overrun.STUCK
            return OverWorkLimit(self._out_of_steps(outcome, steps), steps, stuck)
        return Skip(f"it has too many programs for the CPU's limit of {steps:,} steps")

    def _out_of_steps(self, outcome: Outcome, steps: int) -> str:
        return f"still at {self._place(outcome.line)} after the CPU's limit of {steps:,} steps"

    def _place(self, line: int) -> str:
        name = self._program.submission.name
        return f"{name}:{line}" if line else name
