"""The command opens what PyTorch's own allocator has recorded."""

import json
import subprocess
import sys

from programs import MIB, run


def test_the_command_opens_pytorchs_snapshot_with_its_stacks(tmp_path):
    snapshot, page = tmp_path / "snapshot.pickle", tmp_path / "page.html"
    run(
        f"""
        import torch

        def make_cache():
            return torch.empty({64 * MIB}, dtype=torch.uint8, device="cuda")

        early = make_cache()
        torch.cuda.memory._record_memory_history()
        kept = [make_cache() for _ in range(3)]
        del kept
        torch.cuda.memory._dump_snapshot({str(snapshot)!r})
        """
    )
    command = [sys.executable, "-m", "warmpool"]
    replay = subprocess.check_output([*command, "replay", "--sim", "--json", snapshot])
    assert json.loads(replay)["peak_live_bytes"] == 4 * 64 * MIB
    subprocess.run([*command, "report", snapshot, "-o", page], check=True)
    assert "make_cache" in page.read_text()
