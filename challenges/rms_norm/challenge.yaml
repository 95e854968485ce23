# With h = X + residual: residual = h, and Y = h / √(mean of h² over its row + eps) · weight.
# h and the normalised value may each be rounded to bfloat16. The sum must be float32.
format: 1
title: RMS norm with a residual
difficulty: medium
topic: Row by row
order: 40
signature:
  X: in bfloat16[M, N]
  residual: inout bfloat16[M, N]
  weight: in bfloat16[N]
  Y: out bfloat16[M, N]
  M: int
  N: int
  eps: float
limits:
  sizes:
    M: [1, 16384]
    N: [1, 32768]
    M * N: [1, 16777216]
  rules:
    - eps > 0
  values:
    X: [-10000, 10000]
    residual: [-10000, 10000]
    weight: [-4, 4]
time_limit: 1
