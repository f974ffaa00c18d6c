# shellcheck shell=bash
# Part of ./dev: installs conda-forge packages with whichever solver the machine has.

rattler_version=0.30.0

# Prints the solver's program, or "rattler". Where conda is only a shell function, its hook names the program.
choose_solver() {
  local solver
  if [[ ${CANDOR_SOLVER:-} == rattler ]]; then
    echo rattler
  elif [[ ${CANDOR_SOLVER:-} ]]; then
    type -P "$CANDOR_SOLVER" || die "CANDOR_SOLVER is '$CANDOR_SOLVER', which is neither a program nor 'rattler'"
  else
    for solver in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
      if type -P "$solver"; then return; fi
    done
    echo rattler
  fi
}

# pip_install PYTHON ARGUMENT...: keeps the user's index and certificates, but not where they like packages put.
pip_install() {
  env -u PIP_TARGET -u PIP_PREFIX PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore \
    "$1" -m pip install --disable-pip-version-check --no-warn-script-location --only-binary :all: "${@:2}"
}

# install_rattler FOLDER: puts py-rattler in FOLDER/packages, and prints the Python that can import it.
install_rattler() {
  local python
  for python in python3 python3.{14..10}; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || continue
    if ! "$python" -m pip --version &>/dev/null; then
      "$python" -m venv --clear "$1/venv" &>/dev/null || continue
      python=$1/venv/bin/python
    fi
    pip_install "$python" --quiet --target "$1/packages" "py-rattler==$rattler_version" >&2 ||
      die "pip could not install py-rattler $rattler_version; its message is above"
    echo "$python"
    return
  done
  die "found no micromamba, mamba or conda, nor a Python 3.10 or later with pip or venv. Install one of them:
  Debian, Ubuntu:  sudo apt install python3-pip
  Fedora:          sudo dnf install python3-pip
  RHEL 8 and 9:    sudo dnf install python3.12-pip"
}

# solve PREFIX SPEC...: makes a new environment at PREFIX.
solve() {
  local solver python scratch=$1.rattler status=0
  solver=$(choose_solver) || exit
  say "installing with ${solver##*/}"
  export CONDA_OVERRIDE_CUDA= # or a GPU would pull in the CUDA variants of other packages
  if [[ $solver != rattler ]]; then
    "$solver" create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
    return
  fi
  rm -rf "$scratch"
  python=$(install_rattler "$scratch") || exit
  PYTHONPATH=$scratch/packages "$python" "${root:?}/tools/solve.py" "$@" || status=$?
  rm -rf "$scratch"
  return "$status"
}

# solve_once PREFIX NAME SPEC...: the same for a tool of that name, unless an earlier call has finished there.
solve_once() {
  if [[ -e $1/.complete ]]; then return; fi
  say "installing $2 in $1, once"
  rm -rf "$1"
  solve "$1" "${@:3}" || die "could not install $2; the solver's message is above"
  touch "$1/.complete"
}
