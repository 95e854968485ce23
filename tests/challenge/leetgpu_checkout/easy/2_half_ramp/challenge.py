"""Every kind of spec, half behind a uint16 pointer, and a reference that uses `self.device`."""

import ctypes

import torch
from core import challenge_base as base


class Challenge(base.ChallengeBase):
    name = "Add a ramp"
    atol = rtol = 1e-2

    def reference_impl(self, x, y, steps, offset, out, scale):
        ramp = torch.arange(len(x), device=self.device) * scale
        out.copy_(x.float() + y + steps + offset + ramp)

    def get_solve_signature(self):
        return {
            "x": (ctypes.POINTER(ctypes.c_uint16), "in"),
            "y": (base.FLOATS, "in"),
            "steps": (base.INTS, "in"),
            "offset": (base.FLOATS, "in"),
            "out": (base.FLOATS, "out"),
            "scale": (ctypes.c_float, "in"),
        }

    def test(self, n):
        return {
            "x": base.RandTensor((n,), 2, 3, "float16"),
            "y": base.RandnTensor((n,), 100, 1),
            "steps": base.RandIntTensor((n,), 4, 6),
            "offset": base.FullTensor((n,), 1.5),
            "out": base.OutTensor((n,)),
            "scale": 0.1,
        }
