"""Repeats the cells that time a first call, of which a process has only one."""

from statistics import median

from .child import Child
from .results import Results

PROCESSES = 9


def repeat(child: Child, results: Results) -> None:
    """Gives each such cell its median times, its slowest first call and its largest count."""
    name = child.entrant.name
    for cell in results.cells("warmed"):
        if name not in results.figures[cell]:
            continue
        runs = [results.figures[cell][name]]
        for outcome in child.measure([cell] * (PROCESSES - 1)):
            if outcome.failure:
                results.failures.setdefault(cell, {})[name] = outcome.failure
            else:
                runs.append(outcome.figures)
        times = {key: median(run[key] for run in runs) for key in runs[0] if key.endswith("_ns")}
        results.figures[cell][name] = times | {
            "worst_first_ns": max(run["first_ns"] for run in runs),
            "driver_allocations": max(run["driver_allocations"] for run in runs),
        }
