"""Draws the summary's charts, which show time and memory side by side."""

import math
from dataclasses import dataclass
from html import escape
from pathlib import Path

from .results import Results
from .summary import CALLS, STREAMS

# A library is drawn at its fastest setting, with the memory that it took there.
LIBRARIES = {
    "warmpool": ("#d9480f", ("warmpool",)),
    "cudaMallocAsync": ("#2b8a3e", ("cudaMallocAsync",)),
    "PyTorch": ("#1971c2", ("pytorch", "pytorch-expandable")),
    "RMM": ("#862e9c", ("rmm-pool", "rmm-pool-grown", "rmm-arena", "rmm-binning")),
}
CHARTS = {"calls.svg": CALLS, "streams.svg": STREAMS}
TOP, ROW, LANE, PANEL, MARGIN = 64, 62, 9, 350, 30
WIDTH = 2 * PANEL + 4 * MARGIN


@dataclass(frozen=True)
class Axis:
    figure: str
    title: str
    left: int
    least: float  # Each label is ten times the one before.
    labels: tuple[str, ...]

    def x(self, value: float) -> float:
        decades = min(max(math.log10(value / self.least), 0), len(self.labels) - 1)
        return self.left + decades * PANEL / (len(self.labels) - 1)


AXES = (
    Axis(
        "ns",
        "Time to allocate and free a block",
        MARGIN,
        10,
        ("10 ns", "100 ns", "1 µs", "10 µs", "100 µs", "1 ms"),
    ),
    Axis(
        "peak_reserved_bytes",
        "Peak reserved memory, MiB",
        PANEL + 3 * MARGIN,
        10 * 2**20,
        ("10", "100", "1,000", "10,000", "100,000"),
    ),
)


def _text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{escape(words)}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{colour}"/>'


def _legend() -> list[str]:
    parts, x = [], MARGIN
    for name, (colour, _) in LIBRARIES.items():
        parts += [_dot(x + 4, 16, colour), _text(x + 14, 20, name)]
        x += 40 + 7 * len(name)
    return [*parts, _text(WIDTH - MARGIN, 20, "Log scales; shorter is better", 'text-anchor="end"')]


def _grid(axis: Axis, bottom: int) -> list[str]:
    parts = [_text(axis.left, TOP - 14, axis.title, 'font-weight="bold"')]
    for step, label in enumerate(axis.labels):
        x = axis.x(axis.least * 10**step)
        parts.append(f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="#e3e6ea"/>')
        parts.append(_text(x, bottom + 16, label, 'text-anchor="middle" font-size="11"'))
    return parts


def _row(results: Results, cell: str, name: str, top: int) -> list[str]:
    parts = [_text(MARGIN + 4, top + 12, name)]
    for lane, (colour, allocators) in enumerate(LIBRARIES.values()):
        ran = [figures for each in allocators if (figures := results.figures[cell].get(each))]
        fastest = min(ran, key=lambda figures: figures["ns"], default={})
        y = top + 23 + LANE * lane
        for axis in AXES:
            if value := fastest.get(axis.figure):
                line = f"M{axis.left} {y}H{axis.x(value):.0f}"
                parts.append(f'<path d="{line}" stroke="{colour}" stroke-width="2"/>')
                parts.append(_dot(axis.x(value), y, colour))
    return parts


def _chart(results: Results, cells: dict[str, str]) -> str:
    bottom = TOP + ROW * len(cells)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13" fill="#1f2933">',
        "<title>Time and memory of warmpool and its peers</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *_legend(),
    ]
    for axis in AXES:
        parts += _grid(axis, bottom)
    for row, (cell, name) in enumerate(cells.items()):
        parts += _row(results, cell, name, TOP + ROW * row)
    return "\n".join([*parts, "</svg>\n"])


def write(folder: Path, results: Results) -> None:
    """Leaves a chart alone if the run lacks one of its cells."""
    for name, cells in CHARTS.items():
        if all(cell in results.figures for cell in cells):
            (folder / name).write_text(_chart(results, cells), encoding="utf-8")
