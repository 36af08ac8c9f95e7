"""Tensors and graphs through a pause."""

import pytest
import torch
from tensors import SIZE, filled, values

import warmpool

warmpool.torch.install()


def test_tensors_keep_their_addresses_and_values():
    with warmpool.region("weights"):
        tensors = [filled(1), filled(2, 1000), filled(3)]
    addresses = [tensor.data_ptr() for tensor in tensors]
    bystander = filled(9)
    warmpool.pause("weights")
    assert warmpool.stats().paused_bytes == 2 * SIZE + 1024
    assert values(bystander) == {9}
    with warmpool.region("weights"), pytest.raises(RuntimeError, match="it is paused"):
        filled(4)
    del tensors[2]
    warmpool.resume("weights")
    assert [tensor.data_ptr() for tensor in tensors] == addresses[:2]
    assert [values(tensor) for tensor in tensors] == [{1}, {2}]


@pytest.mark.parametrize("keep_contents", [False, True])
def test_a_graphs_private_pool_goes_with_its_region(keep_contents):
    name = f"graph {keep_contents}"
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with warmpool.region(name), torch.cuda.graph(graph):
        result = source.clone().clone()
    warmpool.pause(name, keep_contents=keep_contents)
    assert warmpool.stats().paused_bytes >= 2 * SIZE
    bystanders = [filled(9) for _ in range(4)]
    warmpool.resume(name)
    source.copy_(filled(2))
    graph.replay()
    assert values(result) == {2}
    assert all(values(tensor) == {9} for tensor in bystanders)
