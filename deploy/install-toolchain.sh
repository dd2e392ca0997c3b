#!/usr/bin/env bash
# Installs GCC 16 and CMake 4.4 from conda-forge, for systems with older versions, such as Debian 12.
# Requires micromamba. Usage: install-toolchain.sh PREFIX, then put PREFIX/bin first on PATH.
set -euo pipefail
prefix=$(realpath -m "${1:?usage: install-toolchain.sh PREFIX}")
architecture=$(uname -m)
platform=linux-${architecture/x86_64/64}

micromamba create --yes --quiet --prefix "$prefix/gcc" --channel conda-forge "gxx_impl_$platform=16"
micromamba create --yes --quiet --prefix "$prefix/cmake" --channel conda-forge cmake=4.4

mkdir -p "$prefix/bin"
ln -sf "$prefix"/cmake/bin/{cmake,cpack,ctest} "$prefix/bin"
# --sysroot=/ makes the compiler use the system's headers and libraries instead of conda's.
for name in gcc cc g++ c++; do
  printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' \
    "$prefix/gcc/bin/$architecture-conda-linux-gnu-$name" >"$prefix/bin/$name"
  chmod +x "$prefix/bin/$name"
done
echo "Installed. Now run: export PATH=$prefix/bin:\$PATH"
