#!/usr/bin/env bash
# Checks format and lint. Installs the checkers that are missing.
#   tools/lint.sh [--fix] [FILE...]
# Without files it checks all that git does not ignore. --fix reformats them first.
set -euo pipefail

fix=false
files=()
for argument in "$@"; do
  if [[ $argument == --fix ]]; then
    fix=true
  elif [[ -f $argument ]]; then
    files+=("$(realpath -- "$argument")")
  else
    printf '%s is not a file\nusage: tools/lint.sh [--fix] [FILE...]\n' "$argument" >&2
    exit 2
  fi
done

# shellcheck source=tools/setup.sh
source "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/setup.sh"

# Pinned, since each release formats or warns a little differently.
readonly CLANG_VERSION=14 RUFF_VERSION=0.17.8 MYPY_VERSION=2.5.0
readonly BUILD=build-lint VENV=.deps/lint
failed=()

# check NAME COMMAND...: goes on after a failure, so that one run shows them all.
check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

# Prints the command for a program from apt, preferring the pinned release of a clang tool.
apt_tool() {
  if have_command "$1-$CLANG_VERSION"; then
    echo "$1-$CLANG_VERSION"
  else
    have_command "$1" || install_packages "$1" >&2
    echo "$1"
  fi
}

# pip_tool NAME VERSION: prints the command for that release.
pip_tool() {
  local candidate
  for candidate in "$1" "$VENV/bin/$1"; do
    if [[ "$("$candidate" --version 2>/dev/null) " == "$1 $2 "* ]]; then
      echo "$candidate"
      return
    fi
  done
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv >&2
  { python3 -m venv "$VENV" && "$VENV/bin/pip" install --quiet "$1==$2"; } >&2 ||
    die "Cannot install $1 $2 with pip."
  echo "$VENV/bin/$1"
}

check_format() {
  local tool
  tool=$(apt_tool clang-format)
  if $fix; then "$tool" -i "$@"; fi
  check clang-format "$tool" --dry-run --Werror "$@"
}

check_tidy() {
  local tool file built=()
  tool=$(apt_tool clang-tidy)
  have_command python3 || install_packages python3
  install_build_dependencies
  configure "$BUILD" -DWARMPOOL_BUILD_BENCH=OFF -DWARMPOOL_JOIN_SOURCES=OFF
  if [[ $(cached "$BUILD" WARMPOOL_HAVE_NVCC) == ON ]]; then
    configure "$BUILD" -DWARMPOOL_BUILD_BENCH=ON
  fi
  sed -i 's/ -fno-lifetime-dse//' "$BUILD/compile_commands.json" # Clang refuses this flag of GCC's.
  for file in "$@"; do
    if [[ $file == *.hpp ]] || grep -qF "/$file\"" "$BUILD/compile_commands.json"; then
      built+=("$file")
    else
      say "clang-tidy skips $file, which is not built on this machine"
    fi
  done
  ((${#built[@]} == 0)) || check clang-tidy python3 tools/tidy.py "$tool" "$BUILD" "$JOBS" "${built[@]}"
}

check_shell() {
  local tool
  tool=$(apt_tool shellcheck)
  check shellcheck "$tool" --external-sources "$@"
}

check_python() {
  local ruff mypy file typed=()
  ruff=$(pip_tool ruff "$RUFF_VERSION")
  mypy=$(pip_tool mypy "$MYPY_VERSION")
  if $fix; then "$ruff" format "$@"; fi
  check "ruff format" "$ruff" format --check "$@"
  check "ruff check" "$ruff" check "$@"
  for file in "$@"; do
    [[ $file == test/* ]] || typed+=("$file")
  done
  ((${#typed[@]} == 0)) || check mypy "$mypy" --strict "${typed[@]}"
}

named=${#files[@]}
if ((named == 0)); then
  have_command git || install_packages git
  mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
  ((${#files[@]} > 0)) || die "git lists no files here; name the files to check."
fi

formatted=() tidied=() shell=() python=()
for file in "${files[@]}"; do
  file=${file#"$(pwd -P)/"}
  [[ -f $file ]] || continue
  case $file in
    *.c | *.h | *.cpp | *.hpp | *.cu | *.cuh | *.js) formatted+=("$file") ;;
    *.sh | .ci/run) shell+=("$file") ;;
    *.py | *.pyi) python+=("$file") ;;
  esac
  # In a full run, headers are checked through the files that include them.
  if [[ $file == *.cpp || ($file == *.hpp && $named -gt 0) ]]; then tidied+=("$file"); fi
done

((${#formatted[@]} == 0)) || check_format "${formatted[@]}"
((${#shell[@]} == 0)) || check_shell "${shell[@]}"
((${#python[@]} == 0)) || check_python "${python[@]}"
((${#tidied[@]} == 0)) || check_tidy "${tidied[@]}"

((${#failed[@]} == 0)) || die "These checks failed:" "${failed[@]/#/  }"
say "Format and lint passed"
