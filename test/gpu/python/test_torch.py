"""What PyTorch expects of its allocator."""

import ctypes
import gc
import threading

import pytest
import torch
from programs import GIB, MIB, bytes_by_tag, run
from tensors import SIZE, empty, filled, stall, values

import warmpool
from warmpool.lib import _native

warmpool.torch.install()


def test_the_nccl_that_pytorch_loads_leaves_the_pool_its_pages():
    assert not _native.is_backing_whole(0)


def test_tensors_are_tagged_blocks_of_the_pool():
    warmpool.torch.install()
    plain = filled(3)
    with warmpool.tag("kv-cache"):
        cache = empty(2 * SIZE)
    assert torch.cuda.get_allocator_backend() == "warmpool"
    assert bytes_by_tag() == {"torch": plain.nbytes, "torch/kv-cache": cache.nbytes}
    assert values(plain) == {3}


def test_an_empty_tensor_is_null():
    tensor = empty(0)
    tensor.record_stream(torch.cuda.Stream())
    assert tensor.data_ptr() == 0


def declare_by_record_stream(tensor, side):
    tensor.record_stream(side)
    return tensor


def declare_by_dlpack(tensor, side):
    return torch.from_dlpack(tensor)


@pytest.mark.parametrize("declare", [declare_by_record_stream, declare_by_dlpack])
def test_a_tensor_is_not_reused_while_a_side_stream_reads_it(declare):
    own, side = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(own):
        source, result, other = filled(1), empty(), filled(2)
        address = source.data_ptr()
    side.wait_stream(own)
    with torch.cuda.stream(side):
        borrowed = declare(source, side)
        stall()
        result.copy_(borrowed)
    del source, borrowed
    with torch.cuda.stream(own):
        later = [empty().copy_(other) for _ in range(4)]
    assert address not in [tensor.data_ptr() for tensor in later]
    torch.cuda.synchronize()
    assert values(result) == {1}


def test_a_tensor_outlives_its_external_stream():
    handle = ctypes.c_ulonglong()
    torch.cuda.init()
    assert int(torch.cuda.cudart().cudaStreamCreate(ctypes.addressof(handle))) == 0
    with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
        tensor = filled(1)
    assert int(torch.cuda.cudart().cudaStreamDestroy(handle.value)) == 0
    live = warmpool.stats().live_bytes
    del tensor
    assert warmpool.stats().live_bytes == live - SIZE


def test_a_new_external_stream_does_not_reuse_a_tensor_of_a_destroyed_one():
    def external_stream():
        handle = ctypes.c_ulonglong()
        assert int(torch.cuda.cudart().cudaStreamCreate(ctypes.addressof(handle))) == 0
        return torch.cuda.ExternalStream(handle.value)

    torch.cuda.init()
    with torch.cuda.stream(first := external_stream()):
        tensor = filled(1)
    assert int(torch.cuda.cudart().cudaStreamDestroy(first.cuda_stream)) == 0
    with torch.cuda.stream(second := external_stream()):  # It usually has the same handle.
        address = tensor.data_ptr()
        del tensor
        assert empty().data_ptr() != address
    assert int(torch.cuda.cudart().cudaStreamDestroy(second.cuda_stream)) == 0


def test_a_cache_that_is_made_again_has_the_same_addresses():
    """Otherwise torch.compile records its graphs again for each call of a model's generate."""

    def generate():
        cache = []
        for _ in range(12):
            temporaries = [empty(size) for size in (3000, 200_000, 3 * MIB)]
            cache += [empty(size) for size in (8, 200_000, 200_000, 2 * MIB)]
            del temporaries
        return [tensor.data_ptr() for tensor in cache]

    layouts = [generate() for _ in range(8)]
    assert all(layout == layouts[2] for layout in layouts[3:])


def test_threads_without_a_context_allocate_and_free():
    tensors = [filled(1)]
    for work in (tensors.clear, lambda: tensors.append(empty())):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert bytes_by_tag() == {"torch": SIZE}


@pytest.mark.parametrize("size", [2 * GIB, 1 << 62])
def test_out_of_memory_can_be_caught(one_gib, size):
    failures = warmpool.stats().failed_allocations
    with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory\. warmpool: cannot"):
        empty(size)
    assert warmpool.stats().failed_allocations == failures + 1
    assert values(filled(4)) == {4}


def test_garbage_is_collected_before_memory_runs_out(one_gib):
    retries = torch.cuda.memory_stats()["num_alloc_retries"]
    failures = warmpool.stats().failed_allocations
    gc.disable()
    try:
        cycle = [empty(700 * MIB)]
        cycle.append(cycle)
        del cycle
        empty(700 * MIB)
    finally:
        gc.enable()
    assert torch.cuda.memory_stats()["num_alloc_retries"] == retries + 1
    assert warmpool.stats().failed_allocations == failures


@pytest.mark.parametrize("empty_cache", [torch.cuda.empty_cache, torch.accelerator.empty_cache])
def test_empty_cache_gives_memory_back(empty_cache):
    empty(GIB)
    assert torch.cuda.memory_reserved() >= GIB
    empty_cache()
    assert torch.cuda.memory_reserved() == warmpool.stats().reserved_bytes == 0


def test_peaks_are_kept_and_reset():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    kept = empty(1000)
    empty(64 * MIB)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() == 1024
    assert torch.cuda.max_memory_allocated() == 64 * MIB + 1024
    assert torch.cuda.max_memory_reserved() > 64 * MIB
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_allocated() == 1024
    assert torch.cuda.max_memory_reserved() < 64 * MIB
    assert "Allocated memory" in torch.cuda.memory_summary()
    assert kept.data_ptr() in [segment["address"] for segment in torch.cuda.memory_snapshot()]


def test_raw_allocations_and_resized_storages_are_served():
    address = torch.cuda.caching_allocator_alloc(SIZE, stream=torch.cuda.Stream())
    storage = filled(5).untyped_storage()
    storage.resize_(2 * SIZE)
    assert bytes_by_tag() == {"torch": 3 * SIZE}
    torch.cuda.caching_allocator_delete(address)
    storage.resize_(0)
    assert bytes_by_tag() == {}


def test_install_starts_no_cuda_and_stacks_are_pythons():
    output = run(
        """
        import ctypes, programs, torch, warmpool
        warmpool.torch.install()
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3
        def load_weights():
            return torch.empty(1 << 20, device="cuda")
        weights = load_weights()
        print(programs.holders())
        """,
        WARMPOOL_STACKS="all",
    )
    assert "('torch', ['load_weights (" in output


def test_a_late_install_fails_and_pytorchs_snapshot_converts(tmp_path):
    output = run(
        f"""
        import torch, warmpool
        early = torch.empty(100, device="cuda")
        torch.cuda.memory._record_memory_history(context=None)
        torch.empty(200, device="cuda")
        torch.cuda.memory._dump_snapshot("{tmp_path}/snapshot")
        try:
            warmpool.torch.install()
        except warmpool.Error as error:
            print(error)
        """
    )
    assert "already started CUDA" in output
    warmpool.torch.snapshot_to_trace(tmp_path / "snapshot", tmp_path / "trace")
    rows = [line.split(",") for line in (tmp_path / "trace").read_text().splitlines()[1:]]
    assert [(row[0], row[2]) for row in rows] == [
        ("alloc", "400"),
        ("alloc", "800"),
        ("free", "800"),
    ]
