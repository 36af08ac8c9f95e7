"""A job's figures and targets, from its runs in several sets of processes.

Two processes with the same allocator can differ by a few percent for as long as they live. More
rounds do not remove that difference, so each run counts as one measurement.
"""

from statistics import fmean, median

from children import Figures
from jobs import VARIANTS, Job
from paired_rounds import WARM_ROUNDS, Run


def ratios(runs: list[Run], name: str, baseline: str) -> list[float]:
    """For each run, the median over its timed rounds."""
    return [
        median(
            ours["step_seconds"] / theirs["step_seconds"]
            for ours, theirs in list(zip(run[name], run[baseline], strict=True))[WARM_ROUNDS:]
        )
        for run in runs
    ]


def variant_figures(runs: list[Run], name: str, baseline: str) -> Figures:
    def results(variant: str) -> list[object]:
        return [answer["result"] for run in runs for answer in run[variant]]

    own = [run[name] for run in runs]
    timed = [answer for rounds in own for answer in rounds[WARM_ROUNDS:]]
    largest = max((rounds[-1] for rounds in own), key=lambda last: last["peak_reserved_bytes"] or 0)
    by_run = ratios(runs, name, baseline)
    return {
        "same_results": results(name) == results("own"),
        "step_seconds": median(answer["step_seconds"] for answer in timed),
        "step_time_ratio": median(by_run),
        "step_time_ratio_range": (min(by_run), max(by_run)),
        "timed_rounds": len(timed),
        "peak_reserved_bytes": largest["peak_reserved_bytes"],
        "peak_live_bytes": largest["peak_live_bytes"],
        "pool_counts": {
            count: sum(
                rounds[-1]["pool_counts"][count] - rounds[WARM_ROUNDS - 1]["pool_counts"][count]
                for rounds in own
            )
            for count in largest["pool_counts"]
        },
        "notes": {
            note: fmean(answer["notes"][note] for answer in timed) for note in largest["notes"]
        },
        "runs": own,
    }


def job_figures(job: Job, runs: list[Run]) -> Figures:
    baselines = [name for name in job.variants if not VARIANTS[name].pooled]
    faster = min(baselines, key=lambda name: median(ratios(runs, name, "own")))
    variants = {name: variant_figures(runs, name, faster) for name in job.variants}
    different = [name for name, figures in variants.items() if not figures["same_results"]]
    targets = {" but not from ".join(["the same results", *different]): not different}
    for target in job.targets:
        targets |= target(variants)
    return {"variants": variants, "targets": targets}
