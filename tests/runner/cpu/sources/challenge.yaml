format: 1
title: Probe
signature:
  X: in float32[N]
  Y: out float32[N]
  N: int
  mode: int
time_limit: 2
device_memory_mib: 512
host_memory_mib: 128
