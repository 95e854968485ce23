"""What the Triton kernels that a call launches take of the card, and where they use TF32."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from judge.forms.messages import Reply
from judge.forms.python.module import FILE
from judge.records.report import KernelResources

_MOST_KERNELS = 64
_MOST_NAME = 200
_WORD = 4
_TF32_DOT = re.compile(r"\btt\.dot .*inputPrecision = tf32\b.*: tensor<[\dx]+f32> \*.* loc\((.*)\)")
_ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_LINE_OR_ALIAS = re.compile(rf'{re.escape(FILE)}":(\d+)|#loc\d*')


class Watch:
    def __init__(self) -> None:
        self._unreported: list[Any] = []
        self._seen: set[str] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """It costs host time at each launch, so it is for calls that are not timed."""
        run, bench, tuning = JITFunction.run, Autotuner._bench, False

        def watched_run(function: JITFunction, *args: Any, **options: Any) -> Any:
            kernel = run(function, *args, **options)
            if not tuning and hasattr(kernel, "n_regs") and kernel.hash not in self._seen:
                self._seen.add(kernel.hash)
                self._unreported.append(kernel)
            return kernel

        def unwatched_bench(tuner: Autotuner, *args: Any, **options: Any) -> Any:
            nonlocal tuning
            tuning = True
            try:
                return bench(tuner, *args, **options)
            finally:
                tuning = False

        JITFunction.run, Autotuner._bench = watched_run, unwatched_bench
        try:
            yield
        finally:
            JITFunction.run, Autotuner._bench = run, bench

    def fill(self, reply: Reply) -> Reply:
        """Adds the kernels that no reply has told of yet."""
        kernels, self._unreported = self._unreported[:_MOST_KERNELS], []
        # A card without TF32, or a tile too small for its tensor cores, multiplies in float32.
        dots = (tf32_lines(k.asm.get("ttir", "")) for k in kernels if ".tf32" in k.asm["ptx"])
        return msgspec.structs.replace(
            reply,
            kernels=(*reply.kernels, *map(_resources, kernels)),
            tf32_lines=tuple(sorted({*reply.tf32_lines}.union(*dots))),
        )


def _resources(kernel: Any) -> KernelResources:
    """Triton has no local arrays, so all of a thread's stack is spills. It counts them in words."""
    spilled = _WORD * kernel.n_spills
    name = kernel.name[:_MOST_NAME]
    return KernelResources(name, kernel.n_regs, kernel.metadata.shared, spilled, spilled)


def tf32_lines(ttir: str) -> set[int]:
    """From Triton's first intermediate form. A place in an inlined function names it first."""
    aliases = dict(_ALIAS.findall(ttir))

    def line_of(location: str) -> int | None:
        found = _LINE_OR_ALIAS.finditer(location)
        lines = (int(each[1]) if each[1] else line_of(aliases.get(each[0], "")) for each in found)
        return next(filter(None, lines), None)

    return set(filter(None, map(line_of, _TF32_DOT.findall(ttir))))
