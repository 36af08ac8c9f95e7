"""Captures, and the private pools behind them."""

import threading

import pytest
import torch
from programs import GIB, MIB, bytes_by_tag, run
from tensors import SIZE, empty, filled, values

import warmpool

warmpool.torch.install()


def graph_bytes():
    torch.cuda.empty_cache()
    return bytes_by_tag().get("torch graphs", 0)


def test_a_graph_keeps_its_temporaries_until_it_is_gone():
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = source.clone().clone()
    assert graph_bytes() == 2 * SIZE
    bystanders = [filled(9) for _ in range(4)]
    source.copy_(filled(2))
    graph.replay()
    assert values(result) == {2}
    assert all(values(tensor) == {9} for tensor in bystanders)
    del graph, result
    assert graph_bytes() == 0


def test_graphs_share_a_pool():
    source, graphs = filled(1), [torch.cuda.CUDAGraph() for _ in range(3)]
    pool, result = torch.cuda.graph_pool_handle(), empty()
    for graph in graphs:
        with torch.cuda.graph(graph, pool=pool):
            result.copy_(source.clone())
    assert graph_bytes() == SIZE
    graphs[1].replay()
    assert values(result) == {1}


def test_an_input_that_is_dropped_in_the_capture_is_kept():
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = source.clone()
        del source
    torch.cuda.empty_cache()
    bystander = filled(9)
    graph.replay()
    assert values(result) == {1}
    assert values(bystander) == {9}


def test_a_capture_may_fork_and_record_streams():
    source, graph, side = filled(1), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        middle = source.clone()
        address = middle.data_ptr()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            result = middle.clone()
        middle.record_stream(side)
        del middle
        assert empty().data_ptr() != address
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    assert values(result) == {1}


def test_another_thread_allocates_and_frees_during_a_capture():
    source, graph, side = filled(1), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    tensors = [empty()]
    tensors[0].record_stream(side)

    def work():
        tensors.clear()
        tensors.append(empty(8 * SIZE))

    with torch.cuda.graph(graph):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        result = source.clone()
    graph.replay()
    assert values(result) == {1}
    assert tensors[0].nbytes == 8 * SIZE


def test_a_mem_pool_is_served_and_counted():
    pool, before = torch.cuda.MemPool(), torch.cuda.memory_allocated()
    with torch.cuda.use_mem_pool(pool):
        tensor = filled(1)
    assert graph_bytes() == SIZE
    assert torch.cuda.memory_allocated() == before + SIZE
    del tensor, pool
    assert graph_bytes() == 0
    assert torch.cuda.memory_allocated() == before


def test_a_pools_layout_is_restored_as_torch_compile_does():
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = source.clone()
    address, state = result.data_ptr(), torch._C._cuda_getCheckpointState(0, graph.pool())
    torch._C._free_And_Remove_DeleterFn(result.untyped_storage()._cdata)
    assert torch._C._cuda_checkPoolLiveAllocations(0, graph.pool(), set())

    storage = torch._C._construct_storage_from_data_pointer(address, result.device, SIZE)
    torch._C._cuda_setCheckpointPoolState(0, state, [], [storage._cdata])
    assert torch._C._has_Standard_Deleter(storage._cdata)
    assert torch._C._cuda_checkPoolLiveAllocations(0, graph.pool(), {address})
    del storage
    assert torch._C._cuda_checkPoolLiveAllocations(0, graph.pool(), set())


def test_out_of_memory_in_a_capture_can_be_caught():
    failures = warmpool.stats().failed_allocations
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(torch.OutOfMemoryError) as refusal:
            empty(1 << 39)
        result = source.clone()
    message = str(refusal.value)
    assert message.startswith("CUDA out of memory. warmpool: cannot allocate")
    assert message.count("CUDA out of memory") == 1 and "expandable" not in message
    assert warmpool.stats().failed_allocations == failures + 1
    graph.replay()
    assert values(result) == {1}


def test_captures_keep_the_pools_memory_and_later_tensors_addresses():
    """As a model's generate does, each round makes a new cache, and here always captures."""
    pool, graphs = torch.cuda.graph_pool_handle(), []

    def generate():
        cache = []
        torch.empty(SIZE, dtype=torch.uint8, pin_memory=True)
        for _ in range(4):
            temporaries = [empty(size) for size in (3000, 200_000, 4 * MIB, 11 * MIB, 90 * MIB)]
            cache += [empty(size) for size in (8, 200_000, 4_587_520, 4_587_520)]
            del temporaries
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            cache[3].copy_(cache[2].clone())
        return [tensor.data_ptr() for tensor in cache]

    def driver_frees():
        return [warmpool.stats(pinned=pinned).driver_frees for pinned in (False, True)]

    torch.cuda.empty_cache()
    before = driver_frees()
    layouts = [generate() for _ in range(8)]
    assert all(layout == layouts[2] for layout in layouts[3:])
    assert driver_frees() == before
    torch.cuda.empty_cache()
    assert driver_frees()[0] > before[0]


def test_a_capture_on_a_full_device_makes_room_for_the_driver():
    source, graph = filled(1), torch.cuda.CUDAGraph()
    torch.cuda.empty_cache()
    empty(torch.cuda.mem_get_info()[0] - GIB // 2)
    assert torch.cuda.mem_get_info()[0] < GIB
    with torch.cuda.graph(graph):
        source.clone()
    assert torch.cuda.memory_reserved() < GIB


def test_a_failed_capture_holds_up_no_later_free():
    run(
        """
        import contextlib, torch, warmpool
        from tensors import SIZE, empty
        warmpool.torch.install()
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            for call in (torch.cuda.current_stream().synchronize, graph.capture_end):
                with contextlib.suppress(RuntimeError):
                    call()
                    raise SystemExit("the capture did not fail")
        tensor, pinned = empty(), torch.empty(SIZE, dtype=torch.uint8, pin_memory=True)
        with torch.cuda.stream(side):
            tensor.copy_(pinned, non_blocking=True).record_stream(side)
        live = warmpool.stats().live_bytes
        del tensor, pinned
        assert warmpool.stats().live_bytes == live - SIZE
        assert warmpool.stats(pinned=True).live_bytes == 0
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() < SIZE
        """
    )
