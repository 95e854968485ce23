"""Starts CUDA when woken, says that it is ready, then serves requests until the socket closes."""

import ctypes
import dataclasses
import os
import shutil
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from judge.forms.cuda.driver import OUT_OF_MEMORY, SHAREABLE, DriverError, Mapping, checked, cuda
from judge.runner.gpu.baton import Baton
from judge.runner.gpu.child.kernels import Kernels
from judge.runner.gpu.child.library import Interposer, Library
from judge.runner.gpu.child.timer import Timer
from judge.runner.gpu.messages import Fault, Mode, Reply, RequestFailed, receive_request


class Child:
    """Each public method is a request of the same name."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._ticket = 0
        checked(cuda.cuInit(0))
        context = checked(cuda.cuDevicePrimaryCtxRetain(checked(cuda.cuDeviceGet(0))))
        checked(cuda.cuCtxSetCurrent(context))
        self._timer = Timer(context)
        self._arena: Mapping | None = None
        self._interposer: Interposer | None = None
        self._builds: dict[str, Kernels | Library] = {}
        self._libc = ctypes.CDLL(None)

    def serve(self) -> None:
        self._send(Reply())
        while received := receive_request(self._channel):
            request, fds = received
            self._ticket = request.pop("ticket")
            try:
                reply = getattr(self, request.pop("do"))(*fds, **request) or Reply()
            except RequestFailed as failure:
                reply = failure.reply
            except DriverError as error:
                fault = Fault.CARD_FULL if error.status == OUT_OF_MEMORY else Fault.DEVICE
                reply = Reply(fault=fault, status=error.status, detail=str(error))
            self._send(reply)

    def _send(self, reply: Reply) -> None:
        self._libc.fflush(None)
        self._channel.send(dataclasses.replace(reply, ticket=self._ticket).encode())

    def _give_up(self, reply: Reply) -> NoReturn:
        self._send(reply)
        os._exit(0)

    def map(self, fd: int, size: int) -> None:
        if self._arena:
            self._arena.close()
        handle = checked(cuda.cuMemImportFromShareableHandle(fd, SHAREABLE))
        self._arena = Mapping(handle, size, 0)
        checked(cuda.cuMemRelease(handle))
        os.close(fd)

    def take_baton(self, fd: int) -> None:
        self._timer.baton = Baton(fd)
        os.close(fd)

    def load_kernels(self, binary: int, build: str) -> None:
        self._builds[build] = Kernels(_copied(binary, f"{build}.module"))

    def load_interposer(self, binary: int, allowance: int) -> None:
        self._interposer = Interposer(_copied(binary, "interposer.so"), allowance, self._give_up)

    def load_library(self, binary: int, fatbin: int | None = None, *, build: str) -> None:
        assert self._interposer is not None
        replacement = None if fatbin is None else _copied(fatbin, f"{build}.fatbin").read_bytes()
        self._builds[build] = Library(_copied(binary, f"{build}.so"), self._interposer, replacement)

    def call(
        self, build: str, mode: str, buffers: dict[str, list[int]], work: Any, private: bool
    ) -> Reply:
        """`private` gives each buffer an allocation of its own, whose ends a tool can see."""
        assert self._arena is not None
        shared = {name: self._arena.address + offset for name, (offset, _) in buffers.items()}
        addresses = dict(shared)
        sizes = {name: size for name, (_, size) in buffers.items() if size and private}
        for name, size in sizes.items():
            addresses[name] = int(checked(cuda.cuMemAlloc(size)))
            checked(cuda.cuMemcpyDtoD(addresses[name], shared[name], size))
        reply = self._builds[build].call(work, addresses, Mode(mode), self._timer)
        for name, size in sizes.items():
            checked(cuda.cuMemcpyDtoD(shared[name], addresses[name], size))
            checked(cuda.cuCtxSynchronize())
            checked(cuda.cuMemFree(addresses[name]))
        return reply

    def rehearse(self, buffers: dict[str, list[int]], **_: Any) -> Reply:
        """A timed call that only fills a buffer, by which the judge measures its own overhead."""
        assert self._interposer is not None and self._arena is not None
        offset, size = max(buffers.values(), key=lambda place: place[1])
        fill = partial(cuda.cuMemsetD16Async, self._arena.address + offset, 1, size // 2, 0)
        return self._interposer.call(fill, Mode.TIMED, self._timer)


def _copied(fd: int, name: str) -> Path:
    path = Path(name).resolve()
    with os.fdopen(fd, "rb") as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


if __name__ == "__main__":
    judge = socket.socket(fileno=int(sys.argv[1]))
    if receive_request(judge):
        Child(judge).serve()
