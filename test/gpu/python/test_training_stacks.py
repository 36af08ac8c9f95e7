"""The call stacks of a training step, whose backward pass runs on PyTorch's own threads."""

from programs import run


def test_a_forward_pass_has_pythons_stack_and_a_backward_pass_says_that_it_has_none():
    code = """
        import programs, torch, warmpool
        warmpool.torch.install()
        def make_weights():
            return torch.ones(1 << 20, device="cuda", requires_grad=True)
        weights = make_weights()
        (weights * 2).sum().backward()
        sites = {stack[0].split(" (/")[0] for _, stack, _ in programs.holders()}
        assert sites == {"make_weights", "(outside Python, as in a backward pass)"}, sites
    """
    run(code, WARMPOOL_STACKS="all")
