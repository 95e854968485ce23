# One query per head, over the whole cache of its own sequence b, with no mask:
#   output[b, h] = softmax(Q[b, h] K[b, g]ᵀ / √head_dim) V[b, g]
# where g = h // (num_q_heads / num_kv_heads): consecutive query heads share a KV head.
format: 1
title: Decode attention
difficulty: hard
topic: Attention at scale
order: 400
signature:
  Q: in float32[batch, num_q_heads, head_dim]
  K: in float32[batch, num_kv_heads, cache_len, head_dim]
  V: in float32[batch, num_kv_heads, cache_len, head_dim]
  output: out float32[batch, num_q_heads, head_dim]
  batch: int
  num_q_heads: int
  num_kv_heads: int
  cache_len: int
  head_dim: int
limits:
  sizes:
    batch: [1, 64]
    num_q_heads: [1, 64]
    num_kv_heads: [1, 64]
    cache_len: [1, 131072]
    head_dim: [8, 256]
    batch * num_kv_heads * cache_len * head_dim: [8, 16777216]
  rules:
    - num_q_heads % num_kv_heads == 0
    - head_dim % 8 == 0
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 5
