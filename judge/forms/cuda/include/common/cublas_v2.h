#error cuBLAS is not allowed: write the kernels yourself (CUB, Thrust and libcu++ are allowed)
