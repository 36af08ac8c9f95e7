"""The project's targets, checked against a run."""

from collections.abc import Iterator

from . import preload, preload_traces, radar, stream_targets
from .results import Figures, Results, is_peer
from .verdict import Verdict

ABOVE_FLOOR_NS = 20
MEMORY_MARGIN = 0.02
NEAR_ONE_SET = 1.25
FLAT = 1.5
HOST_BYTES = 96
PINNED_RATIO = 1.05
SLOWEST_COPY = 1.1
FIRST_NS = 5000
TAIL_NS = 2000
RADAR_FIRST = 1.5
ONCE = 1.02
NO_CUDA_MS = 2
PUBLISHING_PERCENT = 2
RECORDING_NS = 50
PINNED_FACTOR = 4
THIRD_PASS_HITS = 0.99


def _speed(results: Results, cell: str, factor: float, allocator: str = "warmpool") -> Verdict:
    label = cell if allocator == "warmpool" else f"{cell}, attached"
    target = f"{factor:g} times faster"
    own, peer = results.get(cell, allocator, "ns"), results.fastest_peer(cell)
    if own is None or peer is None:
        return Verdict(label, target)
    name, ns = peer
    measured = f"{ns / own:,.2f} times: {own:,.0f} ns, {name} {ns:,.0f} ns"
    return Verdict(label, target, measured, ns / own >= factor)


def _at_most(cell: str, target: str, value: float | None, most: float, digits: int) -> Verdict:
    if value is None:
        return Verdict(cell, target)
    return Verdict(cell, target, f"{value:,.{digits}f}", value <= most)


def _above_floor(results: Results, cell: str, suffix: str) -> Verdict:
    label = f"{cell}, attached" if suffix else cell
    own, floor = (results.get(cell, name + suffix, "ns") for name in ("warmpool", "floor"))
    above = None if own is None or floor is None else own - floor
    return _at_most(label, f"within {ABOVE_FLOOR_NS} ns of the floor", above, ABOVE_FLOOR_NS, 1)


def _compact(results: Results, cell: str) -> Iterator[Verdict]:
    label, target = f"{cell}, compact", "reserves less than every peer"
    own = results.figures[cell].get("warmpool-compact", {})
    first_passes = results.figures.get(cell.replace("tight/", "memory/"), {})
    peers = [(row["ratio"], name) for name, row in first_passes.items() if is_peer(name)]
    if own.get("completes") and peers:
        ratio, (least, name) = own["peak_reserved_bytes"] / own["peak_live_bytes"], min(peers)
        yield Verdict(label, target, f"{ratio:.3f}, {name} {least:.3f}", ratio < least)
    else:
        yield Verdict(label, target)
    peer_ms = results.get(cell, "cudaMallocAsync", "ms")
    yield _times(label, "a pass as fast as cudaMallocAsync's", peer_ms, own.get("ms"), 1)


def _memory(results: Results, cell: str) -> Verdict:
    target = f"at most {MEMORY_MARGIN} above pytorch-expandable"
    own = results.get(cell, "warmpool", "ratio")
    peer = results.get(cell, "pytorch-expandable", "ratio")
    if own is None or peer is None:
        return Verdict(cell, target)
    measured = f"{own - peer:+.3f}: {own:.3f} against {peer:.3f}"
    return Verdict(cell, target, measured, own - peer <= MEMORY_MARGIN)


def _fits(results: Results, cell: str, way: str) -> Verdict:
    label, target = f"{cell}, {way}", "completes in 1.03 x peak live + 16 MiB"
    figures = results.figures[cell].get(f"warmpool-{way}")
    if not figures:
        return Verdict(label, target)
    if not figures["completes"]:
        return Verdict(label, target, "out of memory", False)
    reserved, bound = figures["peak_reserved_bytes"], figures["bound_bytes"]
    measured = (
        f"{reserved / 2**20:,.0f} of {bound / 2**20:,.0f} MiB, {figures['ms']:,.1f} ms a pass"
    )
    return Verdict(label, target, measured, reserved <= bound)


def scattered_outcome(figures: Figures) -> str:
    answer = f"granted in {figures['ms']:,.1f} ms" if figures["granted"] else "refused"
    return f"{answer}; survivors {'intact' if figures['intact'] else 'damaged'}"


def _scattered(results: Results, cell: str) -> Verdict:
    target = "granted, and the survivors intact"
    figures = results.figures[cell].get("warmpool")
    if not figures:
        return Verdict(cell, target)
    met = bool(figures["granted"] and figures["intact"])
    return Verdict(cell, target, scattered_outcome(figures), met)


def _flatness(results: Results, cell: str, figure: str, label: str) -> Verdict:
    target = f"flat: a call at most {FLAT} times as long"
    few, many = results.get(cell, "warmpool", "ns_few"), results.get(cell, "warmpool", figure)
    if few is None or many is None:
        return Verdict(label, target)
    measured = f"{many / few:.2f} times: {many:,.0f} ns against {few:,.0f} ns"
    return Verdict(label, target, measured, many / few <= FLAT)


def _times(
    label: str, target: str, over: float | None, under: float | None, least: float
) -> Verdict:
    if over is None or under is None:
        return Verdict(label, target)
    return Verdict(label, target, f"{over / under:,.2f} times", over / under >= least)


def _pinned_speed(results: Results, cell: str) -> Verdict:
    # Without PyTorch the fastest peer would be cudaHostAlloc, which is no measure.
    if results.get(cell, "pytorch-pinned", "ns") is None:
        return Verdict(cell, f"{PINNED_FACTOR} times faster")
    return _speed(results, cell, PINNED_FACTOR)


def _pinned(results: Results) -> Iterator[Verdict]:
    for cell in results.cells("pinned"):
        yield _pinned_speed(results, cell)
    for cell in results.cells("pinning"):
        cuda, own = (results.get(cell, name, "ns") for name in ("cudaHostAlloc", "warmpool"))
        yield _times(cell, "5 times faster than cudaHostAlloc", cuda, own, 5)
    for cell in results.cells("pinned-memory"):
        ratio = results.get(cell, "warmpool", "ratio")
        yield _at_most(cell, f"reserved ÷ live at most {PINNED_RATIO}", ratio, PINNED_RATIO, 3)


def _managed(results: Results) -> Iterator[Verdict]:
    def against(cell: str, peer: str, factor: int, target: str) -> Verdict:
        theirs, own = (results.get(cell, name, "ns") for name in (peer, "warmpool"))
        return _times(cell, target, theirs, own, factor)

    for cell in results.cells("managed"):
        yield against(cell, "rmm-managed", 1, "faster than RMM's pool")
    if (cell := "managed-loop/kernel") in results.figures:
        yield against(cell, "cudaMallocManaged", 50, "50 times faster than cudaMallocManaged")
    if (cell := "managed-loop/host-filled") in results.figures:
        yield against(cell, "cudaMallocManaged", 1, "no slower than cudaMallocManaged")


def _slowest_copy(results: Results, family: str) -> Verdict:
    label, target = f"{family}, every size", f"at most {SLOWEST_COPY} times cudaMemcpy's time"
    ratios = {}
    for cell in results.cells(family):
        figures = results.figures[cell].get("warmpool")
        if not figures:
            return Verdict(label, target)
        ratios[cell.partition("/")[2]] = figures["ns"] / figures["cuda_ns"]
    size, ratio = max(ratios.items(), key=lambda entry: entry[1])
    return Verdict(label, target, f"{ratio:.2f} times, at {size}", ratio <= SLOWEST_COPY)


def _copies(results: Results) -> Iterator[Verdict]:
    for family, factor in (("to-device", 3), ("to-host", 1.7)):
        if (cell := f"{family}/256MiB") in results.figures:
            cuda, own = (results.get(cell, "warmpool", name) for name in ("cuda_ns", "ns"))
            yield _times(cell, f"{factor} times faster than cudaMemcpy", cuda, own, factor)
        if results.cells(family):
            yield _slowest_copy(results, family)


def _warmed(results: Results) -> Iterator[Verdict]:
    for cell in results.cells("warmed"):
        for figure, target, most in (
            ("first_ns", f"first allocation under {FIRST_NS:,} ns", FIRST_NS - 1),
            ("p999_ns", f"p99.9 under {TAIL_NS:,} ns", TAIL_NS - 1),
            ("driver_allocations", "no driver allocation", 0),
        ):
            yield _at_most(cell, target, results.get(cell, "warmpool", figure), most, 0)


def _observed(results: Results) -> Iterator[Verdict]:
    for cell in results.cells("observed"):
        share = results.get(cell, "warmpool", "publishing_share")
        percent = None if share is None else 100 * share
        target = f"publishing adds at most {PUBLISHING_PERCENT}%"
        yield _at_most(cell, target, percent, PUBLISHING_PERCENT, 1)
        ns = results.get(cell, "warmpool", "recording_ns")
        yield _at_most(cell, f"recording at most {RECORDING_NS} ns an event", ns, RECORDING_NS, 0)


def _sorts(results: Results) -> Iterator[Verdict]:
    for cell in results.cells("sort"):
        peer, own = (results.get(cell, "warmpool-thrust", name) for name in ("async_ns", "ns"))
        yield _times(cell, "at least as fast as cudaMallocAsync", peer, own, 1)


def _radar(results: Results) -> Iterator[Verdict]:
    cell = radar.CELL
    if cell not in results.figures:
        return
    own, limit, plain = (
        results.get(cell, name, "frames_per_second") for name in ("warmpool", "by-hand", "plain")
    )
    yield _times(cell, "at least 0.95 times by-hand's rate", own, limit, 0.95)
    yield _times(cell, "at least 5 times plain's rate", own, plain, 5)
    first, median, growth = (
        results.get(cell, "warmpool", name)
        for name in ("first_ms", "median_ms", "driver_allocations_since_warm_up")
    )
    ratio = first / median if first and median else None
    yield _at_most(cell, f"first frame at most {RADAR_FIRST} medians", ratio, RADAR_FIRST, 2)
    yield _at_most(cell, "no driver allocation", growth, 0, 0)


def _preload(results: Results) -> Iterator[Verdict]:
    factors = {
        "preload/frames": 8,
        "preload/sort": 2.3,
        "preload/pinned": 100,
        "preload/async": 4,
        "preload/managed": 50,
        "preload/managed-host": 1,
        "preload/radar": 2.5,
    }
    for cell in results.cells(preload_traces.FAMILY):
        rate = results.get(cell, preload.DEFAULT, "hit_rate_3")
        target = f"{THIRD_PASS_HITS:.0%} hits in the third pass"
        if rate is None:
            yield Verdict(cell, target)
        else:
            yield Verdict(cell, target, f"{rate:.2%}", rate >= THIRD_PASS_HITS)
    for cell in results.cells(preload.FAMILY):
        way = preload.DEFAULT
        plain, own = (results.get(cell, name, "ms") for name in (preload.PLAIN, way))
        if cell in factors:
            target = f"{factors[cell]:g} times faster than plain"
            yield _times(cell, target, plain, own, factors[cell])
        elif cell == "preload/once":
            ratio = own / plain if own and plain else None
            yield _at_most(cell, f"at most {ONCE} times plain's time", ratio, ONCE, 3)
        else:
            for label, name in ((cell, way), (f"{cell}, LD_PRELOAD", preload.VARIABLE)):
                own = results.get(cell, name, "ms")
                added = own - plain if own and plain else None
                yield _at_most(label, f"at most {NO_CUDA_MS} ms added", added, NO_CUDA_MS, 2)


def verdicts(results: Results) -> Iterator[Verdict]:
    """One for each target whose cell was selected."""
    for cell in results.cells("churn/1"):
        yield _speed(results, cell, 2.5)
    for cell in results.cells("churn/1"):
        if not cell.endswith("/mixed"):
            yield _speed(results, cell, 4, "warmpool-attached")
    for cell in results.cells("churn/16"):
        yield _speed(results, cell, 70)
        yield _speed(results, cell, 100, "warmpool-attached")
    if (cell := "churn/1/4KiB") in results.figures:
        yield from (_above_floor(results, cell, suffix) for suffix in ("", "-attached"))
    for cell in results.cells("handoff"):
        yield stream_targets.fastest(results, cell)
    for cell in results.cells("no-stream"):
        yield _speed(results, cell, 15)
    for cell in results.cells("trace"):
        yield _speed(results, cell, 2)
    for cell in results.cells("trace"):
        count = results.get(cell, "warmpool", "third_pass_driver_allocations")
        yield _at_most(cell, "no driver allocation in the third pass", count, 0, 0)
    for cell in results.cells("memory"):
        yield _memory(results, cell)
    for way in ("limited", "compact"):
        for cell in results.cells("tight"):
            yield _fits(results, cell, way)
    for cell in results.cells("tight"):
        yield from _compact(results, cell)
    for cell in results.cells("scattered"):
        yield _scattered(results, cell)
    for cell in results.cells("turns"):
        sets = results.get(cell, "warmpool", "ratio")
        yield _at_most(cell, f"near one set: at most {NEAR_ONE_SET}", sets, NEAR_ONE_SET, 3)
    for cell in results.cells("live"):
        yield _flatness(results, cell, "ns_many", cell)
        yield _flatness(results, cell, "ns_subset", f"{cell}, fixed subset")
    for cell in results.cells("live"):
        each = results.get(cell, "warmpool", "host_bytes")
        yield _at_most(cell, f"at most {HOST_BYTES} host bytes a block", each, HOST_BYTES, 1)
    yield from stream_targets.verdicts(results)
    for group in (_pinned, _managed, _copies, _sorts, _warmed, _observed, _radar, _preload):
        yield from group(results)


def closing_list(results: Results) -> str:
    lines = [
        f"{verdict.word:<13}{verdict.cell:<31}{verdict.target:<40}{verdict.measured}"
        for verdict in verdicts(results)
    ]
    return "\n".join(["The project's targets, against the fastest peer of this run:", *lines])
