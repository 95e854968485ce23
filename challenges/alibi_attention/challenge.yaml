# output = softmax(Q Kᵀ / √d + B) V with B[i, j] = alpha·(i − j), and no mask.
format: 1
title: Attention with linear biases
difficulty: medium
topic: Masks and biases
order: 220
signature:
  Q: in float32[M, d]
  K: in float32[N, d]
  V: in float32[N, d]
  output: out float32[M, d]
  M: int
  N: int
  d: int
  alpha: float
limits:
  sizes:
    M: [1, 2048]
    N: [1, 2048]
    d: [1, 1024]
    alpha: [-1, 1]
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 5
