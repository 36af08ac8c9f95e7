"""The default pools' figures and upkeep."""

import operator
import os
from dataclasses import dataclass, fields

from warmpool import _shortage
from warmpool.lib import _native


@dataclass(frozen=True)
class Stats:
    """A pool's figures, as in the C++ header stats.hpp.

    The live, cached, waiting and graph bytes add up to the reserved bytes.
    """

    live_bytes: int
    live_blocks: int
    cached_bytes: int
    waiting_bytes: int
    unfenced_bytes: int
    graph_bytes: int
    reserved_bytes: int
    peak_live_bytes: int
    peak_reserved_bytes: int
    allocations: int
    deallocations: int
    failed_allocations: int
    thread_cache_hits: int
    stream_heap_hits: int
    driver_allocations: int
    driver_allocations_since_warm_up: int
    driver_frees: int
    page_moves: int
    fences: int
    context_waits: int
    streams: int
    graphs: int
    paused_bytes: int


def checked(name: str, value: int, bits: int = 64) -> int:
    """Gives a clearer error than the extension module's list of signatures."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"warmpool: {name} must be an integer, not {value!r}") from None
    if not 0 <= number < 1 << bits:
        raise ValueError(f"warmpool: {name} must be from 0 to 2**{bits} - 1, not {number}")
    return number


def checked_device(device: int | None) -> int | None:
    return None if device is None else checked("device", device, 31)


def stats(device: int | None = None, *, pinned: bool = False) -> Stats:
    """The figures of a device's pool, by default the current one's, or of its pinned memory."""
    figures = _native.stats(checked_device(device), bool(pinned))
    return Stats(**{field.name: figures[field.name] for field in fields(Stats)})


def trim(keep: int = 0, *, device: int | None = None, pinned: bool = False) -> int:
    """Gives free memory back to the driver until at most `keep` bytes are reserved.

    Returns how much went back. Waits for the device if freed memory may still be in use.
    """
    arguments = checked_device(device), bool(pinned), checked("keep", keep)
    _shortage.release_kept_blocks()
    return _native.trim(*arguments)


def warm_up(
    device_bytes: int = 0,
    pinned_bytes: int = 0,
    *,
    device: int | None = None,
    profile: str | os.PathLike[str] | None = None,
) -> dict[str, float]:
    """Creates the context, and grows the pool until so much is free. Returns each step's seconds.

    A `profile` that cannot be used gives only a warning.
    """
    steps = _native.warm_up(
        checked_device(device),
        checked("device_bytes", device_bytes),
        checked("pinned_bytes", pinned_bytes),
        b"" if profile is None else os.fsencode(profile),
    )
    return dict(steps)


def save_snapshot(path: str | os.PathLike[str]) -> None:
    """Writes the pools' figures and live blocks, for `warmpool stats` and `warmpool report`."""
    _native.save_snapshot(os.fsencode(path))
