# total[0] = X[0] + X[1] + ... + X[N − 1], in any order.
format: 1
title: Sum of a vector
difficulty: easy
topic: First steps
order: 20
signature:
  X: in float32[N]
  total: out float32[1]
  N: int
limits:
  sizes:
    N: [1, 67108864]
  values:
    X: [-10000, 10000]
time_limit: 2
