"""The CUDA driver's calls that the judge and its child share."""

from typing import Any

from cuda.bindings import driver as cuda

GRANULE = 2 * 2**20
_FENCE = 64 * 2**30
SHAREABLE = cuda.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

ADDRESS_FAULTS = frozenset(
    int(getattr(cuda.CUresult, f"CUDA_ERROR_{name}"))
    for name in ("ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE")
)
FATAL = ADDRESS_FAULTS | {
    int(getattr(cuda.CUresult, f"CUDA_ERROR_{name}"))
    for name in (
        "ASSERT",
        "HARDWARE_STACK_ERROR",
        "ILLEGAL_INSTRUCTION",
        "INVALID_PC",
        "LAUNCH_FAILED",
    )
}
"""A kernel's faults, after which every call in its context fails with the same code."""
OUT_OF_MEMORY = int(cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY)


class DriverError(Exception):
    def __init__(self, status: int) -> None:
        self.status = int(status)
        super().__init__(describe_status(self.status))


def describe_status(status: int) -> str:
    """The runtime's error codes are the driver's, wherever both have one."""
    try:
        _, text = cuda.cuGetErrorString(cuda.CUresult(status))
    except ValueError:
        text = None
    return text.decode() if text else f"CUDA error {status}"


def checked(result: tuple[Any, ...]) -> Any:
    """The value that a binding returns after its status."""
    if result[0]:
        raise DriverError(result[0])
    return result[1] if len(result) == 2 else result[1:]


def location(ordinal: int) -> Any:
    place = cuda.CUmemLocation()
    place.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    place.id = ordinal
    return place


class Mapping:
    """Physical memory mapped between unmapped fences, so that a far overrun faults."""

    def __init__(self, handle: Any, size: int, ordinal: int) -> None:
        self.size = size
        self._reserved = checked(cuda.cuMemAddressReserve(size + 2 * _FENCE, GRANULE, 0, 0))
        self.address = int(self._reserved) + _FENCE
        checked(cuda.cuMemMap(self.address, size, 0, handle, 0))
        access = cuda.CUmemAccessDesc()
        access.location = location(ordinal)
        access.flags = cuda.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        checked(cuda.cuMemSetAccess(self.address, size, [access], 1))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": (self.size,),
            "typestr": "|u1",
            "data": (self.address, False),
            "version": 3,
        }

    def close(self) -> None:
        cuda.cuMemUnmap(self.address, self.size)
        cuda.cuMemAddressFree(self._reserved, self.size + 2 * _FENCE)
