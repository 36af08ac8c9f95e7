"""Turns results into the Markdown of docs/performance-tables.md."""

import re

from . import preload, preload_traces, radar
from .markdown import table
from .results import Figures, Results, is_out_of_memory
from .sections import SECTIONS, Entry
from .targets import verdicts


def _column(cell: str) -> str:
    family, *parts = re.sub(r"(\d)([KMG]iB|B)", r"\1 \2", cell).split("/")
    units = dict.fromkeys(("churn", "tails", "pinned", "managed", "observed", "sort"), "thread")
    unit = "pair" if family == "handoff" else units.get(family)
    if unit:
        parts[0] += f" {unit}" if parts[0] == "1" else f" {unit}s"
    return ", ".join(parts)


def _grid(results: Results, family: str, entry: Entry) -> str:
    """A row for each allocator and a column for each cell that has a figure to show, or ""."""

    def shown(cell: str, name: str) -> str:
        if not results.failed(cell, name):
            return entry(results, cell, name)
        return "out of memory" if is_out_of_memory(results.failures[cell][name]) else "failed"

    names = results.allocators
    cells = [c for c in results.cells(family) if any(entry(results, c, name) for name in names)]
    rows = [
        [name, *(shown(cell, name) for cell in cells)]
        for name in names
        if any(entry(results, cell, name) for cell in cells)
    ]
    return table(["allocator", *map(_column, cells)], rows) if rows else ""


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
        parts.append(table(header, rows))
    caption = "µs until the bytes have arrived. In brackets: cudaMemcpy's time ÷ this one."
    return ["## Copies from and to pageable memory", caption, *parts] if parts else []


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
    return ["## The radar", caption, table(header, rows)] if rows else []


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
    return ["## Unchanged programs under the preload", caption, table(header, rows)] if rows else []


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
    return ["## Traces through the preload", caption, table(header, rows)] if rows else []


def _allocators(results: Results) -> list[str]:
    rows = [
        [name, facts.get("version", ""), facts.get("missing") or facts["setup"]]
        for name, facts in results.allocators.items()
    ]
    return [table(["allocator", "version", "setup"], rows, "---")] if rows else []


def _failures(results: Results) -> list[str]:
    cells: dict[tuple[str, str], list[str]] = {}
    for cell, reasons in results.failures.items():
        for allocator, reason in reasons.items():
            cells.setdefault((allocator, reason), []).append(cell)
    return [f"{name} on {', '.join(where)}: {why}" for (name, why), where in cells.items()]


def measurements(results: Results) -> str:
    machine = "\n".join(f"- {name}: {value}" for name, value in results.machine.items())
    parts = ["## Machine and allocators", machine, *_allocators(results)]
    pending_heading = ""
    for heading, family, caption, entry in SECTIONS:
        pending_heading = heading or pending_heading
        if grid := _grid(results, family, entry):
            if pending_heading:
                parts.append(f"## {pending_heading}")
            parts += [caption, grid]
            pending_heading = ""
    parts += _copies(results) + _radar(results) + _preload(results) + _preload_traces(results)
    if failed := _failures(results):
        parts += ["## Failures", "\n".join(f"- {line}" for line in failed)]
    return "\n\n".join(parts) + "\n"


def render(results: Results) -> str:
    rows = ([v.cell, v.target, v.measured, v.word] for v in verdicts(results))
    targets = table(["cell", "target", "measured", "result"], rows, "---")
    return f"{measurements(results)}\n## Targets\n\n{targets}\n"
