# output[i] = Σ over j ≤ i of (Q[i]·K[j] / √d_model) · gamma^(i − j) · V[j]. There is no softmax.
format: 1
title: Decaying causal attention
difficulty: medium
topic: Masks and biases
order: 230
signature:
  Q: in float32[seq_len, d_model]
  K: in float32[seq_len, d_model]
  V: in float32[seq_len, d_model]
  output: out float32[seq_len, d_model]
  seq_len: int
  d_model: int
  gamma: float
limits:
  sizes:
    seq_len: [1, 8192]
    d_model: [1, 256]
  rules:
    - 0 < gamma <= 1
  values:
    Q: [-10000, 10000]
    K: [-10000, 10000]
    V: [-10000, 10000]
time_limit: 2
