"""The targets for many streams, and the bound on reserved memory."""

from collections.abc import Iterator

from .results import Figures, Results
from .verdict import Verdict

MIB = 2**20
BOUND_FACTOR, BOUND_MIB = 2, 256
PEER_FACTOR, PEER_MIB, THREADED_PEER_MIB = 1.25, 128, 256
THREADED_SPEED = 20
AHEAD_PERCENT = 2

ASYNC = "cudaMallocAsync"
THREADED = tuple(f"streams/{name}" for name in ("own", "handed", "any-16", "any-256"))
AHEAD, OFFLOAD, PER_REQUEST = "streams/ahead", "streams/offload", "streams/per-request"

# The other families that give both peaks. Each has one verdict, for its cell nearest the bound.
BOUNDED = (
    "churn",
    "tails",
    "no-stream",
    "handoff",
    "memory",
    "tight",
    "turns",
    "pinned",
    "pinned-memory",
    "managed",
    "managed-loop",
)
# Its peak is that of threads in step, and free threads pass it. `tails` measures the same workload.
UNMEASURED_PEAK = "churn/16/mixed"


def fastest(results: Results, cell: str, figure: str = "ns", label: str = "") -> Verdict:
    label, target = label or cell, "faster than every peer"
    own, peer = results.get(cell, "warmpool", figure), results.fastest_peer(cell, figure)
    if own is None or peer is None:
        return Verdict(label, target)
    name, ns = peer
    measured = f"{ns / own:,.2f} times: {own:,.0f} ns, {name} {ns:,.0f} ns"
    return Verdict(label, target, measured, own < ns)


def _until_finished(results: Results, cell: str) -> Verdict:
    target = f"finishes within {AHEAD_PERCENT}% of the best peer"
    own, peer = results.get(cell, "warmpool", "ms"), results.fastest_peer(cell, "ms")
    if own is None or peer is None:
        return Verdict(cell, target)
    name, ms = peer
    measured = f"{own / ms - 1:+.1%}: {own:,.2f} ms, {name} {ms:,.2f} ms"
    return Verdict(cell, target, measured, own <= ms * (1 + AHEAD_PERCENT / 100))


def _against_async(results: Results, cell: str, target: str, figure: str, factor: int) -> Verdict:
    own, peer = (results.get(cell, name, figure) for name in ("warmpool", ASYNC))
    if own is None or peer is None:
        return Verdict(cell, target)
    measured = f"{peer / own:,.2f} times: {own:,.0f} ns, {ASYNC} {peer:,.0f} ns"
    return Verdict(cell, target, measured, own * factor <= peer)


def _times(results: Results, cell: str) -> Iterator[Verdict]:
    yield _until_finished(results, cell) if cell in (AHEAD, OFFLOAD) else fastest(results, cell)
    if cell == PER_REQUEST:
        yield fastest(results, cell, "lasting_ns", f"{cell}, lasting")
    if cell in THREADED:
        target = f"{THREADED_SPEED} times faster than {ASYNC}"
        yield _against_async(results, cell, target, "ns", THREADED_SPEED)
        for call in ("allocate", "free"):
            yield _against_async(results, cell, f"p99.9 of {call} no worse", f"{call}_p999_ns", 1)


def _reserved(results: Results, cell: str) -> Verdict:
    name = "pytorch-expandable" if cell == OFFLOAD else ASYNC
    spare = THREADED_PEER_MIB if cell in THREADED else PEER_MIB
    target = f"reserves {PEER_FACTOR} x the peer + {spare} MiB"
    own, peer = (results.get(cell, each, "peak_reserved_bytes") for each in ("warmpool", name))
    if own is None or peer is None:
        return Verdict(cell, target)
    most = PEER_FACTOR * peer + spare * MIB
    measured = f"{own / MIB:,.0f} of {most / MIB:,.0f} MiB; {name} {peer / MIB:,.0f} MiB"
    return Verdict(cell, target, measured, own <= most)


def _bound(figures: Figures) -> float:
    return BOUND_FACTOR * figures["peak_live_bytes"] + BOUND_MIB * MIB


def _inside_bound(results: Results, label: str, cells: list[str]) -> Verdict:
    target = f"inside {BOUND_FACTOR} x peak live + {BOUND_MIB} MiB"
    runs = [
        (figures["peak_reserved_bytes"], _bound(figures), cell + suffix)
        for cell in cells
        for name, suffix in (("warmpool", ""), ("warmpool-attached", ", attached"))
        if "peak_live_bytes" in (figures := results.figures[cell].get(name, {}))
    ]
    if not runs or any(results.failed(cell, "warmpool") for cell in cells):
        return Verdict(label, target)
    reserved, bound, where = max(runs, key=lambda run: run[0] / run[1])
    measured = f"{reserved / MIB:,.0f} of {bound / MIB:,.0f} MiB"
    measured += "" if where == label else f", in {where}"
    return Verdict(label, target, measured, reserved <= bound)


def verdicts(results: Results) -> Iterator[Verdict]:
    for cell in results.cells("streams"):
        yield from _times(results, cell)
        if cell != PER_REQUEST:
            yield _reserved(results, cell)
        yield _inside_bound(results, cell, [cell])
    for family in BOUNDED:
        if cells := [cell for cell in results.cells(family) if cell != UNMEASURED_PEAK]:
            yield _inside_bound(results, f"{family}, every cell", cells)
