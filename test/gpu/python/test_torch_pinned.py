"""pin_memory, served from the pool's pinned memory."""

import os

import pytest
import torch
from programs import MIB, bytes_by_tag, run
from tensors import SIZE, empty, filled, needs_release, stall, values

import warmpool

warmpool.torch.install()


def pinned(value, size=SIZE):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True).fill_(value)


def pool():
    return warmpool.stats(pinned=True)


@pytest.fixture(autouse=True)
def empty_pool():
    torch.cuda.synchronize()
    warmpool.trim(pinned=True)


def test_a_tensor_takes_its_own_size_and_is_reused_at_once():
    waits = pool().context_waits
    for _ in range(3):
        tensor = torch.empty(130 * MIB, dtype=torch.uint8).pin_memory()
        assert tensor.is_pinned()
        assert bytes_by_tag()["torch"] >= 130 * MIB
        assert 130 * MIB <= pool().reserved_bytes <= 132 * MIB
        del tensor
    assert pool().context_waits == waits
    assert pinned(1, 0).data_ptr() == 0


def test_the_figures_follow_tensors_and_the_emptied_cache():
    torch.cuda.reset_peak_host_memory_stats()
    torch.cuda.reset_accumulated_host_memory_stats()
    tensor = pinned(1)
    figures = torch.cuda.host_memory_stats()
    assert (figures["active_requests.current"], figures["active_bytes.current"]) == (1, SIZE)
    assert figures["allocated_bytes.current"] == pool().reserved_bytes
    assert figures["allocations.current"] == figures["num_host_alloc"] == 1
    del tensor
    torch._C._host_emptyCache()
    figures = torch.cuda.host_memory_stats()
    assert figures["active_bytes.current"] == figures["allocated_bytes.current"] == 0
    assert figures["allocated_bytes.peak"] >= figures["active_bytes.peak"] == SIZE
    assert (figures["num_host_free"], pool().reserved_bytes) == (1, 0)


@pytest.mark.parametrize("on_side_stream", [False, True])
@pytest.mark.parametrize(
    "view", [lambda whole: whole[4096:], lambda whole: torch.from_numpy(whole.numpy())]
)
def test_a_source_is_not_reused_while_it_is_copied(on_side_stream, view):
    source = view(pinned(1))
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        result = empty(source.nbytes)
        stall()
        result.copy_(source, non_blocking=True)
    del source
    later = [pinned(2) for _ in range(3)]
    torch.cuda.synchronize()
    assert values(result) == {1}
    assert all(values(tensor) == {2} for tensor in later)


def test_a_destination_is_not_reused_while_it_is_written():
    source = filled(1)
    stall()
    assert source.to("cpu", non_blocking=True).is_pinned()
    later = pinned(2)
    torch.cuda.synchronize()
    assert values(later) == {2}


def test_a_source_waits_for_each_stream_and_no_longer():
    source, streams = pinned(1), [torch.cuda.Stream() for _ in range(2)]
    address, results = source.data_ptr(), []
    for index, stream in enumerate(streams):
        with torch.cuda.stream(stream):
            results.append(source.chunk(2)[index].cuda(non_blocking=True))
    with torch.cuda.stream(streams[1]):
        stall()
    waits = pool().context_waits
    del source
    streams[0].synchronize()
    other = pinned(2)
    assert other.data_ptr() != address
    streams[1].synchronize()
    assert pinned(3).data_ptr() == address
    assert pool().context_waits == waits


@pytest.mark.parametrize("made_in_capture", [False, True])
def test_a_graph_keeps_its_source_until_it_is_gone(made_in_capture):
    result, graph = empty(), torch.cuda.CUDAGraph()
    source = None if made_in_capture else pinned(1)
    with torch.cuda.graph(graph):
        source = pinned(1) if made_in_capture else source
        result.copy_(source, non_blocking=True)
    del source
    torch._C._host_emptyCache()
    bystander = pinned(9)
    graph.replay()
    assert values(result) == {1}
    del graph, bystander
    torch.cuda.synchronize()
    for _ in range(1000):  # The driver reports a graph's end from a thread of its own.
        torch._C._host_emptyCache()
        if pool().reserved_bytes == 0:
            break
    assert pool().reserved_bytes == 0


def test_a_graph_keeps_what_its_capture_pins_and_never_copies():
    source, graph = filled(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for_a_kernel = pinned(1)
        source.clone()
    del for_a_kernel
    assert pool().graph_bytes == SIZE


def test_a_forked_child_reads_a_tensor_that_its_parent_drops():
    tensor, (reader, writer) = pinned(1, 4096), os.pipe()
    if (child := os.fork()) == 0:
        os.read(reader, 1)
        is_whole = tensor.numpy().tobytes() == b"\x01" * 4096
        del tensor
        os._exit(0 if is_whole else 1)
    del tensor
    later = [pinned(2, 4096) for _ in range(4)]
    os.write(writer, b".")
    assert os.waitpid(child, 0)[1] == 0
    assert all(values(tensor) == {2} for tensor in later)


def test_a_data_loader_pins_in_bounded_memory():
    run(
        """
        import torch, warmpool
        from programs import MIB
        from tensors import values
        warmpool.torch.install()
        rows = torch.arange(64, dtype=torch.uint8)[:, None].repeat(1, MIB + 4096).pin_memory()
        loader = torch.utils.data.DataLoader(
            rows, num_workers=2, pin_memory=True, multiprocessing_context="fork"
        )
        for epoch in range(2):
            for index, batch in enumerate(loader):
                assert batch.is_pinned()
                assert values(batch.cuda(non_blocking=True)) == {index}
        assert warmpool.stats(pinned=True).peak_reserved_bytes < rows.nbytes + 32 * MIB
        """
    )


def test_the_pinned_limit_gives_an_error_that_can_be_caught():
    output = run(
        """
        import torch, warmpool
        warmpool.torch.install()
        try:
            torch.empty(100 << 20, dtype=torch.uint8, pin_memory=True)
        except torch.OutOfMemoryError as error:
            print(error)
        assert torch.empty(100, pin_memory=True).is_pinned()
        """,
        WARMPOOL_PINNED_LIMIT="64M",
    )
    assert output.startswith("warmpool: cannot allocate") and "pinned" in output


@needs_release("2.14")
def test_the_hosts_history_has_each_tensor():
    torch.cuda.memory._record_memory_history(stacks="python", record_pinned_host_memory=True)
    try:
        kept, dropped = pinned(1), pinned(1, 1000).data_ptr()
        snapshot = torch.cuda.memory._snapshot()
    finally:
        torch.cuda.memory._record_memory_history(None)
    assert [(entry["action"], entry["addr"]) for entry in snapshot["host_traces"]] == [
        ("alloc", kept.data_ptr()),
        ("alloc", dropped),
        ("free_requested", dropped),
        ("free_completed", dropped),
    ]
    assert (
        sum(segment["total_size"] for segment in snapshot["host_segments"]) == pool().reserved_bytes
    )


@needs_release("2.16")
def test_a_host_mem_pool_stays_pytorchs():
    with torch.cuda.use_mem_pool(host_pool := torch.cuda.HostMemPool()):
        inside = pinned(1)
    assert pool().live_bytes == 0
    outside = pinned(2)
    assert pool().live_bytes == outside.nbytes
    assert values(inside.cuda(non_blocking=True)) == {1}
    assert host_pool.use_count() == 1
