# One query per head, over the first lengths[b] tokens of its own sequence b:
#   output[b, h] = softmax(Q[b, h] keysᵀ / √head_dim) values
# Token j's key is K[block_table[b, j // page_size], j % page_size, g], and likewise its value, where
# g = h // (num_q_heads / num_kv_heads). Unused slots hold NaN, and unused table entries −1.
# The weights exp(s − max s) may be rounded to bfloat16. Scores and sums must be float32.
format: 1
title: Paged attention
difficulty: hard
topic: Attention at scale
order: 440
signature:
  Q: in bfloat16[batch, num_q_heads, head_dim]
  K: in bfloat16[num_pages, page_size, num_kv_heads, head_dim]
  V: in bfloat16[num_pages, page_size, num_kv_heads, head_dim]
  block_table: in int32[batch, max_pages]
  lengths: in int32[batch]
  output: out bfloat16[batch, num_q_heads, head_dim]
  batch: int
  num_q_heads: int
  num_kv_heads: int
  head_dim: int
  num_pages: int
  page_size: int
  max_pages: int
limits:
  sizes:
    batch: [1, 256]
    num_q_heads: [1, 64]
    num_kv_heads: [1, 64]
    head_dim: [64, 128]
    num_pages: [1, 8192]
    page_size: [16, 256]
    max_pages: [1, num_pages]
    num_pages * page_size * num_kv_heads * head_dim: [1024, 67108864]
    batch * max_pages * page_size * num_kv_heads * head_dim: [1024, 134217728]
  rules:
    - num_q_heads % num_kv_heads == 0
    - num_q_heads <= 16 * num_kv_heads
    - head_dim % 64 == 0
    - page_size % 16 == 0
  values:
    Q: [-10000, 10000]
    keys: [-10000, 10000]
    values: [-1000000, 1000000]
    scores: [-65000, 65000]
time_limit: 5
