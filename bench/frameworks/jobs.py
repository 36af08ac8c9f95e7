"""The jobs that run in paired rounds: their workloads, allocators and targets."""

from collections.abc import Callable
from dataclasses import dataclass

from children import Figures

MIB = 1 << 20

Targets = dict[str, bool]


@dataclass(frozen=True)
class Variant:
    pooled: bool
    variables: dict[str, str]


VARIANTS = {
    "own": Variant(False, {}),
    "expandable": Variant(False, {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
    "warmpool": Variant(True, {}),
    "compact": Variant(True, {"WARMPOOL_COMPACT": "on"}),
    "stacks": Variant(True, {"WARMPOOL_STACKS": "on"}),
}


def as_fast(variants: Figures) -> Targets:
    ratio = variants["warmpool"]["step_time_ratio"]
    return {f"step time at most 1.02 of the faster baseline's: {ratio:.3f}": ratio <= 1.02}


def as_small(variants: Figures) -> Targets:
    name = "expandable" if "expandable" in variants else "own"
    ours, theirs = (variants[key]["peak_reserved_bytes"] / MIB for key in ("warmpool", name))
    return {f"reserved at most {theirs:.0f} ({name}) + 64 MiB: {ours:.0f}": ours <= theirs + 64}


def compact_is_tight(variants: Figures) -> Targets:
    ratio = variants["compact"]["peak_reserved_bytes"] / variants["compact"]["peak_live_bytes"]
    return {f"reserved with compact at most 1.03 of live: {ratio:.3f}": ratio <= 1.03}


def reserves_at_most(mib: int) -> Callable[[Figures], Targets]:
    def target(variants: Figures) -> Targets:
        ours = variants["warmpool"]["peak_reserved_bytes"] / MIB
        return {f"reserved at most {mib} MiB: {ours:.0f}": ours <= mib}

    return target


def does_not_stall(variants: Figures) -> Targets:
    share = variants["warmpool"]["notes"]["rounds_that_stalled"]
    return {f"waits for an unrelated kernel in no round: {share:.0%}": share == 0}


def pins_little_more(variants: Figures) -> Targets:
    pinned = variants["warmpool"]["notes"]["pinned_mib"]
    return {f"pins at most 160 MiB for 130: {pinned:.0f}": pinned <= 160}


@dataclass(frozen=True)
class Job:
    workload: str  # A module of workloads/ and a function in it.
    frameworks: tuple[str, ...] = ("torch",)
    variants: tuple[str, ...] = ("own", "expandable", "warmpool")
    targets: tuple[Callable[[Figures], Targets], ...] = (as_fast, as_small)


PAIR = ("own", "warmpool")

# In the order in which they run. Training needs half of an 80 GB card, so it comes when the other
# jobs' workers have ended.
JOBS = {
    "dynamic_generate": Job("generation.dynamic_cache"),
    "static_generate": Job("generation.static_cache"),
    "compile": Job("training.compiled"),
    "fsdp2": Job("training.sharded"),
    "offloading": Job("training.offloaded"),
    "server": Job("serving.threads"),
    "launch_bound": Job("training.tiny", variants=("own", "expandable", "warmpool", "stacks")),
    "cupy_small": Job("cupy_operations.small", ("cupy",), PAIR),
    "cupy_large": Job("cupy_operations.large", ("cupy",), PAIR),
    "dlpack": Job(
        "dlpack_loop.to_cupy", ("torch", "cupy"), PAIR, (reserves_at_most(256), does_not_stall)
    ),
    "numba": Job("numba_loop.temporaries", ("numba",), PAIR, (reserves_at_most(256),)),
    "empty_cache": Job("upkeep.empty_cache", targets=()),
    "pin_memory": Job("upkeep.pin_memory", variants=PAIR, targets=(pins_little_more,)),
    "training": Job(
        "training.lora",
        variants=("own", "expandable", "warmpool", "compact"),
        targets=(as_fast, as_small, compact_is_tight),
    ),
}
