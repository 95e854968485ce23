"""Gives each launch to the real Triton compiler, for an H100 that is not there.

A kernel's first build goes all the way, for its registers. Most of a build's time is in LLVM and
ptxas, so a later one stops once all that could reject it has run.
"""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, NoReturn

from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as nvidia
from triton.runtime import driver
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from judge.forms.form import H100
from judge.forms.messages import Fault
from judge.forms.python.triton_watch import tf32_lines
from judge.runner.cpu.python.child.card import CARD, PROPERTIES
from judge.runner.cpu.python.child.meter import Meter

_MOST_THREADS = 1024
_USAGE = re.compile(r"REG:(\d+) STACK:(\d+)")
_SYNCHRONISES = re.compile(r"\btt\.atomic_|isVolatile = true")


class _Depth(Enum):
    FRONT_END = auto()
    SHARED_MEMORY = auto()
    CUBIN = auto()


class _DeepEnough(BaseException):
    pass


@dataclass(frozen=True)
class Checked:
    """A launch that the compiler accepts."""

    arguments: dict[str, Any]
    types: dict[str, Any]
    """As Triton spells them: *fp32, i32, constexpr."""
    kernel: Any
    """The first build of this function."""
    synchronises: bool
    """Whether its programs could wait for each other."""
    has_tf32: bool
    """False if the tiles are so small that the compiler multiplies them in float32."""


class _Driver:
    """As much of one as compiling needs."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        properties = {
            "max_shared_mem": H100.max_shared_bytes,
            "multiprocessor_count": H100.sm_count,
            "max_num_regs": PROPERTIES.regs_per_multiprocessor,
            "warpSize": PROPERTIES.warp_size,
        }
        self.utils = SimpleNamespace(get_device_properties=lambda device: properties)

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", 10 * PROPERTIES.major + PROPERTIES.minor, PROPERTIES.warp_size)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> object:
        return CARD

    def __getattr__(self, name: str) -> NoReturn:
        self._meter.fail(Fault.NEEDS_GPU, f"it uses Triton's driver ({name}), which needs a card")


class Compiler:
    def __init__(self, meter: Meter) -> None:
        self._meter, self._run = meter, JITFunction.run
        self._first: dict[int, Any] = {}
        self._synchronises: dict[str, bool] = {}
        self._fitted: set[str] = set()
        self._depth, self._source, self._shared = _Depth.CUBIN, "", 0
        driver.set_active(_Driver(meter))
        add_stages = nvidia.CUDABackend.add_stages

        def add_fewer(backend: Any, stages: dict[str, Any], *args: Any, **options: Any) -> None:
            add_stages(backend, stages, *args, **options)
            first = next(iter(stages))
            stages[first], stages["llir"] = (
                self._noting(stages[first]),
                self._sizing(stages["llir"]),
            )

        nvidia.CUDABackend.add_stages = add_fewer

    def check(self, function: JITFunction, args: Any, options: dict[str, Any]) -> Checked:
        """Raises what a launch on a card would."""
        arguments, traits, rest = function.device_caches[0][-1](*args, **options)
        types = {name: trait[0] for name, trait in zip(arguments, traits, strict=True)}
        # An integer's alignment only steers optimisation, but a 1 becomes a constant.
        constants = {name: arguments[name] for name in types if types[name] == "constexpr"}
        variant = repr((id(function), types, constants, rest))
        declared = [arguments[p.name] for p in function.params if p.is_constexpr]
        tiling = repr((id(function), declared, rest))
        if variant not in self._synchronises:
            if id(function) not in self._first:
                self._first[id(function)] = self.build(function, args, options)
            else:
                stages_tiles = "tt.dot" in self._first[id(function)].asm.get("ttir", "")
                unfitted = stages_tiles and tiling not in self._fitted
                self._build(
                    function, args, options, _Depth.SHARED_MEMORY if unfitted else _Depth.FRONT_END
                )
                self._meter.unchecked.add("variants")
            self._fitted.add(tiling)
            self._synchronises[variant] = bool(_SYNCHRONISES.search(self._source))
        kernel = self._first[id(function)]
        return Checked(arguments, types, kernel, self._synchronises[variant], kernel.has_tf32)

    def build(self, function: JITFunction, args: Any, options: dict[str, Any]) -> Any:
        kernel = self._build(function, args, options, _Depth.CUBIN)
        if (threads := kernel.metadata.num_warps * PROPERTIES.warp_size) > _MOST_THREADS:
            raise OutOfResources(threads, _MOST_THREADS, "threads")
        self._source = kernel.asm.get("ttir", "")
        kernel.has_tf32 = ".tf32" in kernel.asm["ptx"] or not tf32_lines(self._source)
        cubin = next(path for name, path in kernel.metadata_group.items() if name.endswith("cubin"))
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
        if usage := _USAGE.search(subprocess.run(command, capture_output=True, text=True).stdout):
            kernel.n_regs, kernel.n_spills = int(usage[1]), int(usage[2]) // 4
        return kernel

    def _build(
        self, function: JITFunction, args: Any, options: dict[str, Any], depth: _Depth
    ) -> Any:
        self._depth, self._shared, kernel = depth, 0, None
        try:
            kernel = self._run(function, *args, grid=None, warmup=True, **options)
            self._shared = kernel.metadata.shared
        except _DeepEnough:
            pass
        finally:
            self._depth = _Depth.CUBIN
        if self._shared > H100.max_shared_bytes:
            raise OutOfResources(self._shared, H100.max_shared_bytes, "shared memory")
        return kernel

    def _noting(self, stage: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def noted(module: Any, metadata: Any) -> Any:
            self._source = str(module)
            if self._depth is _Depth.FRONT_END:
                raise _DeepEnough
            return stage(module, metadata)

        return noted

    def _sizing(self, stage: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """Of the passes that lower a kernel to LLVM, only those that lay out shared memory."""

        def sized(module: Any, metadata: Any) -> Any:
            if self._depth is _Depth.CUBIN:
                return stage(module, metadata)
            passes, capability = nvidia.ir.pass_manager(module.context), metadata["target"].arch
            version = nvidia.ptx_get_version(nvidia.get_ptxas(capability).version)
            nvidia.passes.ttgpuir.add_allocate_warp_groups(passes)
            nvidia.passes.convert.add_scf_to_cf(passes)
            nvidia.nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(passes, capability, version)
            passes.run(module, "shared memory")
            self._shared = module.get_int_attr("ttg.shared") or 0
            raise _DeepEnough

        return sized
