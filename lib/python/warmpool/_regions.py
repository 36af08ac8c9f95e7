"""Pausing and resuming device memory."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from warmpool import _shortage
from warmpool._errors import OutOfMemoryError
from warmpool.lib import _native


class _OpenRegions(threading.local):
    def __init__(self) -> None:
        # In the order of their start. Generators and tasks may end them in any other.
        self.names: dict[object, bytes] = {}


_open = _OpenRegions()


def _encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"warmpool: a region's name must be a str, not {name!r}")
    return name.encode(errors="surrogatepass")


def _enter_innermost() -> None:
    _native.set_region(next(reversed(_open.names.values()), b""))


@contextmanager
def region(name: str) -> Iterator[None]:
    """Puts the device memory that this thread allocates meanwhile in a region, for `pause`.

    Use it in a `with` statement or as a decorator. The innermost counts, and "" means none.
    """
    key, names = object(), _open.names
    names[key] = _encoded(name)
    try:
        _enter_innermost()
        yield
    finally:
        del names[key]
        _enter_innermost()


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
