"""MemPools that have an allocator of their own."""

import ctypes
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_void_p

import pytest
import torch
from programs import GIB, MIB
from tensors import SIZE, empty, filled, values

import warmpool

warmpool.torch.install()

driver = ctypes.CDLL("libcuda.so.1")


@CFUNCTYPE(c_void_p, c_size_t, c_int, c_void_p)
def allocate(size, device, stream):
    address = c_void_p()
    return None if driver.cuMemAlloc_v2(byref(address), c_size_t(size)) else address.value


@CFUNCTYPE(None, c_void_p, c_size_t, c_int, c_void_p)
def free(address, size, device, stream):
    driver.cuMemFree_v2(c_void_p(address))


def new_pool():
    empty()  # The driver's calls need a context.
    torch.cuda.empty_cache()
    addresses = (ctypes.cast(function, c_void_p).value for function in (allocate, free))
    return torch.cuda.MemPool(torch._C._cuda_customAllocator(*addresses))


def test_its_segments_count_as_reserved():
    pool = new_pool()
    before = torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.use_mem_pool(pool):
        tensor = filled(7)
    assert warmpool.stats().reserved_bytes == before
    assert torch.cuda.memory_reserved() == before + SIZE
    assert sum(segment["total_size"] for segment in torch.cuda.memory_snapshot()) == before + SIZE
    assert values(tensor) == {7}
    with torch.cuda.use_mem_pool(pool):
        empty(4 * SIZE)
    del tensor, pool
    assert torch.cuda.memory_reserved() == before
    assert torch.cuda.max_memory_reserved() == before + 5 * SIZE


def test_the_fraction_refuses_it_what_other_tensors_have(one_gib):
    pool = new_pool()
    other = empty(600 * MIB)
    with torch.cuda.use_mem_pool(pool):
        with pytest.raises(torch.OutOfMemoryError, match="the memory fraction allows") as refusal:
            empty(600 * MIB)
        assert str(refusal.value).count("CUDA out of memory") == 1
        del other
        before = warmpool.stats().reserved_bytes
        empty(600 * MIB)
    assert warmpool.stats().reserved_bytes <= before - 176 * MIB


def test_the_fraction_refuses_other_tensors_what_it_has(one_gib):
    pool = new_pool()
    with torch.cuda.use_mem_pool(pool):
        tensor = empty(600 * MIB)
    with pytest.raises(torch.OutOfMemoryError):
        empty(600 * MIB)
    del tensor, pool
    empty(900 * MIB)


def test_a_later_fraction_counts_what_it_has():
    pool = new_pool()
    with torch.cuda.use_mem_pool(pool):
        empty(600 * MIB)
    torch.cuda.set_per_process_memory_fraction(GIB / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(torch.OutOfMemoryError):
            empty(600 * MIB)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_pool_gives_way_to_it():
    pool = new_pool()
    size = torch.cuda.mem_get_info()[0] // 5 * 3
    empty(size)
    with torch.cuda.use_mem_pool(pool):
        kept = empty(size)
        with pytest.raises(torch.OutOfMemoryError, match=r"^CUDA out of memory\. warmpool: cannot"):
            empty(kept.nbytes)
    assert values(filled(3)) == {3}
