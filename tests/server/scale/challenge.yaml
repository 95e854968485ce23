# The cheapest challenge to grade, for tests and benchmarks that need hundreds of real gradings.
format: 1
title: Scale a vector
difficulty: easy
signature:
  x: in float32[N]
  y: out float32[N]
  N: int
limits:
  sizes:
    N: [1, 1000]
  values:
    x: [-1, 1]
time_limit: 2
