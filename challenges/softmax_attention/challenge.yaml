# output = softmax(Q Kᵀ / √d) V, with no mask.
format: 1
title: Softmax attention
difficulty: easy
topic: Attention
order: 100
signature:
  Q: in float32[M, d]
  K: in float32[N, d]
  V: in float32[N, d]
  output: out float32[M, d]
  M: int
  N: int
  d: int
limits:
  sizes:
    M: [1, 100000]
    N: [1, 100000]
    d: [1, 128]
    M * N: [1, 100000000]
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 5
