"""Regions, and their pause and resume."""

import threading
from pathlib import Path

import pytest
from programs import MIB, run
from simulated import Stream

import warmpool
from warmpool.lib._native import Block


def block(size):
    return Block("test", size, 0)


def paused_bytes_of(name):
    warmpool.pause(name, keep_contents=False)
    paused = warmpool.stats().paused_bytes
    warmpool.resume(name)
    return paused


def test_a_pause_keeps_the_contents_unless_told_to_drop_them():
    with warmpool.region("weights"):
        weights = block(8 * MIB)
    warmpool.pause("weights")
    assert warmpool.stats().reserved_bytes == 0
    assert warmpool.stats(pinned=True).live_bytes == 8 * MIB
    warmpool.resume("weights")
    warmpool.pause("weights", keep_contents=False)
    assert warmpool.stats(pinned=True).live_bytes == 0
    warmpool.resume("weights")
    Stream().use(weights.address, 8 * MIB)


def test_the_innermost_region_of_the_allocating_thread_counts():
    blocks = []
    with warmpool.region("outer"):
        with warmpool.region("inner \N{SNOWMAN}\udc80"):
            blocks.append(block(2 * MIB))
            with warmpool.region(""):
                blocks.append(block(4 * MIB))
        blocks.append(block(8 * MIB))
        thread = threading.Thread(target=lambda: blocks.append(block(16 * MIB)))
        thread.start()
        thread.join()
    blocks.append(block(32 * MIB))
    assert paused_bytes_of("inner \N{SNOWMAN}\udc80") == 2 * MIB
    assert paused_bytes_of("outer") == 8 * MIB


def test_regions_may_end_in_any_order():
    first, second = warmpool.region("first"), warmpool.region("second")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    blocks = [block(2 * MIB)]
    second.__exit__(None, None, None)
    blocks.append(block(4 * MIB))
    assert (paused_bytes_of("first"), paused_bytes_of("second")) == (0, 2 * MIB)


def test_a_region_nests_inside_one_that_c_has_pushed():
    library = Path(warmpool.__file__).parents[2] / "lib" / "libwarmpool.so"
    run(f"""
        import ctypes, warmpool
        from warmpool.lib._native import Block
        c = ctypes.CDLL({str(library)!r})
        with warmpool.region("outer"):
            assert c.warmpool_push_region(b"middle") == 0
            with warmpool.region("inner"):
                pass
            block = Block("test", 2 << 20, 0)
            assert c.warmpool_pop_region() == 0
        warmpool.pause("middle")
        assert warmpool.stats().paused_bytes == 2 << 20
    """)


def test_a_region_that_ends_on_another_thread_is_an_error():
    moved = warmpool.region("moved")
    thread = threading.Thread(target=moved.__enter__)
    thread.start()
    thread.join()
    with warmpool.region("own"):
        with pytest.raises(warmpool.Error, match="another thread has entered it"):
            moved.__exit__(None, None, None)
        kept = block(2 * MIB)
    assert paused_bytes_of("own") == 2 * MIB
    del kept


def test_bad_names_and_states_are_errors():
    with pytest.raises(warmpool.Error, match="there is no region"):
        warmpool.pause("unknown")
    with pytest.raises(TypeError, match="must be a str"):
        warmpool.resume(b"bytes")
    with warmpool.region("states"):
        with pytest.raises(warmpool.Error, match="null character"), warmpool.region("a\0b"):
            pass
        warmpool.pause("states")
        with pytest.raises(warmpool.Error, match="it is paused"):
            block(MIB)
    warmpool.resume("states")
    with pytest.raises(warmpool.Error, match="it is not paused"):
        warmpool.resume("states")


def test_a_resume_collects_garbage_before_it_fails():
    run(
        """
        import gc, pytest, warmpool
        from warmpool.lib._native import Block
        gc.disable()
        with warmpool.region("weights"):
            weights = Block("test", 40 << 20, 0)
        warmpool.pause("weights", keep_contents=False)
        cycle = [Block("test", 40 << 20, 0)]
        cycle.append(cycle)
        with pytest.raises(warmpool.OutOfMemoryError, match="still paused"):
            warmpool.resume("weights")
        del cycle
        warmpool.resume("weights")
        """,
        WARMPOOL_LIMIT="64MiB",
    )
