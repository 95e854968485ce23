"""Answers `load_inline` and `load`, in a submission's process, with what was built ahead."""

import ctypes
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import torch

from judge.forms.messages import Fault, RequestFailed
from judge.forms.python.extensions.request import BUILDERS, Extension, Request, request_of

_MODULE = "torch.utils.cpp_extension"
_BRIDGE = "bridge.so"


class BuildFailed(RequestFailed, RuntimeError):
    """torch raises a RuntimeError, which some files catch."""


class _NeedsCard:
    """Loading succeeds, so that a file does not fall back to torch and pass without its kernel."""

    def __getattr__(self, function: str) -> Any:
        if function.startswith("__"):
            raise AttributeError(function)
        return self.call

    def call(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RequestFailed(Fault.NEEDS_GPU, "it uses an extension that only a GPU can run")


class Extensions:
    def __init__(self, built: Mapping[str, Extension], device: str) -> None:
        self._built, self._device = built, device
        self._home, self._environment = Path.cwd(), dict(os.environ)
        self._loaded: dict[str, object] = {}
        self._torchs_own: dict[str, Callable[..., object]] = {}
        self._bridge: ctypes.CDLL | None = None
        self._load_failed = False

    def serve(self) -> None:
        """torch's module imports setuptools, which is slow, so it is run only when it is needed."""
        if module := sys.modules.get(_MODULE):
            self._torchs_own = {name: getattr(module, name) for name in BUILDERS}
        else:
            spec: Any = importlib.util.find_spec(_MODULE)
            module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
            vars(module)["__getattr__"] = self._from_torchs_module
            vars(torch.utils)["cpp_extension"] = module
        vars(module).update({name: partial(self._build, name) for name in BUILDERS})

    @property
    def shortcut_failed(self) -> bool:
        """Whether a light build has not loaded, or any exception has come out of one."""
        raised = self._bridge and ctypes.c_bool.in_dll(self._bridge, "judge_light_raised").value
        return self._load_failed or bool(raised)

    def _from_torchs_module(self, name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        self._run_torchs_module()
        return getattr(sys.modules[_MODULE], name)

    def _run_torchs_module(self) -> None:
        module: Any = sys.modules[_MODULE]
        if not self._torchs_own:
            del module.__getattr__
            already_set = {name: value for name, value in vars(module).items() if name[0] != "_"}
            module.__spec__.loader.exec_module(module)
            self._torchs_own = {name: getattr(module, name) for name in BUILDERS}
            vars(module).update(already_set)

    def _build(self, builder: str, /, *args: Any, **kwargs: Any) -> object:
        request = request_of(builder, args, kwargs, self._environment)
        extension = self._built.get(request.key) if request else None
        if extension and extension.failure:
            raise BuildFailed(Fault.COMPILE, extension.failure, log=extension.log)
        if self._device == "cpu" and not (request and extension and not request.with_cuda):
            return _NeedsCard() if kwargs.get("is_python_module", True) else _NeedsCard().call()
        if not (request and extension and extension.library):
            self._run_torchs_module()
            return self._torchs_own[builder](*args, **kwargs)
        if request.key not in self._loaded:
            self._load_failed, earlier = bool(extension.bridge), self._load_failed
            self._loaded[request.key] = self.load(request, extension)
            self._load_failed = earlier
        return self._loaded[request.key]

    def load(self, request: Request, extension: Extension) -> object:
        """As torch does. The bridge is found by its name, among the libraries that are loaded."""
        if extension.bridge and not self._bridge:
            (self._home / _BRIDGE).write_bytes(extension.bridge)
            self._bridge = ctypes.CDLL(str(self._home / _BRIDGE))
        path = self._home / f"{request.key}.so"
        path.write_bytes(extension.library)
        if not request.is_python_module:
            torch.ops.load_library(str(path))
            return str(path)
        spec: Any = importlib.util.spec_from_file_location(request.name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
