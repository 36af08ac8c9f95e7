"""Tensors that are filled and read by copies alone."""

import pytest
import torch
from programs import MIB

SIZE = 16 * MIB


def empty(size=SIZE):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def filled(value, size=SIZE):
    return torch.full((size,), value, dtype=torch.uint8).cuda()


def values(tensor):
    on_host = tensor.cpu()
    return {int(on_host.min()), int(on_host.max())}


def stall():
    """Keeps the current stream busy for about half a second."""
    torch.cuda._sleep(1 << 30)


def needs_release(release):
    return pytest.mark.skipif(torch.__version__ < release, reason=f"it needs PyTorch {release}")
