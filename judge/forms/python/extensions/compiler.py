"""Builds one extension: the light way if that is sound and works, and else as torch would."""

import re
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import COMPILE_SECONDS, run_compiler
from judge.forms.form import Target
from judge.forms.python.extensions import commands, light
from judge.forms.python.extensions.installed import Torch
from judge.forms.python.extensions.request import Extension, Request
from judge.records.errors import CompileError

_FAILED = "failed"
_LIBRARY_MISSING = re.compile(r"fatal error: cu\w+\.h: No such file")

Link = Callable[[], tuple[list[str], list[Path]]]
"""Gives the linker's command, and what it may read."""


@dataclass(frozen=True)
class Built:
    log: str = ""
    library: Path | None = None
    failed: str = ""
    """The source file that did not compile, or the library that did not link."""
    bridge: Path | None = None
    """Of a light build."""
    why_stock: str = ""
    """Empty for a light build, and where the stock one was asked for."""

    @property
    def extension(self) -> Extension:
        library, bridge = (f.read_bytes() if f else b"" for f in (self.library, self.bridge))
        return Extension(library, bridge)


def build_extension(request: Request, torch: Torch, target: Target, stock: bool = False) -> Built:
    """Only a stock build's failure is ever returned. Raises CompileError if it passes a limit."""
    if stock:
        return build_stock(request, torch, target)
    built = build_light(request, torch, target)
    if built.why_stock:
        stock_build = build_stock(request, torch, target, doubtful=built.failed)
        return replace(stock_build, why_stock=built.why_stock)
    return built


def build_light(request: Request, torch: Torch, target: Target) -> Built:
    """If it cannot be had, `why_stock` says why."""
    if why := light.objection_to_options(request, torch):
        return Built(why_stock=why)
    with ThreadPoolExecutor(1, "bridge") as thread:
        bridging = thread.submit(light.build_bridge, torch) if _can_link(request, torch) else None
        if why := light.objection_to_sources(request, torch):
            return Built(why_stock=why)

        def link() -> tuple[list[str], list[Path]]:
            if not (bridge := bridging and bridging.result()):
                raise CompileError("the judge's bridge to this torch does not build")
            return commands.link_command(request, ["-Wl,-z,defs", str(bridge)]), [bridge]

        steps = commands.compile_commands(request, torch, target, light.headers_for(request))
        recipe = _Recipe(request, steps, [light.HEADERS], link if bridging else None)
        try:
            built = recipe.build([torch.identity, light.identity()], COMPILE_SECONDS)
        except CompileError as error:
            return Built(why_stock=f"a reason that is the judge's ({error.message})")
    if built.failed:
        found = re.search(r"(?:error: |undefined reference to )(.{1,200})", built.log)
        what = f" ({found[1]})" if found else ""
        return replace(built, why_stock=f"what the light headers lack{what}")
    return replace(built, bridge=bridging.result() if bridging else None)


def build_stock(request: Request, torch: Torch, target: Target, doubtful: str = "") -> Built:
    """A `doubtful` source file is compiled first and alone, which may spare the other one."""

    def link() -> tuple[list[str], list[Path]]:
        libraries = commands.torch_libraries(torch, request.with_cuda)
        return commands.link_command(request, libraries), [torch.lib]

    linked = _can_link(request, torch)
    steps = commands.compile_commands(request, torch, target, commands.torch_headers(torch))
    recipe = _Recipe(request, steps, torch.headers, link if linked else None, doubtful)
    built = recipe.build([torch.identity], light.TORCH_SECONDS)
    # A torch without CUDA brings no cuBLAS either, which is no fault of the source.
    return Built() if not linked and _LIBRARY_MISSING.search(built.log) else built


def _can_link(request: Request, torch: Torch) -> bool:
    return torch.has_cuda or not request.with_cuda


@dataclass(frozen=True)
class _Recipe:
    request: Request
    steps: dict[str, list[str]]
    readable: Sequence[Path]
    link: Link | None
    first: str = ""

    def build(self, key: Sequence[str | bytes], seconds: int) -> Built:
        """A failure is cached too, but not a limit that was passed: the machine may be busy."""
        key = ["extension", *key, self.request.key, repr(self.steps)]
        entry = cached(key, lambda workdir: self._make(workdir, seconds))
        library, failed = entry / commands.LIBRARY, (entry / _FAILED).read_text("utf-8")
        return Built(
            (entry / "log").read_text("utf-8"), library if library.exists() else None, failed
        )

    def _make(self, workdir: Path, seconds: int) -> None:
        logs: dict[str, str] = {}
        failed: set[str] = set()

        def run(made: str, words: list[str], readable: Sequence[Path]) -> None:
            finished = run_compiler(words, workdir, readable, seconds)
            logs[made] = finished.output
            if finished.returncode:
                failed.add(made)

        for file, source in self.request.sources.items():
            (workdir / file).write_text(source, "utf-8")
        with ThreadPoolExecutor(len(self.steps), "extension") as threads:
            for files in (self.steps.keys() & {self.first}, self.steps.keys() - {self.first}):
                if not failed:
                    list(threads.map(lambda f: run(f, self.steps[f], self.readable), files))
        if self.link and not failed:
            run(commands.LIBRARY, *self.link())
        _keep_only(workdir, "" if failed else commands.LIBRARY)
        (workdir / "log").write_text("".join(logs[made] for made in sorted(logs)), "utf-8")
        (workdir / _FAILED).write_text(max(failed, default=""), "utf-8")  # g++ is the quicker.


def _keep_only(workdir: Path, name: str) -> None:
    """A flag can make a compiler run any program, so no link that it leaves is followed."""
    for path in workdir.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != name or path.is_symlink() or not path.is_file():
            path.unlink()
