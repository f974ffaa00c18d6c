# shellcheck shell=bash
# Part of ./dev: configures and builds, shielded from the caller's settings.

bytes_per_job=$((1536 << 20)) # the compiler's peak on a file that includes much of torch

# One job a core, as far as the free memory and a container's limit allow.
job_count() {
  local cores bytes limit jobs
  if [[ ${CANDOR_JOBS:-} ]]; then
    [[ $CANDOR_JOBS =~ ^[1-9][0-9]*$ ]] || die "CANDOR_JOBS is '$CANDOR_JOBS', but must be a number from 1 up"
    echo "$CANDOR_JOBS"
    return
  fi
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  bytes=$(($(sed -nE 's/^MemAvailable: *([0-9]+).*/\1/p' /proc/meminfo) * 1024))
  for limit in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    if [[ -r $limit && $(<"$limit") =~ ^[0-9]+$ ]] && ((BASH_REMATCH[0] < bytes)); then bytes=${BASH_REMATCH[0]}; fi
  done
  jobs=$((bytes / bytes_per_job))
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# Runs a command with only the variables that a build needs. Even the PATH is cut, since CMake looks for libraries
# beside each of its folders.
shielded() {
  local name kept=()
  for name in HOME LANG TERM TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME CC CXX PYTHONNOUSERSITE "${!CCACHE_@}"; do
    if [[ ${!name:-} ]]; then kept+=("$name=${!name}"); fi
  done
  env --ignore-environment "${kept[@]}" PATH="${prefix:?}/bin:/usr/bin:/bin" "$@"
}

# configure [CMAKE_OPTION...]: starts afresh if the folder was configured for another environment or checkout.
configure() {
  local stamp=$CANDOR_BUILD/.configured-for wanted="$prefix ${root:?}" options=("$@")
  if [[ ! -e $stamp || $(<"$stamp") != "$wanted" || ! -e $CANDOR_BUILD/CMakeCache.txt ]]; then
    rm -f "$stamp"
    options+=(--fresh)
  elif (($# == 0)) && [[ -e $CANDOR_BUILD/build.ninja ]]; then
    return
  fi
  # Unlike the newer RUNPATH, an RPATH wins over LD_LIBRARY_PATH.
  shielded cmake -S "$root" -B "$CANDOR_BUILD" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_BUILD_RPATH="$prefix/lib" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags "${options[@]}"
  echo "$wanted" >"$stamp"
}

configure_and_compile() {
  local jobs
  jobs=$(job_count)
  configure "${@:2}"
  cd "$CANDOR_BUILD" || exit
  if [[ -t 1 ]]; then
    shielded ninja -k 0 -j "$jobs" "$1"
  else
    shielded ninja -k 0 -j "$jobs" "$1" | sed --unbuffered -E '/Re-checking globbed directories|^ninja: no work to do/d'
  fi
}

# build TARGET [CMAKE_OPTION...]
build() {
  locked "$CANDOR_BUILD/.lock" configure_and_compile "$@"
}
