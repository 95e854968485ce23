"""Worker processes in which torch's float32 is float32."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch


def _prepare() -> None:
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False


def float32_pool(jobs: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _prepare)
