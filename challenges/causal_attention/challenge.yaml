# output = softmax(Q Kᵀ / √d) V, where query i sees the keys j ≤ i.
format: 1
title: Causal attention
difficulty: medium
topic: Attention
order: 110
signature:
  Q: in float32[M, d]
  K: in float32[M, d]
  V: in float32[M, d]
  output: out float32[M, d]
  M: int
  d: int
limits:
  sizes:
    M: [1, 10000]
    d: [1, 128]
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 2
