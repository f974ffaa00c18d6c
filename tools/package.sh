# shellcheck shell=bash
# Part of ./dev: builds the conda package of packaging/conda, and tests it in an empty environment.

rattler_build_version=0.63.0

make_rattler_build() {
  if [[ -e $1/.complete ]]; then return; fi
  rm -rf "$1"
  solve "$1" "rattler-build=$rattler_build_version" || die "could not install rattler-build; the solver's message is above"
  touch "$1/.complete"
}

# build_package TOOL_PREFIX CHANNEL: each build has the same paths, so ccache serves the next.
build_package() {
  rm -rf "${2:?}/linux-64" # or the index would keep the size and the checksum of the last package of that name
  CONDA_OVERRIDE_CUDA='' "$1/bin/rattler-build" build --recipe "${root:?}/packaging/conda" --channel conda-forge \
    --output-dir "$2" --no-build-id --package-format conda:3 --log-style simple ||
    die "could not build the package; rattler-build's message is above"
}

# package [GIT_URL [REVISION]]: prints the folder of the channel that holds it.
package() {
  local cache tool
  cache=$(cache_folder)
  tool=$cache/rattler-build-$rattler_build_version
  locked "$tool.lock" make_rattler_build "$tool" >&2 || exit
  CANDOR_JOBS=$(job_count)
  export CANDOR_JOBS CANDOR_GIT_URL=${1:-} CANDOR_GIT_REV=${2:-HEAD} CCACHE_DIR=${CCACHE_DIR:-$cache/package-ccache}
  locked "$cache/channel.lock" build_package "$tool" "$cache/channel" >&2 || exit
  echo "$cache/channel"
}
