# Y[i, j] = exp(X[i, j]) / Σₖ exp(X[i, k]). An element may be −∞, but not a whole row.
format: 1
title: Softmax
difficulty: medium
topic: Row by row
order: 30
signature:
  X: in float32[M, N]
  Y: out float32[M, N]
  M: int
  N: int
limits:
  sizes:
    M: [1, 16384]
    N: [1, 262144]
    M * N: [1, 16777216]
  values:
    unmasked: [-100000, 100000]
    maxima: [-100000, 100000]
time_limit: 2
