#!/usr/bin/env bash
# Installs the working tree with pip from a git URL, then the wheel that this made, and uses each.
# It compiles the library again, so .ci/run runs it and ctest does not.
set -euo pipefail
# shellcheck source=test/install/scratch.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/scratch.sh"
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export PIP_DISABLE_PIP_VERSION_CHECK=1
# The packaging is what is tested here, and optimising takes much of a build's time.
export CMAKE_ARGS=-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG
unset PYTHONPATH PIP_NO_CACHE_DIR

commit_working_tree
quietly python3 -m venv from-git
# pip keeps the wheel of a URL that names a commit, which saves a second build.
quietly from-git/bin/python -m pip install --cache-dir cache \
  "git+file://${PWD// /%20}/origin@$(git -C origin rev-parse HEAD)"
wheel=$(find cache -name 'warmpool-*.whl')
[[ -f $wheel ]] || fail "pip has kept no wheel"
rm -rf origin
quietly python3 -m venv from-wheel
quietly from-wheel/bin/python -m pip install --no-index "$wheel"

for file in py.typed _native.pyi _torch_adapter/allocator.cpp licenses/NOTICE; do
  says "$file" python3 -m zipfile --list "$wheel"
done
quietly "${CC:-cc}" consumer/unchanged.c -o unchanged -ldl
for place in from-git from-wheel; do
  works "$place/bin/python" consumer/main.py
  works "$place/bin/warmpool" run --sim -- "$place/bin/python" consumer/main.py
  says 'device allocations +1 +0' "$place/bin/warmpool" run --sim --summary -- ./unchanged
  says 'Simulated GPU' "$place/bin/warmpool" doctor --sim
  # A stand-in for PyTorch is enough to show that Python has read warmpool.pth.
  mkdir -p stand-in && echo 'class version: cuda = None' >stand-in/torch.py
  says 'torch keeps its own allocator' env WARMPOOL_PYTHON=on PYTHONPATH=stand-in "$place/bin/python" -c 'import torch'
  echo "The Python package installs and runs $place"
done
