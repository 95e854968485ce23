"""Keeps torch's own compilers, for extensions and for torch.compile, out of a call's time limit."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from judge.forms.python.compiling import compiling
from judge.forms.python.gpu import kept


def watch_torch_builds() -> None:
    """Both modules are slow to import, so each is hooked only if the submission imports it."""
    hooks = {"torch.utils.cpp_extension": _build_extensions_once, "torch._dynamo": _watch_dynamo}
    for name in hooks.keys() & sys.modules.keys():
        hooks[name](sys.modules[name])
    sys.meta_path.insert(0, _TorchImports(hooks))


def _build_extensions_once(module: Any) -> None:
    """ninja would build again in each process, since each has another folder."""
    build = module._write_ninja_file_and_build_library

    def build_once(name: str, sources: Sequence[str], build_directory: str, **options: Any) -> None:
        recipe = repr((name, [Path(source).read_bytes() for source in sources], options))
        key = hashlib.sha256(recipe.replace(os.environ["HOME"], "").encode()).hexdigest()
        copy = Path(os.environ[kept.VARIABLE], f"{key}.so")
        library = Path(build_directory, f"{name}.so")
        if copy.exists():
            shutil.copyfile(copy, library)
            return
        with compiling():
            build(name=name, sources=sources, build_directory=build_directory, **options)
        if library.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(library, copy)

    module._write_ninja_file_and_build_library = build_once


def _watch_dynamo(module: Any) -> None:
    stack = ExitStack()
    module.on_compile_start(lambda _: stack.enter_context(compiling()))
    module.on_compile_end(lambda _: stack.close())


@dataclass
class _TorchImports:
    """torch imports its compilers when a call first needs them, which takes seconds."""

    hooks: Mapping[str, Callable[[Any], None]]

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name.startswith("torch.") else None
        if not (spec and spec.loader):
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: Any) -> None:
            with compiling():
                execute(module)
            if name in self.hooks:
                self.hooks[name](module)

        spec.loader.exec_module = execute_and_hook
        return spec
