"""An operation for which the budget has no rule."""

import torch
from core.challenge_base import FLOATS, ChallengeBase, OutTensor, RandTensor


class Challenge(ChallengeBase):
    name = "Bessel function"

    def reference_impl(self, x, out):
        assert x.dtype == torch.float32
        out.copy_(torch.special.bessel_j0(x / 3))

    def get_solve_signature(self):
        return {"x": (FLOATS, "in"), "out": (FLOATS, "out")}

    def test(self, n):
        return {"x": RandTensor((n,), -9, 9), "out": OutTensor((n,))}
