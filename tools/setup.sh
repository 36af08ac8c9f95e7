# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, installs what is missing, and builds.
# When nothing is missing it installs nothing and needs no network.

CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." || exit

readonly CUDA_HEADERS_PACKAGE=nvidia-cuda-runtime==13.0.96
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

have_command() { command -v -- "$1" >/dev/null; }

have_header() {
  [[ -e /usr/include/$1 ]] ||
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" -x c++ -E - >/dev/null 2>&1
}

# sudo may ask for a password only where someone can type it.
can_sudo() { have_command sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }

# install_packages PACKAGE...
install_packages() {
  (($# > 0)) || return 0
  have_command apt-get ||
    die "There is no apt here. Install what Debian calls these, then run this again:" "  $*"

  local advice=("Install the missing packages, then run this again:"
    "  sudo apt-get update && sudo apt-get install $*")
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  if ((EUID != 0)); then
    say "Missing: $*"
    can_sudo || die "${advice[@]}"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null || die "${advice[@]}"
}

have_cuda_headers() { cmake -P cmake/CudaHeaders.cmake >/dev/null 2>&1; }

fetch_cuda_headers() {
  say "No CUDA 12 or 13 toolkit found; taking the headers from NVIDIA's $CUDA_HEADERS_PACKAGE"
  python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip
  local download=.deps/download
  rm -rf "$download" .deps/cuda
  mkdir -p "$download" .deps/cuda
  python3 -m pip download --quiet --no-deps --only-binary :all: --dest "$download" \
    "$CUDA_HEADERS_PACKAGE" ||
    die "Cannot download $CUDA_HEADERS_PACKAGE with pip. Run this again with a network," \
      "or install the CUDA toolkit (12 or 13) and set CUDA_HOME to its folder."
  python3 -m zipfile --extract "$download"/*.whl "$download"
  mv "$download"/nvidia/cu13/include .deps/cuda/include
  rm -rf "$download"
}

# Looks for programs and headers, not packages, so that those installed in other ways count.
install_build_dependencies() {
  local missing=() entry
  have_command "${CXX:-c++}" || missing+=(g++)
  have_command cmake || missing+=(cmake)
  have_command ninja || have_command make || missing+=(ninja-build)
  for entry in \
    libspdlog-dev:spdlog/spdlog.h \
    libboost-dev:boost/intrusive/list.hpp \
    libcli11-dev:CLI/CLI.hpp \
    nlohmann-json3-dev:nlohmann/json.hpp \
    rapidjson-dev:rapidjson/encodedstream.h \
    libzstd-dev:zstd.h \
    libncurses-dev:curses.h \
    libgtest-dev:gtest/gtest.h \
    libgmock-dev:gmock/gmock.h; do
    have_header "${entry#*:}" || missing+=("${entry%%:*}")
  done
  # pip is listed now, so that someone who must install by hand is asked only once.
  if ! have_command nvcc && [[ ! -d ${CUDA_HOME:-/usr/local/cuda} ]] && ! have_cuda_headers; then
    python3 -m pip --version >/dev/null 2>&1 || missing+=(python3-pip)
  fi
  install_packages "${missing[@]}"
  have_cuda_headers || fetch_cuda_headers
}

install_test_dependencies() {
  local missing=()
  /usr/bin/python3 -c 'import prometheus_client' 2>/dev/null || missing+=(python3-prometheus-client)
  have_command tmux || missing+=(tmux)
  # Their tests are skipped without them, so a machine that cannot install them may go on.
  (install_packages "${missing[@]}") || true
}

# What the Python package is built and tested with. CMake looks for it in .deps/python.
install_python_environment() {
  local packages=(nanobind==3.1.0 pytest==9.2.0 numpy cupy-cuda13x==14.2.0 numba-cuda==0.30.4
    "rmm-cu13==26.10.*; python_version>='3.11'")
  [[ $(cat .deps/python/installed 2>/dev/null) != "${packages[*]}" ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
    install_packages python3-dev
  say "Installing ${packages[*]} in .deps/python"
  python3 -m venv .deps/python
  .deps/python/bin/pip install --quiet --disable-pip-version-check --no-compile "${packages[@]}"
  echo "${packages[*]}" >.deps/python/installed
}

# For the report's test, which is skipped without it. Ubuntu's apt has no Chromium, only a snap.
install_browser() {
  if have_command chromium || ! have_command apt-get; then return; fi
  (install_packages chromium) || say "No Chromium here, so the tests in a browser are skipped"
}

# cached FOLDER VARIABLE: prints a value from CMake's cache.
cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }

# configure FOLDER [CMAKE_ARGUMENT...]: options given to the folder earlier stay in force.
configure() {
  local folder=$1 output
  shift
  # CMake refuses a cache that was made before the project was moved or copied.
  if [[ -f $folder/CMakeCache.txt && ! $(cached "$folder" CMAKE_HOME_DIRECTORY) -ef . ]]; then
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
  fi
  if [[ ! -f $folder/CMakeCache.txt && -z ${CMAKE_GENERATOR:-} ]] && have_command ninja; then
    set -- -G Ninja "$@"
  fi
  say "Configuring $folder/"
  output=$(cmake -S . -B "$folder" "$@" 2>&1) || die "$output"
}

# build FOLDER [TARGET...]
build() {
  say "Building ${2:-everything} in $1/"
  cmake --build "$1" --parallel "$JOBS" ${2:+--target} "${@:2}"
}
