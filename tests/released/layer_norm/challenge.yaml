format: 1
title: Layer normalisation
difficulty: easy

# The arguments, in order. A tensor is "in", "out" or "inout", with a type and a shape.
signature:
  X: in float32[M, N]
  gamma: in float32[N]
  beta: in float32[N]
  Y: out float32[M, N]
  M: int
  N: int
  eps: float

# The statement shows these. The cases must obey them, and reach them.
limits:
  sizes:
    M: [1, 70000]
    N: [1, 8192]
    M * N: [1, 2097152]
  rules:
    - eps > 0
  values:
    X: [-1100, 1100]
    gamma: [-2, 2]
    beta: [-2, 2]

# Seconds for one call. A plain kernel should meet it five times over.
time_limit: 1
