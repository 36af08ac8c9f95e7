"""Private pools inside regions, which are paused and resumed."""

import threading

import pytest
import torch
from tensors import SIZE, empty, filled, values

import warmpool

warmpool.torch.install()


def test_another_threads_part_of_a_capture_goes_with_its_region():
    source, graph, results = filled(1), torch.cuda.CUDAGraph(), []

    def backward(stream):
        with torch.cuda.stream(stream):
            results.append(source.clone())

    with warmpool.region("threads"), torch.cuda.graph(graph):
        thread = threading.Thread(target=backward, args=(torch.cuda.current_stream(),))
        thread.start()
        thread.join()
    warmpool.pause("threads")
    paused = warmpool.stats().paused_bytes
    warmpool.resume("threads")
    assert paused == SIZE


@pytest.mark.parametrize("second_region", ["second", None])
def test_graphs_that_share_a_pool_share_memory_only_within_a_region(second_region):
    source, result, pool = filled(1), empty(), torch.cuda.graph_pool_handle()

    def capture():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            result.copy_(source.clone())
        return graph

    name = f"first, before {second_region}"
    with warmpool.region(name):
        firsts = [capture(), capture()]
    second = warmpool.region(second_region)(capture)() if second_region else capture()
    warmpool.pause(name, keep_contents=False)
    try:
        assert warmpool.stats().paused_bytes == SIZE
        second.replay()
        assert values(result) == {1}
    finally:
        warmpool.resume(name)
    firsts[1].replay()
    assert values(result) == {1}


def test_a_mem_pool_hands_out_nothing_of_a_paused_region():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        with warmpool.region("cached"):
            address = empty().data_ptr()
        warmpool.pause("cached")
        try:
            with warmpool.region("cached"), pytest.raises(RuntimeError, match="it is paused"):
                empty()
            assert values(filled(3)) == {3}
        finally:
            warmpool.resume("cached")
        with warmpool.region("cached"):
            assert empty().data_ptr() == address
