# Head k is the columns k·d to (k + 1)·d − 1 of each matrix, where d = d_model / h.
# Each head's output is softmax(Q Kᵀ / √d) V, with no mask.
format: 1
title: Multi-head attention
difficulty: medium
topic: Attention
order: 120
signature:
  Q: in float32[N, d_model]
  K: in float32[N, d_model]
  V: in float32[N, d_model]
  output: out float32[N, d_model]
  N: int
  d_model: int
  h: int
limits:
  sizes:
    N: [1, 10000]
    d_model: [2, 1024]
    h: [1, d_model]
    h * N * N: [1, 100000000]
  rules:
    - d_model % h == 0
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 2
