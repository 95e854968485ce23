"""How a child on the card differs by what its submission is written in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judge.challenge.manifest import MIB
from judge.forms.cuda.toolchain import find_toolkit
from judge.forms.form import Runtime, Target
from judge.forms.python.gpu import toolchain
from judge.forms.python.server import torch_server
from judge.runner.gpu.usage import DRIVER_MEMORY
from judge.sandbox import ForkServer, SharedServer


@dataclass(frozen=True)
class Needs:
    server: Callable[[], ForkServer]
    readable: Callable[[], Iterable[Path]]
    own_host_bytes: int
    """What Python, its libraries and the driver take. It does not count against a submission."""
    driver_bytes: int
    """The same on the card, for loaded code, streams and the libraries' own state."""
    load_seconds: float
    """For loading a file, which runs its constructors or its top level."""
    first_call_seconds: float
    """Added to the time limit of a first call, which loads kernels."""
    compiles: bool = False
    """As it runs, so any call at a new size is a first one."""
    caps: Mapping[str, Any] = field(default_factory=dict)
    """Those of the sandbox that differ from its defaults."""
    set_up: Callable[[Path, Target], Mapping[str, str]] = lambda workdir, target: {}
    """Prepares its folder, and returns its variables."""


NEEDS = {
    Runtime.NATIVE: Needs(
        server=SharedServer("judge.runner.gpu.child.__main__:preload"),
        readable=lambda: [find_toolkit().lib],
        own_host_bytes=512 * MIB,
        driver_bytes=DRIVER_MEMORY,
        load_seconds=10,
        first_call_seconds=1,
    ),
    Runtime.PYTHON: Needs(
        server=torch_server,
        readable=toolchain.readable,
        own_host_bytes=2048 * MIB,
        driver_bytes=512 * MIB,
        load_seconds=30,
        first_call_seconds=3,
        compiles=True,
        caps={"files": 32768, "processes": 256, "disk_bytes": 2048 * MIB},
        set_up=toolchain.set_up,
    ),
}
