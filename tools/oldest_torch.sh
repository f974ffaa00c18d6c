# shellcheck shell=bash
# Part of ./dev: compiles the source against the headers of the oldest libtorch that candor takes.

make_oldest_headers() {
  if [[ -e $1/.complete ]]; then return; fi
  [[ $(choose_solver) != rattler ]] || die "installing libtorch's headers needs micromamba, mamba or conda"
  rm -rf "$1"
  solve "$1" --no-deps 'libtorch=2.10.0=cpu_mkl*' || die "could not install libtorch; the solver's message is above"
  touch "$1/.complete"
}

oldest_torch() {
  local folder=${cache:?}/libtorch-2.10
  locked "$folder.lock" make_oldest_headers "$folder" || exit
  python "${root:?}/tools/compile_against.py" --jobs "$(job_count)" "$CANDOR_BUILD" "$folder/include"
}
