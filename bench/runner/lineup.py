"""Which allocators there are, and which cells each one runs."""

import os
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from .results import BenchError

TIMES = ("churn", "handoff", "trace")
MEMORY = ("memory", "turns", "scattered")
METERED = ("tails", "streams")
PINNED = ("pinned", "pinning")
MANAGED = ("managed", "managed-loop")

# Words of --only that stand for several families of cells.
GROUPS = {"pipeline": (*PINNED, "pinned-memory", "to-device", "to-host", "warmed", "radar")}


@dataclass(frozen=True)
class Entrant:
    name: str  # Its program knows it by the part before any "+".
    family: str  # Its program is bench-<family>.
    cells: tuple[str, ...]
    variables: dict[str, str] = field(default_factory=dict)
    skips: tuple[str, ...] = ()

    def runs(self, cell: str) -> bool:
        return matches(cell, self.cells) and not matches(cell, self.skips)

    @property
    def contender(self) -> str:
        return self.name.partition("+")[0]

    def environment(self) -> dict[str, str]:
        # PyTorch's variables would change it from the setup that the table states.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTORCH_")}
        return inherited | self.variables


WARMPOOL = Entrant("warmpool", "warmpool", ("*",))

# Skipped by peers that keep the handles of the streams that they have seen.
DYING_STREAMS = ("streams/per-request",)

# Few peers hold a million blocks: most take minutes to get there and back.
LINEUP = (
    WARMPOOL,
    Entrant("warmpool-attached", "warmpool", ("churn", "handoff", "pinned")),
    Entrant("warmpool-compact", "warmpool", ("tight",)),
    Entrant("warmpool-limited", "warmpool", ("tight",)),
    Entrant("warmpool-thrust", "thrust", ("sort",)),
    Entrant("floor", "cuda", ("churn",)),
    Entrant("floor-attached", "cuda", ("churn",)),
    Entrant("cudaMalloc", "cuda", (*TIMES, "no-stream", "scattered")),
    Entrant("cudaMallocAsync", "cuda", (*TIMES, *MEMORY, *METERED, "tight")),
    Entrant("cudaHostAlloc", "cuda", PINNED),
    Entrant("cudaMallocManaged", "cuda", MANAGED),
    Entrant("cub", "cub", (*TIMES, *MEMORY)),
    Entrant("pytorch", "pytorch", (*TIMES, *MEMORY, *METERED, "live/4KiB")),
    Entrant("pytorch-expandable", "pytorch", (*TIMES, *MEMORY, "streams"), skips=DYING_STREAMS),
    Entrant("pytorch-pinned", "pytorch_pinned", (*PINNED, "pinned-memory")),
    # Small blocks only: it pins another block whenever its one thread falls behind.
    Entrant("pytorch-pinned-background", "pytorch_pinned", ("pinned/*/4KiB",)),
    Entrant("pytorch-pinned-registered", "pytorch_pinned", ("pinning",)),
    Entrant("rmm-pool", "rmm", (*TIMES, *MEMORY, *METERED), skips=DYING_STREAMS),
    Entrant("rmm-pool-grown", "rmm", (*TIMES, "streams"), skips=DYING_STREAMS),
    Entrant("rmm-managed", "rmm", MANAGED),
    Entrant("rmm-arena", "rmm", (*TIMES, *METERED), skips=DYING_STREAMS),
    Entrant("rmm-binning", "rmm", (*TIMES, *METERED, "live/4KiB"), skips=DYING_STREAMS),
)


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """A pattern is a shell pattern for the whole name, or for its leading parts."""
    return any(fnmatchcase(name, p) or fnmatchcase(name, p + "/*") for p in patterns)


def variant(text: str) -> Entrant:
    """warmpool with the variables in `WARMPOOL_A=x,WARMPOOL_B=y`."""
    variables = {}
    for assignment in text.split(","):
        name, _, value = assignment.partition("=")
        if not name.startswith("WARMPOOL_") or not value:
            raise BenchError(f"--variant takes WARMPOOL_NAME=VALUE[,...], not {text!r}")
        variables[name] = value
    label = ",".join(f"{k.removeprefix('WARMPOOL_').lower()}={v}" for k, v in variables.items())
    return replace(WARMPOOL, name=f"warmpool+{label}", variables=variables)


def _may_run(entrant: Entrant, patterns: tuple[str, ...]) -> bool:
    families = tuple(pattern.partition("/")[0] for pattern in patterns)
    return any(own == "*" or matches(own.partition("/")[0], families) for own in entrant.cells)


def split_selection(only: list[str]) -> tuple[list[Entrant], tuple[str, ...]]:
    """The allocators that `only` names, and its other words, which are patterns for cells."""
    given = [word for text in only for word in text.split(",") if word]
    words = tuple(word for name in given for word in GROUPS.get(name, (name,)))
    entrants = [entrant for entrant in LINEUP if matches(entrant.name, words)]
    cells = tuple(w for w in words if not any(matches(e.name, (w,)) for e in LINEUP)) or ("*",)
    return entrants or [entrant for entrant in LINEUP if _may_run(entrant, cells)], cells
