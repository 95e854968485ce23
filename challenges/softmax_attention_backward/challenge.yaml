# The gradients of Σ dO ∘ O with respect to Q, K and V, where O = softmax(Q Kᵀ / √d) V.
format: 1
title: Softmax attention, backward
difficulty: hard
topic: Attention in training
order: 300
signature:
  Q: in float32[M, d]
  K: in float32[N, d]
  V: in float32[N, d]
  dO: in float32[M, d]
  dQ: out float32[M, d]
  dK: out float32[N, d]
  dV: out float32[N, d]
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
    dO: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 5
