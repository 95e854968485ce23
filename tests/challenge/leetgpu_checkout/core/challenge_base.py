"""Our own stand-in for the `core` of a LeetGPU checkout: the same names and fields."""

import ctypes
from dataclasses import make_dataclass

FLOATS = ctypes.POINTER(ctypes.c_float)
INTS = ctypes.POINTER(ctypes.c_int)


def _spec(name, *fields, dtype="float32"):
    return make_dataclass(name, ["shape", *fields, ("dtype", str, dtype)])


RandTensor = _spec("RandTensor", "low", "high")
RandnTensor = _spec("RandnTensor", "mean", "std")
RandIntTensor = _spec("RandIntTensor", "low", "high", dtype="int32")
FullTensor = _spec("FullTensor", "value")
OutTensor = _spec("OutTensor")


class ChallengeBase:
    """A directory gives `test(n)`, and optionally the three sizes."""

    atol = rtol = 1e-5
    sizes = (2, 7, 64)

    def __init__(self, device="cuda"):
        self.device = device

    def generate_example_test(self):
        return self.test(self.sizes[0])

    def generate_functional_test(self):
        return [self.test(self.sizes[1])]

    def generate_performance_test(self):
        return self.test(self.sizes[2])
