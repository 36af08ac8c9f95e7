"""PyTorch under WARMPOOL_PYTHON."""

import concurrent.futures
import os

from programs import run, startup_variables

from warmpool import _torch_build

RANK = """
    import torch
    print(torch.cuda.get_allocator_backend(), torch.full((4096,), 7).cuda().cpu().sum().item())
"""


def test_ranks_that_start_together_compile_the_adapter_once(tmp_path):
    # This compiler copies the adapter that the real one has made, and counts its runs.
    compiler, runs = tmp_path / "compiler", tmp_path / "runs"
    compiler.write_text(
        '#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\necho >>"$RUNS"\n'
        'head -c 1000 "$ADAPTER" >"$2" && sleep 1 && cp "$ADAPTER" "$2"\n'
    )
    compiler.chmod(0o755)
    variables = startup_variables(tmp_path, "torch") | {
        "ADAPTER": os.fspath(_torch_build.find_or_build()),
        "CXX": os.fspath(compiler),
        "RUNS": os.fspath(runs),
        "XDG_CACHE_HOME": os.fspath(tmp_path / "cache"),
    }
    with concurrent.futures.ThreadPoolExecutor(3) as ranks:
        outputs = list(ranks.map(lambda _: run(RANK, **variables), range(3)))
    assert outputs == [f"warmpool {7 * 4096}\n"] * 3
    assert runs.read_text() == "\n"
