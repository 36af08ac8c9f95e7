"""What the tests on the simulated driver and on the GPU share."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import warmpool

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def run(code, *launcher, **variables):
    """Runs Python in a new process, which must succeed, and gives its output."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "program.py"
        script.write_text(textwrap.dedent(code))
        done = subprocess.run(
            [*launcher, sys.executable, script],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=200,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "violation" not in done.stderr and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def startup_variables(folder, value):
    """Sets WARMPOOL_PYTHON, and has Python read the build's warmpool.pth as an installed one."""
    site_packages = Path(warmpool.__file__).parent.parent
    (folder / "sitecustomize.py").write_text(
        f"import site; site.addsitedir({str(site_packages)!r})"
    )
    return {"WARMPOOL_PYTHON": value, "PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}"}


def holders():
    """Lists the tag, the stack and the live bytes of all that holds device or pinned memory."""
    with tempfile.TemporaryDirectory() as folder:
        warmpool.save_snapshot(Path(folder) / "snapshot.json")
        snapshot = json.loads((Path(folder) / "snapshot.json").read_text())
    rows = [row for pool in snapshot["pools"] for row in pool["holders"] if row["live_bytes"]]
    labels = [snapshot["labels"][row["label"]] for row in rows]
    return [
        (label["tag"], label["stack"], row["live_bytes"])
        for label, row in zip(labels, rows, strict=True)
    ]


def bytes_by_tag():
    return {tag: size for tag, _, size in holders()}
