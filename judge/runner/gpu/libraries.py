"""Has the driver load the kernels that a grading uses, before they are needed."""

import torch

from judge.runner.gpu.strangers import watch_kernel


def load_kernels(device: str) -> None:
    """A first use of each takes a while, and needs no interpreter lock. The slowest come first."""
    x = torch.ones(2, 64, 64, dtype=torch.float64, device=device)
    for each in (x, x.float()):
        each.bmm(each)
    torch.searchsorted(x.sort().values, x)
    torch.cat([x.sum(-1), x.amax(-1), x.norm(1, -1), x.cumsum(-1)[0, :2]])
    torch.where(x > x, x.exp(), x.sqrt()).sub_(x).mul_(x).div_(x).abs_().nan_to_num_().any().item()
    watch_kernel(x.device.index)
