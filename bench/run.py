#!/usr/bin/env python3
"""Builds the benchmark, runs warmpool and its peers on the GPU, and writes the tables."""

import argparse
import os
import sys
import time
from pathlib import Path

from runner import (
    build,
    chart,
    first_calls,
    lineup,
    machine,
    markdown,
    preload,
    preload_traces,
    radar,
    summary,
    tables,
    targets,
)
from runner.child import Child
from runner.launch import Launcher
from runner.results import BenchError, Results, is_peer

DOCS = build.ROOT / "docs"
PAGES = (DOCS / "performance.md", DOCS / "performance-tables.md", build.ROOT / "README.md")

# The program that each of the preload's cells runs, if it is one that is built.
PRELOAD_CELLS = {workload.cell: workload.program for workload in preload.WORKLOADS} | dict.fromkeys(
    preload_traces.TRACES, preload_traces.PROGRAM
)


def positive(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        action="append",
        default=[],
        metavar="NAME,...",
        help="allocators and cells to run, as in 'warmpool,rmm-*,churn/16,trace'; 'pipeline' is "
        "all the cells of pinned memory, copies, warm-up and the radar",
    )
    add(
        "--variant",
        action="append",
        default=[],
        metavar="WARMPOOL_NAME=VALUE,...",
        help="also run warmpool with these variables",
    )
    add(
        "--peers",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="look here first for the packages torch, librmm and rapids_logger",
    )
    add("--out", type=Path, metavar="FOLDER", help="for results and logs (BUILD_DIR/results)")
    add(
        "--write-docs", action="store_true", help="put the figures in the manual and the README too"
    )
    add("--report", type=Path, metavar="JSON", help="run nothing: use an earlier results.json")
    add("--sim", action="store_true", help="run preload-trace alone, on the simulated driver")
    add("--build-only", action="store_true", help="stop after building; needs no GPU")
    add("--build-dir", type=Path, default=build.ROOT / "build-bench", help="(build-bench)")
    add("--jobs", type=positive, default=len(os.sched_getaffinity(0)), help="for the build")
    add("--pass-ms", type=positive, default=20, help="the length of a timed pass (20)")
    add("--rounds", type=positive, default=3, help="turns at churn, handoff and trace (3)")
    add("--timeout", type=positive, default=15, help="the seconds that one cell may take (15)")
    options = parser.parse_args()
    options.out = options.out or options.build_dir / "results"
    if options.sim:
        options.only = options.only or [preload_traces.FAMILY]
        words = ",".join(options.only).split(",")
        if any(word.partition("/")[0] != preload_traces.FAMILY for word in words):
            parser.error(f"--sim runs only {preload_traces.FAMILY}, since {machine.SIMULATED}")
        if options.write_docs:
            parser.error("--sim with --write-docs would remove a GPU's tables")
    for folder in options.peers:
        if not folder.is_dir():
            parser.error(f"--peers: {folder} is not a folder")
    return options


def measure(child: Child, patterns: tuple[str, ...], results: Results, path: Path) -> None:
    entrant = child.entrant
    try:
        description = child.describe()
    except BenchError as error:
        results.allocators[entrant.name] = {"missing": f"failed to start: {error}"}
        return
    known = [*description.cells, radar.CELL, *PRELOAD_CELLS]
    for pattern in patterns:
        if not any(lineup.matches(cell, (pattern,)) for cell in known):
            raise BenchError(
                f"--only: {pattern!r} is neither an allocator "
                f"({', '.join(e.name for e in lineup.LINEUP)}) "
                f"nor a cell ({', '.join(known)})"
            )

    variables = [] if is_peer(entrant.name) else sorted(entrant.environment().items())
    settings = [f"{name}={value}" for name, value in variables if name.startswith("WARMPOOL_")]
    results.machine["Compiler"] = description.compiler
    results.allocators[entrant.name] = {
        "version": description.version,
        "setup": ", ".join([description.setup, *settings]),
    }
    selected = [cell for cell in description.cells if lineup.matches(cell, patterns)]
    for cell in selected:
        results.figures.setdefault(cell, {})

    started = time.monotonic()
    for outcome in child.measure([cell for cell in selected if entrant.runs(cell)]):
        seconds, started = time.monotonic() - started, time.monotonic()
        if outcome.failure:
            results.failures.setdefault(outcome.cell, {})[entrant.name] = outcome.failure
        elif outcome.figures:
            results.figures[outcome.cell][entrant.name] = outcome.figures | {"cell_s": seconds}
        results.save(path)


def measure_again(child: Child, results: Results, path: Path) -> None:
    """Keeps the faster figures: a shared host has slow spells that outlast an allocator's turn."""
    name = child.entrant.name
    timed = [cell for family in lineup.TIMES for cell in results.cells(family)]
    for outcome in child.measure([cell for cell in timed if name in results.figures[cell]]):
        if outcome.failure:
            results.failures.setdefault(outcome.cell, {})[name] = outcome.failure
        elif outcome.figures:
            results.keep_faster(outcome.cell, name, outcome.figures)
        results.save(path)


def run_radar(options: argparse.Namespace, missing: str | None, results: Results) -> None:
    started = time.monotonic()
    if not options.build_only:
        results.figures[radar.CELL] = {}
        if missing is None:
            program = build.program(options.build_dir, build.RADAR)
            radar.measure(program, options.timeout, options.out / "run.log", results)
    if missing and not missing.startswith("absent"):
        results.failures[radar.CELL] = {lineup.WARMPOOL.name: missing}
    taken = "built" if options.build_only else f"{time.monotonic() - started:.1f} s"
    print(f"radar: {missing or taken}", flush=True)


def run_preload(
    options: argparse.Namespace, cell: str, missing: dict[str, str], results: Results
) -> None:
    started = time.monotonic()
    lack = missing.get(build.COMMAND) or missing.get(PRELOAD_CELLS[cell] or "")
    if not options.build_only:
        results.figures[cell] = {}
    if lack and not lack.startswith("absent"):
        results.failures[cell] = {preload.DEFAULT: lack}
    if not lack and not options.build_only:
        command = build.program(options.build_dir, build.COMMAND).resolve()
        launcher = Launcher(command, options.timeout, options.out / "run.log")
        if cell in preload_traces.TRACES:
            preload_traces.measure(cell, command.parent, launcher, options.sim, results)
        else:
            workload = next(each for each in preload.WORKLOADS if each.cell == cell)
            preload.measure(workload, command.parent, launcher, results)
        results.save(options.out / "results.json")
    taken = "built" if options.build_only else f"{time.monotonic() - started:.1f} s"
    print(f"{cell}: {lack or taken}", flush=True)


def select_preload(patterns: tuple[str, ...]) -> tuple[list[str], bool]:
    """The preload's cells that the patterns name, and whether they name nothing else."""
    own = tuple(p for p in patterns if p.startswith(preload.FAMILY))
    for pattern in own:
        if not any(lineup.matches(cell, (pattern,)) for cell in PRELOAD_CELLS):
            raise BenchError(f"--only: {pattern!r} is none of {', '.join(PRELOAD_CELLS)}")
    return [cell for cell in PRELOAD_CELLS if lineup.matches(cell, patterns)], own == patterns


def run(options: argparse.Namespace) -> Results:
    entrants, patterns = lineup.split_selection(options.only)
    preload_cells, preload_alone = select_preload(patterns)
    if lineup.WARMPOOL not in entrants:
        preload_cells = []
    elif preload_alone:
        entrants = []
    after_warmpool = sum(not is_peer(entrant.name) for entrant in entrants)
    entrants[after_warmpool:after_warmpool] = map(lineup.variant, options.variant)
    results = Results()
    if options.sim:
        results.machine = {"Driver": "simulated"}
    elif not options.build_only:
        machine.require_real_driver(entrants)
        results.machine = machine.describe()

    options.out.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    print(f"Building in {options.build_dir}", flush=True)
    families = {entrant.family for entrant in entrants}
    if lineup.WARMPOOL in entrants and lineup.matches(radar.CELL, patterns):
        families.add(build.RADAR)
    for cell in preload_cells:
        families |= {build.COMMAND, PRELOAD_CELLS[cell] or build.COMMAND}
    missing = build.build(
        options.build_dir, families, options.peers, options.jobs, options.out / "build.log"
    )
    print(f"build: {time.monotonic() - started:.1f} s", flush=True)

    log, path = options.out / "run.log", options.out / "results.json"
    log.write_text("")
    children = []
    for entrant in entrants:
        started = time.monotonic()
        if entrant.family in missing:
            results.allocators[entrant.name] = {"missing": missing[entrant.family]}
        elif not options.build_only:
            program = build.program(options.build_dir, entrant.family)
            child = Child(entrant, program, options.pass_ms, options.timeout, log)
            measure(child, patterns, results, path)
            first_calls.repeat(child, results)
            children.append(child)
        note = results.allocators.get(entrant.name, {}).get("missing")
        taken = "built" if options.build_only else f"{time.monotonic() - started:.1f} s"
        failed = sum(results.failed(cell, entrant.name) for cell in results.failures)
        suffix = f"; failed cells: {failed}" if failed else ""
        print(f"{entrant.name}: {note or taken}{suffix}", flush=True)
    for child in children * (options.rounds - 1):
        measure_again(child, results, path)
    if build.RADAR in families:
        run_radar(options, missing.get(build.RADAR), results)
    for cell in preload_cells:
        run_preload(options, cell, missing, results)
    if not options.build_only:
        results.save(path)
    return results


def publish(results: Results, options: argparse.Namespace) -> None:
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "tables.md").write_text(tables.render(results), encoding="utf-8")
    print(f"\n{tables.measurements(results)}\nThe results are in {options.out}.\n")
    if any(targets.verdicts(results)):
        print(targets.closing_list(results))
    if options.write_docs:
        parts = summary.parts(results) | {"tables": tables.measurements(results)}
        for page in PAGES:
            markdown.fill(page, parts)
        chart.write(DOCS, results)


def warmpool_broke(results: Results) -> bool:
    missing = [name for name, facts in results.allocators.items() if "missing" in facts]
    failed = [name for reasons in results.failures.values() for name in reasons]
    return not all(map(is_peer, missing + failed))


def main() -> int:
    options = parse_options()
    try:
        results = Results.load(options.report) if options.report else run(options)
        if not options.build_only:
            publish(results, options)
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 1 if warmpool_broke(results) else 0


if __name__ == "__main__":
    sys.exit(main())
