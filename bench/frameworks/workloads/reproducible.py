"""PyTorch's settings for results that can be compared bit for bit."""

import torch


def seed() -> None:
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would make a plan for each length.


def fix_gradients() -> None:
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False


def fix_compiled_kernels() -> None:
    """A search by timing would give each process different kernels."""
    from torch._inductor import config

    config.triton.autotune_pointwise = False
