"""The few figures that docs/performance.md and the README show, each time with its memory."""

from collections.abc import Callable, Iterable

from . import preload, radar
from .markdown import table
from .results import Results, is_peer

OURS, ASYNC = "warmpool", "cudaMallocAsync"

CALLS = {
    "churn/1/10MiB": "10 MiB, 1 thread",
    "churn/1/mixed": "mixed sizes, 1 thread",
    "churn/16/mixed": "mixed sizes, 16 threads",
}
STREAMS = {
    "streams/pipeline": "two streams pass each other blocks",
    "streams/random": "8 streams, half of the blocks freed on another",
    "streams/in-turn": "64 streams take turns",
    "streams/own": "16 threads, each with its own stream",
    "streams/handed": "16 threads, a quarter of the blocks freed by another",
    "streams/any-256": "16 threads share 256 streams",
}
TAILS = {"tails/16/mixed": CALLS["churn/16/mixed"]} | {
    cell: STREAMS[cell] for cell in ("streams/own", "streams/handed", "streams/any-256")
}
PINNED = {
    "pinned/1/4KiB": "4 KiB, 1 thread",
    "pinned/1/10MiB": "10 MiB, 1 thread",
    "pinned/16/10MiB": "10 MiB, 16 threads",
}
RADARS = {
    "plain": "cudaMalloc and pageable copies",
    "async-pinned": "cudaMallocAsync and pinned buffers",
    OURS: "warmpool, warmed up",
    "by-hand": "every buffer allocated ahead by hand",
}
PROGRAMS = {
    "preload/frames": "three threads call cudaMalloc for each frame",
    "preload/radar": "the radar with cudaMalloc and pageable copies",
    "preload/async": "cudaMallocAsync for each frame",
    "preload/managed": "cudaMallocManaged for each kernel",
    "preload/managed-host": "the same, filled by the host",
}
HEADLINE = ("churn/1/mixed", "streams/pipeline", "streams/random", "streams/own", "streams/handed")


def duration(ns: float) -> str:
    for unit, size in (("ms", 1e6), ("µs", 1e3)):
        if ns >= size:
            return f"{float(f'{ns / size:.3g}'):,g} {unit}"
    return f"{ns:.0f} ns"


def _cost(results: Results, cell: str, allocator: str, figure: str) -> str:
    ns = results.get(cell, allocator, figure)
    reserved = results.get(cell, allocator, "peak_reserved_bytes")
    if ns is None:
        return ""
    if reserved is None:
        return duration(ns)
    mib = reserved / 2**20
    return (
        f"{duration(ns)}, {mib:,.0f} MiB" if mib >= 1 else f"{duration(ns)}, {mib * 1024:.0f} KiB"
    )


def _comparison(results: Results, cells: dict[str, str], what: str, figure: str = "ns") -> str:
    """Compares warmpool with the fastest peer, and with cudaMallocAsync where that ran."""
    columns = [OURS, ASYNC] if any(results.get(c, ASYNC, figure) for c in cells) else [OURS]
    rows = []
    for cell, name in cells.items():
        peer = results.fastest_peer(cell, figure)
        best = f"{_cost(results, cell, peer[0], figure)} ({peer[0]})" if peer else ""
        rows.append([name, *(_cost(results, cell, each, figure) for each in columns), best])
    return table([what, *columns, "the fastest other allocator"], rows)


def _span(values: Iterable[float | None], write: Callable[[float], str]) -> str:
    known = [value for value in values if value is not None]
    return f"{write(min(known))} to {write(max(known))}" if known else ""


def _traces(results: Results) -> str:
    rows = []
    for name in results.allocators:
        times = (results.get(cell, name, "ns") for cell in results.cells("trace"))
        ratios = (results.get(cell, name, "ratio") for cell in results.cells("memory"))
        row = [name, _span(times, duration), _span(ratios, "{:.2f}".format)]
        if all(row) and (name == OURS or is_peer(name)):
            rows.append(row)
    return table(["allocator", "a call", "peak reserved ÷ peak live"], rows)


def _radar(results: Results) -> str:
    rows = [
        [name, f"{figures['first_ms']:.2f} ms", f"{figures['frames_per_second']:,.0f}"]
        for variant, name in RADARS.items()
        if (figures := results.figures.get(radar.CELL, {}).get(variant))
    ]
    return table(["the radar uses", "first frame", "frames a second"], rows)


def _preload(results: Results) -> str:
    rows = []
    for cell, name in PROGRAMS.items():
        plain, pooled = (results.get(cell, way, "ms") for way in (preload.PLAIN, preload.DEFAULT))
        if plain and pooled:
            rows.append(
                [name, duration(plain * 1e6), duration(pooled * 1e6), f"{plain / pooled:.2f}"]
            )
    return table(["the loop", "plain", "under `warmpool run`", "times as fast"], rows)


def parts(results: Results) -> dict[str, str]:
    """What the pages can ask for, by the name in their markers."""
    pair = "an allocation and its free; peak reserved"
    headline = {cell: (CALLS | STREAMS)[cell] for cell in HEADLINE}
    machine = "; ".join(results.machine.get(name, "") for name in ("GPU", "CPU", "Date"))
    return {
        "machine": f"Measured on: {machine}.",
        "headline": _comparison(results, headline, pair),
        "calls": _comparison(results, CALLS, pair),
        "traces": _traces(results),
        "streams": _comparison(results, STREAMS, pair),
        "tails": _comparison(
            results, TAILS, "an allocation at p99.9; peak reserved", "allocate_p999_ns"
        ),
        "pinned": _comparison(results, PINNED, "an allocation and its free; peak pinned"),
        "radar": _radar(results),
        "preload": _preload(results),
    }
