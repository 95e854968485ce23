"""Which CUDA cards this machine has, asked of the driver without torch."""

import os
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from judge.forms.form import Target
from judge.records.errors import JudgeError

MIN_DRIVER = 13000
MIN_CAPABILITY = (7, 5)
NO_CARD = "no GPU was found; use --device cpu for a provisional verdict"
_FORKED = (
    "CUDA does not start in this process, as happens in a fork of one that has used it; start "
    'processes with multiprocessing.get_context("spawn"), or use threads'
)
_NODES = Path("/dev")
_DEFAULT_COMPUTE_MODE = 0
_DRIVER_FIX = "install NVIDIA's driver 580 or newer, or use --device cpu"


@dataclass(frozen=True)
class Card:
    ordinal: int
    name: str
    uuid: str
    capability: tuple[int, int]
    target: Target
    l2_bytes: int
    clock_hz: float
    bytes_per_second: float


def card_count() -> int:
    """0 where no card is visible. A card that is present but unusable is a JudgeError."""
    nodes = [*_NODES.glob("nvidia[0-9]*"), *_NODES.glob("dxg")]
    if not nodes or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0
    from judge.forms.cuda.driver import DriverError, checked, cuda

    try:
        if (started := cuda.cuInit(0))[0] == cuda.CUresult.CUDA_ERROR_NO_DEVICE:
            return 0
        if started[0] == cuda.CUresult.CUDA_ERROR_NOT_INITIALIZED:
            raise JudgeError(_FORKED)
        checked(started)
        if checked(cuda.cuDriverGetVersion()) < MIN_DRIVER:
            raise JudgeError(f"the GPU's driver is too old for CUDA 13; {_DRIVER_FIX}")
        return checked(cuda.cuDeviceGetCount())
    except (DriverError, RuntimeError) as error:
        if all(node.name == "dxg" for node in nodes):
            return 0  # WSL has that node whoever made the graphics card.
        raise JudgeError(f"a GPU is present but unusable ({error}); {_DRIVER_FIX}") from None


def find_card(ordinal: int) -> Card:
    if not 0 <= ordinal < (count := card_count()):
        cause = f"there is no GPU {ordinal}: this machine has {count}" if count else NO_CARD
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        raise JudgeError(
            cause if visible is None else f"{cause} (CUDA_VISIBLE_DEVICES is '{visible}')"
        )
    from judge.forms.cuda.driver import checked, cuda

    device = checked(cuda.cuDeviceGet(ordinal))

    def attribute(name: str) -> int:
        which = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return checked(cuda.cuDeviceGetAttribute(which, device))

    name = checked(cuda.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
    major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
    if (major, minor) < MIN_CAPABILITY:
        raise JudgeError(f"CUDA 13 does not support the {name}; use --device cpu")
    if attribute("COMPUTE_MODE") != _DEFAULT_COMPUTE_MODE:
        raise JudgeError(
            f"the {name} is in exclusive-process or prohibited mode, and the judge and a "
            "submission each need a process on it; as root, run nvidia-smi --compute-mode=DEFAULT"
        )
    # A MIG device has a UUID of its own, and a name such as "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
    kind = "MIG" if "MIG" in name.split() else "GPU"
    return Card(
        ordinal=ordinal,
        name=name,
        uuid=f"{kind}-{UUID(bytes=checked(cuda.cuDeviceGetUuid(device)).bytes)}",
        capability=(major, minor),
        target=Target(
            # From Hopper on, the suffix unlocks the card's own instructions, such as wgmma.
            f"sm_{major}{minor}{'a' if major >= 9 else ''}",
            attribute("MULTIPROCESSOR_COUNT"),
            attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        ),
        l2_bytes=attribute("L2_CACHE_SIZE"),
        clock_hz=1e3 * attribute("CLOCK_RATE"),
        # Two transfers a clock, over a bus whose width is given in bits.
        bytes_per_second=2e3
        * attribute("MEMORY_CLOCK_RATE")
        * attribute("GLOBAL_MEMORY_BUS_WIDTH")
        / 8,
    )
