"""torch's random numbers decide the output."""

import torch
from core.challenge_base import FLOATS, INTS, ChallengeBase, OutTensor, RandTensor


class Challenge(ChallengeBase):
    name = "Sample a token"

    def reference_impl(self, weights, token):
        token.copy_(torch.multinomial(weights, 1))

    def get_solve_signature(self):
        return {"weights": (FLOATS, "in"), "token": (INTS, "out")}

    def test(self, n):
        return {"weights": RandTensor((n,), 1, 2), "token": OutTensor((1,), "int32")}
