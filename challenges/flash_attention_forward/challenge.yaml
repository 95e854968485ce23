# For each of H independent heads, with s[i, j] = scale · Q[i]·K[j] and j over the keys that i sees:
#   m[i] = max s[i, j]
#   l[i] = Σ exp(s[i, j] − m[i])
#   O[i] = Σ exp(s[i, j] − m[i]) · V[j] / l[i]
# `mask` says which keys query i sees:
#   0  none          every key
#   1  causal        j ≤ i
#   2  key padding   j < extent; the other rows of K and V hold finite garbage
#   3  window        i − extent < j ≤ i
format: 1
title: FlashAttention, forward
difficulty: hard
topic: Attention in training
order: 310
signature:
  Q: in float32[H, M, d]
  K: in float32[H, N, d]
  V: in float32[H, N, d]
  O: out float32[H, M, d]
  l: out float32[H, M]
  m: out float32[H, M]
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
    scores: [-65000, 65000]
time_limit: 2
