# output[h] = softmax(Q[h] K[g]ᵀ / √head_dim) V[g], with no mask, where
# g = h // (num_q_heads / num_kv_heads): consecutive query heads share a KV head.
format: 1
title: Grouped-query attention
difficulty: medium
topic: Attention
order: 140
signature:
  Q: in float32[num_q_heads, seq_len, head_dim]
  K: in float32[num_kv_heads, seq_len, head_dim]
  V: in float32[num_kv_heads, seq_len, head_dim]
  output: out float32[num_q_heads, seq_len, head_dim]
  num_q_heads: int
  num_kv_heads: int
  seq_len: int
  head_dim: int
limits:
  sizes:
    num_q_heads: [1, 64]
    num_kv_heads: [1, 64]
    seq_len: [1, 4096]
    head_dim: [8, 256]
  rules:
    - num_q_heads % num_kv_heads == 0
    - head_dim % 8 == 0
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
    scores: [-65000, 65000]
time_limit: 2
