#!/usr/bin/env bash
set -euo pipefail

unset CFLAGS CXXFLAGS CPPFLAGS # the code is compiled with the flags that it is tested with
if [[ -z ${CCACHE_DIR:-} ]]; then export CCACHE_DISABLE=1; fi
export CCACHE_COMPILERCHECK=content # the compiler is installed anew for each build

# With no prefix in the binaries, installing them changes no byte.
cmake -S "$SRC_DIR" -B build -G Ninja -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" \
  -DCANDOR_TESTS=OFF -DCANDOR_CUDA=OFF -DCMAKE_CXX_FLAGS="-isystem $PREFIX/include -ffile-prefix-map=$PREFIX=."
cmake --build build -- -k 0
cmake --install build --strip

# `candor run` needs the package in share/candor, for any Python. This lets the environment's own Python import it too.
echo ../../../share/candor/python >"$SP_DIR/candor.pth"
