"""Transports that are imported after the pool has opened, each time in a new process."""

import os
import subprocess
import sys

from programs import run

REPORT = """
    import ctypes, warmpool
    from warmpool.lib import _native
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    print("whole" if _native.is_backing_whole(0) else "mapped", getenv(b"NCCL_GRAPH_REGISTER"))
"""


def test_nccl_is_told_not_to_register_pages_unless_the_user_has_chosen():
    assert run(REPORT, NCCL_GRAPH_REGISTER="") == "mapped b'0'\n"
    assert run(REPORT, NCCL_GRAPH_REGISTER="1") == "mapped b'1'\n"
    assert run(REPORT, NCCL_GRAPH_REGISTER="", WARMPOOL_BACKING="whole") == "whole b''\n"


def test_the_command_starts_programs_with_nccl_as_it_was(monkeypatch):
    monkeypatch.delenv("NCCL_GRAPH_REGISTER", raising=False)
    command = [sys.executable, "-m", "warmpool", "run", "--sim", "--", "env"]
    assert "NCCL_GRAPH_REGISTER" not in subprocess.check_output(command, text=True)


def test_a_package_that_could_load_ucx_later_gets_whole_blocks(tmp_path):
    path = f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}"
    (tmp_path / "ucxx").mkdir()
    assert run(REPORT, PYTHONPATH=path).startswith("mapped")
    (tmp_path / "ucxx" / "__init__.py").write_text("raise SystemExit('it must not be imported')")
    assert run(REPORT, PYTHONPATH=path).startswith("whole")
    assert run(REPORT, PYTHONPATH=path, WARMPOOL_BACKING="mapped").startswith("mapped")
