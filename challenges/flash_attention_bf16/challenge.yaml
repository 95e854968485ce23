# In each sequence b, query i of head h sees the keys j ≤ i of its KV head g:
#   output[b, h] = softmax(Q[b, h] K[b, g]ᵀ / √head_dim) V[b, g]
# where g = h // (num_q_heads / num_kv_heads): consecutive query heads share a KV head.
# The weights exp(s − max s) may be rounded to bfloat16. Scores and sums must be float32.
format: 1
title: Flash attention in bfloat16
difficulty: hard
topic: Attention at scale
order: 430
signature:
  Q: in bfloat16[batch, num_q_heads, seq_len, head_dim]
  K: in bfloat16[batch, num_kv_heads, seq_len, head_dim]
  V: in bfloat16[batch, num_kv_heads, seq_len, head_dim]
  output: out bfloat16[batch, num_q_heads, seq_len, head_dim]
  batch: int
  num_q_heads: int
  num_kv_heads: int
  seq_len: int
  head_dim: int
limits:
  sizes:
    batch: [1, 64]
    num_q_heads: [1, 64]
    num_kv_heads: [1, 64]
    seq_len: [1, 16384]
    head_dim: [64, 128]
    batch * num_q_heads * seq_len: [1, 131072]
    batch * num_q_heads * seq_len ** 2: [1, 1073741824]
  rules:
    - num_q_heads % num_kv_heads == 0
    - head_dim % 64 == 0
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-1000000, 1000000]
    scores: [-65000, 65000]
time_limit: 10
device_memory_mib: 512
