"""Every element of the timed answer is smaller than atol."""

import torch
from core.challenge_base import FLOATS, ChallengeBase, OutTensor, RandTensor


class Challenge(ChallengeBase):
    name = "Softmax"
    atol = 1e-3
    sizes = (2, 7, 5000)

    def reference_impl(self, x, out):
        out.copy_(torch.softmax(x, dim=0))

    def get_solve_signature(self):
        return {"x": (FLOATS, "in"), "out": (FLOATS, "out")}

    def test(self, n):
        return {"x": RandTensor((n,), -1, 1), "out": OutTensor((n,))}
