"""A stack is written out once and then recognised, which must never give a block another's."""

from programs import run


def test_each_line_and_each_caller_has_its_own_stack_on_every_visit():
    code = """
        import programs, warmpool
        def make(mebibytes):
            return warmpool.pinned_empty(mebibytes << 20, "u1")
        def produce():
            while True:
                yield make(4)
        kept, producer = [], produce()
        for _ in range(20):
            kept.append(make(1))
            kept.append(make(2))
            kept.append(next(producer))
        seen = {
            tuple(frame.rsplit(":")[-1] for frame in stack): size >> 20
            for _, stack, size in programs.holders()
        }
        assert seen == {("4)", "10)"): 20, ("4)", "11)"): 40, ("4)", "7)", "12)"): 80}, seen
    """
    run(code, WARMPOOL_STACKS="all")


def test_code_that_takes_the_place_of_freed_code_does_not_get_its_stack():
    code = """
        import programs, warmpool
        kept = []
        for number in range(50):
            exec(compile("kept.append(warmpool.pinned_empty(512))", f"cell{number}", "exec"))
        assert len({stack[0] for _, stack, _ in programs.holders()}) == 50
    """
    run(code, WARMPOOL_STACKS="all")


def test_a_deep_stack_keeps_its_innermost_64_frames():
    code = """
        import programs, warmpool
        def descend(depth):
            return descend(depth - 1) if depth else warmpool.pinned_empty(512)
        kept = [descend(300), descend(400)]
        [(_, stack, _)] = programs.holders()
        assert len(stack) == 64, stack
    """
    run(code, WARMPOOL_STACKS="all")


def test_the_interpreter_ends_while_threads_sample_their_stacks():
    code = """
        import threading, time, warmpool
        def churn(depth):
            while depth == 0:
                warmpool.pinned_empty(512)
            churn(depth - 1)
        for _ in range(4):
            threading.Thread(target=churn, args=[100], daemon=True).start()
        time.sleep(0.3)
    """
    run(code, WARMPOOL_STACKS="all")
