#!/usr/bin/env bash
# Makes a package from a build folder, unpacks it elsewhere, and uses it in each way.
#   from_package.sh TGZ|DEB BUILD_FOLDER LIBDIR BINDIR
set -euo pipefail
readonly kind=$1 build=$2 libdir=$3 bindir=$4
# shellcheck source=test/install/scratch.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/scratch.sh"
need pkg-config readelf
[[ $kind == TGZ ]] || need dpkg-deb dpkg-shlibdeps file

quietly cpack -G "$kind" --config "$build/CPackConfig.cmake" -B packages
mkdir root
if [[ $kind == TGZ ]]; then
  tar -xf packages/warmpool-*.tar.gz --strip-components 1 -C root
  prefix=$PWD/root
else
  dpkg-deb --raw-extract packages/warmpool_*.deb root
  prefix=$PWD/root/usr
  says 'Depends: .*libc6' cat root/DEBIAN/control
  ! grep -Ei 'boost|spdlog|libfmt|cuda' root/DEBIAN/{shlibs,control} || fail "the .deb names too much"
fi
lib=$prefix/$libdir

[[ -s $prefix/share/doc/warmpool/LICENSE && -s $prefix/share/doc/warmpool/NOTICE ]] ||
  fail "the licences are missing"
[[ -s $prefix/share/doc/warmpool/docs/statistics.md ]] || fail "the manual is missing"
! compgen -G "$lib/libcuda.*" || fail "the simulated driver would shadow the real one"
! grep -rE "boost|Boost|spdlog|nlohmann|CUDA::" "$lib/cmake" "$lib/pkgconfig" "$prefix/include" ||
  fail "users would need these"
! grep -rF -e "$build" -e "${here%/test/install}/" "$lib/cmake" "$lib/pkgconfig" ||
  fail "these name the checkout"

# CMake. Debian's does not search a prefix's lib64.
find=(-DCMAKE_PREFIX_PATH="$prefix;$lib/cmake")
quietly cmake -S consumer -B both "${find[@]}"
quietly cmake --build both
works both/c_shared
works both/cxx_shared
WARMPOOL_DRIVER=$lib/warmpool/sim/libcuda.so.1 works both/cxx_static
says '\[libwarmpool\.so\.[0-9]' readelf --dynamic both/cxx_shared
quietly cmake -S consumer -B c-only "${find[@]}" -DLANGUAGES=C
quietly cmake --build c-only
works c-only/c_shared
! cmake -S consumer -B c-only -DWANTED=0.99 >/dev/null 2>&1 || fail "0.99 is a later release"
quietly cmake -S "$here/../../examples/first" -B first "${find[@]}"
quietly cmake --build first
says 'last result: 99' first/first

# pkg-config. xargs undoes its escaping of the space.
export PKG_CONFIG_PATH=$lib/pkgconfig
pkg-config --cflags --libs warmpool | xargs "${CC:-cc}" consumer/main.c -o shared
LD_LIBRARY_PATH=$lib works ./shared
{ pkg-config --cflags --libs warmpool && echo "-Wl,-rpath,$(pkg-config --variable=libdir warmpool)"; } |
  xargs "${CC:-cc}" consumer/main.c -o with-rpath
works ./with-rpath
pkg-config --static --cflags --libs warmpool | sed 's/-lwarmpool/-l:libwarmpool.a/' |
  xargs "${CC:-cc}" consumer/main.c -o static
WARMPOOL_DRIVER=$lib/warmpool/sim/libcuda.so.1 works ./static

# The command, through a link to it.
unset WARMPOOL_DRIVER
ln -s "$prefix/$bindir/warmpool" warmpool
quietly "${CC:-cc}" consumer/unchanged.c -o unchanged -ldl
says 'device allocations +1 +0' ./warmpool run --sim --summary -- ./unchanged
says 'the pool works' ./warmpool run --sim -- both/cxx_static
says 'Simulated GPU' ./warmpool doctor --sim
