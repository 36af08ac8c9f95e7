#!/usr/bin/env bash
# Builds a user's project that takes the working tree's files from a git URL, and then from a
# folder. It compiles the library again, so .ci/run runs it and ctest does not.
#   from_source.sh [CMAKE_ARGUMENT...]
set -euo pipefail
# shellcheck source=test/install/scratch.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/scratch.sh"
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=Ninja; fi

commit_working_tree

for from in git folder; do
  quietly cmake -S consumer -B build -DFROM=$from -DURL="file://$PWD/origin" "$@"
  rm -f build/{c_shared,cxx_shared,cxx_static}
  quietly cmake --build build
  if [[ $from == git ]]; then
    others=$(find build -name 'libcuda.so*' -o -name 'libwarmpool-preload*')
    [[ -z $others ]] || fail "a user's default build makes more than the library: $others"
  fi
  quietly cmake --build build --target warmpool_sim
  works build/c_shared
  works build/cxx_shared
  WARMPOOL_DRIVER=$PWD/build/_deps/warmpool-build/lib/sim/libcuda.so.1 works build/cxx_static

  says 'CMAKE_BUILD_TYPE:STRING=$' grep CMAKE_BUILD_TYPE: build/CMakeCache.txt
  quietly cmake --install build --prefix installed
  [[ ! -e installed && ! -e build/CPackConfig.cmake ]] || fail "warmpool adds to the user's packages"
  echo "A project builds and runs with FROM=$from"
done

cd origin
quietly cmake --preset package "$@"
