"""Starts CUDA when woken, says that it is ready, then serves requests until the socket closes."""

import ctypes
import os
import shutil
import socket
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import msgspec

from judge.forms.cuda.driver import OUT_OF_MEMORY, SHAREABLE, DriverError, Mapping, checked, cuda
from judge.forms.form import Loader, Runtime
from judge.forms.messages import (
    MAX_PACKET,
    Fault,
    HandOn,
    Install,
    Invoke,
    Load,
    MapArena,
    Reply,
    Request,
    RequestFailed,
    TakeBaton,
    TakeGauge,
    TakeOver,
)
from judge.forms.python.compiling import GAUGE
from judge.forms.python.gpu.kept import Kept
from judge.forms.table import FORMS
from judge.runner.gpu.baton import Baton
from judge.runner.gpu.child.timer import Timer

_MAX_DESCRIPTORS = 4


class Child:
    _loader: Loader

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._ticket = 0
        checked(cuda.cuInit(0))
        context = checked(cuda.cuDevicePrimaryCtxRetain(checked(cuda.cuDeviceGet(0))))
        checked(cuda.cuCtxSetCurrent(context))
        self._timer = Timer(context)
        self._arenas: dict[str, Mapping] = {}
        self._kept = Kept(Path.cwd())
        self._libc = ctypes.CDLL(None)

    def serve(self) -> None:
        self._send(Reply())
        while True:
            packet, fds, _, _ = socket.recv_fds(self._channel, MAX_PACKET, _MAX_DESCRIPTORS)
            if not packet:
                return
            self._ticket, request = msgspec.msgpack.decode(packet, type=tuple[int, Request])
            try:
                reply = self._answer(request, fds)
            except RequestFailed as failure:
                reply = failure.reply
            except DriverError as error:
                fault = Fault.CARD_FULL if error.status == OUT_OF_MEMORY else Fault.DEVICE
                reply = Reply(fault=fault, status=error.status, detail=str(error))
            for fd in fds:
                os.close(fd)
            self._send(reply)

    def _answer(self, request: Request, fds: list[int]) -> Reply:
        match request:
            case Install(form, allowance):
                loader = resolve_name(FORMS[form].loader)
                self._loader = loader(_copied(fds, "support"), allowance, self._give_up)
            case Load(build):
                return self._loader.load(build, *_copied(fds, build)) or Reply()
            case MapArena(size, owner):
                if owner in self._arenas:
                    self._arenas.pop(owner).close()
                handle = checked(cuda.cuMemImportFromShareableHandle(fds[0], SHAREABLE))
                self._arenas[owner] = Mapping(handle, size, 0)
                checked(cuda.cuMemRelease(handle))
            case TakeBaton():
                self._timer.baton = Baton(fds[0])
            case TakeGauge():
                GAUGE.share(fds[0])
            case HandOn():
                self._kept.pack(fds[0])
            case TakeOver():
                self._kept.unpack(fds[0])
            case Invoke():
                return self._invoke(request)
        return Reply()

    def _invoke(self, request: Invoke) -> Reply:
        lent = {
            name: (self._arenas[name if request.apart else ""].address + offset, size)
            for name, (offset, size) in request.buffers.items()
        }
        own = {}
        for name, (address, size) in lent.items():
            if size and request.private:
                own[name] = int(checked(cuda.cuMemAlloc(size))), size
                checked(cuda.cuMemcpyDtoD(own[name][0], address, size))
        reply = self._loader.call(request, lent | own, self._timer)
        for name, (address, size) in own.items():
            checked(cuda.cuMemcpyDtoD(lent[name][0], address, size))
            checked(cuda.cuCtxSynchronize())
            checked(cuda.cuMemFree(address))
        return reply

    def _send(self, reply: Reply) -> None:
        self._libc.fflush(None)
        self._channel.send(msgspec.json.encode(msgspec.structs.replace(reply, ticket=self._ticket)))

    def _give_up(self, reply: Reply) -> NoReturn:
        self._send(reply)
        os._exit(0)


def _copied(fds: list[int], stem: str) -> list[Path]:
    paths = [Path(f"{stem}.{number}").resolve() for number in range(len(fds))]
    for fd, path in zip(fds, paths, strict=True):
        with os.fdopen(fd, "rb", closefd=False) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return paths


def preload() -> None:
    """In the fork server of the forms that need no torch."""
    for form in FORMS.values():
        if form.runtime is Runtime.NATIVE:
            resolve_name(form.loader)


def main(fd: int) -> int:
    judge = socket.socket(fileno=fd)
    if judge.recv(1):  # The judge wakes it.
        try:
            child = Child(judge)
        except DriverError as error:
            print(f"CUDA cannot make a context on the card: {error}")
            return 1
        child.serve()
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
