"""Keeps a reference and its caller apart.

The caller's settings do not reach the budget, and nothing that the reference changes outlasts it.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import (
    TorchFunctionMode,
    _get_current_function_mode_stack,
    _pop_mode,
    _push_mode,
)
from torch.utils._device import DeviceContext

from judge.budget.pinned import Pinned

_ABSENT = object()


def _pin_default_type() -> Callable[[], None]:
    restore = partial(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    return restore


def _pin_products() -> Callable[[], None]:
    """torch has an older setting and newer ones, and fails to read the older if they disagree."""
    kinds = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]
    newer, older = [kind.fp32_precision for kind in kinds], "highest"
    if set(newer) <= {"none", "ieee"}:
        return lambda: None
    with suppress(RuntimeError):
        older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")

    def restore() -> None:
        torch.set_float32_matmul_precision(older)
        for kind, setting in zip(kinds, newer, strict=True):
            kind.fp32_precision = setting

    return restore


_FLOAT32_BY_DEFAULT = Pinned(_pin_default_type)

FLOAT32_PRODUCTS = Pinned(_pin_products)
"""For code that really runs in float32. A derivation needs none: TF32 does not apply to float64."""


@contextmanager
def default_settings() -> Iterator[None]:
    """No autocast, and torch's own default type and device."""
    with ExitStack() as settings:
        settings.enter_context(_FLOAT32_BY_DEFAULT)
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            settings.enter_context(torch.autocast(kind, enabled=False, cache_enabled=False))
        if modes := _get_current_function_mode_stack():
            settings.callback(_set_function_modes, modes)
            _set_function_modes([mode for mode in modes if not isinstance(mode, DeviceContext)])
        yield


def _set_function_modes(modes: list[TorchFunctionMode]) -> None:
    for _ in _get_current_function_mode_stack():
        _pop_mode()
    for mode in modes:
        _push_mode(mode)


class Belongings(ExitStack):
    """Notes each of the caller's objects as the reference first meets it, and puts it back at exit.

    A tensor's elements need no putting back, since the trace writes to a stand-in.
    """

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[int, Tensor] = {}

    def __enter__(self) -> "Belongings":
        thread, calls = threading.get_ident(), list[Callable[[], None]]()

        def on_call(module: nn.Module, *inputs: Any) -> None:
            if threading.get_ident() == thread:
                calls.append(self.watch([module]))

        def on_return(*call: Any) -> None:
            if threading.get_ident() == thread and calls:
                calls.pop()()

        self.enter_context(register_module_forward_pre_hook(on_call))
        self.enter_context(register_module_forward_hook(on_return, always_call=True))
        return self

    def keep_tensor(self, tensor: Tensor) -> None:
        if id(tensor) in self.kept:
            return
        self.kept[id(tensor)] = tensor
        with torch._C.DisableTorchFunction():
            if tensor.is_inference():
                return
            # A raised version would fail the caller's own backward pass.
            self.enter_context(torch.autograd._unsafe_preserve_version_counter(tensor))
            if tensor.is_leaf:
                self.callback(_restore_leaf, tensor, tensor.requires_grad, tensor.grad)

    def watch(self, modules: Iterable[nn.Module]) -> Callable[[], None]:
        """What changes in them until the returned function is called, is undone at exit.

        A module that the reference captured is watched only while it runs. Before that, the
        reference may have set something that it will put back itself, as `functional_call` does.
        """
        # Parameters, buffers and children are in dictionaries among the attributes.
        held = [each for m in modules for each in (vars(m), *vars(m).values())]
        before = [(each, each.copy()) for each in held if type(each) in (dict, list)]

        def stop() -> None:
            for each, old in before:
                if isinstance(each, dict):
                    for key in each.keys() | old.keys():
                        if (new := each.get(key, _ABSENT)) is not old.get(key, _ABSENT):
                            self.callback(_restore_entry, each, key, new, old.get(key, _ABSENT))
                elif list(map(id, each)) != list(map(id, old)):
                    self.callback(each.__setitem__, slice(None), old)

        return stop


@contextmanager
def modules_put_back(reference: Callable[..., Any]) -> Iterator[None]:
    """For really running a reference, which then writes to its modules' tensors and gradients."""
    thread = threading.get_ident()

    def keep(module: nn.Module, *inputs: Any) -> None:
        for tensor in (*module.parameters(), *module.buffers()):
            if threading.get_ident() == thread and id(tensor) not in belongings.kept:
                belongings.keep_tensor(tensor)
                belongings.callback(_restore_elements, tensor, tensor.detach().clone())
                if tensor.is_leaf:
                    tensor.grad = None

    with Belongings() as belongings, register_module_forward_pre_hook(keep):
        if isinstance(owner := getattr(reference, "__self__", reference), nn.Module):
            belongings.callback(belongings.watch(owner.modules()))
            keep(owner)
        yield


def _restore_elements(tensor: Tensor, old: Tensor) -> None:
    with torch.inference_mode():
        if not torch.equal(tensor, old):
            tensor.copy_(old)


def _restore_leaf(tensor: Tensor, requires_grad: bool, grad: Tensor | None) -> None:
    if not tensor.is_leaf and tensor._base is None:
        tensor.detach_()
    if tensor.is_leaf:
        tensor.requires_grad_(requires_grad).grad = grad


def _restore_entry(held: dict[Any, Any], key: Any, new: Any, old: Any) -> None:
    if held.get(key, _ABSENT) is not new:
        return
    if old is _ABSENT:
        del held[key]
    else:
        held[key] = old
