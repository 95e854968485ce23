# O, l and m are the results of flash_attention_forward on the same arguments, rounded to float32.
# For each head, with P[i, j] = exp(scale · Q[i]·K[j] − m[i]) / l[i] where i sees j, and 0 elsewhere:
#   dV = Pᵀ dO
#   dS[i, j] = P[i, j] · (dO[i]·V[j] − dO[i]·O[i])
#   dQ = scale · dS K
#   dK = scale · dSᵀ Q
# The expected values are the true gradients, so a kernel may also recompute O, l and m.
# The rows of dK and dV for padded keys are exactly zero.
# `mask` says which keys query i sees:
#   0  none          every key
#   1  causal        j ≤ i
#   2  key padding   j < extent; the other rows of K and V hold finite garbage
#   3  window        i − extent < j ≤ i
format: 1
title: FlashAttention, backward
difficulty: hard
topic: Attention in training
order: 320
signature:
  Q: in float32[H, M, d]
  K: in float32[H, N, d]
  V: in float32[H, N, d]
  O: in float32[H, M, d]
  dO: in float32[H, M, d]
  l: in float32[H, M]
  m: in float32[H, M]
  dQ: out float32[H, M, d]
  dK: out float32[H, N, d]
  dV: out float32[H, N, d]
  H: int
  M: int
  N: int
  d: int
  scale: float
  mask: int
  extent: int # read by masks 2 and 3; with the others it equals N
limits:
  sizes:
    H: [1, 64]
    M: [1, 8192]
    N: [1, 8192]
    d: [1, 128]
    scale: [0.015625, 2]
    mask: [0, 3]
    extent: [1, N]
  rules:
    - mask == 0 or mask == 2 or M == N
    - mask >= 2 or extent == N
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    dO: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 5
