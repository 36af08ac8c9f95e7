"""The summary at the end of a run."""

from children import Figures
from jobs import MIB

ROW = "{:<17}{:<11}{:>10}{:>7}{:>13}{:>9}{:>7}{:>7}  {}"


def variant_row(job: str, name: str, figures: Figures) -> str:
    reserved = figures["peak_reserved_bytes"]
    return ROW.format(
        job,
        name,
        f"{figures['step_seconds'] * 1e3:.4g}",
        f"{figures['step_time_ratio']:.3f}",
        "{:.3f}-{:.3f}".format(*figures["step_time_ratio_range"]),
        "" if reserved is None else f"{reserved / MIB:.0f}",
        figures["pool_counts"].get("context_waits", ""),
        figures["timed_rounds"],
        " ".join(f"{note}={value:.4g}" for note, value in figures["notes"].items()),
    ).rstrip()


def print_results(machine: Figures, parts: dict[str, Figures]) -> None:
    print(f"{machine['gpu']}, PyTorch {machine['torch']}; ratios are to the faster baseline")
    heads = "job", "allocator", "step ms", "ratio", "over runs", "peak MiB", "waits", "rounds", ""
    print(ROW.format(*heads).rstrip())
    for job, part in parts.items():
        for index, (name, figures) in enumerate(part.get("variants", {}).items()):
            print(variant_row("" if index else job, name, figures))
    targets = [(job, text, met) for job in parts for text, met in parts[job]["targets"].items()]
    print(f"{sum(met for _, _, met in targets)} of {len(targets)} targets are met")
    for job, target, met in targets:
        if not met:
            print(f"MISSED {job}: {target}")
    for job, part in parts.items():
        if "failure" in part:
            print(f"FAILED {job}: {part['failure'].strip().splitlines()[-1]}")
