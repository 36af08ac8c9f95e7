"""Scripts that never name warmpool, under WARMPOOL_PYTHON."""

import sys

from programs import run, startup_variables

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python", "--nnodes", "1"]
TORCHRUN += ["--nproc-per-node", "2", "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
TORCHRUN += ["--local-addr", "127.0.0.1"]


def test_each_rank_of_torchrun_has_the_pool(tmp_path):
    code = """
        import os, torch
        torch.distributed.init_process_group("gloo")
        total = torch.full((1 << 20,), torch.distributed.get_rank() + 1.0, device="cuda")
        torch.distributed.all_reduce(total)
        os.write(1, f"{torch.cuda.get_allocator_backend()} {total.mean().item()}\\n".encode())
        torch.distributed.destroy_process_group()
    """
    output = run(code, *TORCHRUN, GLOO_SOCKET_IFNAME="lo", **startup_variables(tmp_path, "on"))
    assert output.splitlines().count("warmpool 3.0") == 2, output


def test_the_three_frameworks_share_the_pool(tmp_path):
    code = """
        import cupy, torch
        from numba import cuda
        kept = cupy.ones(512), torch.ones(512, device="cuda"), cuda.device_array(512)

        from programs import bytes_by_tag
        assert set(bytes_by_tag()) == {"cupy", "torch", "numba"}, bytes_by_tag()
    """
    run(code, **startup_variables(tmp_path, "on"))
