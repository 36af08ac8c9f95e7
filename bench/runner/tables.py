"""Turns results into the Markdown of docs/performance.md."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from . import preload, preload_traces, radar
from .results import BenchError, Figures, Results
from .targets import scattered_outcome, verdicts

BEGIN = "<!-- bench:begin -->"
END = "<!-- bench:end -->"

RATIOS = "In brackets: the fastest peer's time ÷ this one, so above 1 is faster than every peer."

Entry = Callable[[Results, str, str], str]


def _table(header: list[str], rows: Iterable[list[str]], align: str = "--:") -> str:
    def line(entries: list[str]) -> str:
        return "| " + " | ".join(entry.replace("|", "\\|") for entry in entries) + " |"

    rule = "|---|" + f"{align}|" * (len(header) - 1)
    return "\n".join([line(header), rule, *map(line, rows)])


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


def _column(cell: str) -> str:
    family, *parts = re.sub(r"(\d)([KMG]iB|B)", r"\1 \2", cell).split("/")
    units = dict.fromkeys(("churn", "pinned", "observed", "sort"), "thread") | {"handoff": "pair"}
    unit = units.get(family)
    if unit:
        parts[0] += f" {unit}" if parts[0] == "1" else f" {unit}s"
    return ", ".join(parts)


# The heading (empty to continue a section), the family of cells, what the entries are, and how
# one is written.
SECTIONS: tuple[tuple[str, str, str, Entry], ...] = (
    ("Allocate and free", "churn", f"ns a pair of calls, median thread. {RATIOS}", _time),
    ("No stream given", "no-stream", "ns a pair of calls, on an idle device.", _time),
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
    (
        "",
        "handoff",
        "Peak reserved MiB, pre-sizing included.",
        _figure("peak_reserved_bytes", 0, 2**20),
    ),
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
    ("", "pinned", "Peak pinned KiB in those runs.", _figure("peak_reserved_bytes", 0, 2**10)),
    ("", "pinning", "ms to pin one new block.", _figure("ns", 0, 1e6)),
    ("", "pinned-memory", "Peak reserved ÷ live bytes, 100 blocks.", _figure("ratio", 3)),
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


def _grid(results: Results, family: str, entry: Entry) -> str:
    """A row for each allocator that has a figure to show, or "" if none has."""
    cells = results.cells(family)
    rows = []
    for name in results.allocators:
        entries = ["failed" if results.failed(c, name) else entry(results, c, name) for c in cells]
        if set(entries) - {"", "failed"}:
            rows.append([name, *entries])
    return _table(["allocator", *map(_column, cells)], rows) if rows else ""


def _copy(results: Results, cell: str, allocator: str) -> list[str]:
    figures = results.figures.get(cell, {}).get(allocator)
    if not figures:
        return ["", "failed" if results.failed(cell, allocator) else ""]
    own, cuda = figures["ns"], figures["cuda_ns"]
    return [f"{cuda / 1e3:,.1f}", f"{own / 1e3:,.1f} ({cuda / own:.2f})"]


def _copies(results: Results) -> list[str]:
    """A table for each allocator that copied. Sizes are rows, since there are many."""
    cells = results.cells("to-device") + results.cells("to-host")
    sizes = dict.fromkeys(cell.partition("/")[2] for cell in cells)
    parts = []
    for name in results.allocators:
        if not any(name in results.figures[cell] for cell in cells):
            continue
        header = ["size", "to the device: cudaMemcpy", name, "to the host: cudaMemcpy", name]
        rows = (
            [
                _column(f"to-device/{size}"),
                *_copy(results, f"to-device/{size}", name),
                *_copy(results, f"to-host/{size}", name),
            ]
            for size in sizes
        )
        parts.append(_table(header, rows))
    caption = "µs until the bytes have arrived. In brackets: cudaMemcpy's time ÷ this one."
    return ["### Copies from and to pageable memory", caption, *parts] if parts else []


def _radar(results: Results) -> list[str]:
    header = ["variant", "set-up", "first frame", "median", "p99", "worst", "frames a second"]
    rows = [
        [
            name,
            f"{figures['set_up_ms']:,.0f}",
            *(f"{figures[f'{which}_ms']:,.2f}" for which in ("first", "median", "p99", "worst")),
            f"{figures['frames_per_second']:,.0f}",
        ]
        for name, figures in results.figures.get(radar.CELL, {}).items()
    ]
    caption = "Three threads, 10 MiB frames; times in ms. examples/README.md has the variants."
    return ["### The radar", caption, _table(header, rows)] if rows else []


def _preload(results: Results) -> list[str]:
    def spread(figures: Figures) -> str:
        if figures["least_ms"] == figures["most_ms"]:
            return f"{figures['ms']:,.2f}"
        return "{ms:,.2f} ({least_ms:,.2f} to {most_ms:,.2f})".format(**figures)

    rows = []
    for cell in results.cells(preload.FAMILY):
        ways = dict(results.figures[cell])
        if plain := ways.pop(preload.PLAIN, None):
            for way, own in ways.items():
                ratio = f"{plain['ms'] / own['ms']:,.2f}"
                whole = f"{plain['process_ms']:,.0f} → {own['process_ms']:,.0f}"
                rows.append([f"{_column(cell)}: {way}", spread(plain), spread(own), ratio, whole])
    header = ["program", "plain", "preloaded", "plain ÷ preloaded", "the whole process"]
    caption = "ms, median (least to most). The outputs are equal."
    return (
        ["### Unchanged programs under the preload", caption, _table(header, rows)] if rows else []
    )


def _preload_traces(results: Results) -> list[str]:
    rows, simulated = [], False
    for cell in results.cells(preload_traces.FAMILY):
        if figures := results.figures[cell].get(preload.DEFAULT):
            simulated = bool(figures["simulated"])
            rows.append([_column(cell)])
            for number in (1, 3):
                misses = figures[f"driver_allocations_{number}"]
                hits = f"{figures[f'hit_rate_{number}']:.1%} ({misses:,.0f})"
                rows[-1] += [hits, f"{figures[f'ratio_{number}']:.2f}"]
    header = ["trace", "first pass: hits", "reserved ÷ live", "third pass: hits", "reserved ÷ live"]
    caption = (
        f"On {'the simulated driver' if simulated else 'the GPU'}, with the `whole` backing. "
        "In brackets: driver allocations. Reserved and live bytes are the peaks of that pass."
    )
    return ["### Traces through the preload", caption, _table(header, rows)] if rows else []


def _allocators(results: Results) -> list[str]:
    rows = [
        [name, facts.get("version", ""), facts.get("missing") or facts["setup"]]
        for name, facts in results.allocators.items()
    ]
    return [_table(["allocator", "version", "setup"], rows, "---")] if rows else []


def _failures(results: Results) -> list[str]:
    cells: dict[tuple[str, str], list[str]] = {}
    for cell, reasons in results.failures.items():
        for allocator, reason in reasons.items():
            cells.setdefault((allocator, reason), []).append(cell)
    return [f"{name} on {', '.join(where)}: {why}" for (name, why), where in cells.items()]


def measurements(results: Results) -> str:
    machine = "\n".join(f"- {name}: {value}" for name, value in results.machine.items())
    parts = ["### Machine and allocators", machine, *_allocators(results)]
    pending_heading = ""
    for heading, family, caption, entry in SECTIONS:
        pending_heading = heading or pending_heading
        if grid := _grid(results, family, entry):
            if pending_heading:
                parts.append(f"### {pending_heading}")
            parts += [caption, grid]
            pending_heading = ""
    parts += _copies(results) + _radar(results) + _preload(results) + _preload_traces(results)
    if failed := _failures(results):
        parts += ["### Failures", "\n".join(f"- {line}" for line in failed)]
    return "\n\n".join(parts) + "\n"


def render(results: Results) -> str:
    rows = ([v.cell, v.target, v.measured, v.word] for v in verdicts(results))
    targets = _table(["cell", "target", "measured", "result"], rows, "---")
    return f"{measurements(results)}\n### Targets\n\n{targets}\n"


def split_page(page: Path) -> tuple[str, str]:
    """What a page has before and after the tables."""
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise BenchError(f"{page} needs {BEGIN} and then {END}")
    return before + begin, end + after


def write_into(page: Path, results: Results) -> None:
    before, after = split_page(page)
    page.write_text(f"{before}\n\n{render(results)}\n{after}", encoding="utf-8")
