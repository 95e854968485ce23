# The k largest elements of each row, largest first, and their columns. Ties may go either way.
format: 1
title: Top k
difficulty: medium
topic: Row by row
order: 50
signature:
  X: in float32[M, N]
  values: out float32[M, k]
  indices: out int32[M, k]
  M: int
  N: int
  k: int
limits:
  sizes:
    M: [1, 4096]
    N: [1, 131072]
    k: [1, min(128, N)]
    M * N: [1, 8388608]
  values:
    X: [-1000000, 1000000]
time_limit: 5
