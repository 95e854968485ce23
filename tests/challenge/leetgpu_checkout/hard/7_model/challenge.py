"""An argument that only Python can take."""

import torch
from core.challenge_base import ChallengeBase


class Challenge(ChallengeBase):
    name = "Run a model"

    def reference_impl(self, model, x):
        x.copy_(model(x))

    def get_solve_signature(self):
        return {"model": (torch.nn.Module, "in"), "x": (torch.Tensor, "inout")}

    def test(self, n):
        return {"model": torch.nn.Tanh(), "x": torch.ones(n)}
