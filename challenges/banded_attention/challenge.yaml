# All query heads share one KV head. The queries are the last positions of the sequence: query i is
# at p = num_keys − num_queries + i, and sees the keys j ≤ p. With t = p − j,
#   s[h, i, j] = Q[h, i]·K[j] / √head_dim + (bias[t] if t < band, else 0)
#   output[h] = softmax(s[h]) V
# Keys beyond the band are still seen; they only have no bias.
# Q and the weights exp(s − max s) may be rounded to half for the products. Sums must be float32.
format: 1
title: Banded attention over a long context
difficulty: hard
topic: Attention at scale
order: 420
signature:
  Q: in float32[num_heads, num_queries, head_dim]
  K: in float16[num_keys, head_dim]
  V: in float16[num_keys, head_dim]
  bias: in float32[band]
  output: out float32[num_heads, num_queries, head_dim]
  num_heads: int
  num_queries: int
  num_keys: int
  head_dim: int
  band: int
limits:
  sizes:
    num_heads: [1, 8]
    num_queries: [1, 512]
    num_keys: [1, 131072]
    head_dim: [8, 128]
    band: [1, 1024]
  rules:
    - num_queries <= num_keys
    - head_dim % 8 == 0
  values:
    Q: [-100, 100]
    K: [-100, 100]
    V: [-10000, 10000]
    bias: [-100, 100]
    scores: [-200, 200]
time_limit: 10
gates:
  output:
    nmse: 2e-6
