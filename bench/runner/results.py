"""What a run measured, and its JSON file."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

Figures = dict[str, float]


class BenchError(Exception):
    """The benchmark cannot go on. The message says why."""


def is_peer(allocator: str) -> bool:
    return not allocator.startswith(("warmpool", "floor"))


def is_out_of_memory(failure: str) -> bool:
    return re.search(r"out.of.memory|bad_alloc", failure) is not None


@dataclass
class Results:
    machine: dict[str, str] = field(default_factory=dict)
    # By allocator: "version" and "setup", or "missing" with the reason.
    allocators: dict[str, dict[str, str]] = field(default_factory=dict)
    # By cell, then allocator.
    figures: dict[str, dict[str, Figures]] = field(default_factory=dict)
    failures: dict[str, dict[str, str]] = field(default_factory=dict)

    def get(self, cell: str, allocator: str, figure: str) -> float | None:
        return self.figures.get(cell, {}).get(allocator, {}).get(figure)

    def keep_faster(self, cell: str, allocator: str, figures: Figures) -> None:
        """Of two rounds, the faster one's times, and the larger of what should stay small."""
        earlier = self.figures[cell][allocator]
        kept = earlier | figures if figures["ns"] < earlier["ns"] else dict(earlier)
        for name in ("third_pass_driver_allocations", "peak_reserved_bytes"):
            if name in figures:
                kept[name] = max(earlier[name], figures[name])
        self.figures[cell][allocator] = kept

    def failed(self, cell: str, allocator: str) -> bool:
        return allocator in self.failures.get(cell, {})

    def cells(self, family: str) -> list[str]:
        return [cell for cell in self.figures if cell.startswith(family + "/")]

    def fastest_peer(self, cell: str, figure: str = "ns") -> tuple[str, float] | None:
        """The name and time of the fastest peer that ran the whole workload."""
        times = [
            (allocator, figures[figure])
            for allocator, figures in self.figures.get(cell, {}).items()
            if is_peer(allocator) and figure in figures and "shortened" not in figures
        ]
        return min(times, key=lambda entry: entry[1], default=None)

    def save(self, path: Path) -> None:
        # Renamed into place, so that a run that is killed leaves a whole file.
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            return Results(**json.loads(path.read_text(encoding="utf-8")))
        except (ValueError, TypeError) as error:
            raise BenchError(f"{path} is not a results.json of this benchmark: {error}") from error
