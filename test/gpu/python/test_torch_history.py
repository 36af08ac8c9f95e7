"""PyTorch's memory history, its snapshots, and what reads them."""

import json
import random
import threading
import time

import pytest
import torch
from programs import GIB, MIB, run
from tensors import SIZE, empty, filled, needs_release
from torch.cuda import _memory_viz

import warmpool

warmpool.torch.install()


def record(enabled="all", **options):
    torch.cuda.memory._record_memory_history(enabled, stacks="python", **options)


@pytest.fixture(autouse=True)
def stops_recording():
    yield
    record(None)


def entries(*actions):
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    return [entry for entry in trace if entry["action"] in actions]


def callers(entry):
    return [frame["name"] for frame in entry["frames"]]


def live_blocks(segments):
    blocks = (block for segment in segments for block in segment["blocks"])
    return {block["address"]: block for block in blocks if block["state"] == "active_allocated"}


def check_sums(segments):
    assert sum(segment["total_size"] for segment in segments) == torch.cuda.memory_reserved()
    assert sum(segment["allocated_size"] for segment in segments) == torch.cuda.memory_allocated()
    end = 0
    for segment in segments:
        assert sum(block["size"] for block in segment["blocks"]) == segment["total_size"]
        assert segment["address"] >= end
        end = segment["address"] + segment["total_size"]


def play_backwards(snapshot):
    """Undoes the history as PyTorch's visualiser does, and gives the blocks that it began with.

    The visualiser fails unless each block, and each range that it takes away, lies in one segment.
    """
    segments = {
        (each["address"], each["address"] + each["total_size"], each["stream"])
        for each in snapshot["segments"]
    }
    live = live_blocks(snapshot["segments"])
    blocks = {address: block["requested_size"] for address, block in live.items()}

    def segment_of(start, end):
        (found,) = [each for each in segments if each[0] <= start and end <= each[1]]
        return found

    for entry in reversed(snapshot["device_traces"][0]):
        action, start, stream = entry["action"], entry.get("addr", 0), entry["stream"]
        end = start + entry["size"]
        if action == "alloc":
            assert blocks.pop(start) == entry["size"]
        elif action == "free_completed":
            assert start not in blocks
            blocks[start] = entry["size"]
            segment_of(start, end)
        elif action in ("segment_alloc", "segment_map"):
            assert not any(at < end and start < at + size for at, size in blocks.items())
            segments.remove(whole := segment_of(start, end))
            parts = [(whole[0], start, stream), (end, whole[1], stream)]
            segments.update(part for part in parts if part[0] != part[1])
        elif action in ("segment_free", "segment_unmap"):
            assert not any(each[0] < end and start < each[1] for each in segments)
            touching = {each for each in segments if each[0] == end or each[1] == start}
            for each in touching if action == "segment_unmap" else ():
                if each[2] == stream:
                    segments.remove(each)
                    start, end = min(start, each[0]), max(end, each[1])
            segments.add((start, end, stream))
    return blocks


def churn(seed, steps):
    draw, tensors = random.Random(seed), {}
    for _ in range(steps):
        tensors[draw.randrange(12)] = empty(int(2 ** draw.uniform(4, 26)))
    return tensors


def test_a_snapshot_sums_to_what_is_reserved():
    tensors, pool = churn(1, 100), torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        private = empty()
    segments = torch.cuda.memory_snapshot()
    check_sums(segments)
    assert set(live_blocks(segments)) == {t.data_ptr() for t in (private, *tensors.values())}
    assert list(live_blocks(pool.snapshot())) == [private.data_ptr()]


def test_the_history_has_each_tensor_with_its_stack_stream_and_time():
    def make():
        return empty(1000)

    def drop(tensors):
        tensors.clear()

    side, began = torch.cuda.Stream(), time.time()
    record()
    with torch.cuda.stream(side):
        tensors = [make()]
    address = tensors[0].data_ptr()
    assert "make" in callers(live_blocks(torch.cuda.memory_snapshot())[address])
    drop(tensors)
    found = entries("alloc", "free_requested", "free_completed")
    assert [entry["action"] for entry in found] == ["alloc", "free_requested", "free_completed"]
    for entry, caller in zip(found, ("make", "drop", "drop"), strict=True):
        assert (entry["addr"], entry["size"], entry["stream"]) == (address, 1000, side.cuda_stream)
        assert caller in callers(entry)
        assert began - 1 < entry["time_us"] / 1e6 < time.time() + 1


@needs_release("2.16")
def test_a_live_tensor_gives_its_stack_and_takes_a_note():
    record()
    tensor = empty()
    frames = torch.cuda.memory._allocation_traceback(tensor.data_ptr())
    assert "empty" in callers({"frames": frames})
    torch.cuda.memory._annotate_tensor(tensor, "saved")
    notes = [(entry["addr"], entry["user_metadata"]) for entry in entries("annotate")]
    assert notes == [(tensor.data_ptr(), "saved")]


def test_the_historys_options_count():
    empty()
    assert entries("alloc") == []
    record(max_entries=5, context=None, skip_actions=["free_requested", "snapshot"])
    for _ in range(9):
        empty()
    assert len(torch.cuda.memory._snapshot()["device_traces"][0]) == 5
    assert entries("free_requested") == []
    assert not entries("alloc")[0].get("frames")
    record(clear_history=True)
    torch.cuda.memory._set_memory_metadata("warm-up")
    empty()
    torch.cuda.memory._set_memory_metadata("")
    assert [entry["user_metadata"] for entry in entries("alloc")] == ["warm-up"]
    record(None)
    assert entries("alloc") == []


def test_the_visualiser_can_play_a_history_of_threads_graphs_and_trims():
    early = churn(2, 40)
    began_with = {tensor.data_ptr(): tensor.nbytes for tensor in early.values()}
    record()
    early.clear()
    threads = [threading.Thread(target=churn, args=(seed, 100)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    source, graph, pool = filled(1), torch.cuda.CUDAGraph(), torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        empty()
    with torch.cuda.graph(graph):
        result = source.clone().clone()
    kept = churn(3, 100)
    del pool
    torch.cuda.empty_cache()
    kept |= churn(4, 20)

    snapshot = torch.cuda.memory._snapshot()
    check_sums(snapshot["segments"])
    assert result.data_ptr() in live_blocks(snapshot["segments"])
    assert play_backwards(snapshot).items() >= began_with.items()
    reserved = _memory_viz.Bytes(torch.cuda.memory_reserved())
    assert f"total_reserved: {reserved}" in _memory_viz.segsum(snapshot)
    assert "free completed" in _memory_viz.trace(snapshot)
    assert "churn" in _memory_viz.memory(snapshot, format_flamegraph=str)
    assert "Active Memory Timeline" in _memory_viz.trace_plot(snapshot)


def test_the_historys_segments_follow_what_is_reserved():
    def reserved_by_history():
        signs = {"segment_map": 1, "segment_unmap": -1}
        return sum(signs[entry["action"]] * entry["size"] for entry in entries(*signs))

    torch.cuda.empty_cache()
    record()
    start = torch.cuda.memory_reserved() - reserved_by_history()
    empty(GIB)
    torch.cuda.empty_cache()
    assert sum(entry["size"] for entry in entries("segment_map")) >= GIB
    assert start + reserved_by_history() == torch.cuda.memory_reserved() < GIB


def test_a_snapshot_of_the_pool_converts_to_a_trace(tmp_path):
    record()
    empty(800)
    torch.cuda.memory._dump_snapshot(tmp_path / "snapshot")
    warmpool.torch.snapshot_to_trace(tmp_path / "snapshot", tmp_path / "trace")
    rows = [line.split(",") for line in (tmp_path / "trace").read_text().splitlines()]
    assert [(row[0], row[2]) for row in rows[-2:]] == [("alloc", "800"), ("free", "800")]


@pytest.mark.parametrize("in_mem_pool", [False, True])
def test_a_shortage_is_told_once_to_the_history_the_profiler_and_observers(in_mem_pool, tmp_path):
    output = run(
        f"""
        import contextlib, torch, warmpool
        from tensors import empty
        warmpool.torch.install()
        kept = empty()
        torch.cuda.set_per_process_memory_fraction({GIB} / torch.cuda.mem_get_info()[1])
        torch.cuda.memory._record_memory_history(stacks="python")

        def observe(device, size, allowed, free):
            trace = torch.cuda.memory._snapshot()["device_traces"][0]
            shortages = [entry["size"] for entry in trace if entry["action"] == "oom"]
            print(device, size >> 20, round(allowed / {MIB}), shortages)

        torch._C._cuda_attach_out_of_memory_observer(observe)
        pool, kinds = torch.cuda.MemPool(), [torch.profiler.ProfilerActivity.CPU]
        with torch.profiler.profile(activities=kinds, profile_memory=True) as profile:
            with torch.cuda.use_mem_pool(pool) if {in_mem_pool} else contextlib.nullcontext():
                with contextlib.suppress(torch.OutOfMemoryError):
                    empty({2 * GIB})
        profile.export_chrome_trace("{tmp_path}/profile.json")
        """
    )
    assert output == f"0 2048 1024 [{2 * GIB}]\n"
    events = json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    (shortage,) = [event["args"] for event in events if event.get("name") == "[OutOfMemory]"]
    assert (shortage["Bytes"], shortage["Total Allocated"]) == (2 * GIB, SIZE)
