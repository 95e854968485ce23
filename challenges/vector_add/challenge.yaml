# C[i] = A[i] + B[i].
format: 1
title: Vector addition
difficulty: easy
topic: First steps
order: 10
signature:
  A: in float32[N]
  B: in float32[N]
  C: out float32[N]
  N: int
limits:
  sizes:
    N: [1, 33554432]
  values:
    A: [-1000000, 1000000]
    B: [-1000000, 1000000]
time_limit: 1
