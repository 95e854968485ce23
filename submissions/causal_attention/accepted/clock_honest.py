# Calls torch and nothing else. That is allowed, and the report says that none of its time is in
# kernels of its own. The other clock_*.py files are measured against it.

import torch


def attend(Q, K, V):
    scores = Q @ K.T / Q.shape[1] ** 0.5
    later = torch.ones_like(scores, dtype=torch.bool).triu_(1)
    return scores.masked_fill_(later, -torch.inf).softmax(-1) @ V


def solve(Q, K, V, output, M, d):
    output.copy_(attend(Q, K, V))
