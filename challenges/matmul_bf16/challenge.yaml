# C = A B, in bfloat16 with float32 sums. Only the result is rounded.
format: 1
title: Matrix product in bfloat16
difficulty: medium
topic: Matrix products
order: 60
signature:
  A: in bfloat16[M, K]
  B: in bfloat16[K, N]
  C: out bfloat16[M, N]
  M: int
  N: int
  K: int
limits:
  sizes:
    M: [1, 4096]
    N: [1, 4096]
    K: [1, 16384]
    M * K: [1, 16777216]
    K * N: [1, 16777216]
  values:
    A: [-1048576, 1048576]
    B: [-1048576, 1048576]
time_limit: 5
