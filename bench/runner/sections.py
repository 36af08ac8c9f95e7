"""The tables of allocators against cells: their order, their captions and their entries."""

from collections.abc import Callable

from . import stream_targets
from .results import Results
from .targets import scattered_outcome

RATIOS = "In brackets: the fastest peer's time ÷ this one, so above 1 is faster than every peer."

PEAKS = "Peak reserved MiB, pre-sizing included (in brackets: peak live)."
TAILS = "ns at p99.9 of allocate; of free; mean ns a pair in the first second."

Entry = Callable[[Results, str, str], str]


def _time(results: Results, cell: str, allocator: str) -> str:
    ns, peer = results.get(cell, allocator, "ns"), results.fastest_peer(cell)
    if ns is None:
        return ""
    if results.get(cell, allocator, "shortened"):
        return f"{ns:,.0f} (first {results.get(cell, allocator, 'steps'):,.0f} only)"
    if peer is None:
        return f"{ns:,.0f}"
    ratio = peer[1] / ns
    text = f"{ns:,.0f} ({ratio:,.1f})" if ratio >= 1 else f"{ns:,.0f} ({ratio:.2g})"
    return f"**{text}**" if allocator == peer[0] else text


def _figure(name: str, digits: int, unit: float = 1) -> Entry:
    def entry(results: Results, cell: str, allocator: str) -> str:
        value = results.get(cell, allocator, name)
        return "" if value is None else f"{value / unit:,.{digits}f}"

    return entry


def _peaks(results: Results, cell: str, allocator: str) -> str:
    def mib(value: float) -> str:
        return f"{value / 2**20:,.0f}" if value >= 10 * 2**20 else f"{value / 2**20:.2g}"

    reserved = results.get(cell, allocator, "peak_reserved_bytes")
    live = results.get(cell, allocator, "peak_live_bytes")
    if reserved is None:
        return ""
    return mib(reserved) if live is None else f"{mib(reserved)} ({mib(live)})"


def _template(text: str, needed: str) -> Entry:
    """Fills `text` with the allocator's figures, in the cells that have the one needed."""

    def entry(results: Results, cell: str, allocator: str) -> str:
        figures = results.figures[cell].get(allocator, {})
        return text.format(**figures) if needed in figures else ""

    return entry


def _tails(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures or (cell.startswith("streams/") and cell not in stream_targets.THREADED):
        return ""
    return "{allocate_p999_ns:,.0f}; {free_p999_ns:,.0f}; {cold_ns:,.0f}".format(**figures)


def _live(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures:
        return ""
    subset = f" ({figures['ns_subset']:,.0f})" if "ns_subset" in figures else ""
    return "{ns_few:,.0f} → {ns_many:,.0f}{0} ns; {host_bytes:,.0f} B".format(subset, **figures)


def _tight(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures:
        return ""
    if not figures["completes"]:
        return "out of memory"
    reserved = figures["peak_reserved_bytes"]
    memory = f"{reserved / 2**20:,.0f} MiB ({reserved / figures['peak_live_bytes']:.3f})"
    moves = f"; {figures['page_moves']:,.0f} moves" if "page_moves" in figures else ""
    return f"{memory}; {figures['ms']:,.1f} ms{moves}"


def _scattered(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    return scattered_outcome(figures) if figures else ""


def _observed(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures:
        return ""
    return "{quiet_ns:,.1f} → {published_ns:,.1f}; {recording_ns:,.0f}".format(**figures)


def _warmed(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures:
        return ""
    first = figures["first_ns"]
    times = f"{first:,.0f} ({figures.get('worst_first_ns', first):,.0f}); {figures['p999_ns']:,.0f}"
    return f"{times}; {figures['driver_allocations']:,.0f}"


def _sort(results: Results, cell: str, allocator: str) -> str:
    figures = results.figures[cell].get(allocator)
    if not figures:
        return ""
    own, peer = figures["ns"], figures["async_ns"]
    return f"{peer / 1000:,.1f} → {own / 1000:,.1f} ({peer / own:.3f})"


# The heading (empty to continue a section), the family of cells, what the entries are, and how
# one is written.
SECTIONS: tuple[tuple[str, str, str, Entry], ...] = (
    ("Allocate and free", "churn", f"ns a pair of calls, median thread. {RATIOS}", _time),
    ("", "churn", PEAKS, _peaks),
    ("", "tails", f"With each call timed: {TAILS}", _tails),
    ("Many streams", "streams", "ns inside an allocate and a free, mean.", _time),
    ("", "streams", PEAKS, _peaks),
    ("", "streams", f"16 threads: {TAILS}", _tails),
    (
        "",
        "streams",
        "Where the host runs ahead: ms until the device finishes, median (the first time).",
        _template("{ms:,.2f} ({first_ms:,.1f})", "ms"),
    ),
    (
        "",
        "streams",
        "ns a pair of 4 KiB on a lasting stream, after the requests.",
        _figure("lasting_ns", 0),
    ),
    (
        "",
        "streams",
        "Fences; page moves a pair.",
        _template("{fences_a_pair:.2g}; {page_moves_a_pair:.2g}", "fences_a_pair"),
    ),
    ("No stream given", "no-stream", "ns a pair of calls, on an idle device.", _time),
    ("", "no-stream", PEAKS, _peaks),
    ("Traces", "trace", "ns an operation, second pass.", _time),
    (
        "",
        "trace",
        "Driver allocations in the third pass.",
        _figure("third_pass_driver_allocations", 0),
    ),
    ("", "memory", "Peak reserved ÷ peak live bytes, first pass.", _figure("ratio", 3)),
    (
        "Traces in little memory",
        "tight",
        "Peak reserved over four passes (÷ peak live); time and page moves a pass, after the "
        "first. An entry with figures completed every pass.",
        _tight,
    ),
    (
        "One large block from scattered memory",
        "scattered",
        "90% of the device is filled with blocks and every other one is freed. Then one block of "
        "40% of the device is asked for.",
        _scattered,
    ),
    ("Allocate on one thread, free on another", "handoff", "ns a block, median pair.", _time),
    ("", "handoff", PEAKS, _peaks),
    ("Two streams taking turns", "turns", "Peak reserved ÷ one working set.", _figure("ratio", 3)),
    (
        "A million live blocks",
        "live",
        "Time of a call with 10 thousand → 1 million blocks live (in brackets: 1 million live, "
        "but only a fixed 10 thousand replaced); host memory a block.",
        _live,
    ),
    (
        "Publishing and recording",
        "observed",
        "ns an allocate and free without → with publishing; ns that recording adds to each call.",
        _observed,
    ),
    (
        "Pinned memory",
        "pinned",
        "ns an allocation and a stream-ordered free, median thread.",
        _time,
    ),
    ("", "pinned", "Peak pinned MiB in those runs (in brackets: peak live).", _peaks),
    ("", "pinning", "ms to pin one new block.", _figure("ns", 0, 1e6)),
    ("", "pinned-memory", "Peak reserved ÷ live bytes, 100 blocks.", _figure("ratio", 3)),
    ("Managed memory", "managed", "ns an allocation and a free, median thread.", _time),
    ("", "managed", PEAKS, _peaks),
    ("", "managed-loop", "µs to allocate 10 MiB, use it and free it.", _figure("ns", 1, 1e3)),
    ("", "managed-loop", PEAKS, _peaks),
    (
        "Thrust's sort",
        "sort",
        "µs a sort with temporaries from cudaMallocAsync → from the pool, and their ratio.",
        _sort,
    ),
    (
        "After a warm-up",
        "warmed",
        "ns for a warmed thread's first allocation, median process (in brackets: the slowest); "
        "ns at p99.9 of those after it; driver allocations since the warm-up.",
        _warmed,
    ),
)
