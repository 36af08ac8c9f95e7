"""PyTorch's memory snapshots as traces."""

import json
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest

import warmpool
from warmpool.torch import snapshot_to_trace


def history(seed):
    """Gives events, the segments at their end, and the live bytes after each event."""
    draw, live, events, totals = random.Random(seed), {}, [], []
    for _ in range(300):
        address = 4096 * draw.randrange(1, 20)
        if address in live:
            event, actions = live.pop(address), ["free_requested", "free_completed"]
        else:
            event = {"addr": address, "size": draw.randrange(1, 4096), "stream": draw.randrange(3)}
            live[address], actions = event, ["segment_alloc", "alloc"]
        events += [event | {"action": action} for action in actions]
        totals += [sum(block["size"] for block in live.values())] * 2
    segments = [
        {
            "device": 1,
            "address": address - 512,
            "stream": event["stream"],
            "blocks": [
                {"state": "inactive", "size": 512},
                {"state": "active_allocated", "size": 4096, "requested_size": event["size"]},
            ],
        }
        for address, event in live.items()
    ]
    return events, segments, totals


def live_bytes_after_each_row(trace):
    live, totals = {}, []
    for op, key, size, _ in (line.split(",") for line in trace.read_text().splitlines()[1:]):
        assert (key in live) == (op == "free")
        live.pop(key) if op == "free" else live.update({key: int(size)})
        totals.append(sum(live.values()))
    return totals


@pytest.mark.parametrize("lost", [0, 200, 580])
@pytest.mark.parametrize("seed", range(3))
def test_a_history_that_has_lost_its_start_keeps_its_live_bytes(tmp_path, seed, lost):
    events, segments, totals = history(seed)
    snapshot = {"segments": segments, "device_traces": [[], events[lost:]]}
    rows = snapshot_to_trace(snapshot, tmp_path / "trace")
    converted = live_bytes_after_each_row(tmp_path / "trace")
    assert len(converted) == rows
    assert converted[-len(totals[lost::2]) :] == totals[lost::2]


def test_the_command_replays_a_converted_file(tmp_path):
    events, segments, totals = history(0)
    events = [event for event in events if event["action"] != "free_requested"]
    (tmp_path / "in").write_bytes(
        pickle.dumps({"segments": segments, "device_traces": [[], events]})
    )
    snapshot_to_trace(tmp_path / "in", tmp_path / "out")
    replay = [sys.executable, "-m", "warmpool", "replay", "--sim", "--json", tmp_path / "out"]
    results = json.loads(subprocess.check_output(replay))
    assert (results["peak_live_bytes"], results["streams"]) == (max(totals), 3)


def command(*words, **options):
    line = [Path(warmpool.__file__).parent / "bin" / "warmpool", *words]
    return subprocess.run(line, capture_output=True, text=True, **options)


def frames_of(*names):
    native = {"name": "torch::unwind::unwind()", "filename": "??", "line": 0}
    return [native] + [{"name": name, "filename": "/a, b.py", "line": 7} for name in names]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_command_opens_a_snapshot_with_all_its_devices(tmp_path, protocol):
    histories = [history(0), history(1)]
    traces = [
        [event | {"time_us": 1_700_000_000_000_000 + at} for at, event in enumerate(events)]
        for events, _, _ in histories
    ]
    (tmp_path / "in").write_bytes(pickle.dumps({"device_traces": traces}, protocol))
    for device, (_, _, totals) in enumerate(histories):
        ended = command("replay", "--sim", "--json", f"--trace-device={device}", tmp_path / "in")
        assert json.loads(ended.stdout)["peak_live_bytes"] == max(totals), ended.stderr


def test_stacks_reach_the_report_directly_and_through_a_trace(tmp_path):
    frames = frames_of("make_cache", "main")
    events = [
        {"action": "alloc", "addr": at << 30, "size": 1 << 30, "stream": 0, "frames": frames}
        for at in (1, 2)
    ]
    events.append({"action": "oom", "device_free": 0, "size": 1 << 40, "stream": 0})
    (tmp_path / "in").write_bytes(pickle.dumps({"device_traces": [events]}))
    snapshot_to_trace(tmp_path / "in", tmp_path / "csv")
    assert (tmp_path / "csv").read_text().splitlines()[1:] == [
        'alloc,0x40000000,1073741824,0x0,torch,0,"make_cache (/a, b.py:7);main (/a, b.py:7)"',
        "alloc,0x80000000,1073741824,0x0,torch,0,",
        "oom,0x0,1099511627776,0x0,torch,,",
    ]
    for name in ("in", "csv"):
        ended = command("report", tmp_path / name, "-o", tmp_path / "page.html")
        assert ended.returncode == 0, ended.stderr
        assert "make_cache" in (tmp_path / "page.html").read_text()


def test_a_failure_is_judged_by_what_pytorch_had_reserved_and_the_device_had_free(tmp_path):
    events = [
        {"action": "segment_alloc", "addr": 1 << 40, "size": 8 << 30, "stream": 0},
        {"action": "alloc", "addr": 1 << 40, "size": 8 << 30, "stream": 0},
        {"action": "oom", "device_free": 5 << 30, "size": 10 << 30, "stream": 0},
        {"action": "free_completed", "addr": 1 << 40, "size": 8 << 30, "stream": 0},
        {"action": "segment_free", "addr": 1 << 40, "size": 8 << 30, "stream": 0},
    ]
    (tmp_path / "in").write_bytes(pickle.dumps({"device_traces": [events], "segments": []}))
    said = command("report", tmp_path / "in", "-o", tmp_path / "page.html").stdout
    assert "the job is too large" in said
    assert "the 13.0 GiB that the device has" in said
    assert "smaller batch" in said


def test_without_python_the_command_says_how_to_convert(tmp_path):
    (tmp_path / "in").write_bytes(pickle.dumps({"device_traces": [[ALLOCATION]]}))
    ended = command("report", tmp_path / "in", env={"PATH": str(tmp_path)})
    assert (ended.returncode, "snapshot_to_trace(" in ended.stderr) == (2, True)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


ALLOCATION = {"action": "alloc", "addr": 512, "size": 1, "stream": 0}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", "not a memory snapshot"),
        (b"op,id,bytes\n", "not a memory snapshot"),
        (pickle.dumps(MakesAFolder()), "would run 'posix.mkdir'"),
        (pickle.dumps([1]), "not a memory snapshot"),
        (pickle.dumps({"segments": []}), "it has no 'device_traces'"),
        (pickle.dumps({"device_traces": [[]]}), "_record_memory_history"),
        (pickle.dumps({"device_traces": [[], [ALLOCATION]]}), r"device 0, only of \[1\]"),
        (pickle.dumps({"device_traces": [[ALLOCATION | {"size": "1\n"}]]}), "no address, size"),
    ],
    ids=range(8),
)
def test_a_bad_snapshot_is_named_and_changes_nothing(tmp_path, monkeypatch, content, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_text("old")
    with pytest.raises(warmpool.Error, match=text):
        snapshot_to_trace("in", "out", device=0)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (pickle.dumps(MakesAFolder()), "would run 'posix.mkdir'"),
        (pickle.dumps({"device_traces": [[ALLOCATION]]})[:-9], "not a memory snapshot"),
        (pickle.dumps({"device_traces": [[]]}), "_record_memory_history"),
        # It stores a value at place 2**27 of the unpickler's table, which then takes 2 GiB.
        (b"\x80\x02Nr\x00\x00\x00\x08.", "MemoryError"),
    ],
    ids=range(4),
)
def test_the_command_runs_nothing_from_a_bad_snapshot(tmp_path, content, text):
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "pickle.py").write_text("import os; os.mkdir('made')")
    ended = command("report", "in", cwd=tmp_path)
    assert (ended.returncode, text in ended.stderr) == (2, True), ended.stderr
    assert not (tmp_path / "made").exists()


def test_a_trace_never_replaces_its_snapshot(tmp_path):
    (tmp_path / "in").write_bytes(pickle.dumps({"device_traces": [[ALLOCATION]]}))
    with pytest.raises(warmpool.Error, match="would replace its snapshot"):
        snapshot_to_trace(tmp_path / "in", tmp_path / "in")
