# output[:, h] = softmax(Q[:, h] K[:, h]ᵀ / √D) V[:, h] for each head h, with no mask.
format: 1
title: Cross-attention
difficulty: medium
topic: Attention
order: 130
signature:
  Q: in float32[M, H, D]
  K: in float32[N, H, D]
  V: in float32[N, H, D]
  output: out float32[M, H, D]
  M: int
  N: int
  H: int
  D: int
limits:
  sizes:
    M: [1, 4096]
    N: [1, 4096]
    H: [1, 64]
    D: [1, 256]
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 2
