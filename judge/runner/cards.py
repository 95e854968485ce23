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
    """0 where there is no card. A card that is present but unusable is a JudgeError."""
    nodes = [*Path("/dev").glob("nvidia[0-9]*"), *Path("/dev").glob("dxg")]
    if not nodes or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0
    from judge.forms.cuda.driver import DriverError, checked, cuda

    try:
        checked(cuda.cuInit(0))
        if checked(cuda.cuDriverGetVersion()) < MIN_DRIVER:
            raise JudgeError(f"the GPU's driver is too old for CUDA 13; {_DRIVER_FIX}")
        return checked(cuda.cuDeviceGetCount())
    except (DriverError, RuntimeError) as error:
        if all(node.name == "dxg" for node in nodes):
            return 0  # WSL has that node whoever made the graphics card.
        raise JudgeError(f"a GPU is present but unusable ({error}); {_DRIVER_FIX}") from None


def find_card(ordinal: int) -> Card:
    if not 0 <= ordinal < (count := card_count()):
        raise JudgeError(
            f"there is no GPU {ordinal}: this machine has {count}" if count else NO_CARD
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
    return Card(
        ordinal=ordinal,
        name=name,
        uuid=f"GPU-{UUID(bytes=checked(cuda.cuDeviceGetUuid(device)).bytes)}",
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
