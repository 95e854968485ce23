"""Which layers of confinement this machine has, found by trying each."""

import functools
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from judge.records.errors import JudgeError
from judge.sandbox.policy import inherited_environment
from judge.sandbox.warden.orders import LANDLOCK, MOUNTS, NETWORK, PIDS, SECCOMP

_NAMESPACES = (
    "allow unprivileged user namespaces (sysctl user.max_user_namespaces above 0, and on Ubuntu "
    "kernel.apparmor_restrict_unprivileged_userns=0); in a container, let its seccomp and AppArmor "
    "profiles allow unshare and mount"
)
_FIXES = {
    LANDLOCK: "use Linux 5.13 or later, with 'landlock' in the kernel's lsm= list",
    SECCOMP: "install libseccomp (libseccomp2 on Debian and Ubuntu)",
    NETWORK: _NAMESPACES,
    MOUNTS: f"use Linux 5.12 or later, and {_NAMESPACES}",
    PIDS: "it needs the mount namespace and a /proc with nothing masked "
    "(in Docker, --security-opt systempaths=unconfined)",
}


@dataclass(frozen=True)
class Layer:
    name: str
    present: bool
    fix: str
    """How to get it where it is missing."""


def warden_command(entry: str, *args: str) -> list[str]:
    """Imported as a package of its own, the warden pays for none of the judge's imports."""
    code = f"import sys; sys.path.append(sys.argv[1]); from warden.{entry} import main; main()"
    return [sys.executable, "-I", "-S", "-c", code, str(Path(__file__).resolve().parent), *args]


@functools.cache
def layers() -> tuple[Layer, ...]:
    try:
        found = subprocess.run(
            warden_command("trial", os.path.realpath(tempfile.gettempdir())),
            env=inherited_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
            start_new_session=True,
        ).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", "") or error
        raise JudgeError(f"the sandbox could not be tried out: {cause}") from None
    return tuple(Layer(name, name in found, fix) for name, fix in _FIXES.items())
