"""The files test_torch*.py use only copies, so they also run on the simulated driver."""

import gc
import os

import pytest
from programs import GIB


@pytest.fixture(autouse=True)
def leaves_no_violation():
    gc.collect()
    yield
    if os.getenv("WARMPOOL_DRIVER") == "sim":
        import simulated

        assert simulated.take_violations() == ""


@pytest.fixture
def one_gib():
    """Lets PyTorch reserve one more GiB."""
    import torch

    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((GIB + torch.cuda.memory_reserved()) / total)
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)
