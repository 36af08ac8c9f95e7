"""What PyTorch allocates at its first use and keeps is in no region.

A process has only one first use, so each case has a process of its own.
"""

import os
import textwrap

import pytest
from programs import run

START = """
import contextlib, ctypes, torch, warmpool
warmpool.torch.install()
torch.cuda.init()

def paused_bytes():
    warmpool.pause("first", keep_contents=False)
    return warmpool.stats().paused_bytes
"""

needs_kernels = pytest.mark.skipif(os.getenv("WARMPOOL_DRIVER") == "sim", reason="it runs kernels")


def check(code, **variables):
    run(START + textwrap.dedent(code), **variables)


@pytest.mark.parametrize("captures", [False, True])
def test_workspaces_are_in_no_region_but_tensors_of_their_size_are(captures):
    check(
        f"""
        library = ctypes.CDLL("libtorch_cuda.so")
        size, graph = 4 << 22, torch.cuda.CUDAGraph()
        torch.cuda.current_blas_handle()  # A handle cannot be made in a capture.
        torch._C._cuda_clearCublasWorkspaces()
        scope = torch.cuda.graph(graph) if {captures} else contextlib.nullcontext()
        with warmpool.region("first"), scope:
            made = torch.empty(size, dtype=torch.uint8, device="cuda")
            grown = torch.empty(0, dtype=torch.uint8, device="cuda").resize_(size)
            grown.copy_(made)
            before = torch.cuda.memory_allocated()
            torch.cuda.current_blas_handle()
            library._ZN2at4cuda22getCUDABlasLtWorkspaceEv()
            assert torch.cuda.memory_allocated() >= before + 2 * size
        assert paused_bytes() == 2 * size
        """,
        CUBLAS_WORKSPACE_CONFIG=":4096:4",
        CUBLASLT_WORKSPACE_SIZE="16384",
        TORCH_CUBLASLT_UNIFIED_WORKSPACE="0",
        TORCH_CUBLAS_WORKSPACE_CACHE="1",
    )


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_the_generators_state_for_graphs_is_in_no_region(mode):
    check(f"""
        source, result = (torch.empty(8, device="cuda") for _ in range(2))
        graph, generator = torch.cuda.CUDAGraph(), torch.Generator("cuda")
        with warmpool.region("first"), torch.{mode}():
            graph.register_generator_state(generator)
            with torch.cuda.graph(graph):
                result.copy_(source)
        assert paused_bytes() == 0
        """)


@needs_kernels
@pytest.mark.parametrize("captures", [False, True])
def test_products_and_graphs_work_while_the_region_of_the_first_is_paused(captures):
    check(f"""
        # A long inner dimension makes cuBLAS split the sum, for which it uses the workspace.
        left = torch.ones(16, 1 << 14, dtype=torch.half, device="cuda")
        right, bias = left.t().contiguous(), torch.zeros(16, dtype=torch.half, device="cuda")

        def work():
            return left @ right, torch.addmm(bias, left, right), torch.rand(4096, device="cuda")

        def verify(product, biased, noise):
            assert product.eq(1 << 14).all() and biased.eq(1 << 14).all()
            assert 0.4 < noise.mean() < 0.6

        first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        if {captures}:
            work()  # A handle cannot be made in a capture, whose stream has its own workspace.
        scope = torch.cuda.graph(first) if {captures} else contextlib.nullcontext()
        with warmpool.region("first"), scope:
            inside = work()
        assert paused_bytes() > 0
        verify(*work())
        with torch.cuda.graph(second):
            outside = work()
        second.replay()
        verify(*outside)
        warmpool.resume("first")
        if {captures}:
            first.replay()
            verify(*inside)
        """)


@needs_kernels
def test_the_dropout_state_of_recurrent_layers_is_in_no_region():
    check("""
        layers, steps = torch.nn.LSTM(8, 8, 2, dropout=0.5).cuda(), torch.ones(4, 2, 8).cuda()
        with warmpool.region("first"):
            layers(steps)
        assert paused_bytes() == 0
        assert layers(steps)[0].isfinite().all()
        """)
