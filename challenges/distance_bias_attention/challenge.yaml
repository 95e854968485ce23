# For each of H heads, query i sees the keys j ≤ i, and all heads share one bias per distance:
#   s[h, i, j] = Q[h, i]·K[h, j] / √d + bias[i − j]
#   output[h] = softmax(s[h]) V[h]
# The scaled Q and the weights exp(s − max s) may be rounded to half for the products. Sums must be
# float32. The memory limit leaves no room for an L × L table of biases or scores.
format: 1
title: Attention with a bias per distance
difficulty: hard
topic: Attention at scale
order: 410
signature:
  Q: in float16[H, L, d]
  K: in float16[H, L, d]
  V: in float16[H, L, d]
  bias: in float16[L]
  output: out float16[H, L, d]
  H: int
  L: int
  d: int
limits:
  sizes:
    H: [1, 16]
    L: [1, 32768]
    d: [8, 128]
  rules:
    - d % 8 == 0
  values:
    Q: [-100, 100]
    K: [-100, 100]
    V: [-10000, 10000]
    bias: [-100, 100]
    scores: [-200, 200]
time_limit: 10
device_memory_mib: 512
gates:
  output:
    relative_error: 2 ** -8
