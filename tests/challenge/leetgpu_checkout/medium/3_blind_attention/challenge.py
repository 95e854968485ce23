"""Scores in the thousands, at a tolerance that float32 cannot meet."""

import torch
from core.challenge_base import FLOATS, ChallengeBase, OutTensor, RandTensor


class Challenge(ChallengeBase):
    name = "Attention on large values"
    sizes = (1, 2, 400)

    def reference_impl(self, Q, K, V, out):
        out.copy_(torch.softmax(Q @ K.T / 128**0.5, dim=1) @ V)

    def get_solve_signature(self):
        return dict.fromkeys("QKV", (FLOATS, "in")) | {"out": (FLOATS, "out")}

    def test(self, n):
        return dict.fromkeys("QKV", RandTensor((n, 128), -100, 100)) | {"out": OutTensor((n, 128))}
