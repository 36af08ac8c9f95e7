"""When a block that a Python object owns is reused. CuPy's and Numba's arrays hold these."""

import weakref

import pytest
from programs import run
from simulated import Stream

import warmpool
from warmpool.lib._native import Block, lend

SIZE = 16 << 20


def used_block(stream, current=None, owned=True):
    owner = stream if owned else None
    block = Block("test", SIZE, 0, False, stream.ptr, owner, current and (lambda device: current))
    stream.use(block.address, SIZE)
    return block


def test_a_block_is_reused_on_its_stream_at_once():
    stream = Stream()
    address = used_block(stream, stream).address
    assert used_block(stream).address == address
    assert stream.is_busy()


def test_a_block_keeps_its_stream_alive():
    block = used_block(Stream())
    del block
    assert warmpool.stats().live_blocks == 0


def test_a_block_waits_for_the_stream_that_is_current_at_its_free():
    own, current = Stream(), Stream()
    block = used_block(own, current)
    current.wait_for(own)
    current.use(address := block.address, SIZE)
    del block
    assert used_block(own).address != address


def test_a_lent_block_waits_for_a_stream_that_is_gone():
    own, borrower = Stream(), Stream()
    block = used_block(own, own)
    lend(block.address, 0, borrower.ptr, False, None)
    borrower.wait_for(own)
    borrower.use(address := block.address, SIZE)
    del borrower, block
    assert used_block(own).address != address


def test_a_loan_keeps_the_borrowers_stream_until_the_block_is_freed():
    own, borrower = Stream(), Stream()
    block, alive = used_block(own, own), weakref.ref(borrower)
    lend(block.address, 0, borrower.ptr, True, borrower)
    borrower.wait_for(own)
    borrower.use(address := block.address, SIZE)
    del borrower
    lend(0, 0, 0, True, None)  # Any loan drops the streams of those that have ended.
    assert alive() is not None
    del block
    assert used_block(own).address != address
    lend(0, 0, 0, True, None)
    assert alive() is None


def test_a_lasting_block_keeps_few_of_its_borrowers_alive_and_still_waits_for_all():
    own, alive = Stream(), weakref.WeakSet()
    block = Block("test", SIZE, 0, False, own.ptr, own)
    address = block.address
    for turn in range(200):
        alive.add(borrower := Stream())
        lend(address, 0, borrower.ptr, True, borrower)
        borrower.use(address + 512 * turn, 512)
    del borrower
    assert len(alive) <= 32
    del block
    assert used_block(own).address != address


def test_a_new_stream_with_the_handle_of_a_blocks_external_stream_is_not_taken_for_it():
    current = Stream()
    block = Block("test", SIZE, 0, False, handle := current.ptr, None, lambda device: current)
    current.use(address := block.address, SIZE)
    current = None
    current = Stream()
    assert current.ptr == handle
    del block
    assert used_block(current).address != address


def test_an_external_stream_that_is_still_current_reuses_its_block_at_once():
    external = Stream()
    address = used_block(external, external, owned=False).address
    assert used_block(external).address == address


def test_a_block_outlives_an_external_stream():
    external, current = Stream(), Stream()
    block = used_block(external, current, owned=False)
    address = block.address
    del external, block
    assert warmpool.stats().live_blocks == 0
    assert used_block(Stream()).address != address


def test_a_block_waits_for_all_streams_if_the_current_one_cannot_be_told():
    own, other = Stream(), Stream()
    block = Block("test", SIZE, 0, False, own.ptr, own, lambda device: 1 / 0)
    other.use(address := block.address, SIZE)
    del block
    assert warmpool.stats().live_blocks == 0
    assert used_block(own).address != address


def test_blocks_without_a_stream_are_freed_without_a_wait_and_do_not_pile_up():
    streams = [Stream(), Stream()]
    warmpool.trim()
    for turn in range(100):
        block = Block("test", SIZE, 0)
        streams[turn % 2].use(block.address, SIZE)
        del block
        assert streams[turn % 2].is_busy()
    assert warmpool.stats().reserved_bytes <= warmpool.stats().peak_live_bytes * 1.5 + (96 << 20)


@pytest.mark.parametrize("stream", ["None", "0", "external.ptr"])
def test_a_block_from_before_a_reset_does_not_free_the_next_at_its_address(stream):
    code = f"""
        import simulated, warmpool
        from warmpool.lib._native import Block
        simulated.enter_device()
        external = simulated.Stream()
        old = Block("test", 16 << 20, 0, False, {stream})
        del external
        simulated.call("cuDevicePrimaryCtxReset_v2", 0)
        simulated.enter_device()
        new = Block("test", 16 << 20, 0)
        assert new.address == old.address
        del old
        assert warmpool.stats().live_blocks == 1
    """
    run(code, WARMPOOL_BACKING="whole")


@pytest.mark.parametrize(
    "work",
    [
        "gc.callbacks.append(linger); Block('test', 1 << 50, 0)",
        "Block('test', 512, 0, False, 0, Lingering())",
        "Block('test', 512, 0, False, 0, None, Lingering())",
        "Block('test', 512, 0, False, 0, None, lambda device: Lingering())",
    ],
    ids=["shortage", "owner", "callable", "current"],
)
def test_the_program_ends_well_while_a_block_runs_python_on_a_daemon_thread(work):
    run(f"""
        import gc, sys, threading, time
        from warmpool.lib._native import Block
        gc.disable()
        entered = threading.Event()

        def linger(*_, sleep=time.sleep):
            entered.set()
            while threading.current_thread().daemon:
                sleep(0.001)

        class Lingering:
            ptr = 0
            __del__ = linger

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)  # The thread gets its turn while the interpreter closes.

        def work():
            {work}

        sys.slow = Slow()
        threading.Thread(target=work, daemon=True).start()
        assert entered.wait(60)
        gc.callbacks.clear()
    """)
