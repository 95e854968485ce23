# output = softmax(Q Kᵀ / √d) V, where query i sees the keys j ≤ i that are sinks (j < num_sinks)
# or in its window (j > i − window_size).
format: 1
title: Attention with sinks
difficulty: medium
topic: Masks and biases
order: 210
signature:
  Q: in float32[M, d]
  K: in float32[M, d]
  V: in float32[M, d]
  output: out float32[M, d]
  M: int
  d: int
  num_sinks: int
  window_size: int
limits:
  sizes:
    M: [1, 10000]
    d: [1, 128]
    num_sinks: [1, min(16, M)]
    window_size: [1, M]
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 2
