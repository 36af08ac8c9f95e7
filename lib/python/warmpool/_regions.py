"""Pausing and resuming device memory."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from warmpool import _shortage
from warmpool._errors import OutOfMemoryError
from warmpool.lib import _native


def _encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"warmpool: a region's name must be a str, not {name!r}")
    return name.encode(errors="surrogatepass")


@contextmanager
def region(name: str) -> Iterator[None]:
    """Puts the device memory that this thread allocates meanwhile in a region, for `pause`.

    Use it in a `with` statement or as a decorator. The innermost counts, and "" means none.
    """
    key = _native.enter_region(_encoded(name))
    try:
        yield
    finally:
        _native.leave_region(key)


def pause(name: str, *, keep_contents: bool = True) -> None:
    """Waits for the device, and gives the region's memory back to the driver.

    Its arrays and graphs stay valid. Until `resume` they may be deleted, but not used. Their
    contents wait in pinned memory, or are undefined afterwards if `keep_contents` is false.
    """
    encoded = _encoded(name)
    _shortage.release_kept_blocks()
    _native.pause(encoded, bool(keep_contents))


def resume(name: str) -> None:
    """Gives a paused region its memory again.

    After an `OutOfMemoryError` the region is still paused, and the call may be repeated.
    """
    encoded = _encoded(name)
    _shortage.release_kept_blocks()
    try:
        _native.resume(encoded)
        return
    except OutOfMemoryError:
        gc.collect()
        _shortage.release_kept_blocks()
    _native.resume(encoded)
