"""Keeps a reference and its caller apart.

The caller's settings do not reach the budget, and nothing that the reference changes outlasts it.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook


@contextmanager
def default_settings(device: torch.device) -> Iterator[None]:
    """TF32 flags need nothing: they do not apply to float64."""
    with ExitStack() as settings:
        settings.enter_context(torch.inference_mode(False))
        settings.enter_context(torch.no_grad())
        for kind in {"cpu", device.type}:
            settings.enter_context(torch.autocast(kind, enabled=False, cache_enabled=False))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            settings.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        yield


def generators_kept() -> AbstractContextManager[None]:
    """A reference cannot draw random numbers, but it may seed them."""
    cards = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    return torch.random.fork_rng(cards)


class Belongings(ExitStack):
    """Notes each of the caller's objects as the reference first meets it, and puts it back at exit.

    A tensor's elements need no putting back, since the trace writes to a stand-in.
    """

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[int, Tensor | nn.Module] = {}

    def __enter__(self) -> "Belongings":
        thread = threading.get_ident()

        def on_call(module: nn.Module, inputs: Any) -> None:
            if threading.get_ident() == thread:
                self.keep_module(module)

        self.enter_context(register_module_forward_pre_hook(on_call))
        return self

    def keep_tensor(self, tensor: Tensor) -> None:
        if not self._is_new(tensor):
            return
        with torch._C.DisableTorchFunction():
            if tensor.is_inference():
                return
            # A raised version would fail the caller's own backward pass.
            self.enter_context(torch.autograd._unsafe_preserve_version_counter(tensor))
            if tensor.is_leaf:
                self.callback(_restore_leaf, tensor, tensor.requires_grad, tensor.grad)

    def keep_module(self, module: nn.Module) -> None:
        if not self._is_new(module):
            return
        # Parameters, buffers and children are in dictionaries among the attributes.
        for held in (vars(module), *vars(module).values()):
            if type(held) in (dict, list):
                self.callback(_restore_contents, held, held.copy())
        for child in module.children():
            self.keep_module(child)

    def _is_new(self, belonging: Tensor | nn.Module) -> bool:
        known = id(belonging) in self.kept
        self.kept[id(belonging)] = belonging
        return not known


def _restore_leaf(tensor: Tensor, requires_grad: bool, grad: Tensor | None) -> None:
    if not tensor.is_leaf and tensor._base is None:
        tensor.detach_()
    if tensor.is_leaf:
        tensor.requires_grad_(requires_grad).grad = grad


def _restore_contents(held: Any, before: Any) -> None:
    """Never empties it on the way, since another thread may be calling the same module."""
    if isinstance(held, list):
        held[:] = before
        return
    held.update(before)
    for added in held.keys() - before.keys():
        del held[added]
