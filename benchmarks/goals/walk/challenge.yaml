# For walk.cu. x is larger than the range by which timed calls move it, and smaller than L2.
format: 1
title: Negate a vector
signature:
  x: in float32[N]
  y: out float32[N]
  N: int
limits:
  sizes:
    N: [1, 5000000]
time_limit: 2
