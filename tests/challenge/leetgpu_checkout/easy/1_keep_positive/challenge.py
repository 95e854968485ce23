"""Finished tensors from the global generator; one output is promised to start as zeros."""

import ctypes

import torch
from core.challenge_base import FLOATS, INTS, ChallengeBase


class Challenge(ChallengeBase):
    name = "Keep the positive values"

    def reference_impl(self, x, kept, count, N):
        assert x.dtype == kept.dtype == torch.float32
        positive = x[x > 0]
        kept[: len(positive)] = positive
        count[0] = len(positive)

    def get_solve_signature(self):
        return {
            "x": (FLOATS, "in"),
            "N": (ctypes.c_size_t, "in"),
            "kept": (FLOATS, "out"),
            "count": (INTS, "out"),
        }

    def test(self, n):
        return {
            "x": torch.empty(n, device=self.device).normal_(),
            "N": n,
            "kept": torch.zeros(n, device=self.device),
            "count": torch.empty(1, dtype=torch.int32, device=self.device),
        }
