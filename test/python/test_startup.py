"""WARMPOOL_PYTHON, which installs the pool in a script that never names it."""

import importlib.util
import os
import subprocess
import sys

import pytest
from programs import run, startup_variables

# Enough of RMM for the adapter, so that most of these tests need no framework.
STAND_IN = """
class mr:
    class CudaMemoryResource: pass
    class UpstreamResourceAdaptor: pass
    class CallbackMemoryResource:
        def __init__(self, allocate, free): pass
    given = {}
    set_per_device_resource = given.__setitem__
    def get_per_device_resource(device): return mr.given.get(device, mr.CudaMemoryResource())
"""
PRINT_SERVED = "import rmm; print(bool(rmm.mr.given))"


@pytest.fixture
def python(tmp_path):
    (tmp_path / "rmm.py").write_text(STAND_IN)

    def output_and_errors(code, value):
        (script := tmp_path / "script.py").write_text(code)
        environment = os.environ | startup_variables(tmp_path, value)
        done = subprocess.run(
            [sys.executable, script], env=environment, capture_output=True, text=True, check=True
        )
        return done.stdout, done.stderr

    return output_and_errors


@pytest.mark.parametrize(
    ("value", "served"),
    [("on", True), (" '1' ", True), ("cupy, RMM", True), ("cupy", False), ("OFF", False)],
)
def test_the_value_chooses_the_frameworks(python, value, served):
    assert python(PRINT_SERVED, value) == (f"{served}\n", "")


def test_a_bad_value_is_named(python):
    output, errors = python(PRINT_SERVED, "rmm,jax")
    assert output == "False\n" and errors.count("WARMPOOL_PYTHON is ignored: 'jax'") == 1


@pytest.mark.parametrize(("value", "loaded"), [("", []), ("on", ["_warmpool_startup"])])
def test_a_process_without_a_framework_does_not_load_the_package(python, value, loaded):
    code = "import sys; print([m for m in sys.modules if 'warmpool' in m or m in ('rmm', 'torch')])"
    assert python(code, value) == (f"{loaded}\n", "")


@pytest.mark.parametrize(
    "first",
    [
        "import importlib.util; assert importlib.util.find_spec('rmm').loader.get_source('rmm')",
        "import warmpool.rmm",
        "import warmpool; warmpool.rmm.install()",
        "import rmm; assert type(rmm.__loader__).__name__ == 'SourceFileLoader'",
    ],
    ids=["looked for", "adapter first", "installed by hand", "own loader"],
)
def test_any_way_to_the_framework_installs_the_pool(python, first):
    assert python(f"{first}\n{PRINT_SERVED}", "on") == ("True\n", "")


def test_a_spawned_worker_has_the_pool(python):
    code = f"""
import multiprocessing
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=exec, args=({PRINT_SERVED!r},)).start()
"""
    assert python(code, "on") == ("True\n", "")


def test_a_framework_that_cannot_be_served_still_imports_and_says_why(python, tmp_path):
    (tmp_path / "rmm.py").write_text(STAND_IN + "mr.given[0] = 7\n")
    output, errors = python("import rmm; print(rmm.mr.given)", "on")
    assert output == "{0: 7}\n"
    assert "rmm keeps its own allocator" in errors and "device 0 has been given" in errors


def test_a_framework_that_is_missing_or_broken_fails_as_it_would(python, tmp_path):
    (tmp_path / "rmm.py").write_text("import a_missing_module")
    code = "try: import rmm\nexcept ImportError as error: print(error.name)"
    assert python(code, "on") == ("a_missing_module\n", "")


@pytest.mark.parametrize(
    ("package", "check"),
    [
        ("cupy", "import cupyx, cupy; print(type(cupy.get_default_memory_pool()).__module__)"),
        (
            "numba_cuda",
            "from numba.cuda.cudadrv import driver; print(driver._memory_manager.__module__)",
        ),
        (
            "rmm",
            "import rmm, sys; ours = sys.modules['warmpool.rmm']; "
            "print(rmm.mr.get_per_device_resource(0) is ours._resource and ours.__name__)",
        ),
    ],
    ids=["cupy", "numba", "rmm"],
)
def test_the_real_frameworks_are_served(tmp_path, package, check):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"it needs {package}")
    assert run(check, **startup_variables(tmp_path, "on")).startswith("warmpool.")
