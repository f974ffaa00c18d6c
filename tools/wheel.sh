# shellcheck shell=bash
# Part of ./dev: builds one wheel with all of candor, for a version of pip's torch.

# wheel VERSION [CMAKE_OPTION...]: prints the wheel's path.
wheel() {
  local ffmpeg=
  [[ $1 == 2.* ]] || die "name a version of pip's torch, such as: ./dev wheel 2.11"
  export CANDOR_TORCH=$1 CANDOR_BUILD=${root:?}/build/wheel-$1
  enter_environment >&2
  if [[ " $* " != *" -DCANDOR_FFMPEG=OFF "* ]]; then ffmpeg=$(trimmed_ffmpeg) || exit; fi
  build candor -DCANDOR_TESTS=OFF -DCANDOR_FFMPEG=ON -DCANDOR_FFMPEG_ROOT="$ffmpeg" "${@:2}" >&2
  locked "${cache:?}/patchelf.lock" solve_once "$cache/patchelf" patchelf patchelf=0.17.2 >&2 || exit
  PATH=$PATH:$cache/patchelf/bin python "$root/tools/pack_wheel.py" "$CANDOR_BUILD/bin/candor" "$root/build/dist" \
    ${ffmpeg:+--ffmpeg "$ffmpeg"}
}
