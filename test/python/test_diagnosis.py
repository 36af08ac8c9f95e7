"""What a Python job is told, and not told, when memory runs out."""

from programs import run


def test_a_shortage_that_a_collection_cures_is_no_failure(tmp_path):
    program = """
        import gc, os
        import warmpool
        from warmpool.lib import _native

        gc.disable()
        cycle = [_native.Block("cupy", 48 << 20, 0)]
        cycle.append(cycle)
        del cycle
        kept = _native.Block("cupy", 48 << 20, 0)
        assert warmpool.stats(0).failed_allocations == 0
        assert not os.path.exists(os.environ["WARMPOOL_SNAPSHOT_ON_OOM"])
        try:
            _native.Block("cupy", 48 << 20, 0)
        except warmpool.OutOfMemoryError as error:
            print(error)
        assert warmpool.stats(0).failed_allocations == 1
    """
    error = run(
        program, WARMPOOL_LIMIT="64MiB", WARMPOOL_SNAPSHOT_ON_OOM=str(tmp_path / "oom.json")
    )
    assert "the limit is 64.0 MiB" in error
    assert "a snapshot is saved" in error
