# shellcheck shell=bash
# Part of ./dev: builds one wheel with all of candor, for a version of pip's torch.

# wheel VERSION [CMAKE_OPTION...]: prints the wheel's path. conda-forge's FFmpeg would bring hundreds of megabytes.
wheel() {
  [[ $1 == 2.* ]] || die "name a version of pip's torch, such as: ./dev wheel 2.11"
  export CANDOR_TORCH=$1 CANDOR_BUILD=${root:?}/build/wheel-$1
  prepare candor -DCANDOR_TESTS=OFF -DCANDOR_FFMPEG=OFF "${@:2}"
  locked "${cache:?}/patchelf.lock" solve_once "$cache/patchelf" patchelf patchelf=0.17.2 >&2 || exit
  PATH=$PATH:$cache/patchelf/bin python "$root/tools/pack_wheel.py" "$CANDOR_BUILD/bin/candor" "$root/build/dist"
}
