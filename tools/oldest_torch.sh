# shellcheck shell=bash
# Part of ./dev: compiles the source against the headers of the oldest libtorch that candor takes.

make_oldest_headers() {
  [[ -e $1/.complete || $(choose_solver) != rattler ]] ||
    die "installing libtorch's headers needs micromamba, mamba or conda"
  solve_once "$1" libtorch --no-deps 'libtorch=2.10.0=cpu_mkl*'
}

oldest_torch() {
  local folder=${cache:?}/libtorch-2.10
  locked "$folder.lock" make_oldest_headers "$folder" || exit
  python "${root:?}/tools/compile_against.py" --jobs "$(job_count)" "$CANDOR_BUILD" "$folder/include"
}
